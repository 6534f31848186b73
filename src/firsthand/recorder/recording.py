"""What the parts of a run share, and what a part is."""

from __future__ import annotations

import socket
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from firsthand import text
from firsthand.model.events import Event
from firsthand.model.events.run import Note

if TYPE_CHECKING:
    from firsthand.agents import Profile
    from firsthand.isolation.gvisor.box import Box
    from firsthand.isolation.plan import Plan
    from firsthand.ledger import Store, Writer
    from firsthand.model.options import Options
    from firsthand.sensors.base import Sensor

P = TypeVar("P", bound="Part")


class Part:
    """One concern of a run. The recorder calls each stage on every part, in the parts' order."""

    def __init__(self, recording: Recording) -> None:
        """Check the options here: an error stops the run before anything is stored."""
        self.recording = recording

    def prepare(self) -> None:
        """Add to the plan. The ledger is not open yet."""

    def start(self) -> None:
        """The sandbox stands and the ledger is open; the command starts when all have returned."""

    def released(self) -> None:
        """The command has just been let go."""

    def observe(self, events: list[Event]) -> None:
        """Sees the sensor's events on its thread, before the ledger does, and may fill them in."""

    def step(self, number: int) -> None:
        """The request of this step has arrived. The model's reply is held until this returns."""

    def finish(self) -> None:
        """The workload is dead and the ledger is still open. Called in reverse order."""

    def summary(self) -> list[str]:
        """Lines for the end of the run, which is sealed by now."""
        return []

    def fails_run(self) -> bool:
        """Whether `--fail-on` has tripped. Asked after the seal."""
        return False

    def close(self) -> None:
        """Release everything. Always called, whichever stages ran."""


@dataclass(eq=False, repr=False)
class Recording:
    id: str
    options: Options
    environ: dict[str, str]  # the user's, on the host
    store: Store
    scratch: Path  # private to the run, hidden from the sandbox, and removed at the end
    profile: Profile
    plan: Plan
    sensor: Sensor
    parts: list[Part] = field(default_factory=list)
    # What `recorder.control.ask` can ask of the live run, by verb. Each runs on its own thread.
    controls: dict[str, Callable[[dict[str, Any]], dict[str, Any]]] = field(default_factory=dict)
    gateway_port: int = 0  # set by the network part when it starts
    steered_ports: tuple[int, ...] = ()  # of loopback, which also go to the gateway; set with it
    parent: str = ""  # the run that this one is forked from
    box: Box | None = None  # the sandbox, under gVisor
    frozen: bool = False  # by a pause, which is no suspension of the job
    failure: tuple[str, str] | None = None  # End's reason and detail, if firsthand ended the run

    # From `Part.start` on:
    ledger: Writer = field(init=False)
    pid: int = field(init=False)  # on the host, of the sandbox's first process
    # Makes a socket in the sandbox's network, from a family and a type. It may bind any port.
    inside_socket: Callable[[int, int], socket.socket] = field(init=False)

    @property
    def isolated(self) -> bool:
        return self.options.isolation != "none"

    @property
    def root(self) -> str:
        """Where the sandbox's files are seen from the host."""
        return self.box.root if self.box else f"/proc/{self.pid}/root"

    def part(self, kind: type[P]) -> P:
        return next(part for part in self.parts if isinstance(part, kind))

    def provide(self, name: str, content: bytes) -> str:
        """Give the command a read-only file, and return the path at which it will find it."""
        if self.isolated:
            path = f"/run/firsthand/{name}"
            self.plan.files[path] = content
            return path
        (self.scratch / name).write_bytes(content)
        return str(self.scratch / name)

    def open_step(self, number: int) -> None:
        """Blocks, so call it off the gateway's loop."""
        for part in self.parts:
            part.step(number)

    def note(self, topic: str, words: str) -> None:
        self.ledger.append(Note(topic=topic, text=words))

    def say(self, words: str) -> None:
        """Tell the user. Only before the command starts or after it ends: the screen is its own."""
        print(f"firsthand: {text.printable(words, keep=chr(10))}", file=sys.stderr, flush=True)

    def stop(self, reason: str, detail: str) -> None:
        """End the run from any thread. The first reason given is the one recorded."""
        self.failure = self.failure or (reason, detail)
        self.sensor.kill()
