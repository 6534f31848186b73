"""What each process wrote to stdout and stderr, put together from its Output events."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from itertools import groupby

from msgspec import structs

from firsthand import text
from firsthand.ledger import Blobs
from firsthand.model.events import Event
from firsthand.model.events.kernel import Output
from firsthand.quantities import format_size

_STRAY = 1024  # bytes between two stretches of binary data that merely happen to be readable


@dataclass
class Written:
    incomplete: bool = False
    _stretches: list[list[str | int]] = field(default_factory=lambda: [[]])

    def add(self, event: Output) -> None:
        self.incomplete |= event.incomplete
        if event.skipped:
            self._stretches.append([])
        self._stretches[-1].append(event.length if event.binary else event.data)

    @property
    def stretches(self) -> list[str]:
        """The head, then the tail if bytes were left out between the two."""
        return list(map(_joined, self._stretches))


def _joined(parts: list[str | int]) -> str:
    """A number is the length of some binary data, which is shown by its size alone."""
    joined: list[bytes | int] = []
    for kind, some in groupby(parts, type):
        if kind is str:  # one character may have been written in two parts
            joined.append(text.to_bytes("".join(map(str, some))))
            continue
        length = sum(map(int, some))
        match joined[-2:]:
            case [int(before), bytes(between)] if len(between) < _STRAY and not _is_text(between):
                joined[-2:] = [before + len(between) + length]
            case _:
                joined.append(length)
    return "".join(
        f"[{format_size(each)} of binary data]" if isinstance(each, int) else text.from_bytes(each)
        for each in joined
    )


def _is_text(data: bytes) -> bool:
    return len(data) > 8 and data.decode(errors="ignore").encode() == data


def spelt_out(event: Output, blobs: Blobs) -> Output:
    """With its binary data as text, unless a bundle was made without it."""
    if not event.binary or not blobs.packed(event.binary):
        return event
    return structs.replace(
        event, data=text.from_bytes(blobs.get(event.binary)), binary=None, length=0
    )


def gather(
    events: Iterable[Event], processes: Container[int] | None = None
) -> dict[tuple[int, int], Written]:
    """By process and descriptor."""
    written: dict[tuple[int, int], Written] = {}
    for event in events:
        if isinstance(event, Output) and (processes is None or event.process in processes):
            written.setdefault((event.process, event.fd), Written()).add(event)
    return written
