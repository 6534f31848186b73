"""A folder's index, kept between runs so that a warm start reads no file.

An index vouches for blobs without storing them again, so it is believed only while the run that
wrote it, which refers to them all, is in the store.
"""

from __future__ import annotations

import hashlib
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from firsthand.snapshots.index import Node
from firsthand.snapshots.scan import Rules

if TYPE_CHECKING:
    from firsthand.ledger import Store

_FOLDER = "scans"
_VERSION = 2


def load(store: Store, source: str, rules: Rules) -> Node | None:
    """What the index refers to is safe from `gc` for as long as the store's blobs are open."""
    try:
        with _path(store, source, rules).open("rb") as file:
            run, checksum = file.readline().decode().split()
            data = file.read()
        if zlib.crc32(data) != int(checksum):
            return None
        node = msgspec.msgpack.decode(data, type=Node)
        # `has` pins. It comes first, or the run could go between the check and the pin.
        return node if store.blobs.has(node.tree) and run in store.ids() else None
    except (OSError, ValueError, msgspec.MsgspecError):
        return None


def save(store: Store, source: str, rules: Rules, node: Node, run: str) -> None:
    """`run` has committed a snapshot of this very index."""
    path = _path(store, source, rules)
    draft = path.with_suffix(f".{run}")
    data = msgspec.msgpack.encode(node)
    try:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(f"{run} {zlib.crc32(data)}\n".encode())
            file.write(data)
        draft.replace(path)
    except OSError:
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
