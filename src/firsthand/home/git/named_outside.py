"""What a repository names outside itself: hooks, settings, borrowed objects and local remotes.

A run can write all that names them, so none is shown unasked. Without its hooks or its ignore
file git would commit what it should not, so then the run does not start. The rest is said first.
"""

import os
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from firsthand.errors import FirsthandError
from firsthand.home.git import setting_rules as rules
from firsthand.home.git.program import Git, InForce
from firsthand.isolation import layout, repository
from firsthand.isolation.paths import MOST_LINKS, links_along
from firsthand.isolation.plan import Plan
from firsthand.model.paths import within, within_any

_HOOK = (
    r"(pre|post)-(commit|merge|merge-commit|rebase|push|checkout|rewrite|applypatch|auto-gc)"
    r"|(prepare-)?commit-msg|applypatch-msg|reference-transaction|post-index-change"
)
_SAFEGUARDS = ("core.hookspath", "core.excludesfile")
_WORTH_ASKING = r"(?i)hookspath|excludesfile|attributesfile|\[include"
_DEEPEST_BORROWING = 5  # as git allows


class _Need(NamedTuple):
    path: str
    what: str
    is_safeguard: bool = False
    writable: bool = False


def check(plan: Plan, git: Git, in_force: list[InForce], folders: list[str]) -> list[str]:
    """What to say before the start. `folders` are git's, of every repository that is shown."""
    needs: list[_Need] = []
    top = repository.top_of(plan.workspace.path, plan.home.path)
    own = repository.claimed(top) if top else ""
    if own:
        needs += _of_repository(plan, top, own, in_force)
        needs += _remotes(plan, top, in_force)
        if not repository.at(top):
            what = f"git will fail, since {top}/.git leads outside the sandbox"
            marker = f"{top}/.git"
            paths = [top, marker if os.path.islink(marker) else own]
            needs += [_Need(path, what, writable=True) for path in paths]
    for folder in folders:
        if folder != own and (folder.endswith("/.git") or "/modules/" in folder):
            is_asked = re.search(_WORTH_ASKING, repository.read(f"{folder}/config"))
            inner = git.in_force("/", GIT_DIR=folder) if is_asked else None
            shared = [each for each in in_force if not each.is_local]
            needs += _of_repository(plan, _top(folder, inner or []), folder, inner or shared)
    flags: dict[str, dict[str, None]] = {}
    missing = [need for need in needs if _is_missing(plan, need.path)]
    # git can't commit at all without its own folder, and a writable mount brings all that is in it.
    whole = [need.path for need in missing if need.writable]
    missing = [need for need in missing if not within_any(os.path.dirname(need.path), whole)]
    safeguards = [need for need in missing if need.is_safeguard]
    for need in safeguards or missing:
        mount = _way_out(plan, need.path) + ":rw" * need.writable
        flags.setdefault(need.what, {})[f"--mount {shlex.quote(mount)}"] = None
    if safeguards:
        every = " ".join({flag: None for each in flags.values() for flag in each})
        raise FirsthandError(
            f"git would commit unchecked in the sandbox, which lacks {' and '.join(flags)}",
            "A run can change a repository's settings, so what they name is shown only if you ask."
            f"\nIf you set this up, add: {every}\nIf not, remove it. Nothing was run.",
        )
    return [f"{what}; to allow it: {' '.join(each)}" for what, each in flags.items()]


