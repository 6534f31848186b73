"""Records what the run did with git and what of the user's is gone, once it is over."""

from firsthand.errors import FirsthandError
from firsthand.model.events import Event
from firsthand.model.events.files import Change
from firsthand.model.events.network import Request
from firsthand.model.events.run import Gap
from firsthand.recorder.files import Files
from firsthand.recorder.part import Part
from firsthand.recorder.recording import Recording


class Survey(Part):
    def __init__(self, recording: Recording, files: Files) -> None:
        self._recording, self._files = recording, files
        self._is_needed = False

    def start(self) -> None:
        self._recording.ledger.subscribe(self._see, Change, Request)

    def _see(self, events: list[Event]) -> None:
        self._is_needed = self._is_needed or any(
            (
                type(event) is Change
                and (event.before_mode or event.path.endswith("/HEAD") or "/refs/" in event.path)
            )
            or (type(event) is Request and event.target.endswith("/git-receive-pack"))
            for event in events
        )

    def finish(self) -> None:
        recording = self._recording
        recording.ledger.flush()
        if not self._is_needed or recording.ledger.failure:
            return
        from firsthand.snapshots.survey import survey

        found: list[Event] = []
        try:
            with recording.store.open_id(recording.id) as reader:
                for event in survey(recording.store, reader, self._files.on_host):
                    found.append(event)
        except Exception as fault:  # the record is whole without it, so the run is still sealed
            why = fault if isinstance(fault, FirsthandError) else type(fault).__name__
            found.append(Gap(source="survey", count=1, reason=f"lost work may be missed: {why}"))
        recording.ledger.extend(found)
