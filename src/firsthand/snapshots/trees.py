"""The stored form of a folder, and the difference between two. No I/O.

A tree is one blob for each folder: a JSON array of `_Stored` objects, in the order of their names'
code points. It names content by BlobId alone, so it can be shown to someone from whom the content
is withheld. A tree may come from a hostile bundle: `decode` admits only names that stay in their
folder, and `measure` bounds what a few small blobs can unfold to.
"""

import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Annotated, Generic, Literal, NamedTuple, Protocol, TypeVar

import msgspec

from firsthand import text
from firsthand.errors import FirsthandError
from firsthand.model.events.base import BlobId
from firsthand.model.events.files import State

MAX_DEPTH = 200
MAX_ENTRIES = 20_000_000
MAX_TIME_NS = 2**63 - 1
FOLDER = stat.S_IFDIR | 0o755


class _Stored(msgspec.Struct, omit_defaults=True, gc=False):
    name: str
    mode: Annotated[int, msgspec.Meta(ge=0, le=0o177777)]
    size: Annotated[int, msgspec.Meta(ge=0)] = 0
    mtime_ns: Annotated[int, msgspec.Meta(ge=-MAX_TIME_NS, le=MAX_TIME_NS)] = 0
    # The ledger follows these two, to keep, export and verify what a snapshot needs.
    tree: BlobId | None = None
    blob: BlobId | None = None
    hash: BlobId | None = None  # the id that the content would have, had it been stored
    unread: bool = False


class Entry(msgspec.Struct, gc=False):
    name: str
    mode: int  # st_mode
    size: int  # 0 for a folder
    mtime_ns: int  # 0 for a folder
    id: BlobId | None  # of a folder's tree, a file's content or a link's target
    state: State  # an unread folder's tree is what it held when it could last be read

    @property
    def folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


E = TypeVar("E", bound=Entry)
Get = Callable[[BlobId], bytes]


class Difference(NamedTuple, Generic[E]):
    path: str
    before: E | None
    after: E | None

    @property
    def change(self) -> Literal["added", "modified", "deleted"]:
        return "added" if self.before is None else "deleted" if self.after is None else "modified"


class Lister(Protocol[E]):
    def __call__(self, folder: E, /) -> Sequence[E]: ...


_DECODER = msgspec.json.Decoder(list[_Stored])


def root(tree: BlobId) -> Entry:
    return Entry("", FOLDER, 0, 0, tree, "")


def encode(entries: Iterable[tuple[str, int, int, int, BlobId | None, State]]) -> bytes:
    """From the fields of each Entry."""
    stored = []
    for name, mode, size, mtime, id, state in entries:
        if stat.S_ISDIR(mode):
            stored.append(_Stored(name, mode, tree=id, unread=bool(state)))
        elif state:
            stored.append(_Stored(name, mode, size, mtime, hash=id, unread=state == "unread"))
        else:
            stored.append(_Stored(name, mode, size, mtime, None, id))
    return msgspec.json.encode(stored)


def decode(data: bytes) -> list[Entry]:
    try:
        stored = _DECODER.decode(data)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise _damaged(f"a tree is malformed ({error})") from None
    entries, previous = [], ""
    for item in stored:
        name = item.name
        if name <= previous or name in (".", "..") or "/" in name or "\0" in name:
            raise _damaged(f"a tree holds the impossible or repeated name {name[:80]!r}")
        if not name.isascii() and text.from_bytes(text.to_bytes(name)) != name:
            raise _damaged(f"a tree holds the misspelt name {name[:80]!r}")
        if stat.S_ISDIR(item.mode) != bool(item.tree):
            raise _damaged(f"{name[:80]!r} is a folder by its mode or by its content, but not both")
        id = item.tree or item.blob or item.hash
        state: State = "unread" if item.unread else "hashed" if id and id == item.hash else ""
        entries.append(Entry(name, item.mode, item.size, item.mtime_ns, id, state))
        previous = name
    return entries


def measure(get: Get, tree: BlobId) -> int:
    """The number of entries that a tree unfolds to, in time linear in its distinct blobs."""
    known: dict[BlobId, tuple[int, int]] = {}

    def visit(tree: BlobId, depth: int) -> tuple[int, int]:
        if tree not in known and depth <= MAX_DEPTH + 1:
            entries = decode(get(tree))
            below = [visit(entry.id, depth + 1) for entry in entries if entry.folder and entry.id]
            known[tree] = (
                len(entries) + sum(size for size, _ in below),
                max((height + 1 for _, height in below), default=0),
            )
        if tree not in known or depth + known[tree][1] > MAX_DEPTH + 1:
            raise _damaged(f"its folders nest more than {MAX_DEPTH} deep")
        if known[tree][0] > MAX_ENTRIES:
            raise _damaged(f"it unfolds to more than {MAX_ENTRIES:,} files")
        return known[tree]

    return visit(tree, 0)[0]


def same(one: Entry | None, other: Entry | None) -> bool:
    """Whether two entries are alike, leaving aside times and what a folder holds."""
    if one is None or other is None:
        return one is other
    if one.mode != other.mode:
        return False
    if one.folder:
        return True
    if "unread" in (one.state, other.state):
        return (one.size, one.mtime_ns) == (other.size, other.mtime_ns)
    return one.id == other.id


def compare(
    before: E | None, after: E | None, lister: Lister[E], path: str = "", sure: bool = False
) -> Iterator[Difference[E]]:
    """The differences below two folders, each folder ahead of what it holds.

    With `sure`, a folder that is on both sides and was unread on either is not entered.
    """
    old = {entry.name: entry for entry in lister(before)} if before and before.folder else {}
    new = {entry.name: entry for entry in lister(after)} if after and after.folder else {}
    for name in sorted(old.keys() | new.keys()):
        was, now = old.get(name), new.get(name)
        if (
            was
            and now
            and was.id == now.id
            and was.mode == now.mode
            and not (was.state or now.state)
        ):
            continue
        if not same(was, now):
            yield Difference(join(path, name), was, now)
        unsure = was and now and was.folder and now.folder and (was.state or now.state)
        if _tree(was) != _tree(now) and not (sure and unsure):
            yield from compare(was, now, lister, join(path, name), sure)


def join(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}" if folder else name


def below(path: str, folder: str) -> str | None:
    """`path` from `folder`: empty if they are the same, None if it lies elsewhere."""
    if path == folder or not folder:
        return path[len(folder) :]
    prefix = folder.rstrip("/") + "/"
    return path[len(prefix) :] if path.startswith(prefix) else None


def _tree(entry: Entry | None) -> BlobId | None:
    return entry.id if entry and entry.folder else None


def _damaged(why: str) -> FirsthandError:
    return FirsthandError(
        f"the run's file history can't be used: {why}",
        "firsthand did not write it like this. `firsthand verify` says whether it was altered.",
    )
