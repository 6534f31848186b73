"""The runsc program, and its commands on one container."""

import contextlib
import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from firsthand import text
from firsthand.errors import FirsthandError
from firsthand.isolation import bubblewrap

GET_ONE = (
    "Install a release from July 2024 or later: on Debian 12 `sudo apt install "
    "runsc/bookworm-backports`,\nelsewhere as https://gvisor.dev/docs/user_guide/install/ says."
)
_FLAGS = (
    "--root=state",  # relative, since its socket's path may have only 107 bytes
    "--network=none",
    "--ignore-cgroups",
    "--overlay2=none",
    "--host-uds=none",
    "--host-fifo=none",  # nothing interrupts a wait at one: no signal, hold or checkpoint
    "--log=log",
)
_COMMAND_SECONDS = 120


def find(environ: Mapping[str, str], untrusted: str = "") -> str:
    if program := bubblewrap.on_host("runsc", environ, untrusted):
        return program
    raise FirsthandError(
        "runsc is not installed, and --isolation gvisor is made with it",
        f"{GET_ONE} Nothing was run.",
    )


class Runsc:
    def __init__(self, program: str, folder: Path, container: str) -> None:
        self.program, self._folder, self._container = program, folder, container

    def argv(self, flags: list[str], command: str, *options: str) -> list[str]:
        """To be run in the container's folder."""
        return [self.program, *_FLAGS, *flags, command, *options, self._container]

    def do(self, command: str, *options: str) -> None:
        try:
            done = subprocess.run(
                self.argv([], command, *options),
                cwd=self._folder,
                env={},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_COMMAND_SECONDS,
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            raise FirsthandError(f"runsc {command} took over {_COMMAND_SECONDS} seconds") from None
        if done.returncode:
            raise FirsthandError(gist(done.stderr) or f"runsc {command} failed")

    def complaint(self) -> str:
        """Its log has the first error of any of its processes, and stderr only what followed."""
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            first = (self._folder / "log").read_bytes().partition(b"\n")[0]
            return gist(json.loads(first)["msg"].encode())
        return gist((self._folder / "errors").read_bytes())

    def identity(self) -> str:
        """An image is restored only by the very build that made it."""
        status = os.stat(self.program)
        return f"{status.st_size}-{int(status.st_mtime)}"


def gist(said: bytes) -> str:
    """Without the stack traces that follow a panic."""
    words = text.from_bytes(said[:8192]).partition("\ngoroutine ")[0]
    return text.printable(" ".join(words.split()))[:600]
