"""What a run is to be, once its flags, its policy and its parent have all had their say."""

from collections.abc import Mapping
from typing import Any

import msgspec

from firsthand import text
from firsthand.model.options import Options

ASK_SECONDS = 120.0  # for which a question waits, unless a policy says otherwise


class Parent(msgspec.Struct, frozen=True):
    """The run on a copy of whose files another begins. The copies stand at the same paths."""

    run: str
    workspace: str
    home: str
    is_rechecked: bool = False
    image_digest: str = ""


class RunSpec(Options, frozen=True, kw_only=True):
    """Made by `recorder.resolve`. The options include the policy's, and their lists are tuples."""

    parent: str  # a run's id, or empty
    rechecks: str = ""  # likewise
    image_digest: str = ""  # what `image` was for the parent
    home: str  # where the command finds its HOME
    environ: Mapping[str, str]  # the user's, on the host, with --env
    isolated: bool
    lacks_ssh_agent: bool = False  # the policy forwards one, and this shell has none
    # Switches that a file gives and no flag. A file speaks for every machine, and this one may lack
    # what they lend.
    if_present: tuple[str, ...] = ()
    inside_only: tuple[str, ...] = ()  # the entries of `env` that are not the user's own word

    def stored(self, command: list[str]) -> dict[str, Any]:
        """For `Start.options`, which forks read. The `command` is without its secrets."""
        values = {name: getattr(self, name) for name in Options.__struct_fields__}
        # `--env NAME=VALUE` may hold a key that the gateway keeps. `Start.env` has the others.
        values |= {"command": command, "env": tuple(each.partition("=")[0] for each in self.env)}
        fetched = tuple(each.partition("=")[0] for each in self.secret_commands)
        values |= {"secret_commands": fetched, "explicit": ()}
        given = msgspec.to_builtins(Options(**values))
        return {name: _as_text(value) for name, value in given.items()}


def _as_text(value: object) -> object:
    if isinstance(value, list | tuple):
        return list(map(_as_text, value))
    return text.from_os(value) if isinstance(value, str) else value
