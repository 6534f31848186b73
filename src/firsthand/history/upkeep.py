"""Indexes a run as it ends, so that the next question about all runs need not open it."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from firsthand.errors import FirsthandError
from firsthand.history.index import PLACE, Source
from firsthand.history.rows import ROW
from firsthand.history.touches import CHANGED, SEEN
from firsthand.history.writes import is_derived
from firsthand.history.written import WRITTEN
from firsthand.ledger.cache import code_fingerprint

if TYPE_CHECKING:
    from firsthand.audit.findings import Examiner
    from firsthand.audit.story.model import Finding
    from firsthand.ledger import Store

# Past these, the user would wait for the shell's prompt, so the work is left to the first question.
_MOST_EVENTS = 200_000
_EVENTS_A_SECOND = 1000  # of the run, so that the wait is about a hundredth of it
_MOST_FILES = 300


def prepare() -> None:
    """What can be done while the run goes on, and not while the user waits."""
    import firsthand.history.authorship  # noqa: F401

    code_fingerprint()


def keep(store: Store, run: str, examiner: Examiner, findings: list[Finding]) -> None:
    """With what the recorder has worked out already."""
    with suppress(OSError, FirsthandError), store.open_id(run) as reader:
        source, kept = Source(store, reader, is_fresh=True), store.cache(run)
        source.story, source.examiner, source.judged = examiner.case.story, examiner, findings
        PLACE.keep(source, kept)
        ROW.keep(source, kept)
        seconds = 1 + (source.story.last_ns - source.info.started_ns) / 1e9
        if source.info.events <= min(_MOST_EVENTS, _EVENTS_A_SECOND * seconds):
            SEEN.keep(source, kept)
            paths = CHANGED.keep(source, kept).split("\0")
            if (
                sum(not is_derived(path.removeprefix(source.info.workspace)) for path in paths)
                <= _MOST_FILES
            ):
                WRITTEN.keep(source, kept)
