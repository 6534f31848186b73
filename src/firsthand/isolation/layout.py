"""Turns a plan into mounts, in the order in which to make them."""

import os
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal

import msgspec

from firsthand.isolation import parent_folders
from firsthand.isolation.paths import MOST_LINKS, clear_way, resolved
from firsthand.isolation.plan import Bind, Plan
from firsthand.model.paths import within, within_any

_PRIVATE = ("home", "tmp")
# A shell passes over a program that it can't run, and would take the next of that name in silence.
_WITH_TOKEN = (
    "firsthand: {path} holds a token, so the sandbox withholds it; "
    "the user can allow it with --mount {quoted}"
)


class Mount(msgspec.Struct, frozen=True):
    # A way is read-only once the mounts in it are made. With no source, it starts empty.
    kind: Literal["bind", "way", "file", "symlink", "tmpfs", "proc", "dev"]
    path: str
    source: str = ""  # what is bound, or a link's target
    writable: bool = False
    content: bytes = b""
    mode: int = 0o444  # of a file
    is_entry: bool = False  # of a folder that is rebuilt, and as the host has it


def mounts(plan: Plan) -> list[Mount]:
    """Also clears their places in the private folders, of what an earlier run left there."""
    binds = _ordered(plan)
    found = [Mount("bind", bind.path, bind.source, bind.writable) for bind in binds]
    found += [Mount("proc", "/proc"), Mount("dev", "/dev")]
    found += [Mount("tmpfs", at, writable=True) for at in ("/run", "/var/tmp") if _free(at, binds)]
    found += [
        Mount("symlink", path, target)
        for path, target in plan.links.items()
        if _free(path, binds) and not within_any(path, ("/proc", "/dev"))
    ]
    found += _masks(plan.hidden, binds)
    found += _withheld(plan, binds)
    for path, content in plan.stand_ins.items():
        if _backing(plan, path):
            add_stand_in(plan, path, content)
        elif not shows(plan, path) and _past_links(plan, path, binds) == path:
            found.append(Mount("file", path, content=content))
    for path, content in plan.files.items():
        if (real := _past_links(plan, path, binds)) and (place := _place(real, binds)):
            found.append(Mount("file", place, content=content))
    for mount in list(found):
        outer = _holder(os.path.dirname(mount.path), binds)
        if outer and outer.reason in _PRIVATE:
            taken = clear_way(outer.source, os.path.relpath(mount.path, outer.path)).exists()
            if taken and mount.kind == "symlink":
                found.remove(mount)
    sealed = [path for path in parent_folders.to_seal(plan) if _free(path, binds)]
    found += [_way(plan, path, binds) for path in sealed]
    found += _state_below(sealed, plan, binds)
    return in_order(found)


def in_order(found: list[Mount]) -> list[Mount]:
    return sorted(found, key=lambda mount: (_depth(mount.path), mount.kind in ("proc", "dev")))


def bind_at(plan: Plan, path: str) -> Bind | None:
    """The bind in which a path lies inside."""
    binds = (plan.workspace, *reversed(plan.binds), plan.home, plan.tmp)
    holders = (bind for bind in binds if within(path, bind.path))
    return max(holders, key=lambda bind: len(bind.path), default=None)


def shows(plan: Plan, path: str) -> bool:
    """Whether what the host has at this path is there inside."""
    found = bind_at(plan, path)
    if found is None or found.reason in _PRIVATE:
        return False
    return not any(within(path, each) and within(each, found.path) for each in plan.withheld)


def add_stand_in(plan: Plan, path: str, content: bytes) -> bool:
    """Whether it made the file, in a folder of the run's own. It follows no link, so a workload
    may run."""
    if not (found := _backing(plan, path)):
        return False
    os.makedirs(found.source, exist_ok=True)
    *folders, name = os.path.relpath(path, found.path).split("/")
    with ExitStack() as opened, suppress(FileExistsError, NotADirectoryError, PermissionError):
        parent = os.open(found.source, os.O_PATH)
        opened.callback(os.close, parent)
        for folder in folders:
            with suppress(FileExistsError):
                os.mkdir(folder, dir_fd=parent)
            parent = os.open(folder, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY, dir_fd=parent)
            opened.callback(os.close, parent)
        file = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444, dir_fd=parent)
        opened.callback(os.close, file)
        return os.write(file, content) == len(content)
    return False


def _backing(plan: Plan, path: str) -> Bind | None:
    """The private folder of the host's that holds this path, if there is one."""
    found = bind_at(plan, path)
    if found and found.reason in _PRIVATE:
        return found
    is_spare = not shows(plan, path) and within_any(
        path, (*parent_folders.to_seal(plan), *plan.withheld)
    )
    return Bind(plan.spare, "/", False, "tmp") if plan.spare and is_spare else None


