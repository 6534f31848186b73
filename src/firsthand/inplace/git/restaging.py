"""Takes a run's changes out of what the user has staged since, as `git add -A` stages them."""

import stat
from collections.abc import Mapping

from firsthand.inplace.files import Versions
from firsthand.inplace.git import refs, staging, worktrees
from firsthand.inplace.git.workbench import Clash, GitError, Item, Workbench, workbench
from firsthand.inplace.plan import Plan
from firsthand.inplace.state import State
from firsthand.snapshots import trees
from firsthand.snapshots.trees import Entry


def restage(plan: Plan, folder: str, before: State, undone: Mapping[str, list[Versions]]) -> None:
    """`before` is from before the changes that are undone."""
    for head, top in worktrees.tops(plan.present, folder).items():
        path = f"{folder}/{head.removesuffix('HEAD')}index"
        index, earlier = plan.now(path), before.at(path)
        if not index or trees.same(index, earlier):
            continue
        if not any(trees.below(file, top) for file in undone):
            continue
        with workbench(folder, [plan.present]) as bench:
            bench.lend_planned(plan, folder)
            commit = plan.heads.get(f"{folder}/{head}")
            commit = commit or refs.read(plan.present, folder, [head]).commit(head)
            try:
                then = staging.staged(bench, earlier, commit)
                now = staging.staged(bench, index, commit)
                items: dict[bytes, Item | None] = {}
                for file, pair in now.changes.items() if now and then else ():
                    name = worktrees.path_of(top, file)
                    if name in undone and then and then.changes.get(file) != pair:
                        try:
                            items[file] = _undone(bench, plan, pair[1], undone[name])
                        except Clash:
                            plan.notes.append(f"{trees.below(name, top)} as you have staged it")
                        if items.get(file, pair[1]) == pair[1]:
                            items.pop(file, None)
                if items and now:
                    staging.update(bench, plan, path, now, items)
                    bench.plan_made(plan, folder)
                    plan.git_changes.append("take the run's changes out of what you staged")
            except GitError as error:
                plan.notes.append(f"what is staged: git can't read it ({error})")


def _undone(bench: Workbench, plan: Plan, item: Item | None, series: list[Versions]) -> Item | None:
    def stored(entry: Entry | None) -> Item | None:
        if not entry or entry.folder:
            return None
        if (data := plan.present.trees.content(entry)) is None:
            raise Clash
        mode = "100755" if entry.mode & stat.S_IXUSR else "100644"
        return Item("120000" if stat.S_ISLNK(entry.mode) else mode, bench.store(data))

    for versions in series:
        item = bench.merge(stored(versions[0]), item, stored(versions[-1]))
    return item
