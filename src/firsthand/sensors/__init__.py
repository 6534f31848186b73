"""Sensors: each turns what its source sees in the kernel into events.

This chooses among those of the host's kernel. A sandbox with its own kernel brings its own.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from firsthand.errors import FirsthandError

if TYPE_CHECKING:
    from firsthand.sensors.protocols import HostSensor


def anticipate(name: str, isolated: bool) -> None:
    """Has the kernel verify the eBPF programs, if they are wanted, while the run is prepared."""
    if _wants_ebpf(name, isolated):
        from firsthand.sensors.ebpf import programs

        programs.load_ahead()


def choose(name: str, isolated: bool, rules: bytes | None) -> HostSensor:
    """A new sensor, for one run. `auto` takes the supervisor wherever eBPF would do less."""
    if _wants_ebpf(name, isolated):
        from firsthand.sensors.ebpf.sensor import Ebpf

        try:
            return Ebpf(rules, isolated, must_guard=name == "auto")
        except FirsthandError:
            if name != "auto":
                raise
    from firsthand.sensors.supervisor import Supervisor

    return Supervisor()


def _wants_ebpf(name: str, isolated: bool) -> bool:
    """Without a sandbox, root's command could leave the cgroup by which eBPF knows it."""
    return name == "ebpf" or (name == "auto" and isolated and os.geteuid() == 0)
