"""Turns a folder on disk into trees in the blob store, reading only what changed."""

from __future__ import annotations

import errno
import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from firsthand.model.events.base import BlobId
from firsthand.snapshots import contents, folders, index, trees
from firsthand.snapshots.index import Content, Lack, Marks, Node, Row
from firsthand.snapshots.rescan import rescan

if TYPE_CHECKING:
    from firsthand.ledger import Blobs

ANY_SIZE = 1 << 64  # as a file limit
# Past this a file that is not to be kept is not even hashed.
MAX_READ = contents.LARGEST_PLAIN
_GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENXIO, errno.EINVAL)
_FEW = 100  # entries, of a folder whose tree is not worth storing as a change
_NO_MARKS, _EVERYWHERE = Marks(), Marks(whole=True)
_UNREAD: Content = (None, None, "unread")


class Rules(msgspec.Struct, frozen=True):
    """What is kept as a hash only."""

    file_limit: int
    hash_only: frozenset[str] = frozenset()  # absolute paths, and names that match at any depth


class Scanner:
    """Scans the host's folder `source`, which the command sees at `path`."""

    def __init__(
        self, blobs: Blobs, source: str, path: str, rules: Rules, hidden: folders.Hidden
    ) -> None:
        self.path = path
        self.rules = rules
        # Whether a path's mode may be changed for a moment to read it. Never beside a workload.
        self.may_unlock: Callable[[str], bool] = lambda path: False
        # Whether a file, by its path and inode, is kept although it is over the file limit.
        self.must_keep: Callable[[str, int], bool] = lambda path, inode: False
        self.only: frozenset[str] | None = None  # if set, the folder's other names are left out
        # Whether a path is left out, as what --hide matches is.
        self.leaves_out: Callable[[str], object] | None = None
        # Called for each folder, and as files are read. It may raise, to stop the scan.
        self.tick: Callable[[], None] = lambda: None
        # Set to take over the index of the folder that this one is a copy of.
        self.copied = False
        self.entries = 0  # seen, and
        self.bytes = 0  # read, by the latest scan
        self.largest = (0, "")  # the size and path of the largest file that it began to store
        self._blobs = blobs
        self._hidden = hidden
        self._root = folders.open_folder(os.path.realpath(source))

    def close(self) -> None:
        os.close(self._root)

    def scan(self, old: Node | None, marks: Marks | None = None) -> Node:
        """Looks at the marked paths, or at all of them if there are no marks."""
        self.entries = self.bytes = 0
        marks = marks or Marks(whole=True)
        if old and not marks.children and not marks.whole:
            return old
        hashed = any(trees.below(self.path, named) is not None for named in self.rules.hash_only)
        mode = os.fstat(self._root).st_mode
        unlock = self.may_unlock(self.path) and mode & 0o500 != 0o500
        if unlock:
            os.fchmod(self._root, mode | 0o500)
        try:
            if found := self._rescan(old) if old and marks.whole else None:
                for path in marks.rereads():
                    found.add(path, reread=True)
            node = self._enter(self._root, ".", old, found or marks, False, hashed, self.path, 0)
            if node and found:
                self.entries = sum(index.count(each) for _, each in index.folders(node))
        finally:
            if unlock:
                os.fchmod(self._root, mode)
        return node or self._unread(None)

    def suspects(self, node: Node) -> Iterator[dict[str, int]]:
        """Folder by folder, the paths from the root that no longer look as the index has them.

        Each comes with a time by which it had changed.
        """
        marks = self._rescan(node, in_background=True) or _EVERYWHERE
        yield from self._suspects(self._root, ".", node, "", marks)

    def _rescan(self, node: Node, in_background: bool = False) -> Marks | None:
        if self.only or self.leaves_out or self.copied:
            return None
        return rescan(self._root, node, self._hidden, self.tick, in_background)

    def _suspects(
        self, parent: int, name: str, node: Node, path: str, marks: Marks
    ) -> Iterator[dict[str, int]]:
        try:
            folder = folders.open_folder(name, parent)
        except OSError:
            return  # the parent's listing shows why
        try:
            rows = self._rows(folder, trees.join(self.path, path), self.only)
            odd = {}
            if index.pack(rows) != node.rows:
                now, then = set(rows), set(index.unpack_rows(node.rows))
                entered = os.fstat(folder).st_ctime_ns
                odd = {row[0]: entered for row in then - now}
                odd |= {row[0]: row[4] or entered for row in now - then}
            yield {trees.join(path, name): ctime for name, ctime in odd.items()}
            for name, child in node.children.items():
                if not child.unread and (
                    below := marks if marks.whole else marks.children.get(name)
                ):
                    inner = trees.join(path, name)
                    yield from self._suspects(folder, folders.os_name(name), child, inner, below)
        except OSError:
            return
        finally:
            os.close(folder)

    def _rows(self, folder: int, path: str, names: Iterable[str] | None) -> list[Row]:
        rows = folders.rows(folder, self._hidden, names)
        if leaves_out := self.leaves_out:
            return [row for row in rows if not leaves_out(trees.join(path, row[0]))]
        return rows

    def _enter(
        self,
        parent: int,
        name: str,
        old: Node | None,
        marks: Marks,
        whole: bool,
        hashed: bool,
        path: str,
        depth: int,
    ) -> Node | None:
        """None if the folder is gone."""
        if depth > trees.MAX_DEPTH:
            return self._unread(old)
        whole = whole or marks.whole or old is None or old.unread or bool(self.only)
        listed, folder = whole or marks.listed, -1
        try:
            try:
                folder = folders.open_folder(name, parent)
                names = self.only or (None if listed else marks.children)
                rows = self._rows(folder, path, names)
            except OSError as error:
                return None if error.errno in _GONE else self._unread(old)
            if self.only:
                rows = [row for row in rows if not stat.S_ISDIR(row[1])]
            if old and not listed:
                rows += [
                    marks.alike.get(row[0], row)
                    for row in index.unpack_rows(old.rows)
                    if row[0] not in marks.children
                ]
                rows.sort()
            self.entries += len(rows)
            self.tick()

            children = {}
            for row in [row for row in rows if stat.S_ISDIR(row[1])]:
                name, inner = folders.os_name(row[0]), trees.join(path, row[0])
                child = old.children.get(row[0]) if old else None
                if whole or child is None or row[0] in marks.children:
                    below = marks.children.get(row[0], _NO_MARKS)
                    named = hashed or self._named(row[0], inner)
                    with self._unlocked(name, folder, row[1], inner):
                        child = self._enter(
                            folder, name, child, below, whole, named, inner, depth + 1
                        )
                if child is None:
                    rows.remove(row)
                else:
                    children[row[0]] = child
            if old and self._unchanged(old, rows, children, marks, path):
                return old
            return self._rebuild(folder, old, rows, children, marks, listed, hashed, path, depth)
        finally:
            if folder >= 0:
                os.close(folder)

    def _unchanged(
        self, old: Node, rows: list[Row], children: dict[str, Node], marks: Marks, path: str
    ) -> bool:
        lacked = {name: why for name, _, why in old.lacks}
        return (
            not old.unread
            and index.pack(rows) == old.rows
            and all(child is old.children[name] for name, child in children.items())
            and not any(mark.reread for mark in marks.children.values())
            and not (lacked and any(self._wanted(row, lacked.get(row[0]), path) for row in rows))
        )

    def _wanted(self, row: Row, lack: Lack | None, folder: str) -> bool:
        """Whether to try again for content that an earlier scan did not keep."""
        return lack == "unreadable" or (
            lack == "large" and not self._too_large(row, trees.join(folder, row[0]))
        )

    def _too_large(self, row: Row, path: str) -> bool:
        return row[2] > self.rules.file_limit and not self.must_keep(path, row[5])

    def _rebuild(
        self,
        folder: int,
        old: Node | None,
        found: list[Row],
        children: dict[str, Node],
        marks: Marks,
        listed: bool,
        hashed: bool,
        path: str,
        depth: int,
    ) -> Node:
        known: dict[str, tuple[Row, Content]] = {}
        lacked: dict[str, Lack] = {}
        if old:
            pairs = zip(
                index.unpack_rows(old.rows), index.unpack_contents(old.contents), strict=True
            )
            known = {pair[0][0]: pair for pair in pairs}
            lacked = {name: why for name, _, why in old.lacks}
        rows, held, lacks = [], [], []
        for row in found:
            name = row[0]
            was, content = known.get(name, (None, _UNREAD))
            lack = lacked.get(name)
            mark = marks.children.get(name)
            if child := children.get(name):
                content = (child.tree, None, "unread" if child.unread else "")
                lack = None
                if child.unread:
                    lack = "deep" if depth == trees.MAX_DEPTH else "unreadable"
            elif (listed or mark) and (
                self._wanted(row, lack, path)
                or (mark and mark.reread)
                or not (
                    row in (was, marks.alike.get(name))
                    or (self.copied and was and was[4] and row[:4] == was[:4])
                )
            ):
                inner = trees.join(path, name)
                like = None if content[2] or not was or not stat.S_ISREG(was[1]) else content[0]
                read = self._read(folder, row, hashed or self._named(name, inner), inner, like)
                if read is None:
                    continue
                row, content, lack = read
                self.tick()
            rows.append(row)
            held.append(content)
            if lack:
                lacks.append((name, row[2], lack))
        entries = [(*row[:4], each[0], each[2]) for row, each in zip(rows, held, strict=True)]
        tree = self._blobs.put(
            trees.encode(entries), old.tree if old and len(rows) > _FEW else None
        )
        return Node(index.pack(rows), index.pack(held), children, tree, lacks)

    def _read(
        self, folder: int, row: Row, hashed: bool, path: str, like: BlobId | None
    ) -> tuple[Row, Content, Lack | None] | None:
        """None if the file is gone. `like` is its version before."""
        name, now = folders.os_name(row[0]), time.time_ns()
        try:
            if stat.S_ISLNK(row[1]):
                target = os.readlink(os.fsencode(name), dir_fd=folder)
            elif stat.S_ISREG(row[1]):
                with self._unlocked(name, folder, row[1], path):
                    file = folders.open_file(name, folder)
            else:
                return (row[0], row[1], 0, *row[3:]), (None, None, ""), None
        except OSError as error:
            return None if error.errno in _GONE else (row, _UNREAD, "unreadable")
        if stat.S_ISLNK(row[1]):
            content: Content = (self._blobs.put(target), hashlib.sha256(target).hexdigest(), "")
            return _settled(row, len(target), now), content, None
        try:
            # The times from before the reading: a write during it shows at the next scan.
            row = folders.row(row[0], os.fstat(file))
            if not stat.S_ISREG(row[1]):
                return None
            lack: Lack | None = "large" if not hashed and self._too_large(row, path) else None
            keep, size = not hashed and not lack, row[2]
            if size > MAX_READ and not keep:
                return row, _UNREAD, lack
            if keep and size > self.largest[0]:
                self.largest = size, path
            read = partial(contents.pieces, file, size, self._count)
            stored = self._blobs.put_pieces(read, keep, like)
            if lack and self._blobs.has(stored.id):  # a large file was only moved or copied
                stored, keep, lack = self._blobs.put_pieces(read), True, None
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS):
                raise  # the store's trouble, and not the file's
            return row, _UNREAD, "unreadable"
        finally:
            os.close(file)
        plain = size <= contents.LARGEST_PLAIN
        content = (stored.id, stored.sha256 if plain else None, "" if keep else "hashed")
        return _settled(row, stored.size if plain else size, now), content, lack

    def _count(self, size: int) -> None:
        self.bytes += size
        self.tick()

    def _unread(self, old: Node | None) -> Node:
        if old is None:
            return Node(index.pack([]), index.pack([]), {}, self._blobs.put(b"[]"), [], True)
        return old if old.unread else msgspec.structs.replace(old, unread=True)

    def _named(self, name: str, path: str) -> bool:
        return name in self.rules.hash_only or path in self.rules.hash_only

    def _unlocked(
        self, name: str, folder: int, mode: int, path: str
    ) -> AbstractContextManager[None]:
        if mode & 0o500 != 0o500 and self.may_unlock(path):
            return folders.unlocked(name, folder, mode)
        return nullcontext()


def _settled(row: Row, size: int, now: int) -> Row:
    name, mode, _, mtime, ctime, inode = row
    return (name, mode, size, mtime, index.settled(ctime, now), inode)
