"""The ways to isolate a run. A new one is a module or folder here, and a row in `KINDS`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from firsthand import sensors
from firsthand.errors import FirsthandError

if TYPE_CHECKING:
    from pathlib import Path

    from firsthand.isolation.protocols import Isolation


class Kind(NamedTuple):
    """What can be known of an isolation without importing it."""

    load: Callable[[], type[Isolation]]
    isolates: bool = True
    own_kernel: bool = False  # so the host's kernel sees none of the run's processes
    checkpoints: bool = False
    own_limits: bool = False  # it holds the run to every limit itself, with no cgroup on the host
    has_root: bool = False  # so the run can install packages and start containers


def _namespaces() -> type[Isolation]:
    from firsthand.isolation.namespaces import Namespaces

    return Namespaces


def _gvisor() -> type[Isolation]:
    from firsthand.isolation.gvisor.sandbox import Gvisor

    return Gvisor


def _microvm() -> type[Isolation]:
    from firsthand.isolation.microvm.sandbox import Microvm

    return Microvm


def _none() -> type[Isolation]:
    from firsthand.isolation.none import NoIsolation

    return NoIsolation


KINDS = {
    "namespaces": Kind(_namespaces),
    "gvisor": Kind(_gvisor, own_kernel=True, checkpoints=True),
    "microvm": Kind(_microvm, own_kernel=True, own_limits=True, has_root=True),
    "none": Kind(_none, isolates=False),
}


def takes_checkpoints(name: str) -> bool:
    """`name` may be from any run's record."""
    return name in KINDS and KINDS[name].checkpoints


def check(name: str, wants_checkpoints: bool) -> None:
    if name not in KINDS:
        raise FirsthandError(
            f"an option is wrong: there is no isolation {name!r}",
            f"The isolations are {', '.join(KINDS)}.",
        )
    if wants_checkpoints and not KINDS[name].checkpoints:
        able = " or ".join(filter(takes_checkpoints, KINDS))
        raise FirsthandError(
            f"--isolation {name} takes no checkpoints",
            f"Add --isolation {able}, or drop the checkpoint flags. Nothing was run.",
        )


def anticipate(name: str, sensor: str) -> None:
    """Begins what takes longest in a sensor's start. The sooner it is called, the better."""
    if not KINDS[name].own_kernel:
        sensors.anticipate(sensor, KINDS[name].isolates)


def choose(name: str, sensor: str, scratch: Path, workspace: str) -> Isolation:
    """A new isolation, for one run."""
    anticipate(name, sensor)
    return KINDS[name].load()(sensor, scratch, workspace)
