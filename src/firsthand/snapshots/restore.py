"""Writes a snapshot's files to a new folder."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from firsthand.errors import FirsthandError
from firsthand.quantities import format_size
from firsthand.snapshots import contents, trees
from firsthand.snapshots.history import History
from firsthand.snapshots.trees import Difference, Entry
from firsthand.snapshots.writing import Outcome, carry_out


def restore_to(
    history: History, step: int | None, folder: str, target: Path, paths: Sequence[str] = ()
) -> Outcome:
    """Writes one of a snapshot's folders, or some paths from it, to a new or empty folder.

    Files get their recorded times, so that `make` and caches see what the run saw.
    """
    root = history.root(history.snapshot(step), folder)
    if os.open not in os.supports_dir_fd:
        raise FirsthandError(
            "files can't be restored safely on this system", "Use Linux or macOS, or `diff`."
        )
    if os.path.lexists(target) and (not target.is_dir() or any(target.iterdir())):
        raise FirsthandError(
            f"{target} exists, and is not an empty folder",
            "Name a new folder. Without --to, the workspace itself is restored.",
        )
    if missing := [path for path in paths if not history.find(root, path)]:
        raise FirsthandError(
            f"{missing[0]} is not in that snapshot",
            "`firsthand diff RUN --json` lists the files that changed.",
        )
    steps = list(chosen(trees.compare(None, root, history.listing), paths))
    target.mkdir(parents=True, exist_ok=True)
    blobs = history.reader.blobs
    needed = sum(contents.room(blobs, after) for _, _, after in steps if after and not after.state)
    disk = os.statvfs(target)
    if disk.f_blocks and needed > disk.f_bavail * disk.f_frsize:
        raise FirsthandError(
            f"the files take {format_size(needed)}, more than is free at {target}",
            "Name a folder on another disk, or only some paths.",
        )
    return carry_out(history, steps, str(target))


def chosen(
    differences: Iterable[Difference[Entry]], paths: Sequence[str]
) -> Iterator[Difference[Entry]]:
    """Those at or below the paths, and the new folders that lead there. No paths means all."""
    for difference in differences:
        path, before, after = difference
        leads = after and after.folder and not (before and before.folder)
        if not paths or any(
            trees.below(path, named) is not None or (leads and trees.below(named, path))
            for named in paths
        ):
            yield difference
