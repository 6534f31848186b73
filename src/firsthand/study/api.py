"""`firsthand.compare` and `firsthand.experiment`."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from firsthand.api import Run, load
from firsthand.errors import FirsthandError
from firsthand.study import comparison, design
from firsthand.study.comparison import Comparison
from firsthand.study.results import Report


def compare(a: Run | str | os.PathLike[str], b: Run | str | os.PathLike[str]) -> Comparison:
    """Where two runs part and how they differ, ignoring ids and clocks."""
    one, other = (run if isinstance(run, Run) else load(run) for run in (a, b))
    return comparison.compare(one._audit, other._audit)


def experiment(
    source: str | os.PathLike[str] | Mapping[str, Any],
    *,
    scheduler: str = "",
    restart: bool = False,
) -> Report:
    """Run or resume an experiment: a YAML file, or a mapping with the same keys.

    `scheduler` is the address of a Dask scheduler. `restart` forgets earlier trials.
    """
    from firsthand.study import runner

    if isinstance(source, Mapping):
        text = json.dumps(dict(source), default=_plain, ensure_ascii=False, indent=1)
        asked = design.parse(text, "the mapping as JSON", Path(), "experiment")
    else:
        asked = design.load(os.fspath(source))
    return runner.run(asked, scheduler, restart)


def _plain(value: object) -> object:
    if isinstance(value, Run):
        reader = value._audit.reader
        return str(reader.path) if reader.is_bundle else value.id
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, range):
        return list(value)
    raise FirsthandError(
        f"an experiment can't hold a {type(value).__name__}",
        "Use text, numbers, lists, mappings, paths and runs.",
    )
