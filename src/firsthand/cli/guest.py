"""Joins the user's streams, terminal and signals to a command that runs inside a live run."""

import contextlib
import fcntl
import os
import select
import signal
import socket
import struct
import termios
import threading
import tty
from collections.abc import Iterator

from firsthand.isolation.guests import AS_STDOUT, ON_TERMINAL, PIPED, WORD, Streams
from firsthand.isolation.terminal import RESET
from firsthand.sensors.protocols import Outcome
from firsthand.syscalls import write_all

_FORWARDED = (signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)
_FINAL = (signal.SIGTERM, signal.SIGHUP)
_ORDER = struct.Struct("i8s")  # a signal, and the terminal's size
# Once the command has ended, only a process that detached itself can still hold its streams.
_QUIET_SECONDS = 2


def own_streams() -> Streams:
    """There is a terminal only if both the keyboard and the screen are one."""
    while (spare := os.open(os.devnull, os.O_RDWR)) < 3:
        pass  # that stream was closed, and its number must not go to the link
    os.close(spare)
    if os.isatty(0) and os.isatty(1):
        modes = fcntl.ioctl(0, termios.TCGETS, bytes(60))
        errors = ON_TERMINAL if os.isatty(2) else PIPED
        return Streams((ON_TERMINAL, ON_TERMINAL, errors), _size(), modes)
    # One pipe for both keeps their order.
    return Streams((PIPED, PIPED, AS_STDOUT if os.path.sameopenfile(1, 2) else PIPED))


def serve(streams: Streams, descriptors: list[int]) -> Outcome | None:
    """Until the command has ended and its output is passed on. None if the run ended first."""
    link = socket.socket(fileno=descriptors[0])
    ends = dict(zip(streams.with_ends, descriptors[1:], strict=True))
    keys = ends.pop(0)
    if streams.has_terminal:
        ends[1] = os.dup(keys)
    ended = threading.Event()
    outputs = [
        threading.Thread(target=_copy, args=[end, number, ended], daemon=True)
        for number, end in ends.items()
    ]
    outcome = None
    _forward_signals(link)
    with _raw() if streams.has_terminal else contextlib.nullcontext():
        try:
            for thread in (threading.Thread(target=_type, args=[keys], daemon=True), *outputs):
                thread.start()
            outcome = _await_end(link)
            ended.set()
            for thread in outputs:
                thread.join()
        finally:
            if streams.has_terminal and (not outcome or outcome.signal):
                with contextlib.suppress(OSError):
                    write_all(1, RESET)  # it had no chance to undo the modes that it set
    return outcome


def _forward_signals(link: socket.socket) -> None:
    def forward(number: int, _: object) -> None:
        with contextlib.suppress(OSError):
            link.send(_ORDER.pack(number, _size()))

    def leave(number: int, _: object) -> None:
        raise SystemExit(128 + number)  # the link closes, which ends the command

    for number in (*_FORWARDED, *_FINAL):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, leave if number in _FINAL else forward)
    signal.signal(signal.SIGWINCH, forward)
    forward(signal.SIGWINCH, None)  # the size may have changed since it was asked for


def _await_end(link: socket.socket) -> Outcome | None:
    error = 0
    with contextlib.suppress(ConnectionError), link.makefile("rb") as words:
        while len(word := words.read(WORD.size)) == WORD.size:
            (value,) = WORD.unpack(word)
            if value < 0:
                code = os.waitstatus_to_exitcode(~value)
                return Outcome(128 - code, -code) if code < 0 else Outcome(code, 0, error)
            error = value
    return None


@contextlib.contextmanager
def _raw() -> Iterator[None]:
    saved = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSADRAIN)
    try:
        yield
    finally:
        with contextlib.suppress(termios.error):
            termios.tcsetattr(0, termios.TCSADRAIN, saved)


def _size() -> bytes:
    try:
        return fcntl.ioctl(1, termios.TIOCGWINSZ, bytes(8))
    except OSError:
        return bytes(8)


def _type(sink: int) -> None:
    # In the background, a read of the keyboard then fails, and does not stop this job.
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    with contextlib.suppress(OSError):
        while select.select([0], [], []) and (data := os.read(0, 1 << 16)):
            write_all(sink, data)
    os.close(sink)


def _copy(source: int, sink: int, ended: threading.Event) -> None:
    """Closes the source when the sink is gone, so that the command gets its SIGPIPE."""
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # they are the main thread's
    with contextlib.suppress(OSError):  # a terminal ends with EIO
        while True:
            had_ended = ended.is_set()
            if select.select([source], [], [], _QUIET_SECONDS)[0]:
                if not (data := os.read(source, 1 << 16)):
                    break
                write_all(sink, data)
            elif had_ended:
                break
    os.close(source)
