"""Runs with --isolation microvm. An emulated boot takes 15 seconds or more: check much in one."""

import os
import platform
from pathlib import Path

import pytest

from support.screen import wait_for
from support.user import TOOLS, need

MICROVM = ("--isolation", "microvm")
KERNEL = TOOLS / "kernels" / "packaged"


def _installed(path):
    if not path.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"scripts/setup --tests makes {path}"
        )
    return path.resolve()


def prepare(user):
    need(f"qemu-system-{platform.machine()}")
    user.env["FIRSTHAND_KERNEL"] = os.environ.get("FIRSTHAND_KERNEL") or str(_installed(KERNEL))
    return user


def with_docker(user):
    programs = _installed(TOOLS / "docker") / "usr"
    compose = Path(need("docker-compose")).resolve().parent
    user.env["PATH"] += f":{programs}/bin:{programs}/sbin:{compose}"


def appears(path, run):
    """Waits for a file of the run's."""
    wait_for(lambda: path.exists() or run.poll() is not None, 600)
    assert path.exists(), run.communicate()


def monitor_of(run):
    """The id of the QEMU that descends from this process."""
    family = [run.pid]
    for pid in family:
        if Path(f"/proc/{pid}/comm").read_text().startswith("qemu"):
            return pid
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            family += map(int, children.read_text().split())
    raise AssertionError("it has no monitor")
