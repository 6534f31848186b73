"""Two witnesses under gVisor: the supervisor inside it, and its own trace points from outside."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator

from firsthand.errors import FirsthandError
from firsthand.isolation.gvisor.container import Container
from firsthand.isolation.gvisor.witness import Witness
from firsthand.isolation.relay.relayed import held_in
from firsthand.model.events import Event
from firsthand.sensors.channel import Channel
from firsthand.sensors.protocols import Emit, Held, Outcome


class GvisorSensor:
    name = "supervisor"
    caveats = ()

    def __init__(self, container: Container, emit: Emit) -> None:
        """Before the container starts."""
        # A restored supervisor may still answer what the run before this one asked.
        ticket = int.from_bytes(os.urandom(3)) << 6
        self.channel = Channel(self.name, first_ticket=ticket, complaint=container.said)
        self.witness = Witness(container.folder)
        container.flags.append(self.witness.flag)
        self._container, self._emit = container, emit
        self._listener: threading.Thread | None = None
        self._emitting = threading.Lock()
        self._held = b""

    def emit(self, events: list[Event]) -> None:
        """The two witnesses take turns."""
        with self._emitting:
            self._emit(events)

    def listen(self) -> None:
        self._listener = threading.Thread(target=self._listen, name="witness", daemon=True)
        self._listener.start()

    def sync(self) -> None:
        ours = (self.channel.reader, self._listener)
        if not self._container.frozen and threading.current_thread() not in ours:
            self._held = self.channel.synced()

    @contextlib.contextmanager
    def resting(self) -> Iterator[None]:
        self.channel.rest(True)
        try:
            self.sync()
            yield
        finally:
            self.channel.rest(False)

    def held(self) -> Held:
        """As of the last sync, since a frozen sandbox can't be asked anew."""
        return held_in(self._held)

    def wait(self) -> Outcome:
        channel = self.channel
        channel.await_reader()
        if self._listener:
            self._listener.join()
        self.witness.close()
        if channel.killed and not channel.outcome:  # the supervisor had no time to say so
            channel.outcome = Outcome(128 + signal.SIGKILL, signal.SIGKILL)
        return channel.wait()

    def _listen(self) -> None:
        channel = self.channel
        try:
            self.witness.hear(self.emit)
        except BaseException as error:  # nothing may run unrecorded
            channel.failure = channel.failure or error
            self._container.kill()
            return
        # gVisor hangs up when the sandbox ends, too. Then no supervisor is there to answer.
        if channel.synced():
            channel.failure = channel.failure or FirsthandError(
                "gVisor stopped sending its trace points, and the command was killed",
                "firsthand checks its record against them, so don't delete runsc's trace session.",
            )
            channel.kill()
