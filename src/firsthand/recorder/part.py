"""The stages of a run, as its parts see them."""

from collections.abc import Iterable

from firsthand.model.events import Event
from firsthand.model.events.kernel import Open
from firsthand.model.events.reads import Reads


class Part:
    """One concern of a run. Its constructor takes all that it needs, and an error there stops the
    run before anything is stored. Each stage is called on every part, in the parts' order."""

    def prepare(self) -> None:
        """Add to the plan. The ledger is not open yet."""

    def start(self) -> None:
        """The sandbox stands and the ledger is open; the command starts when all have returned."""

    def released(self) -> None:
        """The command has just been let go."""

    def sift(self, events: list[Event]) -> None:
        """Sees all of the sensor's events first, on its thread, and may take some out."""

    def wanted(self, reads: Reads) -> Iterable[Open]:
        """Which of a long stretch of opens to read it must observe. Too many do no harm."""
        return ()

    def observe(self, events: Iterable[Event]) -> None:
        """Sees the sensor's events on its thread, before the ledger does, and may fill them in."""

    def step(self, number: int) -> None:
        """The request of this step has arrived. The model's reply is held until this returns."""

    def finish(self) -> None:
        """The workload is dead and the ledger is still open. Called in reverse order."""

    def summary(self) -> list[str]:
        """Lines for the end of the run, which is sealed by now."""
        return []

    def fails_run(self) -> bool:
        """Whether `--fail-on` has tripped. Asked after the seal."""
        return False

    def close(self) -> None:
        """Release everything. Always called, whichever stages ran."""
