"""Runs git on the host without running anything of a workspace's.

A repository's settings can make even `git diff-tree` start a program: a file monitor, a filter, or
the fetch of a missing object. So git never sees them. It is given a repository made for the
occasion, which shares the real one's objects and no setting but their format.
"""

import os
import re
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from firsthand.errors import FirsthandError

_SYSTEM_PROGRAMS = "/usr/bin:/bin:/usr/local/bin:/opt/homebrew/bin:/run/current-system/sw/bin"
_SHARED = ("objects", "refs", "packed-refs", "reftable", "shallow", "info/exclude", "logs/refs")
_FORMATS = r"(?im)^\s*(objectformat|refstorage)\s*=\s*(\w+)\s*$"


def find(remedy: str) -> str:
    """Never from PATH, which may lead into a workspace."""
    if git := shutil.which("git", path=_SYSTEM_PROGRAMS):
        return git
    raise FirsthandError("git is not installed", remedy)


def formats(config: str) -> dict[str, str]:
    """How the repository with these settings stores its objects and refs."""
    return {key.lower(): value for key, value in re.findall(_FORMATS, config)}


def configure(folder: Path, formats: dict[str, str]) -> None:
    extensions = "".join(f"{key} = {value}\n" for key, value in formats.items())
    (folder / "config").write_text(
        # The commit graph is a cache, which could be made to name other parents and trees.
        "[core]\nrepositoryformatversion = 1\ncommitGraph = false\nmultiPackIndex = false\n"
        f"splitIndex = false\n[extensions]\n{extensions}"
    )


@contextmanager
def view(own: Path) -> Iterator[Path]:
    """A repository for reading, with the objects and refs of this git folder."""
    common = own / read(own / "commondir").strip()
    with tempfile.TemporaryDirectory(prefix="firsthand-git-") as name:
        folder = Path(name)
        links = {each: common / each for each in _SHARED} | {"logs/HEAD": own / "logs/HEAD"}
        for link, target in links.items():
            (folder / link).parent.mkdir(exist_ok=True)
            (folder / link).symlink_to(target)
        for head in ("HEAD", "ORIG_HEAD", "FETCH_HEAD"):
            if content := read(own / head):
                (folder / head).write_bytes(os.fsencode(content))
        configure(folder, formats(read(common / "config")))
        yield folder


def read(path: Path) -> str:
    """A small file of git's, which a run may have made a FIFO."""
    with suppress(OSError, ValueError):
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                return os.fsdecode(os.read(descriptor, 1 << 20))
        finally:
            os.close(descriptor)
    return ""


def run(
    command: list[str], folder: Path, cwd: Path, given: bytes = b"", timeout: float | None = None
) -> subprocess.CompletedProcess[bytes]:
    """`folder` is the repository that was made for the occasion."""
    environ = {
        "GIT_DIR": str(folder),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_NO_REPLACE_OBJECTS": "1",  # a ref could put other files in a commit's place
    }
    return subprocess.run(
        command, input=given, capture_output=True, env=environ, cwd=cwd, timeout=timeout
    )


def complaint(done: subprocess.CompletedProcess[bytes]) -> bytes:
    return done.stderr.strip().partition(b"\n")[0].removeprefix(b"fatal: ")
