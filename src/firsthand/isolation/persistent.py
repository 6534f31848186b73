"""What is kept from run to run: each workspace's package caches, and named sandboxes."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from firsthand.errors import FirsthandError
from firsthand.isolation.plan import Bind, Plan
from firsthand.ledger import disk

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
    source = store / CACHES / hashlib.sha256(os.fsencode(plan.workspace.path)).hexdigest()[:16]
    path = f"{plan.home.path}/.cache/firsthand"
    shown = (plan.workspace, *plan.binds)
    if not any(f"{path}/".startswith(bind.path.rstrip("/") + "/") for bind in shown):
        plan.binds.append(Bind(os.path.realpath(disk.make_folder(source)), path, True, "cache"))
        plan.env |= {name: f"{path}/{folder}" for name, folder in _CACHE_VARIABLES.items()}


@contextlib.contextmanager
def named(plan: Plan, store: Path, name: str) -> Iterator[None]:
    """Gives the plan the HOME that is kept under this name."""
    with claim(store, name) as folder:
        home = os.path.realpath(disk.make_folder(folder / "home"))
        plan.home = structs.replace(plan.home, source=home)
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
