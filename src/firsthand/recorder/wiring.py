"""Makes the parts of a run, gives each what it needs, and puts them in order."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from firsthand import agents, isolation
from firsthand.gateway.credentials import placeholders
from firsthand.isolation.plan import Bind, Plan
from firsthand.isolation.protocols import Isolation
from firsthand.model.spec import RunSpec
from firsthand.policy import agent_files, locations
from firsthand.recorder.agent_notice import AgentNotice
from firsthand.recorder.agent_state import AgentState
from firsthand.recorder.alerts import Alerts
from firsthand.recorder.command import Command
from firsthand.recorder.confinement import Confinement
from firsthand.recorder.connectors import ConnectorsOff
from firsthand.recorder.control import Control
from firsthand.recorder.conversation import Conversation
from firsthand.recorder.feedback import Explanations
from firsthand.recorder.files import Files
from firsthand.recorder.gateway_memory import GatewayMemory
from firsthand.recorder.hints import Hints
from firsthand.recorder.host_policy import HostPolicy
from firsthand.recorder.inheritance import NOTHING, Inheritance
from firsthand.recorder.interceptor import EditedRequests
from firsthand.recorder.lasting_edits import KeepEdits, RestoreEdits
from firsthand.recorder.limits import Limits
from firsthand.recorder.model_limits import StepLimit, TokenLimit
from firsthand.recorder.model_traffic import ModelTraffic
from firsthand.recorder.network import Network
from firsthand.recorder.out_of_reach import OutOfReach
from firsthand.recorder.packages import Packages
from firsthand.recorder.part import Part
from firsthand.recorder.pause import Pause
from firsthand.recorder.reach import Reach
from firsthand.recorder.recording import Recording
from firsthand.recorder.resolve import user_home
from firsthand.recorder.secrets import Secrets
from firsthand.recorder.settings_changes import SettingsChanges
from firsthand.recorder.steps import Steps
from firsthand.recorder.survey import Survey

if TYPE_CHECKING:
    from firsthand.policy.layers import Settings


@dataclass(frozen=True)
class Setup:
    """What is settled before any part is made. The parts add to the plan."""

    spec: RunSpec
    policy: Settings | None
    profile: agents.Profile
    isolation: Isolation
    plan: Plan

    @classmethod
    def of(
        cls, spec: RunSpec, policy: Settings | None, recording: Recording, is_own_fork: bool = False
    ) -> Setup:
        """With a parent, the plan's workspace is a folder for the caller to make and fill."""
        store, scratch = recording.store, recording.scratch
        real = os.path.realpath(spec.workspace)
        # With a parent, a run may have written the command or its script.
        agent = spec.agent or (agents.NONE if spec.parent else "")
        own = agent_files.profiles(os.environ, real) if agent != agents.NONE else []
        is_typed = is_own_fork or not spec.parent
        profile = agents.detect(
            spec.command,
            spec.environ,
            user_home(os.environ),
            real,
            spec.connectors,
            agent,
            own,
            is_typed,
        )
        must_hold = spec.hide or (spec.isolated and profile.guard_hooks)
        sensor = "supervisor" if must_hold and spec.sensor == "auto" else spec.sensor
        chosen = isolation.choose(spec.isolation, sensor, scratch, real)
        hidden = [store.path, store.signing_key(spec.signing_key).path]
        # Whoever could write there could trust a policy file, or loosen the user's own.
        folder = locations.user_folder(os.environ)
        with contextlib.suppress(OSError):  # or the run could be the one to make it
            os.makedirs(folder, 0o700, exist_ok=True)
        if os.path.isdir(folder):
            hidden.append(Path(folder))
            hidden += [each for each in Path(folder).glob("firsthand.y*ml") if each.is_symlink()]
        for name in ("home", "tmp"):
            (scratch / name).mkdir(exist_ok=True)
        source = str(scratch / "workspace") if spec.parent else spec.workspace
        plan = Plan(
            workspace=Bind(source, spec.workspace, True, "workspace"),
            home=Bind(str(scratch / "home"), spec.home, True, "home"),
            tmp=Bind(str(scratch / "tmp"), "/tmp", True, "tmp"),
            hidden=[os.path.realpath(path) for path in hidden],
            inside_only=spec.inside_only,
            command=[profile.arguments.get(word, word) for word in spec.command],
        )
        return cls(spec, policy, profile, chosen, plan)


