"""Turns mounts into bubblewrap's arguments."""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from firsthand import syscalls
from firsthand.errors import FirsthandError
from firsthand.isolation import apparmor, layout, repository
from firsthand.model.paths import within

_NAMESPACES = ("user", "ipc", "pid", "net", "uts", "cgroup-try")
# What makes root feel like root among its own files. The last lets it nest a user namespace.
_ROOT_KEEPS = ("CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_SETFCAP")


class Wrapper(msgspec.Struct, frozen=True):
    argv: list[str]  # up to where the command goes
    fds: tuple[int, ...]  # to inherit, and then to close


def find(environ: Mapping[str, str], untrusted: str = "") -> str:
    program = installed(environ, untrusted)
    return apparmor.COPY if os.access(apparmor.COPY, os.X_OK) else program


def installed(environ: Mapping[str, str], untrusted: str = "") -> str:
    program = on_host("bwrap", environ, untrusted)
    if not program:
        raise FirsthandError(
            "bubblewrap is not installed, and the sandbox is made with it",
            "Install it: `sudo apt install bubblewrap`, or the same name with dnf, pacman or apk.\n"
            "Inside a container or VM, `--isolation none` records without it. Nothing was run.",
        )
    return program


def on_host(name: str, environ: Mapping[str, str], untrusted: str) -> str | None:
    """A program that is to run on the host, so never one from a folder that the workload writes."""
    folders = [*filter(os.path.isabs, environ.get("PATH", os.defpath).split(":"))]
    home = os.path.realpath(environ.get("HOME") or "/")
    if untrusted and (found := repository.find(untrusted, home)):
        untrusted = found.top
    safe = [
        each for each in folders if not (untrusted and within(os.path.realpath(each), untrusted))
    ]
    program = shutil.which(name, path=":".join(safe))
    if not program and (unsafe := shutil.which(name, path=":".join(folders))):
        raise FirsthandError(
            f"{unsafe} is in the workspace, {untrusted}, where the command could replace it",
            f"Start from a project's folder, or install {name} outside this one: even "
            "--any-workspace needs that. Nothing was run.",
        )
    return program


def wrap(program: str, mounts: list[layout.Mount], cwd: str) -> Wrapper:
    argv = [program, *(f"--unshare-{name}" for name in _NAMESPACES)]
    argv += ["--die-with-parent", "--as-pid-1", "--cap-drop", "ALL"]
    if os.getuid() == 0:
        argv += [word for name in _ROOT_KEEPS for word in ("--cap-add", name)]
    made = mounting(mounts)
    return Wrapper([*argv, *made.argv, "--chdir", cwd, "--"], made.fds)


def mounting(mounts: list[layout.Mount], root: str = "") -> Wrapper:
    """The arguments that make these mounts, with `root` as their /."""
    argv, fds = [], []
    for mount in mounts:
        path = root + mount.path
        if mount.kind == "file":
            fds.append(_in_memory(mount.content))
            argv += ["--perms", f"{mount.mode:04o}", "--ro-bind-data", str(fds[-1]), path]
        elif mount.kind == "bind" and mount.is_entry:
            argv += ["--ro-bind-try", mount.source, path]  # it may have gone since
        elif mount.kind == "bind":
            flag = "--bind" if mount.writable else "--ro-bind"
            argv += ["--dev-bind" if is_device(mount) else flag, mount.source, path]
        elif mount.kind == "way":
            argv += ["--bind", mount.source, path] if mount.source else ["--tmpfs", path]
        else:
            argv += [f"--{mount.kind}", *filter(None, [mount.source]), path]
    sealed = [each.path for each in mounts if each.kind in ("tmpfs", "way") and not each.writable]
    if all(mount.path != "/" for mount in mounts):
        sealed.append("/")
    argv += [word for path in sealed for word in ("--remount-ro", root + path)]
    return Wrapper(argv, tuple(fds))


def without_sockets(mounts: Iterable[layout.Mount], sockets: list[str]) -> list[layout.Mount]:
    """For a sandbox with its own kernel, where the relay mounts a socket of its own there."""
    return [
        layout.Mount("file", each.path) if each.kind == "bind" and each.source in sockets else each
        for each in mounts
    ]


def with_named_files(mounts: Iterable[layout.Mount], folder: Path) -> list[layout.Mount]:
    """bubblewrap would make files that have no name, which no file server can pass on."""
    found = list(mounts)
    for number, mount in enumerate(found):
        if mount.kind == "file":
            (path := folder / f"file-{number}").write_bytes(mount.content)
            path.chmod(mount.mode)
            found[number] = layout.Mount("bind", mount.path, str(path))
    return found


def is_device(mount: layout.Mount) -> bool:
    source = Path(mount.source)
    is_in_dev = mount.kind == "bind" and within(mount.source, "/dev")
    return is_in_dev and (source.is_char_device() or source.is_block_device())


def _in_memory(content: bytes) -> int:
    descriptor = syscalls.memfd_create("firsthand")
    with open(descriptor, "wb", closefd=False) as file:
        file.write(content)
    os.lseek(descriptor, 0, os.SEEK_SET)
    return descriptor
