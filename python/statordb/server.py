"""The server as a child process."""

import os
import shutil
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Self

_STORAGE_FLAGS = ("--data-dir", "-dbPath", "--cluster")


class StartError(RuntimeError):
    """There is no binary, or the server ended before it listened."""


def find_binary() -> Path:
    """The binary that STATORDB_BINARY names, or else this package's, or else one on the PATH."""
    found = os.environ.get("STATORDB_BINARY") or _installed_binary() or shutil.which("statordb")
    if not found:
        raise StartError("cannot find statordb: put it on the PATH, or set STATORDB_BINARY")
    return Path(found).resolve()


@cache
def _installed_binary() -> Path | None:
    """An environment that was not activated has its scripts off the PATH."""
    with suppress(metadata.PackageNotFoundError):
        for file in metadata.files("statordb") or []:
            if file.name == "statordb" and (path := Path(file.locate())).is_file():
                return path
    return None


class Server:
    """`statordb serve` with the flags given, on a free port of the loopback address.

    It listens by the time it is made. Its data is in memory, unless a flag says where to keep it.
    It ends with `kill`, with a `with` block, or at the latest with this process.
    """

    process: subprocess.Popen[str]
    endpoint: str

    def __init__(self, *flags: str | Path, binary: str | Path | None = None) -> None:
        self.process = subprocess.Popen(
            [binary or find_binary(), "serve", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=_variables(flags),
        )
        try:
            self.endpoint = self._read_endpoint()
        except BaseException:
            self.kill()
            raise

    def _read_endpoint(self) -> str:
        assert self.process.stdout is not None
        _, found, endpoint = self.process.stdout.readline().partition(" is listening on ")
        if not found:
            raise StartError("statordb did not start, and gives the reason on standard error")
        return str(endpoint).strip()

    def kill(self) -> None:
        """Returns once the server has ended. A data folder keeps every acknowledged write."""
        with self.process:
            self.process.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


def _variables(flags: tuple[str | Path, ...]) -> dict[str, str]:
    # The settings of a developer's own server, such as its data folder, must not reach this one.
    variables = {name: it for name, it in os.environ.items() if not name.startswith("STATORDB_")}
    if not any(str(flag).partition("=")[0] in _STORAGE_FLAGS for flag in flags):
        variables["STATORDB_IN_MEMORY"] = "true"
    # However this process ends, the system closes its end of the pipe.
    return variables | {"STATORDB_PORT": "0", "STATORDB_STOP_WITH_STDIN": "true"}
