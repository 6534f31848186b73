"""Reads a range of commits, through a repository made for the occasion (see `host_git`)."""

import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from firsthand import host_git, text
from firsthand.errors import FirsthandError
from firsthand.secrets import is_secret_file, shapes

MOST_COMMITS = 10_000
MOST_FILES = 200_000  # over all the commits
LARGEST_COMPARED = 1 << 20  # bytes of a file whose new lines are kept
MOST_COMPARED = 256 << 20  # bytes of all such files
_PATIENCE = 120
_GIT_LINK = b"160000"


class File(NamedTuple):
    commit: str
    path: str  # from the repository's top
    change: Literal["added", "modified", "deleted"]
    added: list[str]


class Repository:
    def __init__(self, top: Path, folder: Path, git: str) -> None:
        self.top, self._folder, self._git = top, folder, git

    def commits(self, range: str) -> list[str]:
        """The oldest first."""
        if range.startswith("-") or not (".." in range or range.endswith("^!")):
            raise FirsthandError(
                f"{range!r} is not a range of commits",
                "Give one such as main..HEAD or HEAD~3..HEAD, or COMMIT^! for one commit.",
            )
        limit = f"--max-count={MOST_COMMITS + 1}"
        found = self._run("rev-list", "--topo-order", limit, range, "--").decode().split()
        if len(found) > MOST_COMMITS:
            raise FirsthandError(
                f"{range} holds more than {MOST_COMMITS:,} commits", "Give only the agent's."
            )
        # git takes such a commit for the first of all, which adds every file.
        if cut := set(found) & set(host_git.read(self._folder / "shallow").split()):
            raise FirsthandError(
                f"this clone is shallow, and lacks what came before commit {min(cut)[:10]}",
                "Run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`.",
            )
        return found[::-1]

    def files(self, commits: list[str]) -> list[File]:
        options = ("--stdin", "-r", "-c", "--root", "--raw", "--no-abbrev", "--no-renames", "-z")
        fields = iter(self._run("diff-tree", *options, given=commits).split(b"\0"))
        rows: list[tuple[str, str, list[str]]] = []  # with each parent's blob, and then its own
        changes: list[Literal["added", "modified", "deleted"]] = []
        commit = ""
        for field in fields:
            if not field.startswith(b":"):
                commit = field.decode()
                continue
            *words, status = field.lstrip(b":").split()
            modes, ids = words[: len(words) // 2], words[len(words) // 2 :]
            blobs = [] if _GIT_LINK in modes else [id.decode() for id in ids]
            rows.append((commit, text.from_bytes(next(fields)), blobs))
            kinds = set(status.decode())
            changes.append("added" if kinds == {"A"} else "deleted" if "D" in kinds else "modified")
        if len(rows) > MOST_FILES:
            raise FirsthandError(
                f"the commits change more than {MOST_FILES:,} files", "Give only the agent's."
            )
        wanted = (id for _, path, ids in rows if not is_secret_file("/" + path) for id in ids)
        contents = self._contents(wanted)
        return [
            File(commit, path, change, _added([contents.get(id) for id in ids]))
            for (commit, path, ids), change in zip(rows, changes, strict=True)
        ]

    def ignored(self, paths: Iterable[str]) -> list[str]:
        """Those of these paths, from the top, that git is told to leave out."""
        # With `./` before it, a name that starts with a colon is only a name.
        asked = b"".join(b"./" + text.to_bytes(path) + b"\0" for path in paths if "\0" not in path)
        options = (f"--work-tree={self.top}", "check-ignore", "--no-index", "--stdin", "-z")
        found = self._run(*options, given=asked, check=False) if asked else b""
        return [text.from_bytes(path).removeprefix("./") for path in found.split(b"\0") if path]

    def _contents(self, ids: Iterable[str]) -> dict[str, bytes]:
        """Those that are small enough. An id of zeros stands for no file."""
        distinct = list(dict.fromkeys(ids))
        contents = {id: b"" for id in distinct if not id.strip("0")}
        sizes, room = {}, MOST_COMPARED
        for line in self._run("cat-file", "--batch-check", given=distinct).decode().splitlines():
            id, kind, *size = line.split()
            if kind == "blob" and int(size[0]) <= min(LARGEST_COMPARED, room):
                sizes[id] = int(size[0])
                room -= sizes[id]
        data, at = self._run("cat-file", "--batch", given=list(sizes)), 0
        for id, length in sizes.items():
            at = data.index(b"\n", at) + 1
            contents[id], at = data[at : at + length], at + length + 1
        return contents

    def _run(self, *args: str, given: list[str] | bytes = b"", check: bool = True) -> bytes:
        data = given if isinstance(given, bytes) else "".join(f"{x}\n" for x in given).encode()
        try:
            done = host_git.run([self._git, *args], self._folder, self.top, data, _PATIENCE)
        except subprocess.TimeoutExpired:
            raise FirsthandError(
                f"git took more than {_PATIENCE} s to read {self.top}", "Give a shorter range."
            ) from None
        if check and done.returncode:
            said = text.from_bytes(host_git.complaint(done))
            raise FirsthandError(
                f"git can't read the range in {self.top}: {said}",
                "Name commits by branch, tag or id: the repository's settings are not read, so\n"
                "@{upstream} means nothing. Nothing is fetched into a shallow or partial clone.",
            )
        return done.stdout


@contextmanager
def repository(inside: Path) -> Iterator[Repository]:
    """The repository that this folder is part of."""
    git = host_git.find("Install it, or leave --range out.")
    top = next((each for each in (inside, *inside.parents) if (each / ".git").exists()), None)
    if top is None:
        raise FirsthandError(
            f"{inside} is not in a git repository", "Run this in a clone that has the commits."
        )
    own = top / ".git"
    if own.is_file():  # a worktree or a submodule
        own = top / host_git.read(own).removeprefix("gitdir:").strip()
    with host_git.view(own) as folder:
        yield Repository(top, folder, git)


def _added(versions: list[bytes | None]) -> list[str]:
    """The lines of the last that none of the others has."""
    contents = [each for each in versions if each is not None and b"\0" not in each]
    if not contents or len(contents) < len(versions):
        return []
    old = {line.strip() for content in contents[:-1] for line in content.splitlines()}
    new = dict.fromkeys(line.strip() for line in _without_keys(contents[-1]).splitlines())
    return [text.from_bytes(line) for line in new if line and line not in old]


def _without_keys(content: bytes) -> bytes:
    """Without the lines of private keys: taken one by one, no reader could tell them for secret."""
    if b"PRIVATE KEY" not in content:
        return content
    whole, kept, at = content.decode("latin-1"), [], 0
    for start, end, name in sorted(shapes.find(whole, certain=True)):
        if name == "private-key":
            kept.append(content[at : whole.rfind("\n", 0, start) + 1])
            at = whole.find("\n", end) + 1 or len(whole)
    return b"".join([*kept, content[at:]])
