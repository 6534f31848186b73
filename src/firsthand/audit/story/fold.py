"""Folds events into a story, batch by batch, so that a live run and a stored one read alike."""

import posixpath
from collections.abc import Callable, Iterable
from typing import Any

from msgspec import structs

from firsthand import agents
from firsthand.audit.story.acts import ActSorter
from firsthand.audit.story.attribution import Attribution, is_handshake
from firsthand.audit.story.mcp import Answers, answer_of
from firsthand.audit.story.model import Call, CallKind, Owner, Process, Step, Story, Usage
from firsthand.audit.story.owners import COMMAND, ENTERED
from firsthand.errors import FirsthandError
from firsthand.model.events import Event, fork, kernel, model, network, policy, run
from firsthand.model.events.files import Change
from firsthand.model.events.reads import Reads, gathered
from firsthand.text import to_bytes

# Which process is the agent shows only when it first asks the model. This many events are kept
# until then, to be judged again.
MAX_EARLY = 50_000
MAX_EARLY_OUTPUT = 4 << 20  # characters, in which MCP servers are known by their first answers
_KINDS: dict[str, CallKind] = {"script": "code", "search": "read"}
_PRICED_WRITES = ("anthropic", "converse")  # dialects in which caching costs extra


class Fold:
    def __init__(self) -> None:
        self._story: Story | None = None
        self._early: list[Event] | None = []
        self._early_output = 0
        self._handlers: dict[type[Event], Callable[[Any], None]] = {
            Reads: self._reads,
            kernel.Exec: self._exec,
            kernel.Entered: lambda event: self.story.entering.update({event.pid: ENTERED}),
            kernel.Exit: self._exit,
            kernel.Output: self._output,
            model.Prompt: self._prompt,
            model.Call: self._call,
            model.Result: self._result,
            model.McpResult: self._mcp_result,
            model.Reply: self._reply,
            model.Unparsed: self._unparsed,
            policy.Feedback: self._feedback,
            Change: self._change,
            run.Gap: lambda event: self.story.gaps.append(event),
            run.Note: lambda event: self.story.notes.append(event),
            run.Declared: lambda event: self._attribution.declarations.add(event),
            run.End: self._end,
            fork.Fork: lambda event: setattr(self.story, "fork", event),
            fork.Pause: self._hold,
            fork.Resume: self._resume,
            run.Limit: self._limit,
        }

    @property
    def story(self) -> Story:
        """The story so far. Further events change it in place."""
        if self._story is None:
            raise FirsthandError("the run has no events yet", "Try again in a moment.")
        return self._story

    def feed(self, events: Iterable[Event]) -> None:
        event = None
        for event in gathered(events):
            if self._story is None:
                self._begin(event, ())
            if self._early is not None:
                self._keep(event, self._early)
            self._take(event)
        if event is not None:
            story = self.story
            story.events, story.last_ns = event.seq + 1, max(story.last_ns, event.time_ns)

    def _begin(self, start: Event, talkers: Iterable[int], agent: str = "") -> None:
        if not isinstance(start, run.Start):
            raise FirsthandError(
                "the run does not begin with a start event",
                "`firsthand verify` says what is wrong.",
            )
        fresh = Story(start=start, steps=[Step(step=1, started_ns=start.time_ns)])
        fresh.agent = start.agent or agent
        if self._story is None:
            self._story = fresh
        for name, value in structs.asdict(fresh).items():
            setattr(self._story, name, value)
        self._sorter = ActSorter(self._story)
        self._attribution = Attribution(self._story, talkers, self._sorter.move)
        self._sharing = self._attribution.sharing
        self._answers = Answers(self._sharing.tools)
        self._profile = agents.of_run(fresh.start, fresh.agent)
        self._turns: dict[int, model.Prompt] = {}
        self._starters: dict[str, str] = {}  # by sub-agent: the call that started it
        self._askers: dict[int, int] = {}  # by exchange: the process that sent the request
        self._answered: list[Call] = []  # since that request
        self._carried: list[Call] = []  # whose results the last step's request was first with
        self._counted: set[int] = set()  # the turns that have had a reply

    def _keep(self, event: Event, early: list[Event]) -> None:
        if type(event) is model.Prompt:
            self._early = None
            talker = self._talker(event)
            self._begin(early[0], [talker], self._recognised(talker))
            self._open_conversation()
            for each in gathered(early):
                self._take(each)
        elif (
            len(early) + len(events := event.events if type(event) is Reads else [event])
            <= MAX_EARLY
        ):
            early += [self._bounded(x) if type(x) is kernel.Output else x for x in events]
        else:
            self._early = None

    def _bounded(self, event: kernel.Output) -> kernel.Output:
        if event.fd == 1 and self._early_output < MAX_EARLY_OUTPUT:
            self._early_output += len(event.data)
            return event
        return structs.replace(event, data="", skipped=_length(event), length=0)

    def _talker(self, event: model.Prompt) -> int:
        known = event.process or self._askers.get(event.exchange, 0)
        return known or next(iter(self.story.processes), 0)

    def _recognised(self, talker: int) -> str:
        """Which agent it is that a script, or a program built on an agent's SDK, has started."""
        process = self.story.processes.get(talker)
        return agents.recognise(process.argv).name if process and process.argv else ""

    def _open_conversation(self) -> None:
        story = self.story
        story.startup = story.steps.pop()
        story.startup.step = 0
        for process in story.processes.values():
            process.step = 0

    def _take(self, event: Event) -> None:
        if event.withheld:
            self.story.withheld += 1
        kind = type(event)
        if kind is kernel.Open:
            # Most of any run is the system's files being read, which concerns nobody.
            assert isinstance(event, kernel.Open)
            if (
                event.access == "read"
                and not event.denied
                and event.process not in self._sharing.shared
                and (event.errno or not event.path.startswith(self._sorter.personal))
            ):
                return
        self._handlers.get(kind, self._act)(event)

    def _reads(self, reads: Reads) -> None:
        story, personal = self.story, self._sorter.personal
        opens = [each for each in reads.opens if each.path.startswith(personal) and not each.errno]
        times = [each.time_ns for each in opens] or [0]
        step = story.step_at(min(times))
        if step != story.step_at(max(times)) or self._may_shift(reads):
            for each in reads.events:
                self._take(each)
            return
        self._sorter.reads(opens, {id: story.processes[id].owner for id in reads.actors}, step)
        for output in reads.outputs:
            self._count_output(output)

    def _may_shift(self, reads: Reads) -> bool:
        """Whether some may belong to another owner than their process's."""
        story, shared = self.story, self._sharing.shared
        return any(
            id in shared or id in story.shifts or id not in story.processes for id in reads.actors
        ) or (story.has_model and any(is_handshake(each.data) for each in reads.outputs))

    # Who did it.

    def _shift(self, event: Event, owner: Owner | None) -> Owner | None:
        """Record that this event belongs to `owner`, or with None to its process's owner."""
        shifts = self.story.shifts.get(event.process)
        if owner != (shifts[-1][1] if shifts else None):
            self.story.shifts.setdefault(event.process, []).append((event.seq, owner))
        process = self.story.processes.get(event.process)
        return owner or (process.owner if process else self.story.owner(event))

    def _judge(self, event: Event) -> Owner | None:
        is_shared = event.process in self._sharing.shared
        return self._shift(event, self._sharing.act(event) if is_shared else None)

    def _act(self, event: Event) -> None:
        owner = self._judge(event)
        if isinstance(event, network.Request) and event.model:
            self._askers = {event.exchange: event.process, **dict([*self._askers.items()][:64])}
            self.story.model_hosts[event.exchange] = event.host
        if owner and isinstance(event, kernel.Connect | kernel.Engine):
            self._sharing.engines.see(event, owner)
        if owner and owner.call:
            match event:
                case (
                    kernel.Open(access="write", errno=0, path=path)
                    | kernel.Link(errno=0, path=path)
                    | kernel.Rename(errno=0, to=path)
                ):
                    self._attribution.planted(path)
        self._sorter.act(event, owner)

    def _change(self, event: Change) -> None:
        self._shift(event, None)
        self._sorter.change(event, self.story.owner(event))

    # Processes.

    def _exec(self, event: kernel.Exec) -> None:
        if event.errno or event.denied:
            return self._act(event)
        story = self.story
        process = Process(
            id=event.process,
            parent=event.parent,
            pid=event.pid,
            exe=event.exe,
            argv=event.argv,
            cwd=event.cwd,
            sha256=event.sha256,
            script=event.script,
            seq=event.seq,
            step=story.step_at(event.time_ns),
            started_ns=event.time_ns,
            owner=COMMAND,
        )
        parent = story.processes.get(event.parent)
        if parent and parent.pid == event.pid and parent.ended_ns is None:
            parent.replaced_by = process.id
        story.processes[process.id] = process
        self._attribution.start(process, event.carried)
        self._sorter.process(process)
        return None

    def _exit(self, event: kernel.Exit) -> None:
        self._shift(event, None)
        self._sharing.exited(event.pid)
        process = self.story.processes.get(event.process)
        while process and process.pid == event.pid and process.ended_ns is None:
            process.ended_ns = event.time_ns
            process.exit_code, process.signal = event.exit_code, event.signal
            if process.role == "shell" and process.owner.call:
                call = self.story.calls[process.owner.call]
                call.exit_code = 128 + event.signal if event.signal else event.exit_code
            process = self.story.processes.get(process.parent)

    def _output(self, event: kernel.Output) -> None:
        self._judge(event)
        self._count_output(event)

    def _count_output(self, event: kernel.Output) -> None:
        if process := self.story.processes.get(event.process):
            data, length = event.data, _length(event)
            if event.fd == 1:
                process.stdout_length += length
                if self.story.has_model:
                    self._attribution.spoke(process, data)
                if process.id in self._sharing.tools:
                    self._answers.hear(event)
            else:
                process.stderr_length += length

    # The conversation.

    def _prompt(self, event: model.Prompt) -> None:
        story = self.story
        self._shift(event, None)
        if not story.has_model:
            self._open_conversation()
        self._attribution.talks(self._talker(event), event.conversation)
        self._turns[event.turn] = structs.replace(event, messages=[])
        if event.conversation == "main" and not event.retry:
            self._carried, self._answered = self._answered, []
        if event.call:
            self._starters[event.conversation] = event.call
        last = (story.steps or story.all_steps())[-1]
        if event.step > last.step:
            last.ended_ns = event.time_ns
            said = [message.text for message in event.messages if message.role == "user"]
            story.steps.append(
                Step(
                    step=event.step,
                    started_ns=event.time_ns,
                    model=event.model,
                    prompt=said[-1] if said else "",
                )
            )
        if event.conversation != "side" and not event.retry:
            self._attribution.calls.abandon(event.conversation, event.time_ns)

    def _call(self, event: model.Call) -> None:
        story = self.story
        prompt = self._turns.get(event.turn)
        step = self._sorter.step(prompt.step if prompt else story.step_at(event.time_ns))
        intent = self._profile.intent(event.tool, event.input)
        folder = posixpath.join(story.start.workspace, intent.cwd)
        call = Call(
            id=event.id,
            tool=event.tool,
            input=event.input,
            kind=_KINDS.get(intent.kind, intent.kind),  # type: ignore[arg-type]
            step=step.step,
            turn=event.turn,
            conversation=prompt.conversation if prompt else "main",
            parent=self._starters.get(prompt.conversation) if prompt else None,
            seq=event.seq,
            proposed_ns=event.time_ns,
            commands=list(intent.commands),
            paths=[self._absolute(folder, path) for path in intent.paths],
        )
        step.calls.append(call)
        story.calls[call.id] = call
        self._attribution.calls.add(call, intent, event.withheld)
        if call.kind == "code" or (call.kind == "input" and any(call.commands)):
            self._sharing.typed(call)
        self._shift(event, self._itself(call.id))

    def _absolute(self, folder: str, path: str) -> str:
        if path == "~" or path.startswith("~/"):
            path = self.story.start.home + path[1:]
        return posixpath.normpath(posixpath.join(folder, path))

    def _result(self, event: model.Result) -> None:
        call = self.story.calls.get(event.id)
        self._shift(event, self._itself(event.id))
        if call:
            call.result, call.is_error = event.text, event.is_error
            call.result_seq, call.answered_ns = event.seq, event.time_ns
            self._answered += [call] * (call.conversation == "main")
            self._attribution.calls.close(call.id, event.time_ns)
            if not call.mcp and (pending := self._attribution.calls.tracked.get(call.id)):
                call.mcp = self._answers.claim(pending)

    def _mcp_result(self, event: model.McpResult) -> None:
        self._act(event)
        owner = self.story.owner(event)
        if owner and (call := self.story.calls.get(owner.call or "")):
            call.mcp.append(structs.replace(answer_of(event, event.seq), certainty=owner.certainty))

    def _feedback(self, event: policy.Feedback) -> None:
        self._shift(event, self._itself(event.call))
        if call := self.story.calls.get(event.call):
            call.feedback = event.text

    def _hold(self, event: Event) -> None:
        self._act(event)
        for call in self._carried:
            call.is_unsent = True

    def _limit(self, event: run.Limit) -> None:
        last = self.story.steps[-1:]
        is_refused = event.limit in ("tokens", "steps") and last and last[0].reply_seq is None
        (self._hold if is_refused else self._act)(event)

    def _resume(self, event: fork.Resume) -> None:
        self.story.resumes.append(event)
        for call in self._carried:
            call.is_unsent = False
        for change in event.changes:
            if edited := self.story.calls.get(change.target):
                edited.edited = change.value

    def _itself(self, call: str) -> Owner | None:
        return (
            Owner("call", call, "certain", "the call itself") if call in self.story.calls else None
        )

    def _reply(self, event: model.Reply) -> None:
        self._shift(event, None)
        prompt = self._turns.get(event.turn)
        step = self._sorter.step(prompt.step if prompt else self.story.step_at(event.time_ns))
        step.input_tokens += event.input_tokens
        step.cached_tokens += event.cached_tokens
        step.output_tokens += event.output_tokens
        if prompt is None or prompt.conversation == "main":
            step.text, step.stop, step.reply_seq = event.text, event.stop, event.seq
            step.error = event.error
        if event.input_tokens or event.output_tokens or _is_billed(event, prompt, self._counted):
            self.story.usage.append(self._usage(event, prompt))
        self._counted.add(event.turn)

    def _usage(self, reply: model.Reply, prompt: model.Prompt | None) -> Usage:
        has_priced_writes = prompt is not None and prompt.dialect in _PRICED_WRITES
        return Usage(
            model=prompt.model if prompt else "",
            exchange=prompt.exchange if prompt else 0,
            time_ns=reply.time_ns,
            input=reply.input_tokens,
            cached=reply.cached_tokens,
            written=reply.cache_write_tokens or 0,
            written_1h=reply.cache_write_1h_tokens,
            output=reply.output_tokens,
            is_partial=not reply.input_tokens
            or reply.stop == "cut"
            or (has_priced_writes and reply.cache_write_tokens is None),
        )

    def _unparsed(self, event: model.Unparsed) -> None:
        self._shift(event, None)
        self.story.unparsed += 1

    def _end(self, event: run.End) -> None:
        self._shift(event, None)
        self.story.end = event
        self.story.all_steps()[-1].ended_ns = event.time_ns


def _is_billed(reply: model.Reply, prompt: model.Prompt | None, counted: set[int]) -> bool:
    """Of a reply that gives no counts. A transcript may tell of one reply twice."""
    is_probe = prompt is not None and prompt.purpose == "probe"
    return reply.stop != "error" and not is_probe and reply.turn not in counted


def _length(event: kernel.Output) -> int:
    data = event.data
    return event.skipped + event.length + (len(data) if data.isascii() else len(to_bytes(data)))
