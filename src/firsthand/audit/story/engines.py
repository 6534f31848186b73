"""Container engines in a microVM. One call starts an engine, and it then works for any that asks.

A client names the container in its request, which the sensor records. The engine names it again to
the runtime, from which all of the container's processes descend.
"""

from collections import deque

from firsthand import regex
from firsthand.audit.story.calls import program
from firsthand.audit.story.model import Owner, Process, Story
from firsthand.model.events import kernel

_ENGINES = ("dockerd", "containerd", "containerd-shim", "containerd-shim-runc-v2", "buildkitd")
_SOCKETS = ("/docker.sock", "/containerd.sock", "/buildkitd.sock")
_ID = regex.lazy(r"[0-9a-f]{64}")
_MOST = 10_000  # containers that are remembered


class Engines:
    def __init__(self, story: Story) -> None:
        self._story = story
        self.processes: set[int] = set()
        self._clients: dict[int, Owner] = {}  # by process, the latest to connect or ask last
        self._started: dict[str, Owner] = {}  # by container
        self._entered: dict[str, Owner] = {}  # likewise, of an `exec` that is yet to come
        self._by_name: deque[tuple[bool, Owner]] = deque(maxlen=16)  # and whether it is an `exec`
        self._builders: dict[int, Owner] = {}

    def note(self, process: Process) -> bool:
        """Returns whether it is an engine, or a part of one that outlasts a request."""
        is_engine = self._story.start.isolation == "microvm" and program(process.argv) in _ENGINES
        self.processes.update([process.id] * is_engine)
        return is_engine

    def see(self, event: kernel.Connect | kernel.Engine, owner: Owner) -> None:
        id = event.process
        if isinstance(event, kernel.Connect):
            if event.path.endswith(_SOCKETS) and not event.errno and id not in self.processes:
                self._clients.pop(id, None)
                self._clients[id] = owner
        elif id in self._clients:
            del self._clients[id]
            self._clients[id] = owner
            is_exec = event.action == "exec"
            if event.action == "build":
                self._builders[id] = owner
            elif not _ID.fullmatch(event.container):
                self._by_name.append((is_exec, owner))
            elif len(known := self._entered if is_exec else self._started) < _MOST:
                known[event.container] = _asked(owner, "certain")

    def serving(self) -> Owner | None:
        """Whom an engine works for now, if it has a client."""
        return self._latest(self._clients)

    def child(self, process: Process) -> Owner | None:
        """The owner of what an engine has started, if that is not the engine's own."""
        ids = [word for word in process.argv if _ID.fullmatch(word)]
        if program(process.argv) != "runc" or not {"create", "run", "exec"} & set(process.argv):
            return next(filter(None, map(self._started.get, ids)), None) or self.serving()
        id, is_exec = ids[-1] if ids else "", "exec" in process.argv
        if owner := self._entered.pop(id, None) if is_exec else self._started.get(id):
            return owner
        named = next((each for each in self._by_name if each[0] == is_exec), None)
        if named:
            self._by_name.remove(named)
        owner = _asked(named[1], "likely") if named else self._started.get(id)
        owner = owner or self._latest(self._builders) or self.serving()
        if owner and id and not is_exec and len(self._started) < _MOST:
            self._started[id] = owner
        return owner

    def _latest(self, owners: dict[int, Owner]) -> Owner | None:
        processes = self._story.processes
        for id in [id for id in owners if id not in processes or processes[id].ended_ns]:
            del owners[id]
        if not owners:
            return None
        is_alone = len({each.call for each in owners.values()}) == 1
        return _asked([*owners.values()][-1], "likely" if is_alone else "guess")


def _asked(owner: Owner, at_best: str) -> Owner:
    if owner.kind != "call":
        return owner
    certainty = max(owner.certainty, at_best, key=("certain", "likely", "guess").index)
    return Owner("call", owner.call, certainty, "the call asked the container engine for it")  # type: ignore[arg-type]
