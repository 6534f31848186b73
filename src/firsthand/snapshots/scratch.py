"""What a run's scratch folder may hold that is nowhere else."""

from pathlib import Path

from firsthand.ledger import disk

# The copy of the workspace under --review. It is there, whole, until it is stored or applied.
REVIEW = "review"
# A file that is there until the agent's conversation is back in the user's HOME.
UNRETURNED = "unreturned"
UNAPPLIED = "its --review changes were not all applied"


def of(store: Path, run: str) -> Path:
    return store / "scratch" / run


def why_kept(folder: Path, applied: bool = False) -> str:
    """Empty if the folder can go."""
    if not applied and (folder / REVIEW).is_dir():
        return UNAPPLIED
    if (folder / UNRETURNED).exists():
        return "its conversation is not recovered yet; the next run in its project does that"
    return ""


def drop_review(folder: Path) -> None:
    """By another name, so that what a kill leaves of it can't pass for the run's work."""
    if (folder / REVIEW).is_dir():
        disk.remove_tree((folder / REVIEW).rename(disk.temporary_name(folder / REVIEW)))


def clear(folder: Path) -> None:
    if not why_kept(folder):
        disk.remove_tree(folder)
