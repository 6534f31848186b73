"""Limits on memory, processes and CPU, through cgroups v2 or v1."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from firsthand.errors import FirsthandError

_PERIOD_US = 100_000
FLAGS = {"memory": "--memory", "pids": "--pids", "cpu": "--cpus"}
# The file and the key that count how often a limit was hit, by controller and version.
_HITS = {
    ("memory", 1): ("work/memory.oom_control", "oom_kill"),
    ("memory", 2): ("memory.events", "oom_kill"),
    ("pids", 1): ("work/pids.events", "max"),
    ("pids", 2): ("pids.events", "max"),
    ("cpu", 1): ("cpu.stat", "nr_throttled"),
    ("cpu", 2): ("cpu.stat", "nr_throttled"),
}


class Place(msgspec.Struct, frozen=True):
    """A cgroup under which this user may make one with a given controller."""

    folder: Path
    version: int


def find_place(controller: str) -> Place | None:
    for version, mount, own in _hierarchies(controller):
        if version == 1 and os.access(own, os.W_OK):
            return Place(own, 1)
        # On v2 a cgroup with processes has no controlled children, so the place is further up.
        for folder in (own, *own.parents) if version == 2 else ():
            ours = folder.is_relative_to(mount) and os.access(folder / "cgroup.procs", os.W_OK)
            if ours and controller in (folder / "cgroup.subtree_control").read_text().split():
                return Place(folder, 2)
    return None


class Cgroups:
    """The limits are set one level above the workload, which can't reach them from a cgroup
    namespace of its own."""

    def __init__(self, name: str, memory: int, pids: int, cpus: float) -> None:
        # Process 1 inside is firsthand's, and doesn't count.
        wanted = {"memory": memory, "pids": pids and pids + 1, "cpu": int(cpus * _PERIOD_US)}
        self._amounts = {controller: amount for controller, amount in wanted.items() if amount}
        places = {controller: require_place(controller) for controller in self._amounts}
        unified = [place.folder for place in places.values() if place.version == 2]
        self._groups = {
            # A process is in one v2 cgroup, and the outermost place has all the controllers.
            controller: Place((min(unified) if at.version == 2 else at.folder) / name, at.version)
            for controller, at in places.items()
        }

    def hold(self, pids: list[int]) -> None:
        for controller, group in self._groups.items():
            try:
                (group.folder / "work").mkdir(parents=True, exist_ok=True)
                _set(group, controller, self._amounts[controller])
                for pid in pids:
                    (group.folder / "work/cgroup.procs").write_text(str(pid))
            except OSError as error:
                raise FirsthandError(
                    f"the kernel refused {FLAGS[controller]} ({error.strerror})",
                    f"Try a larger limit, or check your rights on {group.folder.parent}. "
                    "Nothing was run.",
                ) from error

    def hits(self) -> dict[str, int]:
        counts = {}
        for controller, group in self._groups.items():
            name, key = _HITS[controller, group.version]
            words = (group.folder / name).read_text().split()
            counts[FLAGS[controller].lstrip("-")] = int(words[words.index(key) + 1])
        return counts

    def remove(self) -> None:
        for group in self._groups.values():
            for folder, _, _ in os.walk(group.folder, topdown=False):
                with contextlib.suppress(OSError):
                    os.rmdir(folder)


def require_place(controller: str) -> Place:
    if place := find_place(controller):
        return place
    raise FirsthandError(
        f"{FLAGS[controller]} can't be enforced: you have no cgroup with the {controller} "
        "controller",
        "Start firsthand under `systemd-run --user --scope -p Delegate=yes`, or as root, "
        "or drop the limit. Nothing was run.",
    )


def _set(group: Place, controller: str, amount: int) -> None:
    settings: dict[tuple[str, int], tuple[dict[str, object], dict[str, object]]] = {
        ("memory", 1): ({"memory.limit_in_bytes": amount}, {"memory.memsw.limit_in_bytes": amount}),
        ("memory", 2): ({"memory.max": amount}, {"memory.swap.max": 0}),
        ("pids", 1): ({"pids.max": amount}, {}),
        ("pids", 2): ({"pids.max": amount}, {}),
        ("cpu", 1): ({"cpu.cfs_period_us": _PERIOD_US, "cpu.cfs_quota_us": amount}, {}),
        ("cpu", 2): ({"cpu.max": f"{amount} {_PERIOD_US}"}, {}),
    }
    required, swap = settings[controller, group.version]
    for name, value in (required | swap).items():
        if name in required or (group.folder / name).exists():
            (group.folder / name).write_text(str(value))


def _hierarchies(controller: str) -> Iterator[tuple[int, Path, Path]]:
    """The version, mount point and our own cgroup of each hierarchy that may have a controller."""
    own = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, names, path = line.split(":", 2)
        own.update(dict.fromkeys(names.split(","), path))
    for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
        fields = line.split()
        root, mount, kind, options = fields[3], Path(fields[4]), fields[-3], fields[-1].split(",")
        if kind == "cgroup2" and "" in own:
            yield 2, mount, mount / os.path.relpath(own[""], root)
        elif kind == "cgroup" and controller in options:
            yield 1, mount, mount / os.path.relpath(own[controller], root)
