"""The process of an outcome's check: a run of a command on a copy of a fork's final files.

The copy stands at the workspace's own path, or an editable install or a virtual environment in
it would lead elsewhere. No policy applies: one among these files may be the agent's work.
"""

from functools import partial
from typing import Any

from msgspec.structs import replace

from firsthand import text
from firsthand.isolation.plan import Bind
from firsthand.ledger import Reader, Store
from firsthand.model.options import Options
from firsthand.recorder.parts import PARTS
from firsthand.recorder.policy import Policy
from firsthand.recorder.record import record
from firsthand.recorder.recording import Part, Recording
from firsthand.recorder.spawn import serve
from firsthand.snapshots import History
from firsthand.snapshots.restore import restore_to


class _FinalFiles(Part):
    """Comes first, so that no other part ever sees the user's workspace."""

    def __init__(self, fork: Reader, recording: Recording) -> None:
        super().__init__(recording)
        history, copy = History(fork), recording.scratch / "workspace"
        restore_to(history, history.latest.step, fork.start.workspace, copy)
        recording.options.workspace = workspace = text.to_os(fork.start.workspace)
        recording.plan.workspace = Bind(str(copy), workspace, True, "workspace")


class _NoTrace(Part):
    """A fork's code must not change the user's repository, or the package caches of later runs."""

    def prepare(self) -> None:
        plan = self.recording.plan
        plan.binds[:] = [
            replace(bind, writable=False) if bind.reason == "git" else bind
            for bind in plan.binds
            if bind.reason != "cache"
        ]


def _check(message: dict[str, Any]) -> str:
    with Store.default().open_id(message["fork"]) as fork:
        start = fork.start
        options = Options(
            command=["sh", "-c", message["command"]],
            workspace=text.to_os(start.workspace),
            name=message["name"],
            timeout=message["timeout"],
            any_workspace=bool(start.options.get("any_workspace")),
            rootfs=str(start.options.get("rootfs", "")),
            mounts=[
                text.to_os(each.path)
                for each in start.visible
                if each.reason == "mount" and not each.path.startswith(f"{start.workspace}/")
            ],
        )
        usual = [part for part in PARTS if part is not Policy]
        parts = [partial(_FinalFiles, fork), *usual, _NoTrace]
        return record(options, parts=parts, parent=start.run).run


if __name__ == "__main__":
    serve(_check)
