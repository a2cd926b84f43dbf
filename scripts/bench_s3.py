"""Times ImportTable, ExportTableToPointInTime and StartBulkPutItems of 1 KB items, with --s3-dir.

Usage: PYTHONPATH=python bench_s3.py PATH_TO_STATORDB [--items N ...]
Each job has a server that has just started. Peak memory is read as Linux reports it.
"""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import boto3
from bench_transfer import VARIABLES, orders
from boto3.dynamodb.types import TypeSerializer

from statordb import Server

Json = dict[str, Any]

TABLE = {
    "TableName": "orders",
    "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
    "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}],
    "BillingMode": "PAY_PER_REQUEST",
}
NOUNS = {
    "ImportTable": "Import",
    "ExportTableToPointInTime": "Export",
    "StartBulkPutItems": "BulkOperation",
}


def call(server: Server, operation: str, request: Json) -> Json:
    """Gives the one description that the reply holds."""
    client = boto3.client("dynamodb", endpoint_url=server.endpoint)
    method = next(k for k, v in client.meta.method_to_api_mapping.items() if v == operation)
    reply = getattr(client, method)(**request)
    return next(dict(value) for name, value in reply.items() if name.endswith("Description"))


@dataclass
class Bench:
    binary: Path
    folder: Path
    items: int

    def server(self) -> Server:
        flags = [f"--data-dir={self.folder / 'data'}", f"--s3-dir={self.folder / 's3'}"]
        return Server(*flags, binary=self.binary)

    def prepare(self, operation: str, request: Json) -> None:
        with self.server() as server:
            call(server, operation, request)

    def measure(self, operation: str, form: str, request: Json) -> Json:
        noun = NOUNS[operation]
        with self.server() as server:
            job = call(server, operation, request)
            while "EndTime" not in job:
                time.sleep(0.25)
                job = call(server, f"Describe{noun}", {f"{noun}Arn": job[f"{noun}Arn"]})
            status = Path(f"/proc/{server.process.pid}/status").read_text()
            server.process.terminate()
            server.process.wait()
        count = job.get("ItemCount", job.get("ProcessedItemCount"))
        if (job[f"{noun}Status"], count) != ("COMPLETED", self.items):
            sys.exit(f"{operation} failed: {job}")
        seconds = (job["EndTime"] - job["StartTime"]).total_seconds()
        megabytes = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024
        figures = f"{count:,} | {seconds:.2f} | {count / seconds:,.0f} | {megabytes:.0f} MB"
        print(f"| {operation} | {form} | {figures} |", flush=True)
        return job

    def load(self, form: str, prefix: str, members: Json) -> None:
        shutil.rmtree(self.folder / "data", ignore_errors=True)
        source = {"S3Bucket": "bucket", "S3KeyPrefix": prefix}
        request = {"S3BucketSource": source, "TableCreationParameters": TABLE}
        self.measure("ImportTable", form, request | members)

    def export(self, form: str, name: str) -> str:
        request = {"TableArn": "orders", "S3Bucket": "bucket", "ExportFormat": name}
        manifest = self.measure("ExportTableToPointInTime", form, request)["ExportManifest"]
        return str(manifest).replace("manifest-summary.json", "data/")

    def run(self) -> None:
        self.write_source()
        self.prepare("CreateTable", TABLE)
        source = {"S3Bucket": "bucket", "S3KeyPrefix": "source", "InputFormat": "DYNAMODB_JSON"}
        report = {"S3Bucket": "bucket", "OutputType": ["ERROR"]}
        bulk = {"InputS3Configuration": source, "OutputS3Configuration": report}
        self.measure("StartBulkPutItems", "JSON", bulk | {"TableName": "orders"})
        recovery = {"PointInTimeRecoverySpecification": {"PointInTimeRecoveryEnabled": True}}
        self.prepare("UpdateContinuousBackups", recovery | {"TableName": "orders"})
        self.export("JSON, gzip", "DYNAMODB_JSON")
        ion = self.export("Ion, gzip", "ION")
        self.load("JSON", "source", {"InputFormat": "DYNAMODB_JSON"})
        self.load("Ion, gzip", ion, {"InputFormat": "ION", "InputCompressionType": "GZIP"})

    def write_source(self) -> None:
        bucket, typed = self.folder / "s3/bucket", TypeSerializer().serialize
        bucket.mkdir(parents=True)
        with open(bucket / "source", "w") as out:
            for order in orders(self.items):
                item = typed(order | {"total": Decimal(str(order["total"]))})["M"]
                out.write(json.dumps({"Item": item}) + "\n")
            out.flush()
            os.fsync(out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--items", type=int, nargs="+", default=[20_000, 200_000])
    given = parser.parse_args()
    os.environ.update(VARIABLES)
    print("| Job | Files | Items | Seconds | Items a second | Server's peak memory |")
    print("|---|---|---:|---:|---:|---:|")
    for items in given.items:
        with tempfile.TemporaryDirectory() as folder:
            Bench(given.binary, Path(folder), items).run()


if __name__ == "__main__":
    main()
