"""Hands a policy to those who enforce it: the sensor, the gateway and the model's part."""

from __future__ import annotations

import collections
import os
import threading
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec.structs import replace

from firsthand import text
from firsthand.model import hosts
from firsthand.model.events import Event
from firsthand.model.events.kernel import Connect, Open
from firsthand.model.events.model import Call, Prompt, Reply
from firsthand.model.events.policy import Governed, Labels, Verdict
from firsthand.model.events.run import Limit
from firsthand.policy import guard_messages, layers, tables
from firsthand.policy.patterns import Anchors
from firsthand.quantities import count
from firsthand.recorder.feedback import Explanations
from firsthand.recorder.model import Model
from firsthand.recorder.network import Network
from firsthand.recorder.questions import Questions
from firsthand.recorder.recording import Recording

if TYPE_CHECKING:
    from firsthand.dialects import ModelRequest
    from firsthand.ledger import Reader

MCP_RULE = "mcp"
_PATH_SEARCH_SECONDS = 10
# What the guard refuses by itself, sooner than let it go unjudged.
_OWN_REASONS = {
    "unreadable-program": "firsthand could not read which program this is",
    "out-of-room": "the kernel has no room for more of this run's labels; start a new run",
    "unreadable-folder": "firsthand could not list all that this folder holds",
}


