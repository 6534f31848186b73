"""Decides which of the host's files a run can see. Everything else is absent."""

import glob
import os
import pwd
import stat
from pathlib import Path

from firsthand.errors import FirsthandError
from firsthand.isolation import layout
from firsthand.isolation.paths import links_along, resolved
from firsthand.isolation.plan import Bind, Plan
from firsthand.model.paths import within, within_any

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys"),
    *("/nix/store", "/snap", "/var/lib/dpkg", "/var/cache/fontconfig"),
)
# Only root can read these, and a run that root starts is root to the files.
_SYSTEM_SECRETS = ("/etc/shadow*", "/etc/gshadow*", "/etc/ssh/*_key", "/etc/ssl/private")
KERNEL = ("/proc", "/dev")
_NOT_FROM_AN_IMAGE = (*KERNEL, "/sys", "/run", "/tmp", "/var", "/home", "/root")


def add_mount(plan: Plan, request: str) -> None:
    """Carries out `--mount PATH[:rw]`."""
    writable = request.endswith(":rw")
    typed = request.removesuffix(":rw" if writable else ":ro")
    if typed == "~" or typed.startswith("~/"):
        typed = plan.home.path + typed[1:]
    path = os.path.normpath(os.path.join(plan.workspace.path, typed))
    if within(path, "/dev") and "\0" not in path and not os.path.exists(path):
        matches = sorted(glob.glob(path))  # a GPU is several nodes, as /dev/nvidia*
        for match in matches:
            add_mount(plan, match + ":rw" * writable)
        if matches:
            return
    if not typed or "\0" in typed or not os.path.exists(path):
        raise FirsthandError(
            f"--mount {request}: there is nothing at {path}",
            "Name a file, folder or socket that exists, as PATH or PATH:rw. "
            "It appears inside at the same path.",
        )
    real = os.path.realpath(path)
    if within_any(real, plan.hidden):
        raise FirsthandError(
            f"--mount {request}: that is part of firsthand's store or keys",
            "A run may never see them. Export what it needs to another folder.",
        )
    if within(real, "/proc"):
        raise FirsthandError(
            f"--mount {request}: that would show the host's processes",
            "A run has a /proc of its own.",
        )
    if real in ("/dev", "/dev/pts"):
        raise FirsthandError(
            f"--mount {request}: that would let the run read and write your terminals",
            "Name the devices that it needs, as with --mount /dev/dri or --mount '/dev/nvidia*'.",
        )
    project = [plan.workspace.path, *(bind.path for bind in plan.binds if bind.reason == "git")]
    if any(within_any(link, project) for link in links_along(path)):
        raise FirsthandError(
            f"--mount {request}: that path follows a link in the workspace, which a run can change",
            f"If you mean {real}, mount it by that name.",
        )
    if stat.S_ISSOCK(os.stat(real).st_mode):
        plan.sockets.append(real)
    show(plan, path, writable, "mount")
    if within(real, "/dev") and not within(real, "/dev/shm"):
        _add_devices(plan, real, writable)


def _add_devices(plan: Plan, folder: str, writable: bool) -> None:
    """No device can be opened through a folder's mount, so each gets its own. Disks are left out,
    since a read-only mount would not keep them from being written."""
    for parent, _, names in os.walk(folder):
        for node in (Path(parent, name) for name in sorted(names)):
            if node.is_char_device() and not node.is_symlink():
                plan.binds.append(Bind(str(node), str(node), writable, "mount"))


def add_system(plan: Plan, rootfs: str) -> None:
    if rootfs:
        plan.rootfs = os.path.realpath(rootfs)
        _add_image(plan, plan.rootfs)
    for path in ("/sys",) if rootfs else SYSTEM:
        if os.path.exists(path):
            show(plan, path, False, "system")
    secrets = [path for pattern in _SYSTEM_SECRETS for path in glob.glob(pattern)]
    plan.hidden += [path for path in secrets if os.access(path, os.R_OK)]
    # ssh refuses an included file that is neither root's nor the user's, and root has no id inside.
    for path in () if rootfs else glob.glob("/etc/ssh/ssh_config.d/*.conf"):
        if os.access(path, os.R_OK):
            plan.files[path] = Path(path).read_bytes()
    # The host's own names would bypass the gateway's DNS, and tell of its network.
    name = os.uname().nodename
    plan.files["/etc/hosts"] = f"127.0.0.1 localhost {name}\n::1 localhost\n".encode()
    _add_account(plan, Path(rootfs or "/", "etc/passwd"))


