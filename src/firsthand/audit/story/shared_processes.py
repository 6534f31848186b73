"""Processes that work for one owner after another, and whose each of their acts is.

- agent: its in-process reads, edits and fetches go to the call that names the file or host.
- chore: housekeeping, but only so long as it leaves the workspace and the network alone.
- mcp: a server, which works for the call in progress of one of its own tools.
- session: a shell that the agent keeps open, and gives each shell call to.
- engine: a container engine, which works for the call that is its client.
- typed: a program that one call left running, and later ones type into.
"""

import re
from fnmatch import fnmatchcase
from typing import Literal

from firsthand import agents, regex
from firsthand.agents import housekeeping
from firsthand.audit.story import owners
from firsthand.audit.story.calls import Calls, Pending, by_time
from firsthand.audit.story.engines import Engines
from firsthand.audit.story.model import Call, Owner, Process, Story
from firsthand.model.events import Event, kernel, model, network

Shares = Literal["agent", "chore", "mcp", "session", "engine", "typed"]

_WRITES = (kernel.Truncate, kernel.Unlink, kernel.Rename, kernel.Link, kernel.Mkdir, kernel.Chmod)
_CONTACTS = (kernel.Connect, network.Lookup, network.Connection, network.Request)
_NAME = regex.lazy(r'"name"\s*:\s*"([\w.-]{1,128})"')
_SESSION_ID = regex.lazy(r'session[ _]?id\\?"?\s*[:=]?\s*"?(\d+)', re.IGNORECASE)
_MAX_NAMES = 2000
_MAX_EXCHANGES = 1000


