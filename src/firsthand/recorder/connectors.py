"""The part that names the connectors that the user's account has, and that the run went without."""

from firsthand.agents.profile import Connectors
from firsthand.model.events import Event
from firsthand.model.events.network import Request, Response
from firsthand.recorder.part import Part
from firsthand.recorder.recording import Recording

_MOST_NAMED, _LONGEST_NAME, _LARGEST_LISTING = 8, 40, 1 << 20


class ConnectorsOff(Part):
    def __init__(self, recording: Recording, connectors: Connectors) -> None:
        self._recording, self._connectors = recording, connectors
        self._asked = 0  # the last exchange in which the agent asked for its list
        self._listing = ""

    def start(self) -> None:
        self._recording.ledger.subscribe(self._see, Request, Response)

    def _see(self, events: list[Event]) -> None:
        for event in events:
            if type(event) is Request:
                if event.model and event.target.partition("?")[0] == self._connectors.listing:
                    self._asked = event.exchange
            elif type(event) is Response and event.exchange == self._asked and event.status == 200:
                self._listing = (
                    event.body if event.body and event.length <= _LARGEST_LISTING else ""
                )

    def summary(self) -> list[str]:
        blobs, connectors = self._recording.store.blobs, self._connectors
        names = connectors.names(blobs.get(self._listing)) if self._listing else []
        if not names:
            return []
        shown = ["".join(filter(str.isprintable, name[:_LONGEST_NAME])) for name in names]
        more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
        listed = ", ".join(shown[:_MOST_NAMED]) + more
        return [f"your {connectors.title} were off ({listed}); --connectors turns them on"]
