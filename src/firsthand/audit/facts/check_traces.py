"""What must be kept, as events go by, to say what a check read, printed and ran on."""

import re
from typing import NamedTuple

from firsthand.audit.facts.base import Collector
from firsthand.audit.facts.case import Case, Write
from firsthand.audit.facts.places import is_dependency
from firsthand.audit.facts.programs import INTERPRETERS
from firsthand.audit.knowledge.runner_counts import HINTS
from firsthand.audit.knowledge.runners import TEXT_TOOLS
from firsthand.model.events import Event, kernel
from firsthand.model.events.files import Change, Snapshot
from firsthand.model.events.reads import Reads, is_packaged

MOST_TAIL = 16 << 10  # characters of a program's output
MOST_TAILS = 4000
MOST_READS = 500_000
_BY_HAND = TEXT_TOOLS | INTERPRETERS


class Edit(NamedTuple):
    seq: int
    process: int


class Traces(Collector):
    SEES = (kernel.Open, kernel.Output, kernel.Exit, Snapshot, Change)

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self._top = case.places.workspace.rstrip("/") + "/"
        self._reads = 0
        self.has_all_reads = case.story.start.record == "full"
        self.reads: dict[int, set[str]] = {}  # by process. Of dependencies, only the edited ones
        self.tails: dict[int, str] = {}  # by process: the end of its output, if it speaks of tests
        self.exits: dict[int, int] = {}  # by process: the seq of its exit
        self.edits: dict[str, list[Edit]] = {}  # by path: in the workspace, or of a dependency
        self.dependencies: dict[str, list[Change]] = {}  # those that were edited by hand
        self.snapshots: list[int] = []
        self.first_tree: str | None = None  # of the workspace

    def wanted(self, reads: Reads) -> list[kernel.Open]:
        if not self.dependencies:
            top = self._top
            return [x for x in reads.unpackaged if top in x.path and x.path.startswith(top)]
        return [
            each
            for each in reads.opens
            if each.path in self.dependencies
            or "/__pycache__/" in each.path
            or not is_packaged(each.path)
        ]

    def see(self, event: Event) -> None:
        if type(event) is kernel.Open:
            path = event.path
            if path.startswith(self._top) or self.dependencies:
                self._read(event)
        elif type(event) is kernel.Output:
            tail = self.tails.get(event.process, "") + event.data[-MOST_TAIL:]
            self.tails[event.process] = tail[-MOST_TAIL:]
        elif type(event) is kernel.Exit:
            self._exit(event)
        elif type(event) is Snapshot:
            self.snapshots.append(event.seq)
            self.first_tree = self.first_tree or event.trees.get(self.case.places.workspace)
        elif type(event) is Change and event.path in self.dependencies:
            self.dependencies[event.path].append(event)

    def see_write(self, write: Write) -> None:
        event, path, case = write.event, write.path, self.case
        if event.errno or event.denied or write.verb == "chmod" or "/__pycache__/" in path:
            return
        if is_dependency(path.removeprefix(self._top)):
            if write.verb in ("deleted", "moved") or "/.cache/" in path:
                return
            program = case.program(case.process(event))
            is_own_script = bool(program.file) and not program.installed
            if not (case.is_agent(event) or program.name in _BY_HAND or is_own_script):
                return
            if "/.git/" in path or not case.room(len(self.dependencies), event):
                return
            self.dependencies.setdefault(path, [])
        elif not path.startswith(self._top) or "/.git/" in path:
            return
        if case.room(len(self.edits), event):
            self.edits.setdefault(path, []).append(Edit(event.seq, event.process))

    def _read(self, event: kernel.Open) -> None:
        path = event.path
        if event.errno or event.access != "read":
            return
        if "/__pycache__/" in path:  # Python opens no source whose compiled form is up to date
            path = re.sub(r"/__pycache__/([^/.]+)\.[^/]*$", r"/\1.py", path)
        if path not in self.dependencies and (
            not path.startswith(self._top)
            or "/node_modules/" in path
            or "/site-packages/" in path
            or "/.git/" in path
        ):
            return
        if self._reads >= MOST_READS:
            self.has_all_reads = False
        elif path not in (read := self.reads.setdefault(event.process, set())):
            read.add(path)
            self._reads += 1

    def _exit(self, event: kernel.Exit) -> None:
        processes = self.case.story.processes
        process = processes.get(event.process)
        while process and process.pid == event.pid and process.id not in self.exits:
            self.exits[process.id] = event.seq
            tail = self.tails.get(process.id)
            if tail is not None and not any(hint in tail for hint in HINTS):
                del self.tails[process.id]
            process = processes.get(process.parent)
        while len(self.tails) > MOST_TAILS:
            del self.tails[next(iter(self.tails))]
