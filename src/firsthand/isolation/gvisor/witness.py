"""The second witness: the socket to which gVisor sends its trace trace_points."""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from firsthand.isolation.gvisor import trace_points
from firsthand.model.events import Event

_SOCKET, _CONFIG = "witness", "witness.json"  # relative, since a socket's path has only 107 bytes
_LARGEST_MESSAGE = 1 << 22  # above any that the sender's socket buffer lets through
_LARGEST_BATCH = 1000
_GATHERING_SECONDS = 0.02


class Witness:
    def __init__(self, folder: Path) -> None:
        """`folder` is where runsc will run, with `flag`."""
        self.flag = f"--pod-init-config={_CONFIG}"
        self._sink: socket.socket | None = None
        self._decoder = trace_points.Decoder()
        self._buffer = memoryview(bytearray(_LARGEST_MESSAGE))
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        (folder / _CONFIG).write_bytes(msgspec.json.encode(trace_points.session(_SOCKET)))
        handle = os.open(folder, os.O_PATH)
        try:
            self._listener.bind(f"/proc/self/fd/{handle}/{_SOCKET}")
        finally:
            os.close(handle)
        self._listener.listen(1)
        self._handshake = threading.Thread(target=self._shake_hands, name="witness", daemon=True)
        self._handshake.start()

    def arrived(self) -> bool:
        """Asked once the sandbox stands, which runsc lets it only after the handshake."""
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._handshake.join()
        self._listener.close()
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

    def _shake_hands(self) -> None:
        with contextlib.suppress(OSError):
            sink, _ = self._listener.accept()
            sink.recv(4096)  # its version: each later one must still speak the first
            sink.send(trace_points.HANDSHAKE, socket.MSG_NOSIGNAL)
            self._sink = sink

    def _receive(self, flags: int) -> bytes:
        assert self._sink
        try:
            return bytes(self._buffer[: self._sink.recv_into(self._buffer, 0, flags)])
        except (BlockingIOError, ConnectionError):
            return b""
