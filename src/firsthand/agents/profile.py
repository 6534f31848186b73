"""What firsthand knows of an agent program."""

import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from msgspec import Struct, field, structs

from firsthand.agents.state import State
from firsthand.agents.tools import Intent, Tool, intent_of
from firsthand.dialects import Hint, ModelRequest
from firsthand.errors import FirsthandError
from firsthand.secrets.names import is_secret_name


class Place(Struct, frozen=True):
    """Where the agent is about to run."""

    command: Sequence[str]
    environ: Mapping[str, str]
    home: Path
    workspace: Path

    def options(self, *names: str) -> list[str]:
        """Each value that the command gives an option, as `NAME VALUE` or `NAME=VALUE`."""
        values = []
        for word, following in zip(self.command, [*self.command[1:], ""], strict=True):
            name, equals, value = word.partition("=")
            if name in names:
                values.append(value if equals else following)
        return values

    def folder(self, variable: str, default: str) -> Path:
        """The folder that a variable names, or else `default` under HOME."""
        named = self.environ.get(variable)
        return self.workspace / named if named else self.home / default


class Setup(Struct, frozen=True, kw_only=True):
    """The part of a profile that depends on the user's environment and settings.

    It is read from the user's own settings only: a workspace must not choose where a key goes.
    """

    endpoints: tuple[str, ...] = ()  # base URLs of the model's API
    keys: dict[str, str] = field(default_factory=dict)  # variable -> the endpoint that it is for
    saved_keys: dict[str, str] = field(default_factory=dict)  # their values, from the agent's files
    set_env: dict[str, str] = field(default_factory=dict)
    state: State = State()


class Profile(Setup, frozen=True, kw_only=True):
    name: str  # empty for an unknown program
    title: str = ""
    programs: tuple[str, ...] = ()  # the names of its commands and packages
    env: tuple[str, ...] = ()  # globs of the variables that are passed in
    tools: dict[str, Tool] = field(default_factory=dict)
    mcp_name: str = "mcp__(.+?)__(.+)"  # matches an MCP tool's name: its server, then its own
    needs_tools: bool = True  # a request that offers no tools is never its main conversation
    hint: Callable[[ModelRequest], Hint] = lambda _: Hint()
    side_hosts: tuple[str, ...] = ()  # globs of the hosts that it calls unasked, and can do without
    setup: Callable[[Place], Setup] = lambda _: Setup()

    def at(self, place: Place) -> "Profile":
        return structs.replace(self, **structs.asdict(self.setup(place)))

    def passes(self, variable: str) -> bool:
        """Whether the variable goes in as it is. Keys never do: they get a placeholder."""
        # By its first letter first, since a glob is compiled when it is first tried.
        globs = (glob for glob in self.env if glob[0] in f"{variable[:1]}*?[")
        wanted = any(fnmatchcase(variable, glob) for glob in globs)
        return wanted and variable not in self.keys and not is_secret_name(variable)

    def intent(self, tool: str, input: Any) -> Intent:
        """What a call says that it will do."""
        if tool not in self.tools and (mcp := re.fullmatch(self.mcp_name, tool)):
            return Intent("mcp", server=mcp[1], tool=mcp[2])
        return intent_of(self.tools, tool, input)


def cannot_hold(agent: str, credential: str, remedy: str) -> FirsthandError:
    return FirsthandError(
        f"{agent} is set to use {credential}, which firsthand can't keep outside the sandbox",
        f"{remedy} Nothing was run.",
    )
