"""The content of the blobs that were last read or built on, so that a series is cheap in order."""

import threading

from firsthand.model.events.base import BlobId

_MOST_BYTES = 24 << 20  # but the newest is kept, whatever its size
_MOST_BLOBS = 1024


class RecentBlobs:
    """Thread-safe. Of blobs that are part of no series, it keeps only the last."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._series: dict[BlobId, bytes] = {}  # the oldest first
        self._size = 0
        self._last: tuple[BlobId, bytes] = ("", b"")

    def get(self, id: BlobId) -> bytes | None:
        last = self._last
        return last[1] if last[0] == id else self._series.get(id)

    def add(self, id: BlobId, data: bytes, follows: BlobId | None) -> None:
        """It takes the place of the one that it follows."""
        with self._lock:
            if not follows:
                self._last = id, data
                return
            self._size -= len(self._series.pop(follows, b"")) + len(self._series.pop(id, b""))
            self._size += len(data)
            while self._series and (self._size > _MOST_BYTES or len(self._series) >= _MOST_BLOBS):
                self._size -= len(self._series.pop(next(iter(self._series))))
            self._series[id] = data
