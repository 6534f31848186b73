"""Takes the snapshots of a live run.

A step looks only at the paths that the sensor saw written, so it is quick in a workspace of any
size. A checking scan then goes over everything while the model thinks. It finds what the sensor
can't have seen, such as the user's own edits, and corrects the snapshot. A folder that is small
enough is simply scanned whole at each step.

What the user saves between two snapshots is stored at once, and held aside. If the run then writes
over it, the next snapshot has two changes for that path: the user's, and then the run's.
"""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext

import msgspec

from firsthand.model.events import Event
from firsthand.model.events.files import Change, Snapshot
from firsthand.model.events.run import Note
from firsthand.quantities import format_size
from firsthand.snapshots import index, trees
from firsthand.snapshots.index import Lack, Marks, Node
from firsthand.snapshots.scan import Scanner
from firsthand.snapshots.writers import Writers

SMALL = 2_500  # entries, which take about 5 ms to scan
MOST_NAMED = 10
_MOST_SAVED = 256 << 20  # bytes in one step: some program of the user's may save without end
_SIDE = ("", "_sha256", "_mode", "_state")  # the fields of a Change, after `before` or `after`
_LACKS = {
    "large": "too large to keep",
    "unreadable": "unreadable, so not kept",
    "deep": f"more than {trees.MAX_DEPTH} folders deep, so not kept",
}


class Folder(msgspec.Struct):
    scanner: Scanner
    node: Node
    entries: int
    shared: bool  # the user can write it too
    marks: Marks = msgspec.field(default_factory=Marks)  # for the next snapshot
    checked: bool = True  # its latest snapshot was a whole scan, or has had one since
    ahead: Node | None = None  # `node`, with what the user has saved since

    @property
    def path(self) -> str:
        return self.scanner.path


