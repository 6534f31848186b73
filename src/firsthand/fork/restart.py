"""How each agent is started again for a fork: with nobody to ask, and with a prompt to begin on.

The prompt never reaches the model, since the splice replaces it.
"""

import json
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from firsthand import text
from firsthand.fork.origin import Origin
from firsthand.isolation.paths import clear_way

_UNASKED = "the user's say on each tool: the parent was interactive, and the fork allows them all"
_FALLBACK = "Go on."


def restart(origin: Origin, command: list[str], home: str) -> tuple[list[str], str]:
    """The command, and its stdin. `home` is the host's path of the fork's HOME."""
    if not origin.prompt:
        return command, ""
    words = origin.words[:10_000].replace("\0", "").strip().lstrip("-/") or _FALLBACK
    return _AGENTS.get(origin.start.agent, _unknown)(origin, command, words, home)


def _unknown(origin: Origin, command: list[str], words: str, home: str) -> tuple[list[str], str]:
    in_command = any(len(word) > 3 and word in origin.words for word in command[1:])
    return command, "" if in_command else " ".join(words.split()) + "\n"


def _claude(origin: Origin, command: list[str], words: str, home: str) -> tuple[list[str], str]:
    """It won't edit a file that it has not read, and learns what it has from its transcript."""
    stdin = _unknown(origin, command, words, home)[1]
    added = []
    if not {"-p", "--print"} & set(command):
        assert origin.first
        added += ["-p", f"--allowedTools={','.join(origin.first.head.tools)}"]
        origin.lost.append(_UNASKED)
    command = _without(command, ("--session-id", "--input-format"), ())
    if session := _cut_transcript(origin, home):
        command = _without(command, ("-r", "--resume"), ("-c", "--continue", "--fork-session"))
        added += [f"--resume={session}"]
    end = command.index("--") if "--" in command else len(command)
    return [*command[:end], *added, *command[end:]], stdin


def _codex(origin: Origin, command: list[str], words: str, home: str) -> tuple[list[str], str]:
    if {"exec", "e"} & set(command):
        return command, _unknown(origin, command, words, home)[1]
    origin.lost.append(_UNASKED)
    settings = _only(command, ("-c", "--config", "-m", "--model", "-p", "--profile"))
    flags = ["--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"]
    return [*_program(command, "codex"), "exec", *settings, *flags, words], ""


def _gemini(origin: Origin, command: list[str], words: str, home: str) -> tuple[list[str], str]:
    if any(word.partition("=")[0] in ("-p", "--prompt") for word in command):
        return command, ""
    origin.lost.append(_UNASKED)
    settings = _only(command, ("-m", "--model", "-e", "--extensions", "--include-directories"))
    return [*_program(command, "gemini"), *settings, "--yolo", "-p", words], ""


def _opencode(origin: Origin, command: list[str], words: str, home: str) -> tuple[list[str], str]:
    if "run" in command:
        return command, _unknown(origin, command, words, home)[1]
    origin.lost.append("the user's say on each tool: what opencode would ask about is refused")
    settings = _only(command, ("-m", "--model", "--agent"))
    return [*_program(command, "opencode"), "run", *settings, words], ""


def _mini(origin: Origin, command: list[str], words: str, home: str) -> tuple[list[str], str]:
    if not {"-y", "--yolo"} & set(command):
        origin.lost.append(_UNASKED)
        command = [*command, "-y"]
    if "--exit-immediately" not in command:
        command = [*command, "--exit-immediately"]
    return command if _only(command, ("-t", "--task")) else [*command, "-t", words], ""


_AGENTS: dict[str, Callable[[Origin, list[str], str, str], tuple[list[str], str]]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
    "mini-swe-agent": _mini,
}


def _cut_transcript(origin: Origin, home: str) -> str:
    """Returns its session. The file lags the wire, so the last one is cut short of the step."""
    assert origin.prompt and origin.first
    history, step = origin.history, origin.request.step
    metadata = origin.first.fields.get("metadata")
    named = re.search(r"session\D{1,8}?([0-9a-f]{8}-[0-9a-f-]{27})", str(metadata))
    projects = f"{origin.start.home}/.claude/projects"
    top = history.entry(history.latest.step, projects)
    if not named or not top or not top.folder or not origin.first.result_at:
        return ""
    asked = datetime.fromtimestamp(origin.prompt.time_ns / 1e9, UTC).isoformat()[:23]
    for project in history.listing(top):
        name = f"{project.name}/{named[1]}.jsonl"
        content = history.read(history.latest.step, f"{projects}/{name}")
        if content := content or history.read(step, f"{projects}/{name}"):
            path: Path = clear_way(home, text.to_os(f".claude/projects/{name}"))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"".join(_before(content, asked)))
            return named[1]
    return ""


def _before(transcript: bytes, moment: str) -> Iterator[bytes]:
    for line in transcript.splitlines(keepends=True):
        try:
            entry = json.loads(line)
            when = str(entry.get("timestamp", ""))[:23]
        except (ValueError, AttributeError, RecursionError):
            continue
        if when > moment:
            return
        if when:  # the others point at the conversation's end, wherever they stand
            yield line


def _program(command: list[str], name: str) -> list[str]:
    """Up to the agent's own name, with whatever launches it."""
    return command[: next((at for at, word in enumerate(command) if name in word), 0) + 1]


def _only(command: list[str], options: tuple[str, ...]) -> list[str]:
    return [
        word
        for before, word in zip(["", *command], command, strict=False)
        if before in options or word.partition("=")[0] in options
    ]


def _without(command: list[str], options: tuple[str, ...], flags: tuple[str, ...]) -> list[str]:
    return [
        word
        for before, word in zip(["", *command], command, strict=False)
        if word not in flags
        and word.partition("=")[0] not in options
        and (before not in options or word.startswith("-"))
    ]
