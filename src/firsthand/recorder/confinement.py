"""The part that decides what the command sees: files and environment."""

import contextlib
import os
from collections.abc import Callable
from urllib.parse import urlsplit

from firsthand import text
from firsthand.agents import Profile
from firsthand.agents.profile import NoAccount
from firsthand.errors import FirsthandError
from firsthand.gateway.transport import nss
from firsthand.home.git.inside import GitInside
from firsthand.home.inside import HomeInside
from firsthand.isolation import environment, persistent, visibility
from firsthand.isolation.paths import clear_way
from firsthand.isolation.plan import Plan
from firsthand.model import path_patterns
from firsthand.model.paths import within
from firsthand.model.spec import RunSpec
from firsthand.recorder.part import Part
from firsthand.recorder.recording import Recording

UNISOLATED = (
    "The command ran without a sandbox, with your rights. It could reach the store, the keys and "
    "the recorder, so this evidence is only as good as the command was honest; UDP did not pass "
    "the gateway."
)


class Confinement(Part):
    def __init__(
        self,
        spec: RunSpec,
        recording: Recording,
        plan: Plan,
        profile: Profile,
        add_folders: Callable[[], None] | None = None,
        add_image: Callable[[], None] | None = None,
    ) -> None:
        """`add_folders` mounts those that the agent is told to work in."""
        self._add_folders, self._add_image = add_folders, add_image
        self._spec, self._recording, self._plan = spec, recording, plan
        self._profile = profile
        self._held = contextlib.ExitStack()
        self._git: GitInside | None = None
        self._home: HomeInside | None = None

    def prepare(self) -> None:
        recording = self._recording
        plan, profile, spec = self._plan, self._profile, self._spec
        if (obstacle := profile.obstacle) and not isinstance(obstacle, NoAccount):
            raise obstacle
        if obstacle and not spec.sandbox:
            other = f"If the command is not {profile.title}, or needs no account, add --agent none."
            raise NoAccount(obstacle.cause, obstacle.remedy + f"\n{other}" * (not spec.parent))
        if self._spec.isolated:
            _refuse_passwords(profile.endpoints, environment.asked(spec.environ, spec.env))
            plan.env |= environment.passed(self._spec.environ, profile.passes)
            if spec.sandbox:
                self._held.enter_context(persistent.named(plan, recording.store.path, spec.sandbox))
            self._show_files()
        else:
            plan.env |= self._spec.environ
        plan.env |= profile.set_env | {"HOME": plan.home.path, "PWD": plan.workspace.path}
        plan.env |= environment.asked(self._spec.environ, spec.env)
        for name in profile.keys:
            plan.env.pop(name, None)

    def start(self) -> None:
        if not self._spec.isolated:
            self._recording.note("isolation", UNISOLATED)
        for words in self._git.notes if self._git else ():
            self._recording.notice("git", text.from_os(words))
        for words in self._home.notes() if self._home else ():
            self._recording.notice("home", text.from_os(words))

    def step(self, number: int) -> None:
        if self._git:
            self._git.cover_new_worktrees()

    def summary(self) -> list[str]:
        return [] if self._spec.isolated else [UNISOLATED]

    def close(self) -> None:
        self._held.close()

    def _on_host(self) -> dict[str, str]:
        from firsthand.gateway.credentials.host_commands import HostCommands

        return HostCommands.of(self._spec.environ, self._plan).environ()

    def _show_files(self) -> None:
        plan, spec = self._plan, self._spec
        if within(plan.workspace.path, plan.hidden[0]):
            raise FirsthandError(
                "the workspace is inside firsthand's store, which a run may never see",
                "Start from another folder, or move the store with FIRSTHAND_HOME.",
            )
        plan.spare = str(self._recording.scratch / "spare")
        if self._add_image:
            self._add_image()
        else:
            visibility.add_system(plan, spec.rootfs)
        is_hidden = path_patterns.predicate(spec.hide, spec.workspace, spec.home)
        self._git = git = GitInside(plan, self._spec.environ, is_hidden)
        git.show_repository(writable=not spec.review)
        for request in spec.mounts:
            visibility.add_mount(plan, request)
        if self._add_folders:
            self._add_folders()
        self._home = HomeInside(plan, spec, git, self._profile.keys, self._on_host)
        files = git.home_files | nss.HOME_FILES
        for name, content in files.items():
            path = clear_way(plan.home.source, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            if name in nss.HOME_FILES:  # so that every run's new HOME is one and the same tree
                os.utime(path, ns=(0, 0), follow_symlinks=False)
        persistent.add_caches(plan, self._recording.store.path)


def _refuse_passwords(endpoints: tuple[str, ...], asked: dict[str, str]) -> None:
    """A base URL goes inside whole, since the agent can't do without it."""
    for url in (urlsplit(each) for each in endpoints if "@" in each):
        if url.password and not any(url.netloc in value for value in asked.values()):
            raise FirsthandError(
                f"the model's base URL at {url.hostname} has a password, which the run could read",
                "Take it out, and give it as the agent's key or in a header. Or pass the URL's "
                "variable with --env NAME, to let the run see it. Nothing was run.",
            )
