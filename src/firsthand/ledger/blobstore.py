"""The blobs of a store, which all its runs share.

Small ones are rows of one SQLite file, so that any number take one sync. Large ones are files,
synced before they get their name. Either way a record is a header and one zstd frame. The record
of a blob in parts has their ids in place of the frame, and is always a file.
"""

from __future__ import annotations

import errno
import hmac
import io
import os
import sqlite3
import struct
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import IO, Any

import zstandard

from firsthand.errors import FirsthandError
from firsthand.ledger import disk, unchanged_blobs
from firsthand.ledger.blobs import (
    CHUNK,
    IN_PARTS,
    MAX_DELTA,
    PART,
    Blobs,
    Packed,
    Stored,
    blob_id,
    compress_against,
    is_id,
)
from firsthand.ledger.faults import Altered
from firsthand.ledger.pins import Pins
from firsthand.model.events.base import BlobId

SMALL = 128 << 10
IN_ROWS = SMALL // 2  # content up to this size is a row, and so are all its bases
_LEAST_BASE = 1024
_AT_ONCE = 500
_HEADER = struct.Struct(">16s32sQ32sI")  # salt, digest, size, base or zeros, number
_NO_BASE = bytes(32)
_MAX_UNSYNCED = 8 << 20
_SCHEMA = """
    PRAGMA auto_vacuum = INCREMENTAL; PRAGMA user_version = 1;
    CREATE TABLE blobs (id BLOB NOT NULL UNIQUE, record BLOB NOT NULL)
"""


