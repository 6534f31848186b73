"""A run whose processes are on the host's own kernel, with or without namespaces around them."""

import contextlib
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from firsthand import syscalls
from firsthand.isolation.doorway import Doorway
from firsthand.isolation.remask import Remask
from firsthand.sensors import programs
from firsthand.sensors.protocols import Emit, HostSensor, Launch, Outcome

if TYPE_CHECKING:
    from firsthand.isolation import guests

_STOPPING_SECONDS = 5


class HostSandbox:
    restored = False
    dial = None
    remask: Remask | None = None

    def __init__(
        self, sensor: HostSensor, launch: Launch, emit: Emit, stopped: Callable[[], None]
    ) -> None:
        """The supervisor's program runs the wrapper, since it must be above all that it traces."""
        self.sensor, self.enforcer, self._channel = sensor, sensor.enforcer, sensor.channel
        self.signal, self.kill = self._channel.signal, self._channel.kill
        self._doorway: Doorway | None = None
        self._frozen: list[int] | None = None  # pidfds, each parent before its children
        self._guests: set[tuple[int, bytes]] = set()
        self._has_own_terminals = bool(launch.wrapper)
        self._changing = threading.Lock()
        self.described: dict[str, str] = {}

        def suspended() -> None:
            if self._frozen is None:
                stopped()

        try:
            self.pid = self._channel.spawn(
                launch, emit, suspended, sensor.descriptors(), **sensor.switches
            )
        except BaseException:
            sensor.close()
            raise
        self.root = f"/proc/{self.pid}/root"
        sensor.follow(self.pid, launch.limited)

    def open_doorway(self) -> None:
        """For a wrapper that has made a network namespace."""
        self._doorway = Doorway(str(programs.find("doorway")), self.pid)

    def inside_socket(self, family: int, kind: int) -> socket.socket:
        return self._doorway.open(family, kind) if self._doorway else socket.socket(family, kind)

    def hits(self) -> dict[str, int]:
        return {}

    def processes(self) -> list[int]:
        return [self.pid, *_children(self.pid)]

    def release(self, gateway_port: int, loopback_ports: Sequence[int] = ()) -> None:
        if self.remask:
            self.remask.await_watching()
        self.sensor.enter()
        self._channel.release(gateway_port, loopback_ports)

    def enter(self, streams: "guests.Streams") -> "guests.Ends":
        from firsthand.isolation import guests

        # One of the sandbox's own has a name inside.
        ptmx = f"{self.root}/dev/pts/ptmx" if self._has_own_terminals else "/dev/ptmx"
        ends, theirs = guests.make(streams, ptmx)
        with self._changing:  # or a freeze would stop it before it is known
            self._channel.enter(theirs)
            self._guests.add(_identity(ends.await_guest()))
        return ends

    def resize(self) -> None:
        """The command has the terminal itself."""

    def freeze(self) -> None:
        with self._changing:
            self._frozen = []
            self._frozen.extend(_stop_all(self.pid, self._guests))

    def thaw(self) -> None:
        # Children first, so that no shell finds a job of its own stopped.
        with self._changing:
            for process in reversed(self._frozen or ()):
                with contextlib.suppress(OSError):
                    syscalls.pidfd_send_signal(process, signal.SIGCONT)
                os.close(process)
            self._frozen = None

    def wait(self) -> Outcome:
        try:
            return self._channel.wait()
        finally:
            self.sensor.close()

    def close(self) -> None:
        if self._doorway:
            self._doorway.close()
        self.kill()
        if self.remask:
            self.remask.close()


def _stop_all(top: int, spared: set[tuple[int, bytes]]) -> Iterator[int]:
    """Stops what descends from the sandbox's first process, and yields a pidfd for each.

    A stopped process makes no children, but one may have been adopted meanwhile: so it looks again.
    """
    seen: set[int] = set()
    deadline = time.monotonic() + _STOPPING_SECONDS
    while fresh := [
        pid
        for each in (top, *seen)
        for pid in _children(each)
        if pid not in seen and not (each == top and _identity(pid) in spared)
    ]:
        for pid in fresh:
            seen.add(pid)
            with contextlib.suppress(OSError):
                if _state(pid) == "T" or _is_launcher(pid):
                    continue
                process = syscalls.pidfd_open(pid)
                yield process
                syscalls.pidfd_send_signal(process, signal.SIGSTOP)
                while _state(pid) not in "tTZ" and time.monotonic() < deadline:
                    time.sleep(0.001)


def _children(pid: int) -> list[int]:
    found: list[int] = []
    with contextlib.suppress(OSError):
        for task in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                found += map(int, Path(f"/proc/{pid}/task/{task}/children").read_text().split())
    return found


def _identity(pid: int) -> tuple[int, bytes]:
    """With the time of its start, since a pid is used again."""
    with contextlib.suppress(OSError):
        return pid, Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()[19]
    return pid, b""


def _state(pid: int) -> str:
    return chr(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][0])


def _is_launcher(pid: int) -> bool:
    """Process 1 inside is firsthand's own."""
    status = Path(f"/proc/{pid}/status").read_bytes()
    return any(line.startswith(b"NSpid:") and line.endswith(b"\t1") for line in status.split(b"\n"))
