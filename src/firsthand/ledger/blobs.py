"""Content by salted hash: how a blob is named, packed and read back, wherever it is kept.

A blob may be compressed against an earlier one, its base. In a series, blob number n takes n - 1
as its base, but every 32nd takes n - 32, every 1,024th n - 1,024, and so on. Up to 1,024 blobs
then cost twice their new bytes, and reading any of them unpacks at most 63.

A large file that changes is kept as a list of parts instead. Each is a blob of 4 MiB with a series
of its own, so the parts that stay the same are shared, and no more than one is held in memory.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256
from typing import IO, NamedTuple

import zstandard

from firsthand.errors import FirsthandError
from firsthand.ledger.faults import Altered
from firsthand.ledger.recent_blobs import RecentBlobs
from firsthand.model.events.base import BlobId

CHUNK = 1 << 20
MAX_DELTA = 32 << 20  # a base, and what is built on it, are held in memory
MAX_DEPTH = 160
PART = 4 << 20
IN_PARTS = 2**32 - 1  # in place of a number
MAX_GET = 1 << 30
_STRIDE = 32
_WINDOW_LOG = 26

is_id = re.compile("[0-9a-f]{64}").fullmatch


class Withheld(FirsthandError):
    """The bundle was made without this content."""


class Stored(NamedTuple):
    id: BlobId
    sha256: str
    size: int


class Packed(NamedTuple):
    """A blob as it is kept: `open` gives one zstd frame, or else the ids of its parts."""

    salt: bytes
    digest: bytes  # the content's plain SHA-256
    size: int
    base: BlobId | None
    number: int  # its place in its series, from 0
    open: Callable[[], IO[bytes]]

    @property
    def is_whole(self) -> bool:
        """Its frame needs no other blob."""
        return not self.base and self.number != IN_PARTS

    def parts(self) -> list[BlobId]:
        if self.number != IN_PARTS:
            return []
        with self.open() as listing:
            return [id.hex() for id in iter(lambda: listing.read(32), b"")]


def blob_id(salt: bytes, digest: bytes) -> BlobId:
    return sha256(salt + digest).hexdigest()


def compress_against(data: bytes, base: bytes) -> bytes:
    bits = max((len(data) + len(base)).bit_length(), 10)
    # zstd looks at no more of the base than 8 bytes for each slot. Clearing more slots costs time.
    slots = min(max(len(base).bit_length() - 3, 14), 23)
    parameters = zstandard.ZstdCompressionParameters.from_level(
        3, window_log=min(bits, _WINDOW_LOG), hash_log=slots, chain_log=14
    )
    compressor = zstandard.ZstdCompressor(dict_data=_prefix(base), compression_params=parameters)
    return compressor.compress(data)


def _decompressor(base: bytes | None) -> zstandard.ZstdDecompressor:
    known = _prefix(base) if base else None
    return zstandard.ZstdDecompressor(dict_data=known, max_window_size=1 << _WINDOW_LOG)


def _prefix(base: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(base, zstandard.DICT_TYPE_RAWCONTENT)


class Blobs:
    """Whatever is read is checked against its id."""

    def __init__(self) -> None:
        self._recent = RecentBlobs()
        self._idle: list[zstandard.ZstdDecompressor] = []

    def packed(self, id: BlobId) -> Packed | None:
        raise NotImplementedError

    def put(self, data: bytes, like: BlobId | None = None) -> BlobId:
        raise FirsthandError("a bundle can't be written to")

    def put_pieces(
        self, read: Callable[[], Iterator[bytes]], keep: bool = True, like: BlobId | None = None
    ) -> Stored:
        raise FirsthandError("a bundle can't be written to")

    def has(self, id: BlobId) -> bool:
        return self.packed(id) is not None

    def withheld(self, id: BlobId) -> str:
        """Why a bundle was made without this blob, if it was."""
        return ""

    def size(self, id: BlobId) -> int:
        return self.need(id).size

    def sha256(self, id: BlobId) -> str:
        return self.need(id).digest.hex()

    def sha256_many(self, ids: Sequence[BlobId]) -> list[str]:
        return list(map(self.sha256, ids))

    def get(self, id: BlobId) -> bytes:
        if (data := self._recent.get(id)) is not None:
            return data
        packed = self.need(id)
        if packed.size > MAX_GET:
            raise FirsthandError(f"blob {id[:12]} is over 1 GiB, too large to read at once")
        try:
            data = b"".join(self._content(id, packed))
        except Altered:
            if not packed.base:
                raise
            data = b"".join(self._content(id, self.need(id)))  # `gc` may have given it a new base
        if len(data) <= MAX_DELTA:
            self._recent.add(id, data, packed.base)
        return data

    def get_many(self, ids: Sequence[BlobId]) -> list[bytes]:
        """For up to some hundreds of small blobs."""
        return [self.get(id) for id in ids]

    def stream(self, id: BlobId) -> Iterator[bytes]:
        """The content in pieces. If it was altered, the error comes after the last piece."""
        packed = self.need(id)
        if packed.size <= CHUNK or packed.base:
            return iter([self.get(id)])
        return self._content(id, packed)

    def need(self, id: BlobId) -> Packed:
        packed = self.packed(id)
        if packed is None:
            raise self._absent(id)
        if blob_id(packed.salt, packed.digest) != id or len(packed.salt) != 16:
            raise self._damaged(id)
        if packed.base and packed.size > MAX_DELTA:
            raise Altered(f"blob {id[:12]} is too large to have a base")
        return packed

    def next_in_series(self, like: BlobId) -> tuple[BlobId, int]:
        """The base and the number for the blob that follows `like`."""
        packed = self.need(like)
        number, stride = packed.number + 1, 1
        while number % (stride * _STRIDE) == 0:
            stride *= _STRIDE
        if self._recent.get(like) is None:
            # More is changing than memory holds. Unpacking this base takes one step for each 1 in
            # its number's binary digits, where the usual one might take dozens.
            stride = number & -number
        while packed.base and packed.number > number - stride:
            like, packed = packed.base, self.need(packed.base)
        return like, number

    def _absent(self, id: BlobId) -> FirsthandError:
        return Altered(f"blob {id[:12]} is missing")

    def _damaged(self, id: BlobId) -> FirsthandError:
        return Altered(f"blob {id[:12]} is not what was recorded")

    def _content(self, id: BlobId, packed: Packed) -> Iterator[bytes]:
        if packed.number == IN_PARTS:
            return self._joined(id, packed)
        return self._unpack(id, packed, self._base_of(packed))

    def _joined(self, id: BlobId, packed: Packed) -> Iterator[bytes]:
        digest, left = sha256(), packed.size
        for part in packed.parts():
            found = self.need(part)
            if found.number == IN_PARTS or found.size > min(left, PART):
                raise self._damaged(id)
            digest.update(data := self.get(part))
            left -= len(data)
            yield from (data[at : at + CHUNK] for at in range(0, len(data), CHUNK))
        if left or digest.digest() != packed.digest:
            raise self._damaged(id)

    def _base_of(self, packed: Packed) -> bytes | None:
        chain: list[tuple[BlobId, Packed]] = []
        content = None
        while (base := packed.base) and (content := self._recent.get(base)) is None:
            packed = self.need(base)
            chain.append((base, packed))
            if len(chain) > MAX_DEPTH or packed.size > MAX_DELTA:
                raise Altered(f"blob {base[:12]} has too many bases, or too large a one")
        for id, packed in reversed(chain):
            content = b"".join(self._unpack(id, packed, content))
        return content

    def _unpack(self, id: BlobId, packed: Packed, base: bytes | None) -> Iterator[bytes]:
        # Making one costs more than unpacking a small file.
        try:
            decompressor = _decompressor(base) if base else self._idle.pop()
        except IndexError:
            decompressor = _decompressor(None)
        digest, left = sha256(), packed.size
        try:
            with packed.open() as frame:
                reader = decompressor.stream_reader(frame, closefd=False)
                while left >= 0 and (piece := reader.read(min(left + 1, CHUNK))):
                    digest.update(piece)
                    left -= len(piece)
                    yield piece
        except zstandard.ZstdError:
            left = -1
        if not base:
            self._idle.append(decompressor)
        if left or digest.digest() != packed.digest:
            raise self._damaged(id)
