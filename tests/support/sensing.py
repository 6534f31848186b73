"""Runs a command under a sensor alone, in a plain bubblewrap, and keeps what it emits."""

import os
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from firsthand import sensors, text
from firsthand.isolation.gvisor.sandbox import GvisorSandbox
from firsthand.isolation.host_sandbox import HostSandbox
from firsthand.policy.language import parse
from firsthand.policy.patterns import Anchors
from firsthand.policy.tables import compile_tables
from firsthand.sensors.protocols import Launch
from support import gvisor
from support.user import SYSTEM_PATH, TOOLS, need

PYTHON = "/usr/bin/python3"
WAYS = ["gvisor"] if gvisor.EVERYWHERE else ["notification", "ptrace"]


def bubblewrap(folder, *, network=False):
    return [
        need("bwrap"),
        *("--unshare-user", "--unshare-pid", "--as-pid-1", "--die-with-parent"),
        *(() if network else ("--unshare-net",)),
        *("--cap-drop", "ALL", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"),
        *("--tmpfs", "/tmp", "--ro-bind-try", str(TOOLS.resolve()), str(TOOLS.resolve())),
        *("--bind", str(folder), str(folder), "--"),
    ]


def compile_c(source, program, *flags):
    command = [need("gcc"), "-O1", "-D_GNU_SOURCE", "-pthread", *flags, "-o", program]
    subprocess.run([*command, source], check=True, env={"PATH": SYSTEM_PATH})
    return str(program)


class Sensed:
    """One run. `folder` is its working folder, and the only one of the host's that it can write."""

    def __init__(self, root: Path, *, way=WAYS[0]):
        self.way, self._root, self._cleanup = way, root, ExitStack()
        self.folder = root / "work"
        self.folder.mkdir(exist_ok=True)
        self.streams = [root / "stdout", root / "stderr"]
        self.rules = None  # a compiled policy, if set before `start`
        self.before_release = lambda: None
        self.events, self._flags, self._stdin = [], [], os.devnull
        self.stops = threading.Semaphore(0)
        self._arrived = threading.Condition()

    def govern(self, *clauses, sources=""):
        """Before `start`. The clauses make up one rule, `the-rule`."""
        body = "".join(f"  {clause}\n" for clause in clauses)
        rules = parse(f'{sources}\nrule the-rule:\n{body}  because "it is so"\n')
        self.rules = compile_tables(rules, Anchors(str(self.folder), "/tmp")).data

    def emit(self, events):
        with self._arrived:
            self.events += events
            self._arrived.notify_all()

    def start(self, *command, gateway=(0,), network=False, **changes):
        with (
            open(self._stdin) as stdin,
            self.streams[0].open("w") as stdout,
            self.streams[1].open("w") as stderr,
        ):
            settings = {
                "wrapper": bubblewrap(self.folder, network=network),
                "command": list(map(str, command)),
                "env": {"PATH": SYSTEM_PATH, "HOME": "/tmp", "LANG": "C.UTF-8"},
                "cwd": str(self.folder),
                "stdio": (stdin.fileno(), stdout.fileno(), stderr.fileno()),
                "rules": self.rules,
                "ptrace_only": self.way == "ptrace",
            }
            launch = Launch(**settings | changes)
            if self.way != "gvisor":
                name = "ebpf" if self.way == "ebpf" else "supervisor"
                sensor = sensors.choose(name, bool(launch.wrapper), self.rules)
                self.sandbox = HostSandbox(sensor, launch, self.emit, self.stops.release)
            elif "wrapper" in changes:
                pytest.skip("this test makes its own sandbox")
            else:
                self.sandbox = self._in_gvisor(launch)
        self._cleanup.callback(self.sandbox.close)
        if self.way == "gvisor" and network and gateway[0]:
            self._cleanup.enter_context(gvisor.bridge(self.sandbox, gateway[0]))
        self.before_release()
        self.sandbox.release(*gateway)
        return self

    def _in_gvisor(self, launch):
        need("runsc")
        container, plan = gvisor.container_for(self._root, self.folder, TOOLS)
        container.flags += self._flags
        plan.sockets = [path for path in launch.sockets if path[0] == "/"]
        plan.binds += [gvisor.Bind(path, path, True, "mount") for path in plan.sockets]
        return GvisorSandbox(container, plan, launch, self.emit, self.stops.release)

    @property
    def supervisor_pid(self):
        return self.sandbox.sensor.channel.process.pid

    def gate(self):
        """Before `start`. Returns what gives the command a line on its stdin."""
        self._stdin, end = os.pipe()
        self._cleanup.callback(os.close, end)
        return lambda: os.write(end, b"\n")

    def allow_fifos(self):
        """Before `start`, for a test that learns from a FIFO what no event may tell it."""
        self._flags.append("--host-fifo=open")
        return self

    def close(self):
        self._cleanup.close()

    def finish(self, status=0):
        self.outcome = self.sandbox.wait()
        self.stdout, self.stderr = (text.from_bytes(path.read_bytes()) for path in self.streams)
        assert status in (None, self.outcome.exit_code), (self.outcome, self.stdout, self.stderr)
        return self

    def run(self, *command, status=0, **changes):
        return self.start(*command, **changes).finish(status)

    def sh(self, script, **changes):
        return self.run("sh", "-c", script, **changes)

    def python(self, script, **changes):
        return self.run(PYTHON, "-S", "-c", script, **changes)

    def all(self, kind, **fields):
        return [
            event
            for event in self.events
            if event.kind == kind and all(getattr(event, k) == v for k, v in fields.items())
        ]

    def one(self, kind, **fields):
        found = self.all(kind, **fields)
        assert len(found) == 1, (fields, found or self.all(kind)[-10:])
        return found[0]

    def until(self, kind, **fields):
        with self._arrived:
            assert self._arrived.wait_for(lambda: self.all(kind, **fields), 60), (kind, fields)
        return self.all(kind, **fields)[0]

    def path(self, name):
        return str(self.folder / name)

    def output(self, process, fd=1):
        return "".join(event.data for event in self.all("output", process=process, fd=fd))
