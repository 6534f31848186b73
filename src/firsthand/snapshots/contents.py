"""How a regular file's content becomes a blob, and a file again.

Up to 4 GiB the blob is the content. A larger file is often mostly holes, as a disk image or an
LMDB database is, and hashing a terabyte of zeros takes a quarter of an hour. So its blob is its
size, and then each block that is not all zeros, after that block's offset. The same content still
has the same blob, wherever its holes are.
"""

from __future__ import annotations

import errno
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from firsthand.ledger import Blobs
    from firsthand.snapshots.trees import Entry

LARGEST_PLAIN = 4 << 30
_BLOCK = 1 << 16
_PIECE = 1 << 20
_ZEROS = bytes(_BLOCK)
_NUMBER = struct.Struct(">Q")


def pieces(file: int, size: int, tick: Callable[[int], None]) -> Iterator[bytes]:
    """The blob of a file of this size. One that keeps growing is not read for ever."""
    if size > LARGEST_PLAIN:
        yield from _blocks(file, size, tick)
        return
    offset = 0
    while offset < size and (piece := os.pread(file, min(_PIECE, size - offset), offset)):
        offset += len(piece)
        tick(len(piece))
        yield piece


def write(blobs: Blobs, entry: Entry, file: int) -> None:
    """Fills an empty file with an entry's content. Blocks of zeros become holes."""
    stream = blobs.stream(entry.id or "")
    end = 0
    for offset, data in _placed(stream) if entry.size > LARGEST_PLAIN else _in_order(stream):
        end = offset + len(data)
        if end > entry.size:
            raise OSError(errno.EINVAL, "its content is larger than the snapshot says")
        for start in range(0, len(data), _BLOCK):
            if (block := data[start : start + _BLOCK]) != _ZEROS:
                done = 0
                while done < len(block):
                    done += os.pwrite(file, block[done:], offset + start + done)
    os.ftruncate(file, entry.size if entry.size > LARGEST_PLAIN else end)


def room(blobs: Blobs, entry: Entry) -> int:
    """At most how many bytes of a disk `write` takes."""
    large = entry.size > LARGEST_PLAIN and entry.id and blobs.has(entry.id)
    if large and entry.id and _is_of_size(next(blobs.stream(entry.id), b""), entry.size):
        return blobs.size(entry.id)
    return entry.size


def ranges(file: int, size: int) -> Iterator[tuple[int, int]]:
    """Where each stretch between holes starts and ends."""
    end = 0
    while end < size:
        try:
            start = os.lseek(file, end, os.SEEK_DATA)
            end = os.lseek(file, start, os.SEEK_HOLE)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            return
        if start < size:
            yield start, min(end, size)


def _blocks(file: int, size: int, tick: Callable[[int], None]) -> Iterator[bytes]:
    yield _NUMBER.pack(size)
    offset = 0
    for start, end in ranges(file, size):
        offset = max(offset, start - start % _BLOCK)
        while offset < end:
            length = min(_BLOCK, size - offset)
            block = os.pread(file, length, offset).ljust(length, b"\0")
            tick(length)
            if block != _ZEROS[:length]:
                yield _NUMBER.pack(offset) + block
            offset += _BLOCK


def _is_of_size(start: bytes, size: int) -> bool:
    return len(start) >= _NUMBER.size and _NUMBER.unpack_from(start)[0] == size


def _in_order(stream: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    offset = 0
    for piece in stream:
        yield offset, piece
        offset += len(piece)


def _placed(stream: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    held, at, record = b"", _NUMBER.size, _NUMBER.size + _BLOCK
    for piece in stream:
        held += piece
        while len(held) - at >= record:
            yield _NUMBER.unpack_from(held, at)[0], held[at + _NUMBER.size : at + record]
            at += record
        held, at = held[at:], max(at - len(held), 0)
    if len(held) > _NUMBER.size:  # the file's last block may be short
        yield _NUMBER.unpack_from(held)[0], held[_NUMBER.size :]
