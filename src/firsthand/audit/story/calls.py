"""The calls in progress, and which of them a command or a path answers to.

Sensor and gateway reach the ledger by different ways, so "in progress" goes by time, not by order.
"""

import posixpath
from collections.abc import Iterator
from typing import Any

import msgspec

from firsthand.agents import Intent
from firsthand.audit.story.model import Call, CallKind, Certainty, Owner
from firsthand.model import shell
from firsthand.model.events import Event, kernel

# An agent may answer a background call before the command has started.
LATE_START_NS = 10 * 10**9
MAX_TRACKED = 1000
_MAX_WORDS = 256
_EDITING: tuple[CallKind, ...] = ("edit", "code")


class Pending(msgspec.Struct):
    call: Call
    intent: Intent
    words: frozenset[str]  # the strings and numbers in its input
    withheld: bool
    closed_ns: int | None = None
    served: set[int] = set()  # which of its commands have been seen to run
    written: set[str] = set()  # which of its files have been given their new content
    stand_in: int = 0  # a shell that was taken for its own, though it ran other words

    def is_open(self, time_ns: int) -> bool:
        closed = self.closed_ns
        return self.call.proposed_ns <= time_ns and (closed is None or time_ns <= closed)

    def owner(self, certainty: Certainty, reason: str) -> Owner:
        return Owner("call", self.call.id, certainty, reason)


class Calls:
    def __init__(self) -> None:
        self.tracked: dict[str, Pending] = {}
        self._unclosed: dict[str, Pending] = {}
        self._closed_ns = 0  # the latest
        self._first_ns: int | None = None
        self.last_ns = 0  # when the newest was proposed

    def add(self, call: Call, intent: Intent, withheld: bool) -> None:
        pending = Pending(call, intent, _words(call.input), withheld)
        self.tracked[call.id] = self._unclosed[call.id] = pending
        self._first_ns = self._first_ns or call.proposed_ns
        self.last_ns = call.proposed_ns
        for each in list(self.tracked.values()):
            late = each.closed_ns and each.closed_ns + LATE_START_NS < call.proposed_ns
            if late or (each.closed_ns and len(self.tracked) > MAX_TRACKED):
                del self.tracked[each.call.id]

    def close(self, id: str, time_ns: int) -> None:
        if (pending := self.tracked.get(id)) and pending.closed_ns is None:
            pending.closed_ns, self._closed_ns = time_ns, max(time_ns, self._closed_ns)
            del self._unclosed[id]

    def abandon(self, conversation: str, time_ns: int) -> None:
        """The conversation has moved on, so what it left unanswered is over."""
        for pending in list(self._unclosed.values()):
            if pending.call.conversation == conversation:
                self.close(pending.call.id, time_ns)

    def has_begun(self, time_ns: int) -> bool:
        return self._first_ns is not None and self._first_ns <= time_ns

    def open(self, time_ns: int, *kinds: CallKind) -> list[Pending]:
        return [
            each
            for each in (self._unclosed if time_ns > self._closed_ns else self.tracked).values()
            if each.is_open(time_ns) and (not kinds or each.call.kind in kinds)
        ]

    def asking_for(self, text: str, cwd: str, time_ns: int) -> tuple[Pending, Owner] | None:
        """The call whose very words these are."""
        ranked = sorted(
            (
                (
                    index in each.served,
                    not each.is_open(time_ns),
                    not _same_folder(each.intent.cwd, cwd),
                    not each.intent.cwd,
                ),
                each.call.seq,
                index,
                each.call.id,
            )
            for each, index, command in self._commands(time_ns)
            if (index not in each.served or each.is_open(time_ns)) and _same(command, text, cwd)
        )
        if not ranked:
            return None
        rank, _, index, id = ranked[0]
        pending = self.tracked[id]
        pending.served.add(index)
        # Between twins, the order of starting is all there is to go by.
        twins = any(
            other[0][1:] == rank[1:] and other[3] != id and not other[0][1] for other in ranked[1:]
        )
        if twins:
            return pending, pending.owner("guess", "one of several calls with this command")
        return pending, pending.owner("certain", "under the call's command")

    def contained_in(self, text: str, time_ns: int) -> Pending | None:
        """The call whose commands are all within this text, as in a wrapper that is not known."""
        given = [command.argv for command in shell.parse(text).commands]
        best: tuple[int, Pending, int] | None = None
        for each, index, command in self._commands(time_ns):
            if index in each.served or not each.is_open(time_ns):
                continue
            asked = [part.argv for part in shell.parse(command).commands]
            rest = iter(given)
            fits = asked and all(argv in rest for argv in asked)
            if fits and (best is None or len(command) > best[0]):
                best = (len(command), each, index)
        if best:
            best[1].served.add(best[2])
        return best[1] if best else None

    def naming_program(self, argv: list[str], time_ns: int) -> Pending | None:
        """The call in progress that has these arguments as one of its simple commands."""
        for each in self.open(time_ns, "shell", "input", "code"):
            for text in each.call.commands:
                for command in shell.parse(text).commands:
                    if command.argv[1:] == tuple(argv[1:]) and command.program == program(argv):
                        return each
        return None

    def naming_path(self, path: str, writes: bool, time_ns: int) -> Owner | None:
        near: Owner | None = None
        found = self.open(time_ns)
        # A read beside an edit of the same file is the reading call's, and a write never is.
        found.sort(key=lambda each: (each.call.kind == "read") == writes)
        for each in found:
            if writes and each.call.kind == "read":
                continue
            for named in each.call.paths:
                if path == named:
                    return each.owner("certain", "the call names this file")
                if near is None and _serves(path, named, writes):
                    near = each.owner("likely", "on the way to the file that the call names")
        return near

    def in_turn(self, owner: Owner, event: Event) -> Owner:
        """Of several edits of one file, the one that a write is for. `owner` is the first of them.

        Agents make them in the order of the calls, and write the file once for each. One that
        fails writes nothing, which is learnt only later, so this is a guess.
        """
        first = self.tracked.get(owner.call or "")
        path = getattr(event, "to", "") or getattr(event, "path", "")
        if not first or first.call.kind not in _EDITING:
            return owner
        paths = first.call.paths
        named = path if path in paths else next((x for x in paths if _serves(path, x, True)), "")
        edits = [each for each in self.open(event.time_ns, *_EDITING) if named in each.call.paths]
        if not edits:
            return owner
        done = [each for each in edits if named in each.written]
        is_content = isinstance(event, kernel.Open | kernel.Rename)
        if path == named and not is_content:  # as the truncation that follows an open
            turn = done[-1] if done else edits[0]
        else:
            turn = next((each for each in edits if named not in each.written), edits[-1])
        if path == named and is_content and not (event.denied or getattr(event, "errno", "")):
            turn.written.add(named)
        return turn.owner("guess", "by the order of this file's edits") if edits[1:] else owner

    def _commands(self, time_ns: int) -> Iterator[tuple[Pending, int, str]]:
        for each in self.tracked.values():
            closed = each.closed_ns or time_ns
            due = each.call.proposed_ns <= time_ns <= closed + LATE_START_NS
            if due and each.call.kind in ("shell", "code"):
                for index, command in enumerate(each.call.commands):
                    yield each, index, command


