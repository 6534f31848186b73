"""A SQLite database is one thing with its log: one from each side would be corrupt."""

import fcntl
import os
import signal
import sqlite3
import stat
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from hashlib import file_digest
from pathlib import Path

from firsthand import text
from firsthand.errors import FirsthandError
from firsthand.inplace.plan import Plan
from firsthand.inplace.state import State
from firsthand.inplace.timeline import Leg
from firsthand.snapshots import contents, trees
from firsthand.snapshots.trees import Entry

_LOGS = ("-wal", "-journal")
_INDEX = "-shm"  # SQLite makes it again from the log
_MAGIC = b"SQLite format 3\0"
_PAGE = 512  # the smallest, of which every database's size is a multiple


def parts(database: str) -> list[str]:
    return [database + ending for ending in ("", *_LOGS, _INDEX)]


def find(paths: Iterable[str], states: Sequence[State]) -> set[str]:
    """The databases that these paths are parts of."""
    names = {
        next((path.removesuffix(end) for end in (*_LOGS, _INDEX) if path.endswith(end)), path)
        for path in paths
    }
    return {name for name in names if any(_is_database(state, name) for state in states)}


def merge(plan: Plan, database: str, legs: Sequence[Leg]) -> None:
    names, now = parts(database), plan.present
    for leg in legs:
        if leg.chosen.isdisjoint(names[:-1]) or _alike(database, leg.base, leg.goal):
            continue
        if why := next((leg.mixed[name] for name in names if name in leg.mixed), ""):
            return plan.conflict(database, why)
        if _alike(database, now, leg.base):
            now = leg.goal
        elif not _alike(database, now, leg.goal):
            if not _alike(database, plan.present, legs[-1].goal):
                plan.conflict(database, "the database was changed since")
            return None
    if now is not plan.present:
        plan.put_all([*((name, now.at(name)) for name in names[:-1]), (names[-1], None)])
    return None


def refuse_open(databases: Iterable[str]) -> None:
    """A program that has one open would go on with the old file, and lose what it writes."""
    if busy := [path for path in sorted(databases) if _is_open(text.to_os(path))]:
        raise FirsthandError(
            f"the database {busy[0]} is open in another program, so nothing was changed",
            "Stop that program, and type this again.",
        )


def _is_database(state: State, path: str) -> bool:
    entry = state.at(path)
    if not entry or not stat.S_ISREG(entry.mode) or not entry.size or entry.size % _PAGE:
        return False
    if entry.state or not entry.id:
        return bool(state.at(path + _LOGS[0]))
    # A file that is stored without its zero blocks has a few bytes before its own.
    return _MAGIC in next(state.trees.blobs.stream(entry.id), b"")[:128]


def _held(database: str, state: State) -> list[Entry | None]:
    found = [state.at(name) for name in parts(database)[:-1]]
    return [found[0], *(log if log and log.size else None for log in found[1:])]


def _alike(database: str, one: State, other: State) -> bool:
    """Whoever only reads a database folds its log into it, which changes no row."""
    sides = _held(database, one), _held(database, other)
    if all(map(trees.same, *sides)):
        return True
    if not any(any(side[1:]) for side in sides) or not all(side[0] for side in sides):
        return False
    folded = _folded(one, sides[0])
    return folded is not None and folded == _folded(other, sides[1])


def _folded(state: State, held: list[Entry | None]) -> bytes | None:
    """The checksum of a copy, once SQLite has folded the log in."""
    if any(entry.state or not stat.S_ISREG(entry.mode) for entry in held if entry):
        return None
    with tempfile.TemporaryDirectory(prefix="firsthand-") as folder, suppress(sqlite3.Error):
        copy = f"{folder}/copy"
        for path, entry in zip(parts(copy), held, strict=False):
            if entry:
                with open(path, "wb") as file:
                    contents.write(state.trees.blobs, entry, file.fileno())
        with closing(sqlite3.connect(copy)) as connection:
            connection.execute("PRAGMA schema_version")
        with Path(copy).open("rb") as folded:
            return file_digest(folded, "sha256").digest()
    return None


def _is_open(path: str) -> bool:
    try:
        file = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        # A lease is refused while anyone else has the file open. Only its owner or root may ask.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # which ends no process
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
    except BlockingIOError:
        return True
    except OSError:
        return os.path.exists(path + _INDEX)
    finally:
        os.close(file)
    return False
