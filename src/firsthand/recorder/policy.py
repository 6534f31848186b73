"""The part that puts a run under its policy files. With none, it does and imports nothing."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from firsthand.errors import FirsthandError
from firsthand.model.events import Event
from firsthand.policy import locations
from firsthand.recorder.recording import Part, Recording

if TYPE_CHECKING:
    from firsthand.recorder.enforcement import Enforcement


class Policy(Part):
    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        options = recording.options
        self._enforcement: Enforcement | None = None
        # Whoever could write there could trust a file, or loosen the user's own.
        if os.path.isdir(folder := locations.user_folder(os.environ)):
            recording.plan.hidden.append(os.path.realpath(folder))
        files = self.files()
        if options.domain and not files:
            raise FirsthandError("--domain needs a policy file", "Name one with --policy.")
        if files or options.tokens:
            from firsthand.recorder.enforcement import Enforcement

            self._enforcement = Enforcement(recording, files)

    def files(self) -> list[tuple[str, str]]:
        """The layers, highest first, each with its file."""
        options = self.recording.options
        return locations.present(options.workspace, os.environ, options.policy)

    def prepare(self) -> None:
        if self._enforcement:
            self._enforcement.prepare()

    def start(self) -> None:
        if self._enforcement:
            self._enforcement.start()

    def released(self) -> None:
        if self._enforcement:
            self._enforcement.released()

    def observe(self, events: list[Event]) -> None:
        if self._enforcement:
            self._enforcement.observe(events)

    def finish(self) -> None:
        if self._enforcement:
            self._enforcement.finish()

    def summary(self) -> list[str]:
        return self._enforcement.summary() if self._enforcement else []
