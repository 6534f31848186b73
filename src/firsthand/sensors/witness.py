"""The second witness: the socket to which gVisor sends its trace points."""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from firsthand.model.events import Event
from firsthand.sensors import points

_SOCKET, _CONFIG = "witness", "witness.json"  # relative, since a socket's path has only 107 bytes
_LARGEST_MESSAGE = 1 << 22  # above any that the sender's socket buffer lets through
_LARGEST_BATCH = 1000
_GATHERING_SECONDS = 0.02


class Witness:
    def __init__(self, folder: Path) -> None:
        """`folder` is where runsc will run, with `flag`."""
        self.flag = f"--pod-init-config={_CONFIG}"
        self._sink: socket.socket | None = None
        self._decoder = points.Decoder()
        self._buffer = memoryview(bytearray(_LARGEST_MESSAGE))
        self._door = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        (folder / _CONFIG).write_bytes(msgspec.json.encode(points.session(_SOCKET)))
        handle = os.open(folder, os.O_PATH)
        try:
            self._door.bind(f"/proc/self/fd/{handle}/{_SOCKET}")
        finally:
            os.close(handle)
        self._door.listen(1)
        self._greeter = threading.Thread(target=self._greet, name="witness", daemon=True)
        self._greeter.start()

    def arrived(self) -> bool:
        """Asked once the sandbox stands, which runsc lets it only after the handshake."""
        with contextlib.suppress(OSError):
            self._door.shutdown(socket.SHUT_RDWR)
        self._greeter.join()
        self._door.close()
        return self._sink is not None

    def forget(self) -> None:
        """Drops what has come so far: the making of the sandbox, before anything of the run's."""
        while self._receive(socket.MSG_DONTWAIT):
            pass

    def hear(self, emit: Callable[[list[Event]], None]) -> None:
        """Until gVisor hangs up."""
        while message := self._receive(0):
            time.sleep(_GATHERING_SECONDS)
            events = self._decoder.decode(message)
            while len(events) < _LARGEST_BATCH and (message := self._receive(socket.MSG_DONTWAIT)):
                events += self._decoder.decode(message)
            if events:
                emit(events)

    def close(self) -> None:
        self.arrived()
        if self._sink:
            self._sink.close()

    def _greet(self) -> None:
        with contextlib.suppress(OSError):
            sink, _ = self._door.accept()
            sink.recv(4096)  # its version: each later one must still speak the first
            sink.send(points.HANDSHAKE, socket.MSG_NOSIGNAL)
            self._sink = sink

    def _receive(self, flags: int) -> bytes:
        assert self._sink
        try:
            return bytes(self._buffer[: self._sink.recv_into(self._buffer, 0, flags)])
        except (BlockingIOError, ConnectionError):
            return b""
