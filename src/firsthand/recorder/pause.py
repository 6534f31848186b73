"""The part that holds a run between two steps, for the user to look at it and change it."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from firsthand.dialects import ModelRequest
from firsthand.errors import FirsthandError
from firsthand.model.events import fork
from firsthand.model.events.model import Call, Prompt
from firsthand.recorder.alerts import Alerts
from firsthand.recorder.model import Model
from firsthand.recorder.recording import Part, Recording

if TYPE_CHECKING:
    from concurrent.futures import Future

    from firsthand.audit.story.model import Finding

_SEVERITIES = ("info", "low", "medium", "high")
_STOPPING_SECONDS = 5
# On waking, an agent whose time limit has passed hangs up and asks again. The held request waits
# for that, or the model would answer both.
_WAKING_SECONDS = 3


class Pause(Part):
    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        self._changed = threading.Condition()
        self._due = ""  # why the next step is to be held
        self._step = 0  # that is held
        self._release: Future[None] | None = None
        self._stopped: list[int] = []  # pidfds, each parent before its children
        self._pending: list[str] = []  # the results that the model has not seen
        self._seen: set[str] = set()
        self._edits: dict[str, str] = {}
        self._ended = False

    def prepare(self) -> None:
        recording = self.recording
        model = recording.part(Model)
        model.holds.append(self._hold)
        if recording.options.pause_on_calls:
            model.call_guards.append(self._see_call)
        if recording.options.pause_on_finding:
            recording.part(Alerts).subscribe(self._see_finding)
        recording.controls |= {"pause": self._pause, "resume": self._resume}

    def finish(self) -> None:
        with self._changed:
            self._ended = True
            self._let_go()

    def _see_call(self, call: Call) -> None:
        values = call.input.values() if isinstance(call.input, dict) else [call.input]
        texts = [call.tool, *(each for each in values if isinstance(each, str))]
        globs = self.recording.options.pause_on_calls
        if any(fnmatchcase(each, glob) for each in texts for glob in globs):
            self._due = self._due or "call"

    def _see_finding(self, finding: "Finding") -> None:
        least = self.recording.options.pause_on_finding
        if _SEVERITIES.index(finding.severity) >= _SEVERITIES.index(least):
            self._due = self._due or "finding"

    async def _hold(self, request: ModelRequest, prompt: Prompt) -> None:
        import asyncio
        from concurrent.futures import Future

        model = self.recording.part(Model)
        if prompt.conversation == "main" and not prompt.retry:
            reason = "step" if prompt.step in self.recording.options.pause_at else self._due
            if reason and not self._release:
                self._release = Future()
                self._pending = [call for call in request.result_at if call not in self._seen]
                self._edit(request)
                await model.keep(request, prompt)  # so that this step can be forked meanwhile
                await model.step_is_open()
                await asyncio.to_thread(self._freeze, prompt.step, reason)
            self._seen.update(request.result_at)
        if self._release:
            held = time.monotonic()
            await asyncio.shield(asyncio.wrap_future(self._release))
            await asyncio.sleep(min((time.monotonic() - held) / 4, _WAKING_SECONDS))
        self._edit(request)

    def _edit(self, request: ModelRequest) -> None:
        for call, words in self._edits.items():
            request.replace_result(call, words)

    def _freeze(self, step: int, reason: str) -> None:
        recording = self.recording
        with self._changed:
            if self._ended:
                return
            recording.frozen = True
            if recording.box:
                from firsthand.recorder.checkpoints import Checkpoints

                recording.sensor.sync()
                recording.box.freeze()
                recording.part(Checkpoints).settle()
            else:
                self._stopped = list(_stop_all(recording.pid))
            recording.ledger.append(fork.Pause(step=step, reason=reason))
            recording.ledger.flush()
            self._step, self._due = step, ""
            self._changed.notify_all()
        if reason != "asked":  # else the screen would only seem to hang
            go_on = f"`firsthand resume {recording.id}` goes on"
            with contextlib.suppress(OSError):
                os.write(2, f"firsthand: paused before step {step}; {go_on}\r\n".encode())

    def _pause(self, request: dict[str, Any]) -> dict[str, Any]:
        with self._changed:
            if not self._step:
                self._due = self._due or "asked"
            self._changed.wait_for(lambda: self._step or self._ended)
            if self._ended:
                raise FirsthandError(f"run {self.recording.id} ended before its next step")
            return {"step": self._step, "pending": self._pending}

    def _resume(self, request: dict[str, Any]) -> dict[str, Any]:
        with self._changed:
            results = {self._on_wire(id): words for id, words in request.get("results", {}).items()}
            if not (step := self._step):
                raise FirsthandError(
                    f"run {self.recording.id} is not paused", "`firsthand pause` holds it."
                )
            if request.get("step", step) != step:
                raise FirsthandError(
                    f"the run is now paused before step {step}, and not step {request['step']}",
                    "It is still paused. Look at that step, then resume it.",
                )
            for call in results.keys() - set(self._pending):
                raise FirsthandError(
                    f"no result of a call {call} is pending",
                    f"Pending: {', '.join(self._pending) or 'none'}. The run is still paused.",
                )
            self._edits = self._edits | results
            changes = [
                fork.Change("set-result" if words else "drop-result", call, words)
                for call, words in results.items()
            ]
            self.recording.ledger.append(fork.Resume(step=step, changes=changes))
            self._let_go()
        return {"step": step}

    def _on_wire(self, call: str) -> str:
        """The ledger numbers an id that is repeated, and Gemini CLI puts the tool's name first."""
        bare = call.partition("#")[0]
        alike = (each for each in self._pending if bare in (each, each.rpartition("__")[2]))
        return call if call in self._pending else next(alike, call)

    def _let_go(self) -> None:
        if self.recording.box:
            self.recording.box.thaw()
        # Children first, so that no shell finds a job of its own stopped.
        for process in reversed(self._stopped):
            with contextlib.suppress(OSError):
                signal.pidfd_send_signal(process, signal.SIGCONT)
            os.close(process)
        release, self._release, self._stopped, self._step = self._release, None, [], 0
        self.recording.frozen = False
        if release:
            release.set_result(None)
        self._changed.notify_all()


def _stop_all(top: int) -> Iterator[int]:
    """Stops what descends from the sandbox's first process, and yields a pidfd for each.

    A stopped process makes no children, but one may have been adopted meanwhile: so it looks again.
    """
    seen: set[int] = set()
    deadline = time.monotonic() + _STOPPING_SECONDS
    while fresh := [pid for each in (top, *seen) for pid in _children(each) if pid not in seen]:
        for pid in fresh:
            seen.add(pid)
            with contextlib.suppress(OSError):
                if _state(pid) == "T" or _is_launcher(pid):
                    continue
                process = os.pidfd_open(pid)
                yield process
                signal.pidfd_send_signal(process, signal.SIGSTOP)
                while _state(pid) not in "tTZ" and time.monotonic() < deadline:
                    time.sleep(0.001)


def _children(pid: int) -> list[int]:
    found: list[int] = []
    with contextlib.suppress(OSError):
        for task in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                found += map(int, Path(f"/proc/{pid}/task/{task}/children").read_text().split())
    return found


def _state(pid: int) -> str:
    return chr(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][0])


def _is_launcher(pid: int) -> bool:
    """Process 1 inside is firsthand's own."""
    status = Path(f"/proc/{pid}/status").read_bytes()
    return any(line.startswith(b"NSpid:") and line.endswith(b"\t1") for line in status.split(b"\n"))
