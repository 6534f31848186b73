"""The sandbox as a value, which the parts of a run add to before it is built."""

import msgspec


class Bind(msgspec.Struct, frozen=True):
    source: str  # on the host
    path: str  # inside
    writable: bool
    reason: str  # as in events.run.Visible


class Plan(msgspec.Struct):
    workspace: Bind
    home: Bind  # a private folder at the path of the user's HOME
    tmp: Bind
    binds: list[Bind] = []
    # Symbolic links that lead to what is bound, by their path, as they are on the host.
    links: dict[str, str] = {}
    # Read-only files made for the run, by their path inside. Use `Recording.provide`.
    files: dict[str, bytes] = {}
    hidden: list[str] = []  # host paths that no bind may show
    # Host paths that a work tree or a toolchain would show, and that the run has no need of.
    withheld: list[str] = []
    # Of those, the ones that git would list as untracked, and inside does not.
    unlisted: list[str] = []
    unreadable: list[str] = []  # the files that --hide matches at the start, by their path inside
    git_ignores: list[str] = []  # lines for git's ignore file inside
    git_settings: dict[str, str] = {}  # which outrank the repository's own
    unneeded: set[str] = set()  # near programs, which don't name them
    with_token: set[str] = set()  # scripts
    # Files that only have to exist, by their path, with what they say. None covers a real file.
    stand_ins: dict[str, bytes] = {}
    state: list[str] = []  # the agent's own folders, which stay writable wherever they lie
    returned: list[str] = []  # host paths to which what the run writes is copied when it ends
    spare: str = ""  # a private folder of the host's, which backs the folders that start empty
    rootfs: str = ""  # the folder that holds the system, if that is not the host's
    image: str = ""  # what `rootfs` was pulled as, with its digest
    lasting: str = ""  # a named sandbox's folder, in which an isolation may keep more than HOME
    env: dict[str, str] = {}
    inside_only: tuple[str, ...] = ()  # NAME=VALUE, which no command on the host may get
    sockets: list[str] = []
    command: list[str] = []

    @property
    def changeable(self) -> list[str]:
        """The host's folders that a run here can write, now or once its changes are applied."""
        others = (bind for bind in self.binds if bind.writable or bind.reason == "git")
        return [self.workspace.path, *(bind.path for bind in others)]