def program(argv: list[str]) -> str:
    return argv[0].rpartition("/")[2] if argv else ""


def by_time(calls: list[Pending]) -> Owner | None:
    """For want of better evidence. A sub-agent works through calls of its own."""
    calls = [each for each in calls if each.call.kind != "agent"]
    if len(calls) == 1:
        return calls[0].owner("likely", "the only such call in progress")
    return calls[0].owner("guess", "the first of several calls in progress") if calls else None


def without_idle_cd(commands: tuple[shell.Command, ...], cwd: str) -> tuple[shell.Command, ...]:
    """An agent may leave out a first `cd` to the folder that its shell is already in."""
    argv = commands[0].argv if len(commands) > 1 and not commands[0].writes else ()
    is_idle = len(argv) == 2 and argv[0] == "cd"
    is_idle = is_idle and posixpath.normpath(posixpath.join(cwd, argv[1])) == cwd
    return commands[1:] if is_idle else commands


def _same(asked: str, given: str, cwd: str) -> bool:
    if asked.strip().rstrip(";") == given.strip().rstrip(";"):
        return True
    # Agents re-quote a command, and close its input.
    ours, theirs = (
        [(each.argv, each.writes, each.stdin) for each in without_idle_cd(commands, cwd)]
        for commands in (shell.parse(asked).commands, shell.parse(given).commands)
    )
    return bool(ours) and ours == theirs


def _same_folder(named: str, cwd: str) -> bool:
    named = posixpath.normpath(named)
    return named in (".", cwd) or cwd.endswith("/" + named)


def _serves(path: str, named: str, writes: bool) -> bool:
    """Whether touching `path` is part of reading or writing `named`."""
    if path.startswith(named + "/"):
        return True
    if not writes:
        return False
    folder, _, name = named.rpartition("/")
    beside, _, other = path.rpartition("/")
    is_temporary = beside == folder and name in other and "tmp" in other.replace(name, "").lower()
    return is_temporary or named.startswith(path + "/")


def _words(value: Any) -> frozenset[str]:
    words: set[str] = set()
    pending = [value]
    while pending and len(words) < _MAX_WORDS:
        value = pending.pop()
        if isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, str) or type(value) is int:
            words.add(str(value))
    return frozenset(words - {""})
