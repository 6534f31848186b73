"""Where links lead, and how to get past those that a workload has left."""

import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

MOST_LINKS = 40  # as the kernel allows


def clear_way(folder: str, relative: str) -> Path:
    """A path in a folder that a workload has had, with any link or pipe that it left on the way
    removed. No workload may have the folder now."""
    path = Path(folder)
    for name in Path(relative).parts:
        if path.is_file():
            path.unlink()
        path /= name
        mode = path.lstat().st_mode if os.path.lexists(path) else stat.S_IFREG
        if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
            path.unlink()
    return path


def links_along(path: str) -> Iterator[str]:
    """The real location of each symbolic link that is followed on the way to `path`."""
    return (step for step, is_link in _follow(path, os.readlink) if is_link)


def resolved(path: str, readlink: Callable[[str], str]) -> str:
    """Where a path leads in another tree than the host's. Empty if its links go round."""
    return next((step for step, is_link in _follow(path, readlink) if not is_link), "")


def _follow(path: str, readlink: Callable[[str], str]) -> Iterator[tuple[str, bool]]:
    """Each link on the way, and then the end."""
    reached, rest = "/", path.split("/")
    followed = 0
    while rest and followed < MOST_LINKS:
        step = os.path.normpath(os.path.join(reached, rest.pop(0)))
        try:
            target = readlink(step)
        except OSError:
            reached = step
            continue
        yield step, True
        followed += 1
        rest[:0] = target.split("/")
        if target.startswith("/"):
            reached = "/"
    if not rest:
        yield reached, False
