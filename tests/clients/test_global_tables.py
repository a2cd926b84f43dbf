"""Global tables, with a process for each region."""

import json
import re
import shutil
import signal
import socket
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import pytest
from botocore.exceptions import ClientError
from support import PATIENCE_SECONDS, ROOT, Command, Server, create_table, eventually

Start = Callable[..., Server]
EAST, WEST = "us-east-1", "eu-west-1"
ADD_WEST = [{"Create": {"RegionName": WEST}}]


def free_ports() -> dict[str, int]:
    """Each region must know the other's port before either starts."""
    with ExitStack() as sockets:
        taken = [sockets.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        return {EAST: taken[0].getsockname()[1], WEST: taken[1].getsockname()[1]}


def flags(region: str, ports: dict[str, int], scheme: str = "http") -> list[str]:
    other = WEST if region == EAST else EAST
    peer = f"{other}={scheme}://127.0.0.1:{ports[other]}"
    return ["--port", str(ports[region]), "--region", region, "--peer", peer]


def replica(server: Server) -> dict[str, Any]:
    return dict(server.client().describe_table(TableName="orders")["Table"]["Replicas"][0])


def page(server: Server, path: str) -> str:
    with urlopen(server.endpoint + path) as reply:
        return str(reply.read().decode())


def gauge(server: Server, name: str) -> float:
    line = f'statordb_replication_{name}{{table="orders",region="{WEST}"}} '
    return float(page(server, "/metrics").split(line)[1].split()[0])


@pytest.fixture
def deadline() -> Iterator[None]:
    """Ends a test whose code waits without a limit."""
    earlier = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test took too long"))
    signal.alarm(PATIENCE_SECONDS)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, earlier)


