"""The part that keeps the file history."""

import os
import stat
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress

from msgspec.structs import replace

from firsthand import text
from firsthand.errors import FirsthandError
from firsthand.events import Event
from firsthand.events.files import Snapshot
from firsthand.progress import Progress
from firsthand.quantities import format_size
from firsthand.recorder import tracked
from firsthand.recorder.recording import Part, Recording
from firsthand.recorder.tracked import Tracked
from firsthand.sandbox.paths import within
from firsthand.sandbox.plan import Bind
from firsthand.snapshots import cache, folders, index, limits, tracker, trees
from firsthand.snapshots.index import Node
from firsthand.snapshots.scan import MAX_READ, Rules, Scanner
from firsthand.snapshots.tracker import Folder, Tracker
from firsthand.snapshots.writers import Writers


class Files(Part):
    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        options, plan = recording.options, recording.plan
        self._check(plan.workspace.source, plan.home.path)
        self._limits = limits.load(recording.store.path)
        hash_only = frozenset(self._hash_only(typed) for typed in options.hash_only)
        self._rules = Rules(self._limits.file_limit, hash_only)
        self._workspace = plan.workspace  # the real one, also under --review
        self._writers = Writers(getattr(recording.sensor, "held", None))  # under gVisor
        self._tracker: Tracker | None = None
        self._scanners: list[Scanner] = []
        self._threads: list[threading.Thread] = []
        self._baseline: Folder | None = None
        self._lasting: dict[str, Folder] = {}  # by source: those that a later run will scan too
        self._error: BaseException | None = None
        self._closing = False
        self._told: set[str] = set()
        self._first: Node | None = None  # of the folder that the command works on
        self._unreviewed = False
        self.copied_from: Node | None = None  # the index of what the workspace is a fresh copy of
        # Each step's snapshot is taken within this, while no other scan waits for the sensor.
        self.around_step: Callable[[int], AbstractContextManager[object]] = nullcontext

    def prepare(self) -> None:
        recording = self.recording
        scanner = self._scanner(Tracked(self._workspace.source, self._workspace.path, True), [])
        self._spawn(lambda: self._take_baseline(scanner))
        if recording.options.review:
            # An overlay would be quicker, but renaming a folder on one fails with EXDEV, and what
            # it shows is undefined once the user edits the folder below.
            from firsthand.snapshots.copying import copy_folder

            copy = str(recording.scratch / "review")
            self._await_baseline()
            with Progress("copying the workspace for review") as progress:
                missed = copy_folder(
                    self._workspace.source, copy, recording.plan.hidden, progress.count
                )
            if missed:
                recording.say(f"unreadable, so missing under --review: {', '.join(missed[:10])}")
            recording.plan.workspace = replace(self._workspace, source=copy)

    def start(self) -> None:
        recording = self.recording
        plan, review = recording.plan, recording.options.review
        self._check_hash_only()
        workspace = self._await_baseline()
        others = tracked.beside_workspace(plan) if recording.isolated else []
        places = [Tracked(plan.workspace.source, plan.workspace.path, not review), *others]
        if not within(self._workspace.source, str(recording.scratch)):
            self._lasting[self._workspace.source] = workspace
        if review:
            scanner = self._scanner(places[0], places)
            scanner.copied = True
            copy = scanner.scan(workspace.node)
            if copy.tree != workspace.node.tree:
                self._lasting.clear()  # no snapshot of this run vouches for that index
            workspace = Folder(scanner, copy, scanner.entries, False)
            # What the run changes in the copy exists nowhere else once the run is over.
            scanner.copied, scanner.rules = False, Rules(MAX_READ)
        self._first = workspace.node
        kept = [workspace, *(self._first_scan(place, places) for place in others)]
        self._tracker = Tracker(kept, self._writers, recording.ledger.extend, recording.sensor.sync)
        hash_only = sorted(self._rules.hash_only)
        mounts = [text.from_os(place.path) for place in others if place.shared]
        hidden = self._hidden_inside(places)
        self._tracker.begin(
            Snapshot(step=0, hidden=hidden, hash_only=hash_only, mounts=mounts, review=review)
        )
        lines = tracker.describe(self._tracker.lacks)
        self._told = set(self._tracker.lacks)
        if hash_only:
            but = ", but for what the run changes" if review else ""
            lines.append(f"kept as hashes only{but}: {', '.join(hash_only)}")
            recording.note("files", lines[-1])
        for line in lines:
            recording.say(text.printable(line))
        recording.ledger.flush()  # what the command destroys is safe even if firsthand is killed
        self._spawn(self._check_behind)

    def observe(self, events: list[Event]) -> None:
        self._writers.observe(events)

    def step(self, number: int) -> None:
        if self._tracker:
            self._tracker.step(number, self.recording.pid, self.around_step(number))

    def finish(self) -> None:
        if not self._tracker:
            return
        path = self._workspace.path
        workspace = next(folder for folder in self._tracker.folders if folder.path == path)
        self._tracker.end()
        if self.recording.options.review and self._first:
            self._unreviewed = any(index.changes(self._first, workspace.node, path, 0))

    def summary(self) -> list[str]:
        if not self._tracker or self.recording.ledger.failure:
            return []
        recording = self.recording
        for source, folder in self._lasting.items():
            cache.save(recording.store, source, self._rules, folder.node, recording.id)
        lacks = self._tracker.lacks
        lines = tracker.describe({path: lacks[path] for path in lacks.keys() - self._told})
        if self._unreviewed:
            lines.append(
                f"the workspace is untouched: `firsthand diff {recording.id}` shows the changes, "
                f"and `firsthand apply {recording.id}` makes them"
            )
        return lines + self._keep_limits()

    def close(self) -> None:
        self._closing = True
        if self._tracker:
            self._tracker.stop()
        for thread in self._threads:
            thread.join()
        for scanner in self._scanners:
            scanner.close()

    def matching(self, predicate: Callable[[str], bool]) -> list[str]:
        """The regular files in the latest snapshot whose paths pass. Valid from `start` on."""
        return [
            path
            for folder in (self._tracker.folders if self._tracker else [])
            for path in filter(predicate, index.files(folder.node, folder.path))
        ]

    def read(self, path: str, limit: int) -> bytes | None:
        """The start of a regular file, by the path at which the command sees it. No link leads
        there."""
        plan = self.recording.plan
        binds = [plan.workspace, *reversed(plan.binds), plan.home, plan.tmp]
        if not self.recording.isolated:
            binds = [Bind("/", "/", True, "system")]
        holders = [bind for bind in binds if within(text.to_os(path), bind.path)]
        if not holders:
            return None
        bind = max(holders, key=lambda bind: len(bind.path))
        names = [name for name in text.to_os(path)[len(bind.path) :].split("/") if name]
        host = os.path.join(bind.source, *names)
        if ".." in names or any(
            within(host, hidden) and not within(bind.source, hidden) for hidden in plan.hidden
        ):
            return None
        with ExitStack() as opened, suppress(OSError, ValueError):
            top, first = os.path.split(bind.source)
            *parents, name = filter(None, [top, first, *names])
            parent = None
            for step in parents:
                parent = os.open(step, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY, dir_fd=parent)
                opened.callback(os.close, parent)
            if parent is not None and stat.S_ISREG(os.lstat(name, dir_fd=parent).st_mode):
                file = folders.open_file(name, parent)
                opened.callback(os.close, file)
                return os.read(file, limit) if stat.S_ISREG(os.fstat(file).st_mode) else None
        return None

    def _check(self, workspace: str, home: str) -> None:
        options = self.recording.options
        if (
            within(os.path.realpath(home), os.path.realpath(workspace))
            and not options.any_workspace
        ):
            what = "your home folder" if workspace == home else "a folder that holds your home"
            raise FirsthandError(
                f"the workspace would be {workspace}, {what}",
                "The command could read and change all of it, and all of it would be copied to the "
                "store.\nStart from a project's folder, or insist with --any-workspace. "
                "Nothing was run.",
            )

    def _hash_only(self, typed: str) -> str:
        plan = self.recording.plan
        name = typed.rstrip("/")
        if name not in ("", ".", "..", "~") and "/" not in name and not set(name) & set("*?"):
            return text.from_os(name)
        given = plan.home.path + typed[1:] if name == "~" or name.startswith("~/") else typed
        path = os.path.normpath(os.path.join(plan.workspace.path, given))
        if not typed or (set(name) & set("*?") and not os.path.lexists(path)):
            raise _names_nothing(typed)
        if self.recording.options.mounts and not within(path, plan.workspace.path):
            path = os.path.realpath(path)  # where a mount is shown
        return text.from_os(path)

    def _check_hash_only(self) -> None:
        plan = self.recording.plan
        binds = [plan.workspace, plan.home, plan.tmp, *(b for b in plan.binds if b.writable)]
        for path in map(text.to_os, self._rules.hash_only):
            if "/" in path and not any(within(path, bind.path) for bind in binds):
                raise _names_nothing(path)

    def _scanner(self, place: Tracked, places: list[Tracked]) -> Scanner:
        store = self.recording.store
        nested = [os.path.join(place.source, rest) for rest in tracked.nested(place, places)]
        unseen = [str(store.path), *self.recording.plan.hidden, *tracked.KERNEL, *nested]
        path = text.from_os(place.path)
        scanner = Scanner(store.blobs, place.source, path, self._rules, folders.identify(unseen))
        scanner.only = place.only and frozenset(map(text.from_os, place.only))
        self._scanners.append(scanner)
        return scanner

    def _first_scan(self, place: Tracked, places: list[Tracked]) -> Folder:
        scanner = self._scanner(place, places)
        lasts = not within(place.source, str(self.recording.scratch))
        known = cache.load(self.recording.store, place.source, self._rules) if lasts else None
        folder = Folder(scanner, scanner.scan(known), scanner.entries, place.shared)
        if lasts:
            self._lasting[place.source] = folder
        return folder

    def _hidden_inside(self, places: list[Tracked]) -> list[str]:
        """What the trees of the host's folders leave out."""
        real = Tracked(self._workspace.source, self._workspace.path, True)
        found: set[str] = set()
        for place in [real, *(place for place in places[1:] if place.shared and not place.only)]:
            rests = [trees.below(hidden, place.source) for hidden in self.recording.plan.hidden]
            rests += tracked.nested(place, places)
            found |= {text.from_os(trees.join(place.path, rest)) for rest in rests if rest}
        return sorted(found)

    def _spawn(self, work: Callable[[], None]) -> None:
        self._threads.append(threading.Thread(target=work, name="files", daemon=True))
        self._threads[-1].start()

    def _take_baseline(self, scanner: Scanner) -> None:
        def tick() -> None:
            if self._closing:
                raise FirsthandError("the run was given up")

        store = self.recording.store
        try:
            scanner.tick = tick
            scanner.copied = self.copied_from is not None
            known = self.copied_from or cache.load(store, self._workspace.source, self._rules)
            node = scanner.scan(known)
            scanner.copied = False
            self._baseline = Folder(scanner, node, scanner.entries, True)
        except BaseException as error:
            self._error = error

    def _await_baseline(self) -> Folder:
        scanner, thread = self._scanners[0], self._threads[0]
        with Progress("taking the first snapshot") as progress:
            while thread.is_alive():
                progress.show(scanner.entries, scanner.bytes)
                thread.join(0.25)
        if self._baseline is None:
            raise self._error or AssertionError()
        return self._baseline

    def _check_behind(self) -> None:
        assert self._tracker
        try:
            self._tracker.check()
        except (FirsthandError, OSError) as error:
            if not self._closing:
                self.recording.stop("failure", f"the file history failed: {error}")

    def _keep_limits(self) -> list[str]:
        store, kept = self.recording.store, self._limits
        if not limits.due(store.path):
            return []
        if kept.budget or kept.retention:
            from firsthand.snapshots import retention

            return retention.enforce(store, kept, self.recording.id)
        if (size := limits.size(store.path)) > limits.ADVISED_BUDGET:
            return [
                f"the store is {format_size(size)}; `firsthand gc --budget SIZE --save` bounds it"
            ]
        return []


def _names_nothing(typed: str) -> FirsthandError:
    return FirsthandError(
        f"--hash-only {typed!r} names no folder that the run can write",
        "Give a path such as data/raw, or a bare name such as node_modules, which matches "
        "at any depth. It takes no glob.",
    )
