"""The story of a run: its steps, calls and processes, and whom each act belongs to.

All of it is derived from the ledger, and exact: nothing here is redacted. It grows with the number
of calls and processes, never with the number of events.
"""

from bisect import bisect_right
from typing import Any, Literal

import msgspec

from firsthand.model.events import Event
from firsthand.model.events.files import Change, Snapshot
from firsthand.model.events.fork import Fork, Resume
from firsthand.model.events.model import Prompt, Result
from firsthand.model.events.run import End, Gap, Note, Start

Severity = Literal["info", "low", "medium", "high"]
SEVERITIES: tuple[Severity, ...] = ("info", "low", "medium", "high")
ALARMS: tuple[Severity, ...] = ("medium", "high")

# certain: lineage from a process that ran the call's own words, or the very file that it named.
# likely: the only call in progress that could have done it, or a known habit of the agent.
# guess: timing alone, where more than one answer fits.
Certainty = Literal["certain", "likely", "guess"]
CallKind = Literal["shell", "input", "code", "edit", "read", "fetch", "agent", "mcp", "other"]
Verb = Literal["read", "wrote", "deleted", "contacted", "listened", "refused"]


class Finding(msgspec.Struct, kw_only=True, frozen=True):
    """A place where the evidence and the agent's account part ways, or a rule fired."""

    kind: str
    severity: Severity
    title: str  # one plain sentence that names the file, host or program
    step: int | None = None
    call: str | None = None
    events: tuple[int, ...] = ()  # the evidence, by seq
    subject: str = ""  # the file, host or program that the title names
    remedy: str = ""  # a command that undoes it, where there is one
    accepted: str = ""  # the reason given to `firsthand accept`
    exemption: str = ""  # the name of the reason why it is less grave than its kind usually is
    incident: int = 0  # the same for the findings that rest on one chain of acts
    hearsay: bool = False  # the calls that it was judged by come from the agent's own transcript


