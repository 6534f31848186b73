"""Carries the command's standard streams between the user's descriptors and the link.

The user's descriptors are shared with other programs and must stay blocking, so each gets a thread.
"""

import contextlib
import fcntl
import os
import select
import stat
import struct
import termios
import threading
import tty

from firsthand.isolation.guests import AS_STDOUT, NOTHING, ON_TERMINAL, PIPED
from firsthand.isolation.relay.link import DATA, RESIZE, Link
from firsthand.syscalls import write_all

STDIN, STDOUT, STDERR, TERMINAL = range(7, 11)
_END_OF_FILE = b"\x04"
_TERMIOS_BYTES = 60  # the C library's struct


class Streams:
    def __init__(self, link: Link, stdio: tuple[int, int, int], terminal: int | None) -> None:
        self._link, self._stdio, self._terminal = link, stdio, terminal
        self._writers: list[threading.Thread] = []
        self._modes = bytes(_TERMIOS_BYTES)
        if terminal is not None:
            self._modes = fcntl.ioctl(terminal, termios.TCGETS, self._modes)
        self.kinds = [self._kind(number) for number in range(3)]

    def join(self, kinds: list[int]) -> None:
        """`kinds` are these streams' own, or those of the run whose memory is restored."""
        if self._terminal is not None and ON_TERMINAL in kinds:
            tty.setraw(self._terminal)  # the terminal inside edits and echoes
            self._link.join(TERMINAL, os.dup(self._terminal), reads=True, writes=True)
        elif ON_TERMINAL in kinds:
            self._join(TERMINAL, 1)
        if kinds[0] == ON_TERMINAL != self.kinds[0]:
            self._link.send(DATA, TERMINAL, _END_OF_FILE)  # nobody is there to type
        for number, kind in enumerate(kinds):
            if kind == PIPED:
                self._join(STDIN + number, number)
        self.kinds = kinds

    def _join(self, channel: int, number: int) -> None:
        reading, writing = os.pipe()
        own = os.dup(self._stdio[number])
        ends = (reading, own) if number else (own, writing)
        thread = threading.Thread(target=_copy, args=ends, name="stream", daemon=True)
        joined = writing if number else reading
        self._link.join(channel, joined, reads=not number, writes=bool(number))
        if number:
            self._writers.append(thread)
        thread.start()

    def described(self) -> bytes:
        """As the relay's `struct start`."""
        return (
            struct.pack("4I", *self.kinds, self._terminal is not None) + self._size() + self._modes
        )

    def resize(self) -> None:
        if self._terminal is not None:
            self._link.send(RESIZE, 0, self._size())

    def flushed(self, seconds: float) -> bool:
        for thread in self._writers:
            thread.join(seconds)
        return not any(thread.is_alive() for thread in self._writers)

    def _size(self) -> bytes:
        with contextlib.suppress(OSError):
            if self._terminal is not None:
                return fcntl.ioctl(self._terminal, termios.TIOCGWINSZ, bytes(8))
        return bytes(8)

    def _kind(self, number: int) -> int:
        if self._stdio[number] == self._terminal:
            return ON_TERMINAL
        status = os.fstat(self._stdio[number])
        if not number and stat.S_ISCHR(status.st_mode) and status.st_rdev == os.makedev(1, 3):
            return NOTHING
        # One pipe for both keeps their order.
        same = number == 2 and os.path.samestat(status, os.fstat(self._stdio[1]))
        return AS_STDOUT if same else PIPED


def _copy(source: int, sink: int) -> None:
    """Ends when either side does, and closes both."""
    poller = select.poll()
    poller.register(source, select.POLLIN)
    poller.register(sink, 0)
    with contextlib.suppress(OSError):
        while sink not in dict(poller.poll()):
            with contextlib.suppress(BlockingIOError):
                if not (data := os.read(source, 1 << 16)):
                    break
                write_all(sink, data)
    os.close(source)
    os.close(sink)
