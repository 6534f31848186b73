"""Forks that restore the agent itself, from the checkpoint that was taken at the step."""

import hashlib
import os
import signal
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from firsthand.audit import Audit
from firsthand.errors import FirsthandError
from firsthand.fork.origin import Origin
from firsthand.gateway.config import GatewaySocket
from firsthand.gateway.credentials.placeholders import MARK
from firsthand.isolation.protocols import NotRestored
from firsthand.ledger import Store
from firsthand.ledger.bundle import Bundle
from firsthand.ledger.verification import verify
from firsthand.model.events.fork import Checkpoint
from firsthand.model.events.kernel import Clone, Exec, Exit
from firsthand.model.events.model import Prompt
from firsthand.model.events.run import End
from firsthand.quantities import format_duration
from firsthand.recorder.checkpoints import Memory
from firsthand.recorder.part import Part
from firsthand.recorder.recording import Recording
from firsthand.recorder.wiring import Setup

# Unlike Linux, gVisor ends a relative wait on the real-time clock when that clock jumps past it.
_OLD_SECONDS = 600
_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGABRT)


class Restoring(Part):
    """Comes first. Whatever can't be as the restored processes know it raises NotRestored."""

    def __init__(self, origin: Origin, setup: Setup, recording: Recording) -> None:
        if not (checkpointer := setup.isolation.checkpointer):
            raise NotRestored("the fork's isolation takes no checkpoints")
        self._recording, self._checkpointer = recording, checkpointer
        self._connection: GatewaySocket | None = None
        self._origin, self._held = origin, ExitStack()
        try:
            self._checkpoint = _checkpoint(origin)
            file = self._held.enter_context(_open(origin, recording.store))
            _check_signer(origin, recording.store)
            self._image = checkpointer.read(file)
            self._memory = msgspec.msgpack.decode(self._image.note, type=Memory)
            self._check(setup)
        except (FirsthandError, msgspec.MsgspecError) as error:
            self._held.close()
            why = error.cause if isinstance(error, FirsthandError) else "its image can't be read"
            raise NotRestored(why) from None
        self.gateway = self._memory.gateway
        origin.in_memory, origin.interactive = True, self._memory.box.interactive
        if not self._image.keeps_time:
            origin.lost.append("the clock: timers that have fallen due since will all fire at once")
        elif (age := time.time() - self._checkpoint.time_ns / 1e9) > _OLD_SECONDS:
            origin.lost.append(
                f"the time of day, which jumps by {format_duration(age)}: "
                "`sleep` and `timeout` count that time, and may end at once"
            )
        if not self._memory.asking:
            origin.lost.append("the agent's connection to the model, so it must ask again")
        workers = self._held.enter_context(ThreadPoolExecutor(3, "firsthand-restore"))
        self._folder = recording.scratch / "image"
        self._ready = [
            workers.submit(self._verify),
            workers.submit(self._image.unpack, self._folder),
        ]
        self._workers = workers

    def hand_over(self, env: Mapping[str, str]) -> None:
        """Gives the sandbox its image, when all parts have prepared. `env` is the plan's."""
        then = self._origin.start.env
        for name, value in env.items():
            if MARK in value and then.get(name) != value:
                raise NotRestored(f"the running agent has another {name}, or none")
        try:
            for work in self._ready:
                work.result()
        except FirsthandError as error:
            raise NotRestored(error.cause) from None
        self._checkpointer.restore_from(self._folder, self._memory.box)
        self._running = self._workers.submit(_running, self._origin, self._checkpoint)
        self._workers.submit(_load_gateway)

    def start(self) -> None:
        self._recording.ledger.extend(self._running.result())

    def released(self) -> None:
        if asking := self._memory.asking:
            kept = self._held.enter_context(self._checkpointer.take_over())
            self._connection = GatewaySocket(kept, "outbound", asking)
        self._checkpointer.go_on()

    def connection(self) -> GatewaySocket | None:
        """After `released`: the one on which the agent awaits the model."""
        return self._connection

    def close(self) -> None:
        self._held.close()

    def _check(self, setup: Setup) -> None:
        origin = self._origin
        if self._memory.build != self._checkpointer.build():
            raise NotRestored("its image was made by another build of firsthand")
        if origin.request.env:
            raise NotRestored("--env can't reach a process that is running")
        if origin.start.record != setup.spec.record:
            raise NotRestored(f"the parent was recorded with --record {origin.start.record}")
        if self._memory.endpoints != list(setup.profile.endpoints):
            raise NotRestored("the model's address is not the one that the running agent knows")
        if self._memory.box.policy and (origin.request.set_files or origin.request.remove_files):
            raise NotRestored("the policy's rules can't follow a change to files that are in use")
        if self._memory.box.interactive and not (os.isatty(0) and os.isatty(1)):
            raise NotRestored("the agent was interactive, and the fork has no terminal")

    def _verify(self) -> None:
        with _open(self._origin, self._recording.store) as file:
            digest = hashlib.sha256()
            while piece := file.read(1 << 20):
                digest.update(piece)
        if digest.hexdigest() != self._checkpoint.sha256:
            raise NotRestored("its image is not the one that was recorded")


