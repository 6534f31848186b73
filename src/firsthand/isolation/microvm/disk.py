"""The guest's disk, which has the system's writable layer. The host never reads what is on it."""

import os
import subprocess
from pathlib import Path

from firsthand import text
from firsthand.errors import FirsthandError
from firsthand.isolation import bubblewrap

SIZE = 64 << 30  # it takes only the space that is used


def maker(workspace: str) -> str:
    search = {**os.environ, "PATH": f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin"}
    if found := bubblewrap.on_host("mke2fs", search, workspace):
        return found
    raise FirsthandError(
        "mke2fs is not installed, and the microVM's disk is made with it",
        "Install the package e2fsprogs. Nothing was run.",
    )


def provide(folder: Path, lasts: bool, system: str, workspace: str) -> Path:
    """One that `lasts` is used again, but only over the same `system`."""
    disk, note = folder / "disk", folder / "system"
    if disk.exists():
        if (before := os.fsdecode(note.read_bytes())) != system:
            raise FirsthandError(
                f"the sandbox {folder.name} was made over another system: {before or 'the host'}",
                f"Give the same --image or --rootfs, use another name, or dispose of it with "
                f"`firsthand sandbox rm {folder.name}`. Nothing was run.",
            )
        return disk
    fresh = folder / "new-disk"
    with fresh.open("wb") as file:
        file.truncate(SIZE)
    features = "sparse_super2,^resize_inode" + ",^has_journal" * (not lasts)
    options = ["-q", "-t", "ext4", "-m", "0", "-O", features]
    options += ["-E", "nodiscard,lazy_itable_init=1,lazy_journal_init=1,num_backup_sb=0"]
    made = subprocess.run([maker(workspace), *options, fresh], env={}, capture_output=True)
    if made.returncode:
        said = text.printable(text.from_bytes(made.stderr).strip())
        raise FirsthandError(f"can't make the microVM's disk: {said}", "Nothing was run.")
    note.write_bytes(os.fsencode(system))
    return fresh.rename(disk)
