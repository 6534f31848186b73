"""Writes the differences between two trees to a folder on disk.

Neither is trusted. Every folder is reached by descriptor from the target, through no link, and a
file is replaced by renaming a new one over it, since the old one may be a hard link to elsewhere.
"""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from firsthand.snapshots import contents, folders, trees
from firsthand.snapshots.history import History
from firsthand.snapshots.trees import Difference, Entry

WITHHELD = "its content is withheld"
_SMALL, _AT_ONCE = 64 << 10, 256  # files up to this size are fetched this many at a time


@dataclass
class Outcome:
    written: int = 0
    removed: int = 0
    left: dict[str, str] = field(default_factory=dict)  # paths that were not restored, and why
    saved: str = ""  # the run that holds the state from before


def carry_out(
    history: History, steps: list[Difference[Entry]], target: str, in_place: bool = False
) -> Outcome:
    """Turns each `before` into its `after`. The paths are from `target`, folders first.

    In place, among the user's own files, each appears whole or not at all, with the present time
    and the owner of what it replaces or else of its folder.
    """
    writer = _Writer(history, target, in_place)
    try:
        steps = [step for step in steps if writer.possible(step)]
        for step in reversed(steps):
            if step.before and (not step.after or step.before.folder != step.after.folder):
                writer.attempt(step, remove=True)
        for first in range(0, len(steps), _AT_ONCE):
            some = [step for step in steps[first : first + _AT_ONCE] if step.after]
            writer.fetch(step.after for step in some)
            for step in some:
                writer.attempt(step, remove=False)
    finally:
        writer.close()
    return writer.outcome


