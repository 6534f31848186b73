"""One run, from its options to its seal. Call it on the main thread of a process of its own."""

import contextlib
import errno
import gc
import os
import pwd
import socket
import sys
from collections.abc import Callable, Iterator, Sequence

import msgspec

from firsthand import __version__, agents, sensors, text
from firsthand.errors import FirsthandError
from firsthand.isolation import bubblewrap, diagnosis, environment
from firsthand.isolation.doorway import Doorway
from firsthand.isolation.plan import Bind, Plan
from firsthand.ledger import Store
from firsthand.model.events import Event
from firsthand.model.events.kernel import Open, Output
from firsthand.model.events.run import End, Start, Visible
from firsthand.model.options import Options
from firsthand.recorder import provenance
from firsthand.recorder.job import Job
from firsthand.recorder.network import Network
from firsthand.recorder.parts import PARTS
from firsthand.recorder.recording import Part, Recording
from firsthand.sensors import programs
from firsthand.sensors.base import Launch, Outcome
from firsthand.snapshots import scratch

FINDINGS_STATUS, TIMEOUT_STATUS, FAILURE_STATUS = 123, 124, 125
# The gateway's thread needs the interpreter several times for one chunk, and waits this long each
# time that another thread is busy. Python's own 5 ms makes a model's stream stutter.
_TURN_SECONDS = 0.0002


class Ending(msgspec.Struct, frozen=True):
    run: str
    status: int  # for the shell
    lines: list[str]  # for the user


def record(
    options: Options,
    run_id: str = "",
    parts: Sequence[Callable[[Recording], Part]] = PARTS,
    parent: str = "",
) -> Ending:
    """With a `parent`, the first of the parts must put a copy in the workspace's place."""
    options.check(needs_workspace=not parent)
    store = Store.default()
    with contextlib.ExitStack() as stack, _full_disk_explained(store):
        recording = _begin(options, store, run_id or store.new_id())
        recording.parent = parent
        stack.callback(scratch.clear, recording.scratch)
        if options.isolation == "gvisor":
            from firsthand.isolation.gvisor.box import Box
            from firsthand.recorder.checkpoints import Checkpoints

            parts = [*parts, Checkpoints]
            recording.box = Box(recording.scratch / "gvisor", os.environ, options.workspace)
        for make in parts:
            recording.parts.append(make(recording))
            stack.callback(recording.parts[-1].close)
        for part in recording.parts:
            part.prepare()
        job = Job(recording)
        stack.callback(job.close, killed=False)
        _launch(recording, job, stack)
        _start(recording, stack)
        job.start()
        recording.sensor.release(recording.gateway_port, recording.steered_ports)
        for part in recording.parts:
            part.released()
        # What exists by now lasts as long as the run, so the collector need never look at it.
        gc.freeze()
        gc.enable()
        sys.setswitchinterval(_TURN_SECONDS)
        outcome = _wait(recording)
        job.close(killed=bool(outcome.signal))
        return _end(recording, outcome)


def _begin(options: Options, store: Store, run_id: str) -> Recording:
    environ = dict(os.environ)
    home = _home(environ)
    options.workspace = workspace = os.path.realpath(options.workspace)
    environ |= environment.asked(environ, options.env)
    profile = agents.detect(options.command, environ, home, workspace)
    sensor = sensors.choose(options.sensor, options.isolation)
    key = store.signing_key(options.signing_key).path
    private = store.scratch(run_id).resolve()
    for name in ("home", "tmp"):
        (private / name).mkdir(parents=True, exist_ok=True)
    plan = Plan(
        workspace=Bind(workspace, workspace, True, "workspace"),
        home=Bind(str(private / "home"), home, True, "home"),
        tmp=Bind(str(private / "tmp"), "/tmp", True, "tmp"),
        hidden=[os.path.realpath(path) for path in (store.path, key)],
        command=list(options.command),
    )
    return Recording(run_id, options, environ, store, private, profile, plan, sensor)


def _home(environ: dict[str, str]) -> str:
    home = environ.get("HOME", "")
    if not os.path.isabs(home):
        with contextlib.suppress(KeyError):
            home = pwd.getpwuid(os.getuid()).pw_dir
    home = os.path.realpath(home or "/")
    return "/home/user" if home == "/" else home


def _launch(recording: Recording, job: Job, stack: contextlib.ExitStack) -> None:
    plan = recording.plan
    wrapper = bubblewrap.Wrapper([], ())
    if box := recording.box:
        stack.callback(box.close)
        inside = [str(programs.find(name)) for name in ("relay", "supervisor")]
        wrapper = bubblewrap.Wrapper(box.build(plan, inside, recording.options.pids), ())
    elif recording.isolated:
        if job.terminal:  # so that it has a name inside
            plan.binds.append(Bind(os.ttyname(job.terminal.slave), "/dev/console", True, "system"))
        wrapper = bubblewrap.wrap(bubblewrap.find(os.environ, plan.workspace.path), plan)

    def emit(events: list[Event]) -> None:
        if launch.lite:  # a sensor leaves out only what it can pass over cheaply
            events = [event for event in events if _is_in_lite(event)]
        for part in recording.parts:
            part.observe(events)
        recording.ledger.extend(events)

    def stopped() -> None:
        if not recording.frozen:
            job.stopped()

    launch = Launch(
        wrapper=wrapper.argv,
        wrapper_fds=wrapper.fds,
        command=plan.command,
        env=plan.env,
        cwd=plan.workspace.path,
        stdio=job.terminal.stdio if job.terminal else (0, 1, 2),
        terminal=job.terminal.slave if job.terminal else None,
        sockets=tuple(plan.sockets),
        box=box,
        hashes="" if box else str(recording.store.path / "hashes"),
        all_syscalls=recording.options.syscalls == "all",
        lite=recording.options.record == "lite",
    )
    try:
        recording.pid = recording.sensor.launch(launch, emit, stopped)
    except FirsthandError as error:
        raise diagnosis.explain(error.cause) if "bwrap: " in error.cause else error from None
    finally:
        for descriptor in wrapper.fds:
            os.close(descriptor)
    stack.callback(recording.sensor.kill)
    recording.inside_socket = socket.socket
    if box:
        recording.inside_socket = box.inside_socket
    elif recording.isolated:
        doorway = Doorway(str(programs.find("doorway")), recording.pid)
        stack.callback(doorway.close)
        recording.inside_socket = doorway.open


