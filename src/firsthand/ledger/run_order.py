"""The order in which a store's runs were made. The time of day can't tell it: clocks get set back.

The file has an id a line, and is only ever appended to, so recorders need no lock for it.
"""

import os
from pathlib import Path

from firsthand.ledger import disk


def append(path: Path, run_id: str) -> None:
    with open(disk.open_lock(path), "wb", buffering=0) as file:
        # The line break comes first, so that a line cut short by a crash spoils no other.
        file.write(f"\n{run_id}".encode())
        os.fsync(file)


def ranks(path: Path) -> dict[str, int]:
    """From 1, for the oldest."""
    try:
        ids = path.read_text("ascii", "replace").split()
    except FileNotFoundError:
        return {}
    return {run_id: rank for rank, run_id in enumerate(ids, 1)}
