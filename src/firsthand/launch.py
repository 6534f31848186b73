"""`firsthand.run`: starts a run from Python."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from firsthand.api import Run, load
from firsthand.model.options import Options
from firsthand.recorder.spawn import Stream, spawn


def run(
    command: Sequence[str | os.PathLike[str]],
    *,
    workspace: str | os.PathLike[str] = ".",
    env: Mapping[str, str | None] | None = None,
    stdin: Stream = None,
    stdout: Stream = None,
    stderr: Stream = None,
    **flags: Any,
) -> Run:
    """Record a command as `firsthand run` does, and return the sealed run.

    `env` adds variables; a value of None passes the caller's. A stream is a file, a descriptor or
    `subprocess.DEVNULL`, and by default the caller's. `flags` are those of `firsthand run`, with
    underscores, and in the plural where they repeat: `allow_hosts=["npm"], timeout="10m"`.

    Raises FirsthandError if the run could not start. A command that fails is no error.
    """
    variables = [
        name if value is None else f"{name}={value}" for name, value in (env or {}).items()
    ]
    typed = {"command": command, "workspace": os.path.abspath(workspace), "env": variables}
    options = Options.of(flags | typed)
    return load(spawn(options, os.environ, stdin, stdout, stderr))
