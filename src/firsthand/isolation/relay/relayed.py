"""A process on the host whose stdin and stdout lead to a relay, and the supervisor behind that."""

import contextlib
import os
import signal
import socket
import struct
import subprocess
import threading
from pathlib import Path
from typing import ClassVar

from firsthand.errors import FirsthandError
from firsthand.isolation import guests
from firsthand.isolation.relay import streams
from firsthand.isolation.relay.link import FILE_PART, MOST_DATA, START, STOP, Link
from firsthand.isolation.relay.sockets import ListeningSocket, NamedSocket
from firsthand.sensors.protocols import Held
from firsthand.text import from_bytes

ERRORS, REQUEST, EVENTS, CONTROL, POLICY = range(2, 7)


class Relayed:
    ENDING_SECONDS: ClassVar[int]  # for the supervisor to end the run, before all is killed

    def __init__(self, folder: Path) -> None:
        """`folder` is private to this sandbox."""
        self.folder = folder
        self._process: subprocess.Popen[bytes] | None = None
        self._channels: dict[int, int] = {}  # the latest connection from each port inside
        self._sockets: list[NamedSocket] = []
        self._killed = False
        self._last_call: threading.Timer | None = None
        folder.mkdir(parents=True, exist_ok=True)

    def thaw(self) -> None:
        raise NotImplementedError

    def descriptors(self, terminal: bool, policy: bool) -> dict[str, int]:
        """Where the supervisor finds each of its descriptors."""
        found = {"events": EVENTS, "control": CONTROL, "stdin": streams.STDIN}
        found |= {"stdout": streams.STDOUT, "stderr": streams.STDERR}
        found |= {"terminal": streams.TERMINAL} if terminal else {}
        return found | ({"policy": POLICY} if policy else {})

    def inside_socket(self, family: int, kind: int) -> socket.socket:
        """One that can only listen."""
        return ListeningSocket(self._link, family, kind, self._channels)

    def dial(self, port: int) -> socket.socket:
        """Connects to a server inside. May block while the sandbox is frozen."""
        return self._link.dial(port)

    def enter(self, wanted: guests.Streams) -> guests.Ends:
        start = struct.pack("4I", *wanted.kinds, wanted.has_terminal) + wanted.size + wanted.modes
        ways = [(True, True), (True, True), (True, wanted.has_terminal)]
        ways += [(False, kind == guests.PIPED) for kind in wanted.kinds[1:]]
        link, request, *rest = self._link.enter(start, ways)
        ends = guests.Ends(link, request, [each.detach() for each in rest])
        ends.await_guest()
        return ends

    def resize(self) -> None:
        """On a thread, since a signal's handler must wait for no lock."""
        threading.Thread(target=self._streams.resize, daemon=True).start()

    def processes(self) -> list[int]:
        assert self._process
        found = [self._process.pid]
        for pid in found:
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                with contextlib.suppress(OSError):
                    found += map(int, children.read_text().split())
        return found

    def terminate(self) -> None:
        """Has the supervisor end the run, and record that. Returns at once."""
        if self._process is None or self._last_call:
            return
        threading.Thread(target=self.thaw, daemon=True).start()
        self._last_call = threading.Timer(self.ENDING_SECONDS, self.kill)
        self._last_call.daemon = True
        self._last_call.start()
        self._link.send(STOP, 0, struct.pack("I", signal.SIGTERM))
        self._link.give_up()

    def kill(self) -> None:
        """All that the process has started dies with it."""
        if self._process is not None:
            self._killed = True
            self._process.kill()
            self._link.give_up()

    def wait(self) -> int:
        """The supervisor's status, as `Popen.wait` gives it, once all its output is passed on."""
        assert self._process
        self._link.wait()
        while not self._streams.flushed(0.5) and not (self._killed or self._last_call):
            pass
        if self._link.status is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1)  # for what it has to say
        self._process.kill()
        self._process.wait()
        if self._link.status is not None:
            return os.waitstatus_to_exitcode(self._link.status & 0xFF7F)
        return -signal.SIGKILL if self._killed else self._process.returncode or 1

    def close(self) -> None:
        if self._process is not None:
            self.kill()
            self._link.wait()
            self._process.wait()
        if self._last_call:
            self._last_call.cancel()
        while self._sockets:
            self._sockets.pop().close()

    def _spawn(self, argv: list[str], stdio: tuple[int, int, int], terminal: int | None) -> None:
        """What it says on stderr goes to the file `errors`."""
        (their_input, writing), (reading, their_output) = os.pipe(), os.pipe()
        try:
            with open(self.folder / "errors", "ab") as errors:
                self._process = subprocess.Popen(
                    argv,
                    cwd=self.folder,
                    env={},
                    stdin=their_input,
                    stdout=their_output,
                    stderr=errors,
                    start_new_session=True,
                )
        finally:
            os.close(their_input)
            os.close(their_output)
        self._link = Link(reading, writing)
        self._streams = streams.Streams(self._link, stdio, terminal)

    def _join(self, events: int, control: int, errors: int, unfinished: bytes = b"") -> None:
        """Takes copies of the descriptors."""
        self._link.join(EVENTS, os.dup(events), reads=False, writes=True, first=unfinished)
        self._link.join(CONTROL, os.dup(control), reads=True, writes=False)
        self._link.join(ERRORS, os.dup(errors), reads=False, writes=True)

    def _open_sockets(self, paths: list[str], root: str = "") -> None:
        """`root` is where the relay sees the sandbox's files."""
        for path in dict.fromkeys(paths):
            self._sockets.append(NamedSocket(self._link, path))
            self._sockets[-1].open(root)

    def _start_supervisor(self, request: bytes, policy: bytes | None) -> None:
        for id, content in ((REQUEST, request), (POLICY, policy or b"")):
            for at in range(0, len(content), MOST_DATA):
                self._link.send(FILE_PART, id, content[at : at + MOST_DATA])
        self._link.send(START, 0, self._streams.described())
        self._streams.join(self._streams.kinds)  # the relay has their channels only now


def held_in(reply: bytes) -> Held:
    """From the supervisor's reply to a sync."""
    time_ns, *lines = reply.split(b"\0")[:-1] or [b"0"]
    fields = (line.split(b" ", 2) for line in lines)
    try:
        return int(time_ns), [(from_bytes(path), int(a), int(b)) for a, b, path in fields]
    except ValueError:
        raise FirsthandError("the sensor sent a malformed list of open files") from None
