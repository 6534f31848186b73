"""What each process wrote to stdout and stderr, put together from its Output events."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from firsthand import text
from firsthand.model.events import Event
from firsthand.model.events.kernel import Output


@dataclass
class Written:
    incomplete: bool = False
    _stretches: list[list[str]] = field(default_factory=lambda: [[]])

    def add(self, event: Output) -> None:
        self.incomplete |= event.incomplete
        if event.skipped:
            self._stretches.append([])
        self._stretches[-1].append(event.data)

    @property
    def stretches(self) -> list[str]:
        """The head, then the tail if bytes were left out between the two."""
        # One character may have been written in two parts.
        return [text.from_bytes(text.to_bytes("".join(parts))) for parts in self._stretches]


def gather(
    events: Iterable[Event], processes: Container[int] | None = None
) -> dict[tuple[int, int], Written]:
    """By process and descriptor."""
    written: dict[tuple[int, int], Written] = {}
    for event in events:
        if isinstance(event, Output) and (processes is None or event.process in processes):
            written.setdefault((event.process, event.fd), Written()).add(event)
    return written
