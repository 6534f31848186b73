"""A run in the store: one SQLite file of compressed batches, each with its signed checkpoint."""

from __future__ import annotations

import os
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import zstandard

from firsthand.errors import FirsthandError
from firsthand.ledger import cache, disk, lines
from firsthand.ledger.blobs import Blobs
from firsthand.ledger.cache import Cache
from firsthand.ledger.faults import Altered, CutShort
from firsthand.ledger.keys import Checkpoint, PublicKey
from firsthand.ledger.reader import MAX_BATCH, Batch, Reader

FORMAT = 2  # the tables are those of format 1, whose readers must not touch its blobs
LEDGER, LOCK = "ledger.db", "lock"
SCHEMA = f"""
    PRAGMA user_version = {FORMAT};
    CREATE TABLE run (seed BLOB NOT NULL, key TEXT NOT NULL, key_path BLOB NOT NULL, seal TEXT);
    CREATE TABLE batches (
        first INTEGER PRIMARY KEY, size INTEGER NOT NULL, kinds TEXT NOT NULL,
        checkpoint TEXT NOT NULL, marks BLOB NOT NULL, data BLOB NOT NULL
    )
"""


class RunFile(Reader):
    def __init__(self, folder: Path, blobs: Blobs, secret: Callable[[str], bytes]) -> None:
        self.path = folder / LEDGER
        self.blobs = blobs
        self._secret = secret
        self._lock = threading.Lock()
        self._was_live = self.is_live()
        try:
            self._database = disk.connect_to_read(self.path)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise self._unreadable(error) from None
        try:
            self._read_head()
        except FirsthandError:
            self.close()
            raise

    def _read_head(self) -> None:
        [(version,)] = self._query(tuple[int], "PRAGMA user_version")
        if not 1 <= version <= FORMAT:
            raise FirsthandError(
                f"{self.path} is in format {version}, and this version reads up to {FORMAT}",
                "Upgrade firsthand.",
            )
        rows = self._query(tuple[bytes, str, bytes], "SELECT seed, key, key_path FROM run")
        try:
            [(self._seed, key, key_path)] = rows
            self.key = PublicKey.parse(key)
        except ValueError:
            raise Altered(f"{self.path} does not name the key that signed it") from None
        self.key_path = Path(os.fsdecode(key_path))  # only a hint of where to look for it
        self._state = ("", 0, 0)
        with suppress(FirsthandError, OSError):
            self._state = self._fingerprint()

    def batches(self, after: int = -1, kinds: Collection[str] | None = None) -> Iterator[Batch]:
        decompressor = zstandard.ZstdDecompressor()
        query = "SELECT max(first) FROM batches WHERE first <= ?"
        [(low,)] = self._query(tuple[int | None], query, min(after + 1, 1 << 62))
        low = low if low is not None and after >= 0 else -(1 << 63)
        # No query stays open between batches: that would keep the writer's log from being reused.
        query = "SELECT first, size, kinds FROM batches WHERE first >= ? ORDER BY first LIMIT 64"
        while index := self._query(tuple[int, int, str], query, low):
            for first, size, listed in index:
                if first < low or not 0 <= first < 1 << 62 or size < 1:
                    raise Altered(f"the index of {self.path} is out of order")
                low, held = first + 1, frozenset(listed.split())
                if first + size - 1 > after and (kinds is None or not held.isdisjoint(kinds)):
                    yield self._batch(first, size, held, decompressor)

    def _batch(
        self, first: int, size: int, kinds: frozenset[str], decompressor: zstandard.ZstdDecompressor
    ) -> Batch:
        query = "SELECT data, marks, checkpoint FROM batches WHERE first = ?"
        with suppress(zstandard.ZstdError, ValueError):
            [(frame, marks, note)] = self._query(tuple[bytes, bytes, str], query, first)
            if 0 <= zstandard.frame_content_size(frame) <= MAX_BATCH:
                return Batch(first, size, kinds, decompressor.decompress(frame), marks, note)
        raise Altered(f"events {first} to {first + size - 1} can't be unpacked")

    def leaf_hashes(self, batch: Batch) -> list[bytes]:
        return lines.stored_hashes(self._seed, batch.first, batch.lines())

    def shared_lines(self, batch: Batch) -> list[bytes]:
        return lines.share(self._seed, batch.first, batch.lines())

    def checkpoint(self) -> str:
        latest = "SELECT checkpoint FROM batches ORDER BY first DESC LIMIT 1"
        notes = self._query(tuple[str | None], f"SELECT coalesce(seal, ({latest})) FROM run")
        if notes[0][0] is None:
            raise CutShort(f"{self.path} holds no events", "Its recorder stopped as it began.")
        return str(notes[0][0])

    def secret(self, purpose: str) -> bytes:
        return self._secret(purpose)

    def is_live(self) -> bool:
        return disk.is_locked(self.path.with_name(LOCK))

    def cached(self, name: str) -> bytes | None:
        with suppress(OSError, FirsthandError):
            return self._cache().get(name)
        return None

    def cache(self, name: str, data: bytes) -> None:
        with suppress(OSError, FirsthandError):
            if not self._was_live or Checkpoint.read(self._state[0]).sealed:
                self._cache().put(name, data)

    def drop_cache(self) -> None:
        cache.drop(self.path.parent)

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _fingerprint(self) -> tuple[str, int, int]:
        status = self.path.stat()
        return self.checkpoint(), status.st_size, status.st_mtime_ns

    def _cache(self) -> Cache:
        return Cache(self.path.parent, self.secret("cache"), self._state)

    def _query(self, row: Any, query: str, *values: int) -> list[Any]:
        """SQLite keeps any value in any column, so each row's types are checked."""
        try:
            with self._lock:
                rows = self._database.execute(query, values).fetchall()
            checked: list[Any] = msgspec.convert(rows, list[row], builtin_types=[bytes])
        except (sqlite3.Error, msgspec.ValidationError, UnicodeDecodeError) as error:
            raise self._unreadable(error) from None
        return checked

    def _unreadable(self, error: Exception) -> FirsthandError:
        with suppress(OSError), self.path.open("rb") as file:
            head, size = file.read(32), file.seek(0, os.SEEK_END)
            if size < max(int.from_bytes(head[16:18]) * int.from_bytes(head[28:32]), 100):
                return CutShort(f"{self.path} has lost its end")
        return Altered(f"{self.path} can't be read: {error}")
