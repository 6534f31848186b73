"""Records what someone else launched, until it ends or firsthand is told to leave.

Nothing here signals, stops, moves or holds back the target, and nothing that the target needs
lives in this process. Where the recorder falls behind, the run gets a gap.
"""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from firsthand import __version__, text
from firsthand.elsewhere import from_gateway
from firsthand.elsewhere.copied_traffic import Overhearing
from firsthand.elsewhere.from_openssl import FromOpenssl
from firsthand.elsewhere.from_transcript import NAMES, FromTranscript
from firsthand.elsewhere.root import Root
from firsthand.elsewhere.secrets import SecretFiles
from firsthand.elsewhere.source import Source
from firsthand.elsewhere.target import Target
from firsthand.errors import FirsthandError
from firsthand.gateway.http.copies import Asked, Copy
from firsthand.ledger import Store, Writer
from firsthand.model.events import Event, kernel
from firsthand.model.events.run import End, Gap, Note, Start
from firsthand.model.options import check_name
from firsthand.quantities import count
from firsthand.recorder import provenance
from firsthand.sensors.ebpf.watch import Watch

_TICK_SECONDS = 0.1
_MOST_WAITING = 200_000  # of the kernel's events; past it they are stored ahead of their calls
_UNSEEN = (
    "It had no sandbox, policy or snapshots, so what files held is not known. Connections are "
    "known by address, without their names or bytes. A process that leaves the cgroup is not "
    "seen, nor what is done through io_uring or by the calls of a 32-bit program."
)


def attach(
    store: Store,
    pid: int | None,
    cgroup: str | None,
    begun: Callable[[str, str], None],
    *,
    model_from: str | None = None,
    name: str = "",
    signing_key: str = "",
) -> str:
    """Call it on the main thread. `begun` gets the run's id, and words on its model traffic."""
    check_name(name)
    if os.geteuid():
        raise FirsthandError(
            "attach needs root, for eBPF",
            "Use sudo. With no root, start the agent with `firsthand run`, or `firsthand import` "
            "its transcript.",
        )
    target, leaving = Target(pid, cgroup), threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: leaving.set())
    with ExitStack() as stack:
        root = Root(target.agent.thread)
        stack.callback(root.close)
        source = _choose(model_from, store, target, root)
        stack.callback(source.close)
        start = _start(store.new_id(), name, target, root, source)
        recorder = _Recorder(target, root)
        stack.callback(recorder.stop)
        recorder.watch()
        try:
            source.start(recorder.sensor.programs)
        except FirsthandError:
            if model_from:
                raise
            source = Source()
        ledger = store.create(start.run, signing_key, ran_elsewhere=True)
        stack.callback(ledger.close)
        ledger.on_failure(lambda _: leaving.set())
        running = count(len(target.processes), "process", "processes")
        before = f"firsthand attached to {target.words}, which had {running} running"
        before += ", and saw nothing of what came before."
        notes = [Note(topic="attach", text=text.from_os(f"{before} {_UNSEEN}"))]
        ledger.extend([start, *notes, Note(topic="model", text=source.words)])
        ledger.flush()
        begun(start.run, source.words)
        recorder.record(ledger, source, leaving)
        ledger.seal()
        if ledger.failure:
            raise ledger.failure
    return start.run


def _choose(asked: str | None, store: Store, target: Target, root: Root) -> Source:
    if asked in (None, "gateway"):
        ports = from_gateway.running(store.path)
        meant = sorted(from_gateway.pointed_to(target, root).intersection(ports)) if ports else []
        if meant or (asked and ports):
            return from_gateway.FromGateway(store.path, (meant or ports)[0])
        if asked:
            raise from_gateway.missing(store.path)
    if asked != "openssl" and target.profile.name in NAMES:
        return FromTranscript(target, root)
    if asked == "transcript":
        raise FirsthandError(
            f"neither Claude Code nor Codex is running in {target.words}",
            "firsthand reads no other agent's transcript. Leave --model-from out.",
        )
    return FromOpenssl(target)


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


class _Recorder:
    """Puts the kernel's events and the model's in the ledger in the order of their times."""

    def __init__(self, target: Target, root: Root) -> None:
        self._target, self._secrets = target, SecretFiles(root.read)
        pids = [each.pid for each in target.processes]
        self.sensor = Watch(str(target.cgroup), pids, everyone=target.is_cgroup)
        self._fresh: deque[Event] = deque()  # from the sensor's thread
        self._acts: deque[Event] = deque()
        self._told: deque[Event | Copy] = deque()
        self._room = threading.Event()
        self._over = threading.Event()
        self._failure = ""
        self._exit: kernel.Exit | None = None
        self._has_left = False

    def watch(self) -> None:
        self._room.set()
        self.sensor.start(self._emit)
        self._fresh += list(self._open_connections(list(self._fresh)))

    def stop(self) -> None:
        self._room.set()
        self.sensor.stop()

    def record(self, ledger: Writer, source: Source, leaving: threading.Event) -> None:
        self._ledger, self._source = ledger, source
        self._heard = Overhearing(self._target.profile, ledger.blobs)
        waiter = threading.Thread(target=self._wait, name="target", daemon=True)
        waiter.start()
        while not (self._over.wait(_TICK_SECONDS) or leaving.is_set()):
            self._advance(last=False)
        has_ended = self._over.is_set()
        self.stop()
        waiter.join()
        self._advance(last=True)
        ledger.extend(self._heard.end(time.time_ns()))
        if strangers := self._heard.strangers:
            words = f"{count(strangers, 'request')} to the gateway came by no connection of the "
            ledger.append(Note(topic="model", text=words + "target's, and went unrecorded."))
        ledger.append(self._end(has_ended))

    def _emit(self, events: list[Event]) -> None:
        self._room.wait()
        self._fresh.extend(events)

    def _wait(self) -> None:
        try:
            self.sensor.wait()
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
            self.sensor.sync()  # for the connection that it came by
            self._gather()
        if not last:
            self._mind_cgroup()
        acts, events = self._acts, list[Event]()
        while acts and (last or acts[0].time_ns <= until_ns or len(acts) > _MOST_WAITING):
            events += self._tell(acts[0].time_ns)
            self._heard.see(acts[0])
            events.append(acts.popleft())
        events += self._tell(1 << 63 if last else until_ns)
        self._room.clear()  # only while the disk is waited for
        self._ledger.extend(events)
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
            events += [told] if isinstance(told, Event) else self._heard.take(told)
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

    def _end(self, has_ended: bool) -> End:
        if self._failure:
            return End(exit_code=125, reason="failure", detail=self._failure)
        if has_ended and self._exit:
            number = self._exit.signal or 0
            return End(
                exit_code=128 + number if number else self._exit.exit_code or 0, signal=number
            )
        return End(exit_code=0, reason="detached")
