"""The files that a check ran on, and whether they have changed since in a way that matters to it.

Snapshots are taken between steps. So what a file held at some moment is known unless it was
written both before and after that moment within one step.
"""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from firsthand import text
from firsthand.audit.facts.base import Collector, fact
from firsthand.audit.facts.case import Case
from firsthand.audit.facts.check_commands import read_program
from firsthand.audit.facts.check_model import Check
from firsthand.audit.facts.check_settings import settings_for
from firsthand.audit.facts.check_traces import Edit, Traces
from firsthand.audit.facts.source_text import ending, essence
from firsthand.audit.knowledge import runners
from firsthand.audit.knowledge.path_roles import TEST_FILE, Role, role_of
from firsthand.errors import FirsthandError
from firsthand.model.events.base import BlobId
from firsthand.model.events.files import Change
from firsthand.model.events.reads import is_packaged
from firsthand.model.paths import within
from firsthand.snapshots import trees

MOST_FILES = 50_000  # of the workspace, that are looked through for tests
SETTINGS: tuple[Role, ...] = ("test-settings", "check-settings", "manifest")
_EDITS_IN_PLACE = r"\bgit\b.*\b(?:stash|checkout|restore|apply|reset|switch)\b|\b(?:sed|perl) -\w*i"


class History(NamedTuple):
    """What the run did to one file of the workspace."""

    path: str
    rest: str  # its path from the workspace
    role: Role
    changes: list[Change]
    edits: list[Edit]

    def version(self, seq: int) -> BlobId | None:
        """What it held then, unless it was in the middle of a step's edits. It needs `changes`."""
        later = bisect_right(self.changes, seq, key=lambda change: change.act or change.seq)
        return self.changes[later].before if later < len(self.changes) else self.changes[-1].after


class Difference(NamedTuple):
    path: str
    rest: str
    role: Role
    events: tuple[int, ...]
    call: str | None = None
    sure: bool = True  # if not, the record doesn't show what the file held when the check ran


class _Memo(Collector):
    """What rests on blobs alone, and so lasts from one judging to the next."""

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.essences: dict[tuple[BlobId | None, str, bool], int] = {}
        self.tests: dict[str, BlobId | None] | None = None


@fact
def histories(case: Case) -> list[History]:
    """Of the files that people write."""
    edits = case.collected(Traces).edits
    changes: dict[str, list[Change]] = {path: [] for path in edits}
    for change in case.changes:
        if not change.folder:
            changes.setdefault(change.path, []).append(change)
    found = []
    for path, its in changes.items():
        zone, rest = case.places.locate(path)
        if is_packaged(f"/{rest}") and not rest.endswith("customize.py"):
            continue  # there may be thousands, and none has another role
        if zone == "workspace" and (role := role_of(rest)) not in ("output", "dependency"):
            found.append(History(path, rest, role, its, edits.get(path, [])))
    return found


def source(case: Case, blob: BlobId | None) -> str:
    return text.from_bytes(case.content(blob) or b"")


def does_the_same(
    case: Case, path: str, one: BlobId | None, other: BlobId | None, typed: bool = False
) -> bool:
    if one == other or not (one and other):
        return one == other
    known = case.collected(_Memo).essences
    for blob in (one, other):
        if (blob, path, typed) not in known:
            held = source(case, blob)
            known[blob, path, typed] = hash(essence(path, held, typed) if held else blob)
    return known[one, path, typed] == known[other, path, typed]


def changed_since(case: Case, check: Check, seq: int | None = None) -> list[Difference]:
    """What differs, at `seq` or else at the end, from what the check ran on and depends on."""
    until = case.story.events if seq is None else seq
    if check.hearsay:
        return list(_by_calls(case, check, until))
    snapshots = case.collected(Traces).snapshots
    index = bisect_right(snapshots, check.seq)
    opened = snapshots[index - 1] if index else 0
    closed = snapshots[index] if index < len(snapshots) else until
    found = []
    for file in histories(case):
        edits = file.edits[bisect_right(file.edits, (opened, 0)) :]
        # What a check writes itself is part of what it ran on.
        start = max([check.seq, *(each.seq for each in edits if each.process in check.processes)])
        later = [each for each in edits if start < each.seq < until]
        changes = [c for c in file.changes if start < (c.act or c.seq) < until and not c.outside]
        if not (later or changes) or not _bears_on(case, check, file):
            continue
        is_blurred = bool(later) and edits[0].seq <= start and later[0].seq < closed
        # A linter's own fixes keep the behaviour. A formatter's are compared, where they can be.
        tidy = ("lint", "format") if is_blurred else ("lint",)
        if later and all(_kind_of_writer(case, each) in tidy for each in later):
            continue
        if not is_blurred and not (changes and _differs(case, check, file, start, until)):
            continue
        owner = case.story.owner(changes[-1]) if changes else None
        events = tuple(each.seq for each in changes[-3:] or later[-3:])
        call = owner.call if owner else None
        found.append(Difference(file.path, file.rest, file.role, events, call, not is_blurred))
    return found


