"""What removing each run would free, for a store with a budget."""

from collections.abc import Sequence
from contextlib import closing, suppress

from firsthand.ledger.garbage_collection import _mark_run, _Marks, _sizes
from firsthand.ledger.store import Store


def freed_by_each(store: Store, order: Sequence[str]) -> tuple[int, dict[str, int]]:
    """The bytes that no run refers to, and those that each run frees if they go in this order."""
    with closing(store.new_blobs()) as blobs:
        unclaimed, marks, freed = _sizes(blobs), _Marks(blobs), {}
        for run in [*set(store.ids()).difference(order), *reversed(order)]:
            marks.kept, marks.wanted = set(), set()
            _mark_run(store, run, marks)
            freed[run] = sum(unclaimed.pop(id, 0) for id in marks.wanted)
            for path in (store.path / "runs" / run).glob("*"):
                with suppress(OSError):
                    freed[run] += path.stat().st_size
        return sum(unclaimed.values()), freed
