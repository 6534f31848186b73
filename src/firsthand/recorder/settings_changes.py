"""Records what changed in settings files, so that a copy without their content finds the same."""

from __future__ import annotations

from typing import TYPE_CHECKING

from firsthand.model.events import Event
from firsthand.model.events.files import Change
from firsthand.recorder.part import Part
from firsthand.recorder.recording import Recording

if TYPE_CHECKING:
    from firsthand.audit.facts.places import Places


class SettingsChanges(Part):
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._places: Places | None = None

    def start(self) -> None:
        self._recording.ledger.subscribe(self._describe, Change)

    def finish(self) -> None:
        self._recording.ledger.flush()  # or what the last changes lead to would follow the end

    def _describe(self, events: list[Event]) -> None:
        if changes := [event for event in events if type(event) is Change]:
            from firsthand.audit.facts import settings
            from firsthand.audit.facts.places import Places
            from firsthand.audit.knowledge import protected_files

            recording = self._recording
            if self._places is None:
                with recording.store.open_id(recording.id) as reader:
                    self._places = Places(reader.start)
            blobs = recording.store.blobs

            def content(blob: str | None) -> bytes | None:
                is_held = blob and blobs.has(blob) and blobs.size(blob) <= settings.LARGEST
                return blobs.get(blob) if blob and is_held else None

            described = [
                settings.describe(guard, change, content)
                for change in changes
                if not change.folder
                and (guard := protected_files.guard_at(self._places, change.path))
            ]
            recording.ledger.extend(filter(None, described))
