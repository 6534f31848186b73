"""Puts a recorded run's acts to the reference evaluator.

The record does not show every descriptor. A program is taken to hold its standard three, and a pipe
that is nobody's stdin to be read by the process that set it up.
"""

import itertools
import posixpath
import re
from collections.abc import Callable, Hashable, Iterable, Iterator

from firsthand.model import hosts
from firsthand.model.events import Event, kernel, network
from firsthand.policy import patterns
from firsthand.policy.flow import Hold
from firsthand.policy.matching import Endpoint, Program
from firsthand.policy.patterns import Anchors
from firsthand.policy.reference import Evaluator, File, Ruling, strongest
from firsthand.policy.syntax import Rules

# Of Linux, whatever system reads the run.
_CLONE_THREAD, _O_ACCMODE, _O_WRONLY, _O_DIRECTORY, _O_PATH = 0x10000, 3, 1, 0x10000, 0x200000
_DEVICES = re.compile(r"/dev/(null|zero|full|u?random|tty|console|ptmx|pts/.*)")
_INTERPRETERS = re.compile(
    r"((ba|da|z|k|a|fi)?sh|python|pypy|node(js)?|bun|perl|ruby|php|lua)(\d.*)?"
)


def program_of(event: kernel.Exec, relayed: str = "") -> Program:
    """Its names as the guard finds them, as near as the record tells. `relayed` is the script that
    this process began through env."""
    names = [event.exe, event.script]
    if event.argv and not event.argv[0].startswith("-"):
        folder = event.cwd if "/" in event.argv[0] else posixpath.dirname(event.exe)
        names.append(posixpath.normpath(posixpath.join(folder, event.argv[0])))
    bases = [posixpath.basename(name) for name in names]
    arguments, likely = event.argv[1:], list[str]()
    if any(_INTERPRETERS.fullmatch(base) or base.startswith("ld-") for base in bases):
        for at, word in enumerate(arguments):
            if word in ("-c", "-lc", "-e"):
                break
            if word.startswith("-m"):
                path = "/-m/" + (word[2:] or "".join(arguments[at + 1 : at + 2]))
            elif word.startswith("-"):
                continue
            else:
                path = posixpath.normpath(posixpath.join(event.cwd, word))
            (likely if at else names).extend([path] if path != relayed else [])
            break
    proven = tuple(dict.fromkeys(filter(None, names)))
    return Program(tuple(dict.fromkeys([*proven, *likely])), len(proven), tuple(arguments))


