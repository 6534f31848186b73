"""The host's folders at one moment, read from stored trees by absolute path."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from firsthand.model.events.base import BlobId
from firsthand.snapshots import trees
from firsthand.snapshots.trees import Difference, Entry

if TYPE_CHECKING:
    from firsthand.ledger import Blobs

LARGEST_READ = 256 << 20  # bytes of a file that is read in order to be merged


class Trees:
    """What the states of one command share."""

    def __init__(self, blobs: Blobs) -> None:
        self.blobs = blobs
        self.decoded = lru_cache(4096)(self._decode)

    def _decode(self, tree: BlobId) -> dict[str, Entry]:
        return {entry.name: entry for entry in trees.decode(self.blobs.get(tree))}

    def listing(self, folder: Entry) -> list[Entry]:
        return list(self.decoded(folder.id).values()) if folder.id else []

    def content(self, entry: Entry | None) -> bytes | None:
        """None unless it is a file whose content is held, and small enough."""
        if not entry or entry.folder or entry.state or not entry.id or entry.size > LARGEST_READ:
            return None
        return self.blobs.get(entry.id)


class State:
    def __init__(self, source: Trees, roots: Mapping[str, BlobId]) -> None:
        self.trees = source
        # Innermost first. One that ends in a slash holds single files, and comes after the rest.
        self.roots = dict(
            sorted(roots.items(), key=lambda root: (root[0].endswith("/"), -len(root[0])))
        )

    def root_of(self, path: str) -> str | None:
        return next((root for root in self.roots if _below(path, root) is not None), None)

    def at(self, path: str) -> Entry | None:
        """Links are not followed."""
        if (root := self.root_of(path)) is None:
            return None
        found: Entry | None = trees.root(self.roots[root])
        for name in filter(None, (_below(path, root) or "").split("/")):
            if not (found and found.folder and found.id):
                return None
            found = self.trees.decoded(found.id).get(name)
        return found

    def names(self, folder: str) -> dict[str, Entry]:
        found = self.at(folder)
        return self.trees.decoded(found.id) if found and found.folder and found.id else {}

    def below(self, folder: str) -> Iterator[tuple[str, Entry]]:
        """All that a folder holds, each folder ahead of its content."""
        for path, _, entry in trees.compare(None, self.at(folder), self.trees.listing, folder):
            assert entry
            yield path, entry

    def read(self, path: str) -> bytes:
        return self.trees.content(self.at(path)) or b""

    def differences(self, later: State, folder: str = "") -> Iterator[Difference[Entry]]:
        """Below one folder, or in all that both have."""
        for top in [folder] if folder else sorted(self.roots.keys() & later.roots.keys()):
            before, after = (
                state.at(top) if folder else trees.root(state.roots[top]) for state in (self, later)
            )
            if not (before and after and before.id == after.id):
                yield from trees.compare(before, after, self.trees.listing, top, sure=True)


def parents(path: str) -> Iterator[str]:
    """The nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def _below(path: str, root: str) -> str | None:
    if root == "/" or not root.endswith("/"):
        return trees.below(path, root)
    rest = trees.below(path, root.rstrip("/"))
    return None if rest is None or "/" in rest else rest
