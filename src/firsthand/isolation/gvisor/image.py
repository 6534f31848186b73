"""A checkpoint as it is stored: a note and runsc's files, one after another, in one zstd frame."""

import hashlib
import os
import re
import shutil
import struct
import time
from pathlib import Path
from typing import BinaryIO

import msgspec
import zstandard

from firsthand.errors import FirsthandError

_STATE = "checkpoint.img"
_LENGTH = struct.Struct("<I")
_PIECE = 1 << 20
_LARGEST_NOTE = 1 << 29
_NAME = re.compile(r"\w[\w.-]{0,63}")
# gVisor writes an integer as the byte 1 and a zigzag varint, which for a time of day has 9 bytes.
# 20240729 puts each of those bytes in a chunk of its own, behind its length. By the bytes' spacing:
_TIME = {
    1: re.compile(rb"\x01(?=([\x80-\xff]{8}[\x01-\x7f]))"),
    5: re.compile(rb"\0{3}\x01\x01\0{3}\x01(?=((?:[\x80-\xff]\0{3}\x01){8}[\x01-\x7f]))"),
}


class _Listing(msgspec.Struct):
    note: bytes
    files: dict[str, int]
    clock: list[int]  # where in the state each byte of the checkpoint's time is, if that is known


def pack(folder: Path, note: bytes, during: tuple[int, int], target: Path) -> str:
    """`during` is when runsc made the files, in nanoseconds. Returns the target's SHA-256."""
    files = {path.name: path.stat().st_size for path in sorted(folder.iterdir())}
    listing = msgspec.msgpack.encode(_Listing(note, files, _find_clock(folder / _STATE, *during)))
    target.touch(0o600)
    with zstandard.ZstdCompressor(1).stream_writer(target.open("wb")) as packed:
        packed.write(_LENGTH.pack(len(listing)) + listing)
        for name in files:
            with open(folder / name, "rb") as source:
                shutil.copyfileobj(source, packed, _PIECE)
    with target.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Image:
    def __init__(self, file: BinaryIO) -> None:
        self._stream = zstandard.ZstdDecompressor().stream_reader(file)
        try:
            (length,) = _LENGTH.unpack(self._read(_LENGTH.size))
            listing = self._read(min(length, _LARGEST_NOTE))
            self._listing = msgspec.msgpack.decode(listing, type=_Listing)
        except msgspec.MsgspecError:
            raise FirsthandError("its image is of another version of firsthand") from None
        if not all(map(_NAME.fullmatch, self._listing.files)):
            raise FirsthandError("its image is damaged")
        self.note = self._listing.note
        self.keeps_time = bool(self._listing.clock)

    def unpack(self, folder: Path) -> None:
        """gVisor moves the monotonic clock on by the image's age, so the image is dated now."""
        folder.mkdir()
        for name, size in self._listing.files.items():
            with open(folder / name, "wb") as file:
                for at in range(0, size, _PIECE):
                    file.write(self._read(min(_PIECE, size - at)))
        if self.keeps_time:
            number = time.time_ns() << 1
            with open(folder / _STATE, "r+b") as file:
                for at, place in enumerate(self._listing.clock):
                    os.pwrite(
                        file.fileno(), bytes([number >> 7 * at & 0x7F | (at < 8) << 7]), place
                    )

    def _read(self, size: int) -> bytes:
        try:
            data = self._stream.read(size)
        except zstandard.ZstdError:
            data = b""
        if len(data) < size:
            raise FirsthandError("its image is damaged")
        return data


def _find_clock(state: Path, began: int, ended: int) -> list[int]:
    """The sandbox was frozen, so the one time that falls within the checkpoint is the checkpoint's.

    The format is gVisor's own business. Unless exactly one is found, nothing is changed.
    """
    data, found = state.read_bytes() if state.exists() else b"", []
    for spacing, pattern in _TIME.items():
        for match in pattern.finditer(data):
            number = sum((byte & 0x7F) << 7 * at for at, byte in enumerate(match[1][::spacing]))
            if began <= number >> 1 <= ended:
                found.append(list(range(*match.span(1), spacing)))
    return found[0] if len(found) == 1 else []
