"""What a scan remembers of a folder, so that the next reads only what changed.

An index is a tree of immutable nodes. A scan returns the very node that it was given for a folder
in which nothing changed, so another thread can go on reading an old index without a lock.
"""

import stat
from collections.abc import Container, Iterator
from typing import Literal

import msgspec

from firsthand import regex
from firsthand.model.events.base import BlobId
from firsthand.model.events.files import Change, State
from firsthand.snapshots import trees

# name, mode, size, mtime_ns, ctime_ns, inode. A ctime of 0 matches nothing: read it again.
Row = tuple[str, int, int, int, int, int]
# id, sha256, state
Content = tuple[BlobId | None, str | None, State]
# Why a snapshot lacks something that the user did not ask it to leave out.
Lack = Literal["large", "unreadable", "deep"]

_LINK_MODE = regex.lazy(rb"\xcd[\xa0-\xaf]")  # how every link's mode begins, once packed

pack = msgspec.msgpack.Encoder().encode
unpack_rows = msgspec.msgpack.Decoder(list[Row]).decode
unpack_contents = msgspec.msgpack.Decoder(list[Content]).decode


class Node(msgspec.Struct, array_like=True, frozen=True, gc=False):
    # Packed, which is a tenth of the memory, and lets one comparison clear a whole folder.
    rows: bytes
    contents: bytes
    children: dict[str, "Node"]
    tree: BlobId
    lacks: list[tuple[str, int, Lack]]  # name and size
    unread: bool = False


class Known(trees.Entry, gc=False):
    """An entry, with what the index knows of it and a tree must not tell."""

    sha256: str | None = None
    ctime_ns: int = 0
    inode: int = 0
    node: Node | None = None
    lasted: bool = False  # from `changes`: the path had this inode before, too


class Marks(msgspec.Struct):
    """The paths that a scan is to look at, as a tree of names."""

    children: dict[str, "Marks"] = {}
    whole: bool = False  # and everything below
    reread: bool = False  # even if its times are unchanged
    listed: bool = False  # all that is in it, but below that only what is marked or new
    alike: dict[str, Row] = {}  # files in it that have new times, and just the content they had

    def add(self, path: str, whole: bool = False, reread: bool = False) -> None:
        marks = self
        for name in path.split("/", trees.MAX_DEPTH + 1)[: trees.MAX_DEPTH + 1]:
            if name in (".", "..") or "\0" in name:
                return
            if name:
                marks = marks.children.get(name) or marks.children.setdefault(name, Marks())
        marks.whole |= whole
        marks.reread |= reread

    def at(self, path: str) -> "Marks":
        """For a path from an index."""
        marks = self
        for name in path.split("/") if path else ():
            marks = marks.children.get(name) or marks.children.setdefault(name, Marks())
        return marks

    def rereads(self, path: str = "") -> Iterator[str]:
        for name, below in self.children.items():
            if below.reread:
                yield trees.join(path, name)
            if below.children:
                yield from below.rereads(trees.join(path, name))


def settled(ctime: int, read_ns: int) -> int:
    """File times move by clock ticks, so one more write within the tick would not show in them."""
    tick = 20_000_000 if ctime % 1_000_000_000 else 2_000_000_000
    return 0 if abs(read_ns - ctime) < tick else ctime


def folders(node: Node) -> Iterator[tuple[str, Node]]:
    """With their paths from it, and without what lies below one that is unread."""
    pending = [("", node)]
    while pending:
        path, node = found = pending.pop()
        yield found
        if node.children and not node.unread:
            prefix = path and path + "/"
            pending += [(prefix + name, child) for name, child in node.children.items()]


def count(node: Node) -> int:
    """Of its own entries, from the head of the MessagePack array."""
    tag = node.rows[0]
    return tag & 15 if tag < 0xA0 else int.from_bytes(node.rows[1 : 3 if tag == 0xDC else 5])


def root(node: Node) -> Known:
    return Known("", trees.FOLDER, 0, 0, node.tree, "", node=node)


def listing(folder: Known) -> list[Known]:
    node = folder.node
    if node is None:
        return []
    return [
        Known(name, mode, size, mtime, blob, state, sha256, ctime, inode, node.children.get(name))
        for (name, mode, size, mtime, ctime, inode), (blob, sha256, state) in zip(
            unpack_rows(node.rows), unpack_contents(node.contents), strict=True
        )
    ]


def lacking(node: Node, old: Node | None, path: str) -> Iterator[tuple[str, int, Lack]]:
    """What is not kept, with its size, in the folders that `old` does not share."""
    for name, size, why in node.lacks:
        yield trees.join(path, name), size, why
    for name, child in node.children.items():
        was = old.children.get(name) if old else None
        if child is not was:
            yield from lacking(child, was, trees.join(path, name))


def links(node: Node, path: str) -> Iterator[str]:
    for rest, folder in folders(node):
        if _LINK_MODE.search(folder.rows):
            prefix = trees.join(path, rest and rest + "/")
            yield from (prefix + row[0] for row in unpack_rows(folder.rows) if stat.S_ISLNK(row[1]))


def files(node: Node, path: str, skipped: Container[str] = ()) -> Iterator[str]:
    """The paths of the regular files, but not below folders with the `skipped` names."""
    pending = [(path, node)]
    while pending:
        path, node = pending.pop()
        prefix = trees.join(path, "")
        yield from [prefix + row[0] for row in unpack_rows(node.rows) if stat.S_ISREG(row[1])]
        pending += [
            (prefix + name, child) for name, child in node.children.items() if name not in skipped
        ]


def blobs(node: Node) -> Iterator[list[BlobId]]:
    """Folder by folder, the ids of its tree and of the content that was kept."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield [
            node.tree,
            *(id for id, _, state in unpack_contents(node.contents) if id and not state),
        ]
        pending += node.children.values()


def large_blobs(node: Node, size: int) -> Iterator[BlobId]:
    """Of those blobs, at least all that are over this size."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node.tree
        if large := [at for at, row in enumerate(unpack_rows(node.rows)) if row[2] > size]:
            contents = unpack_contents(node.contents)
            yield from (id for id, _, state in map(contents.__getitem__, large) if id and not state)
        pending += node.children.values()


def larger(node: Node, size: int) -> Iterator[int]:
    """The inode of each file over this size."""
    yield from [row[5] for row in unpack_rows(node.rows) if row[2] > size]
    for child in node.children.values():
        yield from larger(child, size)


def holds(node: Node, path: str) -> bool:
    name, _, rest = path.partition("/")
    if rest:
        return name in node.children and holds(node.children[name], rest)
    return any(row[0] == name for row in unpack_rows(node.rows))


def changes(old: Node, new: Node, path: str, step: int) -> Iterator[tuple[Change, Known]]:
    """Each Change between two indexes, with the entry as it last stood."""
    if old.tree == new.tree:
        return
    for difference in trees.compare(root(old), root(new), listing, path):
        _, before, after = difference
        last = after or before
        assert last is not None
        if not (before and after) and last.node and last.node.rows != pack([]):
            continue
        change = Change(step=step, path=difference.path, change=difference.change)
        if before:
            change.before_mode, change.before_state = before.mode, before.state
            change.before_sha256 = before.sha256
            change.before = None if before.folder or before.state else before.id
        if after:
            change.after_mode, change.after_state = after.mode, after.state
            change.after_sha256 = after.sha256
            change.after = None if after.folder or after.state else after.id
        last.lasted = bool(before and after and before.inode == after.inode)
        yield change, last
