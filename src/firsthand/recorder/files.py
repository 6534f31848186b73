"""The part that keeps the file history."""

import functools
import os
import stat
import threading
from collections.abc import Callable, Container, Iterable
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from firsthand import text
from firsthand.agents import Profile
from firsthand.errors import FirsthandError
from firsthand.isolation.plan import Bind, Plan
from firsthand.model import path_patterns
from firsthand.model.events import Event
from firsthand.model.events.files import Snapshot
from firsthand.model.paths import within
from firsthand.model.spec import RunSpec
from firsthand.progress import Progress
from firsthand.quantities import format_size
from firsthand.recorder import tracked
from firsthand.recorder.baseline import Baseline
from firsthand.recorder.command import Command
from firsthand.recorder.part import Part
from firsthand.recorder.recording import Recording, say
from firsthand.recorder.tracked import Tracked
from firsthand.snapshots import cache, folders, index, limits, scratch, tracker, trees, unkept
from firsthand.snapshots.index import Node
from firsthand.snapshots.scan import ANY_SIZE, Rules
from firsthand.snapshots.tracker import Folder, Tracker
from firsthand.snapshots.writers import Writers

if TYPE_CHECKING:
    from firsthand.recorder.leftovers import Leftovers

_MOST_HIDDEN = 10_000  # that the first snapshot names


