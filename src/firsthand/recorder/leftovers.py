"""Names what a run left in its private HOME and /tmp that someone may want, such as a report."""

import shlex
import stat
from collections.abc import Iterator

from firsthand import text
from firsthand.agents.state import State
from firsthand.quantities import count
from firsthand.snapshots import index, litter, trees
from firsthand.snapshots.index import Known, Node

_MOST_NAMED = 5


class Leftovers:
    """Of one private folder. `kind` is its name for `restore --folder`."""

    def __init__(self, kind: str, path: str, first: Node, state: State) -> None:
        self.path = path
        self._kind, self._first = kind, first
        own = [*state.settings, *(each.folder for each in state.conversations)]
        own += [each.path for each in state.mixed] + [each.path for each in state.databases]
        own += [each.path for each in state.logins]
        # A variable can move the agent's folder to any name.
        folders = {text.from_os(str(each.parent)) for each in own}
        self._agents = [each for each in folders if trees.below(each, path)]

    def must_keep(self, path: str, _inode: int) -> bool:
        return self._wanted(path)

    def _wanted(self, path: str) -> bool:
        names = (trees.below(path, self.path) or ".").split("/")
        return not (
            litter.is_litter(self._kind, names)
            or any(trees.below(path, folder) is not None for folder in self._agents)
        )

    def lines(self, last: Node, run: str) -> list[str]:
        found = list(self._files(index.root(self._first), index.root(last), self.path))
        if not found:
            return []
        tops: dict[str, list[str]] = {}
        for path in found:
            name = (trees.below(path, self.path) or "").partition("/")[0]
            tops.setdefault(trees.join(self.path, name), []).append(path)
        paths = [held[0] if len(held) == 1 else top for top, held in tops.items()]
        names = [
            self._short(held[0] if len(held) == 1 else f"{top}/ ({count(len(held), 'file')})")
            for top, held in tops.items()
        ]
        if more := names[_MOST_NAMED:]:
            names[_MOST_NAMED:], paths = [f"and {len(more):,} more"], []
        words = ["firsthand", "restore", run, "--step", "end", "--folder", self._kind]
        command = shlex.join([*words, "--to", f"{run}-{self._kind}", *paths])
        place = "HOME" if self._kind == "home" else "/tmp"
        return [
            text.printable(f"left in the run's private {place}, not in yours: {', '.join(names)}"),
            text.printable(f"`{command}` fetches that"),
        ]

    def _short(self, path: str) -> str:
        return f"~/{trees.below(path, self.path)}" if self._kind == "home" else path

    def _files(self, before: Known | None, after: Known, folder: str) -> Iterator[str]:
        old = {entry.name: entry for entry in index.listing(before)} if before else {}
        for entry in index.listing(after):
            path, was = trees.join(folder, entry.name), old.get(entry.name)
            if (was and was.id == entry.id) or not self._wanted(path):
                continue
            if self._kind == "tmp" and folder == self.path and litter.is_temporary(entry.mode):
                continue
            if entry.folder:
                yield from self._files(was, entry, path)
            elif stat.S_ISREG(entry.mode) and entry.size and not entry.state:
                yield path
