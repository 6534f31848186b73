"""Findings of a run that is still going, each told once, and again only if it becomes graver."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from msgspec import structs

from firsthand.audit.findings.examiner import Examiner, identity
from firsthand.audit.story.fold import Fold
from firsthand.audit.story.model import SEVERITIES, Finding, Story
from firsthand.model.events import Event
from firsthand.model.events.reads import gathered

if TYPE_CHECKING:
    from firsthand.audit.facts.case import Case
    from firsthand.ledger import Blobs

# Judging goes over all that was kept, so in a long run it is done less often: it may take this
# share of one core.
_SHARE = 0.05


class Lookout:
    def __init__(self, blobs: Blobs, key: bytes, stated: list[Finding] | None = None) -> None:
        self._blobs, self._key, self._stated = blobs, key, stated
        self._fold = Fold()
        self._examiner: Examiner | None = None
        self._told: dict[tuple[str, str, str | None], int] = {}
        self._due = 0.0
        self._is_stale = False
        self.findings: list[Finding] = []  # as of the last `news`, and not redacted

    @property
    def story(self) -> Story:
        return self._fold.story

    @property
    def examiner(self) -> Examiner:
        """Once it has been fed."""
        assert self._examiner
        return self._examiner

    @property
    def case(self) -> Case:
        return self.examiner.case

    def feed(self, events: list[Event]) -> None:
        if events := list(gathered(events)):
            self._fold.feed(events)
            self._examiner = self._examiner or Examiner(
                self.story, self._blobs, self._key, stated=self._stated
            )
            self._examiner.feed(events)
            self._is_stale = True

    def wait(self) -> float | None:
        """The seconds until `news` may have some without further events; None for never."""
        return max(self._due - time.monotonic(), 0) if self._is_stale else None

    def news(self, last: bool = False) -> list[Finding]:
        """What has not been told yet, redacted."""
        if not self._examiner or not self._is_stale or (self.wait() and not last):
            return []
        spent = time.thread_time()
        self.findings, self._is_stale = self._examiner.findings(), False
        self._due = time.monotonic() + (time.thread_time() - spent) / _SHARE
        fresh = []
        for finding in sorted(self.findings, key=lambda finding: finding.incident):
            grade = SEVERITIES.index(finding.severity)
            if grade > self._told.get(identity(finding), -1):
                self._told[identity(finding)] = grade
                fresh.append(self.redacted(finding))
        return fresh

    def hide(self, words: str) -> str:
        return self._examiner.redactor.text(words) if self._examiner else words

    def redacted(self, finding: Finding) -> Finding:
        fields = ("title", "subject", "remedy", "accepted")
        return structs.replace(
            finding, **{name: self.hide(getattr(finding, name)) for name in fields}
        )
