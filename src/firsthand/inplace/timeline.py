"""A run's changes from one snapshot to the next, and which of them are to be carried over."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from firsthand import text
from firsthand.inplace.state import State, Trees, parents
from firsthand.model.events import Event
from firsthand.model.events.files import Change, Snapshot
from firsthand.model.events.kernel import Act, Chmod, Link, Mkdir, Open, Rename, Truncate, Unlink
from firsthand.model.events.run import Gap
from firsthand.snapshots.trees import Difference, Entry
from firsthand.snapshots.writers import Acts

if TYPE_CHECKING:
    from firsthand.ledger import Reader

_WRITES: list[type[Event]] = [Open, Rename, Unlink, Link, Mkdir, Chmod, Truncate]
_DYING_NS = 2_000_000_000  # how long after its last event a killed run may have written


@dataclass
class Leg:
    """One stretch of a merge: what differs between `base` and `goal`, at the paths in `chosen`."""

    base: State
    goal: State
    differences: list[Difference[Entry]]  # from the base to the goal, chosen or not
    chosen: set[str]
    # Chosen paths whose change is partly someone else's, with no snapshot between, and why.
    mixed: dict[str, str] = field(default_factory=dict)
    renames: Counter[str] | None = None  # how often the chosen acts renamed onto each path

    @classmethod
    def whole(cls, base: State, goal: State) -> Leg:
        differences = list(base.differences(goal))
        return cls(base, goal, differences, {each.path for each in differences})


@dataclass
class _Window:
    """The acts since the latest step's snapshot."""

    chosen: Acts = field(default_factory=Acts)
    others: Acts = field(default_factory=Acts)  # those of other calls
    renames: Counter[str] = field(default_factory=Counter)


class Timeline:
    """`call_of` names the call behind an event. It is needed only with a `call`."""

    def __init__(
        self,
        reader: Reader,
        folders: Sequence[str],
        step: int | None = None,
        call: str | None = None,
        call_of: Callable[[Event], str | None] = lambda event: None,
    ) -> None:
        self.trees = Trees(reader.blobs)
        self._reader, self._folders = reader, folders
        self._step, self._call, self._call_of = step, call, call_of
        self._legs: list[Leg] = []
        self._window = _Window()
        self._overwritten: set[str] = set()  # edited by the user, then by the run, in this step
        self._sensed = bool(reader.start.sensor)
        self._latest: Snapshot | None = None
        info = reader.info
        self._ended_ns = info.ended_ns or 0
        self._is_cut = info.status == "interrupted"
        self._read()

    @property
    def touched(self) -> list[str]:
        """The folders in which anything may be chosen."""
        roots = {leg.base.root_of(path) for leg in self._legs for path in leg.chosen}
        return [folder for folder in self._folders if folder in roots or self.has_tail]

    @property
    def has_tail(self) -> bool:
        """Whether the run was killed, and may have changed files after its last snapshot."""
        step = self._latest.step if self._latest else None
        return self._is_cut and step is not None and self._step in (None, step or 1)

    def backwards(self, present: State) -> list[Leg]:
        """The latest first. Each leads from a snapshot to the one before it."""
        return [*self._tail(present), *reversed(self._legs)]

    def _read(self) -> None:
        kinds = _WRITES if self._call or self._is_cut else [Rename]
        changes: dict[str, Change] = {}
        for event in self._reader.events([Snapshot, Change, Gap, *kinds]):
            if isinstance(event, Change):
                if (earlier := changes.get(event.path)) and earlier.outside and not event.outside:
                    self._overwritten.add(event.path)
                changes[event.path] = event
            elif isinstance(event, Gap):
                self._sensed = False
            elif isinstance(event, Snapshot):
                if self._latest:
                    self._legs.append(self._leg(self._latest, event, changes))
                    if event.step != self._latest.step:  # or else it is a correction
                        self._window = _Window()
                self._latest, changes, self._overwritten = event, {}, set()
            elif isinstance(event, Act):
                self._observe(event)

    def _observe(self, act: Act) -> None:
        if act.errno or act.denied or (type(act) is Open and act.access == "read"):
            return
        call = self._call_of(act) if self._call else None
        if call != self._call and call is None:
            return  # the agent's own
        acts = self._window.chosen if call == self._call else self._window.others
        acts.paths[getattr(act, "path", "")] = act
        if isinstance(act, Rename):
            acts.paths[act.to] = acts.moves[act.to] = acts.moves[act.path] = act
            self._window.renames[act.to] += call == self._call

    def _state(self, snapshot: Snapshot) -> State:
        return State(self.trees, {folder: snapshot.trees[folder] for folder in self._folders})

    def _leg(self, before: Snapshot, after: Snapshot, changes: dict[str, Change]) -> Leg:
        def is_chosen(path: str) -> bool:
            change = changes.get(path)
            if not change or change.outside or self._step not in (None, change.step):
                return False
            if not self._call or self._call_of(change) == self._call:
                return True
            return not change.late and bool(self._window.chosen.behind(path))

        base, goal = self._state(after), self._state(before)
        found = {each.path: each for each in base.differences(goal)}
        for path in self._overwritten:  # the user's version is in no tree
            blob, mode = changes[path].before, changes[path].before_mode
            if blob and base.root_of(path):
                mine = Entry("", mode, self.trees.blobs.size(blob), 0, blob, "")
                found[path] = Difference(path, base.at(path), mine)
        return self._chosen(base, goal, list(found.values()), is_chosen, set(changes))

    def _tail(self, present: State) -> Iterator[Leg]:
        if self._latest and self.has_tail:
            acts, goal = self._window.chosen, self._state(self._latest)
            found = list(present.differences(goal))
            leg = self._chosen(present, goal, found, lambda path: bool(acts.behind(path)))
            for path, now, _ in leg.differences:
                if path in leg.chosen and now and not now.folder:
                    with suppress(OSError):
                        if os.lstat(text.to_os(path)).st_ctime_ns > self._ended_ns + _DYING_NS:
                            leg.mixed[path] = (
                                "the run was killed after writing it; it changed since"
                            )
            yield leg

    def _chosen(
        self,
        base: State,
        goal: State,
        differences: list[Difference[Entry]],
        is_chosen: Callable[[str], bool],
        judged: set[str] | None = None,
    ) -> Leg:
        chosen = {path for path, _, _ in differences if is_chosen(path)}
        mixed = {
            path: "another call of the same step wrote it too"
            for path, was, wanted in differences
            if path in chosen and self._window.others.behind(path)
            if not all(entry.folder for entry in (was, wanted) if entry)
        }
        # A folder that came or went with its files has no Change of its own.
        implied = {folder for path in chosen for folder in parents(path)} - (judged or set())
        chosen |= {path for path, _, _ in differences if path in implied}
        renames = self._window.renames if self._sensed else None
        return Leg(base, goal, differences, chosen, mixed, renames)
