"""The workload of an attached run. Its events and its model's are emitted in the order of time."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator

from firsthand import __version__, text
from firsthand.elsewhere.copied_traffic import CopiedTraffic
from firsthand.elsewhere.root import Root
from firsthand.elsewhere.secrets import SecretFiles
from firsthand.elsewhere.source import Source
from firsthand.elsewhere.target import Target
from firsthand.errors import FirsthandError
from firsthand.gateway.http.copies import Asked, Copy
from firsthand.model.events import Event, kernel
from firsthand.model.events.run import End, Gap, Note, Start
from firsthand.quantities import count
from firsthand.recorder import provenance
from firsthand.recorder.recording import FAILURE_STATUS, Recording
from firsthand.sensors.ebpf.watch import Watch
from firsthand.sensors.protocols import Emit

_TICK_SECONDS = 0.1
_MOST_WAITING = 200_000  # of the kernel's events; past it they are stored ahead of their calls
_UNSEEN = (
    "It had no sandbox, policy or snapshots, so what files held is not known. Connections are "
    "known by address, without their names or bytes. A process that leaves the cgroup is not "
    "seen, nor what is done through io_uring or by the calls of a 32-bit program."
)


class Attached:
    def __init__(
        self,
        recording: Recording,
        target: Target,
        root: Root,
        source: Source,
        *,
        name: str,
        needs_source: bool,
        begun: Callable[[str, str], None],
    ) -> None:
        """Unless it `needs_source`, the run goes on without a source that can't be started."""
        self._recording, self._target, self._source = recording, target, source
        self._needs_source, self._begun = needs_source, begun
        self._start = _start(recording.id, name, target, root, source)
        self._secrets = SecretFiles(root.read)
        self._traffic = CopiedTraffic(target.profile, recording.store.blobs)
        pids = [each.pid for each in target.processes]
        self._sensor = Watch(str(target.cgroup), pids, everyone=target.is_cgroup)
        self._fresh: deque[Event] = deque()  # from the sensor's thread
        self._acts: deque[Event] = deque()
        self._told: deque[Event | Copy] = deque()
        self._room = threading.Event()
        self._over, self._leaving = threading.Event(), threading.Event()
        self._failure = ""
        self._exit: kernel.Exit | None = None
        self._has_left = self._has_ended = False

    def launch(self, emit: Emit) -> list[Event]:
        self._emit = emit
        self._room.set()
        self._sensor.start(self._receive)
        self._fresh += list(self._open_connections(list(self._fresh)))
        try:
            self._source.start(self._sensor.helper)
        except FirsthandError:
            if self._needs_source:
                raise
            self._source = Source()
        running = count(len(self._target.processes), "process", "processes")
        words = f"firsthand attached to {self._target.words}, which had {running} running"
        words += f", and saw nothing of what came before. {_UNSEEN}"
        attach = Note(topic="attach", text=text.from_os(words))
        return [self._start, attach, Note(topic="model", text=self._source.words)]

    def release(self) -> None:
        self._recording.ledger.flush()
        self._begun(self._recording.id, self._source.words)

    def wait(self) -> bool:
        waiter = threading.Thread(target=self._wait, name="target", daemon=True)
        waiter.start()
        while not (self._over.wait(_TICK_SECONDS) or self._leaving.is_set()):
            self._advance(last=False)
        self._has_ended = self._over.is_set()
        self.close()
        waiter.join()
        self._advance(last=True)
        self._emit(self._traffic.end(time.time_ns()))
        if strangers := self._traffic.strangers:
            words = f"{count(strangers, 'request')} to the gateway came by no connection of the "
            self._recording.note("model", words + "target's, and went unrecorded.")
        return True

    def stop(self) -> None:
        """Only the recording ends."""
        self._leaving.set()

    def end(self) -> End:
        if self._failure:
            return End(exit_code=FAILURE_STATUS, reason="failure", detail=self._failure)
        if self._has_ended and self._exit:
            number = self._exit.signal or 0
            code = 128 + number if number else self._exit.exit_code or 0
            return End(exit_code=code, signal=number)
        return End(exit_code=0, reason="detached")

    def close(self) -> None:
        self._room.set()
        self._sensor.stop()

    def _receive(self, events: list[Event]) -> None:
        self._room.wait()
        self._fresh.extend(events)

    def _wait(self) -> None:
        try:
            self._sensor.wait()
        except FirsthandError as error:
            self._failure = error.cause
        finally:
            self._over.set()

    def _advance(self, last: bool) -> None:
        until_ns = time.time_ns() - self._source.lag_ns
        self._gather()
        told = self._source.read(last)
        self._told += told
        if not last and any(isinstance(each, Asked) for each in told):
            self._sensor.sync()  # for the connection that it came by
            self._gather()
        if not last:
            self._mind_cgroup()
        acts, events = self._acts, list[Event]()
        while acts and (last or acts[0].time_ns <= until_ns or len(acts) > _MOST_WAITING):
            events += self._tell(acts[0].time_ns)
            self._traffic.see(acts[0])
            events.append(acts.popleft())
        events += self._tell(1 << 63 if last else until_ns)
        self._room.clear()  # only while the disk is waited for
        self._emit(events)
        self._room.set()

    def _gather(self) -> None:
        first = self._target.pid_inside(self._target.processes[0])
        for _ in range(len(self._fresh)):
            event = self._fresh.popleft()
            self._source.see(event)
            self._acts += [*self._secrets.opened(event), event]
            if isinstance(event, kernel.Exit) and event.pid == first:
                self._exit = self._exit or event

    def _tell(self, until_ns: int) -> list[Event]:
        events: list[Event] = []
        while self._told and self._told[0].time_ns <= until_ns:
            told = self._told.popleft()
            events += [told] if isinstance(told, Event) else self._traffic.take(told)
        return events

    def _open_connections(self, found: list[Event]) -> Iterator[Event]:
        programs: dict[int, list[kernel.Exec]] = {}
        for each in found:
            if isinstance(each, kernel.Exec) and not each.errno:
                programs.setdefault(each.pid, []).append(each)
        for process in self._target.processes:
            # The containers of a pod each number their processes from 1.
            alike = programs.get(self._target.pid_inside(process), [])
            argv = list(map(text.from_os, process.argv))
            for program in ([each for each in alike if each.argv == argv] or alike)[-1:]:
                for link in process.links():
                    yield kernel.Connect(
                        time_ns=time.time_ns(),
                        process=program.process,
                        pid=program.pid,
                        protocol="tcp",
                        address=link.address,
                        host=link.address,
                        port=link.port,
                        local_port=link.local_port,
                    )

    def _mind_cgroup(self) -> None:
        agent = self._target.agent
        if not self._has_left and not self._target.holds(agent) and agent.link("exe"):
            self._has_left = True
            reason = f"process {agent.pid} was moved to another cgroup, where it is not seen"
            self._acts.append(Gap(time_ns=time.time_ns(), source="sensor", count=1, reason=reason))


def _start(run: str, name: str, target: Target, root: Root, source: Source) -> Start:
    agent = target.agent
    return Start(
        time_ns=time.time_ns(),
        run=run,
        name=text.from_os(name),
        version=__version__,
        command=list(map(text.from_os, agent.argv)),
        agent=target.profile.name,
        workspace=text.from_os(agent.link("cwd") or "/"),
        home=text.from_os(agent.environ.get("HOME") or "/root"),
        isolation="unknown",
        sensor="ebpf",
        env={text.from_os(key): text.from_os(value) for key, value in agent.environ.items()},
        where=provenance.describe_other(agent.environ, agent.pid, agent.thread, root.read),
        attached=text.from_os(target.words),
        hearsay=source.hearsay,
    )
