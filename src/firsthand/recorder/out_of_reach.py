"""The part that explains a path which looks like the user's own inside, and is not."""

import errno
import os
import shlex
from collections.abc import Iterable

from firsthand import isolation, text
from firsthand.isolation import layout, parent_folders
from firsthand.isolation.plan import Plan
from firsthand.model.events import Event
from firsthand.model.events.kernel import Exec, Exit, Link, Mkdir, Open, Rename, Unlink
from firsthand.model.events.reads import Reads
from firsthand.model.paths import within, within_any
from firsthand.model.spec import RunSpec
from firsthand.recorder import in_memory
from firsthand.recorder.feedback import Explanations
from firsthand.recorder.hints import MOST_HINTS
from firsthand.recorder.missing import credentials, for_model
from firsthand.recorder.part import Part

_OF_THE_SANDBOX = (*parent_folders.IN_MEMORY, "/proc", "/dev", "/newroot", "/oldroot")
_SEALED = (
    "{path} is outside the workspace. The sandbox refuses to write there, since the user's disk "
    "would never get it. Use a place in {workspace}, or ask the user for `--mount {folder}:rw`."
)
_PRIVATE = (
    "{path} is not on the user's disk. It is in a folder of the sandbox's own, which {fate}. "
    "Put what the user is to keep in {workspace}."
)
_WITHHELD = (
    "{path} is outside the workspace and not in git, so the sandbox withholds it: it may hold "
    "secrets. If the task needs it, ask the user for `--mount {path}`."
)
_NEAR_PROGRAMS = (
    "{path} is withheld by the sandbox, which shows the user's programs but not the private files "
    "and tokens near them. If the task needs it, ask the user for `--mount {path}`."
)
_UNLISTED = (
    "git does not list or commit these untracked paths outside the workspace, which the sandbox "
    "withholds as they may hold secrets: {paths}. Tell the user if they belong in a commit."
)
_IN_MEMORY = (
    "{folder} is not on the user's disk. It is in the sandbox's memory, and all in it is lost when "
    "the run ends, so it is no place for a backup. Put what the user is to keep in {workspace}."
)
_LISTS_FILES = frozenset({"status", "add", "commit", "stash", "ls-files"})


