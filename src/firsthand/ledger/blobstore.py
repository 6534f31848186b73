"""The blobs of a store, which all its runs share.

Small ones are rows of one SQLite file, so that any number take one sync. Large ones are files,
synced before they get their name. Either way a record is a header and one zstd frame.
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
from pathlib import Path
from typing import IO, Any

import zstandard

from firsthand.errors import FirsthandError
from firsthand.ledger import disk, unchanged_blobs
from firsthand.ledger.blobs import (
    CHUNK,
    MAX_DELTA,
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
        self._compressor = zstandard.ZstdCompressor()
        self._mended: set[BlobId] = set()  # whose damaged records were deleted

    def put(self, data: bytes, like: BlobId | None = None) -> BlobId:
        digest = sha256(data).digest()
        salt = self._salt(digest)
        id = blob_id(salt, digest)
        with self._writing():
            if not self._claim_sound(id):
                # With no base for a mended one, bases can't form a loop.
                like = None if id in self._mended else like
                self._add(id, self._record(salt, digest, data, like))
        return id

    def put_pieces(self, read: Callable[[], Iterator[bytes]], keep: bool = True) -> Stored:
        """For content of any size, which is read twice if it is long and new.

        With `keep` off, it only names the content.
        """
        pieces = read()
        first, second = next(pieces, b""), next(pieces, b"")
        if not second:
            digest = sha256(first).digest()
            id = self.put(first) if keep else blob_id(self._salt(digest), digest)
            return Stored(id, digest.hex(), len(first))
        hasher, size = sha256(first + second), len(first) + len(second)
        for piece in pieces:
            hasher.update(piece)
            size += len(piece)
        id = blob_id(self._salt(hasher.digest()), hasher.digest())
        with self._writing():
            if not keep or self._claim_sound(id):
                return Stored(id, hasher.hexdigest(), size)
        # The file may have changed since, so it is named by what this second pass reads.
        return self._put_stream(read())

    def has(self, id: BlobId) -> bool:
        """A blob that is there stays there until `close`, with all below it if it is a tree."""
        if is_id(id) and self.folder.is_dir():
            with self._lock, suppress(OSError):  # a store that is read-only is not being collected
                self.pins.add(id)
        return super().has(id)

    def is_sound(self, id: BlobId) -> bool:
        """Reads all of it."""
        try:
            packed = self.need(id)
            for _ in self._unpack(id, packed, self._base_of(packed)):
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

    def packed(self, id: BlobId) -> Packed | None:
        if not is_id(id):
            return None
        try:
            if (record := self._row(id)) is not None:
                return _parse(record, lambda: io.BytesIO(record[_HEADER.size :]))
            with self.file(id).open("rb") as file:
                return _parse(file.read(_HEADER.size), lambda: self._frame(id))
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

    def _claim(self, id: BlobId) -> bool:
        with self._lock:
            self.pins.add(id)
            self._connect_to_write()
            if self._row(id) is not None:
                return True
            if not os.path.exists(f"{self.folder}/{id[:2]}/{id[2:]}"):
                return False
            # Another run may have named the file and not yet synced the name.
            self._unsynced_folders |= {self.file(id).parent, self.folder}
            return True

    def _claim_sound(self, id: BlobId) -> bool:
        """The content is at hand, so a damaged record is replaced and not relied on."""
        if not self._claim(id):
            return False
        if id in self._unsynced or self.is_sound(id):
            return True
        with self._lock, unchanged_blobs.own_write(self.pack):
            self._mended.add(id)
            database = self._connect_to_write()
            with disk.transaction(database):
                database.execute("DELETE FROM blobs WHERE id = ?", (bytes.fromhex(id),))
            self.file(id).unlink(missing_ok=True)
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
        if like and len(data) <= MAX_DELTA and self._claim(like):
            with suppress(Altered):  # a damaged base must not cost the new blob
                base, number = self.next_in_series(like)
                if 8 <= self.size(base) <= MAX_DELTA:
                    frame = compress_against(data, self.get(base))
                    self._recent = (blob_id(salt, digest), data)
                    return (
                        _HEADER.pack(salt, digest, len(data), bytes.fromhex(base), number) + frame
                    )
        if len(data) > SMALL:
            frame = zstandard.ZstdCompressor().compress(data)
        else:
            with self._lock:
                frame = self._compressor.compress(data)
        return _HEADER.pack(salt, digest, len(data), _NO_BASE, 0) + frame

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
        rows = ((bytes.fromhex(id), record) for id, record in self._unsynced.items())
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

    def _name(self, file: IO[bytes], id: BlobId) -> None:
        file.flush()
        unchanged_blobs.stamp_file(file.fileno(), id)
        os.fsync(file.fileno())
        folder = disk.make_folder(self.file(id).parent)
        with suppress(FileExistsError):  # the first record stays, so bases can't form a loop
            os.link(file.name, self.file(id))
        with self._lock:
            self._unsynced_folders |= {folder, self.folder}

    def _frame(self, id: BlobId) -> IO[bytes]:
        file = self.file(id).open("rb")
        file.seek(_HEADER.size)
        return file


def _parse(record: bytes, frame: Callable[[], IO[bytes]]) -> Packed:
    salt, digest, size, base, number = _HEADER.unpack_from(record)
    return Packed(salt, digest, size, None if base == _NO_BASE else base.hex(), number, frame)
