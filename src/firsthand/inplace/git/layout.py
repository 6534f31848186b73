"""Which folders are git's, and what each file in one is."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from typing import Literal

from firsthand import text
from firsthand.inplace.state import State, parents

Part = Literal["object", "ref", "index", "reftable", "litter", "lock", "other"]

_OWN = r"(?:worktrees/[^/]+/)?"  # each worktree has its own
_PARTS: dict[Part, str] = {
    "lock": r"(?!objects/).*\.lock",
    # What git makes again, or only needs for a moment.
    "litter": rf"{_OWN}(?:ORIG_HEAD|FETCH_HEAD|AUTO_MERGE|COMMIT_EDITMSG|gc\.pid|gc\.log)"
    r"|info/refs|objects/info/(?:packs|commit-graphs?(?:/.*)?)|objects/.*\.lock"
    r"|objects/[^/]+/(?:tmp_|\.tmp-|multi-pack-index).*|lfs/(?:tmp|cache|logs|incomplete)/.*",
    "object": rf"objects/(?!info/).*|lfs/objects/.*|{_OWN}sharedindex\.\w+",
    "ref": rf"refs/.*|packed-refs|logs/refs/.*|{_OWN}(?:logs/)?HEAD",
    "index": rf"{_OWN}index",
    "reftable": rf"{_OWN}reftable/.*",
}
_PART = re.compile("|".join(f"(?P<{name}>{each})" for name, each in _PARTS.items()), re.DOTALL)


def part(path: str) -> Part:
    """Of a file, by its path from the git folder."""
    found = _PART.fullmatch(path)
    return next((name for name in _PARTS if found and found[name]), "other")


def worktrees(state: State, folder: str) -> set[str]:
    """Where the linked worktrees keep their HEAD and index, from the git folder."""
    names = state.names(f"{folder}/worktrees")
    return {f"worktrees/{name}/" for name in names if state.at(f"{folder}/worktrees/{name}/HEAD")}


class Finder:
    def __init__(self, states: Sequence[State]) -> None:
        self._states = states
        self._known: dict[str, str | None] = {}

    def holding(self, path: str) -> str | None:
        """The innermost git folder that is this path, or holds it."""
        if path.endswith("/.git") and self._is_git(path):
            return path
        if (above := path.rpartition("/")[0]) not in self._known:
            self._known[above] = next(filter(self._is_git, parents(path)), None)
        return self._known[above]

    def around(self, paths: Iterable[str]) -> set[str]:
        """The git folders that may have these files checked out. The first state is the present."""
        present = self._states[0]
        above = {folder for path in paths for folder in parents(path)}
        marks = (f"{folder}/.git" for folder in above)
        found = set(present.roots)
        for mark in filter(present.at, marks):
            link = text.from_bytes(present.read(mark)).removeprefix("gitdir:").strip()
            own = posixpath.normpath(posixpath.join(mark, "..", link)) if link else mark
            found |= {own, own.partition("/worktrees/")[0]}
        return set(filter(self._is_git, found))

    def _is_git(self, folder: str) -> bool:
        for state in self._states:
            names = state.names(folder)
            inner = [names[name].folder for name in ("objects", "refs") if name in names]
            if "HEAD" in names and inner == [True, True]:
                return True
        return False
