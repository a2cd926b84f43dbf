"""Times what `statordb bench` leaves out, each feature on two inputs that are ten times apart.

Every figure is in milliseconds, and every result is checked. Each input gets a new server, on disk
and on a core of its own. A dash marks a feature that the peer refuses, or that follows one which
ran out of time (inf).
"""

import argparse
import http.client
import json
import math
import os
import random
import shlex
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Json = dict[str, Any]
# A feature's name, and the function that gives its time in seconds.
Features = Iterator[tuple[str, Callable[[], float]]]

CORES = sorted(os.sched_getaffinity(0))
# For one feature, before --scale multiplies it.
PATIENCE_SECONDS = 40
REPEATS = 15
TABLE = {"TableName": "bench"}
STREAM_OPERATIONS = {"DescribeStream", "GetShardIterator", "GetRecords"}
HEADERS = {
    "Content-Type": "application/x-amz-json-1.0",
    "X-Amz-Date": "20270101T000000Z",
    "Authorization": "AWS4-HMAC-SHA256 Credential=local/20270101/us-east-1/dynamodb/"
    "aws4_request, SignedHeaders=host, Signature=0",
}
# The developer's own credentials and settings must not reach the servers or the commands.
ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.startswith(("AWS_", "STATORDB_"))}


class Refused(Exception):
    pass


@dataclass
class Server:
    statordb: str
    is_ours: bool
    port: int
    folder: Path

    def __post_init__(self) -> None:
        self.url = f"http://127.0.0.1:{self.port}"
        self.connection = http.client.HTTPConnection("127.0.0.1", self.port)

    def fetch(self, path: str, body: bytes | None = None, target: str = "") -> bytes:
        headers = {**HEADERS, "X-Amz-Target": target} if body else {}
        self.connection.request("POST" if body else "GET", path, body, headers)
        reply = self.connection.getresponse()
        answer = reply.read()
        if reply.status != 200:
            raise Refused(f"{target or path}: {answer[:200]!r}")
        return answer

    def send(self, operation: str, body: str) -> Any:
        service = "DynamoDBStreams" if operation in STREAM_OPERATIONS else "DynamoDB"
        return json.loads(self.fetch("/", body.encode(), f"{service}_20120810.{operation}"))

    def call(self, operation: str, **request: Any) -> Any:
        return self.send(operation, json.dumps(request))

    def command(self, *words: str | Path, **variables: str) -> str:
        environment = {**ENVIRONMENT, "AWS_ENDPOINT_URL": self.url, **variables}
        return subprocess.check_output([self.statordb, *words], env=environment, text=True)

    def describe(self, name: str = "bench") -> Any:
        return self.call("DescribeTable", TableName=name)["Table"]

    def create(self, name: str = "bench", **more: Any) -> None:
        request = {"KeySchema": key_schema("pk"), "AttributeDefinitions": strings("pk", "sk")}
        self.call("CreateTable", TableName=name, BillingMode="PAY_PER_REQUEST", **request, **more)
        self.await_table(name)

    def await_table(self, name: str) -> None:
        wait(lambda: self.describe(name)["TableStatus"] == "ACTIVE")

    def count(self, name: str, **more: Any) -> int:
        page = self.call("Scan", TableName=name, Select="COUNT", **more)
        total: int = page["Count"]
        while "LastEvaluatedKey" in page:
            more["ExclusiveStartKey"] = page["LastEvaluatedKey"]
            page = self.call("Scan", TableName=name, Select="COUNT", **more)
            total += page["Count"]
        return total

    def load(self, items: list[str]) -> float:
        puts = [f'{{"PutRequest":{{"Item":{item}}}}}' for item in items]
        start = time.perf_counter()
        for at in range(0, len(puts), 25):
            batch = f'{{"RequestItems":{{"bench":[{",".join(puts[at : at + 25])}]}}}}'
            assert not self.send("BatchWriteItem", batch)["UnprocessedItems"]
        return time.perf_counter() - start


