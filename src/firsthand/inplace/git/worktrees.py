"""Where a repository's files are checked out, and what a move of HEAD does to them."""

import posixpath
import re
from collections.abc import Iterator

from firsthand import text
from firsthand.inplace.git import layout
from firsthand.inplace.git.refs import Refs
from firsthand.inplace.git.span import Span
from firsthand.inplace.git.workbench import Item, Workbench
from firsthand.inplace.plan import Plan
from firsthand.inplace.state import State
from firsthand.snapshots import trees
from firsthand.snapshots.trees import Entry

_SET = re.compile(r'(?im)^\s*worktree\s*=\s*"?(.*?)"?\s*$')
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_START": "bisect",
}


def tops(state: State, folder: str) -> dict[str, str]:
    """The top folder of each HEAD's files. It is only ever compared with the run's own paths."""
    found = {}
    if submodule := _SET.search(text.from_bytes(state.read(f"{folder}/config"))):
        found["HEAD"] = posixpath.normpath(posixpath.join(folder, submodule[1]))
    elif folder.endswith("/.git"):
        found["HEAD"] = posixpath.dirname(folder)
    for each in layout.worktrees(state, folder):
        link = text.from_bytes(state.read(f"{folder}/{each}gitdir")).strip()
        found[f"{each}HEAD"] = posixpath.normpath(posixpath.join(folder, each, link, ".."))
    return found


def begun_since(now: State, span: Span) -> Iterator[str]:
    """The operations that the user is in the middle of, which hold on to refs."""
    for head in span.heads:
        for name, operation in _OPERATIONS.items():
            path = f"{span.folder}/{head.removesuffix('HEAD')}{name}"
            if now.at(path) and not span.base_files.at(path) and not span.goal_files.at(path):
                yield operation


def keep_checked_out(
    bench: Workbench, plan: Plan, span: Span, now: Refs, head: str, top: str, undoing: bool
) -> None:
    """HEAD does not follow the merge. So neither may the files that only went with its commit."""
    base, goal = span.base.commit(head), span.goal.commit(head)
    if not (base and goal) or base == goal:
        return
    if now.target(head) in (span.base.target(head), span.goal.target(head)) and not undoing:
        return
    if undoing and (
        now.target(head) == span.base.target(head) or bench.holds(now.commit(head), base)
    ):
        base = _below_own(bench, span, base)
        plan.keeps_commits |= base != span.base.commit(head)
        if base and span.base.target(head) == span.goal.target(head):
            # What the run took off the branch does come back.
            goal = _fork_point(bench, goal, base)
    if not (base and goal):
        return
    for path, pair in bench.changes("diff-tree", "-r", goal, base).items():
        before, after = (_entry(bench, plan, item) for item in pair)
        plan.checked_out.setdefault(path_of(top, path), []).append((before, after))


def path_of(top: str, path: bytes) -> str:
    return trees.join(top, text.from_bytes(path))


def _below_own(bench: Workbench, span: Span, commit: str | None) -> str | None:
    """The first ancestor that the run did not make."""
    own = span.own_commits(bench, [commit])
    while commit in own:
        commit = next(iter(own[commit]), None)
    return commit


def _fork_point(bench: Workbench, commit: str | None, other: str) -> str | None:
    apart = bench.commits([commit], [other])
    while commit in apart:
        commit = next(iter(apart[commit]), None)
    return commit


def _entry(bench: Workbench, plan: Plan, item: Item | None) -> Entry | None:
    if not item or item.mode == "160000":
        return None
    entry = plan.file(bench.git("cat-file", "blob", item.id))
    entry.mode = int(item.mode, 8) | (0o777 if item.mode == "120000" else 0)
    return entry
