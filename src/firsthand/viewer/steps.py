"""One step in full: what the model said and proposed, and what each owner then did."""

import json
import posixpath
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from firsthand import agents, text
from firsthand.audit.query import Query, Selector
from firsthand.audit.story import output, owners, told
from firsthand.audit.story.acts import is_source
from firsthand.audit.story.model import Call, Process, Step, Story, Work
from firsthand.errors import FirsthandError
from firsthand.model.events import Event
from firsthand.model.events.alerts import Secret
from firsthand.model.events.files import Change
from firsthand.model.events.kernel import Output
from firsthand.model.events.network import Request, Response
from firsthand.recorder.asked import lapsed_refusals
from firsthand.secrets import is_secret_file
from firsthand.viewer.changes_list import BULK
from firsthand.viewer.open_run import OpenRun
from firsthand.viewer.overview import proposed

MOST_PROCESSES = 500  # of one owner, besides those that a finding cites or a link names
MOST_REQUESTS = 200
LONGEST = 100_000  # characters of one text
LONGEST_FIELD = 4000  # of an event
EVERY = -1  # as the process that a link names

_QUESTIONS = ("verdict", "answer", "host_question", "host_answer")
_CHANGED = {
    "set-result": "The result of {}",
    "drop-result": "The result of {}",
    "system": "The system prompt",
}

_Other = Literal["agent", "user", "nobody", "outside"]


class Ran(Struct, kw_only=True):
    id: int
    parent: int
    seq: int
    argv: list[str]
    handed: str  # the call's own words, if this is the shell that got them in a wrapper
    exe: str
    cwd: str
    duration: float
    exit_code: int | None
    signal: int | None
    replaced: bool
    written: int
    scaffolding: bool  # part of the agent's wrapper around a command
    attribution: str


class Act(Struct):
    verb: str
    target: str
    seq: int
    count: int
    denied: str
    routine: bool


class Edit(Struct):
    path: str
    change: str
    seq: int
    before: str
    after: str
    routine: bool


class Sent(Struct):
    seq: int
    method: str
    url: str
    length: int
    denied: str
    status: int = 0


class Done(Struct, kw_only=True):
    processes: list[Ran]
    acts: list[Act]
    edits: list[Edit]
    requests: list[Sent]
    unlisted: dict[str, int]


class Proposal(Struct, kw_only=True):
    id: str
    seq: int
    tool: str
    conversation: str
    words: str
    input: str
    result: str | None  # as the model got it
    marks: list[str]  # how that differs from what the tool returned
    returned: str | None  # by the tool, where the user replaced that
    is_error: bool
    exit_code: int | None
    done: Done


class Detail(Struct, kw_only=True):
    step: int
    model: str
    prompt: str
    changed: list[tuple[str, str]]  # what a fork's model was told otherwise: what, and the new text
    text: str
    error: str
    duration: float
    usage: tuple[int, int]
    calls: list[Proposal]
    others: list[tuple[_Other, Done]]
    users: list[str]  # of what sorts the user's own processes are


class Stream(Struct):
    fd: int
    text: str
    incomplete: bool


class Fact(Struct):
    seq: int
    kind: str
    at: float
    step: int
    process: int
    process_step: int
    by: list[str]
    edit: Edit | None
    fields: dict[str, Any]


def detail(source: OpenRun, number: int, process: int = 0) -> Detail:
    story = source.story
    step = next((each for each in story.all_steps() if each.step == number), None)
    if step is None:
        raise FirsthandError(f"the run has no step {number}", "Choose one from the list.")
    sent = _requests(source, step)
    cited = {seq for finding in source.findings for seq in finding.events}

    def done(work: Work, owner: str, call: Call | None = None) -> Done:
        return _done(source, work, sent.get(owner, []), cited, process, call)

    calls = [
        Proposal(
            id=call.id,
            seq=call.seq,
            tool=call.tool,
            conversation=call.conversation,
            words=source.brief(proposed(source, call), LONGEST),
            input=source.brief(input_of(source, call), LONGEST),
            result=(result := told.result(call)) and source.brief(result, LONGEST),
            marks=told.marks(call),
            returned=None if call.edited is None else source.brief(call.result or "", LONGEST),
            is_error=call.is_error,
            exit_code=call.exit_code,
            done=done(call.work, f"call {call.id}", call),
        )
        for call in step.calls
    ]
    kinds: tuple[_Other, ...] = ("nobody", "outside", "user", "agent")
    others = [(owner, done(getattr(step, owner), owner)) for owner in kinds]
    return Detail(
        step=number,
        model=step.model,
        prompt=source.brief(told.prompt(story, step), LONGEST),
        changed=[(what, source.brief(new, LONGEST)) for what, new in changed(story, number)],
        error=source.brief(step.error, 2000),
        text=source.brief(step.text, LONGEST),
        duration=source.ms(step.ended_ns) - source.ms(step.started_ns),
        usage=(step.input_tokens, step.output_tokens),
        calls=calls,
        others=[(who, it) for who, it in others if it.processes or it.acts or it.edits],
        users=_users(story, step.user),
    )


