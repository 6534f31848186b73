"""What a run's scratch folder may hold that is nowhere else."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from firsthand.ledger import disk
from firsthand.snapshots import litter

# The copy of the workspace under --review. It is there, whole, until it is stored or applied.
REVIEW = "review"
# A file that is there until the agent's conversation is back in the user's HOME.
UNRETURNED = "unreturned"
# A file that is there until the private HOME and /tmp are in the last snapshot.
UNSTORED = "unstored"
UNAPPLIED = "its --review changes were not all applied"


def of(store: Path, run: str) -> Path:
    return store / "scratch" / run


def why_kept(folder: Path, applied: bool = False) -> str:
    """Empty if the folder can go."""
    if not applied and (folder / REVIEW).is_dir():
        return UNAPPLIED
    if (folder / UNRETURNED).exists():
        return "its conversation is not recovered yet; the next run in its project does that"
    if (folder / UNSTORED).exists() and (left := next(_leftovers(folder), "")):
        return f"it was cut short, and has the only copy of {left}"
    return ""


def _leftovers(folder: Path) -> Iterator[str]:
    pending = [(kind, [kind]) for kind in ("home", "tmp")]
    while pending:
        kind, names = pending.pop()
        with suppress(OSError), os.scandir(folder.joinpath(*names)) as entries:
            for entry in entries:
                status = entry.stat(follow_symlinks=False)
                is_temporary = names == ["tmp"] and litter.is_temporary(status.st_mode)
                if is_temporary or litter.is_litter(kind, [*names[1:], entry.name]):
                    continue
                if stat.S_ISDIR(status.st_mode):
                    pending.append((kind, [*names, entry.name]))
                elif stat.S_ISREG(status.st_mode) and status.st_size:
                    yield entry.path


def drop_review(folder: Path) -> None:
    """By another name, so that what a kill leaves of it can't pass for the run's work."""
    if (folder / REVIEW).is_dir():
        disk.remove_tree((folder / REVIEW).rename(disk.temporary_name(folder / REVIEW)))


def clear(folder: Path) -> None:
    if not why_kept(folder):
        disk.remove_tree(folder)
