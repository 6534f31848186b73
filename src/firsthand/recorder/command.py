"""The workload of a run that firsthand starts: a command in its sandbox."""

import errno
import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence

from firsthand import __version__, text
from firsthand.agents import Profile
from firsthand.errors import FirsthandError, Interrupted
from firsthand.isolation.plan import Plan
from firsthand.isolation.protocols import Isolation, Sandbox
from firsthand.isolation.terminal import Terminal
from firsthand.model.events import Event
from firsthand.model.events.kernel import Open, Output
from firsthand.model.events.run import End, Note, Start, Visible
from firsthand.model.spec import RunSpec
from firsthand.quantities import parse_size
from firsthand.recorder import provenance
from firsthand.recorder.job import Job
from firsthand.recorder.recording import FAILURE_STATUS, TIMEOUT_STATUS, Recording
from firsthand.sensors.binary_output import BinaryOutput
from firsthand.sensors.protocols import Emit, Launch, Outcome

# The gateway's thread needs the interpreter several times for one chunk, and waits this long each
# time that another thread is busy. Python's own 5 ms makes a model's stream stutter.
_TURN_SECONDS = 0.0002
# By End's reason. A command that leaves with 0 when it is told to stop has still not succeeded.
_STATUSES = {"timeout": TIMEOUT_STATUS, "failure": FAILURE_STATUS, "stopped": 128 + signal.SIGTERM}


class Command:
    def __init__(
        self,
        spec: RunSpec,
        recording: Recording,
        plan: Plan,
        isolation: Isolation,
        *,
        agent: Profile,
        rules: bytes | None,
        scrub: Callable[[str], str],
    ) -> None:
        """`rules` are a compiled policy. `scrub` takes out the keys that the gateway holds."""
        self._spec, self._recording, self._plan = spec, recording, plan
        self._isolation, self._agent, self._rules, self._scrub = isolation, agent, rules, scrub
        self._job: Job | None = None
        self._sandbox: Sandbox | None = None
        self._ports: tuple[int, Sequence[int]] = 0, ()
        self._outcome = Outcome(FAILURE_STATUS)
        self._is_over = False

    @property
    def sandbox(self) -> Sandbox:
        """From `Part.start` on."""
        assert self._sandbox
        return self._sandbox

    @property
    def terminal(self) -> Terminal | None:
        """From `Part.start` on."""
        return self._job.terminal if self._job else None

    def sync(self) -> None:
        """Returns once the sensor has told of every act completed so far."""
        self.sandbox.sensor.sync()

    def steer(self, gateway_port: int, loopback_ports: Sequence[int]) -> None:
        """Before `release`, which passes these to the sandbox."""
        self._ports = gateway_port, loopback_ports

    def launch(self, emit: Emit) -> list[Event]:
        def emit_lite(events: list[Event]) -> None:
            # A sensor leaves out only what it can pass over cheaply.
            emit([event for event in events if _is_in_lite(event)])

        spec, plan = self._spec, self._plan
        job = self._job = Job(lambda: self._recording.ledger.flush())
        launch = Launch(
            command=plan.command,
            env=plan.env,
            cwd=plan.workspace.path,
            stdio=job.terminal.stdio if job.terminal else (0, 1, 2),
            terminal=job.terminal.slave if job.terminal else None,
            sockets=tuple(plan.sockets),
            rules=self._rules,
            pids=spec.pids,
            memory=parse_size(spec.memory) if spec.memory else 0,
            cpus=spec.cpus,
            limited=bool(spec.memory or spec.pids or spec.cpus),
            hashes=str(self._recording.store.path / "hashes"),
            all_syscalls=spec.syscalls == "all",
            lite=spec.record == "lite",
            holds_exits=spec.isolated and bool(self._agent.guard_hooks),
        )
        emit_wanted = emit_lite if launch.lite else emit
        self._sandbox = self._isolation.start(plan, launch, emit_wanted, job.stopped)
        caveats = [Note(topic="sensor", text=words) for words in self._sandbox.sensor.caveats]
        return [self._start(), *caveats]

    def release(self) -> None:
        assert self._job
        self._job.start(self.sandbox)
        self.sandbox.release(*self._ports)

    def wait(self) -> bool:
        assert self._job
        # What exists by now lasts as long as the run, so the collector need never look at it.
        gc.freeze()
        gc.enable()
        sys.setswitchinterval(_TURN_SECONDS)
        try:
            self._outcome = self.sandbox.wait()
        except FirsthandError as error:
            self._recording.is_whole = not isinstance(error, Interrupted)
            self._recording.stop("failure", str(error))
        self._is_over = True
        self._job.close(killed=bool(self._outcome.signal))
        return not self._outcome.exec_errno

    def stop(self) -> None:
        if self._sandbox:
            self._sandbox.kill()

    def stop_politely(self) -> None:
        """For the user, after `release`. The command has a moment to save its work."""
        if self._job and not self._is_over:
            self._recording.failure = self._recording.failure or (
                "stopped",
                "ended by `firsthand stop`",
            )
            self._job.end()

    def end(self) -> End:
        outcome = self._outcome
        reason, detail = self._recording.failure or ("exit", "")
        code = _STATUSES.get(reason, outcome.exit_code)
        if outcome.exec_errno:
            detail = str(self._not_started(outcome.exec_errno))
        return End(
            exit_code=code, signal=outcome.signal, reason=reason, detail=text.from_os(detail)
        )

    def close(self) -> None:
        try:
            if self._sandbox:
                self._sandbox.close()
        finally:
            if self._job:
                self._job.close(killed=False)

    def _start(self) -> Start:
        spec, plan = self._spec, self._plan
        shown = [plan.workspace, plan.home, plan.tmp, *plan.binds] if spec.isolated else []
        command = list(map(self._scrub, spec.command))
        return Start(
            run=self._recording.id,
            name=text.from_os(spec.name),
            parent=spec.parent,
            rechecks=spec.rechecks,
            prompt_trusted=not spec.untrusted_prompt,
            version=__version__,
            command=list(map(text.from_os, command)),
            agent=self._agent.name,
            described=self._agent.described,
            workspace=text.from_os(plan.workspace.path),
            home=text.from_os(plan.home.path),
            isolation=spec.isolation,
            image=plan.image,
            sensor=self.sandbox.sensor.name,
            record=spec.record,
            env={text.from_os(name): text.from_os(value) for name, value in plan.env.items()},
            options=spec.stored(command),
            visible=[
                Visible(text.from_os(each.path), each.writable, each.reason) for each in shown
            ],
            protect=list(map(text.from_os, spec.protect)),
            where=provenance.describe(spec.environ, self.sandbox.pid)
            | dict(self.sandbox.described),
        )

    def _not_started(self, error: int) -> FirsthandError:
        program = self._plan.command[0]
        if error != errno.ENOENT:
            return FirsthandError(
                f"{program}: {os.strerror(error).lower()}",
                "Check that it is a program for this machine, and executable.",
            )
        remedy = "Check its name and PATH, and the interpreter on its first line if it is a script."
        if self._spec.isolated:
            remedy += "\nWhat lies outside the workspace, the system and PATH needs --mount."
        return FirsthandError(f"{program}: command not found", remedy)


def _is_in_lite(event: Event) -> bool:
    if type(event) is Open:
        return event.access != "read" or bool(event.denied)
    return type(event) not in (Output, BinaryOutput)