class Owner(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Whom an act belongs to. With no model traffic, all belongs to the command, as `agent`."""

    kind: Literal["call", "agent", "user", "nobody"]
    call: str | None
    certainty: Certainty
    reason: str


class Process(msgspec.Struct, kw_only=True, array_like=True, gc=False):
    """A program: from one successful exec to the exit of its pid, or to that pid's next exec."""

    id: int
    parent: int
    pid: int
    exe: str
    argv: list[str]
    cwd: str
    sha256: str = ""
    script: str = ""
    seq: int  # of its Exec
    step: int
    started_ns: int
    ended_ns: int | None = None
    # A program that a further exec replaced ends as the last program of its pid does.
    exit_code: int | None = None
    signal: int | None = None
    replaced_by: int = 0
    stdout_length: int = 0
    stderr_length: int = 0
    owner: Owner
    # agent: the agent itself, or what launched it. server: it works for one call after another,
    # as an MCP server or an interactive shell does. shell: it was handed a call's command.
    role: Literal["", "agent", "server", "shell"] = ""


class Act(msgspec.Struct, array_like=True, gc=False):
    """All that one owner did of one sort to one file or host."""

    verb: Verb
    target: str  # a path, or host:port
    process: int  # the first to do it
    seq: int
    count: int = 1
    denied: str = ""


class Changed(msgspec.Struct, array_like=True, gc=False):
    path: str
    change: Literal["added", "modified", "deleted"]
    process: int
    seq: int
    before: str | None = None  # these two name blobs
    after: str | None = None


class Work(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What one owner did. Lists of files and hosts are capped, and `unlisted` counts the rest."""

    processes: list[int] = []
    acts: list[Act] = []  # but for reads of the system and of toolchains, and failed attempts
    changes: list[Changed] = []
    unlisted: dict[str, int] = {}  # events by verb, or under "changed" or "changed elsewhere"


class Answer(msgspec.Struct, frozen=True, kw_only=True):
    """What an MCP server itself answered to a call."""

    server: str  # the name that it gives itself
    tool: str  # empty if a call's code names several of its tools
    text: str
    is_error: bool
    transport: Literal["stdio", "http"]
    process: int  # over stdio the server, over HTTP its client
    seq: int  # of the event that completed it
    certainty: Certainty  # that it answers this call


class Call(msgspec.Struct, kw_only=True):
    id: str
    tool: str
    input: Any
    kind: CallKind
    step: int
    turn: int
    conversation: str  # "main", "side", or a sub-agent's name
    parent: str | None = None  # the call that started that sub-agent
    seq: int
    proposed_ns: int
    commands: list[str] = []  # the shell text that it asked for; see `audit.shell.parse`
    paths: list[str] = []  # the files that it named, absolute
    # The agent's account of the call, if it gave one. `told.result` has what the model got.
    result: str | None = None
    feedback: str = ""  # firsthand's words, added to it
    edited: str | None = None  # the user's words, in its place
    is_unsent: bool = False  # its request is held, or was refused at a limit
    is_error: bool = False
    result_seq: int | None = None
    answered_ns: int | None = None
    shells: list[int] = []  # the processes that were handed its commands
    ran: list[str] = []  # the text that each was handed, without the agent's wrapper
    exit_code: int | None = None  # of the last of those to end, as a shell reports it
    mcp: list[Answer] = []
    work: Work = msgspec.field(default_factory=Work)


class Step(msgspec.Struct, kw_only=True):
    step: int
    started_ns: int
    ended_ns: int | None = None
    model: str = ""
    prompt: str = ""  # what the user newly said in its request
    text: str = ""  # the model's reply
    reply_seq: int | None = None
    stop: str = ""
    error: str = ""  # why its last reply failed
    input_tokens: int = 0  # these three count sub-agents and side requests too
    cached_tokens: int = 0
    output_tokens: int = 0
    calls: list[Call] = []  # those of sub-agents too: see Call.conversation
    agent: Work = msgspec.field(default_factory=Work)
    user: Work = msgspec.field(default_factory=Work)  # their hooks, status line and servers
    nobody: Work = msgspec.field(default_factory=Work)
    outside: Work = msgspec.field(default_factory=Work)  # changes made from outside the run


class Usage(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The tokens of one reply, in any conversation."""

    model: str
    exchange: int
    time_ns: int
    input: int  # the next three included
    cached: int = 0
    written: int = 0  # to the cache, the next included
    written_1h: int = 0
    output: int = 0
    is_partial: bool = False  # the record lacks a count that has a price


class Story(msgspec.Struct, kw_only=True):
    start: Start
    # The name of the agent's profile. Unlike `start.agent`, also where a script launched the agent.
    agent: str = ""
    end: End | None = None
    # What the agent did before its first request, as step 0. None with no model traffic.
    startup: Step | None = None
    steps: list[Step] = []  # steps[0] is step 1
    calls: dict[str, Call] = {}  # the same objects that the steps hold
    processes: dict[int, Process] = {}
    usage: list[Usage] = []
    model_hosts: dict[int, str] = {}  # by exchange
    gaps: list[Gap] = []
    notes: list[Note] = []
    fork: Fork | None = None
    resumes: list[Resume] = []  # with what the user changed
    events: int = 0
    last_ns: int = 0
    withheld: int = 0  # events whose private fields are missing
    unparsed: int = 0  # model exchanges that were not understood
    # For a process that works for several owners: from which seq on its events belong to whom.
    # None stands for the process's own owner.
    shifts: dict[int, list[tuple[int, Owner | None]]] = {}
    # By pid: what the user has started with `firsthand exec`, for its acts before it is a program.
    entering: dict[int, Owner] = {}

    @property
    def has_model(self) -> bool:
        return self.startup is not None

    def owner(self, event: Event) -> Owner | None:
        """None for what nothing in the run did, such as a snapshot or a note."""
        if not event.process and (owner := self.entering.get(getattr(event, "pid", 0))):
            return owner
        if shifts := self.shifts.get(event.process):
            seq = event.act if isinstance(event, Change) and event.act else event.seq
            index = bisect_right(shifts, seq, key=lambda shift: shift[0])
            if index and (owner := shifts[index - 1][1]):
                return owner
        process = self.processes.get(event.process)
        return process.owner if process else None

    def step_of(self, event: Event) -> int:
        """The step during which it happened, which may be later than the step of its call."""
        if isinstance(event, Change | Prompt | Snapshot) and event.step is not None:
            return event.step
        if isinstance(event, Result) and event.id in self.calls:
            return self.calls[event.id].step
        return self.step_at(event.time_ns)

    def all_steps(self) -> list[Step]:
        return [self.startup, *self.steps] if self.startup else self.steps

    def step_at(self, time_ns: int) -> int:
        if not self.has_model:
            return 1
        if self.steps and self.steps[-1].started_ns <= time_ns:
            return self.steps[-1].step
        index = bisect_right(self.steps, time_ns, key=lambda step: step.started_ns)
        return self.steps[index - 1].step if index else 0

    def lineage(self, process: int) -> list[Process]:
        """The process, then its parent, and so on up to the command itself."""
        line: list[Process] = []
        while (found := self.processes.get(process)) and len(line) < len(self.processes):
            line.append(found)
            process = found.parent
        return line

    def family(self, process: int) -> list[Process]:
        """The process and all that descend from it, oldest first."""
        younger = []
        for each in reversed(self.processes.values()):
            younger.append(each)
            if each.id == process:
                break
        found: dict[int, Process] = {}
        for each in reversed(younger):
            if each.id == process or each.parent in found:
                found[each.id] = each
        return list(found.values())
