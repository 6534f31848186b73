"""The process of an outcome's check: a run of a command on a copy of a fork's final files.

The copy stands at the workspace's own path, or an editable install or a virtual environment in
it would lead elsewhere. No policy applies: one among these files may be the agent's work.
"""

import os
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from firsthand import text
from firsthand.isolation.plan import Plan
from firsthand.ledger import Store
from firsthand.model.options import Options
from firsthand.model.spec import Parent
from firsthand.recorder.inheritance import Inheritance
from firsthand.recorder.part import Part
from firsthand.recorder.record import new_recording
from firsthand.recorder.resolve import resolve, user_home
from firsthand.recorder.spawn import serve
from firsthand.recorder.wiring import Setup, wire
from firsthand.snapshots import History
from firsthand.snapshots.restore import restore_to


class _NoTrace(Part):
    """A fork's code must not change the user's repository, or the package caches of later runs."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def prepare(self) -> None:
        plan = self._plan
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
            image=start.image,
            mounts=[
                text.to_os(each.path)
                for each in start.visible
                if each.reason == "mount" and not each.path.startswith(f"{start.workspace}/")
            ],
        )
        spec = resolve(options, None, Parent(start.run, options.workspace, user_home(os.environ)))
        with new_recording() as recording:
            setup, history = Setup.of(spec, None, recording), History(fork)
            copy = Path(setup.plan.workspace.source)
            restore_to(history, history.latest.step, start.workspace, copy)
            inherited = Inheritance(after=_NoTrace(setup.plan))
            return recording.run(*wire(setup, recording, inherited)).run


if __name__ == "__main__":
    serve(_check)
