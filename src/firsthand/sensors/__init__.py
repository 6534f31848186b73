"""Sensors: each turns what its source sees in the kernel into events.

This chooses among those of the host's kernel. A sandbox with its own kernel brings its own.
"""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from firsthand.errors import FirsthandError
from firsthand.sensors.ebpf import helper

if TYPE_CHECKING:
    from firsthand.sensors.protocols import HostSensor


def anticipate(name: str, isolated: bool) -> None:
    """Has the kernel verify the eBPF programs, if they are wanted, while the run is prepared."""
    if _wants_ebpf(name, isolated):
        with contextlib.suppress(FirsthandError):  # `choose` meets it again
            helper.start_ahead()


def choose(name: str, isolated: bool, rules: bytes | None) -> HostSensor:
    """A new sensor, for one run. `auto` takes eBPF only where no race beats it that the supervisor
    would withstand. With rules there are such races, since the supervisor then holds threads."""
    if _wants_ebpf(name, isolated) and (name == "ebpf" or rules is None):
        from firsthand.sensors.ebpf.sensor import Ebpf

        try:
            return Ebpf(rules, isolated, strict=name == "auto")
        except FirsthandError:
            if name != "auto":
                raise
    helper.dismiss()
    from firsthand.sensors.supervisor import Supervisor

    return Supervisor()


def _wants_ebpf(name: str, isolated: bool) -> bool:
    """Without a sandbox, the command could leave the cgroup by which eBPF knows it."""
    return name == "ebpf" or (name == "auto" and isolated and helper.is_at_hand())
