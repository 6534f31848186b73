"""Appending to a run. Callers encode; one thread hashes, signs, compresses and commits."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
import zstandard

from firsthand.errors import FirsthandError
from firsthand.ledger import disk, lines, runfile
from firsthand.ledger.blobstore import BlobStore
from firsthand.ledger.growing_tree import GrowingTree
from firsthand.ledger.keys import Checkpoint, SigningKey
from firsthand.ledger.reader import BATCH_BYTES, BATCH_EVENTS
from firsthand.model.events import KINDS, Event
from firsthand.model.events.run import Gap

_INTERVAL = 0.25
_MAX_WAITING = 8  # full batches, past which callers wait
_RESERVE = 1 << 20
_NAMES: dict[type, str] = {kind: name for name, kind in KINDS.items()}

Row = tuple[int, int, str, str, bytes, bytes]
Subscriber = Callable[[list[Event]], None]


class _Batch(msgspec.Struct):
    events: list[Event] = []
    encoded: list[bytes] = []
    kinds: set[type[Event]] = set()
    size: int = 0


class Writer:
    """Thread-safe. After a failure it still stores what it can, but never seals."""

    def __init__(self, folder: Path, blobs: BlobStore, key: SigningKey) -> None:
        self.id = folder.name
        self.blobs = blobs
        self.failure: FirsthandError | None = None
        self._folder, self._key = folder, key
        self._subscribers: list[tuple[Subscriber, tuple[type[Event], ...]]] = []
        self._failure_callbacks: list[Callable[[FirsthandError], None]] = []
        self._failure_lock = threading.Lock()

        self._changed = threading.Condition()  # guards this group
        self._filling = _Batch()
        self._waiting: deque[_Batch] = deque()
        self._appended = self._handled = self._wanted = 0
        self._closing = False

        self._seed = os.urandom(32)  # from here on, only the thread's until it has ended
        self._tree = GrowingTree(self._seed)
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._broken = False  # a batch was lost, so no later one may be stored
        self._new_folders = [folder, folder.parent]

        self._live = disk.open_lock(folder / runfile.LOCK)
        try:
            disk.lock(self._live)
            self._reserve()
            path = os.fsencode(key.path).hex()
            head = (
                f"INSERT INTO run VALUES (x'{self._seed.hex()}', '{key.public}', x'{path}', NULL)"
            )
            disk.create_database(folder / runfile.LEDGER, f"{runfile.SCHEMA}; {head}")
            self._database = disk.connect_to_write(folder / runfile.LEDGER, 10)
        except BaseException:
            os.close(self._live)
            raise
        blobs.attach(self._fail)
        self._thread = threading.Thread(target=self._work, name="ledger", daemon=True)
        self._thread.start()

    def append(self, event: Event) -> None:
        self.extend((event,))

    def extend(self, events: Iterable[Event]) -> None:
        """Sets `seq`, and `time_ns` if it is 0. Waits if the disk is behind."""
        events = list(events)
        with self._changed:
            while self.behind and not self._on_thread():
                self._changed.wait()
            self.post(events)

    @property
    def behind(self) -> bool:
        return len(self._waiting) >= _MAX_WAITING

    def post(self, events: list[Event]) -> None:
        """As `extend`, but it never waits. For an event loop, which must mind `behind` itself."""
        with self._changed:
            if self._closing and not (self._on_thread() and self._thread.is_alive()):
                raise FirsthandError(f"run {self.id} is over, and takes no more events")
            now = time.time_ns()
            for seq, event in enumerate(events, self._appended):
                event.seq = seq
                if not event.time_ns:
                    event.time_ns = now
            encoded, shortened = lines.encode_all(events)
            self._add(events, encoded)
            if shortened:
                reason = "an event was too large or nested too deeply; its contents were left out"
                self.post([Gap(source="ledger", count=shortened, reason=reason)])

    def flush(self) -> None:
        """Returns when all appended so far is durable and has been shown to the subscribers."""
        if self._on_thread():
            return  # a subscriber: what it appended is committed next
        with self._changed:
            self._wanted = wanted = self._appended
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._handled >= wanted)

    def subscribe(self, callback: Subscriber, *kinds: type[Event]) -> None:
        """Called on the ledger's thread with each batch, once committed. It may append.

        With `kinds`, only with the batches that hold one of those.
        """
        self._subscribers.append((callback, kinds))

    def on_failure(self, callback: Callable[[FirsthandError], None]) -> None:
        """Called once, on any thread, when evidence can't be stored. It must not wait."""
        with self._failure_lock:
            self._failure_callbacks.append(callback)
            failure = self.failure
        if failure:
            callback(failure)

    def seal(self) -> None:
        """Signs that the run is whole, unless `failure` is or becomes set."""
        self._drain()
        if not self.failure:
            seal = Checkpoint(self.id, self._tree.size, self._tree.root(), sealed=True)
            try:
                self._release_reserve()
                self._database.execute("UPDATE run SET seal = ?", (seal.sign(self._key),))
            except (OSError, sqlite3.Error) as error:
                self._fail(disk.write_failure(self._folder, error))

    def close(self) -> None:
        if self._live < 0:
            return
        self._drain()
        with suppress(OSError, sqlite3.Error):
            self._release_reserve()
            # At rest the run is one plain file, unless a reader has it open just now.
            self._database.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")
        self._database.close()
        with suppress(OSError):
            self.blobs.detach(self._fail)
        os.close(self._live)
        self._live = -1

    def _on_thread(self) -> bool:
        return threading.current_thread() is self._thread

    def _add(self, events: list[Event], encoded: list[bytes]) -> None:
        at = 0
        while at < len(events):
            batch = self._filling
            # The first event goes alone and at once, which makes runs quick to list.
            room = BATCH_EVENTS - len(batch.events) if self._appended else 1
            some = encoded[at : at + room]
            size = sum(map(len, some))
            while batch.size + size > BATCH_BYTES and len(some) > 1:
                some = some[: len(some) // 2]
                size = sum(map(len, some))
            batch.events += events[at : at + len(some)]
            batch.encoded += some
            batch.size += size
            self._appended += len(some)
            at += len(some)
            if len(some) == room or batch.size >= BATCH_BYTES:
                self._cut()

    def _cut(self) -> None:
        self._filling.kinds = set(map(type, self._filling.events))
        self._waiting.append(self._filling)
        self._filling = _Batch()
        self._changed.notify_all()

    def _drain(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._waiting or self._closing or self._wanted > self._handled,
                    _INTERVAL,
                )
                if self._filling.events and not self._waiting:
                    self._cut()
                if self._closing and not self._waiting:
                    return
                batches = [self._waiting.popleft() for _ in range(min(len(self._waiting), 8))]
                self._changed.notify_all()
            if batches and not self._broken:
                self._store(batches)
            for batch in batches:
                self._deliver(batch)
            with self._changed:
                self._handled += sum(len(batch.events) for batch in batches)
                self._changed.notify_all()

    def _store(self, batches: list[_Batch]) -> None:
        rows: list[Row] = []
        for _ in range(2):  # the second time with the reserve given back
            try:
                rows = rows or [self._row(batch) for batch in batches]
                self.blobs.sync()
                with disk.transaction(self._database):
                    self._database.executemany("INSERT INTO batches VALUES (?,?,?,?,?,?)", rows)
                while self._new_folders:
                    disk.sync(self._new_folders.pop())
                return
            except Exception as error:  # whatever it is, the workload must not go on unrecorded
                known = error if isinstance(error, FirsthandError) else None
                self._fail(known or disk.write_failure(self._folder, error))
                if not rows:
                    break
        self._broken = True

    def _row(self, batch: _Batch) -> Row:
        first, data = self._tree.size, b"\n".join([*batch.encoded, b""])
        marks = self._tree.take(data, len(batch.encoded))
        kinds = " ".join(sorted(_NAMES[kind] for kind in batch.kinds))
        note = Checkpoint(self.id, self._tree.size, self._tree.root()).sign(self._key)
        return first, len(marks), kinds, note, marks, self._compressor.compress(data)

    def _deliver(self, batch: _Batch) -> None:
        for subscriber in self._subscribers[:]:
            callback, kinds = subscriber
            try:
                if not kinds or not batch.kinds.isdisjoint(kinds):
                    callback(batch.events)
            except Exception as error:
                self._subscribers.remove(subscriber)
                reason = f"live analysis stopped on {type(error).__name__}; recording went on"
                self.append(Gap(source="alerts", count=1, reason=reason))

    def _fail(self, failure: FirsthandError) -> None:
        with self._failure_lock:
            if self.failure:
                return
            self.failure = failure
            callbacks = self._failure_callbacks[:]
        for callback in callbacks:
            with suppress(Exception):
                callback(failure)
        with suppress(OSError):
            self._release_reserve()

    def _reserve(self) -> None:
        """Space for the last records, should the disk fill. The lock file holds it."""
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(self._live, 0, _RESERVE)

    def _release_reserve(self) -> None:
        if self._live >= 0:
            os.ftruncate(self._live, 0)