def _is_in_lite(event: Event) -> bool:
    if type(event) is Open:
        return event.access != "read" or bool(event.denied)
    return type(event) is not Output


def _start(recording: Recording, stack: contextlib.ExitStack) -> None:
    recording.ledger = recording.store.create(recording.id, recording.options.signing_key)
    stack.callback(recording.ledger.close)
    recording.ledger.on_failure(lambda error: recording.stop("failure", str(error)))
    try:
        recording.ledger.append(_start_event(recording))
        for words in recording.sensor.caveats:
            recording.note("sensor", words)
        for part in recording.parts:
            part.start()
    except BaseException:
        # Nothing ran, so there is no run.
        recording.ledger.close()
        recording.store.remove(recording.id)
        raise


def _start_event(recording: Recording) -> Start:
    plan, options = recording.plan, recording.options
    shown = [plan.workspace, plan.home, plan.tmp, *plan.binds] if recording.isolated else []
    # `--env NAME=VALUE` may hold a key that the gateway keeps, and `env` has every other value.
    names = [each.partition("=")[0] for each in options.env]
    command = list(map(recording.part(Network).secrets.scrub_text, options.command))
    stored = msgspec.structs.replace(options, env=names, command=command)
    return Start(
        run=recording.id,
        name=text.from_os(options.name),
        parent=recording.parent,
        version=__version__,
        command=_as_text(command),
        agent=recording.profile.name,
        workspace=text.from_os(plan.workspace.path),
        home=text.from_os(plan.home.path),
        isolation=options.isolation,
        sensor=recording.sensor.name,
        record=options.record,
        env={text.from_os(name): text.from_os(value) for name, value in plan.env.items()},
        options={
            name: _as_text(value) if isinstance(value, list) else _as_text([value])[0]
            for name, value in msgspec.to_builtins(stored).items()
        },
        visible=[Visible(text.from_os(bind.path), bind.writable, bind.reason) for bind in shown],
        protect=_as_text(options.protect),
        where=provenance.describe(recording.environ, recording.pid),
    )


def _as_text(values: list[str]) -> list[str]:
    return [text.from_os(value) if isinstance(value, str) else value for value in values]


def _wait(recording: Recording) -> Outcome:
    try:
        return recording.sensor.wait()
    except FirsthandError as error:
        recording.stop("failure", str(error))
        return Outcome(FAILURE_STATUS)


def _end(recording: Recording, outcome: Outcome) -> Ending:
    for part in reversed(recording.parts):
        part.finish()
    reason, detail = recording.failure or ("exit", "")
    status = {"timeout": TIMEOUT_STATUS, "failure": FAILURE_STATUS}.get(reason, outcome.exit_code)
    if outcome.exec_errno:
        detail = str(_not_started(recording, outcome.exec_errno))
    end = End(exit_code=status, signal=outcome.signal, reason=reason, detail=text.from_os(detail))
    recording.ledger.append(end)
    recording.ledger.seal()
    recording.ledger.close()
    if recording.ledger.failure:
        return Ending(recording.id, FAILURE_STATUS, [str(recording.ledger.failure)])
    lines = [detail] if detail else []
    if not outcome.exec_errno:
        lines += [line for part in reversed(recording.parts) for line in part.summary()]
    if reason != "failure" and any(part.fails_run() for part in recording.parts):
        status = FINDINGS_STATUS
    return Ending(recording.id, status, lines)


def _not_started(recording: Recording, error: int) -> FirsthandError:
    program = recording.plan.command[0]
    if error != errno.ENOENT:
        return FirsthandError(
            f"{program}: {os.strerror(error).lower()}",
            "Check that it is a program for this machine, and executable.",
        )
    remedy = "Check its name and PATH, and the interpreter on its first line if it is a script."
    if recording.isolated:
        remedy += "\nWhat lies outside the workspace, the system and PATH needs --mount."
    return FirsthandError(f"{program}: command not found", remedy)


@contextlib.contextmanager
def _full_disk_explained(store: Store) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise FirsthandError(
            f"the disk that holds {store.path} is full, and nothing runs unrecorded",
            "Free some space (`firsthand gc`), or move the store with FIRSTHAND_HOME.",
        ) from error


def report(ending: Ending) -> None:
    with contextlib.suppress(OSError):  # the terminal may be gone
        for line in ending.lines:
            print(f"firsthand: {text.printable(line, keep=chr(10))}", file=sys.stderr)
