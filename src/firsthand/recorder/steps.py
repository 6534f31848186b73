"""Opens each step on a thread, so that its snapshot is taken while the model thinks."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from firsthand.recorder.part import Part
from firsthand.recorder.recording import Recording

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor


class Steps(Part):
    def __init__(self, recording: Recording, at_step: Callable[[int], None]) -> None:
        self._recording, self._at_step = recording, at_step
        self._thread: ThreadPoolExecutor | None = None
        self._opening: Future[None] | None = None

    def open(self, number: int) -> None:
        """Returns at once."""
        from concurrent.futures import ThreadPoolExecutor

        self._thread = self._thread or ThreadPoolExecutor(1, "firsthand-step")
        self._opening = self._thread.submit(self._open, number)

    async def opened(self) -> None:
        import asyncio

        if self._opening and not self._opening.done():
            # Shielded: an agent that hangs up must not cancel the snapshot.
            await asyncio.shield(asyncio.wrap_future(self._opening))

    def join(self) -> None:
        """Once the workload is dead."""
        if self._opening:
            self._opening.result()

    def finish(self) -> None:
        if self._thread:
            self._thread.shutdown()

    def close(self) -> None:
        if self._thread:
            self._thread.shutdown(wait=False, cancel_futures=True)

    def _open(self, number: int) -> None:
        try:
            self._at_step(number)
        except Exception as error:
            self._recording.stop("failure", f"step {number} could not be recorded: {error}")
