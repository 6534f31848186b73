"""A bundle's container, a ZIP file, read as hostile: nothing is extracted, and all is bounded."""

import io
import re
import stat
import struct
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

from firsthand.errors import FirsthandError
from firsthand.ledger import unsigned
from firsthand.ledger.faults import Altered, CutShort

FORMAT = 1
LABEL, STATEMENT = "format", "statement.json"
MARKS, BLOB_INDEX, BLOB_DATA = "marks", "blobs.jsonl", "blobs.zst"
LABEL_TEXT = b"firsthand bundle %d\n" % FORMAT
COMMENT_SIZE = len("sha256:") + 64

_PIECE = 1 << 20
_MAX_DIRECTORY = 8 << 20  # room for 100,000 files of events
_LOCAL_HEADER = struct.Struct("<4s22xHH")
IMAGES = "checkpoints/"
_NAME = re.compile(
    r"format|statement\.json|marks|blobs\.jsonl|blobs\.zst|events/[0-9]{12}\.jsonl"
    r"|checkpoints/[0-9]{1,12}\.zst"
)
# zipfile has no one error for a damaged file.
_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, ValueError)
_UNSUPPORTED = (RuntimeError, OverflowError)


def events_name(first: int) -> str:
    return f"events/{first:012}.jsonl"


def image_name(step: int) -> str:
    return f"{IMAGES}{step:d}.zst"


def comment_for(path: Path) -> bytes:
    """The archive's comment: a checksum of all before it, so that no byte goes unchecked."""
    digest, left = sha256(), path.stat().st_size - COMMENT_SIZE
    with path.open("rb") as file:
        while left > 0 and (piece := file.read(min(left, _PIECE))):
            digest.update(piece)
            left -= len(piece)
    return b"sha256:" + digest.hexdigest().encode()


class _Bounded(io.FileIO):
    """zipfile reads the whole directory at once, and makes an object of each entry."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > _MAX_DIRECTORY:
            raise zipfile.BadZipFile("it lists too many files")
        return super().read(size)


class Archive:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = path.stat().st_size
        self._file = _Bounded(path)
        self._raw = io.FileIO(path)
        self._lock = threading.Lock()
        self._offsets: dict[str, int] = {}
        try:
            self._zip = self._open()
            self.members = {member.filename: member for member in self._zip.infolist()}
            self._check_members()
        except BaseException:
            self.close()
            raise

    def _open(self) -> zipfile.ZipFile:
        head = self.read_at(0, 64)
        label = re.search(rb"formatfirsthand bundle ([0-9]+)\n", head)
        try:
            return zipfile.ZipFile(self._file)
        except (*_DAMAGE, *_UNSUPPORTED) as error:
            if b"PK\x05\x06" in self.read_at(max(self.size - 22 - COMMENT_SIZE, 0), 4):
                raise Altered(f"{self.path} is damaged: {error}") from None
            if label or (len(head) < 64 and b"PK\x03\x04".startswith(head[:4])):
                raise CutShort(f"{self.path} has lost its end", "Copy it again.") from None
            unsigned.refuse(self.path)
            raise Altered(
                f"{self.path} is not a bundle",
                "`firsthand export RUN --format bundle -o FILE` makes one.",
            ) from None

    def _check_members(self) -> None:
        if LABEL not in self.members:
            raise Altered(f"{self.path} is a ZIP file, but not a bundle")
        label = self.read(LABEL, 64)
        if label != LABEL_TEXT:
            if found := re.fullmatch(rb"firsthand bundle ([0-9]+)\n", label):
                raise FirsthandError(
                    f"{self.path} is in format {int(found[1])}, and this version reads {FORMAT}",
                    "Upgrade firsthand.",
                )
            raise Altered(f"{self.path} is a ZIP file, but not a bundle")
        members = self._zip.infolist()
        for member in members:
            is_file = stat.S_IFMT(member.external_attr >> 16) in (0, stat.S_IFREG)
            if not is_file or not _NAME.fullmatch(member.orig_filename):
                raise Altered(
                    f"the bundle holds {member.orig_filename[:80]!r}, which is no part of a bundle"
                )
        if len(members) != len(self.members):
            raise Altered("the bundle holds two files of one name")
        if sum(member.compress_size for member in members) > self.size:
            raise Altered("the bundle's files overlap")

    def member(self, name: str) -> zipfile.ZipInfo:
        if name not in self.members:
            raise Altered(f"{name} is missing from the bundle")
        return self.members[name]

    def read(self, name: str, limit: int) -> bytes:
        if self.member(name).file_size > limit:
            raise Altered(f"{name} is larger than a bundle allows")
        return b"".join(self.pieces(name))

    def pieces(self, name: str) -> Iterator[bytes]:
        if self.member(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Altered(f"{name} is compressed in a way that no bundle uses")
        with self._reading(name), self._zip.open(name) as file:
            while piece := file.read(_PIECE):
                yield piece

    def window(self, name: str, offset: int, length: int) -> io.BufferedReader:
        """A stretch of a file that is stored as it is."""
        member = self.member(name)
        if member.compress_type != zipfile.ZIP_STORED or offset + length > member.compress_size:
            raise Altered(f"{name} is compressed, or shorter than the bundle says")
        return io.BufferedReader(_Window(self, self.offset(name) + offset, length))

    def offset(self, name: str) -> int:
        """Where in the archive a file's bytes begin."""
        if name not in self._offsets:
            member = self.member(name)
            with self._reading(name):
                _, *sizes = _LOCAL_HEADER.unpack(self.read_at(member.header_offset, 30))
            self._offsets[name] = member.header_offset + _LOCAL_HEADER.size + sum(sizes)
        return self._offsets[name]

    def read_at(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._raw.seek(offset)
            return self._raw.read(size)

    def check_comment(self) -> None:
        """An archive that was unpacked and packed again has none, and is no worse for it."""
        if self.read_at(self.size - 22, 22)[::20] == b"P\0" and not self._zip.comment:
            return
        if self.read_at(self.size - COMMENT_SIZE, COMMENT_SIZE) == comment_for(self.path):
            return
        if len(self._zip.comment) < COMMENT_SIZE and b"sha256:".startswith(self._zip.comment[:7]):
            raise CutShort(f"{self.path} has lost its last bytes", "Copy it again.")
        raise Altered("the bundle's container was changed, though all that is signed is intact")

    def close(self) -> None:
        self._file.close()
        self._raw.close()

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (*_DAMAGE, *_UNSUPPORTED) as error:
            raise Altered(f"{name} can't be unpacked: {str(error)[:200]}") from None


class _Window(io.RawIOBase):
    def __init__(self, archive: Archive, offset: int, length: int) -> None:
        self._archive, self._offset, self._end = archive, offset, offset + length

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._archive.read_at(self._offset, min(len(buffer), self._end - self._offset))
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)
