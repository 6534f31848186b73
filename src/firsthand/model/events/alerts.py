"""What the recorder tells readers, so that redaction and findings follow from the ledger alone."""

from typing import ClassVar

from firsthand.model.events.base import Event


class Secret(Event, tag="secret", kw_only=True):
    """A secret that a file holds. One from a secret file or from settings is recorded ahead of the
    act that reads the file; one from source code may follow it. One with no path was seen in a
    command line or an output."""

    PRIVATE: ClassVar[tuple[str, ...]] = ("value",)

    path: str
    name: str
    value: str = ""
    cautious: bool = False  # it is masked, but no finding rests on it
    link: str = ""  # the path of a file for secrets, which leads to this one


class Acceptance(Event, tag="acceptance", kw_only=True):
    """An exception made with `firsthand accept`, in force when the run started."""

    finding: str  # its kind
    subject: str
    detail: str = ""  # which of several things about the subject, such as a key in a settings file
    severity: str  # the gravest that it covers
    reason: str
    user: str = ""
    run: str = ""  # in which it was accepted
    accepted_ns: int = 0
