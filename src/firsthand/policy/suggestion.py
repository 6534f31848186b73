"""Writes the tightest policy that a recorded run would have passed."""

import json
import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

from firsthand.ledger import Reader
from firsthand.model import hosts
from firsthand.model.events import kernel, model, network
from firsthand.model.events.run import End
from firsthand.policy import dry_run, replay

MOST_PATHS = 12  # for one host and method, before they give way to a wildcard
MOST_PLACES = 200  # in one rule
# No two runs take the same time or the same tokens, so these limits leave room.
HEADROOM = 2


def suggest(reader: Reader) -> str:
    tools: dict[str, set[str]] = defaultdict(set)
    for _, server, tool in dry_run.tool_calls(reader):
        tools[server].add(tool)
    lines = [
        f"# What run {reader.info.id} needed, and no more. Read it before you use it: it allows",
        "# whatever that run did, good or bad.",
        *["# It was run with --record lite, so the mounts that it only read are missing."]
        * (reader.start.record == "lite"),
        "version: 1",
        *_list("hosts", _hosts(reader)),
        *_list("mounts", dry_run.mounts_used(reader)),
        "mcp:" if tools else "mcp: {}",
        *(f"  {_quote(server)}: {json.dumps(sorted(tools[server]))}" for server in sorted(tools)),
        *_limits(reader),
        "rules: |",
        *(f"  {line}" for line in _rules(reader)),
    ]
    return "\n".join(lines) + "\n"


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _list(key: str, values: Iterable[str]) -> list[str]:
    entries = [f"  - {_quote(value)}" for value in sorted(values)]
    return [f"{key}:", *entries] if entries else [f"{key}: []"]


def _hosts(reader: Reader) -> list[str]:
    whole: set[str] = set()
    paths: dict[tuple[str, str], set[str]] = defaultdict(set)
    for event in dry_run.traffic(reader):
        place = hosts.join(event.host, event.port)
        if isinstance(event, network.Connection) and (ip := hosts.address(event.address)):
            whole |= {hosts.join(str(ip), event.port)} if hosts.closed(ip) else set()
        parts = hosts.segments(event.target) if isinstance(event, network.Request) else None
        if parts is None or not isinstance(event, network.Request) or not _is_plain(event):
            whole.add(place)
        else:
            # A part that looks like a token is no business of a file that people share.
            safe = (
                part if re.fullmatch(r"[\w.@+~-]{1,31}", part, re.ASCII) else "*" for part in parts
            )
            paths[place, event.method].add("/" + "/".join(safe))
    allowed = [
        f"{method} {place}{path}"
        for (place, method), asked in paths.items()
        for path in _gather(asked, MOST_PATHS)
        if place not in whole
    ]
    return [*whole, *allowed]


def _is_plain(request: network.Request) -> bool:
    upgrades = any(name.lower() == "upgrade" for name, _ in request.headers)
    return not upgrades and request.method in ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")


def _gather(paths: set[str], most: int) -> list[str]:
    """At most so many patterns that cover the paths, as deep as can be."""
    depth = max((path.count("/") for path in paths), default=0)
    while len(paths) > most:
        depth -= 1
        paths = {
            "/".join([*path.split("/")[: depth + 1], "**"]) if path.count("/") > depth else path
            for path in paths
        }
    folders = [path.removesuffix("**") for path in paths if path.endswith("/**")]
    return sorted(
        path
        for path in paths
        if not any(path.startswith(folder) and path != f"{folder}**" for folder in folders)
    )


def _limits(reader: Reader) -> list[str]:
    tokens, lines = 0, []
    for event in reader.events([model.Reply, End]):
        if isinstance(event, model.Reply):
            tokens += event.input_tokens + event.output_tokens
        else:
            minutes = math.ceil((event.time_ns - reader.start.time_ns) * HEADROOM / 60e9)
            lines.append(f"  timeout: {max(minutes, 1)}m")
    lines += [f"  tokens: {tokens * HEADROOM}"] if tokens else []
    return [f"limits:  # {HEADROOM} times what it used", *lines] if lines else []


def _rules(reader: Reader) -> list[str]:
    start = reader.start
    programs: set[str] = set()
    written: set[str] = set()
    for event in reader.events([kernel.Act]):
        if not isinstance(event, kernel.Act) or event.errno:
            continue
        if isinstance(event, kernel.Exec):
            programs.update(map(posixpath.basename, replay.program_of(event).names))
        elif getattr(event, "access", "") != "read" and not isinstance(event, kernel.Connect):
            written.update(getattr(event, name, "") for name in ("path", "to"))
    # Outside the workspace a run writes only to its own HOME and /tmp, and to what is mounted.
    inside = {
        path[len(start.workspace) :] for path in written if path.startswith(f"{start.workspace}/")
    }
    # Files are often written under a passing name and then renamed, so folders are what is named.
    folders = {posixpath.join(posixpath.dirname(path), "*") for path in inside}
    places = [f".{path}" for path in _gather(folders, MOST_PLACES)]
    return [
        "rule known-programs:",
        '  block exec "**"',
        *_exceptions(sorted(programs) if len(programs) <= MOST_PLACES * 5 else ["**"]),
        '  because "this program is not among those that the policy lists"',
        "rule known-places:",
        '  block write file "./**"',
        *_exceptions(places),
        '  because "this folder is not among those that the policy lets you change"',
    ]


def _exceptions(names: list[str]) -> list[str]:
    spelt = dict.fromkeys(_as_pattern(name) for name in names if name.strip("."))
    return [
        f'    {"or" if number else "unless target"} "{pattern}"'
        for number, pattern in enumerate(spelt)
    ]


def _as_pattern(name: str) -> str:
    """The language has no escapes, so a wildcard stands for what can't be written."""
    plain = "".join(letter if letter.isprintable() and letter != '"' else "\0" for letter in name)
    pattern = re.sub(r"\**\0[\0*]*", "*", plain).replace("~", "*")
    if len(pattern) > 500 or pattern.count("*") > 6 or not pattern.strip():
        pattern = re.split(r"[*\s]", pattern[:500])[0] + "**"
    return pattern
