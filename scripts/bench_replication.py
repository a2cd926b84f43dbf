"""Measures the lag of a global table, with three regions on this machine, each on a data folder.

Usage: bench_replication.py PATH_TO_STATORDB [--rate 2000] [--seconds 30]

One region takes PutItem calls at a steady rate. A write's lag runs from the moment at which it was
due to be sent until it is read from another region's stream, so it includes the write itself.
"""

import argparse
import asyncio
import json
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

REGIONS = ["east", "west", "south"]
WRITERS = 64
POLL_SECONDS = 0.01
PATIENCE_SECONDS = 120
TABLE = {"TableName": "lag"}


class Connection:
    """One HTTP connection, light enough to leave the machine to the servers."""

    def __init__(self, streams: tuple[asyncio.StreamReader, asyncio.StreamWriter]) -> None:
        self.reader, self.writer = streams

    @classmethod
    async def open(cls, port: int) -> "Connection":
        return cls(await asyncio.open_connection("127.0.0.1", port))

    async def call(self, operation: str, request: Any, service: str = "DynamoDB") -> Any:
        body = json.dumps(request)
        head = f"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
        self.writer.write(
            f"{head}X-Amz-Target: {service}_20120810.{operation}\r\n\r\n{body}".encode()
        )
        head = (await self.reader.readuntil(b"\r\n\r\n")).decode().lower()
        reply = await self.reader.readexactly(int(head.split("content-length:")[1].split()[0]))
        if not head.startswith("http/1.1 200"):
            raise RuntimeError(f"{operation}: {reply.decode()}")
        return json.loads(reply)


def start_regions(binary: str, running: ExitStack) -> list[int]:
    with ExitStack() as sockets:
        taken = [sockets.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in REGIONS]
        ports = {
            region: int(it.getsockname()[1]) for region, it in zip(REGIONS, taken, strict=True)
        }
    folder = running.enter_context(tempfile.TemporaryDirectory())
    variables = {name: it for name, it in os.environ.items() if not name.startswith("STATORDB_")}
    for region, port in ports.items():
        peers = [f"--peer={it}=http://127.0.0.1:{at}" for it, at in ports.items() if it != region]
        own = [f"--port={port}", f"--region={region}", f"--data-dir={folder}/{region}"]
        command = [binary, "serve", "--log-level=error", *own, *peers]
        server = running.enter_context(
            subprocess.Popen(command, stdout=subprocess.PIPE, env=variables)
        )
        running.callback(server.kill)
        assert server.stdout is not None and b"listening" in server.stdout.readline()
    return list(ports.values())


async def create_table(port: int) -> None:
    source = await Connection.open(port)
    definition = {
        "KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": "pk", "AttributeType": "S"}],
        "BillingMode": "PAY_PER_REQUEST",
    }
    await source.call("CreateTable", TABLE | definition)
    updates = [{"Create": {"RegionName": region}} for region in REGIONS[1:]]
    await source.call("UpdateTable", TABLE | {"ReplicaUpdates": updates})
    while (await source.call("DescribeTable", TABLE))["Table"]["TableStatus"] != "ACTIVE":
        await asyncio.sleep(POLL_SECONDS)


async def write(port: int, schedule: Iterator[tuple[int, float]]) -> float:
    """Gives the time at which its last write was answered."""
    connection = await Connection.open(port)
    for number, due in schedule:
        await asyncio.sleep(due - time.monotonic())
        item = {"pk": {"S": str(number)}, "due": {"S": str(due)}, "text": {"S": "x" * 300}}
        await connection.call("PutItem", TABLE | {"Item": item})
    return time.monotonic()


async def watch(port: int, count: int) -> list[float]:
    """Gives the lag of each write."""
    region, service = await Connection.open(port), "DynamoDBStreams"
    stream = {"StreamArn": (await region.call("DescribeTable", TABLE))["Table"]["LatestStreamArn"]}
    [shard] = (await region.call("DescribeStream", stream, service))["StreamDescription"]["Shards"]
    start = {"ShardId": shard["ShardId"], "ShardIteratorType": "TRIM_HORIZON"}
    position = await region.call("GetShardIterator", stream | start, service)
    lags: list[float] = []
    while len(lags) < count:
        await asyncio.sleep(POLL_SECONDS)
        page, now = await region.call("GetRecords", position, service), time.monotonic()
        lags += [now - float(it["dynamodb"]["NewImage"]["due"]["S"]) for it in page["Records"]]
        position = {"ShardIterator": page["NextShardIterator"]}
    return lags


async def measure(ports: list[int], rate: int, seconds: int) -> None:
    await create_table(ports[0])
    count, begin = rate * seconds, time.monotonic() + 0.5
    schedule = ((number, begin + number / rate) for number in range(count))
    writing = asyncio.gather(*(write(ports[0], schedule) for _ in range(WRITERS)))
    watching = asyncio.gather(*(watch(port, count) for port in ports[1:]))
    ends, lags = await asyncio.gather(writing, watching)
    print(f"{count:,} writes, at {count / (max(ends) - begin):,.0f} a second")
    for region, found in zip(REGIONS[1:], lags, strict=True):
        cuts = statistics.quantiles(found, n=100)
        figures = {"median": cuts[49], "p99": cuts[98], "most": max(found)}
        print(f"lag to {region}:", ", ".join(f"{k} {1000 * v:,.0f} ms" for k, v in figures.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--rate", type=int, default=2000)
    parser.add_argument("--seconds", type=int, default=30)
    given = parser.parse_args()
    with ExitStack() as running:
        work = measure(start_regions(given.binary, running), given.rate, given.seconds)
        asyncio.run(asyncio.wait_for(work, given.seconds + PATIENCE_SECONDS))


if __name__ == "__main__":
    main()