class OutOfReach(Part):
    def __init__(self, spec: RunSpec, plan: Plan, explanations: Explanations) -> None:
        self._spec, self._plan = spec, plan
        self._explanations = explanations
        self._commands: dict[int, list[str]] = {}  # by pid
        self._hints: dict[str, None] = {}
        self._sealed: list[str] = []
        self._withheld: set[str] = set()
        self._withheld_folders: tuple[str, ...] = ()
        self._workspace = ""  # with a slash at its end
        self._private: set[str] = set()
        self._in_memory = in_memory.InMemory(plan)

    def start(self) -> None:
        plan = self._plan
        if self._spec.isolated:
            self._workspace = text.from_os(plan.workspace.path).rstrip("/") + "/"
            self._sealed = parent_folders.to_seal(plan)
            trees = [bind.path for bind in plan.binds if bind.reason == "git"]
            near = plan.unneeded | plan.with_token
            withheld = [path for path in plan.withheld if path in near or within_any(path, trees)]
            self._withheld = set(map(text.from_os, withheld))
            self._withheld_folders = tuple(
                f"{text.from_os(p)}/" for p in withheld if os.path.isdir(p)
            )
            self._private = {text.from_os(bind.path) for bind in (plan.home, plan.tmp)}

    def wanted(self, reads: Reads) -> list[Open]:
        if not (withheld := self._withheld):
            return []
        return [each for each in reads.opens if each.errno or each.path in withheld]

    def observe(self, events: Iterable[Event]) -> None:
        for event in events if self._workspace else ():
            if type(event) is Open:
                if event.path.startswith(self._workspace):
                    continue
                if event.path in self._withheld or (
                    event.errno and event.path.startswith(self._withheld_folders)
                ):
                    self._wanted(event, text.to_os(event.path))
                elif event.access == "write" and (event.created or event.errno):
                    self._made(event, event.path)
            elif type(event) is Mkdir or type(event) is Link:
                self._made(event, event.path)
            elif type(event) is Rename:
                self._made(event, event.to)
            elif type(event) is Exec and not event.errno:
                self._commands[event.pid] = event.argv
                if self._plan.unlisted and event.exe.endswith("/git"):
                    self._ran_git(event)
            elif type(event) is Unlink and event.path.startswith(in_memory.FOLDERS):
                self._in_memory.follow(event)
            elif type(event) is Exit:
                self._commands.pop(event.pid, None)

    def summary(self) -> list[str]:
        return [*self._hints, *self._in_memory.lines()]

    def _made(self, event: Open | Mkdir | Link | Rename, path: str) -> None:
        is_near = path.startswith(in_memory.FOLDERS) or event.path.startswith(in_memory.FOLDERS)
        if is_near and not isinstance(event, Mkdir) and (folder := self._in_memory.follow(event)):
            workspace = self._plan.workspace.path
            self._tell(event, _IN_MEMORY.format(folder=folder, workspace=workspace), path)
        if path.startswith(self._workspace) or event.denied or event.unresolved:
            return
        if event.errno not in (0, errno.EEXIST):
            if event.errno == errno.EROFS or not isolation.KINDS[self._spec.isolation].has_root:
                self._refused(event, text.to_os(path))
        elif not event.errno and path.rpartition("/")[0] in self._private:
            self._kept_inside(event, text.to_os(path))

    def _refused(self, event: Event, path: str) -> None:
        plan = self._plan
        if layout.shows(plan, path) or not os.path.isabs(path) or "/__pycache__" in path:
            return
        private = layout.bind_at(plan, path)
        around = (*self._sealed, *_OF_THE_SANDBOX, private.path if private else "/")
        nearest = max((each for each in around if within(path, each)), key=len)
        if nearest != "/" and nearest not in self._sealed:
            return
        is_file = type(event) is not Mkdir and not os.path.isdir(path)
        folder = os.path.dirname(path) if is_file else path
        quoted = shlex.quote(folder)
        if within(plan.workspace.path, folder):  # that would open every project beside this one
            quoted = "FOLDER"
        self._tell(event, _SEALED.format(path=path, workspace=plan.workspace.path, folder=quoted))
        if within(path, os.path.dirname(plan.workspace.path)):
            self._hint(
                f"{path} is outside the workspace, so writing it was refused; "
                f"to allow a folder that exists: --mount {quoted}:rw"
            )

    def _kept_inside(self, event: Open | Mkdir | Link | Rename, path: str) -> None:
        """Programs make what they like in HOME and /tmp. What the command spelled out is different:
        it was meant for the user's HOME, or for a place beside the workspace."""
        plan = self._plan
        folder, name = os.path.split(path)
        spelled = text.from_os(f"/{name}" if folder == plan.home.path else f"../{name}")
        command = self._commands.get(event.pid, ())
        if name.startswith(".") or not any(spelled in word for word in command):
            return
        if not layout.shows(plan, path):
            kept = self._spec.sandbox and folder == plan.home.path
            fate = "only runs in this sandbox see" if kept else "is removed when the run ends"
            self._tell(event, _PRIVATE.format(path=path, fate=fate, workspace=plan.workspace.path))

    def _wanted(self, event: Open, path: str) -> None:
        plan = self._plan
        # What is in a withheld folder has no name inside, and the model is not to learn of it.
        is_seen = event.path in self._withheld
        if row := credentials.at(path, plan.home.path):
            self._tell(event, for_model.credential(path, row, self._spec) * is_seen, event.path)
            return
        if not os.path.isfile(path) or os.path.basename(path) in (".gitignore", ".gitattributes"):
            return
        is_near = path in plan.with_token or within_any(path, plan.unneeded)
        if is_seen:
            words = _NEAR_PROGRAMS if is_near else _WITHHELD
            self._tell(event, words.format(path=path), event.path)
        why = "may be private" if is_near else "is not in git"
        self._hint(f"{path} {why}, so it was withheld; to allow it: --mount {shlex.quote(path)}")

    def _ran_git(self, event: Exec) -> None:
        if _LISTS_FILES.intersection(event.argv):
            paths = self._plan.unlisted
            named = ", ".join(paths[:MOST_HINTS]) + " and more" * (len(paths) > MOST_HINTS)
            self._tell(event, _UNLISTED.format(paths=named), text.from_os(paths[0]))

    def _tell(self, event: Event, words: str, about: str = "") -> None:
        if words:
            self._explanations.tell(event, text.from_os(words), about)

    def _hint(self, line: str) -> None:
        if len(self._hints) < MOST_HINTS:
            self._hints[line] = None
