"""Root gives an ordinary user the eBPF helper, in a mount namespace of this process's own.

Nothing is installed on the machine. namespaces.own_hosts_file has made that namespace.
"""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from firsthand import syscalls
from firsthand.sensors.ebpf import installation
from support.namespaces import MNT_DETACH, _check, covered, libc

UID, NAME = 4243, "ordinary"
PR_SET_DUMPABLE = 4


@contextmanager
def own_usr_local():
    """What is written to /usr/local meanwhile is seen by this process and its children alone."""
    assert os.readlink("/proc/thread-self/ns/mnt") != os.readlink(f"/proc/{os.getppid()}/ns/mnt")
    with tempfile.TemporaryDirectory() as folder:
        _check(libc.mount(b"tmpfs", folder.encode(), b"tmpfs", 0, b"mode=700"))
        for name in ("upper", "work"):
            os.mkdir(f"{folder}/{name}", 0o755)
        layers = f"lowerdir=/usr/local,upperdir={folder}/upper,workdir={folder}/work"
        try:
            _check(libc.mount(b"overlay", b"/usr/local", b"overlay", 0, layers.encode()))
        finally:
            _check(libc.umount2(folder.encode(), MNT_DETACH))
    try:
        installation.remove()  # from our view, if the machine has one
        yield
    finally:
        _check(libc.umount2(b"/usr/local", MNT_DETACH))


@contextmanager
def helper():
    with own_usr_local():
        installation.install(UID)
        yield


@contextmanager
def account(home):
    """The ordinary user has a name and this HOME."""
    with tempfile.NamedTemporaryFile("w") as passwd:
        passwd.write(f"root:x:0:0::/root:/bin/sh\n{NAME}:x:{UID}:{UID}::{home}:/bin/bash\n")
        passwd.flush()
        os.chmod(passwd.name, 0o644)
        with covered("/etc/passwd", passwd.name):
            yield


def give(folder, base):
    """Makes a folder with all in it the ordinary user's, and opens the way to it from `base`."""
    for above in Path(folder).parents:
        if above.is_relative_to(base) or above.name.startswith("pytest-of-"):
            above.chmod(above.stat().st_mode | 0o055)
    for path in (Path(folder), *Path(folder).rglob("*")):
        os.chown(path, UID, UID, follow_symlinks=False)


@contextmanager
def as_ordinary_user():
    """This process stays able to return. What it starts is that user's and nothing more."""
    groups = os.getgroups()
    os.setgroups([])
    os.setresgid(UID, UID, 0)
    os.setresuid(UID, UID, 0)
    syscalls.prctl(PR_SET_DUMPABLE, 1)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)
        os.setgroups(groups)