@contextmanager
def serving(statordb: str, peer: str | None = None, *flags: str | Path) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    template = peer or f"{shlex.quote(statordb)} --port {{port}} --data-dir {{dir}}/data"
    with tempfile.TemporaryDirectory() as folder:
        words = [word.format(port=port, dir=folder) for word in shlex.split(template)]
        pinned = ["taskset", "-c", str(CORES[0]), *words, *flags]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(pinned, env=ENVIRONMENT, stdout=quiet, stderr=quiet) as process:
            try:
                wait(lambda: listens() or process.poll() is not None)
                server = Server(statordb, peer is None, port, Path(folder))
                with closing(server.connection):
                    yield server
            finally:
                process.kill()


def wait(is_done: Callable[[], bool]) -> None:
    """Asks less often as time passes, so that asking takes little from the server."""
    start = time.perf_counter()
    while not is_done():
        time.sleep(0.001 + (time.perf_counter() - start) / 50)


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median(work: Callable[[], object]) -> float:
    return statistics.median(once(work) for _ in range(REPEATS))


def key_schema(partition: str) -> list[Json]:
    parts = [(partition, "HASH"), ("sk", "RANGE")]
    return [{"AttributeName": name, "KeyType": role} for name, role in parts]


def strings(*names: str) -> list[Json]:
    return [{"AttributeName": name, "AttributeType": "S"} for name in names]


def key(number: int) -> Json:
    return {"pk": {"S": f"user#{number % 10}"}, "sk": {"S": f"invoice#{number:08}"}}


def invoices(count: int, seed: int) -> list[str]:
    """Of about 300 bytes, in ten partitions, and past their time to live."""
    rng, expires = random.Random(seed), {"N": str(int(time.time()) - 60)}

    def invoice(number: int) -> Json:
        office, note = {"S": f"office#{number % 997}"}, {"S": rng.randbytes(120).hex()}
        return {**key(number), "office": office, "expires": expires, "note": note}

    return [json.dumps(invoice(number)) for number in range(count)]


def big_items(server: Server, size: int) -> Features:
    """Items of `size` KB: a list of maps, as many attributes, and a set of as many members."""
    rng, count = random.Random(1), size * 10
    texts = [rng.randbytes(40).hex() for _ in range(count)]
    rows = [{"M": {"id": {"N": str(at)}, "body": {"S": text}}} for at, text in enumerate(texts)]
    wide = {f"a{at}": {"S": text} for at, text in enumerate(texts)}
    shapes: list[Json] = [{"l": {"L": rows}}, wide, {"s": {"SS": texts}}]
    server.create()
    server.load([json.dumps({**key(at), **shape}) for at, shape in enumerate(shapes)])

    def project(number: int, paths: list[str]) -> None:
        request = {"Key": key(number), "ProjectionExpression": ",".join(paths)}
        item = server.call("GetItem", **TABLE, **request)["Item"]
        assert len(item["l"]["L"] if "l" in item else item) == len(paths)

    def update(number: int, expression: str, value: Callable[[str], Json]) -> None:
        values = {":v": value(rng.randbytes(8).hex())}
        request = {"UpdateExpression": expression, "ExpressionAttributeValues": values}
        server.call("UpdateItem", **TABLE, Key=key(number), **request)

    tenths = range(0, count, 10)
    some_maps, some_attributes = [f"l[{at}].id" for at in tenths], [f"a{at}" for at in tenths]
    many = "SET " + ",".join(f"a{at}=:v" for at in range(0, count, 20))
    for name, work in [
        ("project the last map of a list", partial(project, 0, [f"l[{count - 1}]"])),
        ("project a tenth of the maps", partial(project, 0, some_maps)),
        ("project a tenth of the attributes", partial(project, 1, some_attributes)),
        ("update one map", partial(update, 0, "SET l[7].body = :v", lambda v: {"S": v})),
        ("append", partial(update, 0, "SET l = list_append(l, :v)", lambda v: {"L": [{"S": v}]})),
        ("update one attribute", partial(update, 1, "SET a7 = :v", lambda v: {"S": v})),
        ("update a twentieth of the attributes", partial(update, 1, many, lambda v: {"S": v})),
        ("add to a set", partial(update, 2, "ADD s :v", lambda v: {"SS": [v]})),
    ]:
        yield name, partial(median, work)


