"""Sorts processes and acts under their owners, with repeats folded and long lists cut short."""

import os
from collections.abc import Iterable

from firsthand.audit.knowledge.rebuildable import DEPENDENCY_FOLDERS
from firsthand.audit.story.model import Act, Changed, Owner, Process, Step, Story, Verb, Work
from firsthand.model.events import Event, kernel, network
from firsthand.model.events.files import Change

MAX_LISTED = 200  # of one verb, for one owner
# Linux's value on x86-64 and on aarch64; a run may be read on any system.
_O_DIRECTORY = {"x86_64": 0o200000, "aarch64": 0o40000}
_O_PATH = 0o10000000  # a handle on the name, which can't be read from
_ENOSYS = 38  # how the filter answers a harmless probe for a feature
_EINPROGRESS = 115  # how a connection begins that is not waited for
_FILLED = DEPENDENCY_FOLDERS | {".git"}
_NOT_FILES = ("/dev/", "/proc/", "/sys/", "/memfd:", "pipe:", "socket:")
_NESTED_SANDBOX = ("/newroot/", "/oldroot/")  # where bubblewrap puts its mounts together


class ActSorter:
    def __init__(self, story: Story) -> None:
        self.story = story
        start = story.start
        installed = [each.path for each in start.visible if each.reason in ("system", "toolchain")]
        mounts = [each.path for each in start.visible if each.reason == "mount"]
        self._workspace = start.workspace.rstrip("/") + "/"
        self._installed = tuple(path.rstrip("/") + "/" for path in installed)
        # Reads anywhere else are of the system, and are left out.
        self.personal = tuple(path.rstrip("/") for path in (start.workspace, start.home, *mounts))
        machine = start.where.get("machine", "x86_64")
        self._folder = _O_DIRECTORY.get(machine, getattr(os, "O_DIRECTORY", 0))
        self._listed: dict[tuple[int, Verb], dict[str, Act]] = {}
        self._homes: dict[int, Work] = {}  # of processes that no call owned when they started

    def step(self, number: int) -> Step:
        story = self.story
        if number <= 0 or not story.steps:
            return story.startup or story.steps[0]
        if story.steps[-1].step <= number:
            return story.steps[-1]
        return next((step for step in reversed(story.steps) if step.step <= number), story.steps[0])

    def work(self, owner: Owner | None, step: int) -> Work:
        if owner and owner.call:
            return self.story.calls[owner.call].work
        found = self.step(step)
        kind = owner and owner.kind
        return found.agent if kind == "agent" else found.user if kind == "user" else found.nobody

    def process(self, process: Process) -> None:
        work = self.work(process.owner, process.step)
        work.processes.append(process.id)
        if process.owner.certainty != "certain" or not process.owner.call:
            self._homes[process.id] = work

    def move(self, processes: list[Process]) -> None:
        """Take these, with what they have done so far, to the owners that they now have."""
        for process in processes:
            old, new = self._homes.get(process.id), self.work(process.owner, process.step)
            if old is None or old is new:
                continue
            self._homes[process.id] = new
            old.processes.remove(process.id)
            new.processes.append(process.id)
            new.processes.sort()
            for act in [act for act in old.acts if act.process == process.id]:
                old.acts.remove(act)
                del self._listed[id(old), act.verb][act.target]
                self._add(new, act)

    def act(self, event: Event, owner: Owner | None) -> None:
        for act in self._acts(event):
            on_call = owner is not None and owner.call
            self._add(self.work(owner, 0 if on_call else self.story.step_at(event.time_ns)), act)

    def reads(self, opens: list[kernel.Open], owners: dict[int, Owner], step: int) -> None:
        """As `act` for each. They are opens to read, of `personal` paths, that worked."""
        works = {process: self.work(owner, step) for process, owner in owners.items()}
        lists = {
            process: self._listed.setdefault((id(work), "read"), {})
            for process, work in works.items()
        }
        not_content, workspace = self._folder | _O_PATH, self._workspace
        unseen = _NOT_FILES + _NESTED_SANDBOX
        for event in opens:
            path = event.path
            if event.flags & not_content or path.startswith(unseen):
                continue
            if not path.startswith(workspace) and path.startswith(self._installed):
                continue
            listed = lists[event.process]
            if known := listed.get(path):
                known.count += 1
            elif len(listed) >= MAX_LISTED and (
                len(listed) >= 2 * MAX_LISTED or "/node_modules/" in path[len(workspace) - 1 :]
            ):
                unlisted = works[event.process].unlisted
                unlisted["read"] = unlisted.get("read", 0) + 1
            else:
                self._add(works[event.process], Act("read", path, event.process, event.seq, 1, ""))

    def under(self, process: int, events: Iterable[Event]) -> Work:
        """All that this process and its descendants did, whoever owns it."""
        family = {each.id for each in self.story.family(process)}
        work = Work(processes=sorted(family))
        for event in events:
            if isinstance(event, Change) and event.process in family:
                self._change(work, event)
            elif event.process in family:
                for act in self._acts(event):
                    self._add(work, act)
        return work

    def change(self, event: Change, owner: Owner | None) -> None:
        step = self.story.step_of(event)
        is_unseen = event.outside and not event.process
        work = self.step(step).outside if is_unseen else self.work(owner, step)
        inside = event.path.startswith(self._workspace)
        if not inside and owner and owner.kind == "agent" and self.story.has_model:
            return  # its transcripts and caches
        self._change(work, event)

    def _change(self, work: Work, event: Change) -> None:
        if self._has_room(len(work.changes), event.path):
            blobs = event.before, event.after
            work.changes.append(Changed(event.path, event.change, event.process, event.seq, *blobs))
        else:
            where = "changed" if event.path.startswith(self._workspace) else "changed elsewhere"
            work.unlisted[where] = work.unlisted.get(where, 0) + 1

    def _has_room(self, listed: int, path: str) -> bool:
        """A package manager's thousands must not crowd out the one source file."""
        return listed < MAX_LISTED or (listed < 2 * MAX_LISTED and is_source(path, self._workspace))

    def _add(self, work: Work, act: Act) -> None:
        if act.verb == "contacted":  # its name was looked up before the user allowed it
            refused = self._listed.get((id(work), "refused"), {})
            if lookup := refused.pop(act.target.rpartition(":")[0], None):
                work.acts.remove(lookup)
        listed = self._listed.setdefault((id(work), act.verb), {})
        if known := listed.get(act.target):
            known.count += act.count
        elif self._has_room(len(listed), act.target):
            listed[act.target] = act
            work.acts.append(act)
        else:
            work.unlisted[act.verb] = work.unlisted.get(act.verb, 0) + act.count

    def _acts(self, event: Event) -> list[Act]:
        return [
            Act(verb, target, event.process, event.seq, 1, event.denied)
            for verb, target in self._effects(event)
            if not target.startswith(_NESTED_SANDBOX)
        ]

    def _effects(self, event: Event) -> list[tuple[Verb, str]]:
        if event.denied:
            # The gateway's record of a refused connection repeats the sensor's and the lookup.
            is_echo = isinstance(event, kernel.Connect) and event.protocol != "unix"
            is_probe = isinstance(event, kernel.Syscall) and event.errno == _ENOSYS
            is_echo |= event.kind == "response"
            return [] if is_echo or is_probe else [("refused", target_of(event))]
        if isinstance(event, kernel.Act) and event.errno not in (0, _EINPROGRESS):
            return []
        match event:
            case kernel.Open(path=path) if not path.startswith(_NOT_FILES):
                if event.access == "write":
                    return [("wrote", path)]
                installed = path.startswith(self._installed) and not path.startswith(
                    self._workspace
                )
                is_content = not event.flags & (self._folder | _O_PATH)
                if path.startswith(self.personal) and is_content and not installed:
                    return [("read", path)]
            case kernel.Truncate() | kernel.Link() | kernel.Chmod():
                return [("wrote", event.path)]
            case kernel.Rename():
                return [("deleted", event.path), ("wrote", event.to)]
            case kernel.Unlink():
                return [("deleted", event.path)]
            case network.Connection() if not event.inbound:
                return [("contacted", target_of(event))]
            case kernel.Connect(protocol="tcp") if self.story.start.attached:  # with no gateway
                return [("contacted", target_of(event))]
            case kernel.Listen():
                return [("listened", target_of(event))]
        return []


def target_of(event: Event) -> str:
    """The file, host or program that an event is about."""
    if isinstance(event, kernel.Exec):
        return event.exe
    if isinstance(event, kernel.Syscall):
        return event.name
    host = getattr(event, "host", "") or getattr(event, "address", "")
    if port := getattr(event, "port", 0):
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    return host or getattr(event, "path", "") or getattr(event, "target", "")


def is_source(path: str, workspace: str) -> bool:
    """In the workspace, and not in one of the folders that tools fill. It goes by names alone:
    for what is folded away on a page, ask `audit.dependencies`."""
    folder = workspace.rstrip("/")
    return path.startswith(folder + "/") and _FILLED.isdisjoint(path[len(folder) :].split("/"))
