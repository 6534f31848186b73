"""What a run from a subfolder gets of the rest of the work tree.

git has to write the tracked files there, or a checkout half happens. What git ignores is where
people keep their secrets, so that is withheld, but for what a build needs and can make again.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from firsthand import agents, host_git, secrets
from firsthand.errors import FirsthandError
from firsthand.home import nearby_secrets
from firsthand.home.git.program import Git
from firsthand.isolation import repository
from firsthand.isolation.repository import Repository
from firsthand.model.paths import within, within_any
from firsthand.secrets import files, shapes, value_kinds

MOST_MOUNTS = 1000  # bubblewrap's time grows with the square of their number
_MOST_READ, _LARGEST_READ = 2000, 1 << 16  # of untracked files; further ones go by their names
_LARGEST_EXCLUDE = 1 << 20
_SECONDS = 120
_STATUS = (
    *("--no-optional-locks", "status", "-z", "--porcelain=v2", "--no-renames"),
    *("--ignored=matching", "--untracked-files=all"),
    "--ignore-submodules=dirty",  # or git would start in each submodule, under its settings
)

# Ignored folders that are shown read-only, and so need no snapshot.
_BUILT = frozenset(
    {"node_modules", "bower_components", "vendor", ".venv", "venv", ".yarn", ".pnpm-store", "Pods"}
    | {"dist", "build", "target", "out", "lib", "bin", "obj", "esm", "cjs", "types", "_build"}
    | {"deps", "gen", "generated", "__generated__", ".gradle", ".dart_tool"}
)
# Ignored files and folders that are left as they are: a mount for each would be too many.
_BUILT_ENDINGS = (
    *(".o", ".a", ".so", ".d", ".lo", ".la", ".pyc", ".class", ".jar", ".wasm", ".node", ".mo"),
    *(".d.ts", ".map", ".tsbuildinfo", ".pb.go", "_pb2.py", "_pb2.pyi", "_pb2_grpc.py", ".g.dart"),
    *("/__pycache__", ".egg-info", "/.DS_Store"),
)
# Ignored files that choose tools and steer agents. They are judged as untracked files are.
_SETTINGS = (
    *("/.gitignore", "/.python-version", "/.tool-versions", "/.nvmrc", "/.node-version"),
    *(".lock", "/package-lock.json", "/go.work", "/go.work.sum", "/.pnp.cjs", "/.pnp.loader.mjs"),
    *("/_version.py", "/.pre-commit-config.yaml"),
    *agents.of_all(lambda agent: agent.files.steering),
)
_DATA_ENDINGS = (".json", ".yaml", ".yml", ".toml", ".ini", ".conf", ".cfg", ".properties", ".txt")


class Siblings(msgspec.Struct):
    read_only: list[str] = []
    withheld: list[str] = []
    unignored: list[str] = []  # of the withheld: those that `git add -A` would try to read


def sort_out(
    git: Git, found: Repository, shown: list[str], needed: list[str], excludes: str
) -> Siblings:
    """`shown` is what the run gets whole, and `needed` the folders of its programs and hooks."""
    siblings, read = Siblings(), 0
    for path, is_ignored in _not_in_git(git, found, shown, excludes):
        is_folder, path = path.endswith("/"), path.rstrip("/")
        names = path[len(found.top) :].split("/")
        if within_any(path, shown) or path.endswith(_BUILT_ENDINGS) or os.path.islink(path):
            continue
        is_needed = any(within(each, path) or within(path, each) for each in needed)
        if is_folder and (is_needed or (is_ignored and _is_built(path))):
            siblings.read_only.append(path)
            siblings.withheld += nearby_secrets.in_folder(path, 2)
            continue
        if not is_folder and (is_needed or not is_ignored or path.endswith(_SETTINGS)):
            is_read = "node_modules" not in names and (read := read + 1) <= _MOST_READ
            if not (_holds_secret(path) if is_read else secrets.is_secret_file(path)):
                continue
        siblings.withheld.append(path)
        if not is_ignored:
            siblings.unignored.append(path)
    if (count := len(siblings.read_only) + len(siblings.withheld)) > MOST_MOUNTS:
        raise FirsthandError(
            f"{found.top} has {count:,} ignored files and folders outside the workspace, and at "
            f"most {MOST_MOUNTS:,} can be withheld from a run",
            f"Start from {found.top}, or show it all with --mount {found.top}:rw. Nothing was run.",
        )
    return siblings


def _is_built(folder: str) -> bool:
    return os.path.basename(folder) in _BUILT or os.path.isfile(f"{folder}/pyvenv.cfg")


def _holds_secret(path: str) -> bool:
    content = repository.read(path, _LARGEST_READ)
    if secrets.is_secret_file(path):
        data = os.fsencode(content)
        is_text = len(data) < _LARGEST_READ and b"\0" not in data
        return not is_text or bool(files.secrets(path, data))
    found = shapes.find(content, certain=not path.endswith(_DATA_ENDINGS), public=False)
    if "compose." in os.path.basename(path):  # its passwords are made up for its own containers
        return any(value_kinds.has_random_part(content[start:end]) for start, end, _ in found)
    return any(found)


def _not_in_git(
    git: Git, found: Repository, shown: list[str], excludes: str
) -> Iterator[tuple[str, bool]]:
    """Each path, and whether git ignores it. A folder's ends with a slash."""
    for record in _status(git, found, shown, excludes):
        if record[0] in "!?":
            yield f"{found.top}/{record[2:]}", record[0] == "!"
        elif record.startswith("1 ") and (fields := record.split(" ", 8))[4] == "160000":
            top = f"{found.top}/{fields[8]}"
            if os.path.realpath(top) == top and (submodule := repository.at(top)):
                yield from _not_in_git(git, submodule, shown, excludes)


def _status(git: Git, found: Repository, shown: list[str], excludes: str) -> list[str]:
    """git gets a folder of our making, with the real index and objects but none of the settings."""
    inner = [os.path.relpath(path, found.top) for path in shown if within(path, found.top)]
    formats = host_git.formats(repository.read(f"{found.common}/config"))
    formats.pop("refstorage", None)  # it needs no ref
    with tempfile.TemporaryDirectory(prefix="firsthand-") as temporary:
        folder = Path(temporary)
        host_git.configure(folder, formats)
        for name in ("refs", "info"):
            (folder / name).mkdir()
        (folder / "HEAD").write_text("ref: refs/heads/none\n")
        patterns = repository.read(f"{found.common}/info/exclude", _LARGEST_EXCLUDE)
        (folder / "info/exclude").write_bytes(os.fsencode(patterns))
        (folder / "objects").symlink_to(f"{found.common}/objects")
        for name in os.listdir(found.own):
            if name == "index" or name.startswith("sharedindex."):
                (folder / name).symlink_to(f"{found.own}/{name}")
        command = [git.program, "--work-tree=.", "-c", f"core.excludesFile={excludes}", *_STATUS]
        command += ["--", ".", *(f":(exclude,literal){path}" for path in inner)]
        try:
            done = host_git.run(command, folder, Path(found.top), timeout=_SECONDS)
        except subprocess.TimeoutExpired:
            raise _unknown(found, f"git gave no answer in {_SECONDS} s") from None
    if done.returncode:
        raise _unknown(found, os.fsdecode(host_git.complaint(done)))
    return os.fsdecode(done.stdout).split("\0")[:-1]


def _unknown(found: Repository, cause: str) -> FirsthandError:
    return FirsthandError(
        f"can't tell which files git ignores in {found.top}: {cause}",
        f"Mend the repository, or start from {found.top}. Nothing was run.",
    )
