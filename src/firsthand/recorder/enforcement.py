"""Hands a policy to those who enforce it: the sandbox's enforcer and the gateway."""

from __future__ import annotations

import collections
import threading
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec.structs import replace

from firsthand import text
from firsthand.agents import Profile
from firsthand.isolation.plan import Plan
from firsthand.model import hosts
from firsthand.model.events import Event
from firsthand.model.events.kernel import Connect, Open
from firsthand.model.events.model import Call, McpCall, Prompt
from firsthand.model.events.policy import Governed, Inherited, Labels, Verdict
from firsthand.policy import guard_messages, tables
from firsthand.policy.layers import Settings
from firsthand.policy.patterns import Anchors
from firsthand.policy.run_keys import without_commands
from firsthand.policy.syntax import Rules
from firsthand.quantities import count
from firsthand.recorder.command import Command
from firsthand.recorder.feedback import Explanations
from firsthand.recorder.host_policy import HostPolicy
from firsthand.recorder.interceptor import Interceptor
from firsthand.recorder.part import Part
from firsthand.recorder.questions import Questions
from firsthand.recorder.recording import Recording, say

if TYPE_CHECKING:
    from firsthand.dialects import ModelRequest

MCP_RULE = "mcp"
_PATH_SEARCH_SECONDS = 10
# What the guard refuses by itself, sooner than let it go unjudged.
_OWN_REASONS = {
    "unreadable-program": "firsthand could not read which program this is",
    "out-of-room": "the kernel has no room for this run's labels or acts; start a new run",
    "unreadable-folder": "firsthand could not list all that this folder holds",
}


class CompiledPolicy:
    def __init__(self, settings: Settings, profile: Profile) -> None:
        model = tuple(filter(None, map(_endpoint, profile.endpoints)))
        self.settings = settings
        self.anchors = Anchors(settings.workspace, settings.home, model, profile.programs)
        rules = settings.rules
        self.tables = tables.compile_tables(rules, self.anchors) if rules.rules else None


