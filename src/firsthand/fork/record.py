"""Records a fork: a run whose files, policy and conversation come from another."""

import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from firsthand import isolation, text
from firsthand.fork import calls, files, policy, printed
from firsthand.fork.carry_over import CarryOver
from firsthand.fork.origin import Origin
from firsthand.fork.request import Request
from firsthand.fork.restart import restart
from firsthand.fork.splice import Splice
from firsthand.isolation.plan import Plan
from firsthand.isolation.protocols import NotRestored
from firsthand.ledger import Reader, Store
from firsthand.model.events.fork import Change
from firsthand.model.spec import Parent
from firsthand.recorder.inheritance import Inheritance
from firsthand.recorder.record import new_recording
from firsthand.recorder.recording import Ending
from firsthand.recorder.resolve import load_policy, resolve
from firsthand.recorder.wiring import Setup, wire


def record_fork(parent: Reader, request: Request, detached: bool = False) -> Ending:
    """Call it as `record`, in a process whose stdin it may take. One that is `detached` has
    nobody to print to."""
    request = calls.with_ids(request, parent, Store.default())
    origin = Origin(parent, request)
    if isolation.takes_checkpoints(parent.start.isolation) and origin.prompt:
        from firsthand.fork.memory import check_survived

        try:
            ending = _record(origin, detached, from_memory=True)
            check_survived(ending.run)
            return ending
        except NotRestored as error:
            origin = Origin(parent, request)
            origin.lost.append(f"the agent's memory, so it was started afresh: {error.cause}")
    origin.name_processes()
    return _record(origin, detached, from_memory=False)


def _record(origin: Origin, detached: bool, from_memory: bool) -> Ending:
    flags, request = origin.flags(), origin.request
    origin.check_endpoints(flags)
    parent = Parent(
        origin.start.run, origin.workspace, origin.home, image_digest=origin.start.image_digest
    )
    with new_recording(flags.signing_key) as recording, ExitStack() as stack:
        if detached:
            printed.divert(recording.scratch)
        settings = load_policy(flags, policy.files(origin, recording.scratch), parent)
        setup = Setup.of(
            resolve(flags, settings, parent), settings, recording, not origin.is_strangers
        )
        restoring = None
        if from_memory:
            from firsthand.fork.memory import Restoring

            restoring = Restoring(origin, setup, recording)
            stack.callback(restoring.close)
        files.restore_snapshot(origin, setup.plan)
        if request.policy:
            origin.changes.append(Change("policy", text.from_os(request.policy)))
        if not origin.interactive:
            _unattended(origin, setup.plan, recording.scratch)
        frames = setup.profile.user_turns.frames
        splice = Splice(origin.first, frames) if origin.first else None
        inherited = Inheritance(
            first_step=request.step,
            most_steps=request.max_steps,
            files=files.known_files(origin),
            has_home=origin.start.home in origin.snapshot.trees,
            is_strangers=origin.is_strangers,
            labels=partial(policy.labels, origin),
            splice=splice,
            gateway=restoring.gateway if restoring else None,
            connection=restoring.connection if restoring else None,
            before=restoring,
            after=CarryOver(
                origin, recording, setup.plan, setup.profile, splice, restoring, setup.spec.env
            ),
        )
        return recording.run(*wire(setup, recording, inherited))


def _unattended(origin: Origin, plan: Plan, scratch: Path) -> None:
    """Gives the agent a command that asks nobody, and its prompt in place of the keyboard."""
    words = ""
    if not origin.in_memory:
        plan.command, words = restart(origin, plan.command, plan.home.source)
    stdin = scratch / "stdin"
    stdin.write_bytes(words.encode(errors="replace"))
    with open(stdin if words else os.devnull, "rb") as file:
        os.dup2(file.fileno(), 0)
