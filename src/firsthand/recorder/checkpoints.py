"""The part that saves a sandbox's memory at each step, while the model thinks."""

import contextlib
import os
import queue
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

import msgspec

from firsthand import text
from firsthand.agents import Profile
from firsthand.dialects import ModelRequest
from firsthand.errors import FirsthandError
from firsthand.gateway.config import Remembered, Suspended
from firsthand.isolation.protocols import Checkpointer, Saved
from firsthand.model.events.fork import Checkpoint
from firsthand.model.events.model import Prompt
from firsthand.model.spec import RunSpec
from firsthand.quantities import count, format_size, parse_size
from firsthand.recorder.command import Command
from firsthand.recorder.gateway_memory import GatewayMemory
from firsthand.recorder.interceptor import Interceptor
from firsthand.recorder.part import Part
from firsthand.recorder.recording import Recording
from firsthand.recorder.steps import Steps

BUDGET = 2 << 30  # for one run's images, unless --checkpoint-budget says otherwise
_LEAST_FREE = 1 << 30
_TRIES, _TRIES_AFTER_A_FAILURE = 6, 2  # what failed every try at one step is likely still there
_BETWEEN_TRIES_SECONDS = 0.05  # times the tries so far
_MOST_UNPACKED = 2  # images that wait to be compressed; then the next step waits


class Memory(msgspec.Struct, kw_only=True):
    """What is stored with an image: all that the recorder knew and the restored agent relies on."""

    box: Saved
    gateway: Remembered
    endpoints: list[str]
    asking: Suspended | None  # the connection on which the agent awaits the model
    build: str = ""


