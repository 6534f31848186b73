"""A repository made for the occasion, in which git reads the real one's objects."""

from __future__ import annotations

import os
import stat
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from firsthand import host_git, text
from firsthand.inplace import lines
from firsthand.inplace.git import layout
from firsthand.inplace.plan import Plan
from firsthand.inplace.state import State, Trees
from firsthand.snapshots import contents
from firsthand.snapshots.trees import Entry


class GitError(Exception):
    """What git said."""


class Clash(Exception):
    """Both sides changed a file, in ways that don't merge."""


class Item(NamedTuple):
    """A file as a tree or the index has it."""

    mode: str
    id: str


Pair = tuple[Item | None, Item | None]
UNMERGED = Item("unmerged", "")
_FILES = ("100644", "100755")


class Workbench:
    def __init__(self, folder: Path, trees: Trees, formats: dict[str, str]) -> None:
        self._program = host_git.find("Install it: the run changed a repository.")
        self._folder, self._trees = folder, trees
        self.zero = "0" * (64 if formats.get("objectformat") == "sha256" else 40)

    def git(self, *args: str, given: bytes = b"") -> bytes:
        done = host_git.run([self._program, *args], self._folder, self._folder / "empty", given)
        if done.returncode:
            raise GitError(text.from_bytes(host_git.complaint(done)))
        return done.stdout

    def word(self, *args: str, given: bytes = b"") -> str:
        return self.git(*args, given=given).decode().strip()

    def lend(self, path: str, entry: Entry) -> None:
        """A stored file, by its path from the git folder. Git changes none that is an object."""
        if not stat.S_ISREG(entry.mode) or entry.state:
            return
        place = self._folder / text.to_os(path.replace("objects/", "lent/", 1))
        place.parent.mkdir(parents=True, exist_ok=True)
        with place.open("wb") as file:
            contents.write(self._trees.blobs, entry, file.fileno())

    def lend_planned(self, plan: Plan, folder: str) -> None:
        """The objects that are yet to be written."""
        for path, entry in plan.wanted.items():
            if entry and path.startswith(f"{folder}/objects/"):
                self.lend(path[len(folder) + 1 :], entry)

    def plan_made(self, plan: Plan, folder: str) -> None:
        """Puts the objects that git wrote here into the plan."""
        for made in self._folder.glob("objects/??/*"):
            path = f"{folder}/{made.relative_to(self._folder)}"
            if not plan.now(path):
                plan.put(path, plan.file(made.read_bytes(), 0o444))
                plan.unlisted.add(path)

    def store(self, data: bytes) -> str:
        return self.word("hash-object", "-w", "--no-filters", "--stdin", given=data)

    def set_index(self, entry: Entry | None) -> None:
        (self._folder / "index").unlink(missing_ok=True)
        if entry:
            self.lend("index", entry)

    def read(self, name: str) -> bytes:
        return (self._folder / name).read_bytes()

    def update_index(self, items: dict[bytes, Item | None]) -> None:
        gone = Item("0", self.zero)
        # Removals first, since a folder may take a file's place.
        ordered = sorted(items.items(), key=lambda each: each[1] is not None)
        rows = [f"{' '.join(item or gone)}\t".encode() + path + b"\0" for path, item in ordered]
        self.git("update-index", "-z", "--index-info", given=b"".join(rows))

    def commits(
        self, tips: Iterable[str | None], but: Iterable[str | None] = ()
    ) -> dict[str, list[str]]:
        """Those that the tips lead to and the others don't, with their parents, oldest first."""
        options = ("--parents", "--topo-order", "--reverse", "--ignore-missing", "--stdin")
        listed = self.word("rev-list", *options, given=_range(tips, but)).splitlines()
        return {commit: parents for commit, *parents in map(str.split, listed)}

    def holds(self, tip: str | None, commit: str | None) -> bool:
        """Whether a commit is the tip or one of its ancestors."""
        return not self.commits([commit], [tip])

    def is_whole(self, tips: Iterable[str | None], but: Iterable[str | None]) -> bool:
        try:
            self.git("rev-list", "--objects", "--quiet", "--stdin", given=_range(tips, but))
        except GitError:
            return False
        return True

    def tree(self, commit: str | None) -> dict[bytes, Item]:
        rows = self.git("ls-tree", "-rz", commit).split(b"\0")[:-1] if commit else []
        split = (row.split(b"\t", 1) for row in rows)
        return {path: Item(*about.decode().split()[::2]) for about, path in split}

    def changes(self, *command: str) -> dict[bytes, Pair]:
        """What `diff-tree` or `diff-index` finds."""
        options = ("--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none")
        fields = self.git(command[0], *options, *command[1:]).split(b"\0")
        found: dict[bytes, Pair] = {}
        for about, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old, new, status = about.decode().lstrip(":").split()
            before = Item(old_mode, old) if int(old_mode) else None
            after = Item(new_mode, new) if int(new_mode) else None
            found[path] = before, UNMERGED if status == "U" else after
        return found

    def empty_tree(self) -> str:
        return self.word("hash-object", "-t", "tree", "--stdin")

    def merge(self, base: Item | None, mine: Item | None, goal: Item | None) -> Item | None:
        if mine == base:
            return goal
        if goal in (base, mine):
            return mine
        if not (base and mine and goal) or any(x.mode not in _FILES for x in (base, mine, goal)):
            raise Clash
        merged = lines.merge(*(self.git("cat-file", "blob", x.id) for x in (base, mine, goal)))
        if merged is None:
            raise Clash
        return Item(goal.mode if mine.mode == base.mode else mine.mode, self.store(merged))


@contextmanager
def workbench(folder: str, states: Sequence[State]) -> Iterator[Workbench]:
    """For a git folder. The first state is the present."""
    formats: dict[str, str] = {}
    for state in states:
        formats |= host_git.formats(text.from_bytes(state.read(f"{folder}/config")))
    formats.pop("refstorage", None)  # git is only ever given ids
    with tempfile.TemporaryDirectory(prefix="firsthand-git-") as temporary:
        bench = Path(temporary)
        for each in ("objects/info", "lent", "refs", "empty"):
            (bench / each).mkdir(parents=True)
        (bench / "HEAD").write_text("ref: refs/heads/none\n")
        host_git.configure(bench, formats)
        if (real := states[0].at(f"{folder}/objects")) and real.folder:
            os.symlink(text.to_os(f"{folder}/objects"), bench / "real")
        (bench / "objects/info/alternates").write_text("../lent\n" + "../real\n" * bool(real))
        if shallow := {line for each in states for line in each.read(f"{folder}/shallow").split()}:
            (bench / "shallow").write_bytes(b"\n".join(sorted(shallow)) + b"\n")
        made = Workbench(bench, states[0].trees, formats)
        for state in states:
            for above in ["", *layout.worktrees(state, folder)]:
                for name, entry in state.names(f"{folder}/{above}").items():
                    if name.startswith("sharedindex."):  # the other half of a split index
                        made.lend(name, entry)
        yield made


def _range(tips: Iterable[str | None], but: Iterable[str | None]) -> bytes:
    words = [*filter(None, tips), *(f"^{commit}" for commit in but if commit)]
    return "".join(f"{word}\n" for word in dict.fromkeys(words)).encode()
