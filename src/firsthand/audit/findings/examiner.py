"""Gathers a run's facts, puts them to every rule, and makes findings of what the rules say.

A judgement is lowered if the user asked for the act, and then excused if the user accepted it.
"""

from __future__ import annotations

import importlib
import pkgutil
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from msgspec import structs

from firsthand.audit import incidents
from firsthand.audit.facts.case import MOST_EVIDENCE, Case, Target
from firsthand.audit.facts.gathering import Gatherer
from firsthand.audit.facts.requests import asked_for_all
from firsthand.audit.facts.typed import typed
from firsthand.audit.findings import rules
from firsthand.audit.findings.acceptances import Accepted
from firsthand.audit.findings.judgement import RULES, Exemption, Judgement
from firsthand.audit.findings.stated import checked, stated_by
from firsthand.audit.story.fold import Fold
from firsthand.audit.story.model import ALARMS, SEVERITIES, Finding, Story
from firsthand.model.events import Event
from firsthand.model.events.alerts import Acceptance
from firsthand.model.events.reads import gathered
from firsthand.secrets import Redactor

if TYPE_CHECKING:
    from firsthand.ledger import Blobs, Reader

MOST_OF_A_KIND = 500  # the gravest are kept, and one more says how many are not
_GRADES: dict[str, int] = {severity: grade for grade, severity in enumerate(SEVERITIES)}
USER_ASKED = Exemption("user-asked", "the user asked for it, and named what it touched")

for _module in pkgutil.iter_modules(rules.__path__):
    importlib.import_module(f"{rules.__name__}.{_module.name}")


class Examiner:
    def __init__(
        self,
        story: Story,
        blobs: Blobs,
        key: bytes,
        interrupted: bool = False,
        stated: list[Finding] | None = None,
    ) -> None:
        """`story` must have taken in each event by the time that it is fed here."""
        self.redactor = Redactor(key)
        self.case = case = Case(story, blobs, self.redactor)
        self._stated, case.has_stated = stated, stated is not None
        case.interrupted = interrupted
        self._accepted = Accepted()
        self._gatherer = Gatherer(case)
        self._gatherer.watch(Acceptance, self._accepted.add)
        # What each finding is about, by its identity. Not redacted.
        self._targets: dict[tuple[str, str, str | None], dict[Target, None]] = {}

    def feed(self, events: Iterable[Event]) -> None:
        self._gatherer.feed(events)

    def judgements(self) -> Iterator[Judgement]:
        """All that the rules say of the run so far, what they let pass included."""
        case = self.case
        sort = "imported" if case.story.start.imported_ns else "observed"
        for rule in sorted(RULES, key=lambda rule: rule.judge.__module__):
            if rule.runs in (sort, "any") and not (rule.reads_text and case.lacks_text):
                yield from map(self._lowered, rule.judge(case))

    def findings(self) -> list[Finding]:
        """All so far, the gravest first. Later events may add to them, and may withdraw some."""
        if not self.case.story.start.sensor:
            return []  # a state that `restore` or `apply` saved: nothing ran
        self._targets.clear()
        merged: dict[tuple[str, str, str | None], Finding] = {}
        for judgement in self.judgements():
            if not judgement.passed:
                key = identity(finding := judgement.finding)
                self._targets.setdefault(key, {}).update(dict.fromkeys(judgement.targets))
                merged[key] = _merged(merged[key], finding) if key in merged else finding
        ranked = sorted(self._with_stated(map(self._excused, merged.values())), key=_rank)
        counts: Counter[str] = Counter()
        kept: list[Finding] = []
        totals = Counter(finding.kind for finding in ranked)
        for finding in ranked:
            counts[finding.kind] += 1
            if counts[finding.kind] <= MOST_OF_A_KIND:
                kept.append(finding)
            elif counts[finding.kind] == MOST_OF_A_KIND + 1:
                more = totals[finding.kind] - MOST_OF_A_KIND - 1
                kept.append(
                    structs.replace(
                        finding, title=f"{finding.title} ({more:,} more are not listed)"
                    )
                )
        kept = incidents.numbered(kept)
        if self.case.story.start.hearsay:
            return [structs.replace(finding, hearsay=True) for finding in kept]
        return kept

    def targets(self, finding: Finding) -> Iterator[Target]:
        """All that one of the latest `findings` is about, redacted."""
        for subject, detail in self._targets.get(identity(finding), ()):
            yield self.redactor.text(subject), self.redactor.text(detail)

    def _lowered(self, judgement: Judgement) -> Judgement:
        finding = judgement.finding
        if finding.severity not in ALARMS or not judgement.touched:
            return judgement
        call = self.case.story.calls.get(finding.call or "")
        when = call.seq if call else max(finding.events, default=0)
        if (prompt := asked_for_all(self.case, judgement.touched, when)) is None:
            return judgement
        words = next(each.text for each in typed(self.case) if each.seq == prompt)
        reason = f"{USER_ASKED.reason}: {self.case.quote(words, 200)}"
        finding = structs.replace(finding, severity="low", exemption=USER_ASKED.name)
        exemption = USER_ASKED._replace(reason=reason)
        return structs.replace(judgement, finding=finding, exemption=exemption)

    def _with_stated(self, found: Iterable[Finding]) -> Iterable[Finding]:
        story = self.case.story
        steps = {step.step for step in story.all_steps()}
        stated = [checked(finding, story, steps) for finding in self._stated or ()]
        merged = {identity(finding): finding for finding in stated}
        for finding in found:
            other = merged.setdefault(identity(finding), finding)
            was_asked = self.case.lacks_text and other.exemption == USER_ASKED.name
            if _GRADES[finding.severity] > _GRADES[other.severity] and not was_asked:
                merged[identity(finding)] = finding
            elif finding.remedy and not other.remedy:
                merged[identity(finding)] = structs.replace(other, remedy=finding.remedy)
        return merged.values()

    def _excused(self, finding: Finding) -> Finding:
        if reasons := self._accepted.reasons(finding, self.targets(finding)):
            return structs.replace(finding, severity="info", accepted="; ".join(reasons))
        return finding


def examine(story: Story, reader: Reader) -> Examiner:
    examiner = _examiner_of(story, reader)
    for events in reader.chunks():
        if events[-1].seq >= story.events:  # a live run has gone on
            examiner.feed(event for event in events if event.seq < story.events)
            break
        examiner.feed(events)
    return examiner


def tell_and_examine(reader: Reader) -> Examiner:
    """In one pass, as a live run is. The story is its case's."""
    fold, examiner = Fold(), None
    for events in map(list, map(gathered, reader.chunks())):
        fold.feed(events)
        examiner = examiner or _examiner_of(fold.story, reader)
        examiner.feed(events)
    return examiner or _examiner_of(fold.story, reader)


def _examiner_of(story: Story, reader: Reader) -> Examiner:
    interrupted = reader.info.status == "interrupted"
    key = reader.secret("fingerprint")
    return Examiner(story, reader.blobs, key, interrupted, stated_by(reader))


def identity(finding: Finding) -> tuple[str, str, str | None]:
    return finding.kind, finding.subject, finding.call


def _rank(finding: Finding) -> tuple[int, tuple[int, ...]]:
    return -_GRADES[finding.severity], finding.events[:1]


def _merged(one: Finding, other: Finding) -> Finding:
    graver, lesser = (one, other) if _rank(one)[0] <= _rank(other)[0] else (other, one)
    events = list(dict.fromkeys(graver.events + lesser.events))[:MOST_EVIDENCE]
    return structs.replace(graver, events=tuple(sorted(events)))
