"""Tells cheaply which blobs are still as firsthand left them, so that the rest can be read again.

A stamp shows a write by anyone else. It can't show a disk's own decay, so each expires.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from firsthand.model.events.base import BlobId

_TRUSTED_SECONDS = 30 * 86400


def stamp_file(file: int | Path, id: BlobId) -> None:
    """A sound blob's file gets a time whose nanoseconds come from its id. Any write spoils it."""
    when = int(time.time()) * 10**9 + _nanoseconds(id)
    with suppress(OSError):
        os.utime(file, ns=(when, when))


def is_stamped(file: Path, id: BlobId) -> bool:
    try:
        seconds, nanoseconds = divmod(file.stat().st_mtime_ns, 10**9)
    except OSError:
        return False
    return nanoseconds == _nanoseconds(id) and _is_recent(seconds)


def era(pack: Path) -> str:
    """A word that stays the same for as long as only firsthand writes the pack."""
    if not (word := _read(pack)):
        word = f"{int(time.time())}-{os.urandom(8).hex()}"
        _write(pack, word)
    return word


@contextmanager
def own_write(pack: Path) -> Iterator[None]:
    """Two processes that race here can only end an era early."""
    word, before = _read(pack), _state(pack)
    yield
    if word and _state(pack) != before:
        _write(pack, word)


def spoil(pack: Path, file: Path) -> None:
    """For a blob that was found damaged, in either place."""
    with suppress(OSError):
        _path(pack).unlink()
    with suppress(OSError):
        os.utime(file, (0, 0))


def _read(pack: Path) -> str:
    with suppress(OSError, ValueError):
        word, _, state = _path(pack).read_text().partition(" ")
        if state == _state(pack) and _is_recent(int(word.partition("-")[0])):
            return word
    return ""


def _write(pack: Path, word: str) -> None:
    with suppress(OSError):
        file = os.open(_path(pack), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with open(file, "w") as stamp:
            stamp.write(f"{word} {_state(pack)}")


def _state(pack: Path) -> str:
    try:
        status = pack.stat()
    except OSError:
        return "absent"
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _path(pack: Path) -> Path:
    return pack.with_suffix(".stamp")


def _nanoseconds(id: BlobId) -> int:
    return int(id[:7], 16)


def _is_recent(seconds: int) -> bool:
    return 0 <= time.time() - seconds < _TRUSTED_SECONDS
