"""Which refs `apply` moves. The run's commits go on top of those that the user made meanwhile."""

import re

from firsthand import text
from firsthand.inplace.git import refs
from firsthand.inplace.git.refs import Refs
from firsthand.inplace.git.span import Span
from firsthand.inplace.git.workbench import Clash, Workbench

_PARENTAGE = re.compile(rb"(?m)^(?:tree|parent|gpgsig(?:-sha256)?) .*\n(?: .*\n)*")


def bring_in(bench: Workbench, span: Span, now: Refs) -> dict[str, str]:
    """Changes `now`. Returns the refs that can't be moved, and why."""
    was, left = Refs(now), {}
    for name in span.moved:
        if not refs.is_head(name):
            try:
                now.put(name, _value(bench, span, was, name))
            except Clash as clash:
                left[name] = str(clash)
    for head in span.heads:
        base, goal = span.base.get(head), span.goal.get(head)
        if (base, span.base.commit(head)) == (goal, span.goal.commit(head)):
            continue
        if was.get(head) not in (base, goal) and was.target(head) != head:
            left[head] = (
                f"you are on {refs.short(was.target(head))}. Switch back to {refs.spell(base)}"
            )
        elif head in span.moved and span.goal.target(head) not in left:
            try:
                _switch(bench, span, was, now, head)
            except Clash as clash:
                left[head] = str(clash)
    return left


def _value(bench: Workbench, span: Span, now: Refs, name: str) -> str | None:
    base, mine, goal = span.base.get(name), now.get(name), span.goal.get(name)
    if mine == goal or (mine != base and name.startswith(refs.REMOTE)):
        return mine
    for head in filter(refs.is_head, now):
        if now.target(head) == name and name not in (x.target(head) for x in span.passed):
            raise Clash("it is checked out, which it was not in the run")
    if mine == base:
        if goal and now.in_the_way(name) - span.base.keys():
            raise Clash("a later ref's name is in its way")
        return goal
    if not (mine and goal and name.startswith("refs/heads/")):
        raise Clash("you have changed it too")
    # A branch that both made counts from where the run's left the rest.
    start: list[str | None] = [span.base.commit(name)] if base else [*span.base.ids()]
    return _replay(bench, span, start, now.commit(name), span.goal.commit(name))


def _switch(bench: Workbench, span: Span, was: Refs, now: Refs, head: str) -> None:
    """The files will hold both sides' work, so the commit that HEAD comes to must too."""
    branch, start, mine = span.goal.target(head), span.base.commit(head), was.commit(head)
    if was.get(head) == span.goal.get(head):
        return
    if mine != start and (branch in span.base or branch in was) and branch != head:
        raise Clash(f"the run switched to {refs.short(branch)}, and you have committed since")
    replayed = (
        _replay(bench, span, [start], mine, span.goal.commit(head)) if mine != start else None
    )
    now.put(head, span.goal.get(head))
    if replayed:
        now[branch] = replayed


def _replay(
    bench: Workbench, span: Span, start: list[str | None], tip: str | None, goal: str | None
) -> str:
    """As `git rebase` does. A commit's signature does not survive it."""
    if not (tip and goal) or (len(start) == 1 and not bench.holds(goal, start[0])):
        raise Clash("the run rewrote it, and you have changed it too")
    if bench.holds(goal, tip) and bench.holds(tip, start[0] if len(start) == 1 else None):
        return goal
    applied = {_unplaced(bench, commit) for commit in bench.commits([tip], [*start, goal])}
    fetched = [span.goal.commit(name) for name in span.goal if name.startswith(refs.REMOTE)]
    commits = bench.commits([goal], [*start, tip])
    if commits != bench.commits([goal], [*start, tip, *span.base.ids(), *fetched]):
        raise Clash("the run brought others' commits into it, and you have committed too")
    bench.set_index(None)
    bench.git("read-tree", tip)
    files = bench.tree(tip)
    for commit, parents in commits.items():
        if (rest := _unplaced(bench, commit)) in applied:
            continue
        if len(parents) != 1:
            raise Clash("the run made a merge or a first commit on it, and you have committed too")
        items = {}
        for path, (before, after) in bench.changes("diff-tree", "-r", parents[0], commit).items():
            try:
                items[path] = bench.merge(before, files.pop(path, None), after)
            except Clash:
                name = text.from_bytes(path)
                raise Clash(f"your commits and the run's change the same lines of {name}") from None
        files |= {path: item for path, item in items.items() if item}
        bench.update_index(items)
        tree = bench.word("write-tree")
        if bench.tree(tree) != files:
            raise Clash("your commits have a file where the run's have a folder, or the reverse")
        placed = f"tree {tree}\nparent {tip}\n".encode() + rest
        tip = bench.word("hash-object", "-w", "-t", "commit", "--stdin", given=placed)
    return tip


def _unplaced(bench: Workbench, commit: str) -> bytes:
    """Its authors and message."""
    header, _, message = bench.git("cat-file", "commit", commit).partition(b"\n\n")
    return _PARENTAGE.sub(b"", header + b"\n") + b"\n" + message
