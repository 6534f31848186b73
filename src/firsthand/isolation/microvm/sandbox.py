"""`--isolation microvm`, as the recorder sees it."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from firsthand.isolation.microvm import disk, initramfs, kernel, qemu, system
from firsthand.isolation.microvm.machine import Machine
from firsthand.isolation.microvm.sensor import MachineSensor
from firsthand.isolation.plan import Plan
from firsthand.isolation.protocols import Sandbox
from firsthand.ledger import Store
from firsthand.progress import Progress
from firsthand.sensors.channel import request_file
from firsthand.sensors.protocols import Emit, Launch

EMULATED = (
    "the microVM is emulated, since you can't use /dev/kvm here: it takes 5 to 30 seconds to "
    "start, has one core, and runs programs 10 to 20 times slower"
)


class Microvm:
    checkpointer = None

    def __init__(self, sensor: str, scratch: Path, workspace: str) -> None:
        monitor = qemu.find(workspace)
        disk.maker(workspace)
        self._sensor, self._kernel = sensor, kernel.get(os.environ, Store.default().path, workspace)
        self._machine = Machine(scratch / "microvm", monitor, self._kernel)

    def start(self, plan: Plan, launch: Launch, emit: Emit, stopped: Callable[[], None]) -> Sandbox:
        if qemu.accelerator() == qemu.EMULATION:
            print(f"firsthand: {EMULATED}", file=sys.stderr, flush=True)
        system.extend(plan)
        wrapper = [initramfs.MACHINE, "enclose"]
        launch = replace(launch, env=plan.env, wrapper=wrapper, hashes="")
        sandbox = MicrovmSandbox(self._machine, self._sensor, plan, launch, emit, stopped)
        sandbox.described = {"guest_kernel": self._kernel.origin, "accelerator": qemu.accelerator()}
        return sandbox

    @staticmethod
    def examine(trial: Callable[..., str]) -> str:
        """It boots nothing, since that could mean a download."""
        here, store = os.getcwd(), Store.default().path
        monitor = qemu.find(here)
        disk.maker(here)
        if found := kernel.at_hand(os.environ, store):
            about = f"its kernel is {found.origin}, in {found.folder}; delete that to renew it"
        else:
            source = kernel.source(os.environ, here)
            named = source if isinstance(source, Path) else f"the signed package {source[0]}"
            about = f"its first run takes a kernel from {named}; {kernel.VARIABLE} chooses one"
        speed = (
            EMULATED if qemu.accelerator() == qemu.EMULATION else "it has hardware virtualisation"
        )
        return f"{monitor}; {speed}; {about}"


class MicrovmSandbox:
    restored = False
    described: dict[str, str]

    def __init__(
        self,
        machine: Machine,
        sensor: str,
        plan: Plan,
        launch: Launch,
        emit: Emit,
        stopped: Callable[[], None],
    ) -> None:
        self._machine = machine
        with ExitStack() as on_failure:
            on_failure.callback(machine.close)
            machine.boot(plan, launch)
            try:
                with Progress("starting the sensor in the microVM"):
                    self.sensor = MachineSensor(machine, sensor, launch.rules, emit)
            except OSError as error:
                raise machine.explain(error) from None
            self.enforcer, channel = self.sensor.enforcer, self.sensor.channel
            channel.open(lambda *ends: self._start(launch, *ends), self.sensor.emit, stopped)
            self.pid, *_, monitor = machine.processes()
            self.root = machine.confinement.root(monitor)
            self._remask = machine.confinement.keep_mounts(monitor)
            on_failure.pop_all()
        self.inside_socket, self.dial = machine.inside_socket, machine.dial
        self.freeze, self.thaw, self.enter = machine.freeze, machine.thaw, machine.enter
        self.processes, self.resize, self.hits = machine.processes, machine.resize, machine.hits
        self.signal, self.kill, self.wait = channel.signal, channel.kill, self.sensor.wait

    def release(self, gateway_port: int, loopback_ports: Sequence[int] = ()) -> None:
        self._remask.await_watching()
        self.sensor.enter()
        self.sensor.channel.release(gateway_port, loopback_ports)

    def close(self) -> None:
        self._machine.close()
        self._remask.close()

    def _start(self, launch: Launch, ends: dict[str, int], errors: int) -> Machine:
        numbers = self._machine.descriptors(launch.terminal is not None, launch.rules is not None)
        numbers |= {"microvm": True, "uid": os.getuid(), "gid": os.getgid(), **self.sensor.numbers}
        numbers["holds_exits"] = launch.holds_exits
        self._machine.start(request_file(launch, numbers), launch.rules, ends, errors)
        return self._machine
