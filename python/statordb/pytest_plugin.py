"""Fixtures that give each test a server of its own. pytest loads them wherever statordb is."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import pytest

from statordb.server import Server

# Each of these can make a client pass over the credentials or the endpoint that a test is given.
_OVERRIDES = (
    "AWS_DEFAULT_PROFILE",
    "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
    "AWS_PROFILE",
    "AWS_SECURITY_TOKEN",
    "AWS_SESSION_TOKEN",
    "AWS_USE_DUALSTACK_ENDPOINT",
    "AWS_USE_FIPS_ENDPOINT",
)


@pytest.fixture
def statordb_credentials(monkeypatch: pytest.MonkeyPatch) -> None:
    """Gives AWS's clients dummy credentials, in place of the developer's own and their profiles."""
    region = os.environ.get("AWS_DEFAULT_REGION") or os.environ.get("AWS_REGION") or "us-east-1"
    proxy_exceptions = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")  # noqa: SIM112
    settings = {
        "AWS_ACCESS_KEY_ID": "local",
        "AWS_SECRET_ACCESS_KEY": "local",
        "AWS_DEFAULT_REGION": region,
        "AWS_REGION": region,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    # A star means every host only when it stands alone.
    if proxy_exceptions != "*":
        settings["no_proxy"] = ",".join(filter(None, [proxy_exceptions, "127.0.0.1"]))
    for name in _OVERRIDES:
        monkeypatch.delenv(name, raising=False)
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    # `boto3.client` keeps the first credentials and profile that it finds.
    if "boto3" in sys.modules:
        monkeypatch.setattr("boto3.DEFAULT_SESSION", None)


@pytest.fixture
def statordb_flags() -> Sequence[str | Path]:
    """The flags of `statordb_server`. Override it to give some, such as `["--init", "seed"]`."""
    return []


@pytest.fixture
def statordb_server(
    statordb_credentials: None,
    statordb_flags: Sequence[str | Path],
    monkeypatch: pytest.MonkeyPatch,
) -> Iterator[Server]:
    """An empty server in memory. The DynamoDB clients that the test makes from now on reach it."""
    with Server(*statordb_flags) as server:
        for service in ("DYNAMODB", "DYNAMODB_STREAMS"):
            monkeypatch.setenv(f"AWS_ENDPOINT_URL_{service}", server.endpoint)
        yield server
