"""Times `statordb import` and `export` of 1 KB items, beside boto3's batch writer and paginator.

Usage: PYTHONPATH=python bench_transfer.py PATH_TO_STATORDB [OPTIONS]
A million items need about 6 GB in the temporary folder. Peak memory is read as Linux reports it.
"""

import argparse
import hashlib
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

from statordb import Server

VARIABLES = {
    "AWS_ACCESS_KEY_ID": "local",
    "AWS_SECRET_ACCESS_KEY": "local",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def orders(count: int) -> Iterator[dict[str, Any]]:
    """Items with random keys, which DynamoDB would bill as just under 1 KB."""
    chance = random.Random(1)
    for number in range(count):
        yield {
            "id": chance.randbytes(16).hex(),
            "customer": f"customer-{number % 50_000}",
            "placed": 1_700_000_000 + number,
            "total": number % 100_000 / 100,
            "paid": number % 3 > 0,
            "tags": ["gift", "express"],
            "address": {"city": "Lisbon", "postcode": f"{number % 10_000:05}"},
            "notes": chance.randbytes(430).hex(),
        }


def write_with_boto3(endpoint: str, path: str, count: str) -> None:
    import boto3

    key = {"AttributeName": "id"}
    table = boto3.resource("dynamodb", endpoint_url=endpoint).create_table(
        TableName="boto3",
        KeySchema=[key | {"KeyType": "HASH"}],
        AttributeDefinitions=[key | {"AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
    )
    with open(path) as lines, table.batch_writer() as batch:
        for line in itertools.islice(lines, int(count)):
            batch.put_item(Item=json.loads(line, parse_float=Decimal))


def read_with_boto3(endpoint: str, path: str) -> None:
    import boto3

    scan = boto3.client("dynamodb", endpoint_url=endpoint).get_paginator("scan")
    with open(path, "w") as out:
        for page in scan.paginate(TableName="boto3", ConsistentRead=True):
            out.writelines(json.dumps({"Item": item}) + "\n" for item in page["Items"])


def in_own_process(function: str, *arguments: str | Path) -> list[str | Path]:
    """A child's peak memory starts from its parent's, so only children import boto3."""
    code = f"import sys, bench_transfer; bench_transfer.{function}(*sys.argv[1:])"
    return [sys.executable, "-B", "-c", code, *arguments]


def measure(name: str, items: int, command: list[str | Path]) -> None:
    variables = VARIABLES | {"PYTHONPATH": os.pathsep.join(sys.path)}
    began = time.perf_counter()
    with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    if status != 0:
        sys.exit(f"{name} failed")
    rate, megabytes = items / seconds, usage.ru_maxrss / 1024
    busy = usage.ru_utime + usage.ru_stime
    figures = f"{items:,} | {seconds:.1f} | {busy:.1f} | {rate:,.0f} | {megabytes:.0f} MB"
    print(f"| {name} | {figures} |", flush=True)


def summarise(path: Path) -> tuple[int, bytes]:
    with open(path, "rb") as lines:
        count, digest = 0, hashlib.sha256()
        for line in lines:
            count += 1
            digest.update(line)
    return count, digest.digest()


def compare(binary: Path, items: int, boto3_items: int, in_memory: bool, folder: Path) -> None:
    source, first, second = (folder / f"{name}.json" for name in ("source", "first", "second"))
    with open(source, "w") as out:
        out.writelines(json.dumps(order) + "\n" for order in orders(items))
        os.fsync(out)

    @contextmanager
    def new_server() -> Iterator[Server]:
        with tempfile.TemporaryDirectory(dir=folder) as data:
            storage = "--in-memory" if in_memory else f"--data-dir={data}"
            with Server(storage, binary=binary) as server:
                yield server

    def round_trip(form: str, given: Path, exported: Path) -> None:
        with new_server() as server:
            at = f"--endpoint-url={server.endpoint}"
            load = ["import", "orders", str(given), "--partition-key=id", at]
            measure(f"`statordb import` of {form}", items, [binary, *load])
            save = ["export", "orders", f"--output={exported}", at]
            measure("`statordb export`", items, [binary, *save])

    print("| Client | Items | Seconds | Its CPU seconds | Items a second | Peak memory |")
    print("|---|---:|---:|---:|---:|---:|")
    with new_server() as server:
        write = in_own_process("write_with_boto3", server.endpoint, source, str(boto3_items))
        measure("boto3's `batch_writer`", boto3_items, write)
        read = in_own_process("read_with_boto3", server.endpoint, folder / "boto3.json")
        measure("boto3's Scan paginator", boto3_items, read)
    round_trip("plain JSON", source, first)
    round_trip("that export", first, second)
    count, digest = summarise(first)
    if count != items or summarise(second) != (count, digest):
        sys.exit("the two exports differ, or lack items")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--boto3-items", type=int, default=50_000)
    parser.add_argument("--in-memory", action="store_true", help="the server keeps no files")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        boto3_items = min(given.boto3_items, given.items)
        compare(given.binary, given.items, boto3_items, given.in_memory, Path(folder))


if __name__ == "__main__":
    main()
