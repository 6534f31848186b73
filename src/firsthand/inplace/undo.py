"""`undo`: takes back what a run, a step or a call did, and only that."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from firsthand.errors import FirsthandError
from firsthand.inplace.merge import merge
from firsthand.inplace.plan import Plan
from firsthand.inplace.present import Job, require_local, require_workspace
from firsthand.inplace.state import State
from firsthand.inplace.timeline import Timeline
from firsthand.model.events import Event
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
    require_workspace(history)
    # A reviewed run's changes reached the workspace through `apply`, perhaps in another form.
    applies = _applies(store, start.run) if first.review else []
    is_direct = not first.review or (applies and (scope.step is not None or scope.call))
    folders = [start.workspace, *first.mounts] if is_direct else first.mounts
    timelines = [Timeline(reader, folders, scope.step, scope.call, scope.call_of)]
    for each in [] if is_direct else reversed(applies):
        with store.open_id(each) as saved:
            timelines.append(Timeline(saved, [start.workspace]))

    def plan(present: State) -> Plan:
        legs = [leg for timeline in timelines for leg in timeline.backwards(present)]
        made = merge(present, legs, scope.paths, start.workspace, start.run, undoing=True)
        if timelines[0].has_tail and folders:
            made.notes.append("what the run wrote in its last moment, unrecorded: it was killed")
        if first.review and not applies:
            made.notes.append("the workspace: the run was under --review, and was not applied")
        return made

    repositories = [x for x in first.mounts if history.find(history.root(first, x), "HEAD")]
    return Job([*timelines[0].touched, *repositories], plan)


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


def _applies(store: Store, run: str) -> list[str]:
    saved = (each for each in store.runs() if not each.sensor)
    return [each.id for each in saved if each.command[1:3] == ["apply", run]]
