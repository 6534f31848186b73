"""Refs and reflogs as git keeps them in files."""

import re
import time
from collections.abc import Collection, Iterable

from firsthand import text
from firsthand.inplace.plan import Plan
from firsthand.inplace.state import State

STASH = "refs/stash"
REMOTE = "refs/remotes/"
_LINK = "ref: "
_is_id = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}").fullmatch
# A name from `packed-refs` becomes a path, so it must stay below `refs`.
_is_name = re.compile(r"refs(?:/[^./\0][^/\0]{0,249})+(?<!\.lock)").fullmatch


class Refs(dict[str, str]):
    """Each name's value: an id, or `ref: NAME`. HEADs are named by their path in the git folder."""

    def target(self, name: str) -> str:
        """The ref that a name stands for in the end, which need not exist."""
        for _ in range(5):  # as deep as git goes
            if self.get(name, "").startswith(_LINK):
                name = self[name].removeprefix(_LINK)
        return name

    def commit(self, name: str) -> str | None:
        value = self.get(self.target(name), "")
        return value if _is_id(value) else None

    def ids(self) -> set[str]:
        return set(filter(_is_id, self.values()))

    def in_the_way(self, name: str) -> set[str]:
        """Refs are files, so `a` and `a/b` can't both be."""
        return {each for each in self if each.startswith(f"{name}/") or name.startswith(f"{each}/")}

    def put(self, name: str, value: str | None) -> None:
        if value is None:
            self.pop(name, None)
        else:
            self[name] = value


def read(state: State, folder: str, heads: Iterable[str]) -> Refs:
    found = Refs()
    for line in text.from_bytes(state.read(f"{folder}/packed-refs")).split("\n"):
        value, _, name = line.partition(" ")
        if _is_id(value) and _is_name(name):
            found[name] = value
    loose = [path[len(folder) + 1 :] for path, _ in state.below(f"{folder}/refs")]
    for name in [*filter(_is_name, loose), *heads]:
        if (entry := state.at(f"{folder}/{name}")) and not entry.folder:
            found[name] = text.from_bytes(state.read(f"{folder}/{name}")).strip()
    return found


def write(plan: Plan, folder: str, old: Refs, new: Refs) -> None:
    gone = old.keys() - new.keys()
    for name in gone:
        plan.put(f"{folder}/{name}", None)
    _unpack(plan, f"{folder}/packed-refs", gone)
    for name, value in new.items():
        if value != old.get(name):
            write_file(plan, f"{folder}/{name}", text.to_bytes(value) + b"\n")


def write_file(plan: Plan, path: str, data: bytes) -> None:
    """Git leaves the empty folders of deleted refs, and clears them when they are in its way."""
    plan.put_all((inner, None) for inner, entry in plan.present.below(path) if entry.folder)
    plan.write(path, data)


def is_head(name: str) -> bool:
    return not name.startswith("refs/")


def short(name: str) -> str:
    if name.startswith("worktrees/"):
        return f"HEAD of worktree {name.split('/')[1]}"
    kinds = {"refs/heads/": "branch ", "refs/tags/": "tag ", "refs/remotes/": ""}
    return next((word + name[len(at) :] for at, word in kinds.items() if name.startswith(at)), name)


def spell(value: str | None) -> str:
    if value and value.startswith(_LINK):
        return short(value.removeprefix(_LINK))
    return value[:10] if value else "nothing"


def log_path(folder: str, name: str) -> str:
    if name.startswith("worktrees/"):
        return f"{folder}/{name.removesuffix('HEAD')}logs/HEAD"
    return f"{folder}/logs/{name}"


def log(data: bytes) -> list[bytes]:
    """A reflog's lines: the old id, the new id, who and when, a tab, and why."""
    return [line for line in data.split(b"\n") if line.count(b" ") > 1]


def logged_id(line: bytes) -> str | None:
    value = line.split(b" ", 2)[1].decode("latin-1")
    return value if _is_id(value) else None


def log_line(old: str, new: str, why: str) -> bytes:
    return f"{old} {new} firsthand <> {time.time():.0f} +0000\t{why}".encode()


def _unpack(plan: Plan, path: str, gone: Collection[str]) -> None:
    # The line after a tag's, which starts with ^, is part of it.
    records = re.split(rb"(?<=\n)(?!\^)", plan.read(path))
    names = {text.to_bytes(name) for name in gone}
    kept = [each for each in records if each.split(b"\n")[0].partition(b" ")[2] not in names]
    if len(kept) < len(records):
        plan.write(path, b"".join(kept))
