"""Reads a run's snapshots, from the store or from a bundle."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from firsthand.errors import FirsthandError
from firsthand.model.events.base import BlobId
from firsthand.model.events.files import Change, Snapshot
from firsthand.snapshots import trees
from firsthand.snapshots.trees import Difference, Entry

if TYPE_CHECKING:
    from firsthand.ledger import Reader


class History:
    """Steps are numbered as in Snapshot: 0 is before launch, and None is after exit.

    Paths are absolute, as the command saw them.
    """

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self._decoded = lru_cache(256)(lambda tree: trees.decode(reader.blobs.get(tree)))
        self._measured: set[BlobId] = set()

    @cached_property
    def snapshots(self) -> dict[int | None, Snapshot]:
        """A step's later snapshot corrects its earlier one."""
        return {event.step: event for event in self.reader.events([Snapshot])}

    def snapshot(self, step: int | None) -> Snapshot:
        if step in self.snapshots:
            return self.snapshots[step]
        if step == 1 and 0 in self.snapshots and not self._steps:
            return self.snapshots[0]  # with no model traffic, the one step starts at launch
        if not self.snapshots:
            self.reader.start.require_launched("has no snapshots to compare, restore or fork")
            raise FirsthandError(
                "the run has no snapshots", "It ended before its command was started."
            )
        last = max(self._steps, default=1)
        there = f"0 to {last}" + (", and end" if None in self.snapshots else "")
        raise FirsthandError(
            f"the run has no snapshot {'end' if step is None else step}", f"It has {there}."
        )

    @property
    def latest(self) -> Snapshot:
        """`end`, or the last that was taken of a run that is live or was interrupted."""
        return self.snapshot(None if None in self.snapshots else max(self._steps, default=0))

    def span(self, step: int | None) -> tuple[Snapshot, Snapshot]:
        """The snapshots on either side of a step, or of the whole run for None."""
        if step is None:
            return self.snapshot(0), self.latest
        first = self.snapshot(step)
        if step == 0 and not self._steps:
            return first, first
        later = [number for number in self._steps if number > step]
        return first, self.snapshots[min(later)] if later else self.latest

    def root(self, snapshot: Snapshot, folder: str) -> Entry:
        tree = snapshot.trees.get(folder)
        if tree is None:
            raise FirsthandError(
                f"the run has no snapshots of {folder}",
                f"It has snapshots of {', '.join(snapshot.trees)}.",
            )
        if self.reader.is_bundle and tree not in self._measured:
            trees.measure(self.reader.blobs.get, tree)
            self._measured.add(tree)
        return trees.root(tree)

    def listing(self, folder: Entry) -> list[Entry]:
        return self._decoded(folder.id) if folder.id else []

    def entry(self, step: int | None, path: str) -> Entry | None:
        """What stood at a path. Links are not followed."""
        snapshot = self.snapshot(step)
        for folder in sorted(snapshot.trees, key=len, reverse=True):
            rest = trees.below(path, folder)
            if rest is not None:
                found = self.find(trees.root(snapshot.trees[folder]), rest)
                if found or not folder.endswith("/"):  # which holds single files of that folder
                    return found
        return None

    def find(self, folder: Entry, path: str) -> Entry | None:
        found: Entry | None = folder
        for name in filter(None, path.split("/")):
            if found is None or not found.folder:
                return None
            found = next((entry for entry in self.listing(found) if entry.name == name), None)
        return found

    def read(self, step: int | None, path: str) -> bytes | None:
        """A file's content or a link's target; None if there was none, or it is not held."""
        entry = self.entry(step, path)
        return None if entry is None or entry.folder else self.content(entry.id)

    def content(self, blob: BlobId | None) -> bytes | None:
        """None for content that was kept as a hash only, or is withheld."""
        return self.reader.blobs.get(blob) if blob and self.reader.blobs.has(blob) else None

    def differences(self, step: int | None = None) -> Iterator[Difference[Entry]]:
        """What a step changed, or the whole run for None: the workspace first, folders included."""
        first, last = self.span(step)
        workspace = self.reader.start.workspace
        for folder in sorted(first.trees, key=lambda path: (path != workspace, path)):
            before, after = self.root(first, folder), self.root(last, folder)
            yield from trees.compare(before, after, self.listing, folder)

    def changes(self, step: int | None = None) -> Iterator[Change]:
        return (change for change in self.reader.events([Change]) if step in (None, change.step))

    @cached_property
    def _steps(self) -> list[int]:
        return [step for step in self.snapshots if step]
