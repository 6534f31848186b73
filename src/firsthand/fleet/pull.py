"""Puts a run's bundle together again from a bucket, and keeps it only if it verifies.

Whoever can write to the bucket chose every byte. So the manifest's signature is checked first, it
bounds and names by hash all that is fetched, and no name from the bucket but the id becomes a path.
"""

import os
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from firsthand.errors import FirsthandError
from firsthand.fleet import manifest
from firsthand.fleet.bucket import Bucket, BucketError, together
from firsthand.fleet.manifest import MAX_MANIFEST, Manifest, Piece, Trust
from firsthand.ledger import Store, disk
from firsthand.ledger.bundle import Bundle
from firsthand.ledger.faults import Altered
from firsthand.ledger.store import PULLING
from firsthand.ledger.verification import Report, verify

_PIECES = "pieces"  # beside a pulled bundle: where later pulls find what they need not fetch


class Pulled(NamedTuple):
    fetched: int  # bytes
    size: int
    report: Report


class Puller:
    def __init__(self, bucket: Bucket, store: Store, trust: Trust) -> None:
        self._bucket, self._store, self._trust = bucket, store, trust
        self._lock = threading.Lock()
        self._objects = self._fetched = 0
        self.progress: Callable[[int, int], None] = lambda objects, size: None

    def pull(self, run: str) -> Pulled | None:
        """None if the run is here already."""
        path = self._store.pulled_path(run)
        try:
            with disk.locked(disk.make_folder(path.parents[1]) / "lock"):
                return None if self._is_here(run) else self._pull(run, path)
        except OSError as error:
            raise disk.write_failure(self._store.path, error) from error

    def _is_here(self, run: str) -> bool:
        if self._store.is_pulled(run):
            with Bundle(self._store.pulled_path(run)) as bundle:
                try:
                    self._trust.require(bundle.key, bundle.signed.key)
                except FirsthandError as error:
                    remedy = f"It was pulled before. `firsthand rm {run}` removes it."
                    raise FirsthandError(error.cause, remedy) from None
            return True
        return self._store.has(run)

    def _pull(self, run: str, path: Path) -> Pulled:
        self._objects = self._fetched = 0
        data = self._bucket.read(manifest.name_of(run), MAX_MANIFEST)
        wanted, _ = manifest.read(data, run, self._trust)
        listing = self._fetch(wanted.pieces)
        placed = manifest.read_list(listing)
        part = disk.make_folder(path.parent) / PULLING
        try:
            self._assemble(placed, part)
            report = self._verify(part, wanted)
        except BucketError:
            raise  # what has come so far is kept for the next try
        except FirsthandError:
            shutil.rmtree(path.parent)
            raise
        disk.write(path.with_name(_PIECES), listing)
        disk.sync(part)
        part.replace(path)
        self._known.update((piece, (path, offset)) for offset, piece in placed)
        return Pulled(self._fetched, path.stat().st_size + len(listing), report)

    def _assemble(self, placed: list[tuple[int, Piece]], part: Path) -> None:
        size = sum(piece.size for _, piece in placed)
        os.close(disk.open_lock(part))
        begun = part.stat().st_size
        disk.require_room(part.parent, size - begun)
        os.truncate(part, size)
        offsets: dict[Piece, list[int]] = {}
        for offset, piece in placed:
            offsets.setdefault(piece, []).append(offset)
        known = self._known

        def put(piece: Piece) -> None:
            places = [(part, offsets[piece][0]) if begun else None, known.get(piece)]
            data = next(filter(None, (_held(*each, piece) for each in places if each)), b"")
            data = data or self._fetch(piece)
            with part.open("r+b") as file:
                for offset in offsets[piece]:
                    file.seek(offset)
                    file.write(data)

        together(put, offsets)

    def _verify(self, part: Path, wanted: Manifest) -> Report:
        with Bundle(part) as bundle:
            self._trust.require(bundle.key, bundle.signed.key)
            report = verify(bundle, self._trust.keys)
        if report.verdict == "cut-short":
            raise Altered(report.problem, "")
        if (report.run, report.root) != (wanted.run, wanted.root):
            raise Altered("its bundle is that of another run", "")
        return report

    def _fetch(self, piece: Piece) -> bytes:
        data = self._bucket.read(piece.name, piece.size)
        if Piece.of(data) != piece:
            raise manifest.not_as_pushed(self._bucket, piece.name)
        with self._lock:
            self._objects += 1
            self._fetched += piece.size
            self.progress(self._objects, self._fetched)
        return data

    @cached_property
    def _known(self) -> dict[Piece, tuple[Path, int]]:
        known: dict[Piece, tuple[Path, int]] = {}
        for run in self._store.pulled_ids():
            path = self._store.pulled_path(run)
            with suppress(OSError, FirsthandError):
                placed = manifest.read_list(path.with_name(_PIECES).read_bytes())
                known.update((piece, (path, offset)) for offset, piece in placed)
        return known


def _held(path: Path, offset: int, piece: Piece) -> bytes:
    """The piece, if the file has it there."""
    with suppress(OSError), path.open("rb") as file:
        file.seek(offset)
        if Piece.of(data := file.read(piece.size)) == piece:
            return data
    return b""
