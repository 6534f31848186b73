"""Where an attached run's model traffic comes from."""

from __future__ import annotations

from typing import TYPE_CHECKING

from firsthand.gateway.http.copies import Copy
from firsthand.model.events import Event

if TYPE_CHECKING:
    from firsthand.sensors.ebpf.helper import Helper


class Source:
    """This one has none."""

    words = "No model traffic could be seen, so commands can't be matched to tool calls."
    # How late it may tell of a call. The kernel's events wait that long, to follow it in the run.
    lag_ns = 0
    hearsay = False

    def start(self, helper: Helper) -> None:
        """The sensor is watching by now, and this holds its programs."""

    def see(self, event: Event) -> None:
        """Gets each of the kernel's events as it comes."""

    def read(self, last: bool) -> list[Event | Copy]:
        """What has come since the call before, in order and with its times. It never waits."""
        return []

    def close(self) -> None:
        """Always called."""
