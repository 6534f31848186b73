"""Finds as the run goes, on a thread of its own, and has the last word when the run ends."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING

from msgspec import structs

from firsthand import text
from firsthand.model.events import Event
from firsthand.model.spec import RunSpec
from firsthand.recorder.part import Part
from firsthand.recorder.recording import Recording
from firsthand.recorder.warm_up import WarmUp

if TYPE_CHECKING:
    from firsthand.audit.findings import Lookout
    from firsthand.audit.story.model import Finding

_MOST_WAITING = 24  # batches
_WORTH_KEEPING = 5000  # events: a shorter run's story is worked out sooner than it is stored


class Alerts(Part):
    def __init__(
        self, spec: RunSpec, recording: Recording, on_finding: Callable[[Finding], None] | None
    ) -> None:
        """`on_finding` gets each finding, redacted, when it is first raised and again if it becomes
        graver. It is called on the alerts' thread, and the last ones may come after the seal."""
        self._spec, self._recording = spec, recording
        self._on_finding = on_finding
        self._batches: queue.SimpleQueue[list[Event] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._look_out, name="alerts", daemon=True)
        self._may_load = threading.Event()
        self._lookout: Lookout | None = None
        self._fault: Exception | None = None

    def prepare(self) -> None:
        self._thread.start()

    def start(self) -> None:
        recording, ledger = self._recording, self._recording.ledger
        if (recording.store.path / "accepted").exists():
            from firsthand.audit.findings import acceptances

            ledger.extend(acceptances.load(recording.store, text.from_os(self._spec.workspace)))
        ledger.subscribe(self._take)

    def _take(self, batch: list[Event]) -> None:
        """When the analysis is far behind, the events wait in the ledger and not in memory."""
        self._batches.put(batch if self._batches.qsize() < _MOST_WAITING else batch[-1:])

    def released(self) -> None:
        self._may_load.set()

    def _look_out(self) -> None:
        try:
            self._follow()
        except Exception as fault:  # the record is whole without it, so the run goes on
            self._fault = fault
            while self._batches.get() is not None:
                pass

    def _follow(self) -> None:
        import firsthand.audit.facts.checks  # noqa: F401  (as much as fits while the sandbox is made)

        if not self._on_finding:  # the rest would hold the command up
            self._may_load.wait()
        from firsthand.audit.findings import Lookout

        recording = self._recording
        lookout = Lookout(recording.store.blobs, recording.store.secret("fingerprint"))
        seen, warm_up = 0, WarmUp(lookout)
        while True:
            try:
                # With nobody to tell, judging can wait for the end.
                patience = lookout.wait() if self._on_finding else None
                batch = self._batches.get(timeout=warm_up.patience or patience)
            except queue.Empty:
                batch = []
            if batch is None:
                break
            if batch and batch[0].seq > seen:  # those were left out, or came before it subscribed
                with recording.store.open_id(recording.id) as reader:
                    lookout.feed(list(islice(reader.events(after=seen - 1), batch[0].seq - seen)))
            seen = batch[-1].seq + 1 if batch else seen
            lookout.feed(batch)
            if seen:
                warm_up.go_on()
            if self._on_finding:
                self._tell(lookout.news())
        self._tell(lookout.news(last=True))
        self._lookout = lookout

    def _tell(self, findings: list[Finding]) -> None:
        if self._on_finding:
            for finding in findings:
                self._on_finding(finding)

    def _concluded(self) -> Lookout | None:
        if self._thread.is_alive():
            self._batches.put(None)
            self._thread.join()
        return self._lookout

    def fails_run(self) -> bool:
        from firsthand.audit.story.model import SEVERITIES

        if not (bar := self._spec.fail_on):
            return False
        if (lookout := self._concluded()) is None:
            return self._fault is not None  # a run that was not judged can't pass a gate
        return any(SEVERITIES.index(f.severity) >= SEVERITIES.index(bar) for f in lookout.findings)

    def summary(self) -> list[str]:
        run = self._recording.id
        try:
            if lookout := self._concluded():
                return self._last_words(lookout)
        except Exception as fault:  # it must not cost the command its exit status
            self._fault = fault
        why = f"{type(self._fault).__name__}: {self._fault}"
        return [f"run {run} is recorded, but its analysis failed ({why})"] if self._fault else []

    def _last_words(self, lookout: Lookout) -> list[str]:
        from firsthand.audit import remember
        from firsthand.audit.claims import claims
        from firsthand.audit.receipt import compute, ending, words
        from firsthand.history import upkeep

        run, story, findings = self._recording.id, lookout.story, lookout.findings
        with self._recording.store.open_id(run) as reader:
            receipt = compute.receipt(lookout.case, findings, reader, "done")
            if story.events > _WORTH_KEEPING or story.usage:
                remember(reader, story, findings, receipt, claims(lookout.case, findings))
        upkeep.keep(self._recording.store, run, lookout.examiner, findings)
        unsaid = ("info",) if self._spec.fail_on == "low" else ("info", "low")
        shown = [lookout.redacted(each) for each in findings if each.severity not in unsaid]
        if words.rows(receipt):  # the search for secrets is slow to start
            receipt = receipt.redacted(lookout.case.redactor)
        # The network's own lines name each refused host, with the flag that allows it.
        receipt = structs.replace(receipt, refused_hosts=())
        return ending.lines(story, receipt, shown)

    def close(self) -> None:
        self._batches.put(None)
