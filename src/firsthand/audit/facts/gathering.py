"""Shows a run's events to its case and to every collector."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from firsthand.audit.facts.base import Collector
from firsthand.audit.facts.case import Case, writes_of
from firsthand.audit.facts.places import is_generated
from firsthand.model.events import Event, kernel, model
from firsthand.model.events.alerts import Secret
from firsthand.model.events.files import Change, Snapshot
from firsthand.model.events.reads import Reads, gathered
from firsthand.model.events.run import Start

_WRITING = (kernel.Open, kernel.Unlink, kernel.Rename, kernel.Truncate, kernel.Link, kernel.Chmod)


class Gatherer:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._step: int | None = 0
        self._last_write: tuple[object, ...] = ()
        self._watchers: dict[type[Event], list[Callable[[Any], None]]] = {
            Start: [self._learn],
            Secret: [self._learn],
            Change: [self._change],
            model.Call: [self._call],
            Snapshot: [self._snapshot],
            **{kind: [self._act] for kind in _WRITING},
        }
        for said in (model.Prompt, model.Call, model.Result, model.Reply) * case.has_stated:
            self.watch(said, self._text)
        kinds = sorted(Collector.__subclasses__(), key=lambda kind: kind.__module__)
        self._write_watchers = [
            case.collected(kind).see_write
            for kind in kinds
            if kind.see_write is not Collector.see_write
        ]
        for collector in map(case.collected, kinds):
            for seen in collector.SEES:
                self.watch(seen, collector.see)
            if kernel.Open in collector.SEES or kernel.Output in collector.SEES:
                self.watch(Reads, partial(_show_reads, collector))

    def watch(self, kind: type[Event], see: Callable[[Any], None]) -> None:
        self._watchers.setdefault(kind, []).append(see)

    def feed(self, events: Iterable[Event]) -> None:
        """The case's story must have taken in each event by now."""
        watchers, self._case.is_fed = self._watchers, True
        for event in gathered(events):
            for see in watchers.get(type(event), ()):
                see(event)
        self._case.derived.clear()

    def _learn(self, event: Event) -> None:
        self._case.redactor.learn((event,))

    def _text(self, event: Event) -> None:
        self._case.lacks_text |= event.withheld

    def _call(self, event: model.Call) -> None:
        self._case.calls_seen += 1

    def _snapshot(self, event: Snapshot) -> None:
        self._case.is_review |= event.review
        if event.step != self._step:
            self._step, self._case.snapshot_seq = event.step, event.seq

    def _change(self, event: Change) -> None:
        case = self._case
        if case.keeps(event.path, event) and case.room(len(case.changes), event):
            case.changes.append(event)
            if case.has_stated and case.lacks(event):
                zone, rest = case.places.locate(event.path)
                case.lacks_text |= zone == "workspace" and not is_generated(rest)

    def _act(self, event: Event) -> None:
        if type(event) is kernel.Open and event.access != "write":
            return
        case = self._case
        for write in writes_of(event):
            # A log is opened again for each line.
            this = (event.process, write.verb, write.path, write.event.errno, case.calls_seen)
            if this == self._last_write or write.path.startswith("/dev/"):
                continue
            self._last_write = this
            for see in self._write_watchers:
                see(write)
            if case.keeps(write.path, event) and case.room(len(case.writes), event):
                case.writes.append(write)


def _show_reads(collector: Collector, reads: Reads) -> None:
    opens = collector.wanted(reads) if kernel.Open in collector.SEES else ()
    for event in reads.with_only(opens) if kernel.Output in collector.SEES else opens:
        collector.see(event)