class Tracker:
    def __init__(
        self,
        folders: list[Folder],
        writers: Writers,
        emit: Callable[[list[Event]], None],
        sync: Callable[[], None],
    ) -> None:
        self.folders = sorted(folders, key=lambda folder: -len(folder.path))
        self._noted: set[str] = set()  # the paths that some snapshot has lacked
        self._writers = writers
        self._emit = emit
        self._sync = sync
        self._lock = threading.Lock()
        self._no_step = threading.Event()  # the checking scan gives way to a step
        self._no_step.set()
        self._unchecked = threading.Event()
        self._new_notes: list[Event] = []
        self._saved: dict[str, Change] = {}  # by the user, and in no snapshot yet
        self._saved_bytes = 0
        self._ended = threading.Event()
        self._step = self._step_before = 0
        self._taken_ns = time.time_ns()

    def begin(self, snapshot: Snapshot) -> None:
        snapshot.trees = self._trees()
        self._emit([snapshot, *self._notes(self.folders)])

    def step(
        self, number: int, pid: int, around: AbstractContextManager[object] | None = None
    ) -> None:
        self._no_step.clear()
        try:
            with self._lock, around or nullcontext():
                if not self._ended.is_set() and number > self._step:
                    self._take(number, pid, self._step)
        finally:
            self._no_step.set()
        self._unchecked.set()

    def end(self) -> None:
        self.stop()
        with self._lock:
            for folder in self.folders:
                folder.scanner.may_unlock = lambda path: True  # no file is hidden by its mode
            self._take(None, None, self._step or 1)

    def lacks(self) -> dict[str, tuple[int, Lack]]:
        """The size of each path that the latest snapshot has not kept, and why."""
        return {
            path: (size, why)
            for folder in (self.folders if self._noted else ())
            for path, size, why in index.lacking(folder.node, None, folder.path)
        }

    def stop(self) -> None:
        self._ended.set()
        self._unchecked.set()

    def check(self) -> None:
        """The checking scan's thread. Returns once the run has ended."""
        while self._unchecked.wait() and not self._ended.is_set():
            self._unchecked.clear()
            began = time.monotonic()
            for folder in self.folders:
                if not folder.checked:
                    self._check(folder)
            # However fast the steps come, it takes no more than half a core.
            self._ended.wait(time.monotonic() - began)

    def keep_saves(self, folder: Folder, paths: set[str], small: Callable[[str], bool]) -> bool:
        """These files were just written. Stores any that the run did not write, and says so."""

        def users(paths: Iterable[str]) -> list[str]:
            return [each for each in paths if not self._writers.busy(trees.join(folder.path, each))]

        if not (suspects := list(filter(small, users(paths)))):
            return False
        with self._lock:
            if self._ended.is_set() or self._saved_bytes > _MOST_SAVED:
                return False
            self._sync()
            marks, old = Marks(), folder.ahead or folder.node
            for path in users(suspects):
                marks.add(path)
            folder.ahead = folder.scanner.scan(old, marks)
            if folder.ahead is old:
                return False
            self._saved_bytes += folder.scanner.bytes
            self._sync()
            for change, entry in index.changes(old, folder.ahead, folder.path, 0):
                runs = self._writers.busy(change.path, entry.inode, entry.lasted)
                if change.after and not runs and not self._writers.blind:
                    change.outside = True
                    self._by_user(change, entry.inode, entry.lasted)
                    earlier = self._saved.get(change.path)
                    self._saved[change.path] = _starting_as(earlier, change) if earlier else change
        return True

    def _with_saves(self, changes: list[Change], during: int) -> list[Change]:
        """Puts each version of the user's that the run wrote over ahead of the run's change."""
        if not self._saved:
            return changes
        by_path, users = {change.path: change for change in changes}, []
        for path, saved in list(self._saved.items()):
            change, act = by_path.pop(path, None), self._writers.before_cut(path)
            if not change and act:  # the run put back what the snapshot before has
                change = _reversed(saved)
                change.step, change.process, change.act = during, act.process, act.seq
            if not change:
                continue
            del self._saved[path]
            if change.outside or not change.process:
                by_path[path] = change
                continue
            saved.step = during
            users.append(saved)
            if (saved.after, saved.after_mode) != (change.after, change.after_mode):
                by_path[path] = _starting_as(_reversed(saved), change)
        return [*users, *by_path.values()]

    def _take(self, number: int | None, pid: int | None, during: int) -> None:
        taken = time.time_ns()
        if pid:
            self._sync()
        for path, whole, reread in self._writers.cut(pid):
            if number is None and not reread:
                continue  # the last snapshot looks everywhere
            for folder in self.folders:
                rest, only = trees.below(path, folder.path), folder.scanner.only
                if rest is not None and (only is None or rest in only):
                    folder.marks.add(rest, whole, reread)
                    break
        found = []
        for folder in self.folders:
            marks, folder.marks = folder.marks, Marks()
            marks.whole |= number is None or folder.entries <= SMALL
            for change, entry in self._scan(folder, marks, during):
                found.append((folder, change, entry, not folder.checked))
            folder.checked = marks.whole
            if marks.whole:
                folder.entries = folder.scanner.entries
        if pid and found:
            self._sync()  # the workload was not stopped, so the scan may be ahead of the sensor
        for folder, change, entry, unchecked in found:
            self._attribute(folder, change, entry)
            earlier = bool(change.after_mode) and 0 < entry.ctime_ns < self._taken_ns
            change.late = unchecked and earlier and change.outside and not change.process
        self._step_before, self._taken_ns = during, taken
        self._step = number or self._step
        self._saved_bytes = 0
        self._record(self._with_saves([change for _, change, _, _ in found], during), number)

    def _check(self, folder: Folder) -> None:
        began = self._step
        suspects: dict[str, int] = {}
        for some in folder.scanner.suspects(folder.node):
            self._no_step.wait()
            if self._ended.is_set():
                return
            suspects |= some
        with self._lock:
            if self._ended.is_set():
                return
            self._sync()
            missed, busy = Marks(), self._writers.busy
            for path, ctime in suspects.items():
                late = ctime < self._taken_ns and not busy(trees.join(folder.path, path))
                (missed if late else folder.marks).add(path)
            tree = folder.node.tree
            found = self._scan(folder, missed, self._step_before)
            for change, entry in found:
                self._attribute(folder, change, entry)
                change.late = True
                self._saved.pop(change.path, None)
            folder.checked |= began == self._step
            if folder.node.tree != tree:
                self._record([change for change, _ in found], self._step)

    def _scan(self, folder: Folder, marks: Marks, during: int) -> list[tuple[Change, index.Known]]:
        old, folder.ahead = folder.node, None
        folder.node = folder.scanner.scan(old, marks)
        if folder.node is old:
            return []
        self._new_notes += self._notes([folder], old)
        return list(index.changes(old, folder.node, folder.path, during))

    def _attribute(self, folder: Folder, change: Change, entry: index.Known) -> None:
        inode = 0 if change.change == "deleted" else entry.inode
        if act := self._writers.author(change.path, inode, entry.lasted):
            change.process, change.act = act.process, act.seq
        elif not self._by_user(change, inode, entry.lasted):
            change.outside = folder.shared and not self._writers.blind

    def _by_user(self, change: Change, inode: int, lasted: bool) -> bool:
        """Marks a change that `firsthand exec` made."""
        users = self._writers.users
        if act := users and users.author(change.path, inode, lasted):
            change.process, change.act, change.outside = act.process, act.seq, True
        return bool(act)

    def _record(self, changes: list[Change], number: int | None) -> None:
        notes, self._new_notes = self._new_notes, []
        self._emit([*notes, *changes, Snapshot(step=number, trees=self._trees())])

    def _trees(self) -> dict[str, str]:
        return {folder.path: folder.node.tree for folder in self.folders}

    def _notes(self, folders: Iterable[Folder], old: Node | None = None) -> list[Event]:
        """Of what is newly missing from the snapshots."""
        new = {
            path: (size, why)
            for folder in folders
            for path, size, why in index.lacking(folder.node, old, folder.path)
            if path not in self._noted
        }
        self._noted |= new.keys()
        return [Note(topic="files", text=line) for line in describe(new)]


def _reversed(change: Change) -> Change:
    return Change(
        step=change.step,
        path=change.path,
        change="modified" if change.before_mode else "deleted",
        **{f"before{field}": getattr(change, f"after{field}") for field in _SIDE},
        **{f"after{field}": getattr(change, f"before{field}") for field in _SIDE},
    )


def _starting_as(first: Change, last: Change) -> Change:
    """From what stood before the one to what stands after the other."""
    before = {f"before{field}": getattr(first, f"before{field}") for field in _SIDE}
    kind = "added" if not first.before_mode else "modified" if last.after_mode else "deleted"
    return msgspec.structs.replace(last, change=kind, **before)


def describe(lacks: dict[str, tuple[int, Lack]]) -> list[str]:
    lines = []
    for lack, words in _LACKS.items():
        paths = sorted((-size, path) for path, (size, why) in lacks.items() if why == lack)
        names = [f"{path} ({format_size(-size)})" if size else path for size, path in paths]
        if names:
            rest = f", and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
            lines.append(f"{words}: {', '.join(names[:MOST_NAMED])}{rest}")
    return lines
