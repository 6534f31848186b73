"""The supervisor, built otherwise than it is shipped."""

import runpy
import subprocess

from firsthand.sensors import programs
from support.user import REPOSITORY, SYSTEM_PATH, need

NATIVE = REPOSITORY / "native"
# What is newer than the oldest system's headers.
_NEWER = ["-DSYS_cachestat=451", "-DSYS_fchmodat2=452", "-DSECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP=1"]
_NEWER += ["-DSECCOMP_IOCTL_NOTIF_SET_FLAGS=SECCOMP_IOW(4,__u64)"]


def build(program, *flags, without=(), with_also=()):
    shared = runpy.run_path(REPOSITORY / "hatch_build.py")["PROGRAMS"]["supervisor"]
    sources = {path for each in ("supervisor/*.c", *shared) for path in NATIVE.glob(each)}
    sources = sorted(sources - {NATIVE / name for name in without})
    command = [
        need("gcc"),
        "-std=gnu11",
        "-D_GNU_SOURCE",
        "-w",
        "-pthread",
        f"-I{NATIVE}",
        *_NEWER,
        *flags,
    ]
    subprocess.run(
        [*command, *sources, *with_also, "-o", program], check=True, env={"PATH": SYSTEM_PATH}
    )
    return str(program)


def use(program, monkeypatch):
    find = programs.find
    monkeypatch.setattr(
        programs, "find", lambda name: program if name == "supervisor" else find(name)
    )
