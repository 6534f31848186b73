"""Which folders a run's file history holds: all that it can write and that is worth keeping."""

import os

import msgspec

from firsthand import text
from firsthand.errors import FirsthandError
from firsthand.isolation.plan import Bind, Plan
from firsthand.model.paths import within, within_any
from firsthand.snapshots import trees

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


def left_out(plan: Plan, outer: Tracked, folders: list[Tracked]) -> list[str]:
    """The paths, from `outer`, of what other folders' trees hold, or the run can't write."""
    paths = [each.path + name for each in folders for name in each.only or [""] if each != outer]
    if outer.shared and outer.path != plan.workspace.path:
        paths += [*(bind.path for bind in plan.binds if not bind.writable), *plan.withheld]
    inside = [path for path in paths if path != outer.path and within(path, outer.path)]
    return [] if outer.only else [os.path.relpath(path, outer.path) for path in inside]


def hidden_inside(plan: Plan, workspace: Tracked, folders: list[Tracked]) -> list[str]:
    """All that the trees of the host's folders leave out. `workspace` is the real one."""
    found: set[str] = set()
    for outer in [workspace, *(each for each in folders if each.shared and not each.only)]:
        rests = [trees.below(hidden, outer.source) for hidden in plan.hidden]
        rests += left_out(plan, outer, folders)
        found |= {text.from_os(trees.join(outer.path, rest)) for rest in rests if rest}
    return sorted(found)


def hash_only(plan: Plan, typed: str) -> str:
    """What `--hash-only` was given, as a bare name or an absolute path."""
    name = typed.rstrip("/")
    if name not in ("", ".", "..", "~") and "/" not in name and not set(name) & set("*?"):
        return text.from_os(name)
    given = plan.home.path + typed[1:] if name == "~" or name.startswith("~/") else typed
    path = os.path.normpath(os.path.join(plan.workspace.path, given))
    if not typed or (set(name) & set("*?") and not os.path.lexists(path)):
        raise _names_nothing(typed)
    if not within(path, plan.workspace.path):
        path = os.path.realpath(path)  # where a mount is shown
    return text.from_os(path)


def check_hash_only(plan: Plan, named: frozenset[str]) -> None:
    """Once the plan has its mounts."""
    binds = [plan.workspace, plan.home, plan.tmp, *(bind for bind in plan.binds if bind.writable)]
    for path in map(text.to_os, named):
        if "/" in path and not any(within(path, bind.path) for bind in binds):
            raise _names_nothing(path)


def _names_nothing(typed: str) -> FirsthandError:
    return FirsthandError(
        f"--hash-only {typed!r} names no folder that the run can write",
        "Give a path such as data/raw, or a bare name such as node_modules, which matches "
        "at any depth. It takes no glob.",
    )


def _is_the_hosts(bind: Bind) -> bool:
    special = within_any(bind.source, KERNEL) and not within(bind.source, "/dev/shm")
    return bind.writable and bind.reason in _OF_THE_HOST and not special


def _holds(outer: Bind, inner: Bind) -> bool:
    """Whether a scan of the one comes upon the very files of the other."""
    rest = os.path.relpath(inner.path, outer.path)
    return within(inner.path, outer.path) and inner.source == os.path.join(outer.source, rest)
