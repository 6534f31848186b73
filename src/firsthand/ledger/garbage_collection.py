"""Deletes the blobs that no run refers to."""

import sqlite3
from collections.abc import Set
from contextlib import closing, suppress
from typing import NamedTuple

from firsthand.errors import FirsthandError
from firsthand.ledger import disk, references, unchanged_blobs
from firsthand.ledger.blobs import is_id
from firsthand.ledger.blobstore import BlobStore
from firsthand.ledger.faults import Altered
from firsthand.ledger.pins import Sweeper
from firsthand.ledger.references import Reference
from firsthand.ledger.store import Store
from firsthand.model.events.base import BlobId

_AT_ONCE = 2000  # deletions for which live runs wait


class Collected(NamedTuple):
    blobs: int
    bytes: int


class _Marks:
    def __init__(self, blobs: BlobStore) -> None:
        self.kept: set[BlobId] = set()
        self.wanted: set[BlobId] = set()  # for their own content, and not only as bases
        self.bases: dict[BlobId, BlobId] = {}  # of those that are kept
        self._blobs = blobs
        self._trees: set[BlobId] = set()

    def keep(self, start: Reference) -> None:
        for reference in references.walk(self._blobs, start, self._trees):
            self.wanted.add(reference.id)
            self._keep(reference.id)

    def keep_only_needed(self) -> None:
        """Once `bases` has changed."""
        self.kept = set()
        for id in self.wanted:
            below: BlobId | None = id
            while below and below not in self.kept:
                self.kept.add(below)
                below = self.bases.get(below)

    def _keep(self, id: BlobId) -> None:
        pending = [id]
        while pending:
            if (id := pending.pop()) not in self.kept:
                self.kept.add(id)
                if packed := self._blobs.packed(id):
                    self.wanted.update(parts := packed.parts())
                    pending += parts
                    if packed.base:
                        self.bases[id] = packed.base
                        pending.append(packed.base)

    def keep_pinned(self, id: BlobId) -> None:
        """A pin doesn't say whether it is of a tree, so whatever reads as one counts as one."""
        self.keep(Reference(id, False))
        with suppress(Altered):
            if id not in self._trees and next(self._blobs.stream(id), b"").startswith(b"[{"):
                self.keep(Reference(id, True))


def collect(store: Store, dry_run: bool = False) -> Collected:
    """Safe beside live runs. Deletes nothing if some run can't be read."""
    if not dry_run:
        store.tidy()
    with closing(store.new_blobs()) as blobs:
        if not blobs.folder.is_dir():
            return Collected(0, 0)
        sweeper, marks = Sweeper(blobs.folder), _Marks(blobs)
        try:
            with sweeper.collecting():
                sizes = _sizes(blobs)
                for run_id in store.ids():
                    _mark_run(store, run_id, marks)
                for id in sweeper.new_pins():
                    marks.keep_pinned(id)
                if dry_run:
                    doomed = [id for id in sizes if id not in marks.wanted]
                else:
                    # What needs no writing goes first, since the disk may be full.
                    doomed = _sweep(blobs, sizes.keys(), sweeper, marks)
                    if _rebase(blobs, marks):
                        doomed += _sweep(blobs, sizes.keys() - doomed, sweeper, marks)
        except sqlite3.Error as error:
            raise disk.write_failure(blobs.pack, error) from error
        return Collected(len(doomed), sum(sizes[id] for id in doomed))


def _sizes(blobs: BlobStore) -> dict[BlobId, int]:
    sizes = {id: blobs.file(id).stat().st_size for id in blobs.file_ids() if is_id(id)}
    if blobs.pack.exists():
        with closing(disk.connect_to_read(blobs.pack)) as pack:
            sizes.update(pack.execute("SELECT lower(hex(id)), length(record) FROM blobs"))
    return sizes


def _mark_run(store: Store, run_id: str, marks: _Marks) -> None:
    try:
        with store.open_id(run_id) as reader:
            for batch in reader.batches():
                for header in references.headers_with_blobs(batch.data):
                    for reference in references.of_event(header):
                        marks.keep(reference)
    except FirsthandError as error:
        if run_id in store.ids():
            raise FirsthandError(
                f"can't tell which blobs run {run_id} needs: {error.cause}",
                f"Nothing was deleted. `firsthand rm {run_id}` removes the run.",
            ) from error


def _rebase(blobs: BlobStore, marks: _Marks) -> bool:
    """A removed run's version of a file must not stay behind as the base of another run's."""
    stranded = [
        id for id, base in marks.bases.items() if id in marks.wanted and base not in marks.wanted
    ]
    for id in stranded:
        base: BlobId | None = marks.bases[id]
        with suppress(FirsthandError):  # it is damaged or the disk is full, and its bases stay
            blobs.get(id)  # so its bases form no loop
            while base and base not in marks.wanted:
                base = marks.bases.get(base)
            blobs.rebase(id, base)
            del marks.bases[id]
            marks.bases |= {id: base} if base else {}
    if stranded:
        marks.keep_only_needed()
    return bool(stranded)


def _bases_last(blobs: BlobStore, ids: list[BlobId]) -> list[BlobId]:
    """So that a blob which a run finds, between two sweeps or after a crash, can be read."""
    numbers = dict.fromkeys(ids, 0)
    for id in ids:
        with suppress(Altered):
            numbers[id] = blobs.need(id).number
    return sorted(ids, key=numbers.__getitem__, reverse=True)


def _sweep(blobs: BlobStore, among: Set[BlobId], sweeper: Sweeper, marks: _Marks) -> list[BlobId]:
    ids = _bases_last(blobs, [id for id in among if id not in marks.kept])
    if not ids or not blobs.pack.exists():
        return []
    deleted = []
    with (
        unchanged_blobs.own_write(blobs.pack),
        closing(disk.connect_to_write(blobs.pack, 60)) as pack,
    ):
        pack.execute("PRAGMA secure_delete = ON")  # a removed run's secrets leave the file too
        for start in range(0, len(ids), _AT_ONCE):
            with sweeper.excluding_runs(), disk.transaction(pack):
                for id in sweeper.new_pins():
                    marks.keep_pinned(id)
                for id in ids[start : start + _AT_ONCE]:
                    if id not in marks.kept:
                        pack.execute("DELETE FROM blobs WHERE id = ?", (bytes.fromhex(id),))
                        blobs.file(id).unlink(missing_ok=True)
                        deleted.append(id)
        for _ in range(0, pack.execute("PRAGMA freelist_count").fetchone()[0], _AT_ONCE):
            pack.executescript(f"PRAGMA incremental_vacuum({_AT_ONCE})")
        pack.executescript("PRAGMA busy_timeout = 200; PRAGMA wal_checkpoint(TRUNCATE)")
    return deleted
