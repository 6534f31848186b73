"""A recorded run, for Python. Secrets are redacted in all that it returns."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Literal

import msgspec

from firsthand.audit import Audit, Fold, split_secrets, summary
from firsthand.audit.claims import model as claim_model
from firsthand.audit.claims.model import ClaimKind, Verdict
from firsthand.audit.query import Query, Selector
from firsthand.audit.receipt.model import Receipt
from firsthand.audit.story import model, output, told
from firsthand.audit.story.model import Answer, Certainty, Finding
from firsthand.ledger import Reader, Store
from firsthand.model.events import Event as Fact
from firsthand.model.events.alerts import Secret
from firsthand.model.events.kernel import Output

__all__ = [
    "Answer",
    "Call",
    "Claim",
    "Event",
    "Finding",
    "Process",
    "Receipt",
    "Run",
    "Step",
    "load",
]

OwnerKind = Literal["call", "agent", "user", "nobody"]


class Call(msgspec.Struct, frozen=True, kw_only=True):
    """One tool call that the model proposed."""

    id: str
    tool: str
    input: Any
    result: str | None  # what the model was told, with feedback and edits; None if there is none
    returned: str | None  # as the agent gave it, before those
    is_error: bool
    step: int
    conversation: str  # "main", or a sub-agent's name
    parent: str | None  # the call that started that sub-agent
    proposed_ns: int
    answered_ns: int | None
    exit_code: int | None  # of its command, from the kernel
    processes: list[int]  # by Process.id
    mcp: list[Answer]  # what MCP servers themselves answered to it


class Step(msgspec.Struct, frozen=True, kw_only=True):
    """One request of the main conversation, the reply, and the calls made until the next."""

    step: int
    calls: list[Call]
    model: str
    text: str  # the model's reply
    started_ns: int
    ended_ns: int | None
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    hearsay: bool  # it is known only from the agent's own transcript


class Process(msgspec.Struct, frozen=True, kw_only=True):
    """One program, from a successful exec to the exit of its pid."""

    id: int
    parent: int | None
    pid: int
    exe: str
    sha256: str
    script: str | None
    argv: list[str]
    cwd: str
    started_ns: int
    ended_ns: int | None
    exit_code: int | None
    signal: int | None
    # Past the sensor's cap, the head and the tail. The lengths are of all that was written.
    stdout: str
    stderr: str
    stdout_length: int
    stderr_length: int
    output_cut: bool  # bytes were left out between head and tail
    output_incomplete: bool  # it also wrote by a way that was not captured
    step: int
    call: str | None
    owner: OwnerKind
    certainty: Certainty
    reason: str


class Event(msgspec.Struct, frozen=True, kw_only=True):
    """One fact from the ledger. `fields` holds those of its kind, such as `path`."""

    seq: int
    time_ns: int
    kind: str
    process: int | None
    step: int
    call: str | None
    owner: OwnerKind | None  # None for what nothing in the run did, such as a snapshot
    certainty: Certainty | None
    hearsay: bool  # it rests on the agent's own transcript
    denied: str | None  # the rule that refused the act
    fields: dict[str, Any]


class Claim(msgspec.Struct, frozen=True, kw_only=True):
    """A statement in a reply, and what the evidence says of it."""

    kind: ClaimKind
    text: str  # the sentence, list item or table row that makes it
    step: int
    verdict: Verdict
    reason: str
    events: list[int]  # the evidence, by seq, the reply's among them
    hearsay: bool  # it was checked against the agent's own transcript
    # What it names, if anything.
    count: int | None  # of tests
    command: str | None
    commit: str | None
    branch: str | None
    paths: list[str]


class Run:
    """A run as it stood when it was loaded. Get one from `firsthand.load` or `firsthand.run`."""

    def __init__(self, source: Reader | Audit) -> None:
        self._audit = source if isinstance(source, Audit) else Audit(source)

    def __repr__(self) -> str:
        return f"<Run {self.id} {self.status}>"

    @property
    def id(self) -> str:
        return self._audit.info.id

    @property
    def name(self) -> str | None:
        return self._audit.info.name or None

    @property
    def status(self) -> str:
        """`running`, `done` or `interrupted`."""
        return self._audit.info.status

    @property
    def exit_code(self) -> int | None:
        return self._audit.info.exit_code

    @property
    def hearsay(self) -> bool:
        """Its conversation was read from the agent's own transcript, and not recorded."""
        return self._audit.info.hearsay

    @property
    def command(self) -> list[str]:
        return list(self._audit.redactor.value(self._audit.reader.start.command))

    @property
    def workspace(self) -> str:
        return self._audit.reader.start.workspace

    @cached_property
    def steps(self) -> list[Step]:
        return [self._step(step) for step in self._audit.story.steps]

    @cached_property
    def processes(self) -> list[Process]:
        story, reader = self._audit.story, self._audit.reader
        events = reader.events([Output])
        written = output.gather(output.spelt_out(each, reader.blobs) for each in events)
        return [self._process(process, written) for process in story.processes.values()]

    @cached_property
    def findings(self) -> list[Finding]:
        """The gravest first."""
        return [
            msgspec.convert(self._audit.redactor.value(msgspec.to_builtins(finding)), Finding)
            for finding in self._audit.findings
        ]

    @cached_property
    def claims(self) -> list[Claim]:
        """In the order of the replies."""
        return [self._claim(claim) for claim in self._audit.claims]

    @cached_property
    def receipt(self) -> Receipt:
        """Files, commits, checks, hosts, claims, incidents, time, tokens and cost, in short."""
        return self._audit.receipt.redacted(self._audit.redactor)

    def events(
        self,
        *,
        kind: str | Iterable[str] = (),
        step: int | None = None,
        call: str | None = None,
        process: int | None = None,
        path: str | Iterable[str] = (),
        host: str | Iterable[str] = (),
        owner: OwnerKind | None = None,
        denied: bool = False,
        follow: bool = False,
    ) -> Iterator[Event]:
        """In order, as `firsthand events` picks them. With `follow`, until the run has ended."""
        query = Query(
            kinds=_several(kind),
            step=step,
            call=call,
            process=process,
            paths=_several(path),
            hosts=_several(host),
            owner=owner,
            denied=denied,
        )
        if follow and self.status == "running":
            picked = self._follow(query)
        else:
            facts = self._audit.reader.events(query.kinds or None)
            picked = (
                (self._joined.shown(fact) if isinstance(fact, Output) else fact, step, owner)
                for fact, step, owner in Selector(query, self._audit.story).select(facts)
            )
        return (self._event(*each) for each in picked)

    def fork(
        self,
        step: int,
        *,
        name: str = "",
        set_files: Mapping[Any, str | bytes | os.PathLike[str]] | None = None,
        remove_files: Iterable[str | os.PathLike[str]] = (),
        set_results: Mapping[str, str] | None = None,
        drop_results: Iterable[str] = (),
        say: str = "",
        model: str = "",
        system: str = "",
        keep_thinking: int | None = None,
        env: Mapping[str, str | None] | None = None,
        policy: str | os.PathLike[str] = "",
        allow_hosts: Iterable[str] = (),
        secrets: Iterable[str] = (),
        max_steps: int = 0,
        tokens: int = 0,
        timeout: str = "",
        environ: Mapping[str, str] | None = None,
        stdout: int | IO[Any] | None = None,
        stderr: int | IO[Any] | None = None,
    ) -> Run:
        """Start a new run from this one's step, unattended, and return it once it has ended.

        `set_files` maps a path to its new content, or to a Path that holds it. In `env`, None
        passes the caller's value. `environ` stands in for the caller's environment, from which
        the model's key and address come. Output is discarded unless a file is given for it.
        `keep_thinking` leaves out all but the first so many of the model's bound thinking blocks.

        Raises FirsthandError if the fork could not start. Safe to call from several threads.
        """
        from firsthand import demo
        from firsthand.fork import launch, request

        asked = request.Request.of(
            step=step,
            name=name,
            set_files={path: request.content(each) for path, each in (set_files or {}).items()},
            remove_files=remove_files,
            set_results=set_results or {},
            drop_results=drop_results,
            say=say,
            model=model,
            system=system,
            keep_thinking=keep_thinking,
            env=[key if value is None else f"{key}={value}" for key, value in (env or {}).items()],
            policy=policy and os.path.abspath(policy),
            allow_hosts=allow_hosts,
            secrets=secrets,
            max_steps=max_steps,
            tokens=tokens,
            timeout=timeout,
        )
        with demo.model_for_fork(parent := self._audit.reader) as access:
            environ = {**(os.environ if environ is None else environ), **access}
            return Run(launch.spawn(parent, asked, environ, stdout, stderr))

    def summary(self) -> str:
        """How it ended, how long it took and how much it did, in a line."""
        story = self._audit.outline
        return ", ".join([summary.outcome(story, self.status), *summary.figures(story)])

    @cached_property
    def _joined(self) -> split_secrets.Joined:
        return split_secrets.Joined(self._audit.reader.events(("output",)), self._audit.redactor)

    def _follow(self, query: Query) -> Iterator[tuple[Fact, int, model.Owner | None]]:
        fold, selector, redactor = Fold(), None, self._audit.redactor

        def followed() -> Iterator[Fact]:
            for fact in self._audit.reader.follow():
                fold.feed((fact,))
                redactor.learn((fact,))
                yield fact

        shows_output = not query.kinds or "output" in query.kinds
        for fact in (
            split_secrets.as_they_come(followed(), redactor) if shows_output else followed()
        ):
            selector = selector or Selector(query, fold.story)
            yield from selector.select((fact,))

    def _step(self, step: model.Step) -> Step:
        return Step(
            step=step.step,
            calls=[self._call(call) for call in step.calls],
            model=step.model,
            text=self._audit.redactor.text(step.text),
            started_ns=step.started_ns,
            ended_ns=step.ended_ns,
            input_tokens=step.input_tokens,
            cached_tokens=step.cached_tokens,
            output_tokens=step.output_tokens,
            hearsay=self.hearsay,
        )

    def _claim(self, claim: claim_model.Claim) -> Claim:
        # A sentence may hold only a part of a secret, so it is the whole reply that is searched.
        reply = next(step.text for step in self._audit.story.steps if step.step == claim.step)
        redactor, (start, end) = self._audit.redactor, claim.span
        for secret in redactor.find(reply):
            if secret.start < end and start < secret.end:
                start, end = min(start, secret.start), max(end, secret.end)
        return Claim(
            kind=claim.kind,
            text=redactor.text(reply[start:end]),
            step=claim.step,
            verdict=claim.verdict,
            reason=redactor.text(claim.reason),
            events=list(claim.events),
            hearsay=claim.hearsay,
            count=claim.count,
            command=redactor.text(claim.command) or None,
            commit=redactor.text(claim.commit) or None,
            branch=redactor.text(claim.branch) or None,
            paths=[redactor.text(path) for path in claim.paths],
        )

    def _call(self, call: model.Call) -> Call:
        hide = self._audit.redactor.value
        return Call(
            id=call.id,
            tool=hide(call.tool),
            input=hide(call.input),
            result=hide(told.result(call)),
            returned=hide(call.result),
            is_error=call.is_error,
            step=call.step,
            conversation=call.conversation,
            parent=call.parent,
            proposed_ns=call.proposed_ns,
            answered_ns=call.answered_ns,
            exit_code=call.exit_code,
            processes=list(call.work.processes),
            mcp=msgspec.convert(hide(msgspec.to_builtins(call.mcp)), list[Answer]),
        )

    def _process(
        self, process: model.Process, written: dict[tuple[int, int], output.Written]
    ) -> Process:
        hide = self._audit.redactor.value
        both = [written.get((process.id, fd)) or output.Written() for fd in (1, 2)]
        out, err = (each.stretches for each in both)
        return Process(
            id=process.id,
            parent=process.parent or None,
            pid=process.pid,
            exe=hide(process.exe),
            sha256=process.sha256,
            script=hide(process.script) or None,
            argv=hide(process.argv),
            cwd=hide(process.cwd),
            started_ns=process.started_ns,
            ended_ns=process.ended_ns,
            exit_code=process.exit_code,
            signal=process.signal,
            stdout="".join(map(hide, out)),
            stderr="".join(map(hide, err)),
            stdout_length=process.stdout_length,
            stderr_length=process.stderr_length,
            output_cut=len(out) > 1 or len(err) > 1,
            output_incomplete=any(each.incomplete for each in both),
            step=process.step,
            call=process.owner.call,
            owner=process.owner.kind,
            certainty=process.owner.certainty,
            reason=process.owner.reason,
        )

    def _event(self, fact: Fact, step: int, owner: model.Owner | None) -> Event:
        fields = {
            name: getattr(fact, name)
            for name in fact.__struct_fields__
            if name not in Fact.__struct_fields__
        }
        if isinstance(fact, Secret) and not fact.withheld:
            # Past its limit on values, the redactor would not know this one.
            fields["value"] = (
                f"[redacted {fact.name} {self._audit.redactor.fingerprint(fact.value)}]"
            )
        if fact.withheld:
            fields["withheld"] = True
        return Event(
            seq=fact.seq,
            time_ns=fact.time_ns,
            kind=fact.kind,
            process=fact.process or None,
            step=step,
            call=owner.call if owner else None,
            owner=owner.kind if owner else None,
            certainty=owner.certainty if owner else None,
            denied=fact.denied or None,
            hearsay=fact.hearsay,
            fields=self._audit.redactor.value(msgspec.to_builtins(fields)),
        )


def load(run: str | os.PathLike[str] = "last", store: str | os.PathLike[str] | None = None) -> Run:
    """By its id, a unique prefix of that, its name, `last`, or the path of a bundle."""
    return Run((Store(Path(store)) if store else Store.default()).open(os.fspath(run)))


def _several(value: str | Iterable[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)
