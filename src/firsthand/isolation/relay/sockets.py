"""Sockets inside the sandbox, as the gateway sees them. The relay has the real ones."""

import contextlib
import os
import socket
import struct
from collections import deque
from typing import Any

from firsthand.isolation.relay.link import DATAGRAM, Link

_PLACE = struct.Struct("3H")
_MOST_WAITING = 8192


class ListeningSocket(socket.socket):
    """Listens inside. Its own descriptor only tells that a connection or a datagram is waiting."""

    def __init__(self, link: Link, family: int, kind: int, channels: dict[int, int]) -> None:
        """`channels` gets the latest connection from each port."""
        own, self._bell = socket.socketpair(socket.AF_UNIX, kind)
        super().__init__(fileno=own.detach())
        self._bell.setblocking(False)
        self._link, self._inner_family = link, family
        self._id, self._name = 0, ("", 0)
        self._waiting: deque[tuple[socket.socket, int]] = deque()
        self._channels = channels

    def bind(self, address: Any) -> None:
        host, port = address
        place = _PLACE.pack(self._inner_family, self.type, port)
        self._id, port = self._link.listen(place + socket.inet_pton(self._inner_family, host), self)
        self._name = host, port

    def listen(self, backlog: int = 0, /) -> None:
        """It has done since `bind`."""

    def getsockname(self) -> tuple[str, int]:
        return self._name

    def accept(self) -> tuple[socket.socket, tuple[str, int]]:
        if not self._waiting:
            with contextlib.suppress(BlockingIOError):
                self.recv(4096, socket.MSG_DONTWAIT)
            if not self._waiting:
                raise BlockingIOError
            self._ring()
        connection, port = self._waiting.popleft()
        return connection, ("127.0.0.1", port)

    def recvfrom(self, size: int, flags: int = 0, /) -> tuple[bytes, tuple[str, int]]:
        datagram = self.recv(6 + size, flags)
        return datagram[6:], (socket.inet_ntoa(datagram[2:6]), int.from_bytes(datagram[:2]))

    def sendto(self, data: bytes, to: tuple[str, int]) -> int:  # type: ignore[override]
        self._link.send(DATAGRAM, self._id, to[1].to_bytes(2) + socket.inet_aton(to[0]) + data)
        return len(data)

    def close(self) -> None:
        super().close()
        self._bell.close()
        while self._waiting:
            self._waiting.popleft()[0].close()

    def arrive(self, channel: int, port: int) -> None:
        if len(self._waiting) >= _MOST_WAITING or self.fileno() < 0:
            raise ConnectionRefusedError
        self._channels[port & 0xFFFF] = channel
        self._waiting.append((self._link.connection(channel), port))
        self._ring()

    def receive(self, datagram: bytes) -> None:
        with contextlib.suppress(OSError):  # a full queue drops it, as any would
            self._bell.send(datagram.ljust(6))

    def _ring(self) -> None:
        with contextlib.suppress(OSError):
            self._bell.send(b"\0")


class NamedSocket:
    """A Unix socket of the host that `--mount` names. Only bytes pass, and no descriptors."""

    def __init__(self, link: Link, path: str) -> None:
        self._link, self._path = link, path
        # Held, as a mount would hold it: the run may be able to change where the path leads.
        self._socket = os.open(path, os.O_PATH | os.O_NOFOLLOW)

    def open(self, root: str) -> None:
        place = _PLACE.pack(socket.AF_UNIX, socket.SOCK_STREAM, 0)
        self._link.listen(place + os.fsencode(root + self._path), self)

    def arrive(self, channel: int, port: int) -> None:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.setblocking(False)
            connection.connect(f"/proc/self/fd/{self._socket}")
            self._link.join(channel, connection.detach(), reads=True, writes=True)

    def close(self) -> None:
        os.close(self._socket)

    def receive(self, datagram: bytes) -> None:
        """It is a stream socket."""
