"""The part that says what a run missed: to the model in the call's result, to the user at the end.

It goes by the sensor's failed acts and exits, so it knows no program's error messages.
"""

import errno
import os
from collections.abc import Iterable

from firsthand import isolation, text
from firsthand.agents import Profile
from firsthand.isolation import layout
from firsthand.isolation.plan import Plan
from firsthand.model.events import Event
from firsthand.model.events.kernel import Act, Connect, Exec, Exit, Open, Output, Syscall
from firsthand.model.events.model import Call, McpCall
from firsthand.model.events.reads import Reads
from firsthand.model.paths import within_any
from firsthand.model.spec import RunSpec
from firsthand.recorder.command import Command
from firsthand.recorder.feedback import Explanations
from firsthand.recorder.interceptor import Interceptor
from firsthand.recorder.missing import credentials, for_model, tools
from firsthand.recorder.missing.programs import Miss, Program
from firsthand.recorder.part import Part

MOST_HINTS = 5
_MOST_KEPT = 1000  # of each kind
_KERNEL = ("/proc/", "/sys/", "/dev/")
_DEBUGGER = (
    "a debugger or strace was refused ptrace, by which one process could act as another; "
    "--sensor ebpf allows them"
)
_LEAK_CHECK = (
    "LeakSanitizer was refused ptrace, by which one process could act as another; "
    "--sensor ebpf allows it, and --env ASAN_OPTIONS=detect_leaks=0 keeps the other checks"
)


