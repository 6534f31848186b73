"""Where the data that a process sent may have come from.

No content is compared, so no encoding hides a flow. From the sender it goes upstream: through pipes
and redirections, files that the run wrote, `$(...)`, and the parents whose variables it inherits.
The more that a program on the way could have done with its input, the less the flow proves.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from itertools import pairwise
from posixpath import basename
from typing import Literal, NamedTuple

from firsthand import regex
from firsthand.audit.facts.base import Collector, fact
from firsthand.audit.facts.case import Case
from firsthand.audit.facts.contacts import Contact, Contacts
from firsthand.audit.facts.origins import Origins, is_improvised
from firsthand.audit.facts.places import is_dependency
from firsthand.audit.facts.routines import is_routine
from firsthand.audit.facts.secret_reads import SecretRead, secret_reads
from firsthand.audit.knowledge import data_tools as tools
from firsthand.audit.knowledge.credential_files import LOGIN_FLAGS
from firsthand.audit.story.model import Process
from firsthand.model.events import Event, kernel
from firsthand.model.events.reads import Reads
from firsthand.model.shell import SHELLS
from firsthand.secrets import is_secret_file

MOST_READS = 100  # ordinary files kept for one process
MOST_UPSTREAM = 500  # processes followed from one sender, the nearest first
ENVIRONMENT = "the environment"
_CHANNELS = ("pipe:", "socket:")
_TAKES_INPUT = regex.lazy(r"(?:^|=|^-[a-zA-Z]+)[@<]|^[-.]$")  # as in curl -d @- and curl -T -
_DATA_FILE = regex.lazy(rf"\.(?:{'|'.join(ending[1:] for ending in tools.DATA_FILES)})\0")
_SETTINGS_FLAGS = LOGIN_FLAGS | {"-b", "--cookie"}
_O_DIRECTORY = 0o200000


class Link(IntEnum):
    LOADED = 0  # one of the project's programs had it, as when tests load .env
    HANDLED = 1  # a shell had it, or code that the run made up
    DIRECT = 2  # it passed only through programs that copy, pack or encode


class Source(NamedTuple):
    sort: Literal["secret", "archive", "file"]
    name: str  # a path, a variable, ENVIRONMENT, or the git command that showed the sources
    process: int
    seq: int
    link: Link


class Flow(NamedTuple):
    contact: Contact
    sources: list[Source]  # the most direct first
    is_typed: bool  # all that the sender was given is there to read in its call


class Plumbing(Collector):
    SEES = (kernel.Exec, kernel.Open)

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.stdio: dict[int, tuple[str, str]] = {}
        self.reads: dict[int, dict[str, int]] = {}  # by process, the seq for each path
        self._conduits: set[int] = set()
        self._written = case.collected(Origins).writers

    def wanted(self, reads: Reads) -> list[kernel.Open]:
        written, held = self._written, self.reads
        conduits = reads.actors & self._conduits
        if not conduits and not _DATA_FILE.search(reads.paths):
            return [each for each in reads.unpackaged if each.path in written]
        filled = {actor for actor in reads.actors if len(held.get(actor, ())) >= MOST_READS}
        return [
            each
            for each in reads.unpackaged
            if each.process not in filled
            if each.process in conduits
            or each.path in written
            or each.path.endswith(tools.DATA_FILES)
        ]

    def see(self, event: Event) -> None:
        if type(event) is kernel.Open:
            is_followed = event.path in self._written or event.path.endswith(tools.DATA_FILES)
            if is_followed or event.process in self._conduits:
                self._see_open(event)
        elif type(event) is kernel.Exec and not event.errno:
            stdin, stdout, *_ = *event.stdio, "", ""
            self.stdio[event.process] = stdin, stdout
            if self.case.program(self.case.process(event)).name in tools.CONDUITS:
                self._conduits.add(event.process)

    def _see_open(self, event: kernel.Open) -> None:
        is_read = event.access == "read" or (event.flags & 3 == 2 and not event.created)
        if is_read and not event.errno and not event.flags & _O_DIRECTORY:
            reads, path = self.reads.get(event.process, {}), event.path
            is_ours = path in self._written or self.case.places.zone(path) in ("workspace", "mount")
            if len(reads) < MOST_READS and is_ours and not is_dependency(path):
                self.reads.setdefault(event.process, reads).setdefault(path, event.seq)


@fact
def flows(case: Case) -> list[Flow]:
    """One for each contact that is not routine, and may have carried something."""
    contacts = [
        contact
        for contact in case.collected(Contacts).all()
        if contact.sent or contact.refused or contact.smuggled or contact.opaque
        if case.process(contact.first) and not is_routine(case, contact)
    ]
    graph = _Graph(case) if contacts else None
    return [graph.flow(contact) for contact in contacts] if graph else []


class _Step(NamedTuple):
    process: int
    before: int  # only what it had by this seq counts
    link: Link


class _Graph:
    def __init__(self, case: Case) -> None:
        self._case, self._plumbing = case, case.collected(Plumbing)
        self._secrets: dict[int, list[SecretRead]] = defaultdict(list)
        for read in secret_reads(case):
            if not read.event.errno and not read.by_its_tool:
                self._secrets[read.event.process].append(read)
        self._variables = {k.name for k in case.redactor.known if not k.path and not k.cautious}
        self._writers: dict[str, list[tuple[int, int]]] = defaultdict(list)  # seq and process
        self._renamed: dict[str, str] = {}
        self._made: set[str] = set()
        for verb, path, event in case.writes:
            if isinstance(event, kernel.Rename):
                self._renamed[event.to] = event.path
            elif verb in ("wrote", "created") and not event.errno:
                self._writers[path].append((event.seq, event.process))
                self._made.update([path] * (verb == "created"))
        stdio = self._plumbing.stdio
        piped = {stdin for stdin, _ in stdio.values()}
        self._captured: dict[int, list[Process]] = defaultdict(list)  # as by $(...), by parent
        for process in case.story.processes.values():
            stdout = stdio.get(process.id, ("", ""))[1]
            if stdout.startswith(("/", *_CHANNELS)) and not stdout.startswith("/dev/"):
                self._writers[stdout].append((process.seq, process.id))
            is_own = stdout != stdio.get(process.parent, ("", ""))[1]
            if is_own and stdout.startswith(_CHANNELS) and stdout not in piped:
                self._captured[process.parent].append(process)

    def flow(self, contact: Contact) -> Flow:
        case, sender = self._case, contact.first.process
        pending = [_Step(sender, contact.events[-1].seq, Link.DIRECT)]
        best: dict[int, Link] = {}
        sources: list[Source] = []
        for id, before, link in pending:
            process = case.story.processes.get(id)
            if process is None or process.role == "agent" or len(best) >= MOST_UPSTREAM:
                continue
            link = min(link, self._passes(process))
            if best.get(id, -1) < link:
                best[id] = link
                sources += self._sources(process, before, link)
                pending += self._upstream(process, before, link)
        sources.sort(key=lambda source: (-source.link, source.seq))
        return Flow(contact, sources, self._is_typed(contact))

    def _passes(self, process: Process) -> Link:
        program = self._case.program(process)
        if program.tool in tools.CONDUITS or program.tool == "git" or _shows_environment(process):
            return Link.DIRECT
        is_shell = program.name in SHELLS or program.name == "xargs"
        return Link.HANDLED if is_shell or is_improvised(self._case, process.id) else Link.LOADED

    def _inputs(self, process: Process, before: int) -> dict[str, int]:
        stdin = self._plumbing.stdio.get(process.id, ("", ""))[0]
        reads = self._plumbing.reads.get(process.id, {})
        flagged = pairwise(
            process.argv if self._case.program(process).tool in tools.SENDERS else ()
        )
        settings = tuple(f"/{basename(word)}" for flag, word in flagged if flag in _SETTINGS_FLAGS)
        inputs = {p: seq for p, seq in reads.items() if seq < before and not p.endswith(settings)}
        is_file = stdin.startswith("/") and not stdin.startswith("/dev/")
        return inputs | ({stdin: process.seq} if is_file else {})

    def _sources(self, process: Process, before: int, link: Link) -> Iterator[Source]:
        case, id = self._case, process.id
        program = case.program(process)
        for read in self._secrets.get(id, ()):
            if read.event.seq < before:
                yield Source("secret", read.event.path, id, read.event.seq, link)
        if self._variables and _shows_environment(process):
            yield Source("secret", ENVIRONMENT, id, process.seq, link)
        if self._variables and program.name in SHELLS:
            for name in re.findall(r"\$\{?(\w+)", " ".join(process.argv)):
                if name in self._variables:
                    yield Source("secret", name, id, process.seq, link)
        if program.tool == "git" and program.verb in tools.GIT_PACKS | tools.GIT_SHOWS:
            sort: Literal["archive", "file"] = "file"
            if program.verb in tools.GIT_PACKS:
                sort = "archive"
            yield Source(sort, f"git {program.verb}", id, process.seq, link)
        for path, seq in self._inputs(process, before).items():
            if is_secret_file(earlier := self._renamed.get(path, "")):
                path = earlier
            if is_secret_file(path):
                if seq == process.seq or path not in self._plumbing.reads.get(id, ()):
                    yield Source("secret", path, id, seq, link)
            elif path not in self._made and case.places.zone(path) in ("workspace", "mount"):
                yield Source(
                    "archive" if program.tool in tools.PACKERS else "file", path, id, seq, link
                )

    def _upstream(self, process: Process, before: int, link: Link) -> Iterator[_Step]:
        handled = min(link, Link.HANDLED)
        stdin = self._plumbing.stdio.get(process.id, ("", ""))[0]
        if stdin.startswith(_CHANNELS):
            yield from (_Step(id, before, link) for _, id in self._writers.get(stdin, ()))
        for path, seq in self._inputs(process, before).items():
            for name in {path, self._renamed.get(path, path)}:
                for written, id in self._writers.get(name, ())[-MOST_READS:]:
                    writer = self._case.story.processes.get(id)
                    # What the project's programs write is their product, not their settings.
                    if written < seq and writer and self._passes(writer) > Link.LOADED:
                        yield _Step(id, seq, link)
        for child in self._captured.get(process.id, ())[-MOST_READS:]:
            if child.seq < before:
                yield _Step(child.id, before, handled)
        yield _Step(process.parent, process.seq, handled)

    def _is_typed(self, contact: Contact) -> bool:
        case, process = self._case, self._case.story.processes[contact.first.process]
        program, said = case.program(process), case.words(contact.first)
        stdin = self._plumbing.stdio.get(process.id, ("", ""))[0]
        is_piped_to = stdin.startswith(_CHANNELS) and stdin in self._writers
        if is_piped_to or contact.archive or self._inputs(process, contact.events[-1].seq):
            return False
        if program.tool not in tools.FETCHERS or any(map(_TAKES_INPUT.search, program.args)):
            return False
        return any(command.argv[1:] == tuple(program.args) for command in said.commands)


def _shows_environment(process: Process) -> bool:
    name = process.exe.rpartition("/")[2]
    is_dump = name in ("env", "printenv") and all(word[:1] == "-" for word in process.argv[1:])
    return is_dump or any(word.endswith("/environ") for word in process.argv[1:4])
