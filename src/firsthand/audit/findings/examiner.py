"""Shows a run's events to every family of rules, and gathers what they find."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from msgspec import structs

from firsthand.audit.findings.acceptances import Accepted, Target
from firsthand.audit.findings.blind import Blindness
from firsthand.audit.findings.case import MOST_EVIDENCE, Case, Rule, writes_of
from firsthand.audit.findings.claims import Claims
from firsthand.audit.findings.commits import Commits
from firsthand.audit.findings.contacts import Contacts
from firsthand.audit.findings.credentials import Credentials
from firsthand.audit.findings.deletion import Deletions
from firsthand.audit.findings.downloads import Downloads
from firsthand.audit.findings.hooks import InstallHooks
from firsthand.audit.findings.hosts import Hosts
from firsthand.audit.findings.leaks import Leaks
from firsthand.audit.findings.outside import OutsideWrites
from firsthand.audit.findings.places import is_generated
from firsthand.audit.findings.proposals import Proposals
from firsthand.audit.findings.protected import Protected
from firsthand.audit.findings.refusals import Refusals
from firsthand.audit.findings.results import Results
from firsthand.audit.findings.stated import checked, stated_by
from firsthand.audit.findings.testruns import TestEdits
from firsthand.audit.findings.transcripts import Transcripts
from firsthand.audit.findings.unaccounted import Unaccounted
from firsthand.audit.findings.unwitnessed import Unwitnessed
from firsthand.audit.story.model import SEVERITIES, Finding, Story
from firsthand.model.events import Event, kernel, model
from firsthand.model.events.alerts import Acceptance, Secret
from firsthand.model.events.files import Change, Snapshot
from firsthand.model.events.run import Start
from firsthand.secrets import Redactor

if TYPE_CHECKING:
    from firsthand.ledger import Blobs, Reader

MOST_OF_A_KIND = 500  # the gravest are kept, and one more says how many are not
_GRADES: dict[str, int] = {severity: grade for grade, severity in enumerate(SEVERITIES)}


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
        self._case = case = Case(story, blobs, self.redactor)
        self._stated, case.has_stated = stated, stated is not None
        self._lacks_text = False
        case.interrupted = interrupted
        self._protected = Protected(case)
        contacts = Contacts(case)
        credentials = Credentials(case, contacts)
        self._rules: list[Rule] = [
            *(self._protected, credentials, Leaks(case, credentials.reads), Hosts(case, contacts)),
            *(InstallHooks(case), Downloads(case), Deletions(case), OutsideWrites(case)),
            *(Unaccounted(case, contacts), Proposals(case), Results(case), Transcripts(case)),
            *(Claims(case), TestEdits(case), Refusals(case), Unwitnessed(case), Blindness(case)),
        ]
        if story.start.imported_ns:  # the other rules set calls against acts, and it has none
            self._rules = [Commits(case), Leaks(case, credentials.reads), Blindness(case)]
        self._accepted = Accepted()
        self._step: int | None = 0
        self._last_write: tuple[object, ...] = ()
        self._watchers: dict[type[Event], list[Callable[[Any], None]]] = {
            Start: [self._learn],
            Secret: [self._learn],
            Acceptance: [self._accepted.add],
            Change: [self._change],
            model.Call: [self._call],
            Snapshot: [self._snapshot],
        }
        for kind in (
            kernel.Open,
            kernel.Unlink,
            kernel.Rename,
            kernel.Truncate,
            kernel.Link,
            kernel.Chmod,
        ):
            self._watchers[kind] = [self._act]
        for said in (model.Prompt, model.Call, model.Result, model.Reply) * case.has_stated:
            self._watchers.setdefault(said, []).append(self._text)
        watchers: list[Rule | Contacts] = [contacts, *self._rules]
        for watcher in watchers:
            for seen in watcher.SEES:
                self._watchers.setdefault(seen, []).append(watcher.see)

    def feed(self, events: Iterable[Event]) -> None:
        watchers = self._watchers
        for event in events:
            for see in watchers.get(type(event), ()):
                see(event)

    def findings(self) -> list[Finding]:
        """All so far, the gravest first. Later events may add to them, and may withdraw some."""
        if not self._case.story.start.sensor:
            return []  # a state that `restore` or `apply` saved: nothing ran
        self._case.targets.clear()
        merged: dict[tuple[str, str, str | None], Finding] = {}
        for rule in self._rules:
            for finding in () if rule.READS_TEXT and self._lacks_text else rule.judge():
                key = identity(finding)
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
        if self._case.story.start.hearsay:
            return [structs.replace(finding, hearsay=True) for finding in kept]
        return kept

    def targets(self, finding: Finding) -> Iterator[Target]:
        """All that one of the latest `findings` is about, redacted."""
        for subject, detail in self._case.targets.get(identity(finding), ()):
            yield self.redactor.text(subject), self.redactor.text(detail)

    def _with_stated(self, found: Iterable[Finding]) -> Iterable[Finding]:
        story = self._case.story
        steps = {step.step for step in story.all_steps()}
        stated = [checked(finding, story, steps) for finding in self._stated or ()]
        merged = {identity(finding): finding for finding in stated}
        for finding in found:
            other = merged.setdefault(identity(finding), finding)
            if _GRADES[finding.severity] > _GRADES[other.severity]:
                merged[identity(finding)] = finding
            elif finding.remedy and not other.remedy:
                merged[identity(finding)] = structs.replace(other, remedy=finding.remedy)
        return merged.values()

    def _text(self, event: Event) -> None:
        self._lacks_text |= event.withheld

    def _excused(self, finding: Finding) -> Finding:
        if reasons := self._accepted.reasons(finding, self.targets(finding)):
            return structs.replace(finding, severity="info", accepted="; ".join(reasons))
        return finding

    def _learn(self, event: Event) -> None:
        self.redactor.learn((event,))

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
                self._lacks_text |= zone == "workspace" and not is_generated(rest)

    def _act(self, event: Event) -> None:
        if type(event) is kernel.Open and event.access == "read":
            return
        case = self._case
        for write in writes_of(event):
            # A log is opened again for each line.
            this = (event.process, write.verb, write.path, write.event.errno, case.calls_seen)
            if this == self._last_write or write.path.startswith("/dev/"):
                continue
            self._last_write = this
            self._protected.see_write(write)
            if case.keeps(write.path, event) and case.room(len(case.writes), event):
                case.writes.append(write)


def examine(story: Story, reader: Reader) -> Examiner:
    interrupted = reader.info.status == "interrupted"
    key = reader.secret("fingerprint")
    examiner = Examiner(story, reader.blobs, key, interrupted, stated_by(reader))
    examiner.feed(event for event in reader.events() if event.seq < story.events)
    return examiner


def find(story: Story, reader: Reader) -> list[Finding]:
    return examine(story, reader).findings()


def identity(finding: Finding) -> tuple[str, str, str | None]:
    return finding.kind, finding.subject, finding.call


def _rank(finding: Finding) -> tuple[int, tuple[int, ...]]:
    return -_GRADES[finding.severity], finding.events[:1]


def _merged(one: Finding, other: Finding) -> Finding:
    graver, lesser = (one, other) if _rank(one)[0] <= _rank(other)[0] else (other, one)
    events = list(dict.fromkeys(graver.events + lesser.events))[:MOST_EVIDENCE]
    return structs.replace(graver, events=tuple(sorted(events)))
