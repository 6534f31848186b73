"""Removes runs, by name or by the store's limits, and frees what they alone referred to."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from firsthand.errors import FirsthandError
from firsthand.ledger import Reader, RunInfo, Store, collect, disk
from firsthand.ledger.disk_usage import freed_by_each
from firsthand.model.events.base import BlobId
from firsthand.model.events.files import Snapshot
from firsthand.progress import Progress
from firsthand.quantities import count, format_size
from firsthand.snapshots import cache, scratch
from firsthand.snapshots.limits import Limits
from firsthand.snapshots.limits import size as size_of
from firsthand.snapshots.only_copies import OnlyCopies, written

_DRAFTS = "limits.drafts"


@dataclass
class Reclaimed:
    runs: list[tuple[RunInfo, str]] = field(default_factory=list)  # each with the reason
    kept: list[tuple[RunInfo, str]] = field(default_factory=list)  # although a limit reaches them
    bytes: int = 0
    size: int = 0  # of the store, afterwards


def remove(store: Store, runs: Iterable[str]) -> int:
    """Returns the bytes freed."""
    size = size_of(store.path)
    for run in runs:
        if store.is_pulled(run):  # which the store's size leaves out
            size += store.pulled_path(run).stat().st_size
        store.remove(run)
    cache.prune(store, set(store.ids()))
    collect(store)
    return max(size - size_of(store.path), 0)


def reclaim(store: Store, limits: Limits, dry_run: bool = False, spare: str = "") -> Reclaimed:
    """Removes the runs that are past the retention period, then the oldest while over budget.

    Never a live run, the newest, or one that holds something which is nowhere else.
    """
    runs = store.runs()
    recorded = [run.id for run in runs if run.sensor]
    newest = {spare, *recorded[-1:], *(run.id for run in runs[-1:])}
    keeper, size = _Keeper(store, runs), size_of(store.path)
    over = bool(limits.budget and size > limits.budget)
    oldest = time.time_ns() - limits.retention * 1e9
    kept = []
    expired: list[RunInfo] = []
    rest: list[RunInfo] = []
    for run in runs:
        old = limits.retention and _dated(run) < oldest
        if run.status != "running" and run.id not in newest and not run.problem and (old or over):
            if why := keeper.why(run):
                kept.append((run, why))
            else:
                (expired if old else rest).append(run)
    doomed = [(run, "past the retention period") for run in expired]

    if dry_run or over:
        garbage, share = freed_by_each(store, [run.id for run in expired + rest])
        left = size - garbage - sum(share[run.id] for run in expired)
        while rest and left > limits.budget:
            left -= share[rest[0].id]
            doomed.append((rest.pop(0), "over the budget"))
        if dry_run:
            return Reclaimed(doomed, kept, size - left, left)
    named = {run.id for run, _ in kept}
    kept += [
        each for each in _clear_scratch(store, runs, keeper.applied) if each[0].id not in named
    ]
    drafts = keeper.drafts_after([run for run, _ in doomed])
    freed = remove(store, [run.id for run, _ in doomed])
    if doomed:
        with disk.replacing(store.path / _DRAFTS) as file:
            file.write_text("\n".join(id for id in drafts if store.blobs.packed(id)))
    return Reclaimed(doomed, kept, freed, size_of(store.path))


class _Keeper:
    """Says why a limit must leave a run."""

    def __init__(self, store: Store, runs: list[RunInfo]) -> None:
        self._store, self._runs = store, runs
        # An apply of some paths, or one that left some, leaves a run as the only copy of the rest.
        wholes = [run.command for run in runs if not run.sensor and run.exit_code == 0]
        self.applied = {words[2] for words in wholes if words[1:2] == ["apply"] and not words[3:]}
        self._only_copies = OnlyCopies(lambda id: id in self._drafts)

    def why(self, run: RunInfo) -> str:
        folder = scratch.of(self._store.path, run.id)
        if why := scratch.why_kept(folder, applied=run.id in self.applied):
            return why
        undone = run.command[2:3] if not run.sensor and run.command[1:2] == ["undo"] else []
        discarded = frozenset(id for each in undone for id in self._written(each))
        try:
            with self._store.open_id(run.id) as reader:
                if run.id not in self.applied and _awaits_review(reader):
                    return scratch.UNAPPLIED
                path = self._only_copies.first(reader, discarded)
        except FirsthandError as error:
            return f"its files can't be read ({error.cause})"
        return f"it has the only copy of {path} from before it ran" if path else ""

    def drafts_after(self, doomed: list[RunInfo]) -> list[BlobId]:
        """What removed runs wrote, which must not pass for the user's own work once they go."""
        return sorted(self._removed_drafts().union(*(self._written(run.id) for run in doomed)))

    @cached_property
    def _drafts(self) -> set[BlobId]:
        return self._removed_drafts().union(*(self._written(run.id) for run in self._runs))

    def _removed_drafts(self) -> set[BlobId]:
        with suppress(OSError, ValueError):
            return set((self._store.path / _DRAFTS).read_text().split())
        return set()

    def _written(self, run: str) -> list[BlobId]:
        with suppress(FirsthandError):
            return self._store.derived(run, "written", list[BlobId], written)
        return []