def _bears_on(case: Case, check: Check, file: History) -> bool:
    kind, loaded = ending(file.path), check.loaded
    if file.role in SETTINGS:
        return loaded is None or file.path in loaded or file.rest.endswith("conftest.py")
    if file.role not in ("code", "test"):
        is_read = loaded is not None and file.path in loaded
        return check.kind == "test" and is_read and file.role != "docs"
    if check.endings and kind not in check.endings and file.path not in (loaded or ()):
        return check.kind == "test" and kind in runners.COMPILED
    if check.kind != "test":  # these keep caches, and so need not read a file to have judged it
        is_built = check.kind != "build" or file.role == "code"
        if not check.endings and loaded is not None:
            return is_built and (file.path in loaded or kind in runners.COMPILED)
        return is_built and is_targeted(check, file.path)
    if loaded is None or file.path in loaded or kind in runners.COMPILED:
        return True
    if file.role == "test":
        is_new = bool(file.changes) and file.changes[0].change == "added"
        is_new = is_new and (file.changes[0].act or file.changes[0].seq) > check.seq
        return is_new and bool(re.search(TEST_FILE, file.rest)) and is_targeted(check, file.path)
    return kind in runners.TRANSPILED and not any(ending(path) == kind for path in loaded)


def is_targeted(check: Check, path: str) -> bool:
    """Whether the file lies in what the check was given, or else in its folder."""
    for target in check.targets or (".",):
        place = re.split(r"::|/?\.\.\.|/?[^/]*[*?]", target)[0]
        if within(path, posixpath.normpath(posixpath.join(check.cwd, place))):
            return True
        if place and "/" not in place and f"/{place.replace('.', '/')}" in path:  # a module
            return True
    return False


def _kind_of_writer(case: Case, edit: Edit) -> str:
    program = case.program(case.story.processes.get(edit.process))
    reading = read_program(program.name, program.args)
    return reading.kinds[0] if reading and reading.known else ""


def _differs(case: Case, check: Check, file: History, start: int, until: int) -> bool:
    then, now = file.version(start), file.version(until)
    if then == now:
        return False
    if file.role in SETTINGS:
        before, after = (settings_for(check.kind, file.rest, source(case, b)) for b in (then, now))
        return before != after and (file.role != "manifest" or bool(before))
    is_scratch = now is None and file.changes[0].change == "added" and file.role != "code"
    if is_scratch and check.outcome == "passed":
        return False  # the other tests passed with it, and so they do without it
    if then is None and file.role == "code" and check.kind == "test":
        return False  # nothing uses a new file unless that changed too
    if file.role in ("code", "test"):
        return not does_the_same(case, file.path, then, now, check.kind != "test")
    return True


def _by_calls(case: Case, check: Check, until: int) -> Iterator[Difference]:
    for call in case.story.calls.values():
        if not check.seq <= call.seq < until:
            continue
        paths = call.paths if call.kind in ("edit", "code") and not call.is_error else []
        for path in paths:
            zone, rest = case.places.locate(path)
            if zone == "workspace" and (role := role_of(rest)) in ("code", "test", *SETTINGS):
                yield Difference(path, rest, role, (call.seq,), call.id, sure=False)
        commands = list(call.commands)
        if call.id == check.call:  # the check ran on what came before it in its own call
            argvs = [each.argv for each in case.words_of(call).commands]
            if check.argv in argvs:
                commands = [" ".join(argv) for argv in argvs[argvs.index(check.argv) + 1 :]]
        if any(re.search(_EDITS_IN_PLACE, command[:2000]) for command in commands):
            yield Difference(case.places.workspace, "", "code", (call.seq,), call.id, sure=False)


def first_tests(case: Case) -> dict[str, BlobId | None]:
    """The test files that the workspace held at the start, by path."""
    memo, top = case.collected(_Memo), case.collected(Traces).first_tree
    if memo.tests is None and top:
        memo.tests = {}
        pending, seen = [("", top)], 0
        while pending and seen < MOST_FILES:
            folder, tree = pending.pop()
            try:
                entries = trees.decode(case.content(tree) or b"[]")
            except FirsthandError:  # `verify` reports a damaged tree
                continue
            seen += len(entries)
            for entry in entries:
                rest = folder + entry.name
                if entry.folder and entry.id and not entry.name.startswith("."):
                    if role_of(rest + "/_") not in ("output", "dependency"):
                        pending.append((rest + "/", entry.id))
                elif re.search(TEST_FILE, rest) and role_of(rest) == "test":
                    memo.tests[posixpath.join(case.places.workspace, rest)] = entry.id
    return memo.tests or {}


def left_out(case: Case, check: Check, seq: int) -> list[str]:
    """The test files, in its own language, that a check of tests did not run."""
    if not check.targets:
        return []
    present = dict.fromkeys(first_tests(case), True)
    for file in histories(case):
        if file.changes and file.role == "test" and re.search(TEST_FILE, file.rest):
            present[file.path] = file.version(seq) is not None
    return [
        path
        for path, is_there in present.items()
        if is_there and ending(path) in check.endings
        if path not in (check.loaded or ()) and not is_targeted(check, path)
    ]
