"""All that is Linux's own on the host's side: confining the monitor, which is the file server too.

It gets namespaces of its own, with no network. Of the host's files it has the system's programs and
libraries, the machine's own files, and at VIEW just what the run may see, with the same mounts as
any other sandbox. So a guest that takes the monitor over gains little.
"""

import os
import re
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from firsthand.errors import FirsthandError
from firsthand.isolation import bubblewrap, lasting
from firsthand.isolation.microvm import ids, system
from firsthand.isolation.plan import Plan
from firsthand.isolation.remask import Remask

VIEW = "/view"
_FOR_PROGRAMS = ("/usr", "/lib", "/lib64", "/etc/ld.so.cache", "/nix/store")


def counter_khz() -> int:
    """The rate of x86's cycle counter, which an emulated guest shares. On a busy host the guest
    would fail to measure it, and then wait for ever for a timer."""
    found = re.search(rb"^bogomips\s*: ([\d.]+)", Path("/proc/cpuinfo").read_bytes(), re.MULTILINE)
    return round(float(found[1]) * 500) if found else 0


class Confinement:
    def __init__(self, plan: Plan, folder: Path) -> None:
        self._plan, self._folder = plan, folder
        self._files = lasting.arrange(plan)
        for mount in self._files.mounts:
            if bubblewrap.is_device(mount):
                raise FirsthandError(
                    f"--mount {mount.path}: a microVM can't be given the host's devices",
                    "Use --isolation namespaces for that. Nothing was run.",
                )

    def wrapper(self, monitor: str, reads: Collection[Path], writes: Collection[Path]) -> list[str]:
        """What goes before the monitor's command. It may use these files too, at their paths."""
        # Whoever is not mapped reads as 65534, and so the host's root is the workload's.
        uid, gid = (ids.USER if own else ids.ROOT for own in (os.getuid(), os.getgid()))
        argv = [bubblewrap.find(os.environ, self._plan.workspace.path), "--unshare-all"]
        argv += ["--unshare-user", "--uid", str(uid), "--gid", str(gid), "--die-with-parent"]
        argv += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]
        argv += ["--dev-bind-try", "/dev/kvm", "/dev/kvm"]
        prefix = Path(monitor).parents[1]
        own = [prefix / name for name in ("bin", "lib", "libexec", "share/qemu")] * (
            prefix != Path("/usr")
        )
        for path in (*_FOR_PROGRAMS, *own, *reads):
            argv += ["--ro-bind-try", str(path), str(path)]
        for path in writes:
            argv += ["--bind", str(path), str(path)]
        shared = filter(system.is_shared, self._files.mounts)
        mounts = bubblewrap.without_sockets(shared, self._plan.sockets)
        mounts = bubblewrap.with_named_files(mounts, self._folder)
        return [
            *argv,
            "--tmpfs",
            VIEW,
            *bubblewrap.mounting(mounts, VIEW).argv,
            "--chdir",
            "/",
            "--",
        ]

    def keep_mounts(self, monitor: int) -> Remask:
        watched = filter(system.is_shared, self._files.watched)
        mounts = [replace(mount, path=VIEW + mount.path) for mount in watched]
        return Remask(monitor, mounts, self._folder / "remask")

    @staticmethod
    def root(monitor: int) -> str:
        """Where the host's files that the run sees are seen from outside."""
        return f"/proc/{monitor}/root{VIEW}"
