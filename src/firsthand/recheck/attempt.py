"""One command, recorded in a clean sandbox on a copy of a run's files.

The copy stands at the workspace's own path, so a virtual environment or an editable install in it
leads to the copy. There is no key, no network, and nothing of the host's that can be written.
"""

import contextlib
import dataclasses
import os
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from firsthand import isolation, text
from firsthand.agents import Profile
from firsthand.audit.knowledge import installs
from firsthand.errors import FirsthandError
from firsthand.gateway.credentials.placeholders import MARK
from firsthand.home import nearby_secrets
from firsthand.isolation import environment, persistent
from firsthand.isolation.plan import Bind, Plan
from firsthand.isolation.visibility import is_in_image
from firsthand.ledger import Reader, Store
from firsthand.ledger.keys import Checkpoint
from firsthand.model.events.recheck import Recheck, Tests
from firsthand.model.options import Options
from firsthand.model.paths import within
from firsthand.model.spec import Parent, RunSpec
from firsthand.policy import locations
from firsthand.quantities import count
from firsthand.recheck import files
from firsthand.recorder.inheritance import Inheritance
from firsthand.recorder.part import Part
from firsthand.recorder.record import new_recording
from firsthand.recorder.recording import Recording
from firsthand.recorder.resolve import load_policy, resolve
from firsthand.recorder.system_image import SystemImage
from firsthand.recorder.wiring import Setup, wire
from firsthand.secrets import is_secret_file, redactor_of
from firsthand.secrets.names import is_secret_name
from firsthand.snapshots import History

MOST_NAMED = 1000  # paths in each list of the `recheck` event
_KEPT = ("any_workspace", "hide", "memory", "pids", "cpus")
# These name the host's files. Whoever made a bundle doesn't get to choose among those.
_OF_THE_HOST = ("rootfs", "image", "signing_key")
_MOUNT_DEPTH = 4  # to which a mounted folder is searched for secret files
_WORDS: dict[Tests, str] = {
    "original": "on its final code, with its original tests",
    "asked": "as a control, with those changes to tests that have a reason",
    "final": "as a control, on its final files",
    "earlier": "as a control, on the files with which its tests passed",
}


class Attempt(msgspec.Struct, frozen=True):
    run: str  # an id, or a bundle's path
    script: str
    timeout: str
    tests: Tests
    step: int | None
    originals: list[files.Original]


def record_attempt(attempt: Attempt) -> str:
    """Call it as `record`. Returns the new run's id."""
    with Store.default().open(attempt.run) as rechecked:
        start, flags = rechecked.start, _flags(rechecked, attempt)
        parent = Parent(
            start.run,
            flags.workspace,
            text.to_os(start.home),
            is_rechecked=True,
            image_digest=start.image_digest,
        )
        # The project's policy may be the run's work, and the user's only grants what is unwanted.
        layers = [
            x for x in locations.present(flags.workspace, os.environ) if x[0] == "organisation"
        ]
        policy = load_policy(flags, layers, parent)
        spec = _closed(resolve(flags, policy, parent))
        with new_recording(spec.signing_key) as recording:
            setup = dataclasses.replace(Setup.of(spec, policy, recording), profile=Profile(name=""))
            setup = _with_a_shell(setup, recording)
            event = _write_files(rechecked, attempt, setup.plan)
            clean = _Clean(recording, setup.plan, event)
            return recording.run(*wire(setup, recording, Inheritance(after=clean))).run


def _with_a_shell(setup: Setup, recording: Recording) -> Setup:
    """sh has no `source`, and a small system may have no bash."""
    spec, rootfs = setup.spec, setup.spec.rootfs
    if spec.image:
        with contextlib.closing(SystemImage(spec, recording, setup.plan)) as image:
            rootfs = image.rootfs
    if not rootfs or any(is_in_image(rootfs, f"{each}/bash") for each in ("/bin", "/usr/bin")):
        return setup
    setup.plan.command[0] = "sh"
    return dataclasses.replace(setup, spec=replace(spec, command=("sh", *spec.command[1:])))


