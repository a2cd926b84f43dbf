"""`statordb health`, which a container runs."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from support import Command, Server


def test_it_succeeds_only_while_the_server_runs(command: Command, server: Server) -> None:
    check = f"health --port {server.endpoint.rpartition(':')[2]}"
    command.run(check).check_returncode()
    server.kill()
    done = command.run(check)
    assert (done.returncode, "cannot reach 127.0.0.1" in done.stderr) == (1, True), done.stderr


def test_it_gives_the_cause_of_ill_health(command: Command) -> None:
    class Unhealthy(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(503)
            self.end_headers()
            self.wfile.write(b"unhealthy: the disk is full")

    with HTTPServer(("127.0.0.1", 0), Unhealthy) as mock:
        threading.Thread(target=mock.serve_forever).start()
        done = command.run(f"health --port {mock.server_port}")
        mock.shutdown()
    assert (done.returncode, "the disk is full" in done.stderr) == (1, True), done.stderr
