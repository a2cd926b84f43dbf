"""Keys and TLS, with AWS's own signers and with statordb's subcommands."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from botocore.exceptions import ClientError
from support import Server, create_table

Start = Callable[..., Server]
Run = Callable[..., subprocess.CompletedProcess[str]]


@pytest.fixture
def statordb(binary: Path) -> Run:
    return lambda *words: subprocess.run([binary, *words], capture_output=True, text=True)


@pytest.fixture
def keys(statordb: Run, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """A key file, whose one key is in the environment."""
    path = tmp_path / "keys.json"
    for line in statordb("keys", "add", "--keys", path, "admin").stdout.splitlines():
        name, value = line.removeprefix("export ").split("=")
        monkeypatch.setenv(name, value)
    return path


def error_code(call: Callable[[], Any]) -> str:
    with pytest.raises(ClientError) as raised:
        call()
    return str(raised.value.response["Error"]["Code"])


def test_boto3_signatures_are_verified(start: Start, keys: Path) -> None:
    server = start("--in-memory", "--keys", keys)
    table = create_table(server.resource(), "things", "pk")
    item = {"pk": "é", "text": "x" * 200_000}
    table.put_item(Item=item)
    assert table.get_item(Key={"pk": "é"})["Item"] == item
    assert server.client("dynamodbstreams").list_streams()["Streams"] == []
    assert server.client(region_name="localhost").list_tables()["TableNames"] == ["things"]

    def as_key(key_id: str, secret: str) -> Any:
        return server.client(aws_access_key_id=key_id, aws_secret_access_key=secret)

    own_id = os.environ["AWS_ACCESS_KEY_ID"]
    assert error_code(as_key(own_id, "wrong").list_tables) == "InvalidSignatureException"
    assert error_code(as_key("OTHER", "wrong").list_tables) == "UnrecognizedClientException"


def test_paths_queries_and_odd_headers_are_signed_alike(start: Start, keys: Path) -> None:
    client = start("--in-memory", "--keys", keys).client()

    def complicate(request: Any, **_: Any) -> None:
        request.url += "a%20b/c?z=1&a=%2F&empty="
        request.headers["X-Spaced"] = "one   two"

    client.meta.events.register("before-sign", complicate)
    assert client.list_tables()["TableNames"] == []


def test_the_cli_and_subcommands_work_over_tls(
    start: Start, statordb: Run, keys: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    certificate, private = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=statordb"]
    make += ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run([*make, "-keyout", private, "-out", certificate], check=True)
    server = start("--in-memory", "--keys", keys, "--tls-cert", certificate, "--tls-key", private)
    assert server.endpoint.startswith("https://")
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.endpoint)
    assert "certificate" in statordb("reset", "--items").stderr
    statordb("health", "--port", server.endpoint.rpartition(":")[2]).check_returncode()

    monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate))
    create_table(server.resource(), "things", "pk").put_item(Item={"pk": "a"})
    scan = [sys.executable, "-m", "awscli", "dynamodb", "scan", "--table-name", "things"]
    assert json.loads(subprocess.check_output(scan))["Items"] == [{"pk": {"S": "a"}}]
    assert statordb("reset", "--items").stdout == "Deleted 1 item.\n"
    bench = ["bench", "--items", "100", "--seconds", "0.02", "--only", "get,get-100kb"]
    statordb(*bench).check_returncode()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "InvalidSignatureException" in statordb("reset", "--items").stderr


def test_a_refused_key_leaves_the_file_as_it_was(statordb: Run, keys: Path, tmp_path: Path) -> None:
    before = keys.read_bytes()
    policy = tmp_path / "policy.json"
    statement = {"Effect": "Allow", "NotAction": "dynamodb:Scan", "Resource": "*"}
    policy.write_text(json.dumps({"Statement": [statement]}))
    assert "NotAction" in statordb("keys", "add", "--keys", keys, "x", "--policy", policy).stderr
    assert "another key has its name" in statordb("keys", "add", "--keys", keys, "admin").stderr
    assert keys.read_bytes() == before
    assert statordb("keys", "list", "--keys", keys).stdout.split()[1:] == ["admin"]
    statordb("keys", "remove", "--keys", keys, "admin").check_returncode()
    assert statordb("keys", "list", "--keys", keys).stdout == ""


def test_logs_hold_no_secrets_or_values(
    start: Start, keys: Path, capfd: pytest.CaptureFixture[str]
) -> None:
    server = start("--in-memory", "--keys", keys, "--log-format", "json", "--log-level", "trace")
    create_table(server.resource(), "things", "pk").put_item(Item={"pk": "private"})
    bad = {"TableName": "things", "Item": {"pk": {"S": "a"}, "set": {"SS": ["private"] * 2}}}
    assert error_code(lambda: server.client().put_item(**bad)) == "ValidationException"
    logs = capfd.readouterr().err
    assert "private" not in logs and os.environ["AWS_SECRET_ACCESS_KEY"] not in logs
    puts = [
        line for line in map(json.loads, logs.splitlines()) if line.get("operation") == "PutItem"
    ]
    assert [(put["key"], put.get("error")) for put in puts] == [
        ("admin", None),
        ("admin", "ValidationException"),
    ]
