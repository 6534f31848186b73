"""Ends a run at the model request that would go past its limit of tokens, or of steps."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

from firsthand.model.events import Event
from firsthand.model.events.model import Prompt, Reply
from firsthand.model.events.run import Limit
from firsthand.quantities import count
from firsthand.recorder.interceptor import Interceptor
from firsthand.recorder.part import Part
from firsthand.recorder.recording import Recording

if TYPE_CHECKING:
    from firsthand.dialects import ModelRequest


class TokenLimit(Part, Interceptor):
    """A reply's size is known only at its end, so the limit refuses the request after it."""

    def __init__(self, recording: Recording, most: int) -> None:
        self._recording, self._most = recording, most
        self._used = 0

    def start(self) -> None:
        self._recording.ledger.subscribe(self._count, Reply)

    async def intercept(self, request: ModelRequest, prompt: Prompt) -> None:
        import asyncio

        await asyncio.to_thread(self._recording.ledger.flush)  # so that each reply is counted
        if self._used >= self._most:
            words = f"the limit of {self._most:,} tokens is spent: {self._used:,} were used"
            _refuse(self._recording, "tokens", words)

    def _count(self, events: list[Event]) -> None:
        self._used += sum(e.input_tokens + e.output_tokens for e in events if type(e) is Reply)


class StepLimit(Interceptor):
    def __init__(self, recording: Recording, first: int, most: int) -> None:
        self._recording, self._first, self._most = recording, first, most

    async def intercept(self, request: ModelRequest, prompt: Prompt) -> None:
        if prompt.step >= self._first + self._most:
            words = f"the limit of {count(self._most, 'step')} is reached"
            _refuse(self._recording, "steps", words)


def _refuse(recording: Recording, limit: str, words: str) -> NoReturn:
    if not recording.failure:
        recording.ledger.post([Limit(limit=limit)])
        recording.stop("limit", words)
    raise PermissionError(words)
