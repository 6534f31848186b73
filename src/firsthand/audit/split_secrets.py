"""Redacts Output events by what stands around them, since a secret may be written in pieces."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

from msgspec import structs

from firsthand.model.events import Event
from firsthand.model.events.kernel import Exit, Output
from firsthand.secrets import Redactor, names

Span = tuple[int, int, str]  # within one event's data, with the mark to show there

_CONTEXT = 2 * names.LONGEST  # characters: the longest secret, in hex
_MAX_BUFFERED, _EVENT_COST = 2**24, 200
_MAX_STREAMS = 256  # that keep their context; the others have been silent the longest


class Joined:
    """For events that are all there: it looks both ways."""

    def __init__(self, events: Iterable[Event], redactor: Redactor) -> None:
        self._spans: dict[int, set[Span]] = {}
        streams: dict[tuple[int, int], list[Output]] = {}
        buffered = 0
        for event in events:
            if not isinstance(event, Output):
                continue
            key = event.process, event.fd
            streams[key] = streams.pop(key, [])
            streams[key].append(event)
            if (buffered := buffered + len(event.data) + _EVENT_COST) > _MAX_BUFFERED:
                self._search(streams.values(), redactor)
                recent = list(streams.items())[-_MAX_STREAMS:]
                streams, buffered = {key: _last(pieces) for key, pieces in recent}, 0
        self._search(streams.values(), redactor)

    def _search(self, streams: Iterable[list[Output]], redactor: Redactor) -> None:
        for pieces in streams:
            for seq, span in _spans(pieces, redactor) if len(pieces) > 1 else ():
                self._spans.setdefault(seq, set()).add(span)

    def shown(self, event: Output) -> Output:
        return _hidden(event, self._spans.get(event.seq, ()))


def as_they_come(events: Iterable[Event], redactor: Redactor) -> Iterator[Event]:
    """For a live run: output that stops within a word waits until the word or its writer ends."""
    before: dict[tuple[int, int], list[Output]] = {}
    waiting: dict[tuple[int, int], list[Output]] = {}

    def release(key: tuple[int, int]) -> Iterator[Output]:
        held = waiting.pop(key)
        pieces = before.pop(key, []) + held
        spans: dict[int, list[Span]] = {}
        for seq, span in _spans(pieces, redactor):
            spans.setdefault(seq, []).append(span)
        before[key] = _last(pieces)
        if len(before) > _MAX_STREAMS:
            del before[next(iter(before))]
        return (_hidden(event, spans.get(event.seq, ())) for event in held)

    for event in events:
        if isinstance(event, Output):
            key = event.process, event.fd
            waiting.setdefault(key, []).append(event)
            if event.data[-1:].isspace() or not event.data or len(waiting[key]) > _CONTEXT:
                yield from release(key)
            continue
        if event.kind in ("exit", "end"):
            for key, held in list(waiting.items()):
                if not isinstance(event, Exit) or held[-1].pid == event.pid:
                    yield from release(key)
        yield event
    for key in list(waiting):
        yield from release(key)


def _spans(pieces: list[Output], redactor: Redactor) -> Iterator[tuple[int, Span]]:
    starts = [0, *accumulate(len(piece.data) for piece in pieces)]
    first = 0
    whole = "".join(piece.data for piece in pieces)
    for found in redactor.find(whole):
        if redactor.text(secret := whole[found.start : found.end]) == secret and found.known:
            continue  # in a bundle, a secret's value is its own mark
        while starts[first + 1] <= found.start:
            first += 1
        at = first
        while starts[at] < found.end:
            start, end = max(found.start, starts[at]), min(found.end, starts[at + 1])
            if start < end:
                yield pieces[at].seq, (start - starts[at], end - starts[at], found.mark)
            at += 1


def _last(pieces: list[Output]) -> list[Output]:
    at, size = len(pieces), 0
    while at and size < _CONTEXT:
        at -= 1
        size += len(pieces[at].data)
    return pieces[at:]


def _hidden(event: Output, spans: Iterable[Span]) -> Output:
    parts, at = [], 0
    for start, end, mark in sorted(spans):
        if start >= at:
            parts += [event.data[at:start], mark]
        at = max(at, end)
    return structs.replace(event, data="".join([*parts, event.data[at:]])) if parts else event
