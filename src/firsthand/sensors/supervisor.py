"""The recorder's end of the supervisor, the program in native/supervisor."""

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
from collections.abc import Callable, Sequence
from typing import BinaryIO, Protocol

import msgspec

from firsthand import text
from firsthand.errors import FirsthandError
from firsthand.model.events import KINDS, Event, kernel, policy, run
from firsthand.sensors import programs
from firsthand.sensors.base import Launch, Outcome

# These numbers are those of `enum frame` in supervisor.h, and of the requests in supervisor.c.
_FRAME = struct.Struct("4i")
_EVENTS, _READY, _SYNCED, _STOPPED, _DONE, _TOLD = range(6)
_REQUEST = struct.Struct("2i")
_RELEASE, _SYNC, _SIGNAL, _REPLY, _TELL = range(5)

_PIPE_BYTES = 1 << 20


class _Process(Protocol):
    """The supervisor's own, or the sandbox that it runs in."""

    def terminate(self) -> None: ...
    def kill(self) -> None: ...
    def wait(self) -> int: ...


class Supervisor:
    name = "supervisor"
    caveats: Sequence[str] = ()

    def __init__(self, *, ptrace_only: bool = False) -> None:
        """`ptrace_only` does without seccomp notification, as on a kernel that lacks it."""
        self._program = programs.find("supervisor")
        self._switches = {"ptrace_only": ptrace_only}
        self._process: _Process | None = None
        self._reader: threading.Thread | None = None
        self._changed = threading.Condition()
        self._tickets = itertools.count(1)
        self._replies: dict[int, bytes] = {}
        self._tables: bytes | None = None
        self._ended = False
        self._outcome: Outcome | None = None
        self._failure: BaseException | None = None

    def launch(
        self, launch: Launch, emit: Callable[[list[Event]], None], stopped: Callable[[], None]
    ) -> int:
        self._control, their_control = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        reading, writing = os.pipe()
        self._errors = open(os.memfd_create("errors"), "rb")  # noqa: SIM115
        frames = open(reading, "rb")  # noqa: SIM115
        lifeline, our_end = os.pipe()
        self._lifeline = open(our_end, "wb")  # noqa: SIM115
        with their_control, open(writing, "wb"), open(lifeline, "rb"):
            os.set_blocking(writing, False)
            with contextlib.suppress(OSError):  # a user's pipes have a budget
                fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
            self._start(
                launch, {"events": writing, "control": their_control.fileno(), "lifeline": lifeline}
            )
        decoder = _decoder()
        pid = self._await_ready(frames)
        self._reader = threading.Thread(
            target=self._read, args=(frames, decoder, emit, stopped), name="sensor", daemon=True
        )
        self._reader.start()
        return pid

    def release(self, gateway_port: int, loopback_ports: Sequence[int] = ()) -> None:
        self._request(_RELEASE, gateway_port, array.array("H", loopback_ports).tobytes())

    def sync(self) -> None:
        if self._reader not in (None, threading.current_thread()):
            self._ask(_SYNC)

    def enforce(self, tables: bytes) -> None:
        self._tables = tables

    def tell(self, message: bytes) -> bytes:
        return self._ask(_TELL, message)

    def answer(self, question: int, yes: bool) -> None:
        self._request(_REPLY, yes, struct.pack("Q", question))

    def signal(self, number: int) -> None:
        if self._process is not None:
            self._request(_SIGNAL, number)

    def kill(self) -> None:
        if self._process is not None:
            self._process.terminate()

    def wait(self) -> Outcome:
        self._await_reader()
        if self._failure is None and self._outcome is None:
            self._failure = self._explain("the supervisor failed, and the command was killed")
        self._close()
        if self._failure is not None:
            raise self._failure
        assert self._outcome is not None
        return self._outcome

    def _await_reader(self) -> None:
        """A signal that comes to another thread is handled only once the main one wakes."""
        assert self._reader is not None
        while self._reader.is_alive():
            self._reader.join(0.5)

    def _start(self, launch: Launch, channels: dict[str, int]) -> None:
        with contextlib.ExitStack() as stack:

            def lend(fd: int) -> int:
                """A copy above 2, where the supervisor's own streams don't cover it."""
                copy = fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 3)
                stack.callback(os.close, copy)
                return copy

            def lend_bytes(data: bytes) -> int:
                with open(os.memfd_create("request"), "wb") as file:
                    file.write(data)
                    return lend(file.fileno())

            fds = channels | dict(zip(("stdin", "stdout", "stderr"), launch.stdio, strict=True))
            if launch.terminal is not None:
                fds["terminal"] = launch.terminal
            fds = {name: lend(fd) for name, fd in fds.items()}
            if self._tables is not None:
                fds["policy"] = lend_bytes(self._tables)
            request = lend_bytes(request_file(launch, {**fds, **self._switches}))
            self._process = subprocess.Popen(
                [self._program, str(request)],
                env={},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._errors,
                pass_fds=[request, *fds.values(), *launch.wrapper_fds],
                start_new_session=True,
            )

    def _await_ready(self, frames: BinaryIO) -> int:
        header = frames.read(_FRAME.size)
        if len(header) < _FRAME.size:
            frames.close()
            raise self._explain("can't start the sandbox")
        return int(_FRAME.unpack(header)[1])

    def _synced(self) -> bytes:
        return self._ask(_SYNC)

    def _said(self) -> str:
        return text.from_bytes(os.pread(self._errors.fileno(), 8192, 0)).strip()

    def _request(self, verb: int, number: int, data: bytes = b"") -> None:
        with contextlib.suppress(OSError):  # the run is over, and `wait` tells how
            self._control.send(_REQUEST.pack(verb, number) + data, socket.MSG_NOSIGNAL)

    def _ask(self, verb: int, data: bytes = b"") -> bytes:
        ticket = next(self._tickets) % 2**31
        self._request(verb, ticket, data)
        with self._changed:
            self._changed.wait_for(lambda: self._ended or ticket in self._replies)
            return self._replies.pop(ticket, b"")

    def _read(
        self,
        frames: BinaryIO,
        decoder: "msgspec.msgpack.Decoder[list[Event]]",
        emit: Callable[[list[Event]], None],
        stopped: Callable[[], None],
    ) -> None:
        try:
            while len(header := frames.read(_FRAME.size)) == _FRAME.size:
                kind, a, b, c = _FRAME.unpack(header)
                if kind == _EVENTS and len(batch := frames.read(a)) == a:
                    emit(decoder.decode(batch))
                elif kind in (_SYNCED, _TOLD):
                    reply = frames.read(b)
                    with self._changed:
                        self._replies[a] = reply
                        self._changed.notify_all()
                elif kind == _STOPPED:
                    stopped()
                elif kind == _DONE:
                    self._outcome = Outcome(a, b, c)
            if self._outcome is None:  # before any `sync` returns, so that no snapshot misses it
                reason = "the sensor was killed, and the run's last acts may have gone with it"
                emit([run.Gap(source=self.name, count=1, reason=reason)])
        except BaseException as error:  # nothing may run unrecorded
            self._failure = error
            assert self._process is not None
            self._process.kill()
        finally:
            frames.close()
            with self._changed:
                self._ended = True
                self._changed.notify_all()

    def _close(self) -> None:
        assert self._process is not None
        self._process.wait()
        self._control.close()
        self._lifeline.close()
        self._errors.close()

    def _explain(self, what: str) -> FirsthandError:
        assert self._process is not None
        status = self._process.wait()
        said = self._said()
        self._close()
        if not said:
            said = signal.strsignal(-status) or "" if status < 0 else f"exit status {status}"
        remedy = "`firsthand doctor` tells what this machine can do."
        if said.startswith("can't trace") and os.strerror(errno.EPERM) in said:
            remedy = (
                "The supervisor needs ptrace. Run firsthand outside any debugger or other "
                "firsthand run,\nand with kernel.yama.ptrace_scope at 0 or 1."
            )
        return FirsthandError(f"{what}: {text.printable(said, keep=chr(10))}", remedy)


def _decoder() -> "msgspec.msgpack.Decoder[list[Event]]":
    kinds: list[type[Event]] = [kind for kind in KINDS.values() if issubclass(kind, kernel.Act)]
    kinds += [policy.Verdict, policy.Labels, run.Gap]
    return msgspec.msgpack.Decoder(list[functools.reduce(operator.or_, kinds)])  # type: ignore[misc]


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