@pytest.mark.usefixtures("deadline")
def test_the_failover_in_the_docs(
    start: Start, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    text = (ROOT / "docs/global-tables.md").read_text().split("\n## ")[1]
    ports = dict(zip(["8001", "8002"], free_ports().values(), strict=True))
    text = re.sub("800[12]", lambda port: str(ports[port[0]]), text)
    commands, create, fail_over, catch_up = re.findall(r"```\w+\n(.*?)```", text, re.DOTALL)
    east_flags, west_flags = (line.split()[2:] for line in commands.splitlines())
    monkeypatch.chdir(tmp_path)
    names: dict[str, Any] = {}

    east, west = start(*east_flags), start(*west_flags)
    exec(create, names)
    east.kill()
    exec(fail_over, names)
    east = start(*east_flags)
    exec(catch_up, names)

    names["orders"].put_item(Item={"id": "3"})
    eventually(lambda: west.items("orders") == east.items("orders"))


def test_an_outage_shows_and_what_was_not_sent_survives_a_kill(
    start: Start, command: Command, tmp_path: Path
) -> None:
    ports = free_ports()

    def region(name: str) -> Server:
        return start("--data-dir", tmp_path / name, *flags(name, ports))

    east, west = region(EAST), region(WEST)
    orders = create_table(east.resource(), "orders", "id")
    orders.update(ReplicaUpdates=ADD_WEST)
    eventually(lambda: replica(east)["ReplicaStatus"] == "ACTIVE")
    assert (gauge(east, "up"), gauge(east, "lag_seconds"), gauge(east, "copying")) == (1, 0, 0)

    west.kill()
    orders.put_item(Item={"id": "from the east"})
    eventually(lambda: gauge(east, "up") == 0)
    assert gauge(east, "lag_seconds") > 0
    assert "cannot be reached" in replica(east)["ReplicaStatusDescription"]
    settings = page(east, "/console/tables/orders/settings")
    assert re.search(rf"{WEST}.*active.*\d m?s.*cannot be reached", settings)
    assert "Replicas" in command.run(f"cost --endpoint-url {east.endpoint}").stdout

    east.kill()
    assert f"give --region {WEST}" in command.run(f"serve --port 0 --data-dir {WEST}").stderr
    west = region(WEST)
    west.resource().Table("orders").put_item(Item={"id": "from the west"})
    east = region(EAST)
    both = [{"id": "from the east"}, {"id": "from the west"}]
    eventually(lambda: east.items("orders") == west.items("orders") == both)
    eventually(lambda: (gauge(east, "up"), gauge(east, "lag_seconds")) == (1, 0))

    orders.update(ReplicaUpdates=[{"Delete": {"RegionName": WEST}}])
    west.resource().Table("orders").wait_until_not_exists(WaiterConfig={"Delay": 1})
    eventually(lambda: "statordb_replication" not in page(east, "/metrics"))


def test_a_region_that_starts_on_an_older_folder_catches_up(start: Start, tmp_path: Path) -> None:
    ports = free_ports()

    def region(name: str, folder: str) -> Server:
        return start("--data-dir", tmp_path / folder, *flags(name, ports))

    east, west = region(EAST, "east"), region(WEST, "west")
    orders = create_table(east.resource(), "orders", "id")
    orders.put_item(Item={"id": "deleted"})
    orders.update(ReplicaUpdates=ADD_WEST)
    eventually(lambda: replica(east)["ReplicaStatus"] == "ACTIVE")
    west.kill()
    shutil.copytree(tmp_path / "west", tmp_path / "older")

    west = region(WEST, "west")
    orders.delete_item(Key={"id": "deleted"})
    west.resource().Table("orders").put_item(Item={"id": "added"})
    eventually(lambda: east.items("orders") == west.items("orders") == [{"id": "added"}])
    west.kill()
    west = region(WEST, "older")
    eventually(lambda: west.items("orders") == [{"id": "added"}])


def test_regions_sign_with_their_own_keys_over_tls(
    start: Start, command: Command, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    ports, certificate, private = free_ports(), tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=statordb"
    make += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    subprocess.run([*make.split(), "-keyout", private, "-out", certificate], check=True)
    for line in command.run("keys add --keys keys.json admin").stdout.splitlines():
        monkeypatch.setenv(*line.removeprefix("export ").split("="))
    keyless = command.run(f"serve --in-memory --keys keys.json {' '.join(flags(EAST, ports))}")
    assert f"keys add --keys keys.json {EAST}" in keyless.stderr
    statement = {"Effect": "Allow", "Action": "statordb:Replicate", "Resource": "*"}
    command.write("peer.json", json.dumps({"Statement": [statement]}))
    for name in ports:
        command.run(f"keys add --keys keys.json --policy peer.json {name}").check_returncode()
    command.write("west.json", (tmp_path / "keys.json").read_bytes())

    def region(name: str, keys: str) -> Server:
        access = ["--keys", tmp_path / keys, "--tls-cert", certificate, "--tls-key", private]
        return start("--in-memory", *access, *flags(name, ports, "https"))

    distrustful = region(EAST, "keys.json")
    monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate))
    west = region(WEST, "west.json")
    with pytest.raises(ClientError, match="certificate"):
        create_table(distrustful.resource(), "orders", "id").update(ReplicaUpdates=ADD_WEST)
    distrustful.kill()

    east = region(EAST, "keys.json")
    orders = create_table(east.resource(), "orders", "id")
    orders.put_item(Item={"id": "1"})
    orders.update(ReplicaUpdates=ADD_WEST)
    west.resource().Table("orders").wait_until_exists(WaiterConfig={"Delay": 1})
    assert west.items("orders") == [{"id": "1"}]

    def is_refused() -> bool:
        orders.put_item(Item={"id": "2"})
        return "security token" in replica(east).get("ReplicaStatusDescription", "")

    command.run(f"keys remove --keys west.json {EAST}").check_returncode()
    eventually(is_refused)


def test_a_redirect_is_not_followed(start: Start) -> None:
    paths: list[str] = []

    class Redirect(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            paths.append(self.path)
            self.send_response(302)
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Redirect) as peer:
        threading.Thread(target=peer.serve_forever, daemon=True).start()
        east = start("--in-memory", "--peer", f"{WEST}=http://127.0.0.1:{peer.server_port}")
        with pytest.raises(ClientError, match="HTTP status 302"):
            create_table(east.resource(), "orders", "id").update(ReplicaUpdates=ADD_WEST)
        peer.shutdown()
    assert paths == ["/"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--region Mars", "lowercase letters"),
        ("--peer west", "a name and a URL"),
        ("--peer west=127.0.0.1:1", "needs a URL"),
        ("--peer us-east-1=http://127.0.0.1:1", "own --region"),
        ("--peer west=http://127.0.0.1:1 --peer west=http://127.0.0.1:2", "twice"),
    ],
)
def test_bad_flags_are_refused(command: Command, words: str, message: str) -> None:
    assert message in command.run(f"serve --in-memory --port 0 {words}").stderr
