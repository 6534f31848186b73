"""Where the host has a module that a program on PATH could not load inside."""

import glob
import os
from collections.abc import Iterator

from firsthand import regex
from firsthand.isolation.repository import read

COMPLAINT = regex.lazy(r"No module named '(\w+)|Cannot find (?:module|package) '")


def places(script: str, module: str, home: str) -> Iterator[str]:
    """`module` is Python's name for it, and empty for Node."""
    folder = os.path.dirname(os.path.realpath(script))
    if not module:
        while folder != "/" and not os.path.isfile(f"{folder}/package.json"):
            folder = os.path.dirname(folder)
        yield folder
        return
    roots = [folder]
    for prefix in (os.path.dirname(folder), f"{home}/.local"):
        for name in glob.glob("lib/python*/site-packages/*.pth", root_dir=prefix):  # editable
            roots += filter(os.path.isabs, read(f"{prefix}/{name}").splitlines())
    for root in roots:
        yield from (f"{root}/{module}.py", f"{root}/{module}")