def streams(server: Server, size: int) -> Features:
    """`size` items, written by one connection in batches of 25."""
    stream = {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}
    server.create(StreamSpecification=stream)

    def read() -> None:
        arn, records = {"StreamArn": server.describe()["LatestStreamArn"]}, 0
        for shard in server.call("DescribeStream", **arn)["StreamDescription"]["Shards"]:
            start = {"ShardId": shard["ShardId"], "ShardIteratorType": "TRIM_HORIZON"}
            iterator = server.call("GetShardIterator", **arn, **start)["ShardIterator"]
            while (page := server.call("GetRecords", ShardIterator=iterator))["Records"]:
                records, iterator = records + len(page["Records"]), page["NextShardIterator"]
        assert records == size

    yield "write with a stream on", partial(server.load, invoices(size, 1))
    yield "read the stream", partial(once, read)


def tables(server: Server, size: int) -> Features:
    """A table of `size` items. Each job is timed from its request until it is seen to be done."""
    server.create()
    yield "write", partial(server.load, invoices(size, 1))
    if server.is_ours:
        yield from commands(server, size)
        yield from browsing(server)
    yield "on-demand backup", partial(once, partial(back_up, server))
    yield "restore from it", partial(restore_backup, server, size)
    yield "point-in-time restore", partial(restore_to_moment, server, size)


def jobs(server: Server, size: int) -> Features:
    """Apart from the restores, whose copies the server would still be moving into its tree."""
    server.create()
    server.load(invoices(size, 1))
    yield "build a global index", partial(build_index, server, size)
    yield "expire every item", partial(once, partial(expire, server))


def commands(server: Server, size: int) -> Features:
    file, folder = server.folder / "bench.backup", server.folder / "restored"

    def transfer(to: Server, *words: str | Path) -> float:
        def run() -> None:
            assert f"Items: {size}." in to.command(*words)

        return once(run)

    yield "statordb backup", partial(transfer, server, "backup", file)
    with serving(server.statordb) as empty:
        yield "statordb restore", partial(transfer, empty, "restore", file)
    offline = partial(transfer, server, "restore", file, "--data-dir", folder)
    yield "statordb restore --data-dir", offline
    yield "statordb check", partial(once, partial(server.command, "check", "--data-dir", folder))


def browsing(server: Server) -> Features:
    for name, address in [
        ("partitions", ""),
        ("a folder", "?partition=user%231&path=invoice%23"),
        ("the grid", "?view=grid"),
        ("an item", "/item?key=user%231&key=invoice%2300000001"),
        ("a Scan", "/query?operation=Scan"),
        ("settings", "/settings"),
    ]:
        page = partial(server.fetch, f"/console/tables/bench{address}")
        yield f"console: {name}", partial(median, page)


def back_up(server: Server) -> None:
    arn = server.call("CreateBackup", **TABLE, BackupName="bench")["BackupDetails"]["BackupArn"]
    describe = partial(server.call, "DescribeBackup", BackupArn=arn)
    wait(lambda: describe()["BackupDescription"]["BackupDetails"]["BackupStatus"] == "AVAILABLE")


def restore(server: Server, size: int, operation: str, **request: Any) -> float:
    start = time.perf_counter()
    server.call(operation, TargetTableName=operation, **request)
    server.await_table(operation)
    took = time.perf_counter() - start
    assert server.count(operation) == size
    return took


def restore_backup(server: Server, size: int) -> float:
    arn = server.call("ListBackups")["BackupSummaries"][0]["BackupArn"]
    return restore(server, size, "RestoreTableFromBackup", BackupArn=arn)


