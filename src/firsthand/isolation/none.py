"""`--isolation none`: the command is recorded, and runs with all of the user's rights."""

from collections.abc import Callable
from pathlib import Path

from firsthand import sensors
from firsthand.isolation.host_sandbox import HostSandbox
from firsthand.isolation.plan import Plan
from firsthand.isolation.protocols import Sandbox
from firsthand.sensors.protocols import Emit, Launch


class NoIsolation:
    checkpointer = None

    def __init__(self, sensor: str, scratch: Path, workspace: str) -> None:
        self._sensor = sensor

    def start(self, plan: Plan, launch: Launch, emit: Emit, stopped: Callable[[], None]) -> Sandbox:
        sensor = sensors.choose(self._sensor, isolated=False, rules=launch.rules)
        return HostSandbox(sensor, launch, emit, stopped)

    @staticmethod
    def examine(trial: Callable[..., str]) -> str:
        return trial()