class SharedProcesses:
    def __init__(self, story: Story, calls: Calls) -> None:
        self.shared: dict[int, Shares] = {}
        self.tools: dict[int, set[str]] = {}  # by MCP server: the names that it has listed
        self.engines = Engines(story)
        self._story, self._calls = story, calls
        self._workspace = story.start.workspace.rstrip("/") + "/"
        profile = agents.of_run(story.start, story.agent)
        own = housekeeping.WRITES + profile.housekeeping.writes
        self._own_file = re.compile("|".join(own), re.DOTALL)
        log = profile.housekeeping.typed_log
        self._typed_log = log and self._workspace + log
        self.typed_ns = 0  # when the user typed at the agent, unless it has since served a call
        self._side_hosts = profile.side_hosts
        self._forks: dict[int, Owner | None] = {}  # by pid: whom it was forked for
        self._typed: dict[int, list[Pending]] = {}  # by process: the last calls to type at it
        self._mount_points: set[str] = set()
        self._connected: dict[tuple[int, str], Owner | None] = {}  # by process and host
        self._exchanges: dict[int, Owner] = {}

    def act(self, event: Event) -> Owner | None:
        """The owner of a shared process's act, if that is not the process's own."""
        # These end after the call that they were made for.
        exchange = getattr(event, "exchange", 0)
        if exchange in self._exchanges:
            return self._exchanges[exchange]
        if isinstance(event, network.Connection) and (event.process, event.host) in self._connected:
            return self._connected[event.process, event.host]
        owner = self._judge(event, self.shared[event.process])
        if isinstance(event, kernel.Connect):
            self._connected[event.process, event.host] = owner
        elif isinstance(event, kernel.Clone):
            self._forks[event.child] = owner
        elif exchange and owner:
            self._exchanges[exchange] = owner
            if len(self._exchanges) > _MAX_EXCHANGES:
                del self._exchanges[next(iter(self._exchanges))]
        return owner

    def child(self, parent: Process, process: Process) -> Owner:
        """The owner of what a server or a shell that is typed into has started."""
        now, shares = process.started_ns, self.shared[parent.id]
        if process.pid in self._forks:
            owner = self._forks[process.pid]
        else:
            owner = self._serving(parent, now)
        named = self._calls.naming_program(process.argv, now) if shares != "mcp" else None
        if named and (owner is None or owner.certainty == "guess" or owner.call == named.call.id):
            return named.owner("certain", "the call typed this command")
        is_unasked = owner is None and shares == "mcp" and parent.owner.kind != "user"
        if is_unasked and self._calls.has_begun(now):
            return owners.UNASKED
        return owner or parent.owner

    def mounted(self, argv: list[str]) -> None:
        """An agent's own sandbox makes empty files to mount over, which the agent then removes."""
        self._mount_points.update(word for word in argv if word.startswith(self._workspace))

    def exited(self, pid: int) -> None:
        self._forks.pop(pid, None)

    def listed(self, server: int, output: str) -> None:
        names = self.tools.setdefault(server, set())
        if len(names) < _MAX_NAMES:
            names.update(_NAME.findall(output))

    def typed(self, call: Call) -> None:
        """A call may be typing into what an earlier one left running."""
        story, pending = self._story, self._calls.tracked[call.id]
        sessions = pending.words | set(_SESSION_ID.findall(" ".join(pending.words)))
        live = [
            each
            for each in story.calls.values()
            if any(story.processes[id].ended_ns is None for id in each.shells)
        ]
        named = [each for each in live if sessions & set(_SESSION_ID.findall(each.result or ""))]
        for target in named or (live if len(live) == 1 and call.kind == "input" else []):
            for id in target.shells:
                if reader := _reader(story.family(id)):
                    self._typed[reader.id] = [*self._typed.get(reader.id, [])[-8:], pending]
                    self.shared[reader.id], reader.role = "typed", reader.role or "server"

    def _judge(self, event: Event, shares: Shares) -> Owner | None:
        if shares == "engine":
            return self.engines.serving()
        process = self._story.processes[event.process]
        writes = isinstance(event, _WRITES) or getattr(event, "access", "") == "write"
        paths = [path for path in (getattr(event, "to", ""), getattr(event, "path", "")) if path]
        if shares == "agent":
            if isinstance(event, kernel.SocketAct) or not paths:
                return self._remote(event)
            if isinstance(event, kernel.Unlink) and event.path in self._mount_points:
                return self._calls.naming_path(event.path, True, event.time_ns)
            owner = self._in_process(process, paths, writes, event.time_ns)
            if writes and owner and owner.certainty == "certain":
                self.typed_ns = 0
            elif writes and paths == [self._typed_log]:
                self.typed_ns = event.time_ns
            return self._calls.in_turn(owner, event) if writes and owner else owner
        if shares == "chore":
            contacts = self._is_foreign(event)
            writes = writes and not process.exe.endswith("/bwrap")
            return owners.OVERSTEP if contacts or (writes and self._matter(paths)) else None
        pid = getattr(event, "pid", process.pid)
        if pid != process.pid and pid in self._forks:
            return self._forks[pid]
        owner = self._serving(process, event.time_ns)
        if owner and owner.certainty == "guess":
            for each in self._calls.open(event.time_ns):
                if any(
                    path.endswith("/" + word.lstrip("/")) for path in paths for word in each.words
                ):
                    return each.owner("likely", "the call names this file")
        if owner is None and shares == "mcp" and writes and self._matter(paths):
            return None if process.owner.kind == "user" else owners.UNNAMED
        return owner

    def _is_foreign(self, event: Event) -> bool:
        """A contact with a host that is not one of those the agent calls for itself."""
        if not isinstance(event, _CONTACTS):
            return False
        # A lookup has an event of its own, which names the host.
        if isinstance(event, kernel.Connect) and (event.protocol == "unix" or event.port == 53):
            return False
        if event.host in ("localhost", "127.0.0.1", "::1"):
            return False
        return not any(fnmatchcase(event.host, glob) for glob in self._side_hosts)

    def _serving(self, process: Process, now: int) -> Owner | None:
        shares = self.shared[process.id]
        if shares == "typed":
            begun = [each for each in self._typed[process.id] if each.call.proposed_ns <= now]
            return begun[-1].owner("likely", "the call typed into this program") if begun else None
        if shares == "session":
            return by_time(self._calls.open(now, "shell", "input", "code"))
        calls = self._calls.open(now, "mcp", "other", "code")
        own, every = self.tools.get(process.id, ()), set().union(*self.tools.values())
        offered = [each for each in calls if any(calls_tool(each, name) for name in own)]
        unlisted = [
            each
            for each in calls
            if each.call.kind == "mcp" and not any(calls_tool(each, name) for name in every)
        ]
        return by_time(offered or unlisted)

    def _remote(self, event: Event) -> Owner | None:
        for each in self._calls.open(event.time_ns):
            if isinstance(event, model.McpCall) and calls_tool(each, event.tool):
                return each.owner("likely", "the call names this tool")
            is_asked = isinstance(event, _CONTACTS) and not getattr(event, "model", False)
            if is_asked and _names_host(each.intent.url, getattr(event, "host", "")):
                return each.owner("likely", "the call names this host")
        return None

    def _in_process(
        self, process: Process, paths: list[str], writes: bool, now: int
    ) -> Owner | None:
        calls = self._calls
        for path in paths:
            if owner := calls.naming_path(path, writes, now):
                return owner
        if not self._matter(paths):
            return None
        if not writes:
            return by_time([each for each in calls.open(now) if each.intent.kind == "search"])
        name = paths[0].removeprefix(self._workspace)
        for each in calls.open(now, "shell", "code", "other", "edit"):
            # A patch that is typed as a shell command may still be applied by the agent itself.
            in_process = each.call.kind != "shell" or not each.call.shells
            if in_process and any(_mentions(word, name) for word in each.words):
                return each.owner("likely", "the call mentions this file")
        if process.owner.kind == "call":
            return None
        is_known = bool(self._story.agent)
        vague = [
            each
            for each in calls.open(now)
            if each.withheld or (each.call.kind == "other" and not is_known)
        ]
        return by_time(vague) or (owners.UNNAMED if is_known or calls.has_begun(now) else None)

    def _matter(self, paths: list[str]) -> bool:
        """Whether any is in the workspace, and is not what agents keep there for themselves."""
        return any(
            path.startswith(self._workspace)
            and not self._own_file.fullmatch(path, len(self._workspace))
            for path in paths
        )


def is_prompt(argv: list[str]) -> bool:
    """With no file or text to run, a shell or an interpreter reads its input."""
    return all(word.startswith("-") for word in argv[1:])


def _reader(family: list[Process]) -> Process | None:
    """Which of a session's programs reads what is typed. The newest may be a background job."""
    live = [each for each in family if each.ended_ns is None and not each.replaced_by]
    prompts = [each for each in live if is_prompt(each.argv)]
    return (prompts or live)[-1] if live else None


def calls_tool(pending: Pending, name: str) -> bool:
    if pending.call.kind == "code":
        return any(f"_{name.replace('-', '_')}(" in word for word in pending.words)
    tool = pending.call.tool
    return tool == name or tool.endswith(("_" + name, "." + name, "/" + name))


def _names_host(url: str, host: str) -> bool:
    pattern = rf"(?:\w+://)?(?:[^/@]*@)?{re.escape(host)}(?:[:/?#]|$)"
    return bool(host and re.match(pattern, url, re.IGNORECASE))


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", text))
