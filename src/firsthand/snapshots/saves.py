"""Hears of files being saved, through inotify, so that the user's can be kept before the run gets
to them."""

import ctypes
import os
import select
import struct
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from firsthand import text
from firsthand.snapshots import trees

LARGEST = 8 << 20  # bytes of a file that someone may be editing
_CLOSE_WRITE, _MOVED_TO, _CREATE = 0x8, 0x80, 0x100
_ONLY_FOLDER, _NO_FOLLOW, _IS_FOLDER = 0x1000000, 0x2000000, 0x40000000
_MASK = _CLOSE_WRITE | _MOVED_TO | _CREATE | _ONLY_FOLDER | _NO_FOLLOW
_EVENT = struct.Struct("iIII")  # watch, mask, cookie, length of the name
_UNEDITED = {".git", "node_modules", "__pycache__", ".venv", "site-packages", "target", ".cache"}
_GATHER_MS = 30  # an editor saves in several calls, and the sensor tells of the run's meanwhile


class Saves:
    """It takes at most a quarter of the user's watches, for the folders nearest the top."""

    def __init__(self, stop: int, unwatched: set[str]) -> None:
        """It ends once the descriptor `stop` is readable."""
        self._libc = ctypes.CDLL(None, use_errno=True)
        with open("/proc/sys/fs/inotify/max_user_watches") as limit:
            self._most = int(limit.read()) // 4
        self._file = self._libc.inotify_init1(os.O_CLOEXEC | os.O_NONBLOCK)
        if self._file < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self._watched: dict[int, tuple[str, str]] = {}  # a top folder, and the path from it
        self._unwatched = unwatched
        self._stop, self._either = select.poll(), select.poll()
        self._stop.register(stop, select.POLLIN)
        for descriptor in (stop, self._file):
            self._either.register(descriptor, select.POLLIN)

    def close(self) -> None:
        os.close(self._file)

    def watch(self, top: str, path: str = "") -> None:
        """A folder and those below it, unless `top` ends with a slash."""
        pending = deque([path])
        while pending and len(self._watched) < self._most and not self._stop.poll(0):
            host = os.path.join(top, path := pending.popleft()).rstrip("/") or "/"
            if host in self._unwatched or os.path.basename(path) in _UNEDITED:
                continue
            if (watch := self._libc.inotify_add_watch(self._file, os.fsencode(host), _MASK)) < 0:
                continue
            self._watched[watch] = top, path
            with suppress(OSError), os.scandir(host) as entries:
                inner = (each.name for each in entries if each.is_dir(follow_symlinks=False))
                pending += [trees.join(path, name) for name in inner if not top.endswith("/")]

    def __iter__(self) -> Iterator[dict[str, set[str]]]:
        """By top folder, the paths from it of files that were just written, by anyone."""
        while self._either.poll() and not self._stop.poll(_GATHER_MS):
            saved: dict[str, set[str]] = {}
            for top, path, mask in self._events():
                if mask & _IS_FOLDER and not top.endswith("/"):
                    self.watch(top, path)
                elif not mask & (_CREATE | _IS_FOLDER):
                    saved.setdefault(top, set()).add(text.from_os(path))
            yield saved

    def _events(self) -> Iterator[tuple[str, str, int]]:
        data, at = os.read(self._file, 1 << 20), 0
        while at < len(data):
            watch, mask, _, length = _EVENT.unpack_from(data, at)
            name = data[at + _EVENT.size : at + _EVENT.size + length].rstrip(b"\0")
            at += _EVENT.size + length
            if not name:  # the folder is gone, or the queue overflowed
                self._watched.pop(watch, None)
            elif watch in self._watched:
                top, path = self._watched[watch]
                yield top, trees.join(path, os.fsdecode(name)), mask


def is_small(top: str, path: str) -> bool:
    try:
        return os.lstat(os.path.join(top, text.to_os(path))).st_size <= LARGEST
    except OSError:
        return False
