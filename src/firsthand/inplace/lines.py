"""The three-way merge of a text file's lines, as git does it."""

import tempfile
from pathlib import Path

from firsthand import host_git


def merge(base: bytes, mine: bytes, goal: bytes) -> bytes | None:
    """None if both changed the same or neighbouring lines, or it is not text."""
    git = host_git.find("Install it: it merges a file that was changed on both sides.")
    with tempfile.TemporaryDirectory(prefix="firsthand-merge-") as name:
        folder = Path(name)
        for side, data in {"mine": mine, "base": base, "goal": goal}.items():
            (folder / side).write_bytes(data)
        command = [git, "merge-file", "--stdout", "mine", "base", "goal"]
        done = host_git.run(command, folder / "none", folder)
    return None if done.returncode else done.stdout
