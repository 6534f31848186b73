"""Two witnesses under gVisor: the supervisor inside it, and its own trace points from outside."""

import contextlib
import itertools
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

from firsthand import text
from firsthand.errors import FirsthandError
from firsthand.isolation.gvisor import runsc
from firsthand.model.events import Event
from firsthand.sensors.base import Launch, Outcome
from firsthand.sensors.supervisor import Supervisor, request_file
from firsthand.sensors.witness import Witness

_REST = 6  # a request of supervisor.c's


class Gvisor(Supervisor):
    def __init__(self) -> None:
        super().__init__()
        # A restored supervisor may still answer what the run before this one asked.
        self._tickets = itertools.count(int.from_bytes(os.urandom(3)) << 6)
        self._listener: threading.Thread | None = None
        self._emitting = threading.Lock()
        self._killing = False
        self._held = b""

    def launch(
        self, launch: Launch, emit: Callable[[list[Event]], None], stopped: Callable[[], None]
    ) -> int:
        def emit_in_turn(events: list[Event]) -> None:
            with self._emitting:
                emit(events)

        assert launch.box
        self._box, self._emit = launch.box, emit_in_turn
        self._witness = Witness(self._box.folder)
        self._box.flags.append(self._witness.flag)
        try:
            super().launch(launch, emit_in_turn, stopped)
        except BaseException:
            self._witness.close()
            raise
        if not self._witness.arrived():
            self._box.kill()
            raise FirsthandError(
                "this runsc sends no trace points, which are the run's second witness",
                f"{runsc.GET_ONE} Nothing was run.",
            )
        return self._pid

    def release(self, gateway_port: int, loopback_ports: Sequence[int] = ()) -> None:
        if self._box.restored:
            self._request(_REST, False)  # the image was taken within `resting`
        else:
            self._witness.forget()
            super().release(gateway_port, loopback_ports)
        self._listener = threading.Thread(target=self._listen, name="witness", daemon=True)
        self._listener.start()

    def sync(self) -> None:
        ours = (self._reader, self._listener)
        if self._reader and not self._box.frozen and threading.current_thread() not in ours:
            self._held = self._synced()

    @contextlib.contextmanager
    def resting(self) -> Iterator[None]:
        """Syncs, and meanwhile keeps busy tasks where gVisor can save them."""
        self._request(_REST, True)
        try:
            self.sync()
            yield
        finally:
            self._request(_REST, False)

    def held(self) -> tuple[int, list[tuple[str, int, int]]]:
        """When the last sync was, and each file that was then open to write, or mapped shared.

        A file is its path, device and inode. A frozen sandbox can't be asked anew.
        """
        time_ns, *lines = self._held.split(b"\0")[:-1] or [b"0"]
        fields = (line.split(b" ", 2) for line in lines)
        return int(time_ns), [(text.from_bytes(path), int(a), int(b)) for a, b, path in fields]

    def kill(self) -> None:
        self._killing = True
        super().kill()

    def wait(self) -> Outcome:
        self._await_reader()
        if self._listener:
            self._listener.join()
        self._witness.close()
        if self._killing and not self._outcome:  # the supervisor had no time to say so
            self._outcome = Outcome(128 + signal.SIGKILL, signal.SIGKILL)
        return super().wait()

    def _start(self, launch: Launch, channels: dict[str, int]) -> None:
        inside = self._box.descriptors(launch.terminal is not None, self._tables is not None)
        self._process = self._box
        self._pid = self._box.start(
            request_file(launch, inside | {"gvisor": True}),
            self._tables,
            events=channels["events"],
            control=channels["control"],
            errors=self._errors.fileno(),
            stdio=launch.stdio,
            terminal=launch.terminal,
        )

    def _await_ready(self, frames: BinaryIO) -> int:
        return 0 if self._box.restored else super()._await_ready(frames)

    def _said(self) -> str:
        return super()._said() or self._box.said()

    def _listen(self) -> None:
        try:
            self._witness.hear(self._emit)
        except BaseException as error:  # nothing may run unrecorded
            self._failure = self._failure or error
            self._box.kill()
            return
        # gVisor hangs up when the sandbox ends, too. Then no supervisor is there to answer.
        if self._synced():
            self._failure = self._failure or FirsthandError(
                "gVisor stopped sending its trace points, and the command was killed",
                "They are the run's second witness. Leave its trace session alone.",
            )
            self.kill()