class Replay:
    """An act that would be refused has no effects, nor has anything that a refused program did."""

    def __init__(self, rules: Rules, anchors: Anchors) -> None:
        self.evaluator = Evaluator(rules, anchors, self)
        self._held: dict[int, list[Hold]] = {}
        self._parents: dict[int, int] = {}
        self._stopped: set[int] = set()
        self._scripts: dict[int, str] = {}
        self._nodes: dict[Hashable, int] = {}  # by path, and by device and inode
        self._numbers = itertools.count(1)
        self._moved: list[tuple[str, str]] = []  # from and to, of what may be folders
        self._folders: set[str] = set()  # those that a known path lies in
        self._piped: set[str] = set()
        self._addresses: dict[str, str] = {}

    def holds(self, pid: int) -> list[Hold]:
        return self._held.get(pid, [])

    def bytes_read(self, pid: int) -> int:
        return -1

    def files(self) -> list[tuple[str, int]]:
        """Each path that has been met, with the node that it stands for now."""
        return [(k, node) for k, node in self._nodes.items() if isinstance(k, str) and k[:1] == "/"]

    def look_ahead(self, events: Iterable[Event]) -> None:
        """Takes the run's Exec and Connection events, before `judge`."""
        for event in events:
            if type(event) is kernel.Exec:
                self._piped.update(event.stdio[:1])
            elif type(event) is network.Connection and event.address:
                self._addresses[event.host] = event.address

    def judge(self, events: Iterable[Event]) -> Iterator[tuple[Event, Ruling]]:
        for event in events:
            if not isinstance(event, kernel.Act) or (event.errno and not event.denied):
                continue
            if type(event) is kernel.Clone:
                self._clone(event)
            elif type(event) is kernel.Exit:
                self._exit(event.pid, -1 if event.exit_code is None else event.exit_code)
            elif event.pid not in self._stopped and (act := self._act(event)):
                ruling, apply = act
                if ruling:
                    yield event, ruling
                refused = ruling is not None and ruling.effect in ("block", "kill")
                if ruling and refused and (ruling.effect == "kill" or type(event) is kernel.Exec):
                    if not event.errno:
                        self._exit(event.pid, -1)
                        self._stopped.add(event.pid)
                elif not refused and not event.errno:
                    apply()

    def _clone(self, event: kernel.Clone) -> None:
        if event.flags & _CLONE_THREAD:
            return
        if event.pid in self._stopped:
            self._stopped.add(event.child)
            return
        self._stopped.discard(event.child)
        self._parents[event.child] = event.pid
        self._held[event.child] = list(self.holds(event.pid))
        self.evaluator.forked(event.pid, event.child)

    def _exit(self, pid: int, code: int) -> None:
        if pid in self.evaluator.flow.actors:
            self.evaluator.exited(pid, code)
        self._held.pop(pid, None)
        self._scripts.pop(pid, None)

    def node(self, path: str) -> int:
        folder = posixpath.dirname(path)
        while folder not in self._folders:
            self._folders.add(folder)
            folder = posixpath.dirname(folder)
        if path not in self._nodes:
            node = self._nodes[path] = next(self._numbers)
            for old, new in reversed(self._moved[-1000:]):
                if path.startswith(f"{new}/"):
                    path = old + path[len(new) :]
                    self.evaluator.names.setdefault(node, {})[path] = False
            return node
        return self._nodes[path]

    def _act(self, event: kernel.Act) -> tuple[Ruling | None, Callable[[], object]] | None:
        """The ruling on it, and how to apply it."""
        judge, pid = self.evaluator, event.pid
        match event:
            case kernel.Exec():
                return self._exec(event)
            case kernel.Open() if not _DEVICES.fullmatch(event.path) and not event.flags & _O_PATH:
                if event.created:
                    self._nodes[event.path] = next(self._numbers)
                elif (event.device, event.inode) in self._nodes:
                    self._nodes[event.path] = self._nodes[event.device, event.inode]
                node = self.node(event.path)
                if event.inode:
                    self._nodes[event.device, event.inode] = node
                file = File(event.path, node, folder=bool(event.flags & _O_DIRECTORY))
                access = event.flags & _O_ACCMODE != _O_WRONLY, event.access == "write"
                return judge.open(pid, file, *access), lambda: judge.opened(
                    pid, file, *access, False
                )
            case kernel.Rename():
                return self._move(pid, event.path, event.to, link=False)
            case kernel.Link() if not event.symbolic:
                return self._move(pid, event.target, event.path, link=True)
            case (
                kernel.Truncate()
                | kernel.Mkdir()
                | kernel.Chmod()
                | kernel.Link()
                | kernel.Unlink()
            ):
                file = File(event.path, self.node(event.path))
                unlink = type(event) is kernel.Unlink
                return judge.touch(pid, file, unlink), lambda: judge.touched(pid, file, unlink)
            case kernel.Connect() if event.address and event.port not in (0, 53):
                return self._connect(event)
        return None

    def _exec(self, event: kernel.Exec) -> tuple[Ruling | None, Callable[[], object]]:
        pid, judge = event.pid, self.evaluator
        program = program_of(event, self._scripts.pop(pid, ""))
        program = program._replace(
            nodes=tuple(map(self.node, filter(None, (event.exe, event.script))))
        )
        if not event.errno:
            self._held[pid] = self._standard(event)
        if event.script and posixpath.basename(event.exe) == "env":
            self._scripts[pid] = event.script
        return judge.exec(pid, program, inheriting=True), lambda: judge.execed(pid, program)

    def _standard(self, event: kernel.Exec) -> list[Hold]:
        held = []
        for number, name in enumerate(event.stdio):
            if name.startswith(("pipe:", "/")) and not _DEVICES.fullmatch(name):
                held.append(Hold(self.node(name), number == 0, number > 0))
            if number and name.startswith("pipe:") and name not in self._piped:
                end, maker = held[-1], self._parents.get(event.pid, 0)
                while maker and end in self.holds(maker):
                    maker = self._parents.get(maker, 0)
                if maker in self._held:
                    self._held[maker] = [*self._held[maker][-64:], Hold(end.node, True, False)]
        return held

    def _move(
        self, pid: int, path: str, new: str, link: bool
    ) -> tuple[Ruling | None, Callable[[], object]]:
        judge = self.evaluator
        pairs = [(path, new)]
        if path in self._folders:
            inside = (key for key in self._nodes if isinstance(key, str))
            pairs += [(key, new + key[len(path) :]) for key in inside if key.startswith(f"{path}/")]
        files = [(File(old, self.node(old)), File(to, self._nodes.get(to))) for old, to in pairs]
        rulings = [judge.move(pid, file, to, link) for file, to in files]

        def apply() -> None:
            for file, to in files:
                judge.moved(pid, file, to, link)
                self.node(to.path)
                self._nodes[to.path] = (
                    self._nodes[file.path] if link else self._nodes.pop(file.path)
                )
            self._moved.append((path, new))

        return strongest(filter(None, rulings)), apply

    def _connect(self, event: kernel.Connect) -> tuple[Ruling | None, Callable[[], object]] | None:
        name = "" if hosts.address(event.host or event.address) else event.host
        if name and event.protocol == "udp":
            return None
        address = self._addresses.get(name, event.address)
        place = name or address, event.port
        to = Endpoint(
            name,
            patterns.number_of(address),
            event.port,
            "name" if name and name not in self._addresses else "whole",
            socket=("socket", event.seq),
            sink=place,
            source=place,
            admitted=not event.denied,
        )

        def apply() -> None:
            if self.evaluator.connected(event.pid, to):
                actor = self.evaluator.flow.actors[event.pid]
                actor.labels |= self.evaluator.flow.takes(actor, self.evaluator.flow.at(place))

        return self.evaluator.connect(event.pid, to), apply