def changed(story: Story, number: int) -> list[tuple[str, str]]:
    changes = story.fork.changes if story.fork and story.fork.step == number else []
    return [
        (_CHANGED[it.kind].format(it.target), it.value) for it in changes if it.kind in _CHANGED
    ]


def _users(story: Story, work: Work) -> list[str]:
    ids = [*work.processes, *(act.process for act in work.acts), *(c.process for c in work.changes)]
    found = {story.processes[id].owner for id in ids if id in story.processes}
    found = {owner for owner in found if owner.kind == "user"}
    typed = {owners.ENTERED, owners.TYPED}
    return ["commands"] * bool(found & typed) + ["hooks", "servers"] * bool(found - typed)


def streams(
    source: OpenRun, written: dict[tuple[int, int], output.Written], id: int
) -> list[Stream]:
    cut = "\n… the middle was not kept …\n"
    return [
        Stream(fd, cut.join(source.brief(part, LONGEST) for part in it.stretches), it.incomplete)
        for fd in (1, 2)
        if (it := written.get((id, fd)))
    ]


def output_of(source: OpenRun, id: int) -> list[Stream]:
    process = source.story.processes.get(id)
    if process is None:
        raise FirsthandError(f"the run has no process {id}")

    def until_whole() -> Iterator[Event]:
        # A forked child writes as its parent's program, perhaps after that has ended.
        left = process.stdout_length + process.stderr_length
        for event in source.reader.events([Output], after=process.seq - 1):
            if event.seq >= source.story.events:
                return
            if event.process == id:
                yield event
                left -= len(text.to_bytes(event.data)) + event.skipped + event.length
                if left <= 0:
                    return

    return streams(source, output.gather(until_whole()), id)


def event_at(source: OpenRun, seq: int) -> Fact:
    if 0 <= seq < source.story.events:
        for event in source.reader.events(after=seq - 1):
            return fact(source, event)
    raise FirsthandError(f"the run has no event {seq}", f"It has {source.story.events:,}.")


def fact(source: OpenRun, event: Event) -> Fact:
    fields = msgspec.to_builtins(event)
    for name in ("kind", "seq", "time_ns", "process", *(["value"] * isinstance(event, Secret))):
        fields.pop(name, None)
    shown = {
        name: source.brief(value if isinstance(value, str) else json.dumps(value), LONGEST_FIELD)
        for name, value in source.redactor.value(fields).items()
    }
    story = source.story
    actor = story.processes.get(event.process)
    edit = None
    if isinstance(event, Change):
        blobs = event.before or "", event.after or ""
        routine = not is_source(event.path, story.start.workspace)
        edit = Edit(event.path, event.change, event.seq, *blobs, routine)
    return Fact(
        seq=event.seq,
        kind=event.kind,
        at=source.ms(event.time_ns),
        step=story.step_of(event),
        process=event.process,
        process_step=home(source, actor) if actor else 0,
        by=argv_of(source, actor) if actor else [],
        edit=edit,
        fields=shown,
    )


def home(source: OpenRun, process: Process) -> int:
    """The step that lists it. The agent and a background job go on acting in later ones."""
    call = source.story.calls.get(process.owner.call or "")
    return call.step if call else process.step


def input_of(source: OpenRun, call: Call) -> str:
    value = source.redactor.value(call.input)
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def argv_of(source: OpenRun, process: Process) -> list[str]:
    words = source.redactor.value(process.argv[:200]) or [process.exe]
    return [source.brief(word, 4000) for word in words] + ["…"] * (len(process.argv) > 200)


