"""What an agent's tool calls say that they will do, in the same terms for every agent."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

# input: types into a shell that an earlier call started. script: code that calls other tools.
Kind = Literal[
    "shell", "input", "script", "read", "search", "edit", "fetch", "agent", "mcp", "other"
]
SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "fish"})


class Intent(Struct, frozen=True):
    kind: Kind
    commands: tuple[str, ...] = ()  # shell text; a script may hold several
    paths: tuple[str, ...] = ()  # as the model wrote them, so perhaps relative
    cwd: str = ""
    url: str = ""
    background: bool = False
    server: str = ""  # of an MCP tool
    tool: str = ""  # an MCP tool's name on its server


class Tool(Struct, frozen=True):
    """A tool's kind, and the keys of its input that hold each part of an Intent."""

    kind: Kind
    command: str = ""
    path: str = ""
    cwd: str = ""
    url: str = ""
    background: str = ""
    parse: Callable[[Any], Intent] | None = None  # for an input that keys can't describe


def intent_of(tools: Mapping[str, Tool], name: str, input: Any) -> Intent:
    tool = tools.get(name)
    if tool is None:
        return _guess(name, input)
    if tool.parse:
        return tool.parse(input)
    fields = input if isinstance(input, dict) else {}
    command, path = _command(fields.get(tool.command)), _text(fields.get(tool.path))
    return Intent(
        tool.kind,
        commands=(command,) if command else (),
        paths=(path,) if path else (),
        cwd=_text(fields.get(tool.cwd)),
        url=_text(fields.get(tool.url)),
        background=fields.get(tool.background) is True,
    )


def plain_shell(argv: Sequence[str]) -> str | None:
    """The script of `sh -c SCRIPT`, with any other flags."""
    if not argv or argv[0].rpartition("/")[2].lstrip("-") not in SHELLS:
        return None
    has_script = False
    for word in argv[1:]:
        if not word.startswith("-"):
            return word if has_script else None
        has_script |= not word.startswith("--") and "c" in word
    return None


def _guess(name: str, input: Any) -> Intent:
    """For a tool that no profile lists, go by the names that most agents use."""
    fields = input if isinstance(input, dict) else {}
    words = set(re.findall("[A-Z]?[a-z]+", name.lower() if name.isupper() else name))
    words = {word.lower() for word in words}
    path = next((key for key in _PATH_KEYS if key in fields), "")
    command = next((key for key in ("command", "cmd") if key in fields), "")
    if command and not path:
        guess = Tool("shell", command=command, cwd="cwd")
    elif path and words & {"write", "edit", "editor", "create", "replace", "patch", "delete"}:
        guess = Tool("edit", path=path)
    elif path and words & {"read", "view", "cat", "open"}:
        guess = Tool("read", path=path)
    else:
        guess = Tool("other")
    return intent_of({name: guess}, name, input)


_PATH_KEYS = ("file_path", "filePath", "path", "filename", "file")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _command(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        return plain_shell(value) or shlex.join(value)
    return _text(value)
