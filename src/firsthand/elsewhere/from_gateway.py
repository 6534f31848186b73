"""Model traffic as a stand-alone gateway copies it out."""

import os
import re
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import msgspec

from firsthand import agents, text
from firsthand.elsewhere.root import Root
from firsthand.elsewhere.source import Source
from firsthand.elsewhere.target import Target
from firsthand.errors import FirsthandError
from firsthand.gateway.http import copies
from firsthand.gateway.http.copies import Copy
from firsthand.model.events import Event
from firsthand.model.events.run import Gap

_RETRY_SECONDS = 0.2
_LAST_SECONDS = 5


def running(store: Path) -> list[int]:
    """The ports of this store's gateways."""
    ports = [int(each.name) for each in copies.folder(store).glob("*") if each.name.isdecimal()]
    links = {port: _connect(store, port) for port in sorted(ports)}
    for link in filter(None, links.values()):
        link.close()
    return [port for port, link in links.items() if link]


def pointed_to(target: Target, root: Root) -> set[int]:
    """The ports that the target is connected to, or has in a URL of its environment or settings."""
    agent = target.agent
    urls = list(agent.environ.values())
    with suppress(FirsthandError):
        home, folder = (root.outside(x) for x in (agent.environ.get("HOME", ""), agent.link("cwd")))
        urls += agents.detect(agent.argv, agent.environ, home, folder).endpoints
    named = {int(port) for url in urls for port in re.findall(r"^http://[^/]+:(\d{1,5})\b", url)}
    return named | {link.port for link in agent.links()}


class FromGateway(Source):
    lag_ns = 500_000_000

    def __init__(self, store: Path, port: int) -> None:
        self.words = (
            f"Model traffic is from the gateway on port {port}. "
            "What was sent to a model by any other way was not seen."
        )
        self._store, self._port = store, port
        self._come: deque[Event | Copy] = deque()
        self._closed = threading.Event()
        self._link = _connect(store, port)
        self._thread = threading.Thread(target=self._listen, name="copies", daemon=True)
        self._thread.start()

    def read(self, last: bool) -> list[Event | Copy]:
        if last:
            self.close()
        return [self._come.popleft() for _ in range(len(self._come))]

    def close(self) -> None:
        self._closed.set()
        if link := self._link:
            with suppress(OSError):
                link.shutdown(socket.SHUT_RD)  # what has arrived can still be read
        self._thread.join(_LAST_SECONDS)

    def _listen(self) -> None:
        lives = 0
        while True:
            if self._link:
                # A gateway that was started again numbers its exchanges from 1 again.
                self._copy(self._link, lives << 40)
                lives += 1
                if not self._closed.is_set():
                    reason = (
                        "it stopped, or left this recorder behind; model traffic may be missing"
                    )
                    gap = Gap(time_ns=time.time_ns(), source="gateway", count=1, reason=reason)
                    self._come.append(gap)
            if self._closed.wait(_RETRY_SECONDS):
                return
            self._link = _connect(self._store, self._port)

    def _copy(self, link: socket.socket, offset: int) -> None:
        with link, link.makefile("rb") as stream, suppress(OSError, msgspec.DecodeError):
            while size := int.from_bytes(stream.read(4)):
                copy = copies.decode(stream.read(size))
                copy.exchange += offset
                self._come.append(copy)


def _connect(store: Path, port: int) -> socket.socket | None:
    link = socket.socket(socket.AF_UNIX)
    try:
        folder = os.open(copies.folder(store), os.O_PATH)
        try:
            link.connect(f"/proc/self/fd/{folder}/{port}")
        finally:
            os.close(folder)
    except OSError:
        link.close()
        return None
    return link


def missing(store: Path) -> FirsthandError:
    return FirsthandError(
        f"no gateway is running with the store {text.from_os(store)}",
        "Start `firsthand gateway` with the same FIRSTHAND_HOME, and make it the agent's base URL.",
    )