class Enforcement:
    def __init__(self, recording: Recording, files: list[tuple[str, str]]) -> None:
        self._recording = recording
        options, home = recording.options, recording.plan.home.path
        self._settings = settings = layers.load(
            options.workspace, home, os.environ, files, options.domain
        )
        settings.apply(options)
        options.protect += [
            path for _, path in files if path.startswith(os.path.join(options.workspace, ""))
        ]
        model = tuple(filter(None, map(_endpoint, recording.profile.endpoints)))
        self._anchors = Anchors(options.workspace, home, model)
        rules = settings.rules
        self._tables = tables.compile_tables(rules, self._anchors) if rules.rules else None
        self._reasons = _OWN_REASONS | {rule.name: rule.reason for rule in rules.rules}
        self._questions = Questions(recording, settings.ask_seconds)
        self._named: set[tuple[str, str]] = set()
        self._callers: dict[int, tuple[int, int]] = {}  # process and pid, by local port
        self._fired: collections.Counter[tuple[str, str]] = collections.Counter()
        self._refused: dict[tuple[object, ...], float] = {}
        self._untold: list[bytes] = []
        self._tokens = 0
        self._out_of_tokens = threading.Event()
        if settings.ignored:
            path = next(layer.path for layer in settings.layers if not layer.trusted)
            recording.say(
                f"{path} is not trusted, so it can only narrow what is allowed\n"
                f"  Ignored: {'; '.join(settings.ignored)[:500]}\n"
                "  Read it, then run `firsthand policy trust`."
            )

    def prepare(self) -> None:
        recording, settings = self._recording, self._settings
        network, model = recording.part(Network), recording.part(Model)
        network.add_rules(settings.deny)
        if lock := settings.locks.get("hosts"):
            network.locked = f"The policy locks `hosts`, at {lock}."
        if recording.options.tokens:
            model.rewriters.append(self._hold_to_tokens)
        if settings.mcp:
            model.rewriters.append(self._offer_allowed_tools)
            model.call_guards.append(self._guard_call)
            model.mcp_guards.append(self._guard_tool)
        if self._tables:
            recording.sensor.enforce(self._tables.data)
            network.on_name.append(self._name)
            network.guards.append(self._admit)

    def start(self) -> None:
        recording, settings, rules = self._recording, self._settings, self._settings.rules
        if settings.layers:
            recording.ledger.append(
                Governed(
                    layers=[
                        replace(each, path=text.from_os(each.path)) for each in settings.layers
                    ],
                    texts=settings.texts,
                    domain=settings.domain,
                    rules=[rule.name for rule in rules.rules],
                    labels=self._tables.labels if self._tables else [],
                    model=list(self._anchors.model),
                )
            )
        if recording.options.tokens:
            recording.ledger.subscribe(self._count_tokens)
        recording.controls |= self._questions.controls()
        if self._tables:
            self._seed(
                guard_messages.installed(rules, self._anchors, recording.plan.env.get("PATH", ""))
            )
            self._seed(guard_messages.aliases(rules, self._anchors, recording.root))

    def released(self) -> None:
        for message in self._untold:
            self._recording.sensor.tell(message)

    def _seed(self, messages: Iterable[bytes]) -> None:
        """A sandbox that is restored gives no reply until it is released."""
        box = self._recording.box
        for message in messages:
            (self._untold.append if box and box.restored else self._recording.sensor.tell)(message)

    def inherit(self, parent: Reader, seq: int, changed: list[str]) -> None:
        """After `start`: takes over a parent's labels and gates as they stood before an event."""
        from firsthand.policy import fork_inheritance

        recording, rules = self._recording, self._settings.rules
        if self._tables:
            inherited = fork_inheritance.before(parent, seq, rules, changed)
            recording.ledger.append(inherited)
            self._seed(fork_inheritance.messages(inherited, rules, recording.root))

    def observe(self, events: list[Event]) -> None:
        for event in list(events) if self._tables else ():
            if type(event) is Verdict and self._is_repeat(event):
                events.remove(event)
                if event.effect == "ask":
                    answer = self._recording.sensor.answer
                    threading.Thread(target=answer, args=[event.question, False]).start()
            elif type(event) is Verdict:
                self._note(event)
                if event.effect == "ask":
                    threading.Thread(target=self._ask, args=[event], daemon=True).start()
            elif type(event) is Labels and self._tables:
                named = enumerate(self._tables.labels)
                event.labels = [label for bit, label in named if event.bits >> bit & 1]
            elif type(event) is Open and event.denied:
                self._recording.part(Explanations).was_at(event)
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
        if verdict.effect != "ask":
            self._recording.part(Explanations).owe(verdict)

    def _is_allowed(self, verdict: Verdict) -> bool:
        outcome = self._questions.ask(verdict)
        if outcome != "yes":
            self._note_refusal(verdict)
            self._recording.part(Explanations).owe(verdict, outcome)
        return outcome == "yes"

    def _ask(self, verdict: Verdict) -> None:
        self._recording.sensor.sync()  # the question is in the ledger before its answer
        self._recording.sensor.answer(verdict.question, self._is_allowed(verdict))

    def _name(self, host: str, stand_in: str) -> None:
        if (host, stand_in) not in self._named:
            self._recording.sensor.tell(guard_messages.name(host, stand_in))
            self._named.add((host, stand_in))

    def _admit(self, local_port: int, host: str, address: str, port: int) -> tuple[str, str] | None:
        """The gateway has resolved a name, and asks before it connects."""
        sensor = self._recording.sensor
        name = "" if hosts.address(host) else host
        while found := guard_messages.admitted(
            sensor.tell(guard_messages.admit(local_port, name, address, port))
        ):
            process, pid = self._callers.get(local_port, (0, 0))
            verdict = Verdict(process=process, pid=pid, **found._asdict())
            self._note(verdict)
            self._recording.ledger.append(verdict)
            if verdict.effect == "notify":
                break
            if verdict.effect != "ask" or not self._is_allowed(verdict):
                return verdict.rule, verdict.reason or "the policy forbids it"
            sensor.tell(guard_messages.approve(verdict.question))
        return None

    def _offer_allowed_tools(self, request: ModelRequest, prompt: Prompt) -> None:
        def is_forbidden(name: str) -> bool:
            intent = self._recording.profile.intent(name, {})
            return intent.kind == "mcp" and not self._settings.allows_tool(
                intent.server, intent.tool
            )

        request.drop_tools(is_forbidden)

    def _guard_call(self, call: Call) -> str | None:
        intent = self._recording.profile.intent(call.tool, call.input)
        if intent.kind != "mcp":
            return None
        return self._guard_tool(intent.server, intent.tool, call.process)

    def _guard_tool(self, server: str, tool: str, process: int = 0) -> str | None:
        if self._settings.allows_tool(server, tool):
            return None
        self._fired[MCP_RULE, "block"] += 1
        self._recording.ledger.append(
            Verdict(
                process=process,
                rule=MCP_RULE,
                effect="block",
                operation="mcp",
                target=f"{server}/{tool}",
                reason="the policy does not allow this MCP tool",
            )
        )
        return MCP_RULE

    def _count_tokens(self, events: list[Event]) -> None:
        self._tokens += sum(e.input_tokens + e.output_tokens for e in events if type(e) is Reply)

    def _hold_to_tokens(self, request: ModelRequest, prompt: Prompt) -> None:
        """A reply's size is known only at its end, so the limit refuses the request after it."""
        recording, limit = self._recording, self._recording.options.tokens
        recording.ledger.flush()
        if self._tokens >= limit:
            words = f"the limit of {limit:,} tokens is spent: {self._tokens:,} were used"
            if not self._out_of_tokens.is_set():
                self._out_of_tokens.set()
                recording.ledger.append(Limit(limit="tokens"))
                recording.stop("limit", words)
            raise PermissionError(words)

    def finish(self) -> None:
        self._questions.close()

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
