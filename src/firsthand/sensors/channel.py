"""The recorder's end of the program in native/supervisor, through which every sensor speaks."""

import array
import contextlib
import errno
import fcntl
import functools
import itertools
import operator
import os
import shutil
import signal
import socket
import struct
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import BinaryIO, Protocol

import msgspec

from firsthand import syscalls, text
from firsthand.errors import FirsthandError
from firsthand.model.events import KINDS, Event, kernel, policy, run
from firsthand.sensors import programs
from firsthand.sensors.binary_output import BinaryOutput
from firsthand.sensors.protocols import Emit, Launch, Outcome

# These numbers are those of the supervisor's `enum frame`, and of its requests.
_FRAME = struct.Struct("4i")
_EVENTS, _READY, _SYNCED, _STOPPED, _DONE, _TOLD, _EXITING = range(7)
_REQUEST = struct.Struct("2i")
_RELEASE, _SYNC, _SIGNAL, _REPLY, _TELL, _MOVE, _REST, _ENTER, _PASS_EXIT = range(9)

_PIPE_BYTES = 1 << 20
_MOST_BYTES = (
    64 << 20
)  # of one frame. An exec can have 6 MiB of arguments, and each byte take three


class Process(Protocol):
    """The supervisor's own, or the sandbox that it runs in."""

    def terminate(self) -> None: ...
    def kill(self) -> None: ...
    def wait(self) -> int: ...


