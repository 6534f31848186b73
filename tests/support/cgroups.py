"""Cgroups of version 2, for tests that run as root."""

import contextlib
import os
from pathlib import Path


def of(pid):
    """The folder of a process's cgroup."""
    lines = Path(f"/proc/{pid}/cgroup").read_text().splitlines()
    own = next(line[3:] for line in lines if line.startswith("0::"))
    mounts = Path("/proc/self/mountinfo").read_text().splitlines()
    top, point = next(line.split()[3:5] for line in mounts if " - cgroup2 " in line)
    return os.path.normpath(os.path.join(point, os.path.relpath(own, top)))


class Cgroup:
    def __init__(self, parent):
        self.path = f"{parent}/firsthand-test-{os.urandom(6).hex()}"
        os.mkdir(self.path)

    def take(self, pid):
        Path(self.path, "cgroup.procs").write_text(str(pid))

    def remove(self):
        for folder, _, _ in os.walk(self.path, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(folder)
