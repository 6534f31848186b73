"""Where a path lies, and what sort of file it is."""

from typing import Literal

from firsthand.model.events.run import Start
from firsthand.model.paths import within

Zone = Literal["workspace", "mount", "home", "scratch", "system"]

# Folders that tools fill, and can fill again.
_DEPENDENCIES = frozenset(
    {"node_modules", "site-packages", "dist-packages", "__pycache__", ".cache", ".npm"}
    | {".pnpm-store", "_cacache", ".gradle", ".m2", ".tox", ".nox"}
)
_GENERATED = _DEPENDENCIES | (
    {"build", "dist", "target", "out", "obj", "coverage", "htmlcov", ".venv", "venv", "tmp"}
    | {".next", ".nuxt", ".turbo", ".svelte-kit", "_build", "_site", "CMakeFiles", ".eggs"}
    | {".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".nyc_output", "vendor"}
)
_GENERATED_ENDINGS = (
    *(".o", ".a", ".so", ".d", ".pyc", ".class", ".log", ".tmp", ".map", ".tsbuildinfo"),
    *(".coverage", ".gcda", ".gcno", ".swp", ".orig", ".bak", "~"),
)
_SOURCE_ENDINGS = frozenset(
    {"py", "js", "jsx", "mjs", "cjs", "ts", "tsx", "c", "h", "cc", "cpp", "hpp", "rs", "go"}
    | {"java", "kt", "scala", "cs", "rb", "php", "swift", "sh", "lua", "ex", "exs", "vue", "sql"}
    | {"svelte", "zig", "ml", "hs", "dart", "pl", "r", "jl"}
)
_TEST_FOLDERS = frozenset({"test", "tests", "__tests__", "spec", "specs", "testing", "e2e"})
_SCRATCH: tuple[str, ...] = (
    "/tmp/",
    "/var/tmp/",
    "/dev/",
    "/proc/",
    "/sys/",
    "/run/firsthand/",
    "/run/user/",
)
_SCRATCH += ("/newroot/", "/oldroot/")  # where a nested bubblewrap puts its mounts together


def is_dependency(path: str) -> bool:
    """A package's file, a cache's, or one of git's objects."""
    return not _DEPENDENCIES.isdisjoint(path.split("/")) or "/.git/objects/" in path


def is_generated(path: str) -> bool:
    """Takes a path from the workspace or HOME: what those are called says nothing."""
    folders = path.split("/")[:-1]
    return (
        path.endswith(_GENERATED_ENDINGS)
        or not _GENERATED.isdisjoint(folders)
        or any(name.endswith((".egg-info", ".dist-info")) or name == ".git" for name in folders)
    )


def is_source(path: str) -> bool:
    return path.rpartition(".")[2].lower() in _SOURCE_ENDINGS


def is_test(path: str) -> bool:
    *folders, name = path.split("/")
    stem = name.partition(".")[0]
    return is_source(name) and (
        not _TEST_FOLDERS.isdisjoint(folders)
        or stem in ("test", "tests", "conftest")
        or stem.startswith("test_")
        or stem.endswith(("_test", "_tests", "_spec", "Test", "Tests"))
        or any(part in name for part in (".test.", ".spec."))
    )


class Places:
    def __init__(self, start: Start) -> None:
        self.workspace, self.home = start.workspace, start.home
        self.isolated = start.isolation not in ("none", "unknown")
        self.has_own_system = start.isolation == "microvm"  # with root, and container engines
        zones: dict[str, Zone] = {self.home: "home"}
        self._work_tree = ""  # the repository's top folder, if the workspace lies below it
        for seen in start.visible:
            is_around = seen.path != self.workspace and within(self.workspace, seen.path)
            if seen.reason == "git" and is_around and not seen.path.endswith((".git", "/.bare")):
                if seen.writable:
                    self._work_tree, zones[seen.path] = seen.path, "mount"
            elif seen.writable and seen.reason in ("mount", "git"):
                zones[seen.path] = "mount" if seen.reason == "mount" else "workspace"
            elif seen.reason == "cache":
                zones[seen.path] = "scratch"
        if (temporary := start.env.get("TMPDIR", "")).startswith("/"):
            zones.setdefault(temporary, "scratch")
        zones[self.workspace] = "workspace"
        self._zones = [
            (folder.rstrip("/") + "/", zones[folder]) for folder in sorted(zones, key=len)[::-1]
        ]

    def locate(self, path: str) -> tuple[Zone, str]:
        """Its zone, and its path from the top of that."""
        asked = path + "/"
        for folder, zone in self._zones:
            if asked.startswith(folder):
                return zone, path[len(folder) :]
        scratch = asked.startswith(_SCRATCH) or not path.startswith("/")
        return "scratch" if scratch else "system", path.lstrip("/")

    def zone(self, path: str) -> Zone:
        return self.locate(path)[0]

    def is_checked_out(self, path: str) -> bool:
        """In the workspace, or in the rest of its work tree, which git works on as one."""
        is_around = bool(self._work_tree) and within(path, self._work_tree)
        return is_around or self.zone(path) == "workspace"

    def is_broad(self, folder: str) -> bool:
        """The workspace, HOME, or a folder that holds one of them."""
        return within(self.workspace, folder) or within(self.home, folder)

    def shown(self, path: str) -> str:
        if path != self.workspace and within(path, self.workspace):
            return path[len(self.workspace) :].lstrip("/")
        if path != self.home and within(path, self.home) and self.home != "/":
            return "~" + path[len(self.home) :]
        return path