class Channel:
    """Requests go in, and events and replies come out. With rules it is also an Enforcer."""

    def __init__(
        self,
        source: str,
        *,
        first_ticket: int = 1,
        failed: str = "",
        complaint: Callable[[], str] = str,
    ) -> None:
        """`source` is the sensor's name, and `failed` what to call any failure of the program.

        `complaint` is asked for the cause if the program ends without a word.
        """
        self.process: Process | None = None
        self.reader: threading.Thread | None = None
        self.killed = False
        self.outcome: Outcome | None = None
        self.failure: BaseException | None = None
        self._source, self._failed, self._complaint = source, failed, complaint
        self._changed = threading.Condition()
        self._tickets = itertools.count(first_ticket)
        self._replies: dict[int, bytes | None] = {}  # None while one is awaited
        self._ended = False

    def spawn(
        self,
        launch: Launch,
        emit: Emit,
        stopped: Callable[[], None],
        descriptors: Mapping[str, int],
        **switches: bool,
    ) -> int:
        """Opens it to a new process on the host."""

        def start(ends: dict[str, int], errors: int) -> Process:
            return _spawn(launch, {**ends, **descriptors}, switches, errors)

        return self.open(start, emit, stopped)

    def open(
        self,
        start: Callable[[dict[str, int], int], Process],
        emit: Emit,
        stopped: Callable[[], None],
        is_running: bool = False,
    ) -> int:
        """Returns the pid of the command's launcher, or 0 if the program `is_running` already.

        `start` gets the program's ends by their names, and its stderr, and must take copies.
        """
        self._control, their_control = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        reading, writing = os.pipe()
        self._errors = open(syscalls.memfd_create("errors"), "rb")  # noqa: SIM115
        frames = open(reading, "rb")  # noqa: SIM115
        lifeline, our_end = os.pipe()
        self._lifeline = open(our_end, "wb")  # noqa: SIM115
        with their_control, open(writing, "wb"), open(lifeline, "rb"):
            os.set_blocking(writing, False)
            with contextlib.suppress(OSError):  # a user's pipes have a budget
                fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
            ends = {"events": writing, "control": their_control.fileno(), "lifeline": lifeline}
            self.process = start(ends, self._errors.fileno())
        decoder = _decoder()
        pid = 0 if is_running else self._await_ready(frames)
        self.reader = threading.Thread(
            target=self._read, args=(frames, decoder, emit, stopped), name="sensor", daemon=True
        )
        self.reader.start()
        return pid

    def release(self, gateway_port: int, loopback_ports: Sequence[int] = ()) -> None:
        self._request(_RELEASE, gateway_port, array.array("H", loopback_ports).tobytes())

    def sync(self) -> None:
        if self.reader not in (None, threading.current_thread()):
            self.synced()

    def synced(self) -> bytes:
        """The program's reply to a sync, which is empty once it has ended."""
        return self._ask(_SYNC)

    def move(self, cgroup: str) -> None:
        """Tells the collector that the run has another cgroup."""
        self._request(_MOVE, 0, os.fsencode(cgroup))

    def rest(self, resting: bool) -> None:
        """Has busy tasks kept where a checkpoint can save them, or lets them go."""
        self._request(_REST, resting)

    def enter(self, ends: list[int]) -> None:
        """Has a guest made of these, and closes them. If none is made, its link hangs up."""
        with contextlib.suppress(OSError):
            socket.send_fds(self._control, [_REQUEST.pack(_ENTER, 0)], ends, socket.MSG_NOSIGNAL)
        for end in ends:
            os.close(end)

    def tell(self, message: bytes) -> bytes:
        return self._ask(_TELL, message)

    def answer(self, question: int, yes: bool) -> None:
        self._request(_REPLY, yes, struct.pack("Q", question))

    def signal(self, number: int) -> None:
        if self.process is not None:
            self._request(_SIGNAL, number)

    def kill(self) -> None:
        self.killed = True
        if self.process is not None:
            self.process.terminate()

    def wait(self) -> Outcome:
        self.await_reader()
        if self.failure is None and self.outcome is None:
            self.failure = self._explain("the supervisor failed, and the command was killed")
        self._close()
        if self.failure is not None:
            raise self.failure
        assert self.outcome is not None
        return self.outcome

    def await_reader(self) -> None:
        """A signal that comes to another thread is handled only once the main one wakes."""
        assert self.reader is not None
        while self.reader.is_alive():
            self.reader.join(0.5)

    def _await_ready(self, frames: BinaryIO) -> int:
        header = frames.read(_FRAME.size)
        if len(header) < _FRAME.size:
            frames.close()
            raise self._explain("can't start the sandbox")
        return int(_FRAME.unpack(header)[1])

    def _request(self, verb: int, number: int, data: bytes = b"") -> None:
        with contextlib.suppress(OSError):  # the run is over, and `wait` tells how
            self._control.send(_REQUEST.pack(verb, number) + data, socket.MSG_NOSIGNAL)

    def _ask(self, verb: int, data: bytes = b"") -> bytes:
        ticket = next(self._tickets) % 2**31
        self._replies[ticket] = None
        self._request(verb, ticket, data)
        with self._changed:
            self._changed.wait_for(lambda: self._ended or self._replies[ticket] is not None)
            return self._replies.pop(ticket) or b""

    def _read(
        self,
        frames: BinaryIO,
        decoder: "msgspec.msgpack.Decoder[list[Event]]",
        emit: Emit,
        stopped: Callable[[], None],
    ) -> None:
        try:
            while len(header := frames.read(_FRAME.size)) == _FRAME.size:
                kind, a, b, c = _FRAME.unpack(header)
                if not 0 <= (a if kind == _EVENTS else b) <= _MOST_BYTES:
                    raise msgspec.DecodeError("a frame has no possible size")
                if kind == _EVENTS and len(batch := frames.read(a)) == a:
                    emit(_own(decoder.decode(batch)))
                elif kind in (_SYNCED, _TOLD):
                    reply = frames.read(b)
                    with self._changed:
                        if a in self._replies:
                            self._replies[a] = reply
                        self._changed.notify_all()
                elif kind == _EXITING and not self.killed:
                    self._request(_PASS_EXIT, 0)
                elif kind == _STOPPED:
                    stopped()
                elif kind == _DONE:
                    self.outcome = Outcome(a & 0xFF, b & 0x7F, c & 0xFFF)
            if self.outcome is None:  # before any `sync` returns, so that no snapshot misses it
                reason = "the sensor was killed, and the run's last events may be missing"
                emit([run.Gap(source=self._source, count=1, reason=reason)])
        except BaseException as error:  # nothing may run unrecorded
            is_malformed = isinstance(error, msgspec.DecodeError | UnicodeDecodeError)
            words = "the sensor sent a malformed message, and the command was killed"
            self.failure = FirsthandError(words) if is_malformed else error
            assert self.process is not None
            self.process.kill()
        finally:
            frames.close()
            with self._changed:
                self._ended = True
                self._changed.notify_all()

    def _close(self) -> None:
        assert self.process is not None
        self.process.wait()
        self._control.close()
        self._lifeline.close()
        self._errors.close()

    def _explain(self, what: str) -> FirsthandError:
        assert self.process is not None
        status = self.process.wait()
        said = text.from_bytes(os.pread(self._errors.fileno(), 8192, 0)).strip()
        said = said or self._complaint()
        self._close()
        if not said:
            said = signal.strsignal(-status) or "" if status < 0 else f"exit status {status}"
        remedy = "`firsthand doctor` tells what this machine can do."
        if said.startswith("can't trace") and os.strerror(errno.EPERM) in said:
            remedy = (
                "The supervisor needs ptrace. Run firsthand outside any debugger or other "
                "firsthand run,\nand with kernel.yama.ptrace_scope at 0 or 1."
            )
        return FirsthandError(
            f"{self._failed or what}: {text.printable(said, keep=chr(10))}", remedy
        )


