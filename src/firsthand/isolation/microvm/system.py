"""Makes a system that root can change, of what a run sees of the host's or of an image."""

import os
import stat
from collections.abc import Iterator

from firsthand.isolation import layout, parent_folders, visibility
from firsthand.isolation.microvm import containers, ids
from firsthand.isolation.microvm.initramfs import FOLDER, Entry, file, link, program
from firsthand.isolation.plan import Bind, Plan
from firsthand.model.paths import within, within_any

BIN = "/run/firsthand/bin"
# What package managers know of the installed system, beyond what every run sees.
_OF_PACKAGES = (
    *("/var/lib/apt", "/var/cache/debconf", "/var/lib/ucf", "/var/lib/pam", "/var/lib/rpm"),
    *("/var/lib/systemd/deb-systemd-helper-enabled", "/var/lib/alternatives", "/var/lib/pacman"),
)
_FOLDERS = {
    **dict.fromkeys(("/tmp", "/var/tmp", "/run/lock"), 0o1777),
    **dict.fromkeys(
        ("/home", "/mnt", "/srv", "/var/log/apt", "/var/spool", "/var/lib/misc"), 0o755
    ),
    **dict.fromkeys(("/var/lib/apt/lists/partial", "/var/cache/apt/archives/partial"), 0o755),
    "/root": 0o700,
}
_INSTALLED_TO = ("/opt", "/var", "/var/cache", "/var/lib", "/var/log", "/var/spool")
_STEADY = ("system", "toolchain")
_NOT_SHARED = ("/proc", "/dev", "/sys")
OF_ONE_RUN = ("/run", "/tmp")


def extend(plan: Plan) -> None:
    for path in () if plan.rootfs else filter(os.path.isdir, _OF_PACKAGES):
        visibility.show(plan, path, False, "system")
    plan.files["/etc/resolv.conf"] = plan.files.get("/etc/resolv.conf", b"").replace(
        b"127.0.0.53", ids.GATEWAY.encode()
    )
    plan.env["PATH"] = f"{BIN}:{plan.env.get('PATH', os.defpath)}"


def is_shared(mount: layout.Mount) -> bool:
    """The guest has its own of these, and the monitor's would be a way out."""
    return not within_any(mount.path, _NOT_SHARED)


def binds(plan: Plan) -> list[str]:
    """What is mounted over the writable layer, outer before inner, each as /live/PATH if it may
    change, or else as /steady/PATH. /tmp is the guest's own: 9p loses track of a file that is
    removed while it is open, and apt does that."""
    shown = {bind.path: bind for bind in (plan.home, *plan.binds, plan.workspace)}
    live = [path for path, bind in shown.items() if bind.reason not in _STEADY]

    def is_wanted(bind: Bind) -> bool:
        in_home = within(bind.path, plan.home.path) and not within(bind.path, plan.workspace.path)
        return not within_any(bind.path, _NOT_SHARED) and (bind.path in live or in_home)

    wanted = {bind.path for bind in shown.values() if is_wanted(bind)} | set(_sealed(plan))
    ordered = sorted(wanted, key=lambda path: (path.count("/"), path))
    return [("/live" if path in live else "/steady") + path for path in ordered]


def _sealed(plan: Plan) -> Iterator[str]:
    """The folders on the way to the workspace stay read-only: what is put there would vanish."""
    paths, parent = parent_folders.to_seal(plan), os.path.dirname(plan.workspace.path)
    if within_any(parent, _INSTALLED_TO) and not within_any(parent, parent_folders.IN_MEMORY):
        paths.append(parent)
    for path in paths:
        is_needed = path in _INSTALLED_TO or any(within(each, path) for each in plan.sockets)
        if not (is_needed or layout.shows(plan, path) or within(path, plan.home.path)):
            yield path


def patch(plan: Plan) -> tuple[dict[str, Entry], list[str]]:
    """The files to lay over it, and the folders among them that hide all below."""
    entries = {path: Entry(stat.S_IFDIR | mode) for path, mode in _FOLDERS.items()}
    unreadable = dict(_unreadable(plan))
    names = [line.partition(b":")[0] for line in plan.files.get("/etc/passwd", b"").splitlines()]
    entries |= unreadable | {"/var/run": link("/run"), "/var/lock": link("/run/lock")}
    entries["/etc/shadow"] = file(b"".join(name + b":*:::::::\n" for name in names), 0o600)
    entries[f"{BIN}/sudo"] = program("sudo", 0o4755)
    entries |= containers.patch(plan, BIN)
    # For a shell that sets PATH anew.
    for name in [os.path.basename(path) for path in entries if os.path.dirname(path) == BIN]:
        if not os.path.lexists(plan.rootfs + (path := f"/usr/local/bin/{name}")):
            entries[path] = link(f"{BIN}/{name}")
    # A folder of ours would take the place of a link of the system's.
    kept = {
        path: entry
        for path, entry in entries.items()
        for inner in [path if entry.mode & stat.S_IFDIR else os.path.dirname(path)]
        if not layout.shows(plan, inner)
        or os.path.realpath(plan.rootfs + inner) == plan.rootfs + inner
    }
    return kept, [path for path, entry in unreadable.items() if entry == FOLDER]


def _unreadable(plan: Plan) -> Iterator[tuple[str, Entry]]:
    """What only the host's root may read starts empty, or the workload's could not replace it."""
    for top in () if plan.rootfs else ("/etc", "/var/lib/dpkg", *_OF_PACKAGES):
        for parent, folders, files in os.walk(top):
            for name in (*folders, *files):
                path = os.path.join(parent, name)
                if not os.access(path, os.R_OK) and not os.path.islink(path):
                    yield path, FOLDER if name in folders else file(b"", 0o600)
