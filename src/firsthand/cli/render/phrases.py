"""Calls, processes and events, each in a few words."""

import json

from firsthand.audit.story.model import Answer, Call, Process, Story
from firsthand.cli.render.page import Page, Span
from firsthand.quantities import count, format_duration, format_size

# The reader's own system may number them otherwise.
_SIGNALS = {1: "HUP", 2: "INT", 3: "QUIT", 6: "ABRT", 9: "KILL", 11: "SEGV", 13: "PIPE", 15: "TERM"}
_ERRORS = {1: "EPERM", 2: "ENOENT", 13: "EACCES", 17: "EEXIST", 20: "ENOTDIR", 21: "EISDIR"}
_ERRORS |= {22: "EINVAL", 30: "EROFS", 39: "ENOTEMPTY", 101: "ENETUNREACH", 111: "ECONNREFUSED"}
_TELLING_KEYS = ("pattern", "url", "query", "description", "prompt")


def asked(page: Page, call: Call) -> str:
    """What a call asked for."""
    value = page.value(call.input)
    if any(text.strip() for text in call.commands):
        return " ⏎ ".join(
            line.strip()
            for line in str(page.value("\n".join(call.commands))).splitlines()
            if line.strip()
        )
    paths = [page.path(path) for path in call.paths]
    fields = value if isinstance(value, dict) else {}
    telling = [fields[key] for key in _TELLING_KEYS if isinstance(fields.get(key), str)][:1]
    if paths or telling:
        return "  ".join(
            [*(" ".join(words.split()) for words in telling), ", ".join(paths)]
        ).strip()
    if value in (None, {}):
        return ""
    return (
        " ".join(value.split()) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    )


def answered(answer: Answer) -> str:
    """Which server and tool gave an answer."""
    doubt = ", a guess" if answer.certainty == "guess" else ""
    names = "/".join(filter(None, (answer.server, answer.tool)))
    return f"{names} ({answer.transport}{doubt})"


def call_end(call: Call, story: Story) -> list[Span]:
    """How a call ended, and how long it took."""
    shells = [story.processes[id] for id in call.shells]
    state: Span = ("", "")
    answered = call.answered_ns or story.last_ns
    if any(each.signal and (each.ended_ns or 0) > answered for each in shells):
        state = ("left running", "yellow")  # until the agent, or the run's end, killed it
    elif call.exit_code is not None:
        state = (f"exit {call.exit_code}", "red" if call.exit_code else "dim")
    elif any(each.ended_ns is None for each in shells):
        state = ("running" if story.end is None else "left running", "yellow")
    elif call.is_error:
        state = ("error", "red")
    elif call.result is None:
        state = ("no result", "yellow")
    ends = [each.ended_ns for each in shells if each.ended_ns]
    if ends:
        took = seconds(shells[0].started_ns, max(ends))
    else:
        took = seconds(call.proposed_ns, call.answered_ns)
    return [state, (f" {took:>7}", "dim")]


def process_end(process: Process) -> Span:
    if process.signal:
        name = _SIGNALS.get(process.signal)
        return (f"SIG{name}" if name else f"signal {process.signal}", "yellow")
    if process.exit_code is None:
        return ("no exit", "yellow")
    return (f"exit {process.exit_code}", "red" if process.exit_code else "dim")


def seconds(start_ns: int, end_ns: int | None) -> str:
    return "" if end_ns is None else format_duration(max(end_ns - start_ns, 0) / 1e9)


def ran(page: Page, process: Process) -> str:
    return page.command(process.argv or [process.exe])


def happened(page: Page, kind: str, fields: dict[str, object], denied: str | None) -> list[Span]:
    """An event's own fields, as one phrase."""
    words = _words(page, kind, fields)
    if denied and kind == "connection":
        words = words.partition(" ")[0]
    if denied:
        return [(f"refused ({denied}) ", "red"), (words, "")]
    errno = fields.get("errno")
    if isinstance(errno, int) and errno and errno != 115:  # EINPROGRESS is how connect begins
        return [(f"{_ERRORS.get(errno, f'errno {errno}')} ", "yellow"), (words, "dim")]
    return [(words, "")]


