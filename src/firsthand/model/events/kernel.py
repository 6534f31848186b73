"""What a sensor sees in the kernel. Every sensor yields these same events."""

from typing import ClassVar, Literal

import msgspec

from firsthand.model.events.base import BlobId, Event


class Act(Event, kw_only=True):
    """A forked child that has not called exec acts as its parent's program, under its own pid."""

    pid: int = 0  # as the command sees it
    errno: int = 0  # 0 if it succeeded
    unresolved: bool = False  # a path is as the program gave it, or could not be read
    # Under gVisor, of an exec, a connect or a clone's child: the pid in its trace points.
    outer: int = 0


class Exec(Act, tag="exec", kw_only=True):
    """If it succeeded, `process` is the new program's number; if not, the caller's."""

    PRIVATE: ClassVar[tuple[str, ...]] = ("argv", "script_sha256")

    parent: int = 0  # the program that called exec; 0 for the command itself
    ppid: int = 0
    exe: str
    sha256: str = ""
    script: str = ""
    script_sha256: str = ""
    argv: list[str] = msgspec.field(default_factory=list)
    cwd: str = ""
    # What descriptors 0, 1 and 2 lead to: a path, a name such as "pipe:[123]", or "" if closed.
    stdio: list[str] = msgspec.field(default_factory=list)
    # In a fork that restores memory: it was started in the parent, as the agent, a server or a job.
    carried: str = ""


class Entered(Act, tag="entered", kw_only=True):
    """The user has started `pid` with `firsthand exec`. Its Exec follows, with no `parent`."""


class Clone(Act, tag="clone", kw_only=True):
    child: int
    flags: int = 0


class Exit(Act, tag="exit", kw_only=True):
    exit_code: int | None = None
    signal: int | None = None


class Output(Act, tag="output", kw_only=True):
    """Bytes that a program wrote to descriptor 1 or 2."""

    PRIVATE: ClassVar[tuple[str, ...]] = ("data",)
    BLOBS: ClassVar[tuple[str, ...]] = ("binary",)

    fd: int
    data: str = ""
    binary: BlobId | None = None  # in place of `data`, for a stretch that is not text
    length: int = 0  # of `binary`
    skipped: int = 0  # bytes left out before `data`, past the cap
    incomplete: bool = False  # it also wrote by a way that was not captured


class Open(Act, tag="open", kw_only=True):
    path: str
    access: Literal["read", "write"]
    flags: int = 0
    created: bool = False
    device: int = 0
    inode: int = 0
    mount: int = 0


class Truncate(Act, tag="truncate", kw_only=True):
    path: str


class Unlink(Act, tag="unlink", kw_only=True):
    path: str
    folder: bool = False


class Rename(Act, tag="rename", kw_only=True):
    path: str
    to: str


class Link(Act, tag="link", kw_only=True):
    """`path` is the new name, and `target` what it refers to."""

    path: str
    target: str
    symbolic: bool = False


class Mkdir(Act, tag="mkdir", kw_only=True):
    path: str


class Chmod(Act, tag="chmod", kw_only=True):
    path: str
    mode: int


class Mount(Act, tag="mount", kw_only=True):
    path: str
    source: str = ""
    filesystem: str = ""


class SocketAct(Act, kw_only=True):
    protocol: str  # tcp, udp, unix or another family's name
    address: str = ""  # the IP address that the program asked for
    host: str = ""  # the name that the address was given out for, or else the address
    port: int = 0
    path: str = ""  # of a Unix socket; an abstract name starts with @
    local_port: int = 0
    inside: bool = False  # the address is of a network within the microVM, as containers have


class Connect(SocketAct, tag="connect", kw_only=True):
    pass


class Bind(SocketAct, tag="bind", kw_only=True):
    pass


class Listen(SocketAct, tag="listen", kw_only=True):
    pass


class Engine(Act, tag="engine", kw_only=True):
    """In a microVM: it wrote what reads as such a request to a container engine."""

    action: Literal["start", "restart", "exec", "build"]
    container: str = ""  # its id or name


class Syscall(Act, tag="syscall", kw_only=True):
    """A syscall that the filter refused, or any syscall under `--syscalls all`."""

    PRIVATE: ClassVar[tuple[str, ...]] = ("args",)

    name: str
    args: list[int | str] = msgspec.field(default_factory=list)
    result: int | None = None


class Sighting(Event, tag="sighting", kw_only=True):
    """What gVisor's own trace points saw, as a second witness. It names no `process`."""

    act: Literal["process", "exec", "connect"]
    outer: int  # the pid by which gVisor knows the process, as in `Act.outer`
    creator: int = 0  # of a new process, likewise
    program: str = ""  # of an exec
    address: str = ""  # of a connect: an IP address, or "" for any other family
    port: int = 0
