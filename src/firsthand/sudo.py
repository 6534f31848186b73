"""Under `sudo firsthand run`, the run is the calling user's. Only the eBPF helper stays root."""

import contextlib
import os
import sys

from firsthand import syscalls
from firsthand.errors import FirsthandError

_PR_SET_DUMPABLE = 4


def caller() -> int:
    """The uid of the ordinary user who made this process root, or else 0."""
    uid = os.environ.get("SUDO_UID")
    if uid is None or os.geteuid():
        return 0
    if not (uid.isascii() and uid.isdigit() and int(uid) < 2**32 - 1):
        raise FirsthandError(f"SUDO_UID is {uid!r}, which is no user's number", "Unset it.")
    return int(uid)


def become_caller() -> None:
    """For good, with their groups and HOME. Call it before any file is touched."""
    if not (uid := caller()):
        return
    import pwd

    from firsthand.sensors.ebpf import helper

    try:
        user = pwd.getpwuid(uid)
    except KeyError:
        raise FirsthandError(
            f"sudo was run by user {uid}, who has no account here",
            "For a run that is root's, use `sudo env -u SUDO_UID firsthand run`. Nothing was run.",
        ) from None
    with contextlib.suppress(FirsthandError):  # the sensor says so, if it is wanted
        helper.lend(uid, user.pw_gid)
    roots = pwd.getpwuid(0)
    os.initgroups(user.pw_name, user.pw_gid)
    os.setresgid(user.pw_gid, user.pw_gid, user.pw_gid)
    os.setresuid(uid, uid, uid)
    syscalls.prctl(_PR_SET_DUMPABLE, 1)  # or our own files in /proc would stay root's
    if not os.access(__file__, os.R_OK) or not os.access(sys.executable, os.X_OK):
        raise FirsthandError(
            f"{user.pw_name} can't read this installation of firsthand, and the run is theirs",
            "Use one that they can read. Nothing was run.",
        )
    os.environ.update(USER=user.pw_name, LOGNAME=user.pw_name)
    # `sudo -E` may have kept the caller's own values.
    for name, theirs, of_root in (
        ("HOME", user.pw_dir, roots.pw_dir),
        ("SHELL", user.pw_shell, roots.pw_shell),
    ):
        if os.environ.get(name, of_root) == of_root:
            os.environ[name] = theirs
    for name in ("SUDO_UID", "SUDO_GID", "SUDO_COMMAND", "SUDO_HOME", "MAIL"):
        os.environ.pop(name, None)
