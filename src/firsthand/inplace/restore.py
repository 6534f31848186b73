"""`restore` in place: the exact rewind of the workspace to a snapshot."""

from __future__ import annotations

from collections.abc import Sequence

from firsthand.errors import FirsthandError
from firsthand.inplace.git import layout, staging
from firsthand.inplace.git.workbench import workbench
from firsthand.inplace.plan import Plan
from firsthand.inplace.present import Job, require_local
from firsthand.inplace.state import State
from firsthand.inplace.timeline import Timeline
from firsthand.model.events.files import Change, Snapshot
from firsthand.snapshots import History, trees
from firsthand.snapshots.restore import chosen
from firsthand.snapshots.trees import Entry


def restore(history: History, step: int | None, paths: Sequence[str], force: bool) -> Job:
    """`paths` are absolute. What the run did not write is a conflict, unless it is forced."""
    require_local(history, "Restore it with --to DIR.")
    workspace = history.reader.start.workspace
    tree = history.root(history.snapshot(step), workspace).id or ""

    def plan(present: State) -> Plan:
        wanted, made = State(present.trees, {workspace: tree}), Plan(present)
        for path in paths:
            if not wanted.at(path) and not present.at(path):
                raise FirsthandError(
                    f"{trees.below(path, workspace)} is neither in that snapshot nor in the "
                    "workspace",
                    "`firsthand diff RUN --json` lists the files that changed.",
                )
        steps = list(chosen(present.differences(wanted), paths))
        made.put_all((path, entry) for path, _, entry in steps)
        if not force:
            known = _Authorship(history, step, present)
            for path, now, entry in steps:
                # What a folder holds speaks for it.
                is_judged = now and not (now.folder and (entry or present.names(path)))
                if now and is_judged and not known.is_runs(path, now):
                    made.conflicts[path] = "changed by someone else"
        return made

    return Job([], plan)


class _Authorship:
    def __init__(self, history: History, step: int | None, present: State) -> None:
        workspace = history.reader.start.workspace
        self._present = present
        self._states: list[State] = []
        self._others: dict[str, int] = {}  # the first state after the target with others' changes
        target = history.snapshot(step).seq
        is_past = False
        for event in history.reader.events([Snapshot, Change]):
            if isinstance(event, Snapshot):
                self._states.append(State(present.trees, {workspace: event.trees[workspace]}))
                is_past |= event.seq == target
            elif isinstance(event, Change) and event.outside and is_past:
                self._others.setdefault(event.path, len(self._states))
        self._last_writes: set[str] = set()
        if None not in history.snapshots:
            timeline = Timeline(history.reader, [workspace])
            if timeline.has_tail:
                tail = timeline.backwards(present)[0]
                self._last_writes = tail.chosen - tail.mixed.keys()
        self._repositories = layout.Finder([present])

    def is_runs(self, path: str, now: Entry) -> bool:
        """Whether the run had it so, with no change of anyone else's since the target."""
        states = self._states[: self._others.get(path)]
        if path in self._last_writes and path not in self._others:
            return True
        if any(trees.same(now, state.at(path)) for state in reversed(states)):
            return True
        folder = self._repositories.holding(path)
        if not folder or layout.part(path[len(folder) + 1 :]) != "index":
            return False
        with workbench(folder, [self._present]) as bench:  # `git status` rewrites it
            listed = staging.listing(bench, now)
            versions = {entry.id: entry for state in states if (entry := state.at(path))}
            return listed is not None and any(
                staging.listing(bench, entry) == listed for entry in versions.values()
            )
