"""Follows the files that a run puts in folders which exist only in memory, such as /var/tmp."""

import os

from firsthand import regex, text
from firsthand.isolation import layout, parent_folders
from firsthand.isolation.plan import Plan
from firsthand.model.events.kernel import Link, Open, Rename, Unlink
from firsthand.model.paths import within

FOLDERS = tuple(f"{folder}/" for folder in parent_folders.IN_MEMORY)
_MOST_FOLLOWED, _MOST_NAMED = 1000, 5
# What programs keep there of their own accord.
_LITTER = regex.lazy(
    r"(?:\.|sem\.|psm_|etilqs_|pym[p-]|torch_|tmp|PostgreSQL\.|firsthand/|user/|lock/)"
    r"|(?:docker|containerd|containers|runc|mount)/"
    r"|.*\.(?:pid|lock|sock|tmp)$"
)


class InMemory:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._files: dict[str, None] = {}

    def follow(self, event: Open | Link | Rename | Unlink) -> str:
        """The folder in memory, if this act puts a file in one."""
        if event.errno or event.denied or event.unresolved:
            return ""
        if type(event) is Unlink:
            self._files.pop(event.path, None)
            return ""
        paths = [event.path]
        if type(event) is Rename:
            moved = [path for path in self._files if within(path, event.path)]
            for path in moved:
                del self._files[path]
            paths = [event.to + path[len(event.path) :] for path in moved] or [event.to]
        return max(map(self._add, paths))

    def lines(self) -> list[str]:
        names = list(self._files)
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED:] = ["and more"]
        line = (
            f"gone with the run, since the folder was only in memory: {', '.join(names)}; "
            "`firsthand undo` brings back a file that was moved there from the workspace"
        )
        return [text.printable(line)] if names else []

    def _add(self, path: str) -> str:
        folder = next((each for each in FOLDERS if path.startswith(each)), "")
        if not folder or _LITTER.match(path[len(folder) :]):
            return ""
        if layout.bind_at(self._plan, text.to_os(path)):
            return ""
        if len(self._files) < _MOST_FOLLOWED:
            self._files[path] = None
        return os.path.dirname(folder)
