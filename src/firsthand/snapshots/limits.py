"""How much the store keeps, and for how long."""

import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from firsthand.errors import FirsthandError
from firsthand.ledger import disk

FILE = "limits.json"
_STAMP = "limits.checked"
# With no budget set, a run that ends with the store past this says so. Nothing is removed.
ADVISED_BUDGET = 10 << 30


class Limits(msgspec.Struct, kw_only=True, omit_defaults=True):
    budget: int = 0  # bytes; 0 for none
    retention: float = 0  # seconds; 0 for ever
    file_limit: int = 100 << 20  # bytes; a larger file that a run makes is kept as a hash only


def load(store: Path) -> Limits:
    try:
        limits = msgspec.json.decode((store / FILE).read_bytes(), type=Limits)
        if min(limits.budget, limits.retention, limits.file_limit) < 0:
            raise ValueError("a limit is below zero")
    except FileNotFoundError:
        return Limits()
    except (msgspec.MsgspecError, ValueError) as error:
        raise FirsthandError(
            f"{store / FILE} is damaged: {error}",
            "Remove it, and set the limits again with `firsthand gc --save`.",
        ) from None
    return limits


def save(store: Path, limits: Limits) -> None:
    store.mkdir(mode=0o700, parents=True, exist_ok=True)
    disk.write(store / FILE, msgspec.json.encode(limits))
    (store / _STAMP).unlink(missing_ok=True)


def size(store: Path) -> int:
    """The bytes that the evidence takes. A live run's own folders are not counted."""
    total = 0
    for top in ("runs", "blobs", "scans"):
        for folder, _, names in os.walk(store / top):
            for name in names:
                with suppress(FileNotFoundError):
                    total += os.lstat(f"{folder}/{name}").st_size
    return total


def due(store: Path) -> bool:
    """True once an hour: measuring a large store is too slow for the end of every run."""
    stamp = store / _STAMP
    with suppress(OSError):
        if not stamp.exists() or not 0 <= time.time() - stamp.stat().st_mtime < 3600:
            stamp.touch()
            return True
    return False