def restore_to_moment(server: Server, size: int) -> float:
    """To before every item was written again."""
    recovery = {"PointInTimeRecoveryEnabled": True}
    server.call("UpdateContinuousBackups", **TABLE, PointInTimeRecoverySpecification=recovery)
    time.sleep(0.01)
    source = {"SourceTableName": "bench", "RestoreDateTime": time.time()}
    server.load(invoices(size, 2))
    return restore(server, size, "RestoreTableToPointInTime", **source)


def build_index(server: Server, size: int) -> float:
    index = {"IndexName": "by_office", "KeySchema": key_schema("office")}
    updates = [{"Create": {**index, "Projection": {"ProjectionType": "ALL"}}}]
    defined, start = strings("pk", "sk", "office"), time.perf_counter()
    server.call(
        "UpdateTable", **TABLE, AttributeDefinitions=defined, GlobalSecondaryIndexUpdates=updates
    )
    wait(lambda: server.describe()["GlobalSecondaryIndexes"][0]["IndexStatus"] == "ACTIVE")
    took = time.perf_counter() - start
    assert server.count("bench", IndexName="by_office") == size
    return took


def expire(server: Server) -> None:
    setting = {"Enabled": True, "AttributeName": "expires"}
    server.call("UpdateTimeToLive", **TABLE, TimeToLiveSpecification=setting)
    wait(lambda: not server.call("Scan", **TABLE, Limit=1)["Items"])


def vectors(server: Server, size: int) -> Features:
    """The top 10 by cosine of `size` vectors of 384 dimensions, checked against NumPy."""
    dimensions, top, steps = 384, 10, 1000
    # Components are thousandths, which keeps the load short.
    numbers = [f'{{"N":"{step / steps}"}}' for step in range(-steps, steps + 1)]
    rows = np.random.default_rng(0).integers(-steps, steps + 1, (size, dimensions))
    texts = ["[" + ",".join([numbers[at] for at in row.tolist()]) + "]" for row in rows + steps]
    unit = (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)

    def brute_force() -> list[int]:
        scores = unit @ unit[0]
        best = np.argpartition(scores, -top)[-top:]
        return [int(number) for number in best[np.argsort(-scores[best])]]

    expected = [key(number) for number in brute_force()]
    target = f'"TableName":"bench","IndexName":"cosine","TopK":{top}'

    def search() -> None:
        answer = server.send("SearchVectors", f'{{{target},"SearchVector":{texts[0]}}}')
        found = [result["Item"] for result in answer["SearchResults"]]
        assert [{"pk": item["pk"], "sk": item["sk"]} for item in found] == expected

    def write() -> float:
        index = {"IndexName": "cosine", "Dimensions": dimensions, "DistanceFunction": "COSINE"}
        index["VectorAttribute"] = {"AttributeName": "v"}
        server.create(VectorIndexes=[{**index, "Projection": {"ProjectionType": "KEYS_ONLY"}}])
        keys = (json.dumps(key(number))[1:-1] for number in range(size))
        return server.load([f'{{{k},"v":{{"L":{v}}}}}' for k, v in zip(keys, texts, strict=True)])

    yield "write", write
    yield "first search", partial(once, search)
    yield "later searches", partial(median, search)
    if server.is_ours:
        yield "NumPy in process, normalised beforehand", partial(median, brute_force)


def security(server: Server, size: int) -> Features:
    """Items of `size` bytes. The time is that of 1,000 requests over 64 connections."""

    def bench(target: Server, workload: str, **variables: str) -> float:
        sizes = ["--items", "500", "--item-bytes", str(size), "--seconds", "0.5"]
        report = target.command("bench", *sizes, "--only", workload, "--json", **variables)
        return float(1000 / json.loads(report)["results"][0]["per_second"])

    def both(name: str, target: Server, **variables: str) -> Features:
        for workload in ("get", "put"):
            yield f"{workload}, {name}", partial(bench, target, workload, **variables)

    yield from both("signature unchecked", server)
    if not server.is_ours:
        return
    keys, certificate, private = (server.folder / name for name in ("keys", "cert", "private"))
    printed = server.command("keys", "add", "--keys", keys, "bench")
    variables = dict(word.split("=", 1) for word in shlex.split(printed) if "=" in word)
    with serving(server.statordb, None, "--keys", keys) as keyed:
        yield from both("signature checked", keyed, **variables)
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=bench -addext "
    make += "subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    files = ["-keyout", str(private), "-out", str(certificate)]
    subprocess.run([*make.split(), *files], check=True, capture_output=True)
    flags: list[str | Path] = ["--keys", keys, "--tls-cert", certificate, "--tls-key", private]
    with serving(server.statordb, None, *flags) as secure:
        secure.url = secure.url.replace("http", "https")
        yield from both("checked, over TLS", secure, **variables, AWS_CA_BUNDLE=str(certificate))