def _add_image(plan: Plan, image: str) -> None:
    if not os.path.isdir(f"{image}/etc"):
        raise FirsthandError(
            f"--rootfs: {image} is not an unpacked system: it has no etc folder",
            "Unpack one with `docker export CONTAINER | tar -xC FOLDER`, or debootstrap.",
        )
    for entry in os.scandir(image):
        path = f"/{entry.name}"
        if path in _NOT_FROM_AN_IMAGE:
            continue
        if entry.is_symlink():
            plan.links[path] = os.readlink(entry.path)
        elif entry.is_dir() and os.listdir(entry.path):
            plan.binds.append(Bind(entry.path, path, False, "system"))
    for path in ("/var/lib", "/var/cache"):
        if os.path.isdir(image + path) and os.path.realpath(image + path) == image + path:
            plan.binds.append(Bind(image + path, path, False, "system"))
    for path in (plan.workspace.path, plan.home.path):
        _make_room(plan, path)


def is_in_image(image: str, path: str) -> bool:
    real = resolved(path, lambda step: os.readlink(image + step))
    return bool(real) and os.path.exists(image + real)


def _make_room(plan: Plan, path: str) -> None:
    """Nothing can be mounted where an image has no such place, so each folder of the image's on
    the way is shown entry by entry. A link on the way would lead the mount elsewhere."""
    for bind in [each for each in plan.binds if each.reason == "system"]:
        if bind.source == plan.rootfs + bind.path and within(path, bind.path):
            plan.binds.remove(bind)
            folder = bind.path
            while folder != path and _is_folder(plan.rootfs + folder):
                onward = f"{folder}/{path[len(folder) :].split('/')[1]}"
                for entry in os.scandir(plan.rootfs + folder):
                    if (inner := f"{folder}/{entry.name}") == onward:
                        continue
                    if entry.is_symlink():
                        plan.links[inner] = os.readlink(entry)
                    else:
                        plan.binds.append(Bind(entry.path, inner, False, "system"))
                folder = onward
    for link in [each for each in plan.links if within(path, each)]:
        del plan.links[link]


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def show(plan: Plan, path: str, writable: bool, reason: str) -> None:
    """Shows what `path` leads to at its real place, with the links that lead there."""
    real = os.path.realpath(path)
    for each in (*links_along(path), real) if plan.rootfs and reason != "system" else ():
        is_asked = each == real and reason in ("mount", "git")
        if is_asked or not within_any(each, SYSTEM):
            _make_room(plan, each)
    plan.links.update({link: os.readlink(link) for link in links_along(path)})
    if real in plan.unneeded and real in plan.withheld:
        plan.withheld.remove(real)
    is_covered = within_any(os.path.dirname(real), plan.unneeded) and not layout.shows(plan, real)
    is_bound = within_any(real, (bind.path for bind in plan.binds)) and not is_covered
    if reason in ("mount", "git") or not is_bound:
        plan.binds.append(Bind(real, real, writable, reason))


def _add_account(plan: Plan, passwd: Path) -> None:
    """Programs fail for a user with no name, and a directory service is out of reach inside.
    ssh also takes HOME from here."""
    if passwd.is_symlink() or not passwd.is_file() or not os.access(passwd, os.R_OK):
        return
    uid, gid = os.getuid(), os.getgid()
    try:
        name, shell = pwd.getpwuid(uid).pw_name, pwd.getpwuid(uid).pw_shell
    except KeyError:
        name, shell = f"user{uid}", "/bin/sh"
    lines = passwd.read_bytes().splitlines()
    others = [line for line in lines if line.split(b":")[2:3] != [b"%d" % uid]]
    entry = os.fsencode(f"{name}:x:{uid}:{gid}::{plan.home.path}:{shell}")
    plan.files["/etc/passwd"] = b"\n".join([entry, *others, b""])
