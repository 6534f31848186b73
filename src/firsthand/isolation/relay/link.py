"""The recorder's end of the link to the relay. native/relay/link.h has the protocol.

What comes from the relay comes from inside the sandbox, so each size and count is bounded here.
"""

import contextlib
import errno
import fcntl
import itertools
import os
import select
import socket
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Protocol

from firsthand.errors import FirsthandError

DATA, WRITTEN, END, DEAF, DATAGRAM = range(5)
FILE_PART, START, LISTEN, DIAL, RESIZE, STOP, PARK, UNPARK, RESTORED = range(5, 14)
ANSWER, ACCEPTED, EXITED, ENTER, ERRAND = range(14, 19)
MOST_DATA, WINDOW = 64 << 10, 256 << 10

_HEADER = struct.Struct("3I")
_NUMBER, _PAIR = struct.Struct("I"), struct.Struct("2I")
_CONNECTIONS_FROM = 256
_MOST_HELD = 64 << 20  # for all channels together; then the relay waits
_LAST_WORDS_SECONDS = 1


class Listener(Protocol):
    """Called on the link's thread."""

    def arrive(self, channel: int, port: int) -> None:
        """Joins the channel to a descriptor, or raises OSError."""

    def receive(self, datagram: bytes) -> None: ...


class _Channel:
    def __init__(self, id: int, fd: int, reads: bool, writes: bool) -> None:
        self.id, self.fd, self.reads, self.writes = id, fd, reads, writes
        self.ending = False
        self.credit, self.written, self.watched = WINDOW, 0, 0
        self.pieces: deque[bytes] = deque()


