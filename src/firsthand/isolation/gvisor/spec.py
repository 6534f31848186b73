"""Turns a plan into what runsc is given.

bubblewrap first builds the run's files as it would without gVisor, in one folder, which becomes the
container's root. So the host's kernel enforces what is read-only or hidden, whatever gVisor does.
"""

import os
import resource
from pathlib import Path
from typing import Any

import msgspec

from firsthand.errors import FirsthandError
from firsthand.isolation import bubblewrap, lasting
from firsthand.isolation.layout import Mount
from firsthand.isolation.plan import Plan
from firsthand.model.paths import within, within_any

PROGRAMS = "/run/firsthand"
RELAY = f"{PROGRAMS}/relay"
# The relay's and the supervisor's. The command has those that it would have without gVisor.
_CAPABILITIES = [
    f"CAP_{name}"
    for name in (
        *("CHOWN", "DAC_OVERRIDE", "DAC_READ_SEARCH", "FOWNER", "KILL", "SETGID", "SETUID"),
        *("SETPCAP", "NET_BIND_SERVICE", "NET_ADMIN", "SYS_CHROOT", "SYS_PTRACE", "SYS_ADMIN"),
        *("SYS_RESOURCE", "SETFCAP"),
    )
]
_GVISORS_OWN = ("/proc", "/dev", "/sys")


class Spec(msgspec.Struct, frozen=True):
    outer: list[str]  # what runsc runs under, up to where runsc goes
    config: dict[str, Any]  # the OCI configuration
    enclose: list[str]  # inside, up to where the supervisor's launcher goes
    watched: list[Mount]  # to put back, where the gofer reads the host's files

    @property
    def mounts(self) -> list[str]:
        """Those that a restore must find again."""
        return [
            mount["destination"] + ":rw" * ("rw" in mount.get("options", ()))
            for mount in self.config["mounts"]
        ]


def make(bwrap: str, plan: Plan, folder: Path, programs: list[str], tasks: int) -> Spec:
    """`folder` is the sandbox's own. `programs` are the relay and the supervisor, on the host."""
    files = lasting.arrange(plan)
    mounts = bubblewrap.without_sockets(files.mounts, plan.sockets)
    for mount in mounts:
        if mount.kind == "bind" and mount.path != "/sys" and within_any(mount.path, _GVISORS_OWN):
            _check_own(mount)
    mounts = [mount for mount in mounts if not _is_gvisors(mount)]
    mounts += [Mount("bind", f"{PROGRAMS}/{os.path.basename(each)}", each) for each in programs]
    mounts += [Mount("tmpfs", path, writable=True) for path in _GVISORS_OWN]
    mounts.sort(key=lambda mount: mount.path.rstrip("/").count("/"))

    # gVisor caches all that is in the root, which makes it several times as fast. That suits what
    # nobody changes during a run. All else is a mount of its own, as is all that lies in one.
    steady = {bind.path for bind in plan.binds if bind.reason in ("system", "toolchain")}
    own: list[Mount] = []
    links: list[str] = []
    for mount in mounts:
        holder = next((each for each in reversed(own) if within(mount.path, each.path)), None)
        if mount.kind == "symlink":
            if holder and holder.kind == "tmpfs":  # which starts empty
                links += [mount.source, mount.path]
        elif mount.path not in _GVISORS_OWN and mount.path != "/" and not mount.is_entry:
            changes = mount.writable or (mount.kind == "bind" and mount.path not in steady)
            if holder or changes or within(mount.path, "/dev"):
                own.append(mount)

    root = str(folder / "root")
    os.mkdir(root)
    made = bubblewrap.mounting(bubblewrap.with_named_files(mounts, folder), root)
    # runsc wants to be root, with its own mounts and network. It is so in this namespace alone.
    outer = [bwrap, "--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL"]
    outer += ["--unshare-net", "--unshare-ipc", "--die-with-parent", "--dev-bind", "/", "/"]
    outer += ["--tmpfs", root, *made.argv, "--"]
    identity = [str(os.getuid()), str(os.getgid()), str(tasks)]
    return Spec(
        outer,
        _config(root, own, any(mount.path == "/" and mount.writable for mount in mounts)),
        [RELAY, "enclose", *identity, *links, "--"],
        [mount for mount in files.watched if not _is_gvisors(mount)],
    )


def _config(root: str, own: list[Mount], writable: bool) -> dict[str, Any]:
    """It names nothing of the command's, since newer releases restore only with an equal one."""
    mounts: list[dict[str, Any]] = [{"destination": "/dev/shm", "type": "tmpfs", "source": "tmpfs"}]
    for mount in own:
        if mount.kind == "tmpfs" and mount.writable:
            mounts.append({"destination": mount.path, "type": "tmpfs", "source": "tmpfs"})
        else:
            options = ["rbind", "rw" if mount.writable else "ro"]
            place = {"destination": mount.path, "source": root + mount.path}
            mounts.append(place | {"type": "bind", "options": options})
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    return {
        "ociVersion": "1.0.2",
        "hostname": os.uname().nodename,
        "root": {"path": root, "readonly": not writable},
        "mounts": mounts,
        "process": {
            "args": [RELAY],
            "cwd": "/",
            "user": {"uid": 0, "gid": 0},
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), _CAPABILITIES),
            "rlimits": [{"type": "RLIMIT_NOFILE", "soft": soft, "hard": hard}],
        },
        "linux": {"namespaces": [{"type": name} for name in ("pid", "ipc", "uts", "mount")]},
    }


def _is_gvisors(mount: Mount) -> bool:
    return mount.path in _GVISORS_OWN or within_any(mount.path, ("/proc", "/sys"))


def _check_own(mount: Mount) -> None:
    if not within(mount.path, "/dev/shm"):
        raise FirsthandError(
            f"{mount.path} can't be shown under gVisor, which has its own /dev and /sys",
            "Drop that --mount, or use --isolation namespaces. Nothing was run.",
        )
