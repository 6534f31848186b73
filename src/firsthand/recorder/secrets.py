"""Records the secrets in files, so that readers can mask and trace them.

Secret files are read before the command starts. They and files of settings are read again when they
are opened, ahead of that event. Any other file of the workspace that the run reads is searched on a
thread of its own, and so is the first snapshot's copy of one that it then overwrites or removes.
That thread also searches command lines and output, so that what is recognised in one place is
masked in every other.
"""

from __future__ import annotations

import heapq
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from queue import SimpleQueue

from firsthand import text
from firsthand.model.events import Event, kernel
from firsthand.model.events.alerts import Secret
from firsthand.model.events.reads import Reads, Sieve, is_packaged
from firsthand.recorder.files import Files
from firsthand.recorder.part import Part
from firsthand.recorder.recording import Recording
from firsthand.recorder.secret_links import MOST_LINKS, SecretLinks
from firsthand.secrets import Known, files, paths
from firsthand.secrets.redactor import MOST_VALUES

# Read at the start; others are read when they are opened.
MOST_SECRET_FILES = 1000
MOST_SETTINGS_FILES = 100
MOST_FILES = 50_000  # ordinary ones
_MOST_CAUTIOUS = MOST_VALUES // 2
_MOST_SAID = 1000  # values from command lines and output
_MOST_UNSEARCHED = 4 << 20  # characters of those, past which the sensor waits
_SYSTEM = ("/usr/", "/lib", "/etc/", "/proc/", "/sys/", "/dev/", "/nix/", "/opt/")


