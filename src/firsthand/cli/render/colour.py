"""Colour for stdout: on a terminal or with FORCE_COLOR, and never with NO_COLOR."""

import os
import sys
from functools import cache

_STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
_STYLES |= {"high": "1;31", "medium": "33", "low": "36", "info": "2"}


def paint(words: str, style: str) -> str:
    """Give the result to `print`: `click.echo` would strip what FORCE_COLOR asks for."""
    return f"\x1b[{_STYLES[style]}m{words}\x1b[0m" if style and words and _is_wanted() else words


@cache
def _is_wanted() -> bool:
    is_able = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    return bool(is_able or os.environ.get("FORCE_COLOR")) and not os.environ.get("NO_COLOR")
