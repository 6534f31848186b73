"""How far a consumer has got in each run."""

import os
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from firsthand.errors import FirsthandError
from firsthand.ledger import disk

# The last seq that it has; for a webhook, the findings that it has; or all there will ever be.
Place = Annotated[int, msgspec.Meta(ge=-1, lt=1 << 62)] | list[str] | Literal["end"]
Places = dict[str, Place]

_NO_LINK = getattr(os, "O_NOFOLLOW", 0)


def parse(data: bytes | str, source: str) -> Places:
    try:
        return msgspec.json.decode(data, type=Places)
    except (msgspec.DecodeError, UnicodeError):
        raise FirsthandError(
            f"{source} is not a cursor", 'A cursor reads {"RUN": LAST_SEQ, "RUN": "end"}.'
        ) from None


class Cursor:
    """Without a file it lasts as long as the process. With one, it belongs to one process."""

    def __init__(self, path: Path | None = None, places: Places | None = None) -> None:
        self._path, self.places = path, places or {}
        if path is None:
            return
        try:
            self._lock = os.open(f"{path}.lock", os.O_RDWR | os.O_CREAT | _NO_LINK, 0o600)
            if not disk.lock(self._lock, wait=False):
                raise FirsthandError(
                    f"another stream is using the cursor {path}", "Give each its own --cursor."
                )
            kept = path.read_bytes() if path.exists() else b""
        except OSError as error:
            raise _unusable(path, error) from None
        if kept.strip():
            self.places = parse(kept.removeprefix(b"\xef\xbb\xbf"), str(path))

    def move(self, run: str, place: Place) -> None:
        """Called only after delivery, so that a crash repeats records and never skips any."""
        self.places[run] = place
        if self._path is None:
            return
        try:
            disk.write(self._path, msgspec.json.encode(self.places) + b"\n", durable=True)
        except OSError as error:
            raise _unusable(self._path, error) from None


def _unusable(path: Path, error: OSError) -> FirsthandError:
    return FirsthandError(
        f"can't keep the cursor {path}: {error.strerror}",
        "Give --cursor a file in a folder that exists, has space and is yours to write.",
    )
