"""A folder's index, kept between runs so that a warm start reads no file.

An index vouches for blobs without storing them again, so it is believed only while the run that
wrote it, which refers to them all, is in the store, and while none of them is damaged. A cold
start then mends what it can.
"""

from __future__ import annotations

import hashlib
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from firsthand.errors import FirsthandError
from firsthand.ledger.blobstore import IN_ROWS
from firsthand.snapshots import index
from firsthand.snapshots.index import Node
from firsthand.snapshots.scan import Rules

if TYPE_CHECKING:
    from firsthand.ledger import Store

_FOLDER = "scans"
_VERSION = 3
_AT_ONCE = 200


class _Kept(msgspec.Struct, array_like=True):
    node: Node
    era: str  # in which its small blobs were sound
    files: list[str]  # its blobs, and their bases and parts, that are kept as files


def load(store: Store, source: str, rules: Rules) -> Node | None:
    """What the index refers to is safe from `gc` for as long as the store's blobs are open."""
    blobs = store.blobs
    era = blobs.era  # before any scan, since `save` vouches from this moment
    try:
        with _path(store, source, rules).open("rb") as file:
            run, checksum = file.readline().decode().split()
            data = file.read()
        if zlib.crc32(data) != int(checksum):
            return None
        kept = msgspec.msgpack.decode(data, type=_Kept)
        # `has` pins. It comes first, or the run could go between the check and the pin.
        if not blobs.has(kept.node.tree) or not store.has(run):
            return None
        if kept.era != era:
            _read_small_blobs(store, kept)
        return kept.node if blobs.files_are_sound(kept.files) else None
    except (OSError, ValueError, msgspec.MsgspecError, FirsthandError):
        return None


def _read_small_blobs(store: Store, kept: _Kept) -> None:
    """Raises if one is missing or damaged."""
    used = store.blobs.beneath(kept.files).union(*index.blobs(kept.node))
    ids = list(used.difference(kept.files))
    for first in range(0, len(ids), _AT_ONCE):
        store.blobs.get_many(ids[first : first + _AT_ONCE])


def save(store: Store, source: str, rules: Rules, node: Node, run: str) -> None:
    """`run` has committed a snapshot of this very index."""
    path = _path(store, source, rules)
    draft = path.with_suffix(f".{run}")
    try:
        used = store.blobs.file_ids()
        if used:
            beneath = store.blobs.beneath(list(index.large_blobs(node, IN_ROWS)))
            used &= beneath.union(*index.blobs(node))
        data = msgspec.msgpack.encode(_Kept(node, store.blobs.era, list(used)))
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(f"{run} {zlib.crc32(data)}\n".encode())
            file.write(data)
        draft.replace(path)
    except (OSError, FirsthandError):
        with suppress(OSError):
            draft.unlink()  # the next start is cold, and nothing worse


def prune(store: Store, runs: set[str]) -> None:
    """Removes the indexes of all but these runs."""
    for path in (store.path / _FOLDER).glob("*"):
        with suppress(OSError):
            with path.open("rb") as file:
                run = path.suffix[1:] or file.readline(200).partition(b" ")[0].decode("latin-1")
            if run not in runs:
                path.unlink()


def _path(store: Store, source: str, rules: Rules) -> Path:
    key = repr((_VERSION, source, sorted(rules.hash_only)))
    return store.path / _FOLDER / hashlib.sha256(key.encode()).hexdigest()[:32]
