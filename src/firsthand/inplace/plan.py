"""What is to be written over the present files, and what the user is told of it."""

import stat
from collections.abc import Iterable

from firsthand.inplace.state import State, parents
from firsthand.snapshots import trees
from firsthand.snapshots.trees import Difference, Entry


class Plan:
    def __init__(self, present: State) -> None:
        self.present = present
        self.wanted: dict[str, Entry | None] = {}
        self.conflicts: dict[str, str] = {}  # paths and refs that stay as they are, and why
        self.merged: set[str] = set()  # files whose lines were merged
        self.unlisted: set[str] = set()  # git's own files, which `git_changes` speaks for
        self.last: set[str] = set()  # written after all else, since they point at the rest
        self.git_changes: list[str] = []
        self.notes: list[str] = []  # what is left, and is no conflict
        # What a repository's merge decides about its checked-out files:
        self.heads: dict[str, str | None] = {}  # the commit that each HEAD comes to, by its path
        self.keeps_commits = False  # a HEAD that the run moved stays
        self.kept_folders: list[str] = []  # they stay whole
        # Changes that only came with someone else's commits, which stay. The latest first.
        self.checked_out: dict[str, list[tuple[Entry | None, Entry | None]]] = {}
        self.committed: dict[str, bool] = {}  # by the run, under `apply`; and whether by both
        self._firm: set[str] = set()

    def now(self, path: str) -> Entry | None:
        """As it would be if the plan so far were carried out."""
        return self.wanted[path] if path in self.wanted else self.present.at(path)

    def read(self, path: str) -> bytes:
        return self.present.trees.content(self.now(path)) or b""

    def put(self, path: str, entry: Entry | None) -> None:
        """A folder that still holds something is not removed."""
        self.wanted[path] = entry

    def put_all(self, entries: Iterable[tuple[str, Entry | None]]) -> None:
        self.wanted.update(entries)

    def must_go(self, folder: str) -> None:
        """It is a conflict if this folder still holds something."""
        self._firm.add(folder)

    def remove_all(self, folder: str) -> None:
        self.put_all([(folder, None), *((path, None) for path, _ in self.present.below(folder))])

    def file(self, data: bytes, mode: int = 0o644, mtime_ns: int = 0) -> Entry:
        blob = self.present.trees.blobs.put(data)
        return Entry("", stat.S_IFREG | stat.S_IMODE(mode), len(data), mtime_ns, blob, "")

    def write(self, path: str, data: bytes) -> None:
        was = self.now(path)
        self.put(path, self.file(data, was.mode if was and stat.S_ISREG(was.mode) else 0o644))

    def conflict(self, path: str, why: str) -> None:
        self.wanted.pop(path, None)
        self.conflicts.setdefault(path, why)

    def settle(self) -> list[Difference[Entry]]:
        """The steps, each folder ahead of what it holds. Finds the conflicts over folders."""
        self._keep_filled_folders()
        for path in sorted(self.wanted):
            if self.wanted[path]:
                self._make_way(path)
        emptied = (folder for path in self.last for folder in parents(path))
        self.last |= {folder for folder in emptied if self.wanted.get(folder, True) is None}
        steps = [Difference(path, self.present.at(path), self.wanted[path]) for path in self.wanted]
        steps = [step for step in steps if not trees.same(step.before, step.after)]
        return sorted(steps, key=lambda step: step.path.split("/"))

    def _keep_filled_folders(self) -> None:
        explained = {folder for path in self.conflicts for folder in parents(path)}
        filled = {
            folder for path, entry in self.wanted.items() if entry for folder in parents(path)
        }
        for path in sorted(self.wanted, reverse=True):
            wanted, was = self.wanted[path], self.present.at(path)
            if not (was and was.folder) or (wanted and wanted.folder):
                continue
            held = (self.now(trees.join(path, name)) for name in self.present.names(path))
            if path in filled or was.state or any(held):
                del self.wanted[path]
                if (wanted or path in self._firm) and path not in explained:
                    self.conflict(path, "the folder holds other files")
                    explained.update(parents(path))

    def _make_way(self, path: str) -> None:
        missing = []
        for folder in parents(path):
            if (found := self.now(folder)) and found.folder:
                break
            if found:
                del self.wanted[path]
                self.conflict(folder, "it is not a folder now")
                return
            missing.append(folder)
        for folder in missing:
            self.put(folder, Entry("", trees.FOLDER, 0, 0, None, ""))
            for marked in (self.last, self.unlisted):
                if path in marked:
                    marked.add(folder)
