"""The installed copy of the helper, by which an ordinary user gets the eBPF sensor."""

import contextlib
import os
import stat
from pathlib import Path

from firsthand.errors import FirsthandError
from firsthand.sensors import programs

FOLDER = Path("/usr/local/libexec/firsthand")
PROGRAM = FOLDER / "helper"
USERS = FOLDER / "users"  # as in native/helper/caller.c: a file for each uid that may call
INSTALL = 'sudo "$(command -v firsthand)" helper install'
OTHERWISE = "`--sensor supervisor` needs none of this."


def is_for(uid: int) -> bool:
    return os.path.exists(USERS / str(uid))


def find() -> Path:
    """The helper that this process can start."""
    own = programs.find("helper")
    if not os.geteuid():
        return own
    if not is_for(os.getuid()) or not PROGRAM.exists():
        cause = "the eBPF sensor needs firsthand's helper, which is not installed for you"
    elif PROGRAM.read_bytes() != own.read_bytes():  # its records must be those that we read
        cause = f"{PROGRAM} is from another version of firsthand"
    else:
        return PROGRAM
    raise FirsthandError(cause, f"Install it with `{INSTALL}`.\n{OTHERWISE}")


def install(uid: int) -> None:
    """Whoever it was installed for before keeps it."""
    for folder in (*reversed(USERS.parents), USERS):
        if not folder.exists():
            folder.mkdir()
            folder.chmod(0o755)
        status = folder.lstat()
        if not stat.S_ISDIR(status.st_mode) or status.st_uid or status.st_mode & 0o022:
            raise FirsthandError(
                f"{folder} is not a folder that only root can write",
                f"Others could change who may use the helper. Fix its owner and mode: `sudo chown "
                f"root {folder}; sudo chmod go-w {folder}`. The helper was not installed.",
            )
    if os.statvfs(FOLDER).f_flag & (os.ST_NOSUID | os.ST_NOEXEC):
        raise FirsthandError(
            f"{FOLDER} is mounted nosuid or noexec, so the helper could not become root",
            "Use `sudo firsthand run`, which needs no installed helper.",
        )
    fresh = FOLDER / ".helper"  # a running program can't be overwritten, but it can be replaced
    fresh.unlink(missing_ok=True)
    with open(os.open(fresh, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o700), "wb") as file:
        file.write(programs.find("helper").read_bytes())
    fresh.chmod(0o4755)
    fresh.replace(PROGRAM)
    (USERS / str(uid)).touch(0o600)


def remove() -> bool:
    """For everyone. Runs that are under way go on. False if it was not installed."""
    if not FOLDER.exists():
        return False
    for path in (PROGRAM, *USERS.glob("*")):
        path.unlink(missing_ok=True)
    for folder in (USERS, FOLDER):  # the second may hold a copy of bubblewrap
        with contextlib.suppress(OSError):
            folder.rmdir()
    return True
