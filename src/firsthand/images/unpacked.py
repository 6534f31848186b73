"""Makes a stranger's files safe to keep on the host, and fit to be a run's system."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from firsthand.errors import FirsthandError

# A run's own take their places, and nothing can be mounted where there is no file.
_REPLACED = ("hosts", "resolv.conf")
_ACCOUNTS = {"passwd": "root:x:0:0::/root:/bin/sh\n", "group": "root:x:0:\n"}


def prepare(rootfs: Path) -> int:
    """Follows no link. Returns the bytes that the files take."""
    etc = rootfs / "etc"
    size = 0 if rootfs.is_symlink() else _disarm(rootfs)
    if rootfs.is_symlink() or etc.is_symlink() or etc.is_file():
        raise FirsthandError(
            "the image's /etc is not a folder", "Choose another image. Nothing was run."
        )
    etc.mkdir(0o755, exist_ok=True)
    for name, content in (dict.fromkeys(_REPLACED, "") | _ACCOUNTS).items():
        if name in _REPLACED and (etc / name).is_symlink():
            (etc / name).unlink()
        if not os.path.lexists(etc / name):
            (etc / name).write_text(content)
            (etc / name).chmod(0o644)
    return size


def _disarm(rootfs: Path) -> int:
    """No file lends rights, and none is a pipe. Their one owner may read all, as root would."""
    size, paths = 0, [str(rootfs)]
    while paths:
        status = os.lstat(path := paths.pop())
        mode = stat.S_IMODE(status.st_mode)
        if stat.S_ISDIR(status.st_mode):
            os.chmod(path, mode | 0o700)
            paths += [f"{path}/{name}" for name in os.listdir(path)]
        elif stat.S_ISREG(status.st_mode):
            size += status.st_size // status.st_nlink
            if (safe := mode & 0o777 | 0o400) != mode:
                os.chmod(path, safe)
            with suppress(OSError):  # only root's pull can have set it
                os.removexattr(path, "security.capability")
        elif not stat.S_ISLNK(status.st_mode):
            os.unlink(path)
    return size
