"""Which folders a run's file history holds: all that it can write and that is worth keeping."""

import os

import msgspec

from firsthand.sandbox.paths import within, within_any
from firsthand.sandbox.plan import Bind, Plan

_OF_THE_HOST = ("git", "mount")
# The kernel's views hold no files to keep. /dev/shm does.
KERNEL = ("/proc", "/sys", "/dev")


class Tracked(msgspec.Struct, frozen=True):
    source: str  # on the host
    path: str  # inside; with a slash at its end if `only` is set
    shared: bool  # the user can write it too
    only: frozenset[str] | None = None  # the names of the files that were mounted one by one


def beside_workspace(plan: Plan) -> list[Tracked]:
    """The writable binds of the host, then the private HOME and /tmp."""
    # Of two at one path, the sandbox shows the later.
    shown = {bind.path: bind for bind in (plan.tmp, plan.home, *plan.binds, plan.workspace)}
    binds = [bind for bind in shown.values() if _is_the_hosts(bind)]
    whole = [bind for bind in binds if os.path.isdir(bind.source)]
    found = [Tracked(b.source, b.path, True) for b in whole if not _holds(plan.workspace, b)]
    files: dict[tuple[str, str], set[str]] = {}
    for bind in binds:
        holders = (plan.workspace, *whole)
        if os.path.isfile(bind.source) and not any(_holds(outer, bind) for outer in holders):
            parent, name = os.path.split(bind.path)
            if os.path.basename(bind.source) == name:
                files.setdefault((os.path.dirname(bind.source), parent), set()).add(name)
    for (source, parent), names in files.items():
        found.append(Tracked(f"{source}/", parent.rstrip("/") + "/", True, frozenset(names)))
    private = [bind for bind in (plan.home, plan.tmp) if shown[bind.path] is bind]
    return found + [Tracked(bind.source, bind.path, False) for bind in private]


def nested(outer: Tracked, folders: list[Tracked]) -> list[str]:
    """The paths, from `outer`, of what the other folders' trees hold."""
    paths = [f.path + name for f in folders for name in f.only or [""] if f != outer]
    inside = [path for path in paths if path != outer.path and within(path, outer.path)]
    return [] if outer.only else [os.path.relpath(path, outer.path) for path in inside]


def _is_the_hosts(bind: Bind) -> bool:
    special = within_any(bind.source, KERNEL) and not within(bind.source, "/dev/shm")
    return bind.writable and bind.reason in _OF_THE_HOST and not special


def _holds(outer: Bind, inner: Bind) -> bool:
    """Whether a scan of the one comes upon the very files of the other."""
    rest = os.path.relpath(inner.path, outer.path)
    return within(inner.path, outer.path) and inner.source == os.path.join(outer.source, rest)
