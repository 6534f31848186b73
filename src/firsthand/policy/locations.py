"""Where policy files are kept."""

import os
from collections.abc import Mapping

NAME = "firsthand.yaml"
ORGANISATION = f"/etc/firsthand/{NAME}"


def home(environ: Mapping[str, str]) -> str:
    return environ.get("HOME") or os.path.expanduser("~")


def user_folder(environ: Mapping[str, str]) -> str:
    base = environ.get("XDG_CONFIG_HOME", "")
    base = base if os.path.isabs(base) else os.path.join(home(environ), ".config")
    return os.path.join(base, "firsthand")


def present(workspace: str, environ: Mapping[str, str], given: str = "") -> list[tuple[str, str]]:
    """The layers that exist, highest first, each with its file."""
    usual = {
        "organisation": ORGANISATION,
        "user": os.path.join(user_folder(environ), NAME),
        "project": os.path.join(workspace, NAME),
    }
    found = [
        (layer, path)
        for layer, preferred in usual.items()
        for path in (preferred, preferred.removesuffix("yaml") + "yml")
        if os.path.lexists(path)
    ]
    if not given:
        return found
    same = [entry for entry in found if os.path.realpath(entry[1]) == os.path.realpath(given)]
    if any(layer != "project" for layer, _ in same):
        return found
    return [*(entry for entry in found if entry not in same), ("given", os.path.abspath(given))]
