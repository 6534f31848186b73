"""Merges the index. It is thought of as HEAD and what is staged on top of that.

So when HEAD moves, the index follows, and the user's next commit holds only what they staged.
"""

from typing import NamedTuple

from firsthand import text
from firsthand.inplace.git.span import Span
from firsthand.inplace.git.workbench import UNMERGED, Clash, GitError, Item, Pair, Workbench
from firsthand.inplace.plan import Plan
from firsthand.snapshots.trees import Entry


class Staged(NamedTuple):
    changes: dict[bytes, Pair]  # what HEAD has, and what the index has
    flags: frozenset[bytes]  # the lines of `ls-files -v` for files that git is told to pass over


def merge(
    bench: Workbench, plan: Plan, span: Span, head: str, was: str | None, comes: str | None
) -> bool:
    """HEAD goes from the commit `was` to `comes`. Returns whether what is staged changes."""
    name = head.removesuffix("HEAD") + "index"
    path = f"{span.folder}/{name}"
    is_own = span.owns(name) and not span.is_mixed(name)
    if was == comes and not is_own:
        return False
    index, wanted = plan.now(path), span.goal_files.at(path)
    if not index and not wanted:
        return False  # as in a bare repository
    mine = staged(bench, index, was)
    goal = staged(bench, wanted, span.goal.commit(head)) if is_own else mine
    base = staged(bench, span.base_files.at(path), span.base.commit(head)) if is_own else mine
    if is_own and base and goal:
        others = {
            file for file, (_, item) in base.changes.items() if item and span.is_others(item.id)
        }
        own = {file: pair for file, pair in base.changes.items() if file not in others}
        kept = {file: pair for file, pair in goal.changes.items() if file in others}
        base = base._replace(changes=own | kept)
    if was == comes and goal in (base, mine):
        return False
    if is_own and mine in (base, goal) and comes == span.goal.commit(head):
        plan.put(path, wanted)
        return mine != goal

    old, new = bench.tree(was), bench.tree(comes)
    mine_staged = {path: item for path, (_, item) in mine.changes.items()} if mine else {}
    held = old | mine_staged
    theirs, undone = goal.changes if goal else {}, base.changes if base else {}
    for file, (_, item) in undone.items():
        if theirs.get(file) != undone[file] and file in mine_staged and mine_staged[file] == item:
            del mine_staged[file]
    items: dict[bytes, Item | None] = {}
    for file in old.keys() | new.keys() | held.keys() | theirs.keys():
        item = mine_staged.get(file, old.get(file))
        try:
            item = bench.merge(old.get(file), item, new.get(file))
            if file in theirs and theirs[file] != undone.get(file) and UNMERGED not in theirs[file]:
                item = bench.merge(theirs[file][0], item, theirs[file][1])
        except Clash:
            if file in mine_staged:
                plan.conflict(f"{text.from_bytes(file)} in git's index", "you have staged it too")
        if item != held.get(file):
            items[file] = item
    if not items and mine:
        return False
    if not mine:
        bench.set_index(None)
        bench.git("read-tree", was or "--empty")
        plan.put(path, plan.file(bench.read("index")))
    update(bench, plan, path, mine or Staged({}, frozenset()), items)
    return base != goal


def update(
    bench: Workbench, plan: Plan, path: str, held: Staged, items: dict[bytes, Item | None]
) -> None:
    index = plan.now(path)
    bench.set_index(index)
    bench.update_index(items)
    sparse = [row[2:] for row in held.flags if row[:1] in b"Ss"]
    if passed_over := b"".join(file + b"\0" for file in sparse if items.get(file)):
        bench.git("update-index", "--skip-worktree", "-z", "--stdin", given=passed_over)
    # Git trusts the times in an index only for files that are older than the index itself.
    mode, mtime_ns = (index.mode, index.mtime_ns) if index else (0o644, 0)
    plan.put(path, plan.file(bench.read("index"), mode, mtime_ns))
    plan.unlisted.add(path)
    plan.last.add(path)


def listing(bench: Workbench, index: Entry | None) -> bytes | None:
    """All that an index says, but for the times that `git status` renews. None if it is damaged."""
    bench.set_index(index)
    try:
        return bench.git("ls-files", "--stage", "-vz")
    except GitError:
        return None


def staged(bench: Workbench, index: Entry | None, head: str | None) -> Staged | None:
    """None if it is missing or damaged."""
    if not index:
        return None if head else Staged({}, frozenset())
    bench.set_index(index)
    try:
        changes = bench.changes("diff-index", "--cached", head or bench.empty_tree())
        rows = bench.git("ls-files", "-vz").split(b"\0")
    except GitError:
        return None
    return Staged(changes, frozenset(row for row in rows if row[:1] not in b"HM"))
