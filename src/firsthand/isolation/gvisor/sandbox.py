"""`--isolation gvisor`: a sandbox with a kernel of its own, whose memory can be saved."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from msgspec.structs import replace

from firsthand.errors import FirsthandError
from firsthand.isolation.gvisor import image, runsc
from firsthand.isolation.gvisor.container import Container
from firsthand.isolation.gvisor.sensor import GvisorSensor
from firsthand.isolation.plan import Plan
from firsthand.isolation.protocols import Sandbox
from firsthand.sensors import programs
from firsthand.sensors.channel import request_file
from firsthand.sensors.protocols import Emit, Launch

_INSIDE = ("relay", "supervisor")


class Gvisor:
    def __init__(self, sensor: str, scratch: Path, workspace: str) -> None:
        if sensor not in ("auto", "supervisor"):
            raise FirsthandError(
                f"the {sensor} sensor can't see into gVisor",
                "Leave --sensor out: gVisor is always recorded by the supervisor.",
            )
        self._container = Container(scratch / "gvisor", os.environ, workspace)
        self.checkpointer = _Checkpointer(self._container)

    def start(self, plan: Plan, launch: Launch, emit: Emit, stopped: Callable[[], None]) -> Sandbox:
        sandbox = GvisorSandbox(self._container, plan, launch, emit, stopped)
        self.checkpointer.sensor = sandbox.sensor
        return sandbox

    @staticmethod
    def examine(trial: Callable[..., str]) -> str:
        program = runsc.find(os.environ, os.getcwd())
        try:
            trial("ls", "-ld", "/")  # Debian 12's own release fails at its statx
        except FirsthandError as error:
            is_runscs = "runsc" in error.cause or "trial run" in error.cause
            remedy = runsc.GET_ONE if is_runscs else error.remedy
            raise FirsthandError(f"{program}: {error.cause}", remedy) from None
        return f"a trial run was recorded under {program}"


class GvisorSandbox:
    def __init__(
        self,
        container: Container,
        plan: Plan,
        launch: Launch,
        emit: Emit,
        stopped: Callable[[], None],
    ) -> None:
        self._container, self.restored = container, container.restored
        self.described: dict[str, str] = {}
        inside = [str(programs.find(name)) for name in _INSIDE]
        launch = replace(launch, wrapper=container.build(plan, inside, launch.pids), hashes="")
        self.sensor = sensor = GvisorSensor(container, emit)
        self.enforcer = channel = sensor.channel
        with ExitStack() as on_failure:
            on_failure.callback(container.close)
            on_failure.callback(sensor.witness.close)
            channel.open(
                lambda *ends: self._start(launch, *ends), sensor.emit, stopped, self.restored
            )
            if not sensor.witness.arrived():
                raise FirsthandError(
                    "this runsc sends no trace points, which firsthand checks its record against",
                    f"{runsc.GET_ONE} Nothing was run.",
                )
            self._remask = container.keep_mounts()
            on_failure.pop_all()
        self.inside_socket, self.dial = container.inside_socket, container.dial
        self.freeze, self.thaw = container.freeze, container.thaw
        self.enter = container.enter
        self.processes, self.resize = container.processes, container.resize
        self.signal, self.kill, self.wait = channel.signal, channel.kill, sensor.wait

    @property
    def root(self) -> str:
        return self._container.root

    def hits(self) -> dict[str, int]:
        return {}

    def release(self, gateway_port: int, loopback_ports: Sequence[int] = ()) -> None:
        self._remask.await_watching()
        if self.restored:
            self.sensor.channel.rest(False)  # the image was taken within `resting`
        else:
            self.sensor.witness.forget()
            self.sensor.channel.release(gateway_port, loopback_ports)
        self.sensor.listen()

    def close(self) -> None:
        self.kill()
        self._container.close()
        self._remask.close()

    def _start(self, launch: Launch, ends: dict[str, int], errors: int) -> Container:
        numbers = self._container.descriptors(launch.terminal is not None, launch.rules is not None)
        self.pid = self._container.start(
            request_file(launch, numbers | {"gvisor": True}),
            launch.rules,
            events=ends["events"],
            control=ends["control"],
            errors=errors,
            stdio=launch.stdio,
            terminal=launch.terminal,
        )
        return self._container


class _Checkpointer:
    sensor: GvisorSensor  # once the sandbox stands

    def __init__(self, container: Container) -> None:
        self.size, self.parked, self.save = container.size, container.parked, container.save
        self.restore_from = container.restore_from
        self.take_over, self.go_on = container.take_over, container.go_on
        self.pack, self.read = image.pack, image.Image

    def build(self) -> str:
        content = b"".join(programs.find(name).read_bytes() for name in _INSIDE)
        return hashlib.sha256(content).hexdigest()

    def resting(self) -> AbstractContextManager[None]:
        return self.sensor.resting()
