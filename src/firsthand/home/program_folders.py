"""Tells the programs in a folder on PATH, and what they need, from the private files near them.

A script needs what it names: a sibling that it sources or imports, a data file, a subfolder. What a
compiled program needs can't be told, so a folder that came with one is left as it came.
"""

import os
import re

from firsthand import regex
from firsthand.secrets import shapes

_LARGEST_SCRIPT = 1 << 18  # of a longer one, this much is read
_MOST_READ = 2000  # scripts of one folder
_DEEPEST = 8
_OWN_NAMES = ("scripts", "dotfiles", ".scripts", ".dotfiles", ".bin")
_CODE = (
    *(".sh", ".bash", ".zsh", ".fish", ".py", ".pl", ".pm", ".rb", ".js", ".cjs", ".mjs", ".ts"),
    *(".php", ".lua", ".tcl", ".awk", ".sed", ".jq", ".R"),
)
# What a runtime loads without its being named.
_LOADED = regex.lazy(r".*\.(?:so(?:\.\d+)*|jar|dll|node|wasm|phar|pyc)|package\.json")
_PACKAGES = ("node_modules", "site-packages", "__pycache__")
_WORD = regex.lazy(r"[\w.+-]+")
_COMMENT = regex.lazy(r"(?m)^[ \t]*#(?!!).*")


class ProgramFolder:
    """`apart` are paths that are shown for another reason, and `wanted` also the ways to them."""

    def __init__(self, folder: str, is_personal: bool, wanted: set[str], apart: set[str]) -> None:
        self.needed: list[str] = []  # of its own entries
        self.unneeded: list[str] = []  # at any depth
        self.with_token: list[str] = []
        self._wanted, self._apart = wanted, apart
        self._words: set[str] = set()
        self._scripts: list[str] = []  # whose words are yet to be taken
        self._read, self._has_compiled = 0, False
        waiting = self._take([(entry, 0, False) for entry in _entries(folder)])
        is_own = is_personal or os.path.basename(folder) in _OWN_NAMES
        if is_own or not self._has_compiled or os.path.exists(f"{folder}/.git"):
            self.unneeded = [entry.path for entry, _, _ in waiting]

    def _take(self, waiting: list["_Found"]) -> list["_Found"]:
        """Returns those that nothing needs."""
        while True:
            round_, waiting, is_done = sorted(waiting, key=lambda each: each[0].is_dir()), [], True
            for entry, depth, in_named in round_:
                if entry.is_dir(follow_symlinks=False):
                    self._learn_names()
                is_named = self._is_named(entry)
                if not (is_named or self._is_needed(entry, in_named)):
                    waiting.append((entry, depth, in_named))
                    continue
                is_done = False
                if not depth:
                    self.needed.append(entry.path)
                if entry.is_file(follow_symlinks=False):
                    self._read_script(entry.path, depth)
                elif entry.is_dir(follow_symlinks=False) and not self._is_whole(entry, depth):
                    waiting += [(each, depth + 1, is_named) for each in _entries(entry.path)]
            if is_done or not waiting:
                return waiting
            self._learn_names()

    def _is_named(self, entry: os.DirEntry[str]) -> bool:
        name = entry.name.rpartition(".")[0] if entry.name.endswith(_CODE) else entry.name
        words = _WORD.findall(name)
        is_named = bool(words) and self._words.issuperset(words)
        return entry.name != ".git" and (is_named or entry.name in self._words)

    def _is_needed(self, entry: os.DirEntry[str], in_named: bool) -> bool:
        if entry.is_symlink() or entry.path in self._wanted:  # a link shows nothing by itself
            return True
        if entry.is_dir():
            return in_named or entry.name in _PACKAGES
        is_code = (in_named and entry.name.endswith(_CODE)) or _LOADED.fullmatch(entry.name)
        return bool(is_code) or os.access(entry, os.X_OK)

    def _is_whole(self, entry: os.DirEntry[str], depth: int) -> bool:
        is_packages = entry.name in _PACKAGES or os.path.exists(f"{entry.path}/pyvenv.cfg")
        return is_packages or entry.path in self._apart or depth >= _DEEPEST

    def _read_script(self, path: str, depth: int) -> None:
        self._read += 1
        content = script(path) if self._read <= _MOST_READ else ""
        if content is None:
            self._has_compiled |= not depth and os.access(path, os.X_OK)
        elif holds_token(content):
            self.with_token.append(path)
        elif content.startswith("#!") or path.endswith(_CODE) or os.access(path, os.X_OK):
            self._scripts.append(content)

    def _learn_names(self) -> None:
        while self._scripts:
            content = self._scripts.pop()
            self._words.update(_WORD.findall(_COMMENT.sub("", content)))
            for line in re.findall(r"(?m)^[ \t]*(?:from|import) .*", content):
                self._words.update(re.findall(r"\w+", line))


_Found = tuple[os.DirEntry[str], int, bool]  # its depth, and whether a script names its folder


def script(path: str) -> str | None:
    """None for a file that is not text."""
    try:
        with open(path, "rb") as file:
            start = file.read(256)
            return None if b"\0" in start else os.fsdecode(start + file.read(_LARGEST_SCRIPT))
    except OSError:
        return ""


def holds_token(content: str) -> bool:
    return bool(content) and any(shapes.find(content, certain=True))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
