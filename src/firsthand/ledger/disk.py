"""What the store asks of a file system: privacy, durability, locks, and SQLite set up for them."""

import errno
import os
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from firsthand.errors import FirsthandError
from firsthand.quantities import format_size

if sys.platform != "win32":
    import fcntl

BINARY: int = getattr(os, "O_BINARY", 0)


def make_folder(path: Path) -> Path:
    """Unlike `mkdir(parents=True)`, makes every new level private."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(0o700, exist_ok=True)
    return path


def sync(path: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def temporary_name(path: Path) -> Path:
    return path.with_name(f".{os.urandom(8).hex()}.tmp")


def create(path: Path) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | BINARY, 0o600)


@contextmanager
def _temporary(beside: Path) -> Iterator[Path]:
    os.close(create(temporary := temporary_name(beside)))
    try:
        yield temporary
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A new private file, which takes the place of `path` only if all goes well."""
    with _temporary(path) as temporary:
        yield temporary
        temporary.replace(path)


def write(path: Path, content: bytes, *, durable: bool = False) -> None:
    """Replaces the file whole, or not at all."""
    with replacing(path) as temporary:
        temporary.write_bytes(content)
        if durable:
            sync(temporary)


@contextmanager
def _creating(path: Path) -> Iterator[Path]:
    """Of several processes that race to make a file, one wins, and none sees it half written."""
    with _temporary(path) as temporary:
        yield temporary
        sync(temporary)
        with suppress(FileExistsError):
            os.link(temporary, path)


def create_once(path: Path, content: bytes) -> None:
    with _creating(make_folder(path.parent) / path.name) as temporary:
        temporary.write_bytes(content)
    sync(path.parent)


def remove_tree(top: Path) -> None:
    """Follows no link, and copes with what a workload may leave: closed folders, at any depth."""
    if top.is_symlink() or not top.is_dir():
        return
    top.chmod(0o700)
    folders = [top]
    while folders:
        folder = folders.pop()
        for entry in list(os.scandir(folder)):
            if not entry.is_dir(follow_symlinks=False):
                os.unlink(entry)
                continue
            # Each folder moves to the top before it is entered, so no path grows long.
            os.chmod(entry, 0o700)
            folders.append(Path(entry).rename(temporary_name(top / "folder")))
        if folder != top:
            folder.rmdir()
    top.rmdir()


def open_lock(path: Path) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND | BINARY, 0o600)


def lock(descriptor: int, *, shared: bool = False, wait: bool = True) -> bool:
    """The kernel drops the lock when its holder dies. Nothing records on Windows, so none locks."""
    if sys.platform != "win32":
        try:
            mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
            fcntl.flock(descriptor, mode if wait else mode | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def unlock(descriptor: int) -> None:
    if sys.platform != "win32":
        fcntl.flock(descriptor, fcntl.LOCK_UN)


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    with open(open_lock(path), "wb") as file:
        yield lock(file.fileno(), shared=shared, wait=wait)


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return not lock(file.fileno(), shared=True, wait=False)
    except FileNotFoundError:
        return False


def connect_to_write(path: Path, timeout: float) -> sqlite3.Connection:
    """With a write-ahead log, no reader can hold the writer up."""
    database = _connect(path, "mode=rw", timeout)
    database.execute("PRAGMA synchronous = FULL")
    return database


def create_database(path: Path, schema: str) -> None:
    with _creating(path) as temporary, closing(_connect(temporary, "mode=rw", 0)) as database:
        database.executescript(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;"
            f"{schema}; PRAGMA journal_mode = WAL"
        )


def connect_to_read(path: Path) -> sqlite3.Connection:
    try:
        return _probed(_connect(path, "mode=ro", 10))
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
            raise
        # SQLite can't make its shared-memory file on a full or read-only disk. With no log to
        # replay it needs none; with one, it keeps that memory to itself if told that it is alone.
        try:
            has_log = os.stat(f"{path}-wal").st_size > 0
        except OSError:
            has_log = False
        if not has_log:
            return _probed(_connect(path, "mode=ro&immutable=1", 0))
        database = _connect(path, "mode=ro&vfs=unix-none", 0)
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        return _probed(database)


def _connect(path: Path, options: str, timeout: float) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{path.absolute().as_uri()}?{options}",
        timeout,
        isolation_level=None,
        check_same_thread=False,
        uri=True,
    )


def _probed(database: sqlite3.Connection) -> sqlite3.Connection:
    try:
        database.execute("SELECT count(*) FROM sqlite_master").fetchall()
    except sqlite3.Error:
        database.close()
        raise
    return database


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield


def require_room(folder: Path, size: int) -> None:
    """For what comes from elsewhere, which must not be able to fill the disk."""
    if size > shutil.disk_usage(folder).free / 2:
        raise FirsthandError(
            f"it takes {format_size(size)}, over half of the free space in {folder}",
            "Free some space, or move the store with FIRSTHAND_HOME.",
        )


def write_failure(place: Path, error: Exception) -> FirsthandError:
    full = getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT) or "is full" in str(error)
    if full:
        return FirsthandError(
            f"the disk that holds {place} is full",
            "Free some space (`firsthand gc` may help), or move the store with FIRSTHAND_HOME.",
        )
    return FirsthandError(
        f"can't write to {place}: {getattr(error, 'strerror', None) or error}",
        "Check that its disk has space and that you may write there,\n"
        "or move the store with FIRSTHAND_HOME.",
    )