class Enforcement(Part, Interceptor):
    def __init__(
        self,
        policy: CompiledPolicy,
        recording: Recording,
        plan: Plan,
        profile: Profile,
        command: Command,
        explanations: Explanations,
        inherited: Callable[[Rules], Inherited] | None,
        *,
        scrub: Callable[[str], str],
    ) -> None:
        """`scrub` takes out the run's secrets, which a file may spell, as in `echo TOKEN`."""
        self._scrub = scrub
        self._recording, self._plan, self._profile = recording, plan, profile
        self._command, self._explanations, self._inherited = command, explanations, inherited
        self._settings = settings = policy.settings
        self._anchors, self._tables = policy.anchors, policy.tables
        self._reasons = _OWN_REASONS | {rule.name: rule.reason for rule in settings.rules.rules}
        self.questions = Questions(recording, settings.ask_seconds)
        self._named: set[tuple[str, str]] = set()
        self._callers: dict[int, tuple[int, int]] = {}  # process and pid, by local port
        self._fired: collections.Counter[tuple[str, str]] = collections.Counter()
        self._refused: dict[tuple[object, ...], float] = {}
        self._untold: list[bytes] = []
        for words in settings.notices:
            say(words)
        if settings.ignored:
            path = next(layer.path for layer in settings.layers if not layer.trusted)
            say(
                f"{path} is not trusted, so it can only narrow what is allowed\n"
                f"  Ignored: {'; '.join(settings.ignored)[:500]}\n"
                "  Read it, then run `firsthand policy trust`."
            )

    def hosts(self) -> HostPolicy:
        lock = self._settings.locks.get("hosts")
        return HostPolicy(
            denied=self._settings.deny,
            locked=f"The policy locks `hosts`, at {lock}." if lock else "",
            ask_seconds=self._settings.ask_seconds,
            guards=[self._admit] if self._tables else [],
            on_name=[self._name] if self._tables else [],
        )

    def start(self) -> None:
        recording, settings, rules = self._recording, self._settings, self._settings.rules
        if settings.layers:
            recording.ledger.append(
                Governed(
                    layers=[
                        replace(each, path=text.from_os(each.path)) for each in settings.layers
                    ],
                    texts=[self._scrub(without_commands(each)) for each in settings.texts],
                    exact_paths=False,
                    domain=settings.domain,
                    rules=[rule.name for rule in rules.rules],
                    labels=self._tables.labels if self._tables else [],
                    model=list(self._anchors.model),
                )
            )
        if not self._tables:
            return
        root = self._command.sandbox.root
        self._seed(guard_messages.installed(rules, self._anchors, self._plan.env.get("PATH", "")))
        self._seed(guard_messages.aliases(rules, self._anchors, root))
        if self._inherited:
            from firsthand.policy import fork_inheritance

            recording.ledger.append(inherited := self._inherited(rules))
            self._seed(fork_inheritance.messages(inherited, rules, root))

    def released(self) -> None:
        for message in self._untold:
            self._command.sandbox.enforcer.tell(message)

    def _seed(self, messages: Iterable[bytes]) -> None:
        """A sandbox that is restored gives no reply until it is released."""
        sandbox = self._command.sandbox
        for message in messages:
            (self._untold.append if sandbox.restored else sandbox.enforcer.tell)(message)

    def sift(self, events: list[Event]) -> None:
        for event in list(events) if self._tables else ():
            if type(event) is Verdict and self._is_repeat(event):
                events.remove(event)
                if event.effect == "ask":
                    answer = self._command.sandbox.enforcer.answer
                    threading.Thread(target=answer, args=[event.question, False]).start()
            elif type(event) is Verdict:
                self._note(event)
                if event.effect == "ask":
                    threading.Thread(target=self._ask, args=[event], daemon=True).start()
            elif type(event) is Labels and self._tables:
                named = enumerate(self._tables.labels)
                event.labels = [label for bit, label in named if event.bits >> bit & 1]
            elif type(event) is Open and event.denied:
                self._explanations.was_at(event)
            elif type(event) is Connect and event.local_port:
                self._callers[event.local_port] = event.process, event.pid

    def _is_repeat(self, verdict: Verdict) -> bool:
        """A shell that is refused /usr/bin/git goes on down PATH to /bin/git, the same file. Each
        try is recorded, but they are one verdict, and one question."""
        if verdict.operation != "exec":
            return False
        return time.monotonic() < self._refused.get(_attempt(verdict), 0) + _PATH_SEARCH_SECONDS

    def _note_refusal(self, verdict: Verdict) -> None:
        if len(self._refused) > 1000:
            self._refused.clear()
        self._refused[_attempt(verdict)] = time.monotonic()

    def _note(self, verdict: Verdict) -> None:
        if verdict.effect == "block":
            self._note_refusal(verdict)
        verdict.reason = self._reasons.get(verdict.rule, "")
        self._fired[verdict.rule, verdict.effect] += 1
        if verdict.effect == "ask":
            verdict.seconds = self._settings.ask_seconds
        else:
            self._explanations.owe(verdict)

    def _is_allowed(self, verdict: Verdict) -> bool:
        outcome = self.questions.ask(verdict)
        if outcome != "yes":
            self._note_refusal(verdict)
            self._explanations.owe(verdict, outcome)
        return outcome == "yes"

    def _ask(self, verdict: Verdict) -> None:
        self._command.sync()  # the question is in the ledger before its answer
        self._command.sandbox.enforcer.answer(verdict.question, self._is_allowed(verdict))

    def _name(self, host: str, stand_in: str) -> None:
        if (host, stand_in) not in self._named:
            self._command.sandbox.enforcer.tell(guard_messages.name(host, stand_in))
            self._named.add((host, stand_in))

    def _admit(self, local_port: int, host: str, address: str, port: int) -> tuple[str, str] | None:
        """The gateway has resolved a name, and asks before it connects."""
        enforcer = self._command.sandbox.enforcer
        name = "" if hosts.address(host) else host
        while found := guard_messages.admitted(
            enforcer.tell(guard_messages.admit(local_port, name, address, port))
        ):
            process, pid = self._callers.get(local_port, (0, 0))
            verdict = Verdict(process=process, pid=pid, **found._asdict())
            self._note(verdict)
            self._recording.ledger.append(verdict)
            if verdict.effect == "notify":
                break
            if verdict.effect != "ask" or not self._is_allowed(verdict):
                return verdict.rule, verdict.reason or "the policy forbids it"
            enforcer.tell(guard_messages.approve(verdict.question))
        return None

    async def intercept(self, request: ModelRequest, prompt: Prompt) -> None:
        """The model is not offered the MCP tools that it may not call."""

        def is_forbidden(name: str) -> bool:
            intent = self._profile.intent(name, {})
            return intent.kind == "mcp" and not allows(intent.server, intent.tool)

        allows = self._settings.allows_tool
        if self._settings.mcp:
            request.drop_tools(is_forbidden)

    def screen(self, call: Call | McpCall) -> str:
        if not self._settings.mcp:
            return ""
        if isinstance(call, McpCall):
            return self._screen_tool(call.server, call.tool, 0)
        intent = self._profile.intent(call.tool, call.input)
        if intent.kind != "mcp":
            return ""
        return self._screen_tool(intent.server, intent.tool, call.process)

    def _screen_tool(self, server: str, tool: str, process: int) -> str:
        if self._settings.allows_tool(server, tool):
            return ""
        self._fired[MCP_RULE, "block"] += 1
        verdict = Verdict(
            process=process,
            rule=MCP_RULE,
            effect="block",
            operation="mcp",
            target=f"{server}/{tool}",
            reason="the policy does not allow this MCP tool",
        )
        self._recording.ledger.post([verdict])
        return MCP_RULE

    def finish(self) -> None:
        self.questions.close()

    def summary(self) -> list[str]:
        did = {"notify": "noted", "ask": "asked about", "block": "refused", "kill": "killed at"}
        return [
            f"rule {rule} {did[effect]} {count(times, 'act')}"
            + (f": {self._reasons[rule]}" if self._reasons.get(rule) else "")
            for (rule, effect), times in self._fired.most_common(10)
        ]


def _attempt(verdict: Verdict) -> tuple[object, ...]:
    return verdict.process, verdict.pid, verdict.rule, verdict.question or verdict.target


def _endpoint(url: str) -> str:
    """The gateway explains a URL that is malformed."""
    try:
        parts = urlsplit(url.strip())
        port = parts.port or (443 if parts.scheme in ("https", "wss") else 80)
    except ValueError:
        return ""
    host = hosts.normal(parts.hostname or "")
    return host and hosts.join("127.0.0.1" if host == "0.0.0.0" else host, port)
