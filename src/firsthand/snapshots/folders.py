"""Walks folders that someone hostile may be changing: by descriptor, never through a link."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from firsthand import text
from firsthand.snapshots.index import Row
from firsthand.snapshots.trees import MAX_TIME_NS

# Inodes, each with its devices. Identity, unlike a path, survives the renaming of a parent.
Hidden = dict[int, set[int]]


def identify(paths: Iterable[str]) -> Hidden:
    hidden: Hidden = {}
    for path in paths:
        with suppress(OSError):
            found = os.stat(path)
            hidden.setdefault(found.st_ino, set()).add(found.st_dev)
    return hidden


def os_name(name: str) -> str:
    return name if name.isascii() else text.to_os(name)


def open_folder(name: str, parent: int | None = None) -> int:
    return os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)


def open_file(name: str, parent: int | None) -> int:
    # O_NONBLOCK: it may have become a FIFO since it was listed, or be under a lease.
    return os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=parent)


def rows(folder: int, hidden: Hidden, names: Iterable[str] | None = None) -> list[Row]:
    """The named entries of a folder that exist, or else all of them, in order."""
    found = []
    for name in os.listdir(folder) if names is None else map(os_name, names):
        try:
            status = os.lstat(name, dir_fd=folder)
        except PermissionError:
            raise
        except OSError:
            continue
        if status.st_ino not in hidden or status.st_dev not in hidden[status.st_ino]:
            found.append(row(name if name.isascii() else text.from_os(name), status))
    found.sort()
    return found


def row(name: str, status: os.stat_result) -> Row:
    mode, mtime = status.st_mode, status.st_mtime_ns
    if stat.S_ISDIR(mode):
        return (name, mode, 0, 0, 0, 0)
    if not -MAX_TIME_NS <= mtime <= MAX_TIME_NS:
        mtime = MAX_TIME_NS if mtime > 0 else -MAX_TIME_NS
    return (name, mode, status.st_size, mtime, status.st_ctime_ns, status.st_ino)


def chmod(name: str, parent: int, mode: int) -> None:
    try:
        os.chmod(name, stat.S_IMODE(mode), dir_fd=parent, follow_symlinks=False)
    except (NotImplementedError, ValueError):
        raise PermissionError(1, "its mode can't be set without following links", name) from None


@contextmanager
def unlocked(name: str, parent: int, mode: int) -> Iterator[None]:
    """Lets the owner read, for a moment, what its mode forbids."""
    needed = 0o500 if stat.S_ISDIR(mode) else 0o400
    changed = False
    if mode & needed != needed and os.geteuid() != 0:
        with suppress(OSError):
            chmod(name, parent, mode | needed)
            changed = True
    try:
        yield
    finally:
        if changed:
            with suppress(OSError):
                chmod(name, parent, mode)
