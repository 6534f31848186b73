"""Whether a git repository holds some content. Git never sees its settings."""

import hashlib
import mmap
import os
import struct
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from firsthand import host_git
from firsthand.errors import FirsthandError

_INDEX = b"\xfftOc\0\0\0\2"  # then 256 counts, the ids in order, and what is known of each
_IDS_AT = len(_INDEX) + 256 * 4


class Objects:
    """Those of one repository."""

    def __init__(self, git_folder: Path) -> None:
        self._git = git_folder
        config = host_git.read(git_folder / "config")
        sha256 = host_git.formats(config).get("objectformat") == "sha256"
        self._hash = hashlib.sha256 if sha256 else hashlib.sha1
        self._width = self._hash().digest_size
        self._packs: list[mmap.mmap] = []
        for index in git_folder.glob("objects/pack/*.idx"):
            if index.is_file() and index.with_suffix(".pack").is_file():
                with suppress(OSError, ValueError), index.open("rb") as file:
                    self._packs.append(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))

    def has(self, id: bytes) -> bool:
        name = id.hex()
        if len(id) == self._width and os.path.isfile(f"{self._git}/objects/{name[:2]}/{name[2:]}"):
            return True
        for pack in self._packs:
            count, nth = self._count(pack), self._nth(pack)
            if (at := bisect_left(range(count), id, key=nth)) < count and nth(at) == id:
                return True
        return False

    def has_content(self, pieces: Iterable[bytes], size: int) -> bool:
        """Only what a ref leads to counts, since `git gc` drops the rest."""
        hasher = self._hash(b"blob %d\0" % size)
        for piece in pieces:
            hasher.update(piece)
        return self.has(hasher.digest()) and hasher.hexdigest().encode() in self._reachable

    @cached_property
    def _reachable(self) -> set[bytes]:
        options = ("--objects", "--all", "--no-object-names", "--missing=allow-any")
        with suppress(FirsthandError), host_git.view(self._git) as view:
            done = host_git.run([host_git.find(""), "rev-list", *options], view, view)
            return set(done.stdout.split())
        return set()

    def has_in_lfs(self, sha256: str) -> bool:
        return os.path.isfile(f"{self._git}/lfs/objects/{sha256[:2]}/{sha256[2:4]}/{sha256}")

    def has_all_of(self, index: bytes) -> bool:
        """Each object of a pack, by the content of its `.idx`."""
        count = self._count(index)
        return bool(count) and all(map(self.has, map(self._nth(index), range(count))))

    def _count(self, index: bytes | mmap.mmap) -> int:
        if len(index) < _IDS_AT or index[: len(_INDEX)] != _INDEX:
            return 0
        count: int = struct.unpack_from(">I", index, _IDS_AT - 4)[0]
        return count if _IDS_AT + count * self._width <= len(index) else 0

    def _nth(self, index: bytes | mmap.mmap) -> Callable[[int], bytes]:
        width = self._width
        return lambda n: index[_IDS_AT + n * width : _IDS_AT + (n + 1) * width]


def git_folders(folder: Path) -> Iterator[Path]:
    """Of the repositories that a folder is in, the nearest first."""
    for above in (folder, *folder.parents):
        git = above / ".git"
        if named := _small(git).partition(b"gitdir: ")[2].strip():
            git = above / os.fsdecode(named)
        if common := _small(git / "commondir").strip():
            git = git / os.fsdecode(common)
        for each in (git, above):
            if os.path.isdir(each / "objects") and os.path.isfile(each / "HEAD"):
                yield Path(os.path.realpath(each))


def _small(path: Path) -> bytes:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(1 << 16).replace(b"\0", b"")
    return b""