def _of_repository(plan: Plan, top: str, folder: str, in_force: list[InForce]) -> Iterator[_Need]:
    last = {each.key: each for each in in_force}
    named = last.get("core.hookspath")
    hooks = _path(plan, top, named.value) if named else f"{folder}/hooks"
    names = os.listdir(hooks) if os.path.isdir(hooks) and os.access(hooks, os.R_OK) else []
    for hook in (f"{hooks}/{name}" for name in sorted(names) if re.fullmatch(_HOOK, name)):
        if os.access(hook, os.X_OK):
            yield _Need(hooks, f"the hooks in {hooks}", True)
            if os.path.islink(hook) or not _is_missing(plan, hooks):
                yield _Need(hook, f"the hooks in {hooks}", True)
    if os.path.isfile(exclude := f"{folder}/info/exclude"):
        yield _Need(exclude, f"the ignore file {exclude}", True)
    for each in filter(lambda each: each.is_local, in_force):
        origin, is_last = _path(plan, top, each.origin), last[each.key] is each
        if not within(origin, folder):
            is_safeguard = is_last and each.key in _SAFEGUARDS
            what = f"the settings in {origin}" + " will not apply" * (not is_safeguard)
            yield _Need(origin, what, is_safeguard)
        if is_last and rules.names_file(each.key):
            path, is_safeguard = _path(plan, top, each.value), each.key in _SAFEGUARDS
            what = f"the file of this repository's {each.key}" + " is missing" * (not is_safeguard)
            if os.path.isfile(path):
                yield _Need(path, what, is_safeguard)
        elif is_last and rules.is_command(each.key):
            for path in (_path(plan, top, word) for word in rules.paths_in(each.value)):
                is_program = os.access(path, os.X_OK) or path.endswith(rules.SCRIPT_ENDINGS)
                if is_program and os.path.isfile(path):
                    yield _Need(path, f"the program of this repository's {each.key} is missing")
    what = "git will fail, since the repository borrows objects from another"
    yield from (_Need(path, what) for path in _borrowed(f"{folder}/objects"))


def _remotes(plan: Plan, top: str, in_force: list[InForce]) -> Iterator[_Need]:
    for each in in_force:
        if found := re.fullmatch(r"remote\.(.*)\.(?:push)?url", each.key):
            url = each.value
            path = _path(plan, top, unquote(url[7:]) if url.startswith("file://") else url)
            what = f"git can't fetch from or push to {found[1]}, a folder outside the sandbox"
            for folder in (f"{path}/.git", path, f"{path}.git"):
                if url and os.path.isfile(f"{folder}/HEAD"):
                    yield _Need(folder, what, writable=True)
                    yield from (_Need(other, what) for other in _borrowed(f"{folder}/objects"))
                    break


def _borrowed(objects: str) -> list[str]:
    found, level = {objects: None}, [objects]
    for _ in range(_DEEPEST_BORROWING):
        named = (
            os.path.normpath(os.path.join(folder, line))
            for folder in level
            for line in repository.read(f"{folder}/info/alternates").splitlines()
        )
        level = [each for each in dict.fromkeys(named) if each not in found]
        level = [each for each in level if os.path.isdir(f"{each}/pack")]
        found |= dict.fromkeys(level)
    return list(found)[1:]


def _top(folder: str, in_force: list[InForce]) -> str:
    trees = (each.value for each in reversed(in_force) if each.key == "core.worktree")
    return os.path.normpath(os.path.join(folder, next(trees, "..")))


def _path(plan: Plan, top: str, named: str) -> str:
    named = plan.home.path + named[1:] if named.startswith("~/") else named
    return os.path.normpath(os.path.join(top, named))


def _is_missing(plan: Plan, path: str) -> bool:
    real = os.path.realpath(path)
    if within_any(real, [*plan.hidden, "/proc", "/dev"]):  # no mount would bring it
        return False
    links = (link for link in links_along(path) if link not in plan.links)
    return not all(layout.shows(plan, step) for step in (*links, real))


def _way_out(plan: Plan, path: str) -> str:
    """The name to mount it by: `--mount` follows no link that a run can change."""
    for _ in range(MOST_LINKS):
        link = next(links_along(path), "")
        if not link or not within_any(link, plan.changeable):
            break
        target = os.path.join(os.path.dirname(link), os.readlink(link))
        path = os.path.normpath(target + path[len(link) :])
    return path
