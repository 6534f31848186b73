"""What the guest's kernel starts with: our programs, its modules, and the settings for this run."""

import os
import posixpath
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from firsthand.isolation.microvm import ids
from firsthand.isolation.microvm.kernel import Kernel
from firsthand.sensors import programs

MACHINE = f"{ids.PROGRAMS}/machine"


class Entry(NamedTuple):
    mode: int
    content: bytes = b""  # of a link, its target


FOLDER = Entry(stat.S_IFDIR | 0o755)


def file(content: bytes | str, mode: int = 0o644) -> Entry:
    return Entry(stat.S_IFREG | mode, os.fsencode(content))


def program(name: str, mode: int = 0o755) -> Entry:
    return file(programs.find(name).read_bytes(), mode)


def link(target: str) -> Entry:
    return Entry(stat.S_IFLNK | 0o777, os.fsencode(target))


def write(
    target: Path, kernel: Kernel, settings: Iterable[tuple[str, object]], patch: dict[str, Entry]
) -> None:
    """`patch` is laid over the system, and belongs to the workload's root."""
    own = {f"{ids.PROGRAMS}/{name}": program(name) for name in ("machine", "supervisor", "helper")}
    own |= {"/init": link(MACHINE), "/sbin/modprobe": link(MACHINE), "/sys/fs": FOLDER}
    own |= {f"/modules/{each.name}": file(each.read_bytes()) for each in kernel.modules.iterdir()}
    own["/settings"] = file("".join(f"{key}={value}\0" for key, value in settings))
    entries = own | {f"/patch{path}": entry for path, entry in patch.items()}
    for path in list(entries):
        while (path := posixpath.dirname(path)) != "/":
            entries.setdefault(path, FOLDER)
    with target.open("wb") as archive:
        listed = [*sorted(entries.items()), ("/TRAILER!!!", Entry(0))]
        for number, (path, (mode, content)) in enumerate(listed, 1):
            name, owner = os.fsencode(path[1:]) + b"\0", ids.ROOT * path.startswith("/patch")
            fields = number, mode, owner, owner, 1, 0, len(content), 0, 0, 0, 0, len(name), 0
            for part in (b"070701" + b"%08x" * 13 % fields + name, content):  # cpio's "newc"
                archive.write(part + bytes(-len(part) % 4))
