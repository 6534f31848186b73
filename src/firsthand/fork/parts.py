"""Records a fork: a run whose files, policy and conversation come from another."""

import os
from collections.abc import Callable
from functools import partial

from firsthand import text
from firsthand.dialects import ModelRequest
from firsthand.fork import calls, files, shell_folder
from firsthand.fork.origin import Origin, is_preset
from firsthand.fork.request import Request
from firsthand.fork.restart import restart
from firsthand.fork.splice import Splice
from firsthand.gateway.credentials.placeholders import MARK
from firsthand.ledger import Reader, Store
from firsthand.model.events.alerts import Secret
from firsthand.model.events.fork import Change, Fork
from firsthand.model.events.model import Prompt
from firsthand.model.events.policy import Governed
from firsthand.model.events.run import Limit
from firsthand.policy import locations
from firsthand.quantities import count
from firsthand.recorder.agent_state import AgentState
from firsthand.recorder.files import Files
from firsthand.recorder.model import Model
from firsthand.recorder.parts import PARTS
from firsthand.recorder.policy import Policy
from firsthand.recorder.record import Ending, record
from firsthand.recorder.recording import Part, Recording

_ADDRESSES = ("_URL", "_BASE", "_ENDPOINT")


def record_fork(parent: Reader, request: Request) -> Ending:
    """Call it as `record`, in a process whose stdin and environment it may take."""
    if parent.start.command[:1] == ["demo-agent"]:
        from firsthand import demo

        if parent.start.command == demo.COMMAND:  # its model is no provider's, and costs nothing
            with demo.scripted_model() as access:
                os.environ.update(access)
                return _fork(parent, request)
    return _fork(parent, request)


def _fork(parent: Reader, request: Request) -> Ending:
    request = calls.with_ids(request, parent, Store.default())
    origin = Origin(parent, request)
    if parent.start.isolation == "gvisor" and origin.prompt:
        from firsthand.fork.memory import Restoring, check_survived
        from firsthand.isolation.gvisor.box import NotRestored

        try:
            ending = _record(origin, partial(Restoring, origin))
            check_survived(ending.run)
            return ending
        except NotRestored as error:
            origin = Origin(parent, request)
            origin.lost.append(f"the agent's memory, so it was started afresh: {error.cause}")
    origin.name_processes()
    return _record(origin)


def _record(origin: Origin, *first: Callable[[Recording], Part]) -> Ending:
    options = origin.options()
    origin.check_endpoints(options)
    own: dict[object, Callable[[Recording], Part]] = {
        Policy: partial(_SamePolicy, origin),
        AgentState: partial(_SameState, origin),
    }
    usual = [own.get(part, part) for part in PARTS]
    parts: list[Callable[[Recording], Part]] = [
        *first,
        partial(_Copies, origin),
        *usual,
        partial(_Conversation, origin),
    ]
    return record(options, parts=parts, parent=origin.start.run)


class _Copies(Part):
    """Comes before the usual parts, so that no other part ever sees the user's workspace."""

    def __init__(self, origin: Origin, recording: Recording) -> None:
        super().__init__(recording)
        self._origin, plan = origin, recording.plan
        recording.options.workspace = origin.workspace
        files.restore_snapshot(origin, plan, recording.scratch)
        words = ""
        if origin.interactive:
            return
        if not origin.in_memory:
            plan.command, words = restart(origin, plan.command, plan.home.source)
        stdin = recording.scratch / "stdin"
        stdin.write_bytes(words.encode(errors="replace"))
        with open(stdin if words else os.devnull, "rb") as file:
            os.dup2(file.fileno(), 0)

    def prepare(self) -> None:
        self.recording.part(Files).copied_from = files.known_files(self._origin)


