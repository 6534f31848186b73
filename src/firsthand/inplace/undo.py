"""`undo`: takes back what a run, a step or a call did, and only that."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from firsthand.errors import FirsthandError
from firsthand.events import Event
from firsthand.inplace.merge import merge
from firsthand.inplace.plan import Plan
from firsthand.inplace.present import Job, require_local
from firsthand.inplace.state import State
from firsthand.inplace.timeline import Timeline
from firsthand.snapshots import History

if TYPE_CHECKING:
    from firsthand.ledger import Store


@dataclass(frozen=True)
class Scope:
    """`paths` are absolute. `call_of` names the call behind an event, and goes with a `call`."""

    step: int | None = None
    call: str | None = None
    call_of: Callable[[Event], str | None] = lambda event: None
    paths: Sequence[str] = ()


def undo(store: Store, history: History, scope: Scope) -> Job:
    reader, start = history.reader, history.reader.start
    require_local(history, "`firsthand diff BUNDLE --exact | git apply -R` takes it back here.")
    first = history.snapshot(0)
    _check(history, scope)
    folders = [start.workspace, *first.mounts]
    if first.review and not _was_applied(store, start.run):
        folders = first.mounts
    timeline = Timeline(reader, folders, scope.step, scope.call, scope.call_of)

    def plan(present: State) -> Plan:
        legs = timeline.backwards(present)
        made = merge(present, legs, scope.paths, start.workspace, start.run, undoing=True)
        if timeline.has_tail:
            made.notes.append(
                "whatever the run wrote in its last moment, unrecorded: it was killed"
            )
        if start.workspace not in folders:
            made.notes.append("the workspace: the run was under --review, and was not applied")
        return made

    return Job(timeline.touched, plan)


def _check(history: History, scope: Scope) -> None:
    start = history.reader.start
    if start.parent:
        raise FirsthandError(
            f"run {start.run} is a fork, which worked on a copy, so there is nothing to undo",
            f"`firsthand undo {start.parent}` takes back the run that it was forked from.",
        )
    if scope.step is not None:
        history.snapshot(scope.step)
    if history.reader.is_live():
        is_over = scope.step is not None and scope.step < (history.latest.step or 0)
        if not is_over:
            raise FirsthandError(
                f"run {start.run} is still running",
                "Undo it once it has ended, or undo a step that is over, with --step N.",
            )
    elif not start.sensor and None not in history.snapshots:
        raise FirsthandError(
            f"`{' '.join(start.command[:3])}` was killed before it had finished",
            f"Type it again to finish. `firsthand restore {start.run} --step 0 --force` makes the "
            "workspace as it was before.",
        )


def _was_applied(store: Store, run: str) -> bool:
    return any(each.command[1:3] == ["apply", run] for each in store.runs() if not each.sensor)