class Link:
    """Its methods may be called from any thread."""

    def __init__(self, reading: int, writing: int) -> None:
        self._reading, self._writing = reading, writing
        for fd in (reading, writing):
            os.set_blocking(fd, False)
            with contextlib.suppress(OSError):  # a user's pipes have a budget
                fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, 1 << 20)
        self.status: int | None = None  # the supervisor's, as `wait` gives it
        self.failure, self.last_words = "", b""
        self.taps: dict[int, Callable[[bytes], None]] = {}  # each sees what its channel brings
        self._changed = threading.Condition()
        self._channels: dict[int, _Channel] = {}
        self._by_fd: dict[int, _Channel] = {}
        self._listeners: dict[int, Listener] = {}
        self._answers: dict[int, bytes | None] = {}
        # Odd, and unlike those of any recorder that had this sandbox before a restore.
        self._ids = itertools.count(int.from_bytes(os.urandom(4)) >> 2 | 1 | 1 << 30, 2)
        self._heard, self._unsent = bytearray(), bytearray()
        self._deferred: bytearray | None = None  # while parked, what is to be sent after
        self._held = 0
        self._over = self._given_up = False
        self._poll = select.epoll()
        self._bell = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
        self._poll.register(self._bell, select.EPOLLIN)
        self._ends = [_Channel(0, reading, True, False), _Channel(0, writing, False, True)]
        self._thread = threading.Thread(target=self._run, name="link", daemon=True)
        self._thread.start()

    def join(self, id: int, fd: int, *, reads: bool, writes: bool, first: bytes = b"") -> None:
        """Makes a descriptor this end of a channel, and the link's to close."""
        os.set_blocking(fd, False)
        with self._changed:
            if self._over:
                return os.close(fd)
            self._channels[id] = self._by_fd[fd] = channel = _Channel(id, fd, reads, writes)
            if first:
                channel.pieces.append(first)
                self._held += len(first)
            return self._settle(channel)

    def connection(self, id: int, *, reads: bool = True, writes: bool = True) -> socket.socket:
        ours, theirs = socket.socketpair()
        self.join(id, ours.detach(), reads=reads, writes=writes)
        return theirs

    def enter(self, start: bytes, ways: Sequence[tuple[bool, bool]]) -> list[socket.socket]:
        """Starts a guest. `ways` says, of each of its five ends, whether it leads in and out."""
        with self._changed:
            ids = list(itertools.islice(self._ids, len(ways)))
            self._send(ENTER, ids[0], start)
            return [
                self.connection(id, reads=inward, writes=outward)
                for id, (inward, outward) in zip(ids, ways, strict=True)
                if inward or outward
            ]

    def send(self, verb: int, id: int = 0, data: bytes = b"") -> None:
        with self._changed:
            self._send(verb, id, data)

    def listen(self, place: bytes, listener: Listener) -> tuple[int, int]:
        """The listener's id, and its port."""
        id = next(self._ids)
        self._listeners[id] = listener
        return id, _number(self._ask(LISTEN, id, place)) & 0xFFFF

    def dial(self, port: int) -> socket.socket:
        with self._changed:
            theirs = self.connection(id := next(self._ids))  # data may follow the answer at once
            try:
                self._ask(DIAL, id, _NUMBER.pack(port))
            except OSError:
                theirs.close()
                self._drop(id)
                raise
        return theirs

    def park(self, seconds: int) -> bool:
        """Returns when both pipes are empty between two frames, as they stay until `unpark`, and
        tells whether the terminal inside is raw."""
        with self._changed:
            for channel in list(self._channels.values()):
                while self._read(channel):
                    pass
                self._settle(channel)
            self._send(PARK, id := next(self._ids))
            self._deferred = bytearray()
            return bool(_number(self._answer(id, seconds)))

    def unpark(self) -> None:
        with self._changed:
            deferred, self._deferred = self._deferred or b"", None
            self._send(UNPARK)
            self._unsent += deferred
            self._flush()

    def restored(self, kept: Sequence[int]) -> None:
        """Takes over the relay, new or restored. It is parked, but answers, until `unpark`."""
        self._ask(RESTORED, next(self._ids), struct.pack(f"{len(kept)}I", *kept))

    def errand(self, request: bytes, seconds: int) -> bytes:
        *parts, last = (request[at : at + MOST_DATA] for at in range(0, len(request), MOST_DATA))
        with self._changed:
            for part in parts:
                self._send(ERRAND, 0, part)
            self._send(ERRAND, id := next(self._ids), last)
            return self._answer(id, seconds)

    def give_up(self) -> None:
        """What the sandbox has left to say need no longer wait for a reader."""
        with self._changed:
            self._given_up = True
            if self._bell >= 0:
                os.eventfd_write(self._bell, 1)

    def wait(self) -> None:
        """Until the relay has gone, and what it sent is passed on."""
        self._thread.join()

    def _ask(self, verb: int, id: int, data: bytes) -> bytes:
        with self._changed:
            self._send(verb, id, data)
            return self._answer(id, None)

    def _answer(self, id: int, seconds: int | None) -> bytes:
        """The seconds are counted one by one, so those for which we were suspended don't count."""
        self._answers[id] = None
        for _ in itertools.count() if seconds is None else range(seconds):
            if self._changed.wait_for(lambda: self._over or self._answers[id], 1):
                break
        answer = self._answers.pop(id)
        error = _number(answer) if answer else errno.EPIPE if self._over else errno.ETIMEDOUT
        if error:
            raise OSError(error & 0xFFF, os.strerror(error & 0xFFF))
        return (answer or b"")[_NUMBER.size :]

    def _send(self, verb: int, id: int = 0, data: bytes = b"") -> None:
        if not self._over:
            queue = self._unsent if self._deferred is None else self._deferred
            queue += _HEADER.pack(verb, id, len(data)) + data
            self._flush()

    def _flush(self) -> None:
        if self._over:
            return
        try:
            del self._unsent[: os.write(self._writing, self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()  # the relay has gone, as reading will show
        self._watch(self._ends[1], select.EPOLLOUT if self._unsent else 0)

    def _watch(self, channel: _Channel, events: int) -> None:
        """Unwatched when idle, since a hang-up is reported whatever is asked for."""
        if events != channel.watched:
            if not events:
                self._poll.unregister(channel.fd)
            else:
                (self._poll.modify if channel.watched else self._poll.register)(channel.fd, events)
            channel.watched = events

    def _run(self) -> None:
        try:
            with self._changed:
                self._watch(self._ends[0], select.EPOLLIN)
            while not self._over:
                self._turn(None)
            self._wind_down()
        except Exception as error:
            self.failure = error.cause if isinstance(error, FirsthandError) else repr(error)
        finally:
            with self._changed:
                self._end()
                for id in list(self._channels):
                    self._drop(id)
                for fd in (self._reading, self._writing, self._bell):
                    os.close(fd)
                self._bell = -1
                self._poll.close()

    def _turn(self, seconds: float | None) -> None:
        ready = self._poll.poll(seconds)
        with self._changed:
            for fd, _ in ready:
                if fd == self._reading:
                    self._hear()
                elif fd == self._writing:
                    self._flush()
                elif fd == self._bell:
                    os.eventfd_read(fd)
                elif channel := self._by_fd.get(fd):
                    self._write(channel)
                    self._read(channel)
                    self._settle(channel)
            if not self._over:
                room = self._held < _MOST_HELD
                if not room and self._given_up:
                    self._end()
                self._watch(self._ends[0], select.EPOLLIN if room else 0)

    def _end(self) -> None:
        self._over = True
        for end in self._ends:
            self._watch(end, 0)
        self._changed.notify_all()

    def _wind_down(self) -> None:
        with self._changed:
            for channel in list(self._channels.values()):
                channel.ending = True
                self._write(channel)
                self._settle(channel)
        # The gateway may still answer a program that has gone; that is read, and dropped.
        deadline = time.monotonic() + _LAST_WORDS_SECONDS
        while waiting := [id for id, channel in list(self._channels.items()) if channel.pieces]:
            patient = not self._given_up and min(waiting) < _CONNECTIONS_FROM
            if not patient and time.monotonic() > deadline:
                return
            self._turn(0.1)

    def _hear(self) -> None:
        try:
            data = os.read(self._reading, 1 << 18)
        except BlockingIOError:
            return
        heard, at = self._heard, 0
        heard += data
        while len(heard) - at >= _HEADER.size:
            verb, id, length = _HEADER.unpack_from(heard, at)
            if length > MOST_DATA:
                raise FirsthandError("the sandbox's relay sent a malformed message")
            if len(heard) < (end := at + _HEADER.size + length):
                break
            self._heed(verb, id, bytes(heard[end - length : end]))
            at = end
        del heard[:at]
        if not data or self.status is not None:
            self._end()

    def _heed(self, verb: int, id: int, data: bytes) -> None:
        if verb == ANSWER and id in self._answers:
            self._answers[id] = data
            self._changed.notify_all()
        elif verb == ACCEPTED:
            self._accept(id, *_PAIR.unpack(data))
        elif verb == DATAGRAM and id in self._listeners:
            self._listeners[id].receive(data)
        elif verb == EXITED:
            self.last_words = data[_NUMBER.size :]
            (self.status,) = _NUMBER.unpack_from(data)
        elif channel := self._channels.get(id):
            if verb == DATA and channel.writes and data:
                channel.pieces.append(data)
                self._held += len(data)
                if tap := self.taps.get(id):
                    tap(data)
            elif verb == WRITTEN:
                channel.credit = min(WINDOW, channel.credit + _NUMBER.unpack(data)[0])
            channel.ending |= verb == END
            channel.reads &= verb != DEAF
            self._write(channel)
            self._settle(channel)

    def _accept(self, id: int, listener: int, port: int) -> None:
        if id in self._channels or id < _CONNECTIONS_FROM:
            raise FirsthandError("the relay opened a channel twice")
        try:
            self._listeners[listener].arrive(id, port)
        except (KeyError, OSError):  # a listener of the parent run; or no room
            self._send(END, id)
            self._send(DEAF, id)

    def _read(self, channel: _Channel) -> bool:
        if not channel.reads or channel.credit <= 0:
            return False
        try:
            data = os.read(channel.fd, MOST_DATA)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        channel.credit -= len(data)
        channel.reads = bool(data)
        self._send(DATA if data else END, channel.id, data)
        return channel.reads

    def _write(self, channel: _Channel) -> None:
        pieces = channel.pieces
        while pieces:
            try:
                sent = os.write(channel.fd, pieces[0])
            except BlockingIOError:
                break
            except OSError:
                channel.writes = False
                return self._send(DEAF, channel.id)
            self._held -= sent
            channel.written += sent
            if rest := pieces.popleft()[sent:]:
                pieces.appendleft(rest)
        if channel.written >= WINDOW // 4:
            self._send(WRITTEN, channel.id, _NUMBER.pack(channel.written))
            channel.written = 0
        if channel.writes and channel.ending and not pieces:
            channel.writes = False
            if channel.id >= _CONNECTIONS_FROM:
                with socket.socket(fileno=os.dup(channel.fd)) as end, contextlib.suppress(OSError):
                    end.shutdown(socket.SHUT_WR)
        return None

    def _settle(self, channel: _Channel) -> None:
        if not channel.writes:
            self._held -= sum(map(len, channel.pieces))
            channel.pieces.clear()
        reads = select.EPOLLIN if channel.reads and channel.credit > 0 else 0
        self._watch(channel, reads | (select.EPOLLOUT if channel.pieces else 0))
        if not (channel.reads or channel.writes):
            del self._channels[channel.id], self._by_fd[channel.fd]
            os.close(channel.fd)

    def _drop(self, id: int) -> None:
        if channel := self._channels.get(id):
            channel.reads = channel.writes = False
            self._settle(channel)


def _number(data: bytes) -> int:
    return int.from_bytes(data[: _NUMBER.size], "little")
