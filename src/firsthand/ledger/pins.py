"""Keeps the collector off blobs that a live run holds and has not yet named in an event.

A run appends an id to its own file before it looks whether the blob is there. The collector reads
those files and deletes under a lock that excludes appending. So either it sees the pin and keeps
the blob, or the run finds the blob gone and stores it again.
"""

import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from firsthand.ledger import disk
from firsthand.model.events.base import BlobId


class Pins:
    """One process's pins. Not thread-safe."""

    def __init__(self, blobs: Path) -> None:
        self._folder = blobs / "pins"
        self._release: Callable[[], object] | None = None

    def add(self, id: BlobId) -> None:
        self._open()
        disk.lock(self._sweep, shared=True)
        try:
            pin = bytes.fromhex(id)
            while pin:
                pin = pin[os.write(self._file, pin) :]
        finally:
            disk.unlock(self._sweep)

    def temporary(self) -> Path:
        """A name for a half-written blob, which the collector removes if this process dies."""
        self._open()
        return self._path.with_suffix(f".{os.urandom(8).hex()}")

    def release(self) -> None:
        if self._release:
            self._release()
        self._release = None

    def _open(self) -> None:
        if self._release:
            return
        self._path = disk.make_folder(self._folder) / os.urandom(8).hex()
        with disk.locked(self._folder.with_name("sweep.lock"), shared=True):
            self._file = disk.open_lock(self._path)
            disk.lock(self._file)
        self._sweep = disk.open_lock(self._folder.with_name("sweep.lock"))
        self._release = weakref.finalize(self, _release, self._path, self._file, self._sweep)


def _release(path: Path, *descriptors: int) -> None:
    # A collector under way may have read the run before its last events, and needs the pins.
    collecting = path.parent.with_name("collect.lock")
    with suppress(OSError), disk.locked(collecting, shared=True, wait=False) as idle:
        if idle:
            path.unlink()
    for descriptor in descriptors:
        os.close(descriptor)


class Sweeper:
    """The collector's side."""

    def __init__(self, blobs: Path) -> None:
        self._folder = blobs / "pins"
        self._read: dict[Path, int] = {}

    @contextmanager
    def collecting(self) -> Iterator[None]:
        with disk.locked(disk.make_folder(self._folder).with_name("collect.lock")):
            with self.excluding_runs():
                for path in self._folder.iterdir():
                    if not disk.is_locked(path.with_suffix("")):
                        path.unlink(missing_ok=True)
            yield

    def excluding_runs(self) -> AbstractContextManager[bool]:
        return disk.locked(self._folder.with_name("sweep.lock"))

    def new_pins(self) -> Iterator[BlobId]:
        for path in self._folder.iterdir():
            if not path.suffix:
                with path.open("rb") as file:
                    file.seek(self._read.get(path, 0))
                    while len(pin := file.read(32)) == 32:
                        self._read[path] = file.tell()
                        yield pin.hex()
