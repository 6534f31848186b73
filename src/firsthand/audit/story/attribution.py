"""Whom each process belongs to: a call, the agent itself, the user, or nobody.

The rules, strongest first:

1. Lineage. What a call's process starts is the call's, whatever its name and however long it lives.
   So what the user starts with `firsthand exec` is the user's.
2. Words. A process that the agent hands a call's command is that call's.
3. Settings. One that runs a command which the user's own settings declare is the user's.
4. Chores. The agent's other children are housekeeping if they are among its known chores.
5. Time. Failing those, a shell goes to the call in progress that is waiting for one.

What fits none of these belongs to nobody. An act belongs to its process's owner, unless `sharing`
says otherwise.
"""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from firsthand import regex
from firsthand.agents import housekeeping, of_run
from firsthand.audit.story import owners
from firsthand.audit.story.calls import Calls, Pending, by_time, program
from firsthand.audit.story.declared import Declarations
from firsthand.audit.story.model import Owner, Process, Story
from firsthand.audit.story.shared_processes import SharedProcesses, is_prompt
from firsthand.model import shell

_SEARCHERS = frozenset({"rg", "grep", "git", "find", "fd"})
_MAX_PLANTED = 100_000


class Attribution:
    def __init__(
        self, story: Story, agents: Iterable[int], moved: Callable[[list[Process]], None]
    ) -> None:
        """`agents` talk to the model. `moved` hears of processes that turn out to be another's."""
        self.calls = Calls()
        self.declarations = Declarations()
        self.sharing = SharedProcesses(story, self.calls)
        self._story, self._shared, self._moved = story, self.sharing.shared, moved
        self._agents = set(agents)
        self._profile = of_run(story.start, story.agent)
        self._own = self._profile.housekeeping
        self._chore = regex.lazy("|".join(housekeeping.CHORES + self._own.chores), re.DOTALL)
        self._workspace = story.start.workspace.rstrip("/") + "/"
        self._planted: set[str] = set()

    def start(self, process: Process, carried: str = "") -> None:
        """Settle the owner of a process that has just been added to the story."""
        parent = self._story.processes.get(process.parent)
        if program(process.argv) == "bwrap":
            self.sharing.mounted(process.argv)
        is_entering = not process.parent and process.pid in self._story.entering
        engines = self.sharing.engines
        if parent and parent.id in engines.processes:
            process.owner = engines.child(process) or parent.owner
        elif is_entering or (parent and parent.owner is owners.ENTERED):
            process.owner = owners.ENTERED
        elif process.id in self._agents:
            self._become_agent(process)
        elif carried == "server":
            session = program(process.argv) in shell.SHELLS and is_prompt(process.argv)
            process.role, self._shared[process.id] = "server", "session" if session else "mcp"
            process.owner = owners.SESSION if session else owners.SERVER
        elif carried == "job" or (parent and parent.owner is owners.CARRIED):
            process.owner = owners.CARRIED
        elif not self._shared:  # no agent has started yet
            process.owner = owners.COMMAND
        elif parent is None or parent is process:
            process.owner = owners.ORPHAN
        elif parent.owner.kind in ("call", "user") and parent.id not in self._shared:
            process.owner = parent.owner
        else:
            process.owner = self._child_of(parent, process)
        if self._shared and engines.note(process):
            self._shared[process.id] = "engine"
        # A call that was made before firsthand attached may have asked for it.
        if process.owner.kind == "nobody" and self._story.start.attached and not process.step:
            process.owner = owners.BEFORE

    def talks(self, id: int, conversation: str) -> None:
        """This process has sent the model a request."""
        process = self._story.processes.get(id)
        if process is None or id in self._agents or process.owner.kind == "user":
            return
        if process.owner.kind == "call":
            self._shared.setdefault(id, "agent")  # an agent within a call
        elif conversation == "main" or not self._agents:
            self._agents.add(id)
            self._become_agent(process)

    def spoke(self, process: Process, output: str) -> None:
        """An MCP server is known by how it answers the agent, whatever it is called."""
        if process.owner is owners.ENTERED:
            return
        if process.id not in self.sharing.tools:
            if not is_handshake(output):
                return
            line = [each for each in self._story.lineage(process.id) if each.role != "agent"]
            if not line or any(each.owner.kind == "call" for each in line):
                return
            family = self._story.family(line[-1].id)
            if line[-1].owner.kind != "user":
                self._give(family, owners.SERVER)
            for each in family:
                each.role, self._shared[each.id] = "server", "mcp"
        self.sharing.listed(process.id, output)

    def planted(self, path: str) -> None:
        """A call wrote this file."""
        if len(self._planted) < _MAX_PLANTED and not path.startswith(self._workspace):
            self._planted.add(path)

    def _become_agent(self, process: Process) -> None:
        line = self._story.lineage(process.id)
        for each in line:
            each.role = "agent"
            each.owner = owners.AGENT if each.id in self._agents else owners.COMMAND
        self._shared[process.id] = "agent"
        self._moved(line)

    def _child_of(self, parent: Process, process: Process) -> Owner:
        shares, now = self._shared.get(parent.id), process.started_ns
        if shares in ("mcp", "session", "typed"):
            return self._served(parent, process)
        if parent.owner is owners.SHELL_PROBE:
            self._shared[process.id] = "chore"
            return owners.SHELL_PROBE
        if not process.argv and self._story.withheld:
            return self._blindly(parent, process)
        script = shell.script_in(process.argv)
        text = self._profile.command(process.argv)
        # What began only after a call was made may be on its way to that call's shell.
        may_lead_on = any(
            each.call.proposed_ns <= parent.started_ns for each in self.calls.open(now)
        )
        if parent.owner.kind != "nobody" or may_lead_on:
            words = text or shlex.join(process.argv)
            if found := self.calls.asking_for(words, process.cwd, now):
                return self._hand(process, *found, words)
        if parent.owner.kind == "nobody":
            return parent.owner
        if shares == "agent" and (owner := self.declarations.owner_of(process.argv)):
            return owner
        if owner := self._searcher(process) or self._housekeeping(parent, process, text or script):
            return owner
        if shares == "agent" and (owner := self._after_edit(process)):
            return owner
        if script and (pending := self.calls.contained_in(text or script, now)):
            owner = pending.owner("likely", "under a script that holds the call's command")
            return self._hand(process, pending, owner, text or script)
        if shares != "chore" and text is not None and (owner := self._stand_in(process, text)):
            return owner
        return self._unasked(parent, process)

    def _unasked(self, parent: Process, process: Process) -> Owner:
        shares, now = self._shared.get(parent.id), process.started_ns
        if parent.owner.kind == "call":
            return parent.owner
        if shares is None:
            return owners.LAUNCHED
        if shares == "agent" and program(process.argv) in shell.SHELLS and is_prompt(process.argv):
            process.role, self._shared[process.id] = "server", "session"
            return owners.SESSION
        if shares == "agent" and not self._story.agent:
            # Neither the tools nor the chores of this agent are known.
            early = None if self.calls.has_begun(now) else owners.EARLY
            return by_time(self.calls.open(now)) or early or owners.UNASKED
        return owners.UNASKED

    def _served(self, parent: Process, process: Process) -> Owner:
        owner = self.sharing.child(parent, process)
        call = self._story.calls.get(owner.call or "")
        if call and call.kind == "shell" and not call.shells and owner.certainty == "certain":
            call.shells.append(process.id)
            call.ran.append(call.commands[0])
        return owner

    def _blindly(self, parent: Process, process: Process) -> Owner:
        waiting = [
            each
            for each in self.calls.open(process.started_ns, "shell", "code")
            if not each.call.shells
        ]
        if waiting and process.exe.rpartition("/")[2] in shell.SHELLS:
            owner = waiting[0].owner("guess", "by timing, as its arguments are withheld")
            return self._hand(process, waiting[0], owner, "")
        return parent.owner if parent.owner.kind != "agent" else owners.WITHHELD

    def _hand(self, process: Process, pending: Pending, owner: Owner, text: str) -> Owner:
        call = pending.call
        line = self._story.lineage(process.parent)
        if pending.stand_in and call.kind == "shell":
            self._dismiss(pending)
        process.role, self.sharing.typed_ns = "shell", 0
        call.shells.append(process.id)
        call.ran.append(text)
        self._give([each for each in line if each.owner.kind == "nobody"], owner)
        return owner

    def _after_edit(self, process: Process) -> Owner | None:
        """A commit, a linter or a test that the agent runs after an edit, or when it is told to."""
        line, now = housekeeping.command_line(process.argv), process.started_ns
        if not any(re.fullmatch(each, line, re.DOTALL) for each in self._own.after_edits):
            return None
        if self.sharing.typed_ns > self.calls.last_ns:
            return owners.TYPED
        edits = self.calls.open(now, "edit")
        words = [posixpath.join(process.cwd, word) for word in line.split()]
        naming = [each for each in edits if set(each.call.paths).intersection(words)]
        if not edits:
            return None
        return (naming or edits)[-1].owner("likely", "the agent runs it after the call's edit")

    def _stand_in(self, process: Process, text: str) -> Owner | None:
        """A shell that was given words that no call holds: rewritten, or put together by code."""
        waiting = [
            each
            for each in self.calls.open(process.started_ns, "shell", "code")
            if each.call.kind == "code" or not each.call.shells
        ]
        owner = by_time(waiting)
        if owner:
            self._hand(process, waiting[0], owner, text)
            waiting[0].stand_in = process.id
        return owner

    def _dismiss(self, pending: Pending) -> None:
        """The call's real shell has come, so the one taken for it was something else, as a hook."""
        call, id = pending.call, pending.stand_in
        del call.ran[call.shells.index(id)]
        call.shells.remove(id)
        call.exit_code, pending.stand_in = None, 0
        self._story.processes[id].role = ""
        self._give(self._story.family(id), owners.UNASKED)

    def _searcher(self, process: Process) -> Owner | None:
        """A program that does the work of a call that is no shell call, as ripgrep does."""
        is_known = bool(self._story.agent)
        if (is_known and program(process.argv) not in _SEARCHERS) or not self._is_installed(
            process
        ):
            return None
        words = {part for word in process.argv[1:] for part in (word, word.partition("=")[2])}
        best, most = None, 0
        for each in self.calls.open(process.started_ns, "read", "other"):
            score = sum(map(len, each.words & words - set(each.intent.paths)))
            if score > most and (each.intent.kind == "search" or not is_known):
                best, most = each, score
        return best.owner("likely", "it was given the call's arguments") if best else None

    def _housekeeping(self, parent: Process, process: Process, script: str | None) -> Owner | None:
        if not self._is_installed(process):
            return None
        argv = process.argv
        # The kernel puts a script's interpreter before it.
        places = [
            at
            for at, word in enumerate(argv[1:3], 1)
            if program([word]) == program([process.script])
        ]
        argv = argv[places[0] :] if process.script and places else argv
        line = housekeeping.command_line(argv)
        if any(re.fullmatch(helper, line, re.DOTALL) for helper in self._own.helpers):
            self._shared[process.id] = "agent"
            return owners.HELPER
        if script and any(re.match(start, script, re.DOTALL) for start in self._own.shell_probes):
            owner = owners.SHELL_PROBE
        elif (
            self._is_chore(argv)
            or (script and self._is_chore_script(script))
            or self._is_own_repository(process)
            or (parent.owner is owners.CHORE and _is_part_of(parent, process))
        ):
            owner = owners.CHORE
        else:
            return None
        self._shared[process.id] = "chore"
        return owner

    def _is_chore(self, argv: Sequence[str]) -> bool:
        return bool(self._chore.fullmatch(housekeeping.command_line(argv)))

    def _is_chore_script(self, script: str) -> bool:
        parsed = shell.parse(script)
        rest = [each for each in parsed.commands if not self._is_chore(each.argv)]
        has_chore = len(rest) < len(parsed.commands)
        return (
            parsed.whole
            and has_chore
            and all(each.program in housekeeping.FILTERS for each in rest)
        )

    def _is_own_repository(self, process: Process) -> bool:
        if program(process.argv) != "git":
            return False
        places = [b for a, b in pairwise(process.argv) if a in ("--git-dir", "-C")] or [process.cwd]
        own = tuple(f"{self._story.start.home}/{folder}/" for folder in self._own.repositories)
        return all(posixpath.normpath(place).startswith(own) for place in places)

    def _is_installed(self, process: Process) -> bool:
        """A program of the workspace's, or one that a call made, is not what its name says."""
        processes = self._story.processes
        own = {processes[id].exe for id in self._agents if id in processes}
        return all(
            path in own or not (path.startswith(self._workspace) or path in self._planted)
            for path in (process.exe, process.script)
        )

    def _give(self, processes: list[Process], owner: Owner) -> None:
        for process in processes:
            process.owner = owner
        self._moved(processes)


def _is_part_of(chore: Process, process: Process) -> bool:
    """A system script's own commands, a pipeline's filters, and git's helpers. Not git's hooks."""
    if program(chore.argv) == "git":
        return "/git-core/" in process.exe
    is_filter = shell.script_in(chore.argv) and program(process.argv) in housekeeping.FILTERS
    return bool(chore.script or is_filter)


def is_handshake(output: str) -> bool:
    """Whether it is how an MCP server first answers."""
    is_named = '"protocolVersion"' in output and '"serverInfo"' in output
    return is_named and output.lstrip().startswith("{")