class Files(Part):
    def __init__(
        self,
        spec: RunSpec,
        recording: Recording,
        plan: Plan,
        profile: Profile,
        command: Command,
        copied_from: Node | None,
        around_step: Callable[[int], AbstractContextManager[object]],
    ) -> None:
        """`copied_from` is the index of what the workspace is a fresh copy of. Each step's snapshot
        is taken within `around_step`, while no other scan waits for the sensor."""
        self._spec, self._recording, self._plan = spec, recording, plan
        self._profile, self._command = profile, command
        self._copied_from, self._around_step = copied_from, around_step
        self._check(plan.workspace.source, plan.home.path)
        self._limits = limits.load(recording.store.path)
        hash_only = frozenset(tracked.hash_only(plan, each) for each in spec.hash_only)
        self._rules = Rules(self._limits.file_limit, hash_only)
        # The real one, also under --review.
        self._workspace = Tracked(plan.workspace.source, plan.workspace.path, True)
        is_hidden = path_patterns.predicate(
            map(text.from_os, spec.hide), text.from_os(spec.workspace), text.from_os(spec.home)
        )
        self._baseline = Baseline(recording.store, hash_only, is_hidden)
        self._tracker: Tracker | None = None
        self._threads: list[threading.Thread] = []
        self._lasting: dict[str, Folder] = {}  # by source: those that a later run will scan too
        self._first: dict[str, Node] = {}  # by path
        self._closing = False
        self._over = os.eventfd(0)  # readable once the workload has ended
        self._told: set[str] = set()
        self._leftovers: list[Leftovers] = []
        self._unheard = ""  # why the user's saves can't be watched
        self._unreviewed = False
        self._unstored = False  # the copy under --review may hold what no snapshot does

    def prepare(self) -> None:
        recording = self._recording
        self._begin(self._workspace, [], self._copied_from)
        if self._spec.review:
            # An overlay would be quicker, but renaming a folder on one fails with EXDEV, and what
            # it shows is undefined once the user edits the folder below.
            from firsthand.snapshots.copying import copy_folder

            copy = str(recording.scratch / scratch.REVIEW)
            self._baseline.wait()
            with Progress("copying the workspace for review") as progress:
                missed = copy_folder(
                    self._workspace.source, copy, self._plan.hidden, progress.count
                )
            if missed:
                say(f"unreadable, so missing under --review: {', '.join(missed[:10])}")
            self._plan.workspace = replace(self._plan.workspace, source=copy)

    def start(self) -> None:
        recording = self._recording
        plan, review = self._plan, self._spec.review
        tracked.check_hash_only(plan, self._rules.hash_only)
        others = tracked.beside_workspace(plan) if self._spec.isolated else []
        places = [Tracked(plan.workspace.source, plan.workspace.path, not review), *others]
        kept = self._first_scans(places)
        self._first = {folder.path: folder.node for folder in kept}
        self._writers = Writers(self._command.sandbox.sensor.held)
        self._tracker = Tracker(kept, self._writers, recording.ledger.extend, self._command.sync)
        hash_only = sorted(self._rules.hash_only)
        mounts = [text.from_os(place.path) for place in others if place.shared]
        hidden = tracked.hidden_inside(plan, self._workspace, places)
        hidden += map(text.from_os, plan.unreadable[:_MOST_HIDDEN])
        self._tracker.begin(
            Snapshot(step=0, hidden=hidden, hash_only=hash_only, mounts=mounts, review=review)
        )
        lacks = self._tracker.lacks()
        lines, self._told = tracker.describe(lacks), set(lacks)
        if hash_only:
            but = ", but for what the run changes" if review else ""
            words = f"kept as hashes only{but}: {', '.join(hash_only)}"
            recording.notice("files", words, is_safeguard=True)
        for line in lines:
            say(text.printable(line))
        recording.ledger.flush()  # what the command destroys is safe even if firsthand is killed
        if recording.ledger.failure:
            raise self._baseline.explain(recording.ledger.failure)
        self._spawn(self._tracker.check)
        self._spawn(self._keep_saves)

    def released(self) -> None:
        self._unstored = self._spec.review
        with suppress(OSError):  # a disk that is full stops the run anyway
            (self._recording.scratch / scratch.UNSTORED).touch()

    def observe(self, events: Iterable[Event]) -> None:
        self._writers.observe(list(events))

    def step(self, number: int) -> None:
        if self._tracker:
            self._tracker.step(number, self._command.sandbox.pid, self._around_step(number))

    def finish(self) -> None:
        if not self._tracker:
            return
        recording = self._recording
        by_path = {folder.path: folder for folder in self._tracker.folders}
        os.eventfd_write(self._over, 1)
        self._keep_whatever_the_size(by_path)
        try:
            with Progress("taking the last snapshot"):
                self._tracker.end()
        except FirsthandError:
            if not recording.ledger.failure:  # which is told, once the other parts have finished
                raise
            return
        if self._spec.review:
            path = text.from_os(self._workspace.path)
            last = by_path[path].node
            self._unreviewed = any(index.changes(self._first[path], last, path, 0))
            recording.ledger.flush()
            lacked = self._tracker.lacks().keys() - self._told
            self._unstored = bool(recording.ledger.failure) or any(
                trees.below(each, path) for each in lacked
            )

    def summary(self) -> list[str]:
        if not self._tracker or self._recording.ledger.failure:
            return []
        recording = self._recording
        (recording.scratch / scratch.UNSTORED).unlink(missing_ok=True)
        for source, folder in self._lasting.items():
            cache.save(recording.store, source, self._rules, folder.node, recording.id)
        lacks = self._tracker.lacks()
        lines = tracker.describe({path: lacks[path] for path in lacks.keys() - self._told})
        last = {folder.path: folder.node for folder in self._tracker.folders}
        for leftovers in self._leftovers:
            lines += leftovers.lines(last[leftovers.path], recording.id)
        if self._unheard:
            lines.append(f"your own edits were kept only at each step (inotify: {self._unheard})")
        if self._unreviewed:
            lines.append(
                f"the workspace is untouched: `firsthand diff {recording.id}` shows the changes, "
                f"and `firsthand apply {recording.id}` makes them"
            )
        return lines + self._keep_limits()

    def close(self) -> None:
        recording, self._closing = self._recording, True
        if self._tracker:
            self._tracker.stop()
        os.eventfd_write(self._over, 1)
        for thread in self._threads:
            thread.join()
        os.close(self._over)
        if not self._unstored:
            scratch.drop_review(recording.scratch)
        else:
            say(
                "the run's changes could not all be stored, so its copy of the workspace is "
                f"kept in {recording.scratch / scratch.REVIEW}\n"
                f"  `firsthand apply {recording.id}` makes them from there, and "
                f"`firsthand rm {recording.id}` discards them."
            )
        self._baseline.close()

    def matching(self, predicate: Callable[[str], bool], skipped: Container[str]) -> list[str]:
        """The regular files in the latest snapshot whose paths pass, and the hidden ones. Valid
        from `start` on. It does not look below folders with the `skipped` names."""
        return [*filter(predicate, map(text.from_os, self._plan.unreadable))] + [
            path
            for folder in (self._tracker.folders if self._tracker else [])
            for path in filter(predicate, index.files(folder.node, folder.path, skipped))
        ]

    def links(self) -> list[str]:
        """The symbolic links in the latest snapshot."""
        return [
            path
            for folder in (self._tracker.folders if self._tracker else [])
            for path in index.links(folder.node, folder.path)
        ]

    def read(self, path: str, limit: int) -> bytes | None:
        """The start of a regular file, by the path at which the command sees it. No link leads
        there."""
        with ExitStack() as opened, suppress(OSError, ValueError):
            parent, name = self._parent(path, opened)
            if parent is not None and stat.S_ISREG(os.lstat(name, dir_fd=parent).st_mode):
                file = folders.open_file(name, parent)
                opened.callback(os.close, file)
                return os.read(file, limit) if stat.S_ISREG(os.fstat(file).st_mode) else None
        return None

    def target(self, path: str) -> str | None:
        """What a link says, likewise. None for anything else."""
        with ExitStack() as opened, suppress(OSError, ValueError):
            parent, name = self._parent(path, opened)
            return None if parent is None else text.from_os(os.readlink(name, dir_fd=parent))
        return None

    def on_host(self, path: str) -> str | None:
        """Where a folder of the command's is, unless a link leads there. Once it has ended."""
        with ExitStack() as opened, suppress(OSError, ValueError):
            parent, name = self._parent(path, opened)
            if parent is not None and stat.S_ISDIR(os.lstat(name, dir_fd=parent).st_mode):
                return os.path.join(os.readlink(f"/proc/self/fd/{parent}"), name)
        return None

    def _parent(self, path: str, opened: ExitStack) -> tuple[int | None, str]:
        """The open folder that holds a path, if the command can see it, and the name in it."""
        plan = self._plan
        binds = [plan.workspace, *reversed(plan.binds), plan.home, plan.tmp]
        if not self._spec.isolated:
            binds = [Bind("/", "/", True, "system")]
        holders = [bind for bind in binds if within(text.to_os(path), bind.path)]
        if not holders:
            return None, ""
        bind = max(holders, key=lambda bind: len(bind.path))
        names = [name for name in text.to_os(path)[len(bind.path) :].split("/") if name]
        host = os.path.join(bind.source, *names)
        if ".." in names or any(
            within(host, hidden) and not within(bind.source, hidden)
            for hidden in (*plan.hidden, *plan.withheld)
        ):
            return None, ""
        top, first = os.path.split(bind.source)
        *parents, name = filter(None, [top, first, *names])
        parent = None
        for step in parents:
            parent = os.open(step, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY, dir_fd=parent)
            opened.callback(os.close, parent)
        return parent, name

    def _check(self, workspace: str, home: str) -> None:
        spec = self._spec
        if within(os.path.realpath(home), os.path.realpath(workspace)) and not spec.any_workspace:
            what = "your home folder" if workspace == home else "a folder that holds your home"
            raise FirsthandError(
                f"the workspace would be {workspace}, {what}",
                "The command could read and change all of it, and all of it would be copied to the "
                "store.\nStart from a project's folder, or insist with --any-workspace. "
                "Nothing was run.",
            )

    def _begin(self, place: Tracked, places: list[Tracked], copied: Node | None = None) -> None:
        plan = self._plan
        left_out = [
            os.path.join(place.source, rest) for rest in tracked.left_out(plan, place, places)
        ]
        self._baseline.begin(place, [*plan.hidden, *left_out], self._lasts(place), copied)

    def _lasts(self, place: Tracked) -> bool:
        return not within(place.source, str(self._recording.scratch))

    def _first_scans(self, places: list[Tracked]) -> list[Folder]:
        """One folder for each place. The workspace's scan is under way already."""
        review = self._spec.review
        real = self._baseline.wait()
        if review:
            self._begin(places[0], places, real.node)
        kept = [self._baseline.wait()]
        for place in places[1:]:
            self._begin(place, places)
            kept.append(self._baseline.wait())
        for place, folder in zip(places, kept, strict=True):
            folder.scanner.rules = self._rules
            if self._lasts(place):
                unkept.refuse(folder.node, place.source, folder.path, self._rules.hash_only)
                self._lasting[place.source] = folder
        if review:
            # What the run changes in the copy exists nowhere else once the run is over.
            kept[0].scanner.rules = Rules(ANY_SIZE)
            # Snapshot 0 must vouch for an index.
            if kept[0].node.tree == real.node.tree and self._lasts(self._workspace):
                self._lasting[self._workspace.source] = real
        return kept

    def _keep_whatever_the_size(self, by_path: dict[str, Folder]) -> None:
        """For the last snapshot: files that were there before, moved or not, and leftovers."""
        plan, first, limit = self._plan, dict(self._first), self._rules.file_limit

        @functools.cache
        def inodes() -> set[int]:
            return {inode for node in first.values() for inode in index.larger(node, limit)}

        def existed(folder: str, path: str, inode: int) -> bool:
            return index.holds(first[folder], trees.below(path, folder) or "") or inode in inodes()

        for path, folder in by_path.items():
            folder.scanner.must_keep = functools.partial(existed, path)
        for kind, bind in (("home", plan.home), ("tmp", plan.tmp)):
            private = by_path.get(text.from_os(bind.path))
            gone = private and not private.shared and bind.source not in self._lasting
            if private and gone and bind.path != self._workspace.path:
                from firsthand.recorder.leftovers import Leftovers

                state = self._profile.state
                left = Leftovers(kind, private.path, first[private.path], state)
                private.scanner.must_keep = left.must_keep
                self._leftovers.append(left)

    def _keep_saves(self) -> None:
        shared = {source: folder for source, folder in self._lasting.items() if folder.shared}
        if self._spec.review:
            shared.pop(self._workspace.source, None)
        if not shared or not self._tracker:
            return
        from firsthand.snapshots.saves import Saves, is_small

        try:
            saves = Saves(self._over, {*self._plan.hidden, *tracked.KERNEL})
        except OSError as error:
            self._unheard = error.strerror or ""
            return
        with closing(saves):
            for source in sorted(shared, key=len):  # an inner folder takes over its own watches
                saves.watch(source)
            for saved in saves:
                for source, paths in saved.items():
                    small = functools.partial(is_small, source)
                    if self._tracker.keep_saves(shared[source], paths, small):
                        self._recording.store.blobs.sync()  # no event may follow that would do it

    def _spawn(self, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except (FirsthandError, OSError) as error:
                if not self._closing:
                    self._recording.stop("failure", f"the file history failed: {error}")

        self._threads.append(threading.Thread(target=guarded, name="files", daemon=True))
        self._threads[-1].start()

    def _keep_limits(self) -> list[str]:
        store, kept = self._recording.store, self._limits
        if not limits.due(store.path):
            return []
        if kept.budget or kept.retention:
            from firsthand.snapshots import retention

            return retention.enforce(store, kept, self._recording.id)
        if (size := limits.size(store.path)) > limits.ADVISED_BUDGET:
            return [
                f"the store is {format_size(size)}; `firsthand gc --budget SIZE --save` bounds it"
            ]
        return []
