"""One module or package for each agent, with a `PROFILE`. It is found by being here."""

import os
from functools import cache
from importlib import import_module

from firsthand.agents.profile import Profile


@cache
def profiles() -> list[Profile]:
    names = sorted(name.removesuffix(".py") for name in os.listdir(__path__[0]))
    names = [name for name in names if name.isidentifier() and name[0] != "_"]
    return [import_module(f"{__name__}.{name}").PROFILE for name in names]