class Checkpoints(Part, Interceptor):
    def __init__(
        self,
        spec: RunSpec,
        recording: Recording,
        profile: Profile,
        command: Command,
        checkpointer: Checkpointer,
        steps: Steps,
        gateway: GatewayMemory,
    ) -> None:
        self._recording, self._profile, self._command = recording, profile, command
        self._checkpointer, self._steps, self._gateway = checkpointer, steps, gateway
        self._every = _interval(spec.checkpoints or "1")
        budget = spec.checkpoint_budget
        self._budget = parse_size(budget) if budget else BUDGET
        self._step = 0
        # Of each step that is due: its connection, and what says that the link is parked.
        self._asked: dict[int, queue.SimpleQueue[tuple[Suspended | None, Future[None]]]] = {}
        self._parked: Future[None] | None = None
        self._packer = ThreadPoolExecutor(1, "firsthand-checkpoint")
        self._packing: list[Future[None]] = []
        self._kept: dict[Path, int] = {}
        self._failed: dict[int, str] = {}
        self._dropped = 0
        self._build = checkpointer.build()
        self._unpacked = 0  # the size of the latest image, as it was saved
        self._ended = False

    def prepare(self) -> None:
        if self._every:
            self._gateway.make_resumable()

    def finish(self) -> None:
        self._ended = True
        self._steps.join()
        self._packer.shutdown()

    def settle(self) -> None:
        """Returns when each checkpoint that was taken is stored, and can be forked."""
        wait(list(self._packing))

    def summary(self) -> list[str]:
        lines = []
        if self._failed:
            step, why = next(iter(self._failed.items()))
            more = f" and {len(self._failed) - 1} more" if len(self._failed) > 1 else ""
            lines.append(
                f"no checkpoint of step {step}{more}, so a fork there has files only: {why}"
            )
        if self._dropped:
            lines.append(
                f"the first {count(self._dropped, 'checkpoint')} did not fit in "
                f"{format_size(self._budget)}; --checkpoint-budget keeps more"
            )
        return lines

    def close(self) -> None:
        self._packer.shutdown(cancel_futures=True)

    async def intercept(self, request: ModelRequest, prompt: Prompt) -> None:
        """The request goes on once no byte of its answer can get into the image."""
        import asyncio

        if prompt.step > self._step:
            self._step = prompt.step
            if self._is_due(prompt.step):
                self._parked = Future()
                asking = self._gateway.suspend(prompt.exchange)
                self._mailbox(prompt.step).put((asking, self._parked))
        if self._parked and not self._parked.done():
            await asyncio.shield(asyncio.wrap_future(self._parked))

    def _is_due(self, step: int) -> bool:
        return bool(self._every) and not step % self._every

    def _mailbox(self, step: int) -> "queue.SimpleQueue[tuple[Suspended | None, Future[None]]]":
        return self._asked.setdefault(step, queue.SimpleQueue())

    @contextlib.contextmanager
    def around_step(self, step: int) -> Iterator[None]:
        """The snapshot is taken within this, so that the files are those that the memory knows."""
        if not self._is_due(step):
            yield
            return
        recording, checkpointer = self._recording, self._checkpointer
        asking, parked = self._mailbox(step).get()
        del self._asked[step]
        event, folder = Checkpoint(step=step), recording.scratch / f"checkpoint-{step}"
        with contextlib.ExitStack() as stack:
            try:
                if len(self._packing) >= _MOST_UNPACKED:
                    self._packing.pop(0).result()
                size = checkpointer.size() or self._unpacked  # once as saved, and once packed
                if shutil.disk_usage(recording.scratch).free < _LEAST_FREE + 2 * size:
                    raise FirsthandError("the disk is nearly full, and the evidence comes first")
                stack.enter_context(checkpointer.resting())
                began = time.monotonic_ns()
                saved = stack.enter_context(
                    checkpointer.parked(asking.caller.local_port if asking else 0)
                )
                memory = Memory(
                    box=saved,
                    build=self._build,
                    gateway=self._gateway.remember(),
                    endpoints=list(self._profile.endpoints),
                    asking=asking if saved.connection else None,
                )
                event.time_ns = time.time_ns()
                parked.set_result(None)
                during = self._take(event, folder)
            except (FirsthandError, OSError) as error:
                stack.close()
                self._fail(event, folder, error)
            finally:
                if not parked.done():
                    parked.set_result(None)
            yield
        if not event.error:
            event.held_ns = time.monotonic_ns() - began
            self._packing.append(self._packer.submit(self._store, event, folder, memory, during))

    def _take(self, event: Checkpoint, folder: Path) -> tuple[int, int]:
        """Leaves the sandbox frozen. A task that has just woken may not be at rest yet."""
        sandbox = self._command.sandbox
        tries = _TRIES_AFTER_A_FAILURE if event.step - self._every in self._failed else _TRIES
        while True:
            event.tries += 1
            try:
                sandbox.freeze()
                began = time.time_ns()
                self._checkpointer.save(folder)
                self._unpacked = sum(path.stat().st_size for path in folder.iterdir())
                return began, time.time_ns()
            except FirsthandError:
                if event.tries == tries or self._ended:
                    raise
            sandbox.thaw()
            shutil.rmtree(folder, ignore_errors=True)
            time.sleep(_BETWEEN_TRIES_SECONDS * event.tries)

    def _store(
        self, event: Checkpoint, folder: Path, memory: Memory, during: tuple[int, int]
    ) -> None:
        recording = self._recording
        draft, path = folder.with_suffix(".zst"), recording.store.image(recording.id, event.step)
        try:
            digest = self._checkpointer.pack(folder, msgspec.msgpack.encode(memory), during, draft)
            if (size := draft.stat().st_size) > self._budget:
                raise FirsthandError(f"it takes {format_size(size)}, over --checkpoint-budget")
            while sum(self._kept.values()) + size > self._budget:
                oldest = next(iter(self._kept))
                oldest.unlink(missing_ok=True)
                del self._kept[oldest]
                self._dropped += 1
            os.rename(draft, path)
        except (FirsthandError, OSError) as error:
            draft.unlink(missing_ok=True)
            return self._fail(event, folder, error)
        shutil.rmtree(folder, ignore_errors=True)
        event.sha256, event.size = digest, self._kept.setdefault(path, size)
        recording.ledger.append(event)
        return recording.ledger.flush()

    def _fail(self, event: Checkpoint, folder: Path, error: FirsthandError | OSError) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        why = error.cause if isinstance(error, FirsthandError) else error.strerror or "it failed"
        event.error = "the run was ending" if self._ended else text.from_os(why)
        if not (self._ended or self._recording.failure):
            self._failed[event.step] = event.error
        self._recording.ledger.append(event)


def _interval(typed: str) -> int:
    if typed == "off":
        return 0
    if not (typed.isascii() and typed.isdigit() and len(typed) < 10 and int(typed)):
        raise FirsthandError(
            f"--checkpoints takes a number of steps or `off`, and not {typed[:40]!r}",
            "With 5, steps 5, 10 and so on have a checkpoint. Nothing was run.",
        )
    return int(typed)
