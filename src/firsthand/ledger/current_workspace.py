"""Which workspaces the user stands in, which decides what `last` and a run's name mean."""

import os
from collections.abc import Callable
from pathlib import Path

from firsthand import text

# The demo's agent. Its workspace is made up and then deleted, so nobody can stand in it.
DEMO_PROGRAM = "demo-agent"


def folder() -> Path | None:
    """With links resolved, as a run's workspace is. The run may have deleted it."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        pass
    try:
        return Path(os.readlink("/proc/self/cwd").removesuffix(" (deleted)"))
    except OSError:
        return None


def workspaces(is_known: Callable[[str], bool]) -> set[str]:
    """Those that hold the current folder, with no top of a repository or a worktree between."""
    found: set[str] = set()
    if (here := folder()) is None:
        return found
    # The root stands for "not known" in a run that was imported or attached to.
    for each in (here, *here.parents[:-1]):
        if is_known(name := text.from_os(str(each))):
            found.add(name)
            if not os.path.isdir(each):  # it may have been a worktree
                break
        if os.path.lexists(each / ".git"):
            break
    return found
