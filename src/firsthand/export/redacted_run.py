"""A run as other tools may see it: withheld from by the very rules that a bundle follows."""

import importlib.metadata
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256
from itertools import chain
from typing import Any, cast

import msgspec
from msgspec import structs

from firsthand.audit import Audit, summary
from firsthand.audit.receipt.model import Receipt
from firsthand.audit.story.model import Finding
from firsthand.export import Level
from firsthand.export.contents import Contents
from firsthand.export.withholding import Beside, Withholder
from firsthand.ledger import Reader, lines
from firsthand.ledger.keys import Checkpoint
from firsthand.ledger.reader import Batch
from firsthand.model.events import Event
from firsthand.model.events.kernel import Mkdir, Open, Unlink
from firsthand.model.events.run import Start

Json = dict[str, Any]

PLAIN = (Open, Unlink, Mkdir)  # the usual kinds, which have no text but a path
VERSION = importlib.metadata.version("firsthand")


class RedactedRun:
    """`story` is exact: take its shape and its numbers, and take words from `events`."""

    def __init__(
        self, reader: Reader, level: Level, beside: Beside = "nothing", is_for_events: bool = False
    ) -> None:
        """If it `is_for_events` alone, its story may tell no more than their owners and steps."""
        self.reader, self.level = reader, level
        self.checkpoint = Checkpoint.read(reader.checkpoint())
        self._audit = Audit(reader)
        self.story = self._audit.owners if is_for_events else self._audit.story
        self.info = self._audit.info
        self.run = self.info.id
        self._withholder = Withholder(reader, level, self.story.events, beside, self.story)
        self.start = cast(Start, next(self.events("start")))

    def events(self, *kinds: str) -> Iterator[Event]:
        return chain.from_iterable(self.batches(*kinds))

    def batches(self, *kinds: str) -> Iterator[list[Event]]:
        """With no kinds, every event, of kinds yet to come too."""
        heads = tuple(b'{"kind":"%s"' % kind.encode() for kind in kinds)
        for batch in self.reader.batches(kinds=kinds or None):
            if batch.first >= self.story.events:
                return  # a live run has gone on since its story was told
            shared = self.reader.shared_lines(batch)
            if picked := [each for each in shared if each.startswith(heads)] if kinds else shared:
                yield lines.decode(b"\n".join(self._withholder.apply(picked)))

    def batches_with_lines(self) -> Iterator[tuple[list[Event], list[bytes]]]:
        """Every event, and beside it its stored line, if it is PLAIN and has nothing to withhold.

        The lines of the others are empty. This spares most of a run the work of withholding.
        """
        reader, withholder = self.reader, self._withholder
        for batch in reader.batches():
            if batch.first >= self.story.events:
                return
            stored, events = batch.lines(), lines.decode(batch.data)
            others = [
                at for at, each in enumerate(events) if type(each) not in PLAIN or each.denied
            ]
            paths = {each.path for each in events if type(each) in PLAIN}  # type: ignore[attr-defined]
            # A bundle's line is a stranger's, which could have any other member.
            if reader.is_bundle or len(events) != len(stored) or withholder.is_suspect(paths):
                events = lines.decode(b"\n".join(withholder.apply(reader.shared_lines(batch))))
                yield events, [b""] * len(events)
                continue
            shown = withholder.apply(self._shared(batch, stored, others))
            for at, event in zip(others, lines.decode(b"\n".join(shown)), strict=True):
                events[at], stored[at] = event, b""
            yield events, stored

    def _shared(self, batch: Batch, stored: list[bytes], places: list[int]) -> list[bytes]:
        if len(places) * 16 > batch.size:
            return list(map(self.reader.shared_lines(batch).__getitem__, places))
        alone = (
            batch._replace(first=batch.first + at, size=1, data=stored[at] + b"\n") for at in places
        )
        return [line for each in alone for line in self.reader.shared_lines(each)]

    @cached_property
    def findings(self) -> list[Finding]:
        contents = self._withholder.contents
        return [redacted_finding(each, self.level, contents) for each in self._audit.findings]

    @cached_property
    def receipt(self) -> Receipt:
        receipt = self._audit.receipt
        if self.level == "contents":  # a command is arguments, and its counts are output
            checks = tuple(
                structs.replace(each, command=each.kinds[0], runner="", passed=None, failed=None)
                for each in receipt.checks
            )
            receipt = structs.replace(receipt, checks=checks)
        elif self.level == "bodies":  # and it may be known from the conversation
            checks = tuple(structs.replace(each, command=each.runner) for each in receipt.checks)
            receipt = structs.replace(receipt, checks=checks)
        is_exact = self.level == "nothing"
        return receipt if is_exact else receipt.redacted(self._withholder.contents.redactor)

    @cached_property
    def caveats(self) -> list[str]:
        """What a reader must know to weigh the rest, such as gaps or a run cut short."""
        said = [words for _, words in summary.caveats(self.story, self.info.status)]
        return [self._withholder.contents.redactor.text(words) for words in said]

    def facts(self) -> Json:
        """What ties an export, which is not signed, to the evidence that is."""
        return {
            "run": self.run,
            "status": self.info.status,
            "events": self.checkpoint.size,
            "root": self.checkpoint.root.hex(),
            "gaps": len(self.story.gaps),
            "withheld": self.level,
            "hearsay": self.info.hearsay,
        }

    def notes(self) -> list[str]:
        clear = ["Nothing is withheld: secrets are in the clear."] * (self.level == "nothing")
        return [*self.caveats, *clear]


def redacted_finding(finding: Finding, level: Level, contents: Contents) -> Finding:
    if level == "nothing":
        return finding
    if level != "secrets":  # a title may quote a command or a reply
        title = f"{finding.kind}: {finding.subject}" if finding.subject else finding.kind
        finding = structs.replace(finding, title=title)
    hide, exposure = contents.redactor.text, contents.exposure
    start, quote, quoted = hide(finding.title).partition('"')
    title = start + quote + exposure.withheld_output.hide(sys.maxsize, quoted)
    if finding.kind == "result-differs" and (source := exposure.calls.get(finding.call or "")):
        call, printed, _ = title.rpartition(' printed "')
        title = f"{call} printed {exposure.mark(source)}, and no process did" if printed else title
    words = {name: hide(getattr(finding, name)) for name in ("subject", "remedy", "accepted")}
    return structs.replace(finding, title=title, **words)


def finding_id(run: str, finding: Finding) -> str:
    """The same in every format, and for as long as the finding stands."""
    return digest(run, finding.kind, finding.subject, finding.call)[:32]


def digest(*parts: object) -> str:
    return sha256(msgspec.json.encode(parts)).hexdigest()


def timestamp(time_ns: int) -> str:
    moment = datetime.fromtimestamp(time_ns / 1e9, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}