class Secrets(Part):
    def __init__(self, recording: Recording, workspace: str, history: Files) -> None:
        self._recording = recording
        self._files, self._workspace = history, text.from_os(workspace).rstrip("/") + "/"
        self._recorded: set[tuple[str, str]] = set()  # each path and value
        self._cautious = self._said = 0
        self._contents: dict[str, int] = {}  # of each file when it was last read, hashed
        self._opened: set[str] = set()
        self._replaced: set[str] = set()
        self._written: dict[str, None] = {}  # secret files, to be read again at each snapshot
        self._lock = threading.Lock()
        self._links = SecretLinks(self._target)
        self._made: dict[str, str] = {}  # the run's own links, which may be gone again by now
        # Each path, and whether to read it as it was before the run. Or text to search.
        self._queue: SimpleQueue[tuple[str, bool] | str | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="secrets", daemon=True)
        self._fault: Exception | None = None
        self._sieve = Sieve(self._is_to_search)
        self._unsearched = 0
        self._searched = threading.Condition()

    def start(self) -> None:
        self._links.add(self._files.links())
        # Only a link can make a package's file one of the user's secrets.
        skipped = () if self._links.leads else ("node_modules", "site-packages")
        found = self._files.matching(self._is_read_early, skipped)
        for path in list(filter(self._is_for_secrets, found))[:MOST_SECRET_FILES]:
            self._learn(path)
        settings = (path for path in found if not self._is_for_secrets(path))
        for path in heapq.nsmallest(MOST_SETTINGS_FILES, settings, lambda path: path.count("/")):
            self._queue.put((path, False))

    def released(self) -> None:
        self._thread.start()

    def wanted(self, reads: Reads) -> Iterator[kernel.Open]:
        is_any = self._links.leads or is_packaged(self._workspace)
        return self._sieve(reads.opens if is_any else reads.unpackaged)

    def observe(self, events: Iterable[Event]) -> None:
        said = []
        for event in events:
            if type(event) is kernel.Open and not event.errno:
                if event.flags & os.O_ACCMODE != os.O_WRONLY or self._is_for_secrets(event.path):
                    self._see_open(event.path)
                if event.access == "write":
                    self._see_write(event.path)
            elif type(event) is kernel.Rename and not event.errno:
                self._see_removal(event.path)
                self._see_write(event.to)
                self._see_link(event.to, self._made.get(event.path))
            elif type(event) is kernel.Unlink and not event.errno:
                self._see_removal(event.path)
            elif type(event) is kernel.Link and event.symbolic and not event.errno:
                self._see_link(event.path, event.target)
            elif type(event) is kernel.Exec:
                said.append(" ".join(event.argv))
            elif type(event) is kernel.Output:
                said.append(event.data[: event.data.rfind("\n") + 1])  # not half a secret
        if any(said):
            self._search_later("\n".join(said))

    def step(self, number: int) -> None:
        for path in list(self._written)[-MOST_SECRET_FILES:]:
            self._learn(path)

    def finish(self) -> None:
        self.step(0)
        self.close()
        if self._fault:
            fault = f"{type(self._fault).__name__}: {self._fault}"
            self._recording.note("secrets", f"not every file was searched for secrets ({fault})")

    def close(self) -> None:
        if self._thread.is_alive():
            self._queue.put(None)
            self._thread.join()

    def _search_later(self, said: str) -> None:
        with self._searched:
            while self._unsearched > _MOST_UNSEARCHED and self._thread.is_alive():
                self._searched.wait(1)
            if not self._fault:
                self._unsearched += len(said)
                self._queue.put(said)

    def _is_to_search(self, path: str) -> bool:
        if self._is_for_secrets(path):
            return True
        return path not in self._opened and (self._is_own_file(path) or self._is_settings(path))

    def _is_for_secrets(self, path: str) -> bool:
        return bool(self._links.secret_name(path))

    def _target(self, path: str) -> str | None:
        return self._made.get(path) or self._files.target(path)

    def _see_link(self, path: str, target: str | None) -> None:
        if paths.may_lead_to_secrets(path):
            if target and (path in self._made or len(self._made) < MOST_LINKS):
                self._made[path] = target
            self._links.add([path])
            self._sieve.dull.clear()

    def _see_open(self, path: str) -> None:
        if self._is_for_secrets(path):
            self._learn(path)
        elif path not in self._opened and len(self._opened) < MOST_FILES:
            if self._is_settings(path):
                self._opened.add(path)
                self._learn(path)
            elif self._is_own_file(path):
                self._opened.add(path)
                self._queue.put((path, False))

    def _see_write(self, path: str) -> None:
        self._see_removal(path)
        if self._is_for_secrets(path):
            self._written[path] = None

    def _see_removal(self, path: str) -> None:
        """The run may have been quicker than the reading of what it replaced."""
        if path in self._opened or self._is_settings(path):
            self._opened.discard(path)
            self._sieve.dull.discard(path)
            if path not in self._replaced and len(self._replaced) < MOST_FILES:
                self._replaced.add(path)
                self._queue.put((path, True))

    def _is_read_early(self, path: str) -> bool:
        return self._is_for_secrets(path) or self._is_settings(path)

    def _is_settings(self, path: str) -> bool:
        if not paths.is_settings(path):
            return False
        if path.startswith(self._workspace):
            return self._is_own_file(path)
        return not path.startswith(_SYSTEM) and paths.may_hold_secret(path)

    def _is_own_file(self, path: str) -> bool:
        workspace = self._workspace
        return path.startswith(workspace) and paths.may_hold_secret(path[len(workspace) :])

    def _work(self) -> None:
        try:
            for path, content in self._queued():
                self._record(path, content)
        except Exception as fault:  # the record is whole without it, so the run goes on
            self._fault = fault

    def _queued(self) -> Iterator[tuple[str, bytes | None]]:
        recording, history = self._recording, None
        with ExitStack() as opened:
            for job in iter(self._queue.get, None):
                if isinstance(job, str):
                    self._add(files.in_text(job), "")
                    with self._searched:
                        self._unsearched -= len(job)
                        self._searched.notify()
                    continue
                path, as_before = job
                if not as_before:
                    yield path, self._files.read(path, files.LARGEST)
                    continue
                if history is None:
                    from firsthand.snapshots.history import History

                    recording.ledger.flush()
                    history = History(opened.enter_context(recording.store.open_id(recording.id)))
                if (entry := history.entry(0, path)) and entry.size <= files.LARGEST:
                    yield path, history.content(None if entry.folder else entry.id)

    def _learn(self, path: str) -> None:
        self._record(path, self._files.read(path, files.LARGEST))

    def _record(self, path: str, content: bytes | None) -> None:
        read_as = self._links.secret_name(path) or path
        if not content or self._contents.get(path) == hash((read_as, content)):
            return
        found = files.secrets(read_as, content)
        if link := "" if read_as == path else read_as:
            found.insert(0, Known(link.rpartition("/")[2], ""))  # even if it shows no value
        self._add(found, path, link)
        self._contents[path] = hash((read_as, content))

    def _add(self, found: Iterable[Known], path: str, link: str = "") -> None:
        found, fresh = list(found), []
        with self._lock:
            for name, value, _, cautious in found:
                room = _MOST_CAUTIOUS - self._cautious if cautious else MOST_VALUES
                if not path:  # a flood of output leaves room for the secrets in files
                    room = min(room, _MOST_SAID - self._said)
                if (
                    room
                    and len(self._recorded) < MOST_VALUES
                    and (path, value) not in self._recorded
                ):
                    self._recorded.add((path, value))
                    self._cautious += cautious
                    self._said += not path
                    fresh.append(
                        Secret(path=path, name=name, value=value, cautious=cautious, link=link)
                    )
            if fresh:
                self._recording.ledger.extend(fresh)
