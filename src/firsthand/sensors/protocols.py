"""What the recorder asks of a sensor, and of whatever enforces a policy."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

import msgspec

from firsthand.model.events import Event

if TYPE_CHECKING:
    from firsthand.sensors.channel import Channel

Emit = Callable[[list[Event]], None]
# A time, and each file that was then open to write or mapped shared: its path, device and inode.
Held = tuple[int, list[tuple[str, int, int]]]


class Launch(msgspec.Struct, frozen=True, kw_only=True):
    """The command, and how it is to be recorded."""

    command: list[str]
    env: dict[str, str]  # for the command alone: the wrapper and the launcher get none
    cwd: str
    stdio: tuple[int, int, int] = (0, 1, 2)
    # A pseudo-terminal's slave. The command becomes its foreground job, in a session of its own.
    terminal: int | None = None
    sockets: tuple[str, ...] = ()  # Unix sockets bound outside the run that may be reached
    rules: bytes | None = None  # a compiled policy, by which each act is judged
    # The limits, for a sandbox that holds the run to some itself. 0 is none.
    pids: int = 0
    memory: int = 0
    cpus: float = 0
    limited: bool = False  # a limit will move the sandbox to a cgroup of its own before release
    hashes: str = ""  # a file on the host, in which large programs' hashes may outlast the run
    all_syscalls: bool = False
    lite: bool = False  # no Output is wanted, and no Open to read unless it was refused
    # A process's end reaches its parent only once its acts are emitted. On the host's supervisor.
    holds_exits: bool = False
    ptrace_only: bool = False  # do without seccomp notification, as on a kernel that lacks it
    # Set by the isolation: the program that confines the command, up to where the command goes.
    # The supervisor appends its launcher, which becomes process 1 inside.
    wrapper: list[str] = []
    wrapper_fds: tuple[int, ...] = ()


class Outcome(msgspec.Struct, frozen=True):
    exit_code: int  # as a shell reports it: 128+N after a signal, 126 or 127 if exec failed
    signal: int = 0
    exec_errno: int = 0  # why the command could not be started


class Sensor(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def caveats(self) -> Sequence[str]:
        """What a reader must know to weigh its events."""

    @property
    def held(self) -> Callable[[], Held] | None:
        """Tells the files that were open at the last sync, if the host's /proc can't."""

    def sync(self) -> None:
        """Returns once every act completed so far has been emitted."""


class Enforcer(Protocol):
    """Judges each act by `Launch.rules`, and has the sensor emit Verdict and Labels."""

    def tell(self, message: bytes) -> bytes:
        """Passes a message to the policy's guard, and returns its reply. Not from within `emit`."""

    def answer(self, question: int, yes: bool) -> None:
        """Lets the act that waits on a Verdict's question go on, or fails it with EPERM."""


class HostSensor(Sensor, Protocol):
    """What a sandbox on the host's own kernel needs of its sensor."""

    @property
    def channel(self) -> "Channel":
        """Not yet open: the sandbox starts the program at its other end."""

    @property
    def enforcer(self) -> Enforcer: ...

    @property
    def switches(self) -> dict[str, bool]:
        """What that program is told, by the names in its request."""

    def descriptors(self) -> dict[str, int]:
        """What it is given, by those names too."""

    def follow(self, first: int, limited: bool) -> None:
        """The sandbox stands, and this is its first process."""

    def enter(self) -> None:
        """The command is about to start."""

    def close(self) -> None: ...