def _words(page: Page, kind: str, fields: dict[str, object]) -> str:
    get = fields.get
    path = page.path(str(get("path", "")))
    host = f"{get('host') or get('address')}:{get('port')}"
    match kind, get("argv") or get("command"):
        case "exec" | "start", list(words):
            return page.command(words)
    match kind:
        case "open":
            return f"{get('access')} {path}"
        case "rename":
            return f"{path} → {page.path(str(get('to')))}"
        case "link":
            return f"{path} → {page.path(str(get('target')))}"
        case "chmod":
            return f"{path} {get('mode'):o}"
        case "unlink" | "mkdir" | "truncate":
            return path
        case "change":
            whose = " (the user's)" if get("process") else " (from outside)"
            return f"{get('change')} {path}" + (whose if get("outside") else "")
        case "exit" | "end":
            return f"signal {get('signal')}" if get("signal") else f"status {get('exit_code')}"
        case "output":
            size = int(str(get("length") or 0))
            said = f"({format_size(size)}, not text)" if size else get("data")
            return f"{'stdout' if get('fd') == 1 else 'stderr'} {said}"
        case "connect" | "bind" | "listen":
            return f"{get('protocol')} {path or host}"
        case "lookup":
            return f"{get('host')} {get('record')}"
        case "connection":
            sent, received = (format_size(int(str(get(name)))) for name in ("sent", "received"))
            return f"{host} {get('error') or f'sent {sent}, received {received}'}"
        case "request":
            return f"{get('method')} {host}{get('target')}"
        case "response":
            return f"{get('status')} {format_size(int(str(get('length'))))}"
        case "call":
            return f"{get('tool')} {json.dumps(get('input'), ensure_ascii=False)}"
        case "result" | "reply" | "note":
            return str(get("text") or get("error") or get("stop") or "")
        case "prompt":
            return f"{get('conversation')} {get('model')}"
        case "committed":
            return f"{get('change')} {path} in commit {str(get('commit'))[:10]}"
        case "secret":
            return f"{get('name')} is in {path}"
        case "snapshot":
            return "end" if get("step") is None else str(get("step"))
        case "ref":
            return f"{get('ref')} {_moved(fields)} {get('why') or ''}".strip()
        case "commit":
            branch = f" on {get('branch')}" if get("branch") else ""
            return f"{str(get('commit'))[:10]}{branch} {get('subject') or ''}".strip()
        case "push":
            how = " (failed)" if get("worked") is False else " (forced)" if get("forced") else ""
            return f"{get('ref')} {_moved(fields)} to {get('remote') or get('url')}{how}"
        case "dropped":
            return f"{get('ref')} at {str(get('tip'))[:10]} {get('subject') or ''}".strip()
        case "replaced":
            lines = int(str(get("lines") or 0))
            lost = count(lines, "line") if lines else "content"
            return f"{path} was {get('how')}, and with it went {lost} that git lacks"
        case "lost-rows":
            what = f"the column {get('column')} in " if get("column") else ""
            rows = f"{get('rows')} of {count(int(str(get('of'))), 'row')}"
            return f"{what}{rows} of the table {get('table')} in {path}"
        case "declared":
            return " ".join(str(get(name)) for name in ("what", "name", "command") if get(name)) + (
                f" {page.command(argv)}" if isinstance(argv := get("argv"), list) and argv else ""
            )
        case "recheck":
            return f"run {get('of')} with its {get('tests')} tests: {get('command') or ''}"
    hidden = ("pid", "errno", "seq", "time_ns", "process")
    plain = {name: value for name, value in fields.items() if value and name not in hidden}
    return " ".join(f"{name}={value}" for name, value in plain.items())


def _moved(fields: dict[str, object]) -> str:
    return " → ".join(str(fields.get(name) or "nothing")[:10] for name in ("old", "new"))


def handed(page: Page, story: Story, process: Process) -> str:
    """Like `ran`, but a call's shell is shown with its command in place of the agent's wrapper."""
    call = story.calls.get(process.owner.call or "")
    if call and process.role == "shell" and process.id in call.shells and process.argv:
        text = call.ran[call.shells.index(process.id)]
        if text not in process.argv:
            return f"{page.command(process.argv[:1])} … {page.command(['', text])[3:]}"
    return ran(page, process)
