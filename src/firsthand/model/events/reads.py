"""A stretch of opens to read, which those who watch a run take as one.

Most events of a large run are such opens, and few of them matter to any one watcher, which picks
those out. The ledger stores each as an `open` of its own: no reader returns a `Reads`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice

from firsthand.model.events.base import Event
from firsthand.model.events.kernel import Open, Output

FEWEST, MOST = 8, 1024  # events in a stretch
_MOST_DULL = 1 << 16


class Reads(Event, tag="reads", kw_only=True):
    """Opens in a row that neither wrote nor were refused, and what was printed between them.

    Its `seq` and time are those of the last.
    """

    events: list[Event]
    opens: list[Open]
    outputs: list[Output]
    actors: set[int]  # the processes of all these
    # Those that worked, but for packages' files, of which most watchers need know nothing.
    unpackaged: list[Open]
    paths: str  # of all the opens, each with a NUL after it: one search can rule them all out
    has_failed: bool

    def with_only(self, picked: Iterable[Open]) -> Sequence[Event]:
        """These opens, and all the output, in order."""
        if not (picked := list(picked)) or not self.outputs:
            return picked or self.outputs
        ids = set(map(id, picked))
        return [each for each in self.events if id(each) in ids or type(each) is Output]

    def failed(self) -> list[Open]:
        return [each for each in self.opens if each.errno] if self.has_failed else []

    def by(self, processes: Collection[int]) -> list[Open]:
        if not any(actor in processes for actor in self.actors):
            return []
        return [each for each in self.opens if each.process in processes]


class Sieve:
    """Picks opens by their paths, and remembers which paths it has turned down."""

    def __init__(self, is_wanted: Callable[[str], bool]) -> None:
        self._is_wanted = is_wanted
        self.dull: set[str] = set()

    def __call__(self, opens: list[Open]) -> Iterator[Open]:
        dull = self.dull
        if len(dull) > _MOST_DULL:
            dull.clear()
        for each in opens:
            if each.path in dull:
                continue
            if self._is_wanted(each.path):
                yield each
            else:
                dull.add(each.path)


def gathered(events: Iterable[Event]) -> Iterator[Event]:
    """The same events, with each long enough stretch of reads as one."""
    events = iter(events)
    while some := list(islice(events, MOST)):
        plain = [
            each.access == "read" and not (each.denied or each.created or each.withheld)
            if type(each) is Open
            else type(each) is Output and not each.withheld
            for each in some
        ]
        at = 0
        for stretch in re.finditer(b"\1{%d,}" % FEWEST, bytes(plain)):
            yield from some[at : stretch.start()]
            yield _reads(some[stretch.start() : stretch.end()])
            at = stretch.end()
        yield from some[at:]


def expanded(events: Iterable[Event], pick: Callable[[Reads], Iterable[Open]]) -> Iterator[Event]:
    """Each Reads becomes its output and the opens that are picked, once all before it is taken."""
    for event in events:
        if type(event) is Reads:
            yield from event.with_only(pick(event))
        else:
            yield event


def is_packaged(path: str) -> bool:
    return "/node_modules/" in path or "/site-packages/" in path


def _reads(events: list[Event]) -> Reads:
    opens = [each for each in events if type(each) is Open]
    paths = "\0".join([each.path for each in opens]) + "\0"
    unpackaged = [each for each in opens if not each.errno]
    has_failed = len(unpackaged) < len(opens)
    if is_packaged(paths):
        unpackaged = [
            each
            for each in unpackaged
            if not ("/node_modules/" in each.path or "/site-packages/" in each.path)
        ]
    return Reads(
        seq=events[-1].seq,
        time_ns=events[-1].time_ns,
        events=events,
        opens=opens,
        outputs=[each for each in events if type(each) is Output]
        if len(opens) < len(events)
        else [],
        actors={each.process for each in events},
        unpackaged=unpackaged,
        paths=paths,
        has_failed=has_failed,
    )
