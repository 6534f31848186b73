"""The audit of a stored run, worked out once and then kept in the reader's cache."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import msgspec
from msgspec import structs

from firsthand.audit.claims.model import Claim
from firsthand.audit.receipt.model import Receipt
from firsthand.audit.story.fold import Fold
from firsthand.audit.story.model import SEVERITIES, Finding, Story
from firsthand.audit.story.outline import outline
from firsthand.model.events import KINDS

if TYPE_CHECKING:
    from firsthand.audit.facts.case import Case
    from firsthand.audit.findings import Examiner
    from firsthand.ledger import Reader
    from firsthand.secrets import Redactor

T = TypeVar("T")


class Audit:
    """All is exact here. Pass what is shown through `redactor`."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.info = reader.info
        self._is_final = self.info.status != "running"

    @property
    def is_remembered(self) -> bool:
        """Whether the story and the findings can be had without reading the events."""
        return self.reader.cached("findings") is not None

    @cached_property
    def story(self) -> Story:
        if kept := self._load("story", Story):
            return _with_call_index(kept)
        fold = Fold()
        for events in self.reader.chunks():
            fold.feed(events)
        self._save("story", _without_call_index(fold.story))
        return fold.story

    @cached_property
    def owners(self) -> Story:
        """A story that tells each event's owner and step, but may lack the lists of acts."""
        reader = self.reader
        if self._has_story or reader.start.parent or next(reader.batches(kinds=["prompt"]), None):
            return self.story
        # With no model, here or in a parent, no process changes hands, whatever files it touches.
        fold, size = Fold(), self.info.events
        kinds = KINDS.keys() - {"open", "unlink", "mkdir", "change"}
        fold.feed(event for event in reader.events(kinds) if event.seq < size)
        return structs.replace(fold.story, events=size)

    @property
    def _has_story(self) -> bool:
        return "story" in vars(self) or self._kept("story") is not None

    @cached_property
    def findings(self) -> list[Finding]:
        """The gravest first, and otherwise in the order of their evidence."""
        found = self._load("findings", list[Finding])
        if found is None:
            found = _ranked(self._examiner.findings())
            self._save("findings", found)
        return found

    @cached_property
    def claims(self) -> list[Claim]:
        """Each with its verdict, in the order of the replies."""
        found = self._load("claims", list[Claim])
        if found is None:
            from firsthand.audit.claims.verdicts import claims

            found = claims(self.case, self.findings)
            self._save("claims", found)
        return found

    @cached_property
    def receipt(self) -> Receipt:
        found = self._load("receipt", Receipt)
        if found is None:
            from firsthand.audit.receipt.compute import receipt

            found = receipt(self.case, self.findings, self.reader, self.info.status)
            self._save("receipt", found)
        return found

    @property
    def case(self) -> Case:
        """What facts are derived from. It takes a pass over the events."""
        return self._examiner.case

    @property
    def exemptions(self) -> list[tuple[Finding, str, bool]]:
        """All that an exemption applied to, with its reason, and whether it raised nothing."""
        judged = self._examiner.judgements()
        return [(e.finding, e.exemption.reason, e.passed) for e in judged if e.exemption]

    @cached_property
    def _examiner(self) -> Examiner:
        from firsthand.audit.findings.examiner import examine, tell_and_examine

        if self._has_story:
            return examine(self.story, self.reader)
        examiner = tell_and_examine(self.reader)
        self.story = examiner.case.story
        self._save("story", _without_call_index(self.story))
        return examiner

    @cached_property
    def outline(self) -> Story:
        """The story with only as many processes as a page has room for."""
        if kept := self._load("outline", Story):
            return _with_call_index(kept)
        findings = self.findings  # first, since their pass over the events tells the story too
        short = outline(self.story, findings)
        self._save("outline", _without_call_index(short))
        return short

    @cached_property
    def redactor(self) -> Redactor:
        from firsthand.secrets import redactor_of

        return redactor_of(self.reader)

    def _kept(self, name: str) -> bytes | None:
        return self.reader.cached(name) if self._is_final else None

    def _load(self, name: str, shape: type[T]) -> T | None:
        data = self._kept(name)
        return None if data is None else msgspec.json.decode(data, type=shape)

    def _save(self, name: str, value: object) -> None:
        if self._is_final:
            self.reader.cache(name, msgspec.json.encode(value))


def remember(
    reader: Reader,
    whole: Story,
    findings: list[Finding] | None = None,
    receipt: Receipt | None = None,
    claims: list[Claim] | None = None,
) -> None:
    """Keep what the recorder worked out as the run went, so that no reader has to."""
    if whole.end is None:
        return
    audit = Audit(reader)
    audit._save("story", _without_call_index(whole))
    if claims is not None:
        audit._save("claims", claims)
    if receipt is not None:
        audit._save("receipt", receipt)
    if findings is not None:
        audit._save("findings", _ranked(findings))
        audit._save("outline", _without_call_index(outline(whole, findings)))


def _ranked(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda each: (-SEVERITIES.index(each.severity), each.events[:1]))


def _without_call_index(whole: Story) -> Story:
    return structs.replace(whole, calls={})


def _with_call_index(kept: Story) -> Story:
    kept.calls = {call.id: call for step in kept.all_steps() for call in step.calls}
    return kept
