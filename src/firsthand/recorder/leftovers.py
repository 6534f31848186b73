"""Names what a run left in its private HOME and /tmp that someone may want, such as a report."""

import fnmatch
import shlex
import stat
from collections.abc import Iterator

from firsthand import regex, text
from firsthand.agents.state import State
from firsthand.quantities import count
from firsthand.snapshots import index, trees
from firsthand.snapshots.index import Known, Node

_MOST_NAMED = 5
# What programs leave of their own accord. Settings, state and most caches start with a dot.
_ANYWHERE = (".*", "node_modules", "__pycache__", "*.lock", "*.pid", "*.pyc", "*.o", "*.tmp")
_AT_THE_TOP = {
    "home": ("go", "snap", "nltk_data", "perl5"),
    "tmp": (
        *("claude*", "codex*", "gemini-*", "opencode*", "bun-*", "tmp*", "temp-*"),
        *("*-cache", "*-cache-*", "*_cache", "pip-*", "uv-*", "npm-*", "yarn--*", "xfs-*"),
        *("pytest-of-*", "jest*", "vitest*", "tsx-*", "playwright*", "puppeteer*"),
        *("go-build*", "go-link*", "rustc*", "cargo-*", "hsperfdata_*", "MSBuild*", "NuGet*"),
    ),
}
_LITTER = {
    kind: regex.lazy("|".join(map(fnmatch.translate, globs)))
    for kind, globs in {**_AT_THE_TOP, "": _ANYWHERE}.items()
}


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
            _LITTER[self._kind].match(names[0])
            or any(map(_LITTER[""].match, names))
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
            if self._kind == "tmp" and folder == self.path and _is_temporary(entry):
                continue
            if entry.folder:
                yield from self._files(was, entry, path)
            elif stat.S_ISREG(entry.mode) and entry.size and not entry.state:
                yield path


def _is_temporary(entry: Known) -> bool:
    """mkstemp and mkdtemp shut others out, whatever the umask allows them."""
    with open("/proc/self/status", "rb") as status:
        umask = int(status.read().partition(b"\nUmask:")[2].split()[0], 8)
    return not entry.mode & 0o077 and umask & 0o044 != 0o044
