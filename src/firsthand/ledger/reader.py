"""Reading a run, from a store or from a bundle."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, Self, TypeVar, overload

import msgspec

from firsthand.ledger import lines
from firsthand.ledger.blobs import Blobs
from firsthand.ledger.faults import Altered, CutShort
from firsthand.ledger.keys import Checkpoint, PublicKey
from firsthand.model.events import KINDS, Event
from firsthand.model.events.run import End, Start

E = TypeVar("E", bound=Event)
Kinds = Iterable[str | type[Event]] | None

BATCH_EVENTS, BATCH_BYTES = 4096, 1 << 20  # a batch ends by the line that reaches either
_CHUNK_BYTES = 2 << 20
MAX_BATCH = lines.MAX_LINE + 2 * BATCH_BYTES
_POLL = 0.1


class RunInfo(msgspec.Struct, frozen=True, kw_only=True):
    """A run that can't be read is "interrupted", with the reason in `problem`."""

    id: str
    name: str = ""
    command: list[str] = []
    status: Literal["running", "done", "interrupted"]
    exit_code: int | None = None
    isolation: str = ""
    sensor: str = ""
    record: str = "full"
    parent: str = ""
    rechecks: str = ""
    agent: str = ""
    workspace: str = ""
    started_ns: int = 0
    ended_ns: int | None = None
    events: int = 0
    hearsay: bool = False
    imported_ns: int | None = None
    problem: str = ""
    stopped: bool = False  # by the user


class Batch(NamedTuple):
    """Lines that are kept together. All but `data` and `note` is an index, which verify checks."""

    first: int
    size: int
    kinds: frozenset[str]
    data: bytes  # lines, each ending in a newline
    marks: bytes  # the first byte of each leaf hash, to tell which event changed
    note: str = ""  # the checkpoint signed after it

    def lines(self) -> list[bytes]:
        *found, rest = self.data.split(b"\n", self.size)
        if rest or len(found) != self.size:
            last = self.first + self.size - 1
            raise Altered(f"events were added or removed between event {self.first} and {last}")
        return found


class Reader:
    """Reads without checking signatures; `firsthand.ledger.verification` does that."""

    path: Path
    blobs: Blobs
    key: PublicKey  # that the run says it was signed with
    is_bundle = False

    def batches(self, after: int = -1, kinds: Collection[str] | None = None) -> Iterator[Batch]:
        """Those that hold an event after this one, and of one of these kinds."""
        raise NotImplementedError

    def leaf_hashes(self, batch: Batch) -> list[bytes]:
        raise NotImplementedError

    def shared_lines(self, batch: Batch) -> list[bytes]:
        raise NotImplementedError

    def checkpoint(self) -> str:
        """The latest signed note: the seal, if there is one."""
        raise NotImplementedError

    def secret(self, purpose: str) -> bytes:
        """A key that only those who can read the run have: its store's, or one for the bundle."""
        raise NotImplementedError

    def stated_findings(self) -> list[dict[str, object]] | None:
        """What a bundle's exporter says that it found in the whole run, if it says."""
        return None

    def is_live(self) -> bool:
        return False

    def cached(self, name: str) -> bytes | None:
        """What `cache` was given, if neither the run nor the installed code has changed since."""
        return None

    def cache(self, name: str, data: bytes) -> None:
        """Keep derived data if that is possible: not for a live run, a bundle or a full disk."""

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def start(self) -> Start:
        first = next(self.events(), None)
        if first is None:
            raise CutShort(f"{self.path} holds no events")
        if not isinstance(first, Start):
            raise Altered(f"{self.path} does not begin with the start of a run")
        return first

    @property
    def info(self) -> RunInfo:
        live = self.is_live()  # first: a run is sealed before it stops being live
        checkpoint, start = Checkpoint.read(self.checkpoint()), self.start
        last = next(self.events(after=checkpoint.size - 2), start)
        end = last if isinstance(last, End) else next(self.events([End]), None)
        return RunInfo(
            id=start.run,
            name=start.name,
            command=start.command,
            status="done" if checkpoint.sealed else "running" if live else "interrupted",
            exit_code=end.exit_code if end and end.has_status else None,
            isolation=start.isolation,
            sensor=start.sensor,
            record=start.record,
            parent=start.parent,
            rechecks=start.rechecks,
            agent=start.agent,
            workspace=start.workspace,
            started_ns=start.time_ns,
            ended_ns=None if live and not checkpoint.sealed else (end or last).time_ns,
            events=checkpoint.size,
            stopped=bool(end and end.reason == "stopped"),
            hearsay=start.hearsay,
            imported_ns=start.imported_ns or None,
        )

    @overload
    def events(self, kinds: Iterable[type[E]], after: int = -1) -> Iterator[E]: ...
    @overload
    def events(self, kinds: Kinds = None, after: int = -1) -> Iterator[Event]: ...
    def events(self, kinds: Kinds = None, after: int = -1) -> Iterator[Event]:
        """Events in order, of the kinds given as names or classes, with a `seq` above `after`."""
        names = _names(kinds)
        for batch in self.batches(after, names):
            yield from _decode(batch, names, after)

    def chunks(self) -> Iterator[list[Event]]:
        """All events in order, some megabytes of them at a time."""
        events, size = list[Event](), 0
        for batch in self.batches():
            events += _decode(batch, None, -1)
            if events and (size := size + len(batch.data)) >= _CHUNK_BYTES:
                yield events
                events, size = [], 0
        if events:
            yield events

    def follow(self, kinds: Kinds = None, after: int = -1) -> Iterator[Event]:
        """Like `events`, but waits for more until the run is over."""
        names = _names(kinds)
        while True:
            live = self.is_live()
            for batch in self.batches(after):
                yield from _decode(batch, names, after)
                after = batch.first + batch.size - 1
            if not live:
                return
            time.sleep(_POLL)

    def lines(self, after: int = -1) -> Iterator[bytes]:
        """Each event as a line from which its leaf hash follows. Exact: nothing is redacted."""
        for batch in self.batches(after):
            yield from self.shared_lines(batch)[max(after + 1 - batch.first, 0) :]


def _decode(batch: Batch, names: frozenset[str] | None, after: int) -> list[Event]:
    data = batch.data
    if after >= batch.first:
        data = data.split(b"\n", after + 1 - batch.first)[-1]
    if names is None or batch.kinds <= names:
        return lines.decode(data, names, select=False)
    return lines.decode(data, names) if batch.kinds & names else []


def _names(kinds: Kinds) -> frozenset[str] | None:
    if kinds is None:
        return None
    names: set[str] = set()
    for kind in [kinds] if isinstance(kinds, str) else kinds:
        if isinstance(kind, str):
            names.add(kind)
        else:
            names.update(name for name, known in KINDS.items() if issubclass(known, kind))
    return frozenset(names)
