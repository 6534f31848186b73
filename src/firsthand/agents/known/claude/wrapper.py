"""The script in which Claude Code wraps a command."""

import re

from firsthand.model import shell

_ENDING = "&& pwd -P >| "


def unwrap(script: str) -> str | None:
    """Its own sandbox quotes its usual wrapper within several more."""
    for _ in range(8):
        found = re.search(
            r"""(?:^|&& )(eval .*) && pwd -P >\| (?:[^\s'"]+|'[^']+')$""", script, re.S
        )
        commands = shell.parse(found[1] if found else script).commands if _ENDING in script else ()
        if found and commands:
            return " ".join(commands[0].argv[1:])
        inner = [word for each in commands for word in each.argv if _ENDING in word]
        if not inner:
            break
        script = inner[0]
    return None