def _decoder() -> "msgspec.msgpack.Decoder[list[Event]]":
    kinds: list[type[Event]] = [kind for kind in KINDS.values() if issubclass(kind, kernel.Act)]
    kinds += [policy.Verdict, policy.Labels, run.Gap, BinaryOutput]
    return msgspec.msgpack.Decoder(list[functools.reduce(operator.or_, kinds)])  # type: ignore[misc]


def _own(events: list[Event]) -> list[Event]:
    """A sensor behind another kernel may be the workload's, and these fields are the recorder's."""
    for event in events:
        if event.withheld or event.hearsay or (type(event) is kernel.Output and event.binary):
            raise msgspec.DecodeError("an event has a field that no sensor sets")
    return events


def _spawn(launch: Launch, ends: dict[str, int], switches: dict[str, bool], errors: int) -> Process:
    with contextlib.ExitStack() as stack:

        def lend(fd: int) -> int:
            """A copy above 2, where the supervisor's own streams don't cover it."""
            copy = fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 3)
            stack.callback(os.close, copy)
            return copy

        def lend_bytes(data: bytes) -> int:
            with open(syscalls.memfd_create("request"), "wb") as file:
                file.write(data)
                return lend(file.fileno())

        fds = ends | dict(zip(("stdin", "stdout", "stderr"), launch.stdio, strict=True))
        if launch.terminal is not None:
            fds["terminal"] = launch.terminal
        fds = {name: lend(fd) for name, fd in fds.items()}
        if launch.rules is not None:
            fds["policy"] = lend_bytes(launch.rules)
        numbers = {**fds, "ptrace_only": launch.ptrace_only, **switches}
        numbers["holds_exits"] = launch.holds_exits
        request = lend_bytes(request_file(launch, numbers))
        return subprocess.Popen(
            [programs.find("supervisor"), str(request)],
            env={},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            pass_fds=[request, *fds.values(), *launch.wrapper_fds],
            start_new_session=True,
        )


def request_file(launch: Launch, numbers: dict[str, int]) -> bytes:
    wrapper = list(launch.wrapper)
    if wrapper:
        wrapper[0] = shutil.which(wrapper[0]) or wrapper[0]
    items = [
        *(f"{name}={number:d}" for name, number in numbers.items()),
        f"all_syscalls={launch.all_syscalls:d}",
        f"lite={launch.lite:d}",
        f"cwd={launch.cwd}",
        *[f"hashes={launch.hashes}"] * bool(launch.hashes),
        *(f"wrapper={word}" for word in wrapper),
        *(f"wrapper_fd={fd}" for fd in launch.wrapper_fds),
        *(f"command={word}" for word in launch.command),
        *(f"env={name}={value}" for name, value in launch.env.items()),
        *(f"socket={path}" for path in launch.sockets),
    ]
    if not launch.command or any("\0" in item for item in items):
        raise FirsthandError(
            "the command is empty, or it or its environment holds a zero byte",
            "No program can be given that. Nothing was run.",
        )
    return b"".join(os.fsencode(item) + b"\0" for item in items)


class Frames:
    """Follows where frames end, in a stream that a checkpoint may cut anywhere."""

    def __init__(self) -> None:
        self.unfinished = b""

    def feed(self, data: bytes) -> None:
        data = self.unfinished + data
        while len(data) >= _FRAME.size:
            kind, a, b, _ = _FRAME.unpack_from(data)
            body = a if kind == _EVENTS else b if kind in (_SYNCED, _TOLD) else 0
            if len(data) < (end := _FRAME.size + max(body, 0)):
                break
            data = data[end:]
        self.unfinished = data
