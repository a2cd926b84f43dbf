"""Exports, imports and bulk puts through boto3, with SeaweedFS for S3."""

import base64
import gzip
import hashlib
import json
import os
import socket
import subprocess
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import boto3
import pytest
from botocore.exceptions import BotoCoreError, ClientError
from support import ROOT, Server, create_table, eventually, key_schema, strings

# A conda prefix that holds the package seaweedfs.
WEED = Path(os.environ.get("SEAWEEDFS_PREFIX", ROOT / "target/seaweedfs")) / "bin/weed"
DESCRIPTIONS = {
    "Export": ("describe_export", "ExportDescription"),
    "Import": ("describe_import", "ImportTableDescription"),
    "BulkOperation": ("describe_bulk_operation", "BulkOperationDescription"),
}

pytestmark = pytest.mark.skipif(
    not WEED.exists(), reason=f"{WEED} is missing: scripts/client-tools installs it"
)


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in sockets]


@pytest.fixture(scope="module")
def s3_url() -> Iterator[str]:
    """A server on loopback that checks signatures."""
    parts = ["master", "volume", "filer", "s3"]
    names = [f"{part}.{port}" for part in parts for port in ["port", "port.grpc"]]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    user = {
        "name": "local",
        "credentials": [{"accessKey": "local", "secretKey": "local"}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    # The path of a Unix socket must be shorter than pytest's folders are.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "users.json").write_text(json.dumps({"identities": [user]}))
        settings = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 100,
            "volume.minFreeSpace": 0,
            "filer.localSocket": f"{folder}/filer",
            "s3.localSocket": f"{folder}/s3",
            "s3.config": "users.json",
            "s3.port.iceberg": 0,
        }
        flags = [f"-{name}={value}" for name, value in settings.items()]
        with subprocess.Popen([WEED, "server", "-s3", *flags], cwd=folder, env={}) as process:
            try:
                yield f"http://127.0.0.1:{ports['s3.port']}"
            finally:
                process.kill()


@pytest.fixture
def s3(s3_url: str) -> Any:
    return boto3.Session().client("s3", endpoint_url=s3_url)


@pytest.fixture
def bucket(s3: Any) -> str:
    def is_up() -> bool:
        try:
            return "Buckets" in s3.list_buckets()
        except (BotoCoreError, ClientError):
            return False

    eventually(is_up)
    name = f"test.{uuid.uuid4().hex}"
    s3.create_bucket(Bucket=name)
    return name


@pytest.fixture
def serve(start: Callable[..., Server], s3_url: str, tmp_path: Path) -> Callable[[], Server]:
    return lambda: start("--data-dir", tmp_path / "data", "--s3-endpoint", s3_url)


def ended(client: Any, noun: str, started: dict[str, Any]) -> Any:
    operation, member = DESCRIPTIONS[noun]
    arn = {f"{noun}Arn": started[member][f"{noun}Arn"]}
    describe = getattr(client, operation)
    eventually(lambda: "EndTime" in describe(**arn)[member])
    return describe(**arn)[member]


def start_import(client: Any, bucket: str, prefix: str, name: str, **members: Any) -> Any:
    table = {
        "TableName": name,
        "KeySchema": key_schema("id"),
        "AttributeDefinitions": strings("id"),
        "BillingMode": "PAY_PER_REQUEST",
    }
    source = {"S3Bucket": bucket, "S3KeyPrefix": prefix}
    return client.import_table(S3BucketSource=source, TableCreationParameters=table, **members)


@pytest.mark.parametrize("kind", ["DYNAMODB_JSON", "ION"])
def test_an_export_matches_its_manifests_and_imports_after_a_crash(
    serve: Callable[[], Server], s3: Any, bucket: str, kind: str
) -> None:
    server = serve()
    client, table = server.client(), create_table(server.resource(), "things", "id")
    for number in range(20):
        table.put_item(Item={"id": str(number), "n": number, "b": b"\xff", "tags": {"a", "é"}})
    client.update_continuous_backups(
        TableName="things", PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": True}
    )
    started = client.export_table_to_point_in_time(
        TableArn=table.table_arn, S3Bucket=bucket, S3Prefix="my dumps/é+1", ExportFormat=kind
    )
    export = ended(client, "Export", started)
    assert export["ExportStatus"] == "COMPLETED", export

    def read(key: str) -> bytes:
        return bytes(s3.get_object(Bucket=bucket, Key=key)["Body"].read())

    summary = read(export["ExportManifest"])
    checksum = read(export["ExportManifest"].replace(".json", ".md5"))
    assert checksum.decode() == hashlib.md5(summary).hexdigest()
    [file] = map(json.loads, read(json.loads(summary)["manifestFilesS3Key"]).splitlines())
    data = read(file["dataFileS3Key"])
    assert base64.b64decode(file["md5Checksum"]) == hashlib.md5(data).digest()
    assert file["etag"] == hashlib.md5(data).hexdigest()
    assert len(gzip.decompress(data).splitlines()) == file["itemCount"] == 20

    prefix = export["ExportManifest"].replace("manifest-summary.json", "data")
    started = start_import(
        client, bucket, prefix, "copy", InputFormat=kind, InputCompressionType="GZIP"
    )
    server.kill()
    server = serve()
    assert ended(server.client(), "Import", started)["ImportStatus"] == "COMPLETED"
    assert server.items("copy") == server.items("things")


def test_a_large_csv_object_is_read_in_ranges(
    serve: Callable[[], Server], s3: Any, bucket: str
) -> None:
    rows = "id;text\n" + "".join(f"{number};{'x' * 5000}\n" for number in range(2000))
    s3.put_object(Bucket=bucket, Key="in/", Body=b"")
    s3.put_object(Bucket=bucket, Key="in/rows.csv", Body=rows.encode())
    client = serve().client()
    options = {"InputFormat": "CSV", "InputFormatOptions": {"Csv": {"Delimiter": ";"}}}
    job = ended(client, "Import", start_import(client, bucket, "in/", "rows", **options))
    assert (job["ImportStatus"], job["ImportedItemCount"]) == ("COMPLETED", 2000)
    assert job["ProcessedSizeBytes"] == len(rows)


def test_a_bulk_put_reads_zstd_and_reports_skips(
    serve: Callable[[], Server], s3: Any, bucket: str
) -> None:
    server = serve()
    create_table(server.resource(), "things", "id").put_item(Item={"id": "a", "v": "old"})
    record = {"ConditionExpression": "attribute_not_exists(id)"}
    text = "\n".join(json.dumps(record | {"Item": {"id": {"S": key}}}) for key in "ab").encode()
    # A frame of one block that is stored as it is.
    frame = b"\x28\xb5\x2f\xfd\x20" + bytes([len(text)]) + (len(text) * 8 + 1).to_bytes(3, "little")
    s3.put_object(Bucket=bucket, Key="in.zst", Body=frame + text)
    client = server.client()
    started = client.start_bulk_put_items(
        TableName="things",
        InputS3Configuration={
            "S3Bucket": bucket,
            "S3KeyPrefix": "in",
            "InputFormat": "DYNAMODB_JSON",
            "InputCompressionType": "ZSTD",
        },
        OutputS3Configuration={"S3Bucket": bucket, "OutputType": ["CONDITION_CHECK_FAILURE"]},
        MaxWriteRequestUnits=1024,
    )
    assert ended(client, "BulkOperation", started)["BulkOperationStatus"] == "COMPLETED"
    assert server.items("things") == [{"id": "a", "v": "old"}, {"id": "b"}]
    objects = s3.list_objects_v2(Bucket=bucket, Prefix="AWSDynamoDB/BulkOperation/")["Contents"]
    [key] = [found["Key"] for found in objects if found["Key"].endswith(".json.gz")]
    skipped = json.loads(gzip.decompress(s3.get_object(Bucket=bucket, Key=key)["Body"].read()))
    assert skipped["Item"] == {"id": {"S": "a"}}
    assert len(client.list_bulk_operations()["BulkOperationsSummaryList"]) == 1


def test_failures_give_the_code_from_s3_and_are_listed(
    serve: Callable[[], Server], bucket: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    codes = []
    for secret, name in [("local", "missing"), ("wrong", bucket)]:
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
        server = serve()
        client = server.client()
        job = ended(client, "Import", start_import(client, name, "", "copy", InputFormat="CSV"))
        codes.append(job["FailureCode"])
        server.kill()
    assert codes == ["S3NoSuchBucket", "S3SignatureDoesNotMatch"]
    client = serve().client()
    first = client.list_imports(PageSize=1)
    second = client.list_imports(NextToken=first["NextToken"])
    listed = first["ImportSummaryList"] + second["ImportSummaryList"]
    assert [job["S3BucketSource"]["S3Bucket"] for job in listed] == [bucket, "missing"]
