"""What the client tests share."""

import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3

import statordb

ROOT = Path(__file__).parents[2]
# Long enough for a busy machine. A test that passes never waits this long.
PATIENCE_SECONDS = 60


class Server(statordb.Server):
    """With boto3's clients for it."""

    def client(self, service: str = "dynamodb", **options: Any) -> Any:
        return boto3.Session().client(service, endpoint_url=self.endpoint, **options)

    def resource(self) -> Any:
        return boto3.Session().resource("dynamodb", endpoint_url=self.endpoint)

    def items(self, table: str) -> list[dict[str, Any]]:
        """One page of a table whose key is `id`, in key order."""
        return sorted(self.resource().Table(table).scan()["Items"], key=lambda item: item["id"])


@dataclass
class Command:
    """Runs the binary in a folder."""

    binary: Path
    folder: Path

    def run(self, words: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self.binary, *words.split()],
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    def write(self, name: str, content: str | bytes) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def key_schema(*names: str) -> list[dict[str, str]]:
    roles = zip(names, ["HASH", "RANGE"], strict=False)
    return [{"AttributeName": name, "KeyType": role} for name, role in roles]


def strings(*names: str) -> list[dict[str, str]]:
    """Defines each of the attributes as a string."""
    return [{"AttributeName": name, "AttributeType": "S"} for name in names]


def create_table(dynamodb: Any, name: str, *keys: str) -> Any:
    """An on-demand table with string keys, through a boto3 resource."""
    table = dynamodb.create_table(
        TableName=name,
        KeySchema=key_schema(*keys),
        AttributeDefinitions=strings(*keys),
        BillingMode="PAY_PER_REQUEST",
    )
    table.wait_until_exists()
    return table


def eventually(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
