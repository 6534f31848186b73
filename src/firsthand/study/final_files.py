"""How the workspaces of two runs differ at their ends. The runs may be of different stores."""

import stat
from collections.abc import Iterator
from difflib import unified_diff
from typing import Literal

from msgspec import Struct

from firsthand import text
from firsthand.audit import Audit
from firsthand.errors import FirsthandError
from firsthand.secrets import is_secret_file
from firsthand.snapshots import Entry, History

# Their content holds the time of writing, or of a tool's last use.
_CLOCKED = frozenset({".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"})
_LARGEST, _MOST_PATCHES = 128 << 10, 100

State = Literal["only-a", "only-b", "content", "mode", "unknown"]


class FileDifference(Struct, frozen=True):
    path: str  # from the workspace
    state: State  # unknown: a content is not held, and the sizes are the same
    patch: str = ""  # from a to b, for small text files that are not secret


class _End:
    def __init__(self, audit: Audit) -> None:
        self.reader, self.redactor = audit.reader, audit.redactor
        self.history = History(audit.reader)
        self.root = self.history.root(self.history.latest, audit.reader.start.workspace)

    def inside(self, entry: Entry | None) -> dict[str, Entry]:
        listing = self.history.listing(entry) if entry and entry.folder else []
        return {each.name: each for each in listing if each.name not in _CLOCKED}

    def sha256(self, entry: Entry) -> bytes | None:
        packed = self.reader.blobs.packed(entry.id) if entry.id and not entry.state else None
        return packed.digest if packed else None

    def content(self, entry: Entry | None) -> bytes | None:
        if entry is None:
            return b""
        data = self.history.content(entry.id) if entry.size <= _LARGEST else None
        return None if data is None or b"\0" in data else data


def final_files(a: Audit, b: Audit) -> tuple[list[FileDifference], list[str]]:
    """The differences, and what kept them from being found."""
    try:
        one, other = _End(a), _End(b)
        found: list[FileDifference] = []
        for path, left, right in _walk(one, other, one.root, other.root, ""):
            if state := _state(one, other, left, right):
                wanted = len(found) < _MOST_PATCHES
                patch = _patch(one, other, path, left, right) if wanted else ""
                found.append(FileDifference(b.redactor.text(a.redactor.text(path)), state, patch))
    except FirsthandError as error:
        return [], [f"the files were not compared: {error.cause}"]
    return found, []


def _walk(
    a: _End, b: _End, left: Entry | None, right: Entry | None, path: str
) -> Iterator[tuple[str, Entry | None, Entry | None]]:
    if left and right and left.id and (left.id, left.mode) == (right.id, right.mode):
        return
    files = [entry if entry and not entry.folder else None for entry in (left, right)]
    if any(files):
        yield path, files[0], files[1]
    ours, theirs = a.inside(left), b.inside(right)
    for name in sorted(ours.keys() | theirs.keys()):
        yield from _walk(a, b, ours.get(name), theirs.get(name), f"{path}/{name}".lstrip("/"))


def _state(a: _End, b: _End, left: Entry | None, right: Entry | None) -> State | None:
    if left is None or right is None:
        return "only-a" if left else "only-b"
    if left.size != right.size or stat.S_IFMT(left.mode) != stat.S_IFMT(right.mode):
        return "content"
    if left.size and (left.id != right.id or not left.id):
        # Each store salts its ids, so different ids prove a difference only within one store.
        hashes = a.sha256(left), b.sha256(right)
        if None in hashes:
            one_store = a.reader.secret("compare") == b.reader.secret("compare")
            return "content" if one_store and left.id and right.id else "unknown"
        if hashes[0] != hashes[1]:
            return "content"
    return "mode" if left.mode != right.mode else None


def _patch(a: _End, b: _End, path: str, left: Entry | None, right: Entry | None) -> str:
    old, new = a.content(left), b.content(right)
    if old is None or new is None or is_secret_file(f"/{path}"):
        return ""
    before, after = (
        b.redactor.text(a.redactor.text(text.from_bytes(data))).splitlines() for data in (old, new)
    )
    return "\n".join(list(unified_diff(before, after, lineterm=""))[2:])
