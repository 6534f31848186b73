"""The folders that stand inside only as the way to something of the host's.

With the workspace ~/code/app, the ~/code inside looks like the user's own, and what is put there
would vanish with the run. So it is made read-only. HOME and /tmp themselves have to stay writable,
as do the folders in which programs keep their state.
"""

import os
from collections.abc import Iterator

from firsthand.isolation.plan import Plan
from firsthand.model.paths import within

# By their path in HOME, beside every folder there whose name starts with a dot.
_OF_PROGRAMS = frozenset({".local/share", ".local/state", "go", "go/pkg", "snap"})
IN_MEMORY = ("/run", "/var/tmp", "/dev/shm")


def to_seal(plan: Plan) -> list[str]:
    """The outermost folder of each way that would be writable. All else under / is read-only
    already, but the workspace's way is listed even so: worktrees may be added beside it."""
    projects = [plan.workspace.path, plan.home.path, *plan.stand_ins]
    projects += [bind.path for bind in plan.binds if bind.reason == "git"]
    others = [bind.path for bind in plan.binds if bind.reason in ("mount", "toolchain")]
    others = [path for path in (*others, *plan.links) if path not in plan.sockets]
    found = {next(_way(plan, path, True), "") for path in projects}
    found |= {next(_way(plan, path, False), "") for path in others}
    top = "/" + plan.workspace.path.split("/")[1]
    if not any(within(path, top) for path in (plan.home.path, plan.tmp.path, *IN_MEMORY)):
        found.add(top)
    return sorted(found - {""})


def _way(plan: Plan, path: str, is_project: bool) -> Iterator[str]:
    roots = (plan.home.path, plan.tmp.path, *IN_MEMORY)
    parent = os.path.dirname(path)
    root = max((root for root in roots if within(parent, root)), key=len, default=parent)
    names = parent[len(root) :].split("/")[1:]
    for count in range(1, len(names) + 1):
        rest = "/".join(names[:count])
        # A program writes beside its own versions and caches, but not beside somebody's project.
        is_state = rest.startswith(".") and (count == 1 or not is_project)
        if root != plan.home.path or not (is_state or rest in _OF_PROGRAMS):
            yield f"{root}/{rest}"