class BlobStore(Blobs):
    """Thread-safe. What is put is durable, and seen by other processes, after `sync`."""

    def __init__(self, folder: Path, salt_key: Callable[[], bytes]) -> None:
        super().__init__()
        self.folder = folder
        self.pack = folder / "small.db"
        self.pins = Pins(folder)
        self._writers: list[Callable[[FirsthandError], None]] = []
        self._salt_key = salt_key
        self._lock = threading.RLock()
        self._database: sqlite3.Connection | None = None
        self._writable = False
        self._unsynced: dict[BlobId, bytes] = {}
        self._unsynced_size = 0
        self._unsynced_folders: set[Path] = set()
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._decompressor = zstandard.ZstdDecompressor()
        self._mended: set[BlobId] = set()  # whose damaged records were deleted
        self._parts: set[BlobId] = set()  # that were put since it opened, and so are sound

    def put(self, data: bytes, like: BlobId | None = None) -> BlobId:
        """`like` is the version before, against which this one is compressed if that pays."""
        return self._put(data, sha256(data).digest(), like)

    def _put(self, data: bytes, digest: bytes, like: BlobId | None) -> BlobId:
        salt = self._salt(digest)
        id = blob_id(salt, digest)
        with self._writing():
            if not self._claim_sound(id, data):
                # With no base for a mended one, bases can't form a loop.
                like = None if id in self._mended else like
                self._add(id, self._record(salt, digest, data, like))
        return id

    def put_pieces(
        self, read: Callable[[], Iterator[bytes]], keep: bool = True, like: BlobId | None = None
    ) -> Stored:
        """For content of any size, which is read twice if it is long and new.

        With `keep` off, it only names the content.
        """
        pieces = read()
        if like:
            pieces = _in_parts(pieces)
        first, second = next(pieces, b""), next(pieces, b"")
        if not second:
            digest = sha256(first).digest()
            id = self._put(first, digest, like) if keep else self._id(digest)
            return Stored(id, digest.hex(), len(first))
        hasher, size = sha256(), 0
        for piece in chain([first, second], pieces):
            hasher.update(piece)
            size += len(piece)
        id = self._id(hasher.digest())
        with self._writing():
            if not keep or self._claim_sound(id):
                return Stored(id, hasher.hexdigest(), size)
        # The file may have changed since, so it is named by what this second pass reads.
        return self._put_parts(read(), like) if like else self._put_stream(read())

    def has(self, id: BlobId) -> bool:
        """A blob that is there stays there until `close`, with all below it if it is a tree."""
        if is_id(id) and self.folder.is_dir():
            with self._lock, suppress(OSError):  # a store that is read-only is not being collected
                self.pins.add(id)
        return super().has(id)

    def is_sound(self, id: BlobId) -> bool:
        """Reads all of it."""
        try:
            for _ in self._content(id, self.need(id)):
                pass
        except Altered:
            return False
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            return False
        return True

    @cached_property
    def era(self) -> str:
        """Of the small blobs, when first asked. One that was sound earlier in an era still is."""
        return unchanged_blobs.era(self.pack)

    def files_are_sound(self, ids: Iterable[BlobId]) -> bool:
        """Of blobs that are kept as files. It reads those that may have changed."""
        for id in ids:
            if not unchanged_blobs.is_stamped(self.file(id), id):
                if not self.is_sound(id):
                    return False
                unchanged_blobs.stamp_file(self.file(id), id)
        return True

    def file_ids(self) -> set[BlobId]:
        """The blobs that are kept as files."""
        names = os.listdir(self.folder) if self.folder.is_dir() else []
        tops = [name for name in names if len(name) == 2]
        return {top + name for top in tops for name in os.listdir(f"{self.folder}/{top}")}

    def beneath(self, ids: Sequence[BlobId]) -> set[BlobId]:
        """The bases and parts without which these can't be read."""
        whole: set[BlobId] = set()
        with suppress(sqlite3.Error):
            for at in range(0, len(ids), _AT_ONCE):
                rows = self._select("id, substr(record, 57, 32)", ids[at : at + _AT_ONCE])
                whole.update(id.hex() for id, base in rows if base == _NO_BASE)
        found: set[BlobId] = set()
        pending = list(set(ids) - whole)
        while pending:
            if packed := self.packed(pending.pop()):
                pending += (new := {*filter(None, [packed.base]), *packed.parts()} - found)
                found |= new
        return found

    def rebase(self, id: BlobId, base: BlobId | None) -> None:
        """Packs a blob anew: against one that lies beneath it already, or whole."""
        packed, data = self.need(id), self.get(id)
        frame = compress_against(data, self.get(base)) if base else zstandard.compress(data)
        under = bytes.fromhex(base) if base else _NO_BASE
        record = _HEADER.pack(packed.salt, packed.digest, len(data), under, packed.number) + frame
        with self._writing(), self._lock, unchanged_blobs.own_write(self.pack):
            database, key = self._connect_to_write(), bytes.fromhex(id)
            database.execute("PRAGMA secure_delete = ON")
            # A reader looks for the row first, so a file never becomes one.
            if len(record) > SMALL or self._row(id) is None:
                with self._temporary() as file:
                    file.write(record)
                    self._name(file, id, os.replace)
                self.sync()
                with disk.transaction(database):
                    database.execute("DELETE FROM blobs WHERE id = ?", (key,))
            else:
                with disk.transaction(database):
                    database.execute("UPDATE blobs SET record = ? WHERE id = ?", (record, key))

    def packed(self, id: BlobId) -> Packed | None:
        if not is_id(id):
            return None
        try:
            if (record := self._row(id)) is not None:
                return _parse(record)
            with self.file(id).open("rb") as file:
                packed = _parse(head := file.read(_HEADER.size))
                if packed.base:  # `rebase` may replace the file before it is opened again
                    return _parse(head + file.read(2 * MAX_DELTA))
                return packed._replace(open=lambda: self._frame(id))
        except FileNotFoundError:
            return None
        except (sqlite3.Error, struct.error, TypeError, UnicodeDecodeError) as error:
            raise Altered(f"blob {id[:12]} can't be read: {error}") from None

    def get_many(self, ids: Sequence[BlobId]) -> list[bytes]:
        found: dict[BlobId, bytes] = {}
        unpack = zstandard.ZstdDecompressor().decompress
        # Only the usual case is taken here. `get` deals with the rest, and names any fault.
        with suppress(sqlite3.Error, zstandard.ZstdError, struct.error, TypeError, ValueError):
            for (record,) in self._select("record", ids):
                salt, _, size, base, _ = _HEADER.unpack_from(record)
                frame = record[_HEADER.size :]
                if base == _NO_BASE and zstandard.frame_content_size(frame) == size <= CHUNK:
                    data = unpack(frame)
                    found[blob_id(salt, sha256(data).digest())] = data
        return [found[id] if id in found else self.get(id) for id in ids]

    def sha256_many(self, ids: Sequence[BlobId]) -> list[str]:
        found: dict[BlobId, str] = {}
        # As in `get_many`, `sha256` deals with the rest.
        with suppress(sqlite3.Error, struct.error, TypeError, ValueError):
            rows = self._select(f"id, substr(record, 1, {_HEADER.size})", ids)
            found = {id.hex(): _HEADER.unpack(header)[1].hex() for id, header in rows}
        return [found.get(id) or self.sha256(id) for id in ids]

    def file(self, id: BlobId) -> Path:
        return self.folder / id[:2] / id[2:]

    def sync(self) -> None:
        with self._lock, self._writing():
            if self._unsynced:
                self._write_rows()
                self._unsynced, self._unsynced_size = {}, 0
            while self._unsynced_folders:
                disk.sync(self._unsynced_folders.pop())

    def attach(self, on_failure: Callable[[FirsthandError], None]) -> None:
        """A run must stop if a blob can't be stored, whichever of its parts put it."""
        self._writers.append(on_failure)

    def detach(self, on_failure: Callable[[FirsthandError], None]) -> None:
        self._writers.remove(on_failure)
        if not self._writers:
            self.close()

    def close(self) -> None:
        """It opens again when next used."""
        with self._lock:
            with suppress(FirsthandError):
                self.sync()
            self._unsynced, self._unsynced_size = {}, 0
            self._parts.clear()
            self.pins.release()
            if self._database:
                with unchanged_blobs.own_write(self.pack):  # the last to close folds the log in
                    self._database.close()
            self._database, self._writable = None, False

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            failure = disk.write_failure(self.folder, error)
            for on_failure in self._writers[:]:
                on_failure(failure)
            raise failure from error

    def _salt(self, digest: bytes) -> bytes:
        return hmac.digest(self._salt_key(), digest, "sha256")[:16]

    def _id(self, digest: bytes) -> BlobId:
        return blob_id(self._salt(digest), digest)

    def _claim(self, id: BlobId) -> bytes | bool:
        """Pins it. If it is there, returns its row, or else True for a file."""
        with self._lock:
            self.pins.add(id)
            self._connect_to_write()
            if (row := self._row(id)) is not None:
                return row or True
            if not os.access(f"{self.folder}/{id[:2]}/{id[2:]}", os.F_OK):
                return False
            # Another run may have named the file and not yet synced the name.
            self._unsynced_folders |= {self.file(id).parent, self.folder}
            return True

    def _claim_sound(self, id: BlobId, data: bytes | None = None) -> bool:
        """The content is at hand, so a damaged record is replaced and not relied on."""
        if not (row := self._claim(id)):
            return False
        if id in self._unsynced or self._plainly_holds(row, id, data) or self.is_sound(id):
            return True
        with self._lock, unchanged_blobs.own_write(self.pack):
            self._mended.add(id)
            database = self._connect_to_write()
            with disk.transaction(database):
                database.execute("DELETE FROM blobs WHERE id = ?", (bytes.fromhex(id),))
            self.file(id).unlink(missing_ok=True)
        return False

    def _plainly_holds(self, row: object, id: BlobId, data: bytes | None) -> bool:
        """Quicker than `is_sound`, for a row with no base."""
        if not isinstance(row, bytes) or data is None:
            return False
        with self._lock, suppress(struct.error, zstandard.ZstdError):
            salt, digest, *rest, number = _HEADER.unpack_from(row)
            frame = row[_HEADER.size :]
            return (
                (blob_id(salt, digest), *rest, number) == (id, len(data), _NO_BASE, 0)
                and zstandard.frame_content_size(frame) == len(data)
                and self._decompressor.decompress(frame, allow_extra_data=False) == data
            )
        return False

    def _absent(self, id: BlobId) -> FirsthandError:
        if is_id(id):
            unchanged_blobs.spoil(self.pack, self.file(id))
        return super()._absent(id)

    def _damaged(self, id: BlobId) -> FirsthandError:
        unchanged_blobs.spoil(self.pack, self.file(id))
        return super()._damaged(id)

    def _row(self, id: BlobId) -> bytes | None:
        with self._lock:
            if id in self._unsynced:
                return self._unsynced[id]
            rows = self._select("record", [id])
            return rows[0][0] if rows else None

    def _select(self, columns: str, ids: Sequence[BlobId]) -> list[Any]:
        query = f"SELECT {columns} FROM blobs WHERE id IN ({','.join('?' * len(ids))})"
        with self._lock:
            if not self._database and self.pack.exists():
                self._database = disk.connect_to_read(self.pack)
            pack = self._database
            return pack.execute(query, [*map(bytes.fromhex, ids)]).fetchall() if pack else []

    def _connect_to_write(self) -> sqlite3.Connection:
        if not (self._database and self._writable):
            if self._database:
                self._database.close()
            if not self.pack.exists():
                disk.create_database(disk.make_folder(self.folder) / self.pack.name, _SCHEMA)
            self._database, self._writable = disk.connect_to_write(self.pack, 10), True
        return self._database

    def _record(self, salt: bytes, digest: bytes, data: bytes, like: BlobId | None) -> bytes:
        if like and _LEAST_BASE <= len(data) <= MAX_DELTA:
            change = self._change(data, like)
            self._recent.add(blob_id(salt, digest), data, like)
            if change:
                base, number, frame = change
                return _HEADER.pack(salt, digest, len(data), bytes.fromhex(base), number) + frame
        if len(data) > SMALL:
            frame = zstandard.compress(data, 1)
        else:
            with self._lock:
                frame = self._compressor.compress(data)
        return _HEADER.pack(salt, digest, len(data), _NO_BASE, 0) + frame

    def _change(self, data: bytes, like: BlobId) -> tuple[BlobId, int, bytes] | None:
        """The base, number and frame by which the data would follow `like`, if that is worth it."""
        with suppress(Altered):  # a damaged base must not cost the new blob
            if not self._claim(like) or self.need(like).number == IN_PARTS:
                return None
            base, number = self.next_in_series(like)
            largest = IN_ROWS if len(data) <= IN_ROWS else min(4 * len(data), MAX_DELTA)
            if _LEAST_BASE <= self.size(base) <= largest and (base == like or self._claim(base)):
                content = self._recent.get(base) or b"".join(self._content(base, self.need(base)))
                frame = compress_against(data, content)
                return (base, number, frame) if len(frame) <= len(data) * 3 // 4 else None
        return None

    def _add(self, id: BlobId, record: bytes) -> None:
        if len(record) > SMALL:
            self.sync()  # its base first
            self._write_file(id, record)
            return
        with self._lock:
            self._unsynced.setdefault(id, record)
            self._unsynced_size += len(record) + 200
            if self._unsynced_size > _MAX_UNSYNCED:
                self.sync()

    def _write_rows(self) -> None:
        database = self._connect_to_write()
        # A row would hide the file that another run has made of it since, and may have built on.
        rows = (
            (bytes.fromhex(id), record)
            for id, record in self._unsynced.items()
            if record.startswith(_NO_BASE, 56) or not self.file(id).exists()
        )
        # Wait for the pack about as long as files would take.
        database.execute(f"PRAGMA busy_timeout = {min(500 + len(self._unsynced), 10_000)}")
        try:
            with unchanged_blobs.own_write(self.pack), disk.transaction(database):
                database.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?)", rows)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            # Another process holds the pack, perhaps stopped by Ctrl-Z. Files need no lock.
            for id, record in self._unsynced.items():
                self._write_file(id, record)

    def _write_file(self, id: BlobId, record: bytes) -> None:
        with self._temporary() as file:
            file.write(record)
            self._name(file, id)

    def _put_parts(self, pieces: Iterator[bytes], like: BlobId) -> Stored:
        before: list[BlobId] = []
        with self._writing(), suppress(Altered):
            before = self.need(like).parts() or [like]
        hasher, size, parts = sha256(), 0, list[BlobId]()
        for part in _in_parts(pieces):
            hasher.update(part)
            size += len(part)
            if (id := self._id(digest := sha256(part).digest())) not in self._parts:
                self._put(part, digest, before[len(parts)] if len(parts) < len(before) else None)
                self._parts.add(id)
            parts.append(id)
        self._parts -= set(before) - set(parts)
        id = self._id(digest := hasher.digest())
        with self._writing():
            if not self._claim_sound(id):
                self.sync()  # its parts first
                header = _HEADER.pack(self._salt(digest), digest, size, _NO_BASE, IN_PARTS)
                self._write_file(id, header + bytes.fromhex("".join(parts)))
        return Stored(id, digest.hex(), size)

    def _put_stream(self, pieces: Iterable[bytes]) -> Stored:
        hasher, size = sha256(), 0
        compressor = zstandard.ZstdCompressor(level=1).compressobj()
        with self._temporary() as file:
            file.seek(_HEADER.size)
            for piece in pieces:  # an error in reading is the caller's, not the store's
                hasher.update(piece)
                size += len(piece)
                with self._writing():
                    file.write(compressor.compress(piece))
            salt = self._salt(hasher.digest())
            id = blob_id(salt, hasher.digest())
            with self._writing():
                file.write(compressor.flush())
                file.seek(0)
                file.write(_HEADER.pack(salt, hasher.digest(), size, _NO_BASE, 0))
                if not self._claim_sound(id):
                    self._name(file, id)
        return Stored(id, hasher.hexdigest(), size)

    @contextmanager
    def _temporary(self) -> Iterator[IO[bytes]]:
        with self._writing():
            with self._lock:
                path = self.pins.temporary()
            os.close(disk.create(path))
            file = path.open("wb")
        try:
            yield file
        finally:
            with suppress(OSError):
                file.close()
            path.unlink(missing_ok=True)

    def _name(
        self, file: IO[bytes], id: BlobId, name: Callable[[str, Path], None] = os.link
    ) -> None:
        file.flush()
        unchanged_blobs.stamp_file(file.fileno(), id)
        os.fsync(file.fileno())
        folder = disk.make_folder(self.file(id).parent)
        with suppress(FileExistsError):  # the first record stays, so bases can't form a loop
            name(file.name, self.file(id))
        with self._lock:
            self._unsynced_folders |= {folder, self.folder}

    def _frame(self, id: BlobId) -> IO[bytes]:
        file = self.file(id).open("rb")
        file.seek(_HEADER.size)
        return file


def _parse(record: bytes) -> Packed:
    salt, digest, size, base, number = _HEADER.unpack_from(record)
    under = None if base == _NO_BASE else base.hex()
    return Packed(salt, digest, size, under, number, lambda: io.BytesIO(record[_HEADER.size :]))


def _in_parts(pieces: Iterable[bytes]) -> Iterator[bytes]:
    held: list[bytes] = []
    size = 0
    for piece in pieces:
        held.append(piece)
        size += len(piece)
        while size >= PART:
            whole = b"".join(held)
            held, size = [whole[PART:]], size - PART
            yield whole[:PART]
    if size:
        yield b"".join(held)