class _Writer:
    def __init__(self, history: History, target: str, in_place: bool) -> None:
        self.outcome = Outcome()
        self._blobs = history.reader.blobs
        self._in_place = in_place
        self._bundle = history.reader.is_bundle
        # A stranger's bundle must not plant a program that runs with this user's rights.
        self._file_bits = 0o1777 if self._bundle else 0o7777
        self._draft = f".firsthand-{os.urandom(8).hex()}"
        self._names: list[str] = []  # of the folders that are open, from the target down
        self._open = [folders.open_folder(os.path.realpath(target))]
        self._fetched: dict[str, bytes] = {}
        self._made: set[str] = set()
        self._modes: dict[str, int] = {}  # that folders get last, once they are filled
        self._root_mode = os.fstat(self._open[0]).st_mode
        if self._root_mode & 0o700 != 0o700:
            with suppress(OSError):
                os.fchmod(self._open[0], self._root_mode | 0o700)

    def possible(self, step: Difference[Entry]) -> bool:
        path, before, after = step
        why = ""
        if after and not after.folder and not _storable(after):
            return False  # a socket is dead without its server, and a device is root's to make
        if before and after and before.id == after.id and _only_mode(before, after):
            return True
        if after and (after.state or not self._held(after)):
            why = {"hashed": "only its hash was kept", "unread": "it could not be read then"}.get(
                after.state, WITHHELD
            )
        elif before and before.state:
            why = "what is there now could not be saved"
        if why:
            self.outcome.left[path] = why
        return not why or bool(after and after.folder and (not before or before.folder))

    def fetch(self, entries: Iterable[Entry | None]) -> None:
        if not self._bundle:  # whose trees may lie about sizes
            files = [entry for entry in entries if entry and not entry.folder and not entry.state]
            ids = [entry.id for entry in files if entry.id and entry.size <= _SMALL]
            self._fetched = dict(zip(ids, self._blobs.get_many(ids), strict=True))

    def attempt(self, step: Difference[Entry], remove: bool) -> None:
        path, before, after = step
        above, _, name = path.rpartition("/")
        if path in self.outcome.left and not (after and after.folder):
            return
        try:
            parent, name = self._enter(above), folders.os_name(name)
            if remove:
                assert before
                self._remove(name, parent, before, path)
                self.outcome.removed += not after and not before.folder
            else:
                assert after
                stays = before if before and before.folder == after.folder else None
                self._write(name, parent, stays, after, path, above in self._made)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            if not self.outcome.left or error.errno != errno.ENOTEMPTY or not self._explained(path):
                self.outcome.left[path] = error.strerror or str(error)

    def close(self) -> None:
        try:
            # Innermost first. `_enter` adds to these as it goes, but only folders further out.
            for depth in range(max((path.count("/") for path in self._modes), default=0), -1, -1):
                for path in sorted(path for path in self._modes if path.count("/") == depth):
                    above, _, name = path.rpartition("/")
                    with suppress(OSError):
                        folders.chmod(folders.os_name(name), self._enter(above), self._modes[path])
            if self._root_mode & 0o700 != 0o700:
                with suppress(OSError):
                    os.fchmod(self._open[0], self._root_mode)
        finally:
            for folder in self._open:
                os.close(folder)

    def _held(self, entry: Entry) -> bool:
        if entry.folder or stat.S_ISFIFO(entry.mode):
            return True
        return entry.id is not None and (not self._bundle or self._blobs.has(entry.id))

    def _explained(self, folder: str) -> bool:
        return any(trees.below(path, folder) for path in self.outcome.left)

    def _enter(self, path: str) -> int:
        names = path.split("/") if path else []
        while self._names != names[: len(self._names)]:
            self._names.pop()
            os.close(self._open.pop())
        for name in names[len(self._names) :]:
            parent, raw = self._open[-1], folders.os_name(name)
            status = os.lstat(raw, dir_fd=parent)
            locked = stat.S_ISDIR(status.st_mode) and status.st_mode & 0o700 != 0o700
            if locked and status.st_uid == os.geteuid():
                folders.chmod(raw, parent, status.st_mode | 0o700)
                self._modes.setdefault("/".join([*self._names, name]), status.st_mode)
            self._open.append(folders.open_folder(raw, parent))
            self._names.append(name)
        return self._open[-1]

    def _remove(self, name: str, parent: int, before: Entry, path: str) -> None:
        if before.folder:
            os.rmdir(name, dir_fd=parent)
            self._modes.pop(path, None)
        else:
            _expect(name, parent, before)
            os.unlink(name, dir_fd=parent)

    def _write(
        self, name: str, parent: int, before: Entry | None, after: Entry, path: str, fresh: bool
    ) -> None:
        if after.folder:
            if not before:
                os.mkdir(name, 0o700, dir_fd=parent)
                self._own(name, parent, os.fstat(parent))
                folders.chmod(name, parent, after.mode | 0o700)
                self._made.add(path)
            self._modes[path] = after.mode
            return
        if before and (after.state or before.state or not self._held(after)):
            folders.chmod(name, parent, after.mode & self._file_bits)
        elif fresh and not self._in_place:
            self._create(name, name, parent, after)
        else:
            try:
                self._create(self._draft, name, parent, after)
                _expect(name, parent, before)
                os.rename(self._draft, name, src_dir_fd=parent, dst_dir_fd=parent)
            except BaseException:
                with suppress(OSError):
                    os.unlink(self._draft, dir_fd=parent)
                raise
        self.outcome.written += 1

    def _create(self, draft: str, name: str, parent: int, entry: Entry) -> None:
        times = (entry.mtime_ns, entry.mtime_ns)
        like = os.fstat(parent)
        with suppress(FileNotFoundError):
            like = os.lstat(name, dir_fd=parent)
        if stat.S_ISFIFO(entry.mode):
            os.mkfifo(draft, 0o600, dir_fd=parent)
            self._own(draft, parent, like)
            folders.chmod(draft, parent, entry.mode)
        elif stat.S_ISLNK(entry.mode):
            target = next(self._blobs.stream(entry.id or ""), b"")  # a longer one is refused anyway
            if b"\0" in target:
                raise OSError(errno.EINVAL, "no link can have such a target")
            os.symlink(target, os.fsencode(draft), dir_fd=parent)
            self._own(draft, parent, like)
            if not self._in_place:
                os.utime(draft, ns=times, dir_fd=parent, follow_symlinks=False)
        else:
            with self._new_file(draft, parent) as file:
                if (fetched := self._fetched.get(entry.id or "")) is None:
                    contents.write(self._blobs, entry, file)
                else:
                    view = memoryview(fetched)
                    while view:
                        view = view[os.write(file, view) :]
                if self._in_place:
                    with suppress(OSError):  # only root may give a file away
                        os.fchown(file, like.st_uid, like.st_gid)
                    if stat.S_ISREG(like.st_mode):
                        _copy_attributes(f"/proc/self/fd/{parent}/{name}", file)
                os.fchmod(file, entry.mode & self._file_bits)
                if not self._in_place or _is_git_index(name, parent):
                    os.utime(file, ns=times)

    @contextmanager
    def _new_file(self, name: str, parent: int) -> Iterator[int]:
        """In place it has no name until it is whole, where the file system can do that."""
        unnamed = -1
        if self._in_place:
            with suppress(OSError):
                unnamed = os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o600, dir_fd=parent)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        file = unnamed if unnamed >= 0 else os.open(name, flags, 0o600, dir_fd=parent)
        try:
            yield file
            if unnamed >= 0:
                os.link(f"/proc/self/fd/{file}", name, dst_dir_fd=parent)
        finally:
            os.close(file)

    def _own(self, name: str, parent: int, like: os.stat_result) -> None:
        if self._in_place:
            with suppress(OSError):
                os.chown(name, like.st_uid, like.st_gid, dir_fd=parent, follow_symlinks=False)


def _copy_attributes(replaced: str, file: int) -> None:
    """Access lists and labels. Capabilities were granted to the old content alone."""
    with suppress(OSError):
        for name in set(os.listxattr(replaced, follow_symlinks=False)) - {"security.capability"}:
            with suppress(OSError):
                os.setxattr(file, name, os.getxattr(replaced, name, follow_symlinks=False))


def _is_git_index(name: str, parent: int) -> bool:
    """With a later time, git would miss an edit from the second in which the index was written."""
    return name == "index" and os.access("HEAD", os.F_OK, dir_fd=parent)


def _storable(entry: Entry) -> bool:
    return stat.S_IFMT(entry.mode) in (stat.S_IFREG, stat.S_IFLNK, stat.S_IFIFO)


def _only_mode(before: Entry, after: Entry) -> bool:
    regular = stat.S_ISREG(before.mode) and stat.S_ISREG(after.mode)
    return regular and before.id is not None


def _expect(name: str, parent: int, saved: Entry | None) -> None:
    """What is about to be destroyed must be what was saved a moment ago."""
    try:
        _, mode, size, mtime, _, _ = folders.row("", os.lstat(name, dir_fd=parent))
    except FileNotFoundError:
        return
    if not saved or (mode, size, mtime) != (saved.mode, saved.size, saved.mtime_ns):
        raise OSError(errno.EBUSY, "it changed while the files were being written")
