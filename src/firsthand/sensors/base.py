"""What the recorder asks of a sensor."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

import msgspec

from firsthand.model.events import Event

if TYPE_CHECKING:
    from firsthand.isolation.gvisor.box import Box


class Launch(msgspec.Struct, frozen=True, kw_only=True):
    # The program that makes the sandbox, up to where its command goes; empty for no isolation.
    # The sensor appends its own launcher, which becomes process 1 inside.
    wrapper: list[str]
    wrapper_fds: tuple[int, ...] = ()
    command: list[str]
    env: dict[str, str]  # for the command alone: the wrapper and the launcher get none
    cwd: str
    stdio: tuple[int, int, int] = (0, 1, 2)
    # A pseudo-terminal's slave. The command becomes its foreground job, in a session of its own.
    terminal: int | None = None
    sockets: tuple[str, ...] = ()  # Unix sockets bound outside the run that may be reached
    box: "Box | None" = None  # under gVisor, what starts the sensor inside it
    hashes: str = ""  # a file on the host, in which large programs' hashes may outlast the run
    all_syscalls: bool = False
    lite: bool = False  # no Output is wanted, and no Open to read unless it was refused


class Outcome(msgspec.Struct, frozen=True):
    exit_code: int  # as a shell reports it: 128+N after a signal, 126 or 127 if exec failed
    signal: int = 0
    exec_errno: int = 0  # why the command could not be started


class Sensor(Protocol):
    name: str
    caveats: Sequence[str]  # from `launch` on: what a reader must know to weigh its events

    def launch(
        self, launch: Launch, emit: Callable[[list[Event]], None], stopped: Callable[[], None]
    ) -> int:
        """Make the sandbox and hold it short of the command. Returns its first process's host pid.

        `emit` gets events in order, on the sensor's thread; the workload waits while it does.
        `stopped` is called when the command is suspended, as by Ctrl-Z.
        """

    def release(self, gateway_port: int, loopback_ports: Sequence[int] = ()) -> None:
        """Start the command. Its TCP connections beyond loopback go to 127.0.0.1:gateway_port.

        So do those to `loopback_ports`. With port 0 nothing is steered.
        """

    def sync(self) -> None:
        """Return once every act completed so far has been emitted."""

    def enforce(self, tables: bytes) -> None:
        """Before `launch`: judge each act by this compiled policy, and emit Verdict and Labels."""

    def tell(self, message: bytes) -> bytes:
        """Pass a message to the policy's guard, and return its reply. Not from within `emit`."""

    def answer(self, question: int, yes: bool) -> None:
        """Let the act that waits on a Verdict's question go on, or fail it with EPERM."""

    def signal(self, number: int) -> None:
        """Signal the command's process group."""

    def kill(self) -> None:
        """End every process of the run. Safe from any thread, at any time."""

    def wait(self) -> Outcome:
        """Wait until the command has ended, all it left behind is dead, and all is emitted."""
