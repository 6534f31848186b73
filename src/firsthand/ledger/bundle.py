"""Reading a bundle: one run in one file, perhaps with parts withheld."""

from collections.abc import Collection, Iterator
from functools import cached_property
from hashlib import sha256
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import msgspec

from firsthand.errors import FirsthandError
from firsthand.ledger import archive, lines, statement
from firsthand.ledger.archive import Archive
from firsthand.ledger.blobs import Blobs, Packed, Withheld
from firsthand.ledger.faults import Altered
from firsthand.ledger.keys import PublicKey
from firsthand.ledger.reader import BATCH_BYTES, MAX_BATCH, Batch, Reader
from firsthand.ledger.statement import Count
from firsthand.model.events.base import BlobId

_MAX_STATEMENT = 32 << 20
SLACK, MAX_RATIO = 2 << 30, 1000  # blobs may unpack to the first, plus the second times the file
REASONS = {
    "secret-file": "it is a secret file",
    "secret": "it holds a secret",
    "derived": "it may hold a secret in a form that can't be masked",
    "git": "it is part of a git folder",
    "home": "it is in the agent's HOME",
    "untouched": "the run neither read nor changed it",
    "body": "bodies were withheld",
    "content": "all contents were withheld",
}


class BlobEntry(msgspec.Struct, omit_defaults=True, gc=False):
    """A line of the blob index: where the blob is, or else why it was withheld."""

    id: BlobId
    withheld: str = ""
    salt: str = ""
    sha256: str = ""
    size: Count = 0
    offset: Count = 0
    length: Count = 0
    base: BlobId | None = None


class BundleBlobs(Blobs):
    def __init__(self, source: Archive) -> None:
        super().__init__()
        self._archive = source

    @cached_property
    def index(self) -> dict[BlobId, BlobEntry]:
        # The index is mostly hashes, so an honest one hardly compresses.
        limit = (1 << 20) + 8 * self._archive.member(archive.BLOB_INDEX).compress_size
        data = self._archive.read(archive.BLOB_INDEX, limit)
        try:
            if data.count(b"{") * 64 > len(data):
                raise ValueError("entries too short for an id")
            entries = msgspec.json.Decoder(BlobEntry).decode_lines(data)
        except (ValueError, *lines.MALFORMED):
            raise Altered(f"{archive.BLOB_INDEX} is malformed") from None
        if sum(entry.size for entry in entries) > SLACK + MAX_RATIO * self._archive.size:
            raise Altered("the bundle's blobs unpack to more than a bundle of its size may")
        return {entry.id: entry for entry in entries}

    def packed(self, id: BlobId) -> Packed | None:
        entry = self.index.get(id)
        if not entry or entry.withheld:
            return None
        try:
            salt, digest = bytes.fromhex(entry.salt), bytes.fromhex(entry.sha256)
        except ValueError:
            raise self._damaged(id) from None
        where = (archive.BLOB_DATA, entry.offset, entry.length)
        return Packed(salt, digest, entry.size, entry.base, 0, lambda: self._archive.window(*where))

    def withheld(self, id: BlobId) -> str:
        return entry.withheld if (entry := self.index.get(id)) else ""

    def _absent(self, id: BlobId) -> FirsthandError:
        if reason := self.withheld(id):
            return Withheld(
                f"the bundle was made without this content: {REASONS.get(reason, reason[:80])}",
                "Whoever has the run can export it with `--withhold nothing`.",
            )
        return super()._absent(id)


class Bundle(Reader):
    is_bundle = True
    blobs: BundleBlobs

    def __init__(self, path: Path) -> None:
        self.path = path
        self.archive = Archive(path)
        self.blobs = BundleBlobs(self.archive)
        try:
            self.signed = statement.Signed(self.archive.read(archive.STATEMENT, _MAX_STATEMENT))
            self.predicate = self.signed.statement.predicate
            self.key = _key(self.predicate.key)
        except BaseException:
            self.close()
            raise
        firsts = accumulate((part.size for part in self.predicate.events), initial=0)
        self.parts = dict(zip(firsts, self.predicate.events, strict=False))

    def batches(self, after: int = -1, kinds: Collection[str] | None = None) -> Iterator[Batch]:
        for first, part in self.parts.items():
            held = frozenset(part.kinds)
            if first + part.size - 1 > after and (kinds is None or not held.isdisjoint(kinds)):
                name = archive.events_name(first)
                with self.archive.window(archive.MARKS, first, part.size) as marks:
                    data = self.archive.read(name, MAX_BATCH)
                    batch = Batch(first, part.size, held, data, marks.read())
                if _too_complex(batch):
                    raise Altered(f"{name} holds an event that is too large or nested too deeply")
                yield batch

    def leaf_hashes(self, batch: Batch) -> list[bytes]:
        return lines.shared_hashes(batch.first, batch.lines())

    def shared_lines(self, batch: Batch) -> list[bytes]:
        return batch.lines()

    def image(self, step: int) -> BinaryIO | None:
        """gVisor's checkpoint of a step, if it was exported."""
        member = self.archive.members.get(archive.image_name(step))
        return self.archive.window(member.filename, 0, member.compress_size) if member else None

    def checkpoint(self) -> str:
        return self.predicate.checkpoint

    def stated_findings(self) -> list[dict[str, object]] | None:
        return self.predicate.findings

    def secret(self, purpose: str) -> bytes:
        return sha256(purpose.encode() + next(self.lines(), b"")).digest()  # the line has a salt

    def close(self) -> None:
        self.archive.close()


def _key(text: str) -> PublicKey:
    try:
        return PublicKey.parse(text)
    except ValueError:
        raise Altered("the bundle does not name the key that signed the run") from None


def _too_complex(batch: Batch) -> bool:
    if len(batch.data) > 2 * BATCH_BYTES:
        return lines.too_complex(batch.data, lines.MAX_VALUES + BATCH_BYTES)
    long = (line for line in batch.data.split(b"\n") if len(line) > 2 * lines.MAX_DEPTH)
    return any(lines.too_complex(line, 2 * BATCH_BYTES) for line in long)