def check_survived(run: str) -> None:
    """runsc 20240729 can bring an epoll's deleted entries back, whose owner then uses freed memory.

    An agent that has started no program and taken no further step can be started again.
    """
    with Store.default().open_id(run) as reader:
        if not any(end.signal in _CRASHES for end in reader.events([End])):
            return
        started = any(not each.carried for each in reader.events([Exec]))
        if not started and len({each.step for each in reader.events([Prompt])}) < 2:
            raise NotRestored(f"it crashed as soon as it was restored, in run {run}")


def _load_gateway() -> None:
    """While the sandbox is restored, and not after."""
    import firsthand.gateway.server
    import firsthand.gateway.transport.resuming  # noqa: F401


def _checkpoint(origin: Origin) -> Checkpoint:
    step = origin.request.step
    found = next((each for each in origin.parent.events([Checkpoint]) if each.step == step), None)
    if not found:
        raise NotRestored(f"step {step} has no checkpoint")
    if not found.sha256:
        raise NotRestored(f"the checkpoint of step {step} failed: {found.error}")
    return found


def _open(origin: Origin, store: Store) -> BinaryIO:
    step, parent = origin.request.step, origin.parent
    if isinstance(parent, Bundle):
        if not (file := parent.image(step)):
            raise NotRestored(
                "the bundle has no image of that step, as `export --checkpoints` adds"
            )
        return file
    try:
        return open(store.image(origin.start.run, step), "rb")
    except FileNotFoundError:
        raise NotRestored(
            "its image was dropped to keep the budget, or the run came here without it"
        ) from None


def _check_signer(origin: Origin, store: Store) -> None:
    """An image holds the supervisor and its rules too, so its maker decides what is recorded."""
    parent = origin.parent
    if parent.is_bundle and verify(parent, [store.signing_key().public]).untrusted_keys:
        raise NotRestored("the bundle is not signed with your key, so its image is not trusted")


def _running(origin: Origin, checkpoint: Checkpoint) -> list[Exec]:
    """The parent's events for the programs that go on in the fork, and for their ancestors."""
    programs: dict[int, Exec] = {}
    alive: dict[int, int] = {}  # the program of each pid
    for event in origin.parent.events([Exec, Clone, Exit]):
        if event.time_ns > checkpoint.time_ns:
            continue
        if isinstance(event, Exec) and not (event.errno or event.denied):
            programs[event.process], alive[event.pid] = event, event.process
        elif isinstance(event, Clone) and not event.errno:
            alive.setdefault(event.child, event.process)
        elif isinstance(event, Exit):
            alive.pop(event.pid, None)
    needed: set[int] = set()
    for program in alive.values():
        while program in programs and program not in needed:
            needed.add(program)
            program = programs[program].parent
    processes = Audit(origin.parent).story.processes
    carried: list[Exec] = []
    for program in sorted(needed):
        process = processes.get(program)
        role = process.role if process and process.role in ("agent", "server") else "job"
        carried.append(replace(programs[program], seq=0, time_ns=0, carried=role))
    return carried
