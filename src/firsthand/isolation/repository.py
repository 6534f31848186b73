"""Finds the repository that the workspace is part of, and its other worktrees.

A `.git` file is the workload's to write, so it is believed only if its target points back.
"""

import glob
import os
import re
import stat
from collections.abc import Iterator

import msgspec

from firsthand.model.paths import within

_LONGEST_POINTER = 1 << 16
_DEEPEST_MODULE = 8
STAND_IN = b"This worktree is outside firsthand's sandbox.\n"


class Repository(msgspec.Struct, frozen=True):
    top: str  # of the work tree
    own: str  # git's folder for this work tree, which holds its index
    common: str  # the one with the objects and refs


def find(workspace: str, home: str) -> Repository | None:
    found = at(top) if (top := top_of(workspace, home)) else None
    return found if found and os.stat(found.own).st_uid == os.stat(workspace).st_uid else None


def top_of(workspace: str, home: str) -> str:
    """A work tree that is HOME or /tmp does not count: that would show all that is there."""
    if not os.path.isdir(workspace):  # a fork's may be gone from the host
        return ""
    top = workspace
    while not os.path.lexists(f"{top}/.git"):
        top = os.path.dirname(top)
        if within(home, top) or top in ("/tmp", "/var/tmp"):
            return ""
    return top


def claimed(top: str) -> str:
    """The folder of objects and refs that `.git` leads to, whether or not that is believed."""
    folder = f"{top}/.git"
    if not os.path.isdir(folder):
        folder = os.path.join(top, read(folder).removeprefix("gitdir:").strip())
    folder = os.path.join(folder, read(f"{folder}/commondir").strip())
    return os.path.realpath(folder) if read(f"{folder}/HEAD") else ""


def at(top: str) -> Repository | None:
    marker = f"{top}/.git"
    if os.path.islink(marker):
        return None
    if os.path.isdir(marker):
        return Repository(top, marker, marker) if read(f"{marker}/HEAD") else None
    folder = os.path.realpath(os.path.join(top, read(marker).removeprefix("gitdir:").strip()))
    if within(folder, top) or not read(f"{folder}/HEAD"):
        return None
    worktrees = os.path.dirname(folder)
    if _leads_to(folder, read(f"{folder}/gitdir"), marker) and worktrees.endswith("/worktrees"):
        return Repository(top, folder, os.path.dirname(worktrees))
    submodule = re.search(r'^\s*worktree\s*=\s*"?(.*?)"?\s*$', read(f"{folder}/config"), re.M)
    if submodule and _leads_to(folder, submodule[1], top):
        return Repository(top, folder, folder)
    return None


def git_folders(places: list[str]) -> list[str]:
    """Those of the repositories at these places or one level down, and of their submodules."""
    found = []
    for place in places:
        below = glob.glob("*/.git", root_dir=place, include_hidden=True)
        for folder in (place, f"{place}/.git", *(f"{place}/{each}" for each in below)):
            if os.path.isfile(f"{folder}/HEAD"):
                found += [folder, *_modules(f"{folder}/modules", 0)]
    return list(dict.fromkeys(found))


def worktree_markers(folders: list[str]) -> Iterator[str]:
    """The `.git` file of each linked worktree. git prunes a worktree unless that exists."""
    for folder in folders:
        for entry in _folders_in(f"{folder}/worktrees"):
            marker = os.path.normpath(os.path.join(entry, read(f"{entry}/gitdir").rstrip("\r\n")))
            if marker.endswith("/.git") and not within(marker, "/proc") and os.path.isfile(marker):
                yield marker


def read(path: str, limit: int = _LONGEST_POINTER) -> str:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            return os.fsdecode(file.read(limit)) if regular else ""
    except (OSError, ValueError):
        return ""


def _modules(folder: str, depth: int) -> Iterator[str]:
    """A submodule's name may have slashes in it."""
    for entry in _folders_in(folder) if depth < _DEEPEST_MODULE else ():
        if os.path.isfile(f"{entry}/HEAD"):
            yield entry
            entry += "/modules"
        yield from _modules(entry, depth + 1)


def _folders_in(folder: str) -> list[str]:
    try:
        return [entry.path for entry in os.scandir(folder) if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []


def _leads_to(folder: str, pointer: str, path: str) -> bool:
    named = os.path.join(folder, pointer.strip())
    return bool(pointer) and "\0" not in pointer and os.path.realpath(named) == path