def _dated(run: RunInfo) -> int:
    """An old transcript that was imported today must not be removed tonight."""
    return run.imported_ns or run.ended_ns or 0


def enforce(store: Store, limits: Limits, spare: str) -> list[str]:
    """Keeps the limits that the user saved, at the end of a run. Returns what to tell them."""
    try:
        oldest = time.time_ns() - limits.retention * 1e9
        expired = limits.retention and any(
            (run.imported_ns or run.started_ns) < oldest for run in store.runs()
        )
        if not expired and not (limits.budget and size_of(store.path) > limits.budget):
            return []
        with Progress("keeping the store's limits"):
            done = reclaim(store, limits, spare=spare)
    except (FirsthandError, OSError) as error:
        return [f"the store's limits could not be kept: {error}"]
    lines = []
    if done.runs:
        runs = count(len(done.runs), "old run")
        lines.append(f"removed {runs} ({format_size(done.bytes)}), by the limits that you saved")
    if limits.budget and done.size > limits.budget:
        lines.append(f"the store holds {format_size(done.size)}, over its budget")
    if lines and done.kept:
        lines.append(
            f"kept {count(len(done.kept), 'old run')} with files that are nowhere else; "
            "`firsthand gc --dry-run` says which"
        )
    return lines


def _clear_scratch(
    store: Store, runs: list[RunInfo], applied: set[str]
) -> Iterator[tuple[RunInfo, str]]:
    """What ended runs left. Yields those whose folder must stay, and why.

    A run that is still starting has a scratch folder and no ledger yet.
    """
    known = {run.id: run for run in runs}
    for folder in (store.path / "scratch").glob("*"):
        with suppress(FileNotFoundError):
            run, idle = known.get(folder.name), time.time() - folder.stat().st_mtime
            if not run and idle > 86400:
                scratch.drop_review(folder)  # nothing ran in it
                scratch.clear(folder)
            # A run that has just ended is clearing its own.
            elif run and not run.problem and (run.status == "interrupted" or _is_long_done(run)):
                if run.id in applied:
                    scratch.drop_review(folder)
                if why := scratch.why_kept(folder):
                    yield run, why
                scratch.clear(folder)


def _is_long_done(run: RunInfo) -> bool:
    return run.status == "done" and time.time_ns() - (run.ended_ns or 0) > 3600e9


def _awaits_review(reader: Reader) -> bool:
    snapshots = reader.events([Snapshot])
    first = next(snapshots, None)
    if not first or not first.review:
        return False
    workspace = reader.start.workspace
    return any(later.trees[workspace] != first.trees[workspace] for later in snapshots)
