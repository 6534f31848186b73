"""What is kept from run to run: each workspace's package caches, and named sandboxes."""

import contextlib
import fnmatch
import hashlib
import itertools
import os
import re
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from firsthand.errors import FirsthandError
from firsthand.isolation import layout
from firsthand.isolation.paths import clear_way
from firsthand.isolation.plan import Bind, Plan
from firsthand.ledger import disk
from firsthand.model.paths import within, within_any

CACHES, SANDBOXES = "caches", "sandboxes"  # folders of the store

# The host's own caches stay out of reach: a run could plant code in them for the user to install.
_CACHE_VARIABLES = {
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "CARGO_HOME": "cargo",
    "GOMODCACHE": "go-modules",
    "GOCACHE": "go-build",
}
# These stand at their usual place in HOME, in a project that has one of the files. No variable
# moves Gradle's without its settings. Of Gradle's other caches, one holds the results of tests.
_GRADLE = ("build.gradle*", "settings.gradle*")
_CACHE_FOLDERS = {
    ".m2/repository": ("pom.xml",),
    ".gradle/caches/modules-2": _GRADLE,
    ".gradle/wrapper": _GRADLE,
}
PNPM_STORE = "pnpm_config_store_dir"
_MOST_FOLDERS, _MOST_NAMES = 100, 500  # that are looked at for those files
# The host's ~/.local/bin is often on PATH, and so read-only inside. Tools go elsewhere.
_TOOL_VARIABLES = {
    "npm_config_prefix": "",
    "PYTHONUSERBASE": "",
    "CARGO_INSTALL_ROOT": "",
    "PIPX_BIN_DIR": "/bin",
    "UV_TOOL_BIN_DIR": "/bin",
    "GOBIN": "/bin",
}


def add_caches(plan: Plan, store: Path) -> None:
    """Each folder of the host's is a bind of its own, so no run can put a link in its place."""
    source = store / CACHES / hashlib.sha256(os.fsencode(plan.workspace.path)).hexdigest()[:16]
    path = f"{plan.home.path}/.cache/firsthand"
    shown = (plan.workspace, *plan.binds)
    if not any(f"{path}/".startswith(bind.path.rstrip("/") + "/") for bind in shown):
        plan.binds.append(Bind(os.path.realpath(disk.make_folder(source)), path, True, "cache"))
        plan.env |= {name: f"{path}/{folder}" for name, folder in _CACHE_VARIABLES.items()}

    def keep(name: str, at: str) -> bool:
        if within_any(at, (bind.path for bind in shown if bind.reason in ("workspace", "mount"))):
            return False
        if layout.shows(plan, os.path.dirname(at)) and not os.path.isdir(at):
            return False  # a toolchain's folder, which has no place for it
        folder = disk.make_folder(source.with_name(f"{source.name}-{name}"))
        plan.binds.append(Bind(os.path.realpath(folder), at, True, "cache"))
        plan.withheld[:] = [each for each in plan.withheld if not within(each, at)]
        return True

    near = _names_near(plan.workspace.source)
    for folder, marks in _CACHE_FOLDERS.items():
        if _has(near, marks):
            keep(os.path.basename(folder), f"{plan.home.path}/{folder}")
    # node_modules records the store's path, and pnpm refuses another. Left to itself, it would
    # make a store in the workspace, since it can't link from one mount to another.
    if "package.json" in near and (
        _has(near, ("pnpm-*.yaml",)) or shutil.which("pnpm", path=plan.env.get("PATH", ""))
    ):
        usual = f"{plan.home.path}/.local/share/pnpm/store"
        plan.env[PNPM_STORE] = usual if keep("pnpm", usual) else f"{path}/pnpm"


def has_any(plan: Plan, marks: tuple[str, ...]) -> bool:
    """Whether the workspace has such a file at its top, or in one of the first folders there."""
    return _has(_names_near(plan.workspace.source), marks)


def _has(found: list[str], marks: tuple[str, ...]) -> bool:
    return any(fnmatch.filter(found, mark) for mark in marks)


def _names_near(top: str) -> list[str]:
    found = _names_in(top)
    folders = (name for name in found if not name.startswith((".", "node_modules")))
    for name in sorted(folders)[:_MOST_FOLDERS]:
        found += _names_in(f"{top}/{name}")
    return found


def _names_in(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in itertools.islice(entries, _MOST_NAMES)]
    except OSError:
        return []


def is_in_home(plan: Plan, cache: Bind) -> bool:
    """Whether it is one of those that the tools use only if they can write there."""
    return os.path.relpath(cache.path, plan.home.path) in _CACHE_FOLDERS


def copy_to_home(plan: Plan, cache: Bind) -> None:
    """For a run that must leave the cache as it is. Another may be writing there, so no link is
    followed."""
    target = clear_way(plan.home.source, os.path.relpath(cache.path, plan.home.path))
    for folder, _, files, opened in os.fwalk(cache.source):
        into = clear_way(str(target), os.path.relpath(folder, cache.source))
        into.mkdir(parents=True, exist_ok=True)
        for name in files:
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            with (
                contextlib.suppress(OSError),
                open(os.open(name, flags, dir_fd=opened), "rb") as old,
            ):
                if stat.S_ISREG(mode := os.fstat(old.fileno()).st_mode):
                    with clear_way(str(into), name).open("wb") as new:
                        shutil.copyfileobj(old, new)
                        os.fchmod(new.fileno(), mode & 0o777)


@contextlib.contextmanager
def named(plan: Plan, store: Path, name: str) -> Iterator[None]:
    """Gives the plan the HOME that is kept under this name."""
    with claim(store, name) as folder:
        home = os.path.realpath(disk.make_folder(folder / "home"))
        plan.home = structs.replace(plan.home, source=home)
        plan.lasting = os.path.realpath(folder)
        tools = f"{plan.home.path}/.local/sandbox"
        plan.env |= {variable: tools + rest for variable, rest in _TOOL_VARIABLES.items()}
        plan.env["PATH"] = f"{tools}/bin:{plan.env['PATH']}"
        yield


@contextlib.contextmanager
def claim(store: Path, name: str) -> Iterator[Path]:
    """One run at a time has a named sandbox, so that all that changes in it is that run's doing."""
    import fcntl

    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise FirsthandError(
            f"a sandbox can't be named {name[:80]!r}",
            "Use up to 64 letters, digits, dots, dashes and underscores.",
        )
    folder = disk.make_folder(store / SANDBOXES / name)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FirsthandError(
                f"another run has the sandbox {name}", "Wait for it to end, or use another name."
            ) from None
        yield folder


def names(store: Path) -> list[str]:
    return sorted(path.parent.name for path in store.glob(f"{SANDBOXES}/*/home"))
