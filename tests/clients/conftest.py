"""Fixtures that start statordb. STATORDB_BINARY names a binary to test instead of a new build."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest
from support import ROOT, Command, Server


@pytest.fixture(autouse=True)
def no_real_account(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    """Keeps the clients away from the developer's own credentials, settings and proxy."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    request.getfixturevalue("statordb_credentials")
    # A retry would hide a bad checksum or a server error.
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")


@pytest.fixture(scope="session")
def binary() -> Path:
    if given := os.environ.get("STATORDB_BINARY"):
        return Path(given).resolve()
    # These are the targets of `cargo test --workspace`, so after it nothing is built again.
    build = ["cargo", "test", "--workspace", "--no-run", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(build, cwd=ROOT).splitlines())
    executables = (Path(message["executable"]) for message in messages if message.get("executable"))
    return next(path for path in executables if path.stem == "statordb")


@pytest.fixture
def command(binary: Path, tmp_path: Path) -> Command:
    return Command(binary, tmp_path)


@pytest.fixture
def start(binary: Path) -> Iterator[Callable[..., Server]]:
    """Starts servers with the arguments given, and kills them after the test."""
    with ExitStack() as servers:
        yield lambda *arguments: servers.enter_context(Server(*arguments, binary=binary))


@pytest.fixture
def server(start: Callable[..., Server], tmp_path: Path) -> Server:
    return start("--data-dir", tmp_path / "data")


@pytest.fixture
def dynamodb(server: Server) -> Any:
    """A boto3 resource for a server with no tables."""
    return server.resource()
