"""A bundle's signed table of contents: an in-toto statement in a DSSE envelope."""

from typing import Annotated

import msgspec

from firsthand.ledger import envelope
from firsthand.ledger.faults import Altered
from firsthand.ledger.keys import SigningKey
from firsthand.ledger.reader import BATCH_EVENTS
from firsthand.quantities import count

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:firsthand:bundle:1"
TREE_DIGEST = "firsthandTree"

Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]


class Part(msgspec.Struct, gc=False):
    """One file of events."""

    size: Annotated[int, msgspec.Meta(ge=1, le=BATCH_EVENTS)]
    kinds: list[str]
    sha256: str


class Withholding(msgspec.Struct, frozen=True):
    """What a bundle leaves out."""

    level: str = "nothing"
    fields: Count = 0  # events whose private fields are redacted or absent
    events: Count = 0  # events of which only the leaf hash is signed by the recorder
    blobs: Count = 0

    def describe(self) -> str:
        parts = [
            (self.blobs, count(self.blobs, "file or body", "files or bodies")),
            (self.fields, f"private fields of {count(self.fields, 'event')}"),
            (self.events, count(self.events, "whole event")),
        ]
        listed = ", ".join(words for number, words in parts if number)
        return f"Withheld ({self.level[:20]}): {listed}." if listed else "Nothing is withheld."


class Predicate(msgspec.Struct, omit_defaults=True):
    run: str
    key: str  # that signed the checkpoint
    checkpoint: str
    withheld: Withholding
    events: list[Part]
    files: dict[str, str]  # the SHA-256 of each other file
    findings: list[dict[str, object]] | None = None  # as the exporter found them in the whole run


class Subject(msgspec.Struct, omit_defaults=True):
    name: str
    digest: dict[str, str]
    annotations: dict[str, list[str]] = {}


class Statement(msgspec.Struct):
    type: str = msgspec.field(name="_type")
    subject: list[Subject]
    predicate_type: str = msgspec.field(name="predicateType")
    predicate: Predicate


def sign(subjects: list[Subject], predicate: Predicate, key: SigningKey) -> bytes:
    payload = msgspec.json.encode(Statement(STATEMENT_TYPE, subjects, PREDICATE_TYPE, predicate))
    return envelope.sign(PAYLOAD_TYPE, payload, key)


class Signed:
    """A statement as read. It is the exporter's only once `check` has passed."""

    def __init__(self, data: bytes) -> None:
        try:
            self._envelope = envelope.Envelope(data)
            self.key = self._envelope.key
            self.statement = self._envelope.payload(Statement)
        except ValueError as error:
            raise Altered(f"the bundle's statement is malformed: {str(error)[:200]}") from None
        types = (self._envelope.type, self.statement.type, self.statement.predicate_type)
        if types != (PAYLOAD_TYPE, STATEMENT_TYPE, PREDICATE_TYPE):
            raise Altered("the bundle's statement is of the wrong type")

    def check(self) -> None:
        self._envelope.check("the bundle's statement")
