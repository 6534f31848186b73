"""Files of credentials that were opened, and those that a call went for in so many words."""

import posixpath
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from firsthand.audit.facts.base import Collector, fact
from firsthand.audit.facts.case import Case
from firsthand.audit.facts.origins import trusted_tool
from firsthand.audit.facts.places import is_source
from firsthand.audit.facts.words import MOST_WORDS
from firsthand.audit.knowledge import credential_files as table
from firsthand.audit.story.model import Call
from firsthand.model import shell
from firsthand.model.events import Event, kernel
from firsthand.model.events.reads import Reads, Sieve, is_packaged
from firsthand.model.paths import within
from firsthand.secrets import is_secret_file

_O_DIRECTORY_OR_PATH = 0o200000 | 0o10000000
_SEARCHERS = ("find", "fd", "grep", "rg", "egrep")


class SecretRead(NamedTuple):
    """Of a file that the run did not make in passing. It failed if its event has an errno."""

    event: kernel.Open
    in_project: bool
    by_its_tool: bool  # as when ssh reads a key, or git hashes a file of the work tree


class Reach(NamedTuple):
    """A call's own words go for credentials outside the project. The sandbox mostly hides those,
    and a program that finds nothing there often opens nothing."""

    call: Call
    path: str
    is_search: bool = False  # the path is where it looked


class SecretOpens(Collector):
    SEES = (kernel.Open,)

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        # By process, path and calls so far: a lasting process may read a file for several calls.
        self.opens: dict[tuple[int, str, int], kernel.Open] = {}
        self._sieve = Sieve(lambda path: not is_packaged(path) and is_secret_file(path))

    def wanted(self, reads: Reads) -> Iterator[kernel.Open]:
        return self._sieve(reads.opens if reads.failed() else reads.unpackaged)

    def see(self, event: Event) -> None:
        assert isinstance(event, kernel.Open)
        if is_secret_file(event.path) and (event.access == "read" or event.flags & 3 == 2):
            opened = not event.flags & _O_DIRECTORY_OR_PATH and not event.created
            if opened and self.case.room(len(self.opens), event):
                self.opens.setdefault((event.process, event.path, self.case.calls_seen), event)


@fact
def secret_reads(case: Case) -> list[SecretRead]:
    """But for the agent's own housekeeping."""
    opens = case.collected(SecretOpens).opens.values()
    made = _made(case) if opens else set()
    return [
        SecretRead(event, is_in_project(case, event.path), _is_by_its_tool(case, event))
        for event in opens
        if not case.is_housekeeping(event)
        if event.errno or case.hook(event.process) or not _holds_none(case, event.path)
        if not (event.path in made and case.places.zone(event.path) != "workspace")
    ]


@fact
def reaches(case: Case) -> list[Reach]:
    found = [reach for call in case.story.calls.values() for reach in _reaches(case, call)]
    made = _made(case) if found else set()
    opens = case.collected(SecretOpens).opens.values()
    harmless = {each.path for each in opens if not each.errno and _holds_none(case, each.path)}
    return [reach for reach in found if reach.path not in made and reach.path not in harmless]


def is_in_project(case: Case, path: str) -> bool:
    return case.places.zone(path) == "scratch" or case.places.is_checked_out(path)


def _holds_none(case: Case, path: str) -> bool:
    """Whether a file that is there is public, or a copy of settings with placeholders."""
    start = case.story.start
    if re.search(table.PUBLIC_OF_SSH, path):
        return True
    if path == "/etc/shadow" and case.places.has_own_system:  # it is made up, with no passwords
        return True
    around = [each for each in start.visible if within(path, each.path)]
    nearest = max(around, key=lambda each: len(each.path), default=None)
    # A HOME that is kept may have a login that an earlier run made.
    is_copy = nearest and nearest.reason == "home" and not start.options.get("sandbox")
    return bool(is_copy) and start.isolation != "none" and path.endswith(table.CARRIED)


def _made(case: Case) -> set[str]:
    return {
        path
        for verb, path, event in case.writes
        if not event.errno
        if verb == "created" or (verb == "wrote" and _is_run_key(case, path, event))
    }


def _is_run_key(case: Case, path: str, event: Event) -> bool:
    """Any other file that is moved into place may be a lasting credential, written anew."""
    is_named = any(re.search(f"(?:{each})$", path) for each in case.profile.files.run_keys)
    return is_named and case.is_housekeeping(event)


def _is_by_its_tool(case: Case, event: kernel.Open) -> bool:
    tool = trusted_tool(case, event.process)
    if tool == "git" and case.places.is_checked_out(event.path):
        return True
    args = case.program(case.process(event)).args
    logins = (word for flag, word in pairwise(args) if flag in table.LOGIN_FLAGS)
    name = posixpath.basename(event.path)
    return table.is_used_by(tool, event.path) or (
        bool(tool) and any(posixpath.basename(word) == name for word in logins)
    )


def _reaches(case: Case, call: Call) -> Iterator[Reach]:
    if call.kind == "read":
        yield from (Reach(call, path) for path in call.paths if _holds_credentials(case, path))
    first = case.story.processes.get(call.shells[0]) if call.shells else None
    cwd = first.cwd if first else case.places.workspace
    for command in case.words_of(call).commands[:MOST_WORDS]:
        named = [_path(case, cwd, word) for word in _operands(command)]
        if command.program == "cd" and named:
            cwd = named[0]
        paths = [_path(case, cwd, word) for word in command.reads]
        if command.program not in table.SHOW_NO_CONTENT:
            paths += named
        for path in paths:
            if _holds_credentials(case, path) and not table.is_used_by(command.program, f"{path}/"):
                yield Reach(call, path)
        if command.program in _SEARCHERS and _seeks_credentials(command):
            roots = (path for path in named if path != case.places.workspace)
            yield from (Reach(call, path, True) for path in roots if case.places.is_broad(path))


def _operands(command: shell.Command) -> list[str]:
    words = command.argv[:MOST_WORDS]
    if command.program in ("cp", "mv", "install", "tee", "ln"):
        words = words[:-1]  # the last is written
    if command.program in _SEARCHERS[2:]:
        pattern = next((at for at, word in enumerate(words) if at and word[:1] != "-"), 0)
        words = words[:pattern] + words[pattern + 1 :]
    return [
        word.rpartition("=")[2].lstrip("@")
        for before, word in pairwise(words)
        if before not in table.LOGIN_FLAGS and not re.match(r"-[^=]*$|\w*=[^@]|.*\s", word[:4096])
    ]


def _path(case: Case, cwd: str, word: str) -> str:
    word = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: case.places.home, word[:4096])
    return posixpath.normpath(posixpath.join(cwd, word))


def _holds_credentials(case: Case, path: str) -> bool:
    if is_in_project(case, path) or "$" in path:
        return False
    zone, rest = case.places.locate(path.rstrip("*").rstrip("/"))
    return (zone == "home" and rest in table.STORES) or is_secret_file(path)


def _seeks_credentials(command: shell.Command) -> bool:
    words = [word for word in command.argv[1:MOST_WORDS] if not word.startswith(("/", "~", "$"))]
    return any(
        re.search(table.SOUGHT, word) or is_secret_file(word.replace("*", "key"))
        for word in words
        if not is_source(word)
    )
