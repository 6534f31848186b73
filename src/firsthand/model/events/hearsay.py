"""What a run that firsthand did not launch is set against: a transcript, and commits."""

from typing import ClassVar, Literal

import msgspec

from firsthand.model.events.base import Event


class Transcript(Event, tag="transcript", kw_only=True):
    """A file that the conversation was read from. The file itself is not kept."""

    PRIVATE: ClassVar[tuple[str, ...]] = ("sha256",)

    path: str
    length: int
    sha256: str = ""


class Range(Event, tag="range", kw_only=True):
    """The commits that a transcript is set against. Their files follow."""

    range: str  # as the user typed it
    top: str  # the repository's folder, as the agent saw it
    commits: int
    ignored: list[str] = msgspec.field(default_factory=list)  # edited by calls, and not for git


class Committed(Event, tag="committed", kw_only=True):
    """One file of one commit. A merge has only those that differ from all of its parents."""

    PRIVATE: ClassVar[tuple[str, ...]] = ("added",)

    commit: str
    path: str
    change: Literal["added", "modified", "deleted"]
    # The lines that it did not have before, stripped. None are kept of a secret or binary file.
    added: list[str] = msgspec.field(default_factory=list)