class Hints(Part, Interceptor):
    def __init__(
        self,
        spec: RunSpec,
        plan: Plan,
        profile: Profile,
        command: Command,
        explanations: Explanations,
    ) -> None:
        self._spec, self._plan, self._profile = spec, plan, profile
        self._command, self._explanations = command, explanations
        self._shown: tuple[str, ...] = ()  # folders, each with a slash at its end
        self._programs: dict[int, Program] = {}  # by pid
        self._started: dict[int, Exec] = {}  # by process
        self._minded: dict[Miss, None] = {}
        self._probes: dict[str, str] = {}  # each path, and the program that looked for it
        self._before_failure: set[str] = set()  # of those paths
        self._sockets: dict[str, None] = {}
        self._scripts: dict[tuple[str, str], str] = {}  # with its interpreter, and what it said
        self._tools: dict[object, str] = {}
        self._logins: dict[str, str] = {}  # each remedy, and the variable that calls for it

    def start(self) -> None:
        binds = (self._plan.workspace, *self._plan.binds)
        shown = (bind.path for bind in binds if bind.reason not in ("home", "tmp"))
        self._shown = (*_KERNEL, *(text.from_os(path).rstrip("/") + "/" for path in shown))

    def wanted(self, reads: Reads) -> list[Open]:
        return reads.failed()

    def observe(self, events: Iterable[Event]) -> None:
        for event in events:
            if type(event) is Open:
                if event.errno:
                    self._failed(event, event.path)
            elif type(event) is Output:
                if event.fd == 2:
                    self._program(event).wrote(event.data)
            elif type(event) is Exec:
                if event.errno:
                    self._failed(event, event.exe)
                else:
                    self._programs[event.pid] = Program(event, self._forget(event.pid))
                    self._started[event.process] = event
            elif type(event) is Exit:
                if (program := self._forget(event.pid)) and self._spec.isolated:
                    self._exited(event, program)
            elif type(event) is Syscall:
                if event.denied and self._spec.sensor != "ebpf":
                    self._refused(event)
            elif type(event) is Connect:
                if event.denied and event.path.startswith("/") and len(self._sockets) < _MOST_KEPT:
                    self._sockets[text.to_os(event.path)] = None
            elif isinstance(event, Act) and event.errno == errno.EROFS:
                self._failed(event, getattr(event, "path", ""))

    def screen(self, call: Call | McpCall) -> str:
        """An agent's own tool for reading may give up at `stat`, and its process lives on."""
        if isinstance(call, Call) and self._spec.isolated:
            intent = self._profile.intent(call.tool, call.input)
            for named in intent.paths if intent.kind == "read" else ():
                path = self._plan.home.path + named[1:] if named.startswith("~/") else named
                path = os.path.join(self._plan.workspace.path, intent.cwd, path)
                self._mind(call, Miss(os.path.normpath(path)))
        return ""

    def summary(self) -> list[str]:
        lines: list[str] = []
        if self._spec.isolated and (self._minded or self._probes or self._sockets or self._scripts):
            lines = list(dict.fromkeys(filter(None, self._on_files())))
        lines = lines[:MOST_HINTS]
        for remedy, name in self._logins.items():
            if not any(remedy in line for line in lines):
                lines.append(f"{name} stays outside, as credentials do; {remedy}")
        return [*lines, *self._tools.values()]

    def _program(self, event: Act) -> Program:
        """A subshell has the arguments of its shell."""
        if not (program := self._programs.get(event.pid)):
            program = self._programs[event.pid] = Program(self._started.get(event.process))
        return program

    def _forget(self, pid: int) -> Program | None:
        program = self._programs.pop(pid, None)
        if program and program.started and program.started.pid == pid:
            self._started.pop(program.started.process, None)
        return program

    def _failed(self, event: Act, path: str) -> None:
        if event.errno == errno.EROFS:
            self._program(event).misses.append(Miss(path, errno.EROFS))
        elif event.errno == errno.ENOENT and not path.startswith(self._shown):
            program = self._program(event)
            program.misses.append(Miss(path))
            if len(self._probes) < _MOST_KEPT and type(event) is Open and event.access == "read":
                self._probes.setdefault(path, program.name)

    def _exited(self, event: Exit, program: Program) -> None:
        failed, home = bool(event.exit_code), text.from_os(self._plan.home.path)
        for miss in program.minded(failed, home):
            self._mind(event, miss)
        if not failed or not (started := program.started):
            return
        for miss in program.misses:
            self._before_failure.update([miss.path] if miss.path in self._probes else [])
            row = credentials.at(miss.path, home)
            if row and program.name in row.programs:
                self._mind(event, miss)
        row = credentials.of_program(program.name)
        is_given = row and row.option and getattr(self._spec, row.option)
        if row and not is_given and not any(name in self._plan.env for name in row.variables):
            for name in filter(self._spec.environ.get, row.variables):
                self._logins.setdefault(row.remedy, name)
        if program.name in tools.PROGRAMS and not isolation.KINDS[self._spec.isolation].has_root:
            self._tool_failed(event, program.name, started.argv[1:])
        is_own = program.script.startswith(text.from_os(self._plan.workspace.path) + "/")
        if program.script and not is_own and len(self._scripts) < MOST_HINTS * 10:
            self._scripts[program.script, os.path.basename(started.exe)] = program.said

    def _mind(self, event: Event, miss: Miss) -> None:
        spec, plan, path = self._spec, self._plan, text.to_os(miss.path)
        if not path.startswith("/") or "\0" in path or path.startswith(_KERNEL):
            return
        if miss.error == errno.EROFS:
            bind = layout.bind_at(plan, path)
            is_plain = bind and bind.reason == "mount" and not bind.writable
            is_plain = is_plain and not credentials.at(path, plan.home.path)
            if bind and is_plain and not credentials.are_below(bind.path, plan.home.path):
                self._tell(event, for_model.read_only(bind.path), miss.path)
        elif for_model.is_inside(path, plan) or path in plan.withheld:
            return  # OutOfReach explains what is withheld
        else:
            self._tell(event, for_model.absent(path, spec, plan), miss.path)
        if len(self._minded) < _MOST_KEPT:
            self._minded[miss._replace(path=path)] = None

    def _tool_failed(self, event: Exit, name: str, arguments: list[str]) -> None:
        tool = tools.failed(name, arguments)
        has_engine = any("docker" in path or "podman" in path for path in self._plan.sockets)
        if tool and not (tool is tools.ENGINE and (has_engine or "DOCKER_HOST" in self._plan.env)):
            self._tools.setdefault(tool.for_user, f"{name} failed: {tool.why}; {tool.for_user}")
            self._tell(event, f"{name} can't do that here: {tool.why}. {tool.for_model}", name)

    def _refused(self, event: Syscall) -> None:
        from firsthand.audit.facts.refusals import is_leak_check

        if event.name == "ptrace":
            self._tools[_DEBUGGER] = _DEBUGGER
        elif is_leak_check(event):
            self._tools[_LEAK_CHECK] = _LEAK_CHECK

    def _tell(self, event: Event, words: str, about: str) -> None:
        if words:
            self._explanations.tell(event, text.from_os(words), about)

    def _on_files(self) -> list[str]:
        """What a program complained of comes first, and last what it did without in silence."""
        from firsthand.recorder.missing import modules
        from firsthand.recorder.missing.for_user import Advice

        plan, advice = self._plan, Advice(self._spec, self._plan)
        absent = [miss.path for miss in self._minded if miss.error == errno.ENOENT]
        for (script, interpreter), said in self._scripts.items():
            holder = layout.bind_at(plan, os.path.realpath(script := text.to_os(script)))
            if holder and holder.reason == "toolchain":
                absent += modules.places(script, interpreter, said, plan.home.path)
        ranked = sorted(self._probes.items(), key=lambda each: each[0] not in self._before_failure)
        probes = [(text.to_os(path), name) for path, name in ranked]
        return [
            *advice.on_absent(absent),
            *(advice.on_read_only(miss.path) for miss in self._minded if miss.error == errno.EROFS),
            *map(advice.on_socket, self._sockets),
            advice.on_probes(each for each in probes if not within_any(each[0], absent)),
        ]
