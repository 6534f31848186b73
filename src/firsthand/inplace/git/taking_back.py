"""Which refs `undo` moves back: those on which nothing was built."""

from firsthand.inplace.git import refs
from firsthand.inplace.git.refs import Refs
from firsthand.inplace.git.span import Span
from firsthand.inplace.git.workbench import Workbench


def take_back(bench: Workbench, span: Span, now: Refs, stashes: list[str]) -> dict[str, str]:
    """Changes `now`. Returns the refs that stay although the run moved them, and why."""
    names = [name for name in span.moved if now.get(name) != span.goal.get(name)]
    built_on = _built_on(bench, span, now, stashes) if names else set()
    left = {}
    for name in names:
        if why := _objection(bench, span, now, name, built_on):
            left[name] = why
    # A HEAD and its branch go back together or not at all, so each refusal may bring another.
    while True:
        after = Refs(now)
        for name in names:
            if name not in left:
                after.put(name, span.goal.get(name))
        more = {
            name: why
            for name in names
            if name not in left and (why := _stranding(span, now, after, name, left))
        }
        if not more:
            now.clear()
            now.update(after)
            return left
        left |= more


def _objection(bench: Workbench, span: Span, now: Refs, name: str, built_on: set[str]) -> str:
    base = span.base.commit(name)
    if span.is_shared(name):
        return "it was also moved by someone else during the same step"
    if span.was_pushed(name):
        return "the run pushed it, and undo does not reach the remote"
    if not any(
        (now.get(name), now.commit(name)) == (x.get(name), x.commit(name)) for x in span.passed
    ):
        if base and now.commit(name) not in (None, base) and bench.holds(now.commit(name), base):
            return "later commits are on top of it"
        if now.get(name) != span.base.get(name) or refs.is_head(name):
            return "it was moved since" if name in now else "it was deleted since"
    own = now.target(name) == name
    if own and built_on and not built_on.isdisjoint(bench.commits([base], span.goal.ids())):
        return "a later commit or stash is built on the run's commits"
    return ""


def _stranding(span: Span, now: Refs, after: Refs, name: str, left: dict[str, str]) -> str:
    """Why the files of some worktree would no longer go with its HEAD."""
    if refs.is_head(name):
        branch = after.target(name)
        if now.target(name) in left:
            return f"{refs.short(now.target(name))} stays"
        if after.commit(name) != span.goal.commit(name):
            return f"{refs.short(branch)} has moved since"
        if any(head != name and after.target(head) == branch for head in span.heads):
            return f"{refs.short(branch)} is checked out in another worktree"
    elif any(after.target(head) == name != span.goal.target(head) for head in span.heads):
        return "it is checked out"
    elif name in after and after.in_the_way(name):
        return "a later ref's name is in its way"
    return ""


def _built_on(bench: Workbench, span: Span, now: Refs, stashes: list[str]) -> set[str]:
    """The run's commits that are parents of someone else's."""
    own = span.own_commits(bench, map(span.base.commit, span.moved))
    if not own:
        return set()
    passed = [each.commit(name) for each in span.passed for name in span.moved]
    later = bench.commits([*now.ids(), *stashes], [*passed, *span.goal.ids()])
    return {parent for parents in later.values() for parent in parents if parent in own}
