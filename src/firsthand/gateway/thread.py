"""The gateway's thread. It loads asyncio, TLS and HTTP only when the first packet comes."""

from __future__ import annotations

import os
import select
import threading
from typing import TYPE_CHECKING

from firsthand.gateway.config import GatewayConfig, GatewaySocket

if TYPE_CHECKING:
    from firsthand.gateway.server import Server


class Gateway:
    def __init__(self, config: GatewayConfig, sockets: list[GatewaySocket], expected: bool) -> None:
        """With `expected`, traffic is sure to come, and loading overlaps the command's start."""
        self._config, self._sockets = config, list(sockets)
        self._lock = threading.Lock()
        self._server: Server | None = None
        self._stopping = False
        self._bell = os.eventfd(int(expected), os.EFD_CLOEXEC)
        self._thread = threading.Thread(target=self._run, name="gateway", daemon=True)
        self._thread.start()

    def open(self, listening: GatewaySocket) -> None:
        with self._lock:
            self._sockets.append(listening)
            if self._server:
                self._server.open(listening)
        os.eventfd_write(self._bell, 1)

    def stop(self) -> None:
        """Returns when all is recorded and every socket is closed."""
        with self._lock:
            if self._stopping:
                return
            self._stopping = True
            if self._server:
                self._server.stop()
        os.eventfd_write(self._bell, 1)
        self._thread.join()
        os.close(self._bell)
        for listening in self._sockets:
            listening.socket.close()

    def _run(self) -> None:
        try:
            poll = select.poll()
            for source in (self._bell, *(listening.socket.fileno() for listening in self._sockets)):
                poll.register(source, select.POLLIN)
            if [source for source, _ in poll.poll()] == [self._bell] and self._stopping:
                return
            from firsthand.gateway.server import Server

            with self._lock:
                server = self._server = Server(self._config)
                for listening in self._sockets:
                    server.open(listening)
                if self._stopping:
                    server.stop()
            server.run()
        except Exception as error:
            self._config.fail(f"the gateway stopped: {error!r}")