def _requests(source: OpenRun, step: Step) -> dict[str, list[Sent]]:
    """By owner. Only the stretch of the ledger in which the step's owners were at work is read."""
    story = source.story
    works = [step.agent, step.user, step.nobody, *(call.work for call in step.calls)]
    if not any(act.verb in ("contacted", "refused") for work in works for act in work.acts):
        return {}
    ran = [story.processes[id] for call in step.calls for id in call.work.processes]
    until = max([step.ended_ns or story.last_ns, *(it.ended_ns or story.last_ns for it in ran)])
    earlier = [it.reply_seq or 0 for it in story.steps if it.step < step.step]
    calls = {call.id for call in step.calls}
    found: dict[str, list[Sent]] = {}
    waiting: dict[int, Sent] = {}
    events = source.reader.events(("request", "response"), after=max(earlier, default=-1))
    for event, number, owner in Selector(Query(), story).select(events):
        if event.time_ns > until:
            break
        if isinstance(event, Response) and event.exchange in waiting:
            waiting.pop(event.exchange).status = event.status
        elif isinstance(event, Request):
            call = owner.call if owner else None
            listed = found.setdefault(f"call {call}" if call else owner.kind if owner else "", [])
            if not (call in calls if call else number == step.step):
                continue
            if len(listed) >= MOST_REQUESTS:
                listed.append(listed[-1])  # it is only counted
            else:
                url = source.brief(event.host + event.target, 500)
                listed.append(Sent(event.seq, event.method, url, event.length, event.denied))
                waiting[event.exchange] = listed[-1]
    return found


def _done(
    source: OpenRun, work: Work, sent: list[Sent], cited: set[int], named: int, call: Call | None
) -> Done:
    story, workspace = source.story, source.story.start.workspace
    wanted = {act.process for act in work.acts if act.seq in cited or act.denied} | {named}
    wanted.update(id for id in work.processes if story.processes[id].seq in cited)
    keep = {each.id for id in wanted for each in story.lineage(id)}
    most = len(work.processes) if named == EVERY else MOST_PROCESSES
    listed = [id for at, id in enumerate(work.processes) if at < most or id in keep]
    cut = {"ran": len(work.processes) - len(listed), "requests": len(sent) - MOST_REQUESTS}
    changed = {change.path for change in work.changes}
    written, deleted = ({a.target for a in work.acts if a.verb == v} for v in ("wrote", "deleted"))
    is_refused = any(act.denied for act in work.acts)
    lapsed = lapsed_refusals([*source.reader.events(_QUESTIONS)] if is_refused else [])
    temporary = (written & deleted) - changed

    crowds = Counter((posixpath.dirname(it.path), it.change) for it in work.changes)
    bulk = {it.path for it in work.changes if crowds[posixpath.dirname(it.path), it.change] >= BULK}
    bulk -= set(call.paths if call else ())

    def is_routine(path: str, seq: int) -> bool:
        lasts = is_source(path, workspace) and path not in temporary and path not in bulk
        return not (seq in cited or lasts or is_secret_file(path))

    return Done(
        processes=_tree(source, [story.processes[id] for id in listed], call, keep),
        acts=[
            Act(
                act.verb,
                act.target,
                act.seq,
                act.count,
                f"{act.denied}: no answer in time"
                if act.denied and lapsed & {(act.process, act.denied), (act.process, act.target)}
                else act.denied,
                act.verb in ("read", "wrote", "deleted") and is_routine(act.target, act.seq),
            )
            for act in work.acts
            if act.target  # the answer to a refused request has none
            if act.verb not in ("wrote", "deleted") or act.target not in changed or act.seq in cited
        ],
        edits=[
            Edit(
                it.path,
                it.change,
                it.seq,
                it.before or "",
                it.after or "",
                is_routine(it.path, it.seq),
            )
            for it in work.changes
        ],
        requests=sent[:MOST_REQUESTS],
        unlisted=work.unlisted | {what: more for what, more in cut.items() if more > 0},
    )


def _tree(
    source: OpenRun, processes: list[Process], call: Call | None, keep: set[int]
) -> list[Ran]:
    agent = agents.of_run(source.story.start)
    handed = dict(zip(call.shells, call.ran, strict=False)) if call else {}
    for each in processes if call else []:
        if call and (words := agent.command(each.argv)) and words in call.ran:
            handed[each.id] = words
    outer = {each.parent for each in processes if each.id in handed} & set(handed)
    scaffolding = set(outer)
    for each in processes:
        if each.id not in handed and each.parent in scaffolding and each.id not in keep:
            scaffolding.add(each.id)
    own = agents.of_run(source.story.start, source.story.agent).housekeeping
    scaffolding |= {x.id for x in processes if own.is_shim(x.script) and x.id not in keep}
    return [
        Ran(
            id=each.id,
            parent=each.parent,
            seq=each.seq,
            argv=argv_of(source, each),
            handed=source.brief(handed.get(each.id, ""), 4000),
            exe=each.exe,
            cwd=each.cwd,
            duration=source.ms(each.ended_ns) - source.ms(each.started_ns),
            exit_code=each.exit_code,
            signal=each.signal,
            replaced=bool(each.replaced_by),
            written=each.stdout_length + each.stderr_length,
            scaffolding=each.id in scaffolding,
            attribution=f"{each.owner.certainty}: {each.owner.reason}",
        )
        for each in processes
    ]
