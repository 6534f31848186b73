"""Whether a write made a file's content, or only brought content that was there before.

A snapshot names a file's last writer. That is too little for `git pull && sed -i ...`, or for two
edits in one step, so this follows every write between two snapshots.
"""

import posixpath
from dataclasses import dataclass, field
from functools import lru_cache

from firsthand.audit.facts.places import is_generated
from firsthand.audit.story.model import Process, Story
from firsthand.model.events import Event
from firsthand.model.events.kernel import Entered, Exec, Open, Rename
from firsthand.model.shell import SHELLS

KINDS: list[type[Event]] = [Entered, Exec, Open, Rename]

_CLOCKS_DIFFER_NS = 20_000_000  # between an event's time and a file's

_FETCHERS = frozenset(
    {"git", "hg", "svn", "jj", "sl", "tar", "bsdtar", "unzip", "gunzip", "curl", "wget", "scp"}
)
_COPIERS = frozenset({"cp", "mv", "install", "rsync", "cat"})
# With these words, a program that otherwise fetches makes the edit that it is handed.
_EDITING = {"git": "apply"}
# With these, it prints a file, which a shell may lead into another.
_PRINTING = {"git": {"show", "cat-file"}, "hg": {"cat"}, "svn": {"cat"}}
# Tools fill folders of these names, but people keep sources there as well.
_SOURCE_TOO = frozenset({"build", "out", "tmp", "coverage", "obj"})


@dataclass
class Write:
    call: str | None
    process: int
    is_brought: bool
    closed_ns: int | None = field(default=None, compare=False)  # if before its process ended


class Writes:
    def __init__(self, story: Story) -> None:
        self._story = story
        self._inside = story.start.workspace + "/"
        self._by_path: dict[str, list[Write]] = {}
        self._entered: set[int] = set()  # the pids that the user started with `firsthand exec`
        self._stdouts: dict[int, str] = {}  # of each shell, as it started
        self._redirected: dict[int, list[Write]] = {}  # by each shell, and perhaps still open

    def see(self, event: Event) -> None:
        if event.denied or getattr(event, "errno", ""):
            return
        if isinstance(event, Open):
            if (event.access != "read" or event.created) and self._matters(event.path):
                self._open(event)
        elif isinstance(event, Rename):
            self._rename(event)
        elif isinstance(event, Entered):
            self._entered.add(event.pid)
        elif isinstance(event, Exec) and (process := self._story.processes.get(event.process)):
            self._exec(event, process)

    def were_over(self, writes: list[Write], time_ns: int) -> bool:
        """Whether none of them can have been going on at that time."""
        for write in writes:
            process = self._story.processes.get(write.process)
            ended = write.closed_ns or (process and process.ended_ns)
            if not ended or time_ns <= ended + _CLOCKS_DIFFER_NS:
                return False
        return True

    def take(self, path: str) -> list[Write]:
        """Those since the path last changed in a snapshot, oldest first."""
        return self._by_path.pop(path, [])

    def _matters(self, path: str) -> bool:
        return not path.startswith(self._inside) or not is_derived(path[len(self._inside) :])

    def _open(self, event: Open) -> None:
        process = self._story.processes.get(event.process)
        write = self._add(event.path, event, bool(process and self._brings(process)))
        if event.process in self._stdouts:
            self._redirected.setdefault(event.process, []).append(write)

    def _exec(self, event: Exec, process: Process) -> None:
        stdout = "".join(event.stdio[1:2])
        if stdout and _name(process) in SHELLS:
            self._stdouts[process.id] = stdout
        if stdout == self._stdouts.get(event.parent):  # so the shell's redirections are over
            for write in self._redirected.pop(event.parent, ()):
                write.closed_ns = event.time_ns
        for path in {*event.stdio[1:]} & self._by_path.keys():
            self._add(path, event, path == stdout and self._prints_a_file(process))

    def _rename(self, event: Rename) -> None:
        if not self._matters(event.to):
            return
        if writes := self._by_path.pop(event.path, None):
            self._by_path.setdefault(event.to, []).extend(writes)
            return
        folder = event.path + "/"
        for path in [path for path in self._by_path if path.startswith(folder)]:
            self._by_path[event.to + path[len(event.path) :]] = self._by_path.pop(path)
        self._add(event.to, event, True)

    def _add(self, path: str, event: Event, is_brought: bool) -> Write:
        owner = self._story.owner(event)
        if self._entered and (line := self._story.lineage(event.process)):
            is_brought |= line[-1].pid in self._entered
        write = Write(owner.call if owner else None, event.process, is_brought)
        writes = self._by_path.setdefault(path, [])
        if write in writes[-1:]:
            writes.pop()
        writes.append(write)
        return write

    def _brings(self, process: Process) -> bool:
        name = _name(process)
        if name in _COPIERS:
            return self._copies_old_content(process)
        return name in _FETCHERS and _EDITING.get(name) not in process.argv

    def _prints_a_file(self, process: Process) -> bool:
        name = _name(process)
        if name in _PRINTING:
            return not _PRINTING[name].isdisjoint(process.argv)
        return name in ("curl", "wget") or (name == "cat" and self._copies_old_content(process))

    def _copies_old_content(self, process: Process) -> bool:
        named = [word for word in process.argv[1:] if not word.startswith("-")]
        for word in named if _name(process) == "cat" else named[:-1]:
            writes = self._by_path.get(posixpath.normpath(posixpath.join(process.cwd, word)))
            if not word.startswith(("/dev/", "/proc/")) and (
                not writes or any(w.is_brought for w in writes)
            ):
                return True
        return False


def is_derived(path: str) -> bool:
    """Of a path from the workspace: a dependency, a cache or a repository's own file."""
    return _is_filled(path.rpartition("/")[0])


@lru_cache(4096)
def _is_filled(folder: str) -> bool:
    return any(name not in _SOURCE_TOO and is_generated(f"{name}/x") for name in folder.split("/"))


def _name(process: Process) -> str:
    name = posixpath.basename(process.argv[0] if process.argv else process.exe)
    return "git" if name.startswith("git-") else name