class _SamePolicy(Policy):
    """The parent's policy as it was recorded, under the organisation's as it is now."""

    def __init__(self, origin: Origin, recording: Recording) -> None:
        self._origin, options = origin, recording.options
        self._governed = next(origin.parent.events([Governed]), Governed())
        granted, mounts = options.allow_hosts, options.mounts
        super().__init__(recording)
        options.allow_hosts = [h for h in options.allow_hosts if h in granted or is_preset(h)]
        if options.policy:
            origin.changes.append(Change("policy", text.from_os(options.policy)))
        else:
            options.mounts = mounts  # the policy's are among the parent's, less any that are gone

    def files(self) -> list[tuple[str, str]]:
        recording, is_bundle = self.recording, self._origin.parent.is_bundle
        given = recording.options.policy
        current = ("organisation", "user") if is_bundle else ("organisation",)
        present = locations.present(recording.options.workspace, os.environ)
        layers = [(layer, path) for layer, path in present if layer in current]
        governed = self._governed
        if len(governed.texts) < len(governed.layers):
            self._origin.lost.append("the policy, which the bundle withholds")
        for number, (layer, words) in enumerate(zip(governed.layers, governed.texts, strict=False)):
            name = layer.layer
            if (given and name in ("project", "given")) or (name in current and not is_bundle):
                continue
            if is_bundle or not layer.trusted:
                name = "project"  # which, at a path that nobody has trusted, can only narrow
            elif name == "project":
                name = "given"
            path = recording.scratch / f"policy-{number}.yaml"
            path.write_bytes(words.encode(errors="replace"))
            layers.append((name, str(path)))
        return [*layers, ("given", given)] if given else layers

    def start(self) -> None:
        super().start()
        origin = self._origin
        if self._enforcement:
            changed = [each.target for each in origin.changes if each.kind.endswith("-file")]
            self._enforcement.inherit(origin.parent, origin.seq, changed)


class _SameState(AgentState):
    """The agent's state is in the snapshot of HOME, and none of it goes back to the host."""

    def __init__(self, origin: Origin, recording: Recording) -> None:
        super().__init__(recording)
        self._has_home = origin.start.home in origin.snapshot.trees

    def prepare(self) -> None:
        self._make_room() if self._has_home else super().prepare()

    def finish(self) -> None:
        pass


class _Conversation(Part):
    """Comes last, when the others have said what the sandbox is to hold."""

    def __init__(self, origin: Origin, recording: Recording) -> None:
        super().__init__(recording)
        self._origin = origin
        self._splice = Splice(origin.first) if origin.first else None

    def prepare(self) -> None:
        recording, origin = self.recording, self._origin
        files.copy_writable(origin, recording.plan, recording.scratch)
        self._carry_variables()
        if origin.in_memory:
            from firsthand.fork.memory import Restoring

            recording.part(Restoring).hand_over()
        else:
            shell_folder.restore(origin, recording.plan)
        model = recording.part(Model)
        model.count_from(origin.request.step)
        if self._splice:
            model.rewriters.insert(0, self._splice.rewrite)
            model.call_guards.append(self._splice.see)
        if origin.request.max_steps:
            model.rewriters.append(self._hold_to_steps)

    def start(self) -> None:
        origin = self._origin
        lost = list(map(text.from_os, origin.lost))
        self.recording.ledger.append(
            Fork(
                parent=origin.start.run,
                step=origin.request.step,
                changes=origin.changes,
                lost=lost,
                memory=origin.in_memory,
            )
        )
        # The recorded conversation may quote these, though the fork never opens their files.
        for secret in origin.parent.events([Secret]):
            if secret.seq < origin.seq and not secret.withheld:
                known = Secret(path=secret.path, name=secret.name, value=secret.value)
                self.recording.ledger.append(known)
        for each in lost:
            self.recording.note("fork", f"not carried over: {each}")

    def released(self) -> None:
        if self._origin.in_memory:
            from firsthand.fork.memory import Restoring

            self.recording.part(Restoring).answer()

    def finish(self) -> None:
        if self._splice and not self._splice.begun and not self.recording.failure:
            self.recording.failure = "failure", "the agent ended before it asked its model anything"

    def summary(self) -> list[str]:
        origin = self._origin
        made = (
            f"run {self.recording.id} is a fork of {origin.start.run} at step {origin.request.step}"
        )
        made += ", restored from its memory" * origin.in_memory
        return [made, *(f"not carried over: {each}" for each in origin.lost)]

    def _carry_variables(self) -> None:
        """The model's address and key are today's; the rest is as the parent had it."""
        origin, plan, profile = self._origin, self.recording.plan, self.recording.profile
        changed = [each.partition("=")[0] for each in origin.request.env]
        origin.changes += [Change("env", text.from_os(name)) for name in changed]
        if origin.given.isolation == "none":
            return
        for name, value in origin.start.env.items():
            is_address = profile.passes(name) and name.endswith(_ADDRESSES)
            if name in (*changed, *profile.keys, "PATH", "SSH_AUTH_SOCK") or is_address:
                continue
            if MARK not in value:
                plan.env[text.to_os(name)] = text.to_os(value)

    def _hold_to_steps(self, request: ModelRequest, prompt: Prompt) -> None:
        asked = self._origin.request
        if prompt.step >= asked.step + asked.max_steps:
            words = f"the fork's limit of {count(asked.max_steps, 'step')} is reached"
            if not self.recording.failure:
                self.recording.ledger.append(Limit(limit="steps"))
                self.recording.stop("limit", words)
            raise PermissionError(words)
