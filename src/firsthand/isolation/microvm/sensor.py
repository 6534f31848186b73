"""The recorder's end of the sensor in a microVM. All that it says is hostile input."""

import itertools
import signal
import threading
import time

from firsthand.errors import FirsthandError, Interrupted
from firsthand.isolation.microvm.machine import Machine
from firsthand.isolation.relay import streams
from firsthand.isolation.relay.relayed import held_in
from firsthand.model.events import Event
from firsthand.policy.kernel import Layout
from firsthand.sensors.channel import Channel
from firsthand.sensors.ebpf import helper, lsm
from firsthand.sensors.ebpf.sensor import DEBUGGERS, UNWITNESSED, is_witnessed
from firsthand.sensors.protocols import Emit, Enforcer, Held, Outcome


class MachineSensor:
    def __init__(self, machine: Machine, wanted: str, rules: bytes | None, emit: Emit) -> None:
        """Once the machine has booted. `wanted` is as `--sensor` names it."""
        obstacle = Layout(rules).obstacle() if rules else ""
        if obstacle and wanted == "ebpf":
            raise FirsthandError(
                f"the eBPF sensor can't enforce this policy's rules: {obstacle}",
                "Leave --sensor out. Nothing was run.",
            )
        self.name = "supervisor" if obstacle or wanted == "supervisor" else "ebpf"
        self.channel = Channel(self.name, complaint=machine.said)
        self.enforcer: Enforcer = self.channel
        self.caveats: list[str] = []
        self.numbers: dict[str, int] = {}  # for the supervisor's request
        self._machine, self._emit = machine, emit
        self._kernel: lsm.KernelEnforcer | None = None
        self._held: Held = 0, []
        self._began_ns = time.time_ns()
        if self.name == "ebpf":
            self._load(rules, debuggers=wanted == "ebpf" and rules is None)

    def emit(self, events: list[Event]) -> None:
        now = time.time_ns()
        for event in events:
            if not self._began_ns <= event.time_ns <= now:
                event.time_ns = now
        self._emit(events)

    def enter(self) -> None:
        """The command is about to start."""
        if self._kernel:
            self._kernel.enter()

    def sync(self) -> None:
        if threading.current_thread() is not self.channel.reader:
            self._held = held_in(self.channel.synced())

    def held(self) -> Held:
        return self._held

    def wait(self) -> Outcome:
        channel, machine = self.channel, self._machine
        channel.await_reader()
        if channel.outcome or channel.failure:
            return channel.wait()
        machine.wait()
        if channel.killed and not machine.is_silent:  # the supervisor had no time to say so
            channel.outcome = Outcome(128 + signal.SIGKILL, signal.SIGKILL)
        try:
            return channel.wait()
        except FirsthandError:
            if machine.has_ended_well:
                raise
            why = machine.said() or "its monitor has ended"
            raise Interrupted(f"the microVM was lost, and the run with it: {why}") from None

    def _load(self, rules: bytes | None, debuggers: bool) -> None:
        errands = self._machine.errands
        loaded, fds = errands.ask("start")
        given = dict(zip(helper.FOR_COLLECTOR, fds, strict=False))
        witnessed = is_witnessed(set(loaded))
        self.caveats += [UNWITNESSED] * (not witnessed) + [DEBUGGERS] * debuggers
        if rules is not None:
            self.enforcer = self._kernel = lsm.KernelEnforcer(rules, errands, self.channel, errands)
            self.caveats.append(self._kernel.caveat)
            given |= self._kernel.descriptors()
        for number, (name, fd) in zip(itertools.count(streams.TERMINAL + 1), given.items()):
            errands.give(fd, number)
            self.numbers[name] = number
        self.numbers |= {"witnessed": witnessed, "debuggers": debuggers}
