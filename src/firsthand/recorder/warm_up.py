"""Loads what the end of a run will need while the run goes on, and not while the user waits."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from firsthand.audit.findings import Lookout

_SHORT, _LONG = 0.1, 3  # seconds. A short run loads only what its end turns out to need
_MOST_REHEARSED = 20_000  # events


class WarmUp:
    def __init__(self, lookout: Lookout) -> None:
        self._lookout, self._began = lookout, time.monotonic()
        self._priced, self._is_long = 0, False
        self.patience: float | None = _SHORT  # until `go_on` has work without further events

    def go_on(self) -> None:
        """Once the lookout has been fed."""
        story, age = self._lookout.story, time.monotonic() - self._began
        if self.patience and age > _SHORT:
            self.patience = None
            import firsthand.audit.receipt.compute
            import firsthand.audit.receipt.ending
            from firsthand.history import upkeep

            upkeep.prepare()
        if story.usage:
            import firsthand.audit.claims.verdicts  # noqa: F401
            from firsthand.audit.cost import price_ahead

            self._priced = price_ahead(story, self._priced)
        if not self._is_long and (self._priced > 2 or age > _LONG):
            self._is_long = True
            self._rehearse()

    def _rehearse(self) -> None:
        import firsthand.audit.dependencies
        import firsthand.snapshots.changed
        import firsthand.snapshots.diff
        import firsthand.snapshots.survey  # noqa: F401
        from firsthand.secrets import public_rules

        public_rules.prepare()
        if self._lookout.story.events < _MOST_REHEARSED:
            self._lookout.examiner.findings()