def _way(plan: Plan, path: str, binds: list[Bind]) -> Mount:
    private = _holder(path, binds)
    if private and private.reason in _PRIVATE:
        source = clear_way(private.source, os.path.relpath(path, private.path))
    elif plan.spare:
        source = Path(plan.spare + path)
    else:
        return Mount("way", path)
    if source.is_file():
        source.unlink()
    source.mkdir(parents=True, exist_ok=True)
    return Mount("way", path, str(source))


def _state_below(sealed: list[str], plan: Plan, binds: list[Bind]) -> Iterator[Mount]:
    """A variable can put the agent's folder beside the workspace, in a folder that is read-only."""
    for path in plan.state:
        private, above = _holder(path, binds), os.path.dirname(path)
        if not private or private.reason not in _PRIVATE:
            continue
        if any(within(above, way) and within(way, private.path) for way in sealed):
            source = clear_way(private.source, os.path.relpath(path, private.path))
            source.mkdir(parents=True, exist_ok=True)
            yield Mount("bind", path, str(source), writable=True)


def _withheld(plan: Plan, binds: list[Bind]) -> Iterator[Mount]:
    """A file can't be opened, since a program would take an empty one at its word."""
    for path in dict.fromkeys(plan.withheld):
        source = _on_host(path, binds)
        if not _free(path, binds) and os.path.exists(source) and not os.path.islink(source):
            if os.path.isdir(source):
                yield _way(plan, path, binds)
            elif path in plan.with_token and os.access(source, os.X_OK):
                words = shlex.quote(_WITH_TOKEN.format(path=path, quoted=shlex.quote(path)))
                script = f"#!/bin/sh\nprintf '%s\\n' {words} >&2\nexit 126\n"
                yield Mount("file", path, content=os.fsencode(script), mode=0o555)
            else:
                yield Mount("file", path, mode=0)


def _ordered(plan: Plan) -> list[Bind]:
    """Outer before inner, one for each path. The workspace wins, then what the user mounted."""
    by_path = {bind.path: bind for bind in (plan.tmp, plan.home, *plan.binds, plan.workspace)}
    binds: list[Bind] = []
    for bind in sorted(by_path.values(), key=lambda bind: _depth(bind.path)):
        # No mount point is ever made in the host's folders, as for a HOME that doesn't exist.
        if _free(bind.path, binds) or os.path.exists(_on_host(bind.path, binds)):
            binds.append(bind)
    return binds


def _holder(path: str, binds: list[Bind]) -> Bind | None:
    return next((bind for bind in reversed(binds) if within(path, bind.path)), None)


def _on_host(path: str, binds: list[Bind]) -> str:
    holder = _holder(path, binds)
    return holder.source + path[len(holder.path.rstrip("/")) :] if holder else ""


def _free(path: str, binds: list[Bind]) -> bool:
    """Whether something can be made at this path without touching the host's files."""
    holder = _holder(path, binds)
    return holder is None or (holder.reason in _PRIVATE and holder.path != path)


def _past_links(plan: Plan, path: str, binds: list[Bind]) -> str:
    """An image's links are followed here, since bubblewrap could follow one to the host's files."""

    def readlink(step: str) -> str:
        if not _free(step, binds):
            return os.readlink(_on_host(step, binds))
        if step not in plan.links:
            raise FileNotFoundError(step)
        return plan.links[step]

    return resolved(path, readlink) if plan.rootfs else path


def _place(path: str, binds: list[Bind]) -> str:
    """Where a file for this path goes, if anywhere: /etc/resolv.conf is often a link into /run."""
    for _ in range(MOST_LINKS):
        if _free(path, binds):
            return path
        source = _on_host(path, binds)
        if not os.path.islink(source):
            return path if os.path.isfile(source) else ""
        path = os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(source)))
    return ""


def _masks(hidden: list[str], binds: list[Bind]) -> list[Mount]:
    masks: dict[str, Mount] = {}
    for secret in hidden:
        for bind in binds:
            if not within(secret, bind.source) or not os.path.exists(secret):
                continue
            path = os.path.normpath(os.path.join(bind.path, os.path.relpath(secret, bind.source)))
            if _holder(path, binds) is not bind:
                continue
            # A mount point can't be renamed, so no store of the workload's can take its place.
            for outer, inner in zip(_above(secret), _above(path), strict=False):
                if bind.writable and inner != bind.path and within(inner, bind.path):
                    masks.setdefault(inner, Mount("bind", inner, outer, writable=True))
            is_folder = os.path.isdir(secret)
            masks[path] = Mount("tmpfs", path) if is_folder else Mount("file", path)
    emptied = [mask.path for mask in masks.values() if mask.kind == "tmpfs"]
    return [mask for mask in masks.values() if not within_any(os.path.dirname(mask.path), emptied)]


def _above(path: str) -> Iterator[str]:
    while (path := os.path.dirname(path)) != "/":
        yield path


def _depth(path: str) -> int:
    return path.rstrip("/").count("/")