def advisor(server: Server, size: int) -> Features:
    """`size` access patterns, ten to a table of 25 items. Each is a Scan that gets advice."""
    if not server.is_ours:
        return
    puts = [{"PutRequest": {"Item": json.loads(item)}} for item in invoices(25, 1)]
    for name in (f"table{number}" for number in range(size // 10)):
        server.create(name)
        server.call("BatchWriteItem", RequestItems={name: puts})
        for pattern in range(9):
            values = {"ExpressionAttributeValues": {":v": {"S": "office#1"}}}
            text = f"office = :v AND attribute_not_exists(a{pattern})"
            server.call("Scan", TableName=name, FilterExpression=text, **values)
    for command in ("cost", "advise"):
        yield f"statordb {command}", partial(median, partial(server.command, command))
    for page in ("tables", "cost", "advice"):
        yield f"console: {page}", partial(median, partial(server.fetch, f"/console/{page}"))


@dataclass
class Group:
    features: Callable[[Server, int], Features]
    small: int
    unit: str
    # Sizes that DynamoDB limits stay as they are.
    scales: bool = True


GROUPS = {
    "items": Group(big_items, 35, "KB", scales=False),
    "streams": Group(streams, 500, "items"),
    "tables": Group(tables, 2000, "items"),
    "jobs": Group(jobs, 2000, "items"),
    "vectors": Group(vectors, 500, "vectors"),
    "security": Group(security, 1000, "bytes an item, 1,000 requests", scales=False),
    "advisor": Group(advisor, 50, "access patterns"),
}


def run_out_of_time(*_: object) -> None:
    raise TimeoutError


def measure(server: Server, group: Group, size: int, patience: int) -> dict[str, float]:
    seconds = {}
    for name, feature in group.features(server, size):
        signal.alarm(patience)
        try:
            seconds[name] = feature()
        except TimeoutError:
            return {**seconds, name: math.inf}
        except Refused as refusal:
            if server.is_ours:
                raise
            print(f"the peer, at {name}: {refusal}", file=sys.stderr)
        finally:
            signal.alarm(0)
    return seconds


def print_table(heading: str, columns: list[dict[str, float]]) -> None:
    titles = ["small", "large", "growth", "peer small", "peer large"][: len(columns) + 1]
    print(f"\n{heading:56}" + "".join(f"{title:>12}" for title in titles))
    for name, small in columns[0].items():
        cells = [f"{column[name] * 1000:,.2f}" if name in column else "-" for column in columns]
        cells.insert(2, f"{columns[1].get(name, math.inf) / small:.1f}x")
        print(f"  {name:54}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("statordb", help="an optimised binary")
    parser.add_argument("--peer", help="the command of another server, with {port} and {dir}")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--scale", type=int, default=1, help="multiplies the counts")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, CORES[-1:])
    signal.signal(signal.SIGALRM, run_out_of_time)
    patience = PATIENCE_SECONDS * arguments.scale
    for name in arguments.only:
        group, columns = GROUPS[name], []
        small = group.small * (arguments.scale if group.scales else 1)
        for peer in [None, arguments.peer] if arguments.peer else [None]:
            for size in (small, small * 10):
                with serving(arguments.statordb, peer) as server:
                    columns.append(measure(server, group, size, patience))
        print_table(f"{name}: {small:,} and {small * 10:,} {group.unit}", columns)


if __name__ == "__main__":
    main()
