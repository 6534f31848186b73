"""What the recorder asks of an isolation, and of the sandbox that it starts."""

import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Protocol

import msgspec

from firsthand.errors import FirsthandError
from firsthand.isolation.plan import Plan
from firsthand.sensors.protocols import Emit, Enforcer, Launch, Outcome, Sensor

if TYPE_CHECKING:
    from firsthand.isolation import guests


class Isolation(Protocol):
    """One way to make a sandbox. An instance serves one run."""

    def __init__(self, sensor: str, scratch: Path, workspace: str) -> None:
        """`sensor` is as `--sensor` names it, and `scratch` a folder that is private to the run."""

    @property
    def checkpointer(self) -> "Checkpointer | None": ...

    def start(
        self, plan: Plan, launch: Launch, emit: Emit, stopped: Callable[[], None]
    ) -> "Sandbox":
        """Makes the sandbox, and holds it short of the command.

        `emit` gets events in order, on the sensor's thread; the workload waits while it does.
        `stopped` is called when the command is suspended, as by Ctrl-Z, and not by `freeze`.
        """

    @staticmethod
    def examine(trial: Callable[..., str]) -> str:
        """For `doctor`: says what works, or raises. `trial(*command)` records such a run."""


class Sandbox(Protocol):
    @property
    def sensor(self) -> Sensor: ...

    @property
    def enforcer(self) -> Enforcer: ...

    @property
    def pid(self) -> int:
        """On the host, of the process above all of the sandbox's."""

    @property
    def root(self) -> str:
        """Where the sandbox's files are seen from the host."""

    @property
    def restored(self) -> bool:
        """Whether it is from a checkpoint. Then nothing inside answers until `go_on`."""

    @property
    def dial(self) -> Callable[[int], socket.socket] | None:
        """Connects to a port inside, and may block. None if an `inside_socket` can connect."""

    @property
    def described(self) -> Mapping[str, str]:
        """What the record is to say of it, beside the isolation's name."""

    def hits(self) -> Mapping[str, int]:
        """How often each limit that it holds itself has been hit."""

    def inside_socket(self, family: int, kind: int) -> socket.socket:
        """A socket in the sandbox's network, which may listen on any port."""

    def processes(self) -> list[int]:
        """Before `release`: the host's processes that a limit must hold."""

    def release(self, gateway_port: int, loopback_ports: Sequence[int] = ()) -> None:
        """Starts the command. Its TCP connections beyond loopback go to 127.0.0.1:gateway_port.

        So do those to `loopback_ports`. With port 0 nothing is steered.
        """

    def enter(self, streams: "guests.Streams") -> "guests.Ends":
        """After `release`: starts a guest beside the command. It awaits its request."""

    def signal(self, number: int) -> None:
        """Signals the command's process group."""

    def resize(self) -> None:
        """The terminal has a new size. Safe in a signal's handler."""

    def freeze(self) -> None:
        """Stops every process of the run, but for the guests if it can tell them apart."""

    def thaw(self) -> None:
        """Does nothing unless it is frozen."""

    def kill(self) -> None:
        """Ends every process of the run. Safe from any thread, at any time."""

    def wait(self) -> Outcome:
        """Until the command has ended, all that it left behind is dead, and all is emitted."""

    def close(self) -> None:
        """Kills what is left, and releases everything."""


class Saved(msgspec.Struct, frozen=True, kw_only=True):
    """What the host's side of a sandbox must know to restore its image."""

    monitor: str = msgspec.field(name="runsc")  # the build of the program that made the image
    mounts: list[str]
    policy: str  # the digest of the tables that the supervisor holds; "" for none
    streams: list[int]
    interactive: bool  # the command is reading single keys from its terminal
    unfinished: bytes  # the start of the supervisor's frame that the checkpoint cut in two
    port: int  # of the program whose connection the new gateway takes over
    connection: int  # its channel, or 0


class NotRestored(FirsthandError):
    """Nothing has run, and the cause says why the memory can't be had."""


class Image(Protocol):
    """A stored checkpoint, open for reading."""

    note: bytes
    keeps_time: bool  # the monotonic clock goes on from where it stood

    def unpack(self, folder: Path) -> None: ...


class Checkpointer(Protocol):
    """Saves a sandbox's memory: `save` while frozen, within `parked`, within `resting`."""

    def build(self) -> str:
        """Names our programs inside. An image maps their files again, whatever they now hold."""

    def size(self) -> int:
        """The bytes that an image would hold now, or 0 if that is not known."""

    def resting(self) -> AbstractContextManager[None]:
        """Syncs the sensor, and meanwhile keeps busy tasks where they can be saved."""

    def parked(self, port: int) -> AbstractContextManager[Saved]:
        """Nothing enters or leaves the sandbox meanwhile. Thaws at the end.

        A restore will keep the connection from this port inside, and close all others.
        """

    def save(self, folder: Path) -> None: ...

    def pack(self, folder: Path, note: bytes, during: tuple[int, int], target: Path) -> str:
        """`during` is when `save` ran, in nanoseconds. Returns the target's SHA-256."""

    def read(self, file: BinaryIO) -> Image: ...

    def restore_from(self, folder: Path, saved: Saved) -> None:
        """Then `Isolation.start` restores this unpacked image, or raises NotRestored."""

    def take_over(self) -> socket.socket:
        """Before `go_on`: the gateway's end of the connection that the restore has kept."""

    def go_on(self) -> None:
        """After a restore and `release`, once the recorder is ready for events and connections."""
