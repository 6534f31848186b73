"""Speaking to GitHub's runner, which obeys lines of a step's output.

It takes a line for a command if it starts with `::`, after any spaces, or has `##[` anywhere. A
carriage return also ends a line.
"""

import os
import sys
from typing import Literal

from firsthand import text


def log(line: str) -> None:
    """A line of another program's output, so that none of it is obeyed."""
    _write("| " + _inert(line.rstrip("\r"), keep="\t"))


def annotate(level: Literal["warning", "error"], words: str) -> None:
    escaped = _inert(words[:2000], keep="\n").replace("%", "%25").replace("\n", "%0A")
    _write(f"::{level} title=firsthand::{escaped}")


def set_output(name: str, value: object) -> None:
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as file:
        file.write(f"{name}={text.printable(str(value))}\n")


def _inert(words: str, keep: str) -> str:
    return text.printable(words, keep).replace("##[", "##\\[")


def _write(line: str) -> None:
    sys.stdout.buffer.write(line.encode() + b"\n")
    sys.stdout.buffer.flush()
