"""The part that decides what the command sees: files and environment."""

import contextlib
from pathlib import Path

from firsthand import text
from firsthand.agents.state import read
from firsthand.errors import FirsthandError
from firsthand.home.git.inside import GitInside
from firsthand.isolation import environment, persistent, visibility
from firsthand.isolation.paths import clear_way, within
from firsthand.recorder.recording import Part, Recording

UNISOLATED = (
    "The command ran without a sandbox, with your rights. It could reach the store, the keys and "
    "the recorder, so this evidence is only as good as the command was honest; UDP did not pass "
    "the gateway."
)


class Confinement(Part):
    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        self._held = contextlib.ExitStack()
        self._git: GitInside | None = None

    def prepare(self) -> None:
        recording = self.recording
        plan, profile, options = recording.plan, recording.profile, recording.options
        if recording.isolated:
            plan.env |= environment.passed(recording.environ, profile.passes)
            if options.sandbox:
                self._held.enter_context(
                    persistent.named(plan, recording.store.path, options.sandbox)
                )
            self._show_files()
        else:
            plan.env |= recording.environ
        plan.env |= profile.set_env | {"HOME": plan.home.path, "PWD": plan.workspace.path}
        plan.env |= environment.asked(recording.environ, options.env)
        for name in profile.keys:
            plan.env.pop(name, None)

    def start(self) -> None:
        if not self.recording.isolated:
            self.recording.note("isolation", UNISOLATED)
        for words in self._git.notes if self._git else ():
            self.recording.note("git", text.from_os(words))
            self.recording.say(text.from_os(words))

    def step(self, number: int) -> None:
        if self._git:
            self._git.cover_new_worktrees()

    def summary(self) -> list[str]:
        return [] if self.recording.isolated else [UNISOLATED]

    def close(self) -> None:
        self._held.close()

    def _show_files(self) -> None:
        plan, options = self.recording.plan, self.recording.options
        if within(plan.workspace.path, plan.hidden[0]):
            raise FirsthandError(
                "the workspace is inside firsthand's store, which a run may never see",
                "Start from another folder, or move the store with FIRSTHAND_HOME.",
            )
        plan.spare = str(self.recording.scratch / "spare")
        visibility.add_system(plan, options.rootfs)
        self._git = git = GitInside(plan, self.recording.environ)
        git.show_repository(writable=not options.review)
        for request in options.mounts:
            visibility.add_mount(plan, request)
        visibility.add_toolchains(plan, self.recording.environ)
        git.complete(options.ssh_agent)
        files = dict(git.home_files)
        if options.ssh_agent:
            visibility.add_ssh_agent(plan, self.recording.environ)
            files[".ssh/known_hosts"] = read(Path(plan.home.path, ".ssh/known_hosts"))
        for name, content in files.items():
            path = clear_way(plan.home.source, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        persistent.add_caches(plan, self.recording.store.path)
