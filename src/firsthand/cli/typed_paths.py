"""Paths as the user types them, beside a run's folders."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable, Sequence

from firsthand import text
from firsthand.errors import FirsthandError
from firsthand.snapshots import trees


def relative(typed: Iterable[str], folder: str) -> list[str]:
    """Paths as the user typed them, from `folder`."""
    return [trees.below(path, folder) or "" for path in absolute(typed, [folder])]


def absolute(typed: Iterable[str], tops: Sequence[str]) -> list[str]:
    """Paths as the user typed them, each inside one of these folders. A relative one is from the
    current folder if that lies inside one, and else from the first."""

    def is_inside(path: str) -> bool:
        return any(trees.below(path, top) is not None for top in tops)

    here = text.from_os(os.getcwd())
    base = here if is_inside(here) else tops[0]
    found = []
    for name in map(text.from_os, typed):
        found.append(posixpath.normpath(posixpath.join(base, name)))
        if not name or not is_inside(found[-1]):
            raise FirsthandError(f"{name!r} is not in {tops[0]}", "Name a path inside that folder.")
    return found