def wire(
    setup: Setup, recording: Recording, inherited: Inheritance = NOTHING
) -> tuple[Command, list[Part]]:
    """For `Recording.run`. What a plain run has no use for is not even imported."""
    spec, policy, profile, plan = setup.spec, setup.policy, setup.profile, setup.plan

    def at_step(number: int) -> None:
        for part in parts:
            part.step(number)

    explanations = Explanations(recording)
    hiding = rules = None
    if spec.hide:
        from firsthand.recorder.hiding.part import Hiding

        hiding = Hiding(spec, recording, plan, explanations, policy)
        spec, policy = replace(spec, hide=hiding.patterns), hiding.added_to(policy)
    if policy:
        from firsthand.recorder.enforcement import CompiledPolicy

        rules = CompiledPolicy(policy, profile)
    keys = placeholders.Secrets()
    command = Command(
        spec,
        recording,
        plan,
        setup.isolation,
        agent=profile,
        rules=rules.tables.data if rules and rules.tables else None,
        scrub=lambda word: keys.scrub_text(profile.recorded_arguments.get(word, word)),
    )
    steps, edited = Steps(recording, at_step), EditedRequests(recording)
    memory = GatewayMemory(recording.id, inherited.gateway)

    enforcement = checkpoints = tokens = step_limit = fetched = None
    if spec.secret_commands:
        from firsthand.recorder.secret_commands import SecretCommands

        fetched = SecretCommands(spec, plan, profile)
    if rules:
        from firsthand.recorder.enforcement import Enforcement

        enforcement = Enforcement(
            rules,
            recording,
            plan,
            profile,
            command,
            explanations,
            inherited.labels,
            scrub=keys.scrub_text,
        )
    if (checkpointer := setup.isolation.checkpointer) is not None:
        from firsthand.recorder.checkpoints import Checkpoints

        checkpoints = Checkpoints(spec, recording, profile, command, checkpointer, steps, memory)
    if spec.tokens:
        tokens = TokenLimit(recording, spec.tokens)
    if inherited.most_steps:
        step_limit = StepLimit(recording, inherited.first_step, inherited.most_steps)
    pause = Pause(spec, recording, command, steps, edited, checkpoints)
    hints = Hints(spec, plan, profile, command, explanations)

    # Each sees a model request as those above it have left it.
    interceptors = (
        checkpoints,  # first: the step's thread waits for it, so no other may refuse or wait before
        inherited.splice,  # before every other edit, since it replaces the messages
        tokens,
        enforcement,
        None if spec.parent else RestoreEdits(recording),  # a fork's past has its edits already
        hints,
        explanations,
        step_limit,
        pause,  # the last to edit: the user is to see and edit what the model would get
        None if spec.parent else KeepEdits(recording),
    )
    conversation = Conversation(profile, inherited.first_step)
    model = ModelTraffic(
        recording, conversation, tuple(filter(None, interceptors)), steps, edited, command.sync
    )
    around_step = checkpoints.around_step if checkpoints else contextlib.nullcontext
    files = Files(spec, recording, plan, profile, command, inherited.files, around_step)
    state = AgentState(spec, recording, plan, profile, lends=not inherited.has_home)
    referred = answers = pasted = guards = image = None
    if spec.image:
        from firsthand.recorder.system_image import SystemImage

        image = SystemImage(spec, recording, plan)
    if spec.isolated and profile.guard_hooks:
        from firsthand.recorder.guard_watch import GuardWatch

        guards = GuardWatch(recording, plan, profile.guard_hooks)
    if spec.isolated and (profile.references or any(x.local_server for x in profile.state.logins)):
        from firsthand.recorder.referred import Referred

        referred = Referred(
            spec,
            recording,
            plan,
            profile,
            state,
            policy=policy,
            is_strangers=inherited.is_strangers,
        )
    if spec.isolated and profile.state.answers and not spec.parent:
        from firsthand.recorder.answers import Answers

        answers = Answers(recording, spec.workspace, profile, state)
    if spec.isolated and profile.name and os.isatty(0):
        from firsthand.recorder.pasted_images import PastedImages

        pasted = PastedImages(spec, recording, plan, command)
    network = Network(
        spec,
        recording,
        plan,
        profile,
        command,
        secrets=keys,
        memory=memory,
        policy=enforcement.hosts() if enforcement else HostPolicy(),
        tap=model,
        explanations=explanations,
        private_copy=state.private,
        restored_connection=inherited.connection,
    )
    controls = {**network.controls(), "pause": pause.pause, "resume": pause.resume}
    own_kernel = isolation.KINDS[spec.isolation].own_kernel
    reach = Reach(recording, plan, command, lambda: own_kernel and pause.is_held)
    controls |= {"exec": reach.exec, "stop": reach.stop}
    controls |= enforcement.questions.controls() if enforcement else {}

    # They prepare, start and observe from the top down, and finish from the bottom up.
    in_order = (
        inherited.before,
        hiding,  # above the enforcement, which is not to see its verdicts
        enforcement,
        tokens,
        AgentNotice(spec, profile),
        Confinement(
            spec,
            recording,
            plan,
            profile,
            referred.add_folders if referred else None,
            image.add_system if image else None,
        ),
        state,
        Packages(spec, recording, plan, keys, network, is_strangers=inherited.is_strangers),
        referred,
        guards,
        answers,
        pasted,
        Limits(spec, recording, command),
        SettingsChanges(recording),  # above the files, so that it finishes after the last snapshot
        Survey(recording, files),  # likewise
        files,
        model,
        steps,
        network,
        fetched,
        profile.connectors and ConnectorsOff(recording, profile.connectors),
        hints,
        OutOfReach(spec, plan, explanations),
        Secrets(recording, spec.workspace, files),
        Alerts(spec, recording, pause.see_finding if spec.pause_on_finding else None),
        pause,
        Control(recording.scratch, controls),
        image,  # below all that read the plan's variables, since it adds a stranger's
        inherited.after,
        checkpoints,
        reach,  # last, so that a restored sandbox is going by the time it is reached
    )
    parts: list[Part] = [part for part in in_order if part]
    return command, parts
