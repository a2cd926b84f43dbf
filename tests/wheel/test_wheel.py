"""The installed wheel, as a user's tests meet it. scripts/test-wheel runs these."""

import json
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import boto3
import pytest

import statordb

TABLE = {
    "TableName": "things",
    "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
    "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}],
    "BillingMode": "PAY_PER_REQUEST",
    "StreamSpecification": {"StreamEnabled": True, "StreamViewType": "KEYS_ONLY"},
}
PATIENCE_SECONDS = 60


@pytest.fixture(autouse=True)
def developers_settings(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    """None of these may reach a test's server or clients."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AWS_PROFILE", "production")
    monkeypatch.setenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true")
    monkeypatch.setenv("STATORDB_DATA_DIR", "precious")


def test_the_binary_is_the_wheels_own() -> None:
    assert statordb.find_binary() == Path(sys.prefix, "bin/statordb").resolve()
    assert Path(statordb.__file__).with_name("py.typed").exists()


@pytest.mark.parametrize("repeat", range(8))
def test_each_test_has_an_empty_server(statordb_server: statordb.Server, repeat: int) -> None:
    dynamodb, streams = boto3.client("dynamodb"), boto3.client("dynamodbstreams")
    assert {dynamodb.meta.endpoint_url, streams.meta.endpoint_url} == {statordb_server.endpoint}
    assert statordb_server.endpoint.startswith("http://127.0.0.1:")
    assert boto3.DEFAULT_SESSION.get_credentials().access_key == "local"
    assert dynamodb.list_tables()["TableNames"] == []
    dynamodb.create_table(**TABLE)
    assert len(streams.list_streams()["Streams"]) == 1
    assert os.listdir() == []


class TestWithStartingData:
    @pytest.fixture
    def statordb_flags(self) -> list[str]:
        Path("table.json").write_text(json.dumps(TABLE))
        return ["--init", "table.json"]

    def test_the_tables_are_there(self, statordb_server: statordb.Server) -> None:
        client = boto3.client("dynamodb", endpoint_url=statordb_server.endpoint)
        assert client.list_tables()["TableNames"] == ["things"]
        assert os.listdir() == ["table.json"]


def test_a_failure_to_start_is_an_error(capfd: pytest.CaptureFixture[str]) -> None:
    with pytest.raises(statordb.StartError):
        statordb.Server("--init", "missing.yaml")
    assert "missing.yaml" in capfd.readouterr().err


def test_the_server_ends_with_its_block() -> None:
    with statordb.Server() as server:
        assert server.process.poll() is None
    assert server.process.poll() is not None


def test_the_server_does_not_outlive_a_killed_parent() -> None:
    code = "import os, statordb; server = statordb.Server(); os.kill(os.getpid(), 9)"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as parent:
        assert parent.wait() == -signal.SIGKILL
        # The server shares this pipe, which therefore ends only when the server does.
        assert parent.stderr is not None
        assert select.select([parent.stderr], [], [], PATIENCE_SECONDS)[0]
        assert os.read(parent.stderr.fileno(), 100) == b""
