"""What in a run's private HOME and /tmp nobody would miss."""

import fnmatch
from collections.abc import Sequence

from firsthand import agents, regex

# What programs leave of their own accord. Settings, state and most caches start with a dot.
_ANYWHERE = (".*", "node_modules", "__pycache__", "*.lock", "*.pid", "*.pyc", "*.o", "*.tmp")
_AT_THE_TOP = {
    "home": ("go", "snap", "nltk_data", "perl5"),
    "tmp": (
        *agents.of_all(lambda agent: agent.files.in_tmp),
        *("bun-*", "tmp*", "temp-*"),
        *("*-cache", "*-cache-*", "*_cache", "pip-*", "uv-*", "npm-*", "yarn--*", "xfs-*"),
        *("pytest-of-*", "jest*", "vitest*", "tsx-*", "playwright*", "puppeteer*"),
        *("go-build*", "go-link*", "rustc*", "cargo-*", "hsperfdata_*", "MSBuild*", "NuGet*"),
    ),
}
_LITTER = {
    kind: regex.lazy("|".join(map(fnmatch.translate, globs)))
    for kind, globs in {**_AT_THE_TOP, "": _ANYWHERE}.items()
}


def is_litter(kind: str, names: Sequence[str]) -> bool:
    """`kind` is home or tmp, and `names` are the parts of a path from there."""
    return bool(_LITTER[kind].match(names[0])) or any(map(_LITTER[""].match, names))


def is_temporary(mode: int) -> bool:
    """mkstemp and mkdtemp shut others out, whatever the umask allows them."""
    with open("/proc/self/status", "rb") as status:
        umask = int(status.read().partition(b"\nUmask:")[2].split()[0], 8)
    return not mode & 0o077 and umask & 0o044 != 0o044
