"""The names of an experiment's runs, by which `last` and lists know to pass over them."""

import re

_NAME = re.compile(r"trial-([0-9a-f]{12})-\d+(?:-check)?")


def name(experiment: str, number: int) -> str:
    return f"trial-{experiment}-{number}"


def experiment_of(name: str) -> str:
    """Empty for a run that is no trial, and no check of one."""
    return found[1] if (found := _NAME.fullmatch(name)) else ""
