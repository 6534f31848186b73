"""Puts the gateway's events and bodies in the ledger, on a thread, so that the loop never waits."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable

from firsthand.gateway.config import GatewayConfig
from firsthand.model.events import Event
from firsthand.model.events.network import Frame, Lookup, Request, Response

# Traffic waits while this much is unwritten. An event counts as a body of _EVENT bytes.
_BACKLOG, _EVENT = 2**25, 2048
# Writing in batches keeps this thread from contending with the loop at every request.
_BATCH_SECONDS = 0.05
_SERIES = 1000


class Journal:
    def __init__(self, config: GatewayConfig) -> None:
        self._config = config
        self._queue: deque[tuple[Callable[[], Event], int]] = deque()
        self._queued = self._written = self._synced_ns = 0
        self._wake, self._closing = threading.Event(), threading.Event()
        self._latest: dict[object, str] = {}
        self._thread = threading.Thread(target=self._run, name="gateway journal", daemon=True)
        self._thread.start()

    def add(self, event: Event, size: int = 0) -> None:
        self._add(event, lambda: event, size)

    def add_body(self, event: Request | Response | Frame, body: bytes, series: object) -> None:
        """A body is stored as a change to the last one of its series, which it may well repeat."""

        def stored() -> Event:
            if body:
                data = self._config.secrets.scrub(body)
                event.body = self._config.put(data, self._latest.pop(series, None))
                if series:
                    self._latest[series] = event.body
                if len(self._latest) > _SERIES:
                    del self._latest[next(iter(self._latest))]
            return event

        head = [] if isinstance(event, Frame) else event.headers
        self._add(event, stored, len(body) + sum([200 + len(value) for _, value in head]))

    def add_lookup(self, event: Lookup, port: int) -> None:
        def attributed() -> Event:
            if event.time_ns > self._synced_ns:
                self._synced_ns = time.time_ns()
                self._config.sync()
            event.process = self._config.callers.resolvers.get(port, 0)
            return event

        self._add(event, attributed, 0)

    def _add(self, event: Event, finish: Callable[[], Event], size: int) -> None:
        event.time_ns = event.time_ns or time.time_ns()
        self._queued += size + _EVENT
        self._queue.append((finish, size + _EVENT))
        if not self._wake.is_set():
            self._wake.set()

    @property
    def full(self) -> bool:
        return self._queued - self._written > _BACKLOG

    async def room(self) -> None:
        while self.full:
            await asyncio.sleep(0.01)

    def close(self) -> None:
        self._closing.set()
        self._wake.set()
        self._thread.join()

    def _run(self) -> None:
        while True:
            self._wake.wait()
            last = self._closing.wait(_BATCH_SECONDS)
            self._wake.clear()
            batch = [self._queue.popleft() for _ in range(len(self._queue))]
            try:
                self._config.record([finish() for finish, _ in batch])
            except Exception as error:
                self._config.fail(f"the gateway can't record: {error}")
            self._written += sum(size for _, size in batch)
            if last:
                return
            if self._closing.is_set():
                self._wake.set()
