"""Facts about the run itself, from the recorder."""

from typing import ClassVar

import msgspec

from firsthand.errors import FirsthandError
from firsthand.model.events.base import Event


class Visible(msgspec.Struct, frozen=True):
    """Something of the host's that the command can see."""

    path: str
    writable: bool
    reason: str  # workspace, system, toolchain, settings, git, mount, cache, home or tmp


class Described(msgspec.Struct, frozen=True, kw_only=True):
    """The habits of an agent that the user described in a file, so that any reader knows them."""

    title: str = ""
    programs: list[str] = []
    tools: dict[str, dict[str, str]] = {}  # each one's kind, and the keys of its input
    own_commands: list[str] = []  # globs, as are the next two
    own_files: list[str] = []
    own_hosts: list[str] = []
    unattended: list[str] = []


class Start(Event, tag="start", kw_only=True):
    """Always the first event."""

    PRIVATE: ClassVar[tuple[str, ...]] = ("command", "env", "options")

    run: str
    name: str = ""
    parent: str = ""  # the run that this one was forked from
    rechecks: str = ""  # the run whose tests this one runs again, which is also its parent
    version: str = ""
    command: list[str] = msgspec.field(default_factory=list)
    agent: str = ""  # the profile's name; empty for an unknown program
    described: Described | None = None
    workspace: str
    home: str
    isolation: str
    image: str = ""  # the system's, as NAME[:TAG]@DIGEST
    sensor: str
    record: str = "full"  # or lite: without Output, and without Opens to read that were allowed
    env: dict[str, str] = msgspec.field(default_factory=dict)  # as the command got it
    options: dict[str, object] = msgspec.field(default_factory=dict)
    visible: list[Visible] = msgspec.field(default_factory=list)
    protect: list[str] = msgspec.field(default_factory=list)
    where: dict[str, str] = msgspec.field(default_factory=dict)  # user, host, container, CI job
    imported_ns: int = 0  # when it was made from a transcript, whose times the events have
    attached: str = ""  # the process or cgroup that it watches, which someone else launched
    prompt_trusted: bool = True  # False where a stranger may have written part of the prompt

    @property
    def is_launched(self) -> bool:
        return not (self.imported_ns or self.attached)

    @property
    def image_digest(self) -> str:
        return self.image.partition("@")[2]

    def require_launched(self, lack: str) -> None:
        if not self.is_launched:
            how = "imported from a transcript" if self.imported_ns else "attached to"
            raise FirsthandError(
                f"run {self.run} was {how}, so it {lack}",
                "Only `firsthand run` takes snapshots and can start an agent again.",
            )


class Declared(Event, tag="declared", kw_only=True):
    """A command that the user's own settings told the agent to run, as they stood at the start."""

    PRIVATE: ClassVar[tuple[str, ...]] = ("name", "command", "argv")

    what: str  # hook, status line, MCP server, formatter, helper, or extension (only a name)
    name: str = ""  # a hook's event, or a server's name
    command: str = ""  # text for a shell
    argv: list[str] = msgspec.field(default_factory=list)  # or else a program and its arguments


class Gap(Event, tag="gap", kw_only=True):
    """Evidence that is known to be missing."""

    source: str
    count: int
    reason: str


class Note(Event, tag="note", kw_only=True):
    """Something that a reader must know to weigh the evidence."""

    topic: str
    text: str


class Limit(Event, tag="limit", kw_only=True):
    """A limit was hit, `count` more times since the last such event."""

    limit: str  # memory, pids, cpus, timeout or tokens
    count: int = 1


class End(Event, tag="end", kw_only=True):
    """The last event of a run that the recorder saw out.

    With the reason `imported` or `detached`, no exit was seen and `exit_code` means nothing.
    """

    exit_code: int  # as a shell reports it
    signal: int = 0
    # exit, timeout, limit, stopped by the user, or failure when firsthand itself could not go on
    reason: str = "exit"
    detail: str = ""

    @property
    def has_status(self) -> bool:
        return self.reason not in ("imported", "detached")
