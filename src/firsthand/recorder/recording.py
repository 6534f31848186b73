"""One run's place in the store, and the stages by which every run is recorded into it."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

import msgspec

from firsthand import text
from firsthand.ledger import Store, Writer
from firsthand.model.events import Event
from firsthand.model.events.reads import expanded, gathered
from firsthand.model.events.run import End, Note, Start
from firsthand.recorder import notices
from firsthand.recorder.part import Part
from firsthand.sensors import binary_output

FINDINGS_STATUS, TIMEOUT_STATUS, FAILURE_STATUS = 123, 124, 125


class Workload(Protocol):
    """What is recorded: a command that firsthand starts, or processes that it attaches to."""

    def launch(self, emit: Callable[[list[Event]], None]) -> list[Event]:
        """Returns the run's first events, from its Start. Nothing is emitted before `release`."""

    def release(self) -> None: ...

    def wait(self) -> bool:
        """Until all is emitted. False if the workload could not be started."""

    def stop(self) -> None:
        """Makes `wait` return. Safe from any thread, at any time."""

    def end(self) -> End: ...

    def close(self) -> None:
        """Always called."""


class Ending(msgspec.Struct, frozen=True):
    run: str
    status: int  # for the shell
    lines: list[str]  # for the user


class Recording:
    ledger: Writer  # from `Part.start` on

    def __init__(self, store: Store, signing_key: str = "", ran_elsewhere: bool = False) -> None:
        self.store, self.id = store, store.new_id()
        self.failure: tuple[str, str] | None = None  # End's reason and detail, if it was stopped
        self.is_whole = True  # or else it is not sealed, and reads as interrupted
        self._signing_key, self._ran_elsewhere = signing_key, ran_elsewhere
        self._workload: Workload | None = None
        self._notices: dict[notices.Notice, None] = {}

    @cached_property
    def scratch(self) -> Path:
        """Private to the run, hidden from the sandbox, and removed at the end."""
        return self.store.scratch(self.id).resolve()

    def note(self, topic: str, words: str) -> None:
        self.ledger.append(Note(topic=topic, text=words))

    def notice(self, topic: str, words: str, *, is_safeguard: bool = False) -> None:
        """For the record, and for the user just before the command starts."""
        self._notices[notices.Notice(topic, words, is_safeguard)] = None

    def stop(self, reason: str, detail: str) -> None:
        """Ends the run from any thread. The first reason given is the one recorded."""
        self.failure = self.failure or (reason, detail)
        if self._workload:
            self._workload.stop()

    def run(self, workload: Workload, parts: Sequence[Part] = ()) -> Ending:
        """From launch to seal."""

        def emit(events: list[Event]) -> None:
            for part in parts:
                part.sift(events)
            stretches = list(gathered(events))
            for part in observers:
                part.observe(expanded(stretches, part.wanted))
            self.ledger.extend(binary_output.stored(events, self.store.blobs.put))

        observers = [part for part in parts if type(part).observe is not Part.observe]
        self._workload = workload
        with contextlib.ExitStack() as stack:
            for part in parts:
                stack.callback(part.close)
            stack.callback(workload.close)
            for part in parts:
                part.prepare()
            first = workload.launch(emit)
            self.ledger = self.store.create(self.id, self._signing_key, self._ran_elsewhere)
            stack.callback(self.ledger.close)
            self._start(first, parts)
            workload.release()
            for part in parts:
                part.released()
            has_run = workload.wait()
            for part in reversed(parts):
                part.finish()
            return self._seal(workload.end(), parts, has_run)

    def _start(self, first: list[Event], parts: Sequence[Part]) -> None:
        self.ledger.on_failure(lambda error: self.stop("failure", str(error)))
        try:
            self.ledger.extend(first)
            for part in parts:
                part.start()
            self._give_notices(next(each for each in first if isinstance(each, Start)))
        except BaseException:
            # Nothing ran, so there is no run.
            self.ledger.close()
            self.store.remove(self.id)
            raise

    def _give_notices(self, start: Start) -> None:
        for each in (given := list(self._notices)):
            self.note(each.topic, each.words)
        if given:
            workspace = text.to_os(start.workspace)
            say(*notices.to_show(given, self.store.path, workspace, self.id, os.isatty(2)))

    def _seal(self, end: End, parts: Sequence[Part], has_run: bool) -> Ending:
        self.ledger.append(end)
        if self.is_whole:
            self.ledger.seal()
        self.ledger.close()
        if self.ledger.failure:
            return Ending(self.id, FAILURE_STATUS, [str(self.ledger.failure)])
        lines = [end.detail] if end.detail else []
        if has_run:
            lines += [line for part in reversed(parts) for line in part.summary()]
        has_tripped = end.reason != "failure" and any(part.fails_run() for part in parts)
        return Ending(self.id, FINDINGS_STATUS if has_tripped else end.exit_code, lines)


def say(*lines: str) -> None:
    """Tells the user. Only before the command starts or after it ends: the screen is its own."""
    with contextlib.suppress(OSError):  # the terminal may be gone
        for line in lines:
            print(f"firsthand: {text.printable(line, keep=chr(10))}", file=sys.stderr, flush=True)
