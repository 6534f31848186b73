"""The script in which Codex wraps a command."""

import re

from firsthand.model import shell


def unwrap(script: str) -> str | None:
    # The first such line is the wrapper's: any later one is within the command.
    found = re.search(r"\nexec ('.*)", script, re.DOTALL) if "shell_snapshots/" in script else None
    commands = shell.parse(found[1]).commands if found else ()
    return shell.handed(commands[0].argv) if commands else script
