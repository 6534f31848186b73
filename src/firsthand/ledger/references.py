"""Which blobs a run refers to, read in a way that holds for kinds of event yet to come."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from firsthand.ledger import lines
from firsthand.ledger.blobs import Blobs
from firsthand.ledger.faults import Altered
from firsthand.model.events.base import BlobId

MAX_TREE = 256 << 20


class Entry(msgspec.Struct, gc=False):
    """As much of a tree's entry as the ledger knows. `firsthand.snapshots` owns the rest."""

    name: str
    mode: int = 0
    tree: BlobId | None = None
    blob: BlobId | None = None


class Reference(NamedTuple):
    id: BlobId
    is_tree: bool
    path: str = ""  # of the file or folder, in a snapshot


_entries = msgspec.json.Decoder(list[Entry]).decode


def headers_with_blobs(data: bytes) -> list[lines.Header]:
    if b'"blobs":' not in data and b'"trees":' not in data:
        return []
    try:
        return [header for header in lines.headers(data) if header.blobs or header.trees]
    except lines.MALFORMED:
        raise Altered("the ledger holds a line that is not an event") from None


def of_event(header: lines.Header) -> list[Reference]:
    trees = [Reference(id, True, path) for path, id in (header.trees or {}).items()]
    return [Reference(id, False) for id in header.blobs] + trees


def entries(blobs: Blobs, tree: BlobId) -> list[Entry]:
    try:
        if blobs.size(tree) <= MAX_TREE:
            return _entries(blobs.get(tree))
    except lines.MALFORMED:
        pass
    raise Altered(f"blob {tree[:12]} is not a tree")


def walk(blobs: Blobs, start: Reference, seen: set[BlobId]) -> Iterator[Reference]:
    """A reference and all below it. Trees in `seen`, and trees that are absent, are not entered."""
    stack = [start]
    while stack:
        reference = stack.pop()
        if reference.is_tree and reference.id in seen:
            continue
        yield reference
        if reference.is_tree and blobs.packed(reference.id):
            seen.add(reference.id)
            for entry in entries(blobs, reference.id):
                if id := entry.tree or entry.blob:
                    # The end of a path is enough to know it by, and bounds a hostile tree's cost.
                    path = f"{reference.path[-1024:]}/{entry.name}"
                    stack.append(Reference(id, bool(entry.tree), path))