def _flags(rechecked: Reader, attempt: Attempt) -> Options:
    start, is_own = rechecked.start, not rechecked.is_bundle
    names = [*_KEPT, *(_OF_THE_HOST if is_own else ())]
    kind = isolation.KINDS.get(start.isolation)
    mounts = [
        text.to_os(each.path)
        for each in start.visible
        if is_own and each.reason == "mount" and not within(each.path, start.workspace)
    ]
    return Options.of(
        {name: start.options[name] for name in names if name in start.options}
        | {
            "command": ["bash", "-c", text.to_os(attempt.script)],
            "workspace": text.to_os(start.workspace),
            "isolation": start.isolation if is_own and kind and kind.isolates else "namespaces",
            "timeout": attempt.timeout,
            "mounts": list(filter(_may_be_mounted, mounts)),
            "env": [f"{name}={value}" for name, value in _variables(rechecked).items()],
        }
    )


def _may_be_mounted(path: str) -> bool:
    """Not a socket or a device, through which the host could be changed."""
    return os.path.isdir(path) or (os.path.isfile(path) and not is_secret_file(path))


def _variables(rechecked: Reader) -> Mapping[str, str]:
    """The run's own that are not secret. They also steer firsthand, which a bundle's must not."""
    if rechecked.is_bundle:
        return installs.OFFLINE
    start, redactor = rechecked.start, redactor_of(rechecked)
    given = start.options.get("env")
    named = given if isinstance(given, list) else []
    own = environment.passed(start.env, lambda name: name in named or environment.steers(name))
    return installs.OFFLINE | {
        text.to_os(name): text.to_os(value)
        for name, value in own.items()
        if not is_secret_name(name) and MARK not in value and redactor.text(value) == value
    }


def _closed(spec: RunSpec) -> RunSpec:
    """Without what a policy may have granted."""
    return replace(
        spec,
        allow_hosts=(),
        unread_hosts=(),
        secrets=(),
        publish=(),
        ssh_agent=False,
        gpg_agent=False,
    )


def _write_files(rechecked: Reader, attempt: Attempt, plan: Plan) -> Recheck:
    history = History(rechecked)
    # Of two at one path, the sandbox shows the workspace.
    binds = list({each.path: each for each in (plan.tmp, plan.home, plan.workspace)}.values())
    try:
        left = [path for each in binds for path in files.write_folder(history, attempt.step, each)]
        for original in attempt.originals:
            holders = [each for each in binds if within(text.to_os(original.path), each.path)]
            files.take_back(history, original, max(holders, key=lambda each: len(each.path)))
    except OSError as error:
        raise FirsthandError(f"can't make a copy of the run's files: {error}") from error
    return Recheck(
        of=rechecked.start.run,
        root=Checkpoint.read(rechecked.checkpoint()).root.hex(),
        command=attempt.script,
        tests=attempt.tests,
        step=attempt.step,
        taken_back=[each.path for each in attempt.originals][:MOST_NAMED],
        left_out=left[:MOST_NAMED],
    )


class _Clean(Part):
    def __init__(self, recording: Recording, plan: Plan, event: Recheck) -> None:
        self._recording, self._plan, self._event = recording, plan, event

    def prepare(self) -> None:
        plan, binds = self._plan, list[Bind]()
        in_place = [plan.env[name] for name in installs.USED_IN_PLACE if name in plan.env]
        for bind in plan.binds:
            if bind.reason == "cache":  # the rest of it, such as Go's test results, starts empty
                if persistent.is_in_home(plan, bind):
                    persistent.copy_to_home(plan, bind)
                held = (path for path in in_place if within(path, bind.path))
                parts = [(bind.source + path[len(bind.path) :], path) for path in held]
                binds += [Bind(*each, False, "cache") for each in parts if _is_folder(each[0])]
                continue
            binds.append(replace(bind, writable=False))
            if bind.reason == "mount" and os.path.isdir(bind.source):
                found = nearby_secrets.in_folder(bind.source, _MOUNT_DEPTH)
                plan.withheld += [x for x in found if not within(x, plan.workspace.path)]
        plan.binds[:] = binds

    def start(self) -> None:
        event = self._event
        self._recording.ledger.append(event)
        words = f"This is a recheck of run {event.of}, {_WORDS[event.tests]}."
        if event.taken_back:
            words += f" Changes to {count(len(event.taken_back), 'file')} were taken back."
        self._recording.note("recheck", words)


def _is_folder(path: str) -> bool:
    """A run can write the cache, and may have left a link to the host's files there."""
    return os.path.isdir(path) and not os.path.islink(path)
