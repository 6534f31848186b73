"""The runs that one server shows: those of a store, and perhaps one bundle."""

import time
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from firsthand.audit import Audit
from firsthand.errors import FirsthandError
from firsthand.ledger import Reader, Store
from firsthand.ledger.experiment_names import experiment_of
from firsthand.ledger.verification import Report
from firsthand.study import comparison, journal, results
from firsthand.viewer import overview
from firsthand.viewer.answers import Answers

_MOST_OPEN = 8
_LISTING_SECONDS = 0.5  # of reading runs for one listing; the next listing goes on from there


class RunList:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._bundles: dict[str, Path] = {}
        self._trials: dict[str, Path] = {}  # that came back from a cluster, as bundles
        self._rows: dict[str, Any] = {}  # of runs that have ended
        self._order: list[str] = []
        # A run's reader closes when its last user is done.
        self.answers = lru_cache(_MOST_OPEN)(lambda id: Answers(self.reader(id)))

    def admit(self, ref: str) -> str:
        """The id by which the page asks for this RUN. The page itself can name no file."""
        with self.store.open(ref) as reader:
            if not reader.is_bundle:
                return reader.start.run
            self._bundles["bundle"] = reader.path
            return "bundle"

    def reader(self, id: str) -> Reader:
        if bundle := self._bundles.get(id) or self._trials.get(id):
            return self.store.open(bundle)
        return self.store.open_id(self.store.resolve(id))

    def verify(self, id: str) -> Report:
        """Always afresh, from the disk."""
        trusted = [self.store.signing_key().public] if self.store.key_path.exists() else []
        with self.reader(id) as reader:
            return overview.check(reader, trusted)

    def compare(self, one: str, other: str) -> comparison.Comparison:
        with self.reader(one) as a, self.reader(other) as b:
            return comparison.compare(Audit(a), Audit(b))

    def experiment(self, id: str) -> results.Report:
        report = journal.report(self.store, id)
        self._trials |= {each.run: Path(each.bundle) for each in report.trials if each.bundle}
        return report

    def rows(self) -> list[Any]:
        until = time.monotonic() + _LISTING_SECONDS
        ids = [*self._bundles, *reversed(self._in_order())]
        return [self._rows.get(id) or self._row(id, time.monotonic() < until) for id in ids]

    def _in_order(self) -> list[str]:
        """Asked again only when runs come or go, since the page asks for its list all the time."""
        if set(self._order) != set(self.store.ids()):
            self._order = [run.id for run in self.store.runs()]
        return self._order

    def _row(self, id: str, has_time: bool) -> Any:
        try:
            with self.reader(id) as reader:
                audit = Audit(reader)
                info = audit.info
                if not has_time:
                    started = info.started_ns / 1e6
                    row = overview.Row(id=id, name=info.name, status=info.status, started=started)
                    row.experiment = experiment_of(info.name)
                elif info.status == "running":
                    source = self.answers(id).source
                    with source.lock:
                        source.refresh()
                        row = overview.row(source.story, source.findings, source.status)
                else:
                    row = overview.row(audit.outline, audit.findings, info.status)
                shown = audit.redactor.value(msgspec.to_builtins(row)) | {"id": id}
        except FirsthandError as error:
            row = overview.Row(
                id=id, status="unreadable", outcome="unreadable", titles=[error.cause]
            )
            return msgspec.to_builtins(row)
        if row.outcome and row.status != "running":
            self._rows[id] = shown
        return shown
