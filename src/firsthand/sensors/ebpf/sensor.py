"""The recorder's end of the eBPF sensor, for a run that firsthand starts."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from firsthand.errors import FirsthandError
from firsthand.model.events import Event
from firsthand.sensors.base import Launch
from firsthand.sensors.ebpf import cgroups, programs
from firsthand.sensors.ebpf.libbpf import OTHERWISE, Object
from firsthand.sensors.supervisor import Supervisor

if TYPE_CHECKING:
    from firsthand.sensors.ebpf.lsm import Enforcer

_MOVE = 5  # a request of supervisor.c's

UNHELD = (
    "The eBPF sensor holds no task while it reads a syscall's arguments, so a second thread could "
    "have made the record of a changed name, a failed open or output wrong. `--sensor supervisor` "
    "holds tasks for changes of names."
)
UNGUARDED = (
    "This kernel is older than Linux 6.7, so under the eBPF sensor a second thread could have "
    "reached a Unix socket that was bound outside the run."
)


class Ebpf(Supervisor):
    """The collector speaks the supervisor's protocol, and is the same program."""

    name = "ebpf"

    def __init__(self, *, optional: bool = False) -> None:
        """If it is `optional`, the supervisor takes its place wherever it would do less."""
        super().__init__()
        self._optional = optional
        self._programs: Object | None = None
        self._enforcer: Enforcer | None = None
        self._on_cgroup: list[str] = []
        self._cgroups: list[cgroups.Cgroup] = []  # the last is the run's
        self._refusal: FirsthandError | None = None
        self._killed = False
        # The kernel verifies the programs while the rest of the run is prepared.
        self._loading = threading.Thread(target=self._load, name="ebpf", daemon=True)
        self._loading.start()

    def enforce(self, tables: bytes) -> None:
        from firsthand.sensors.ebpf import lsm

        if why := lsm.obstacle(tables):
            if not self._optional:
                raise FirsthandError(
                    f"the eBPF sensor can't enforce this policy's rules: {why}",
                    "Use `--sensor supervisor`, which `auto` takes here. Nothing was run.",
                )
            self.name = Supervisor.name
        super().enforce(tables)

    def launch(
        self, launch: Launch, emit: Callable[[list[Event]], None], stopped: Callable[[], None]
    ) -> int:
        self._loading.join()
        guarded = programs.GUARDING.keys() <= set(self._on_cgroup)
        try:
            if self._optional and not guarded:
                self.name = Supervisor.name
            if self.name == Ebpf.name:
                self._stand_by()
        except FirsthandError:
            if not self._optional:
                self._unload()
                raise
            self.name = Supervisor.name
        if self.name != Ebpf.name:
            self._unload()
        else:
            self.caveats = [UNHELD] if guarded or not launch.wrapper else [UNHELD, UNGUARDED]
        self._first = super().launch(launch, emit, stopped)
        if self._enforcer:
            self._enforcer.root = f"/proc/{self._first}/root"
            self.caveats = [*self.caveats, self._enforcer.caveat]
        return self._first

    def tell(self, message: bytes) -> bytes:
        reply = self._enforcer.tell(message) if self._enforcer else None
        return super().tell(message) if reply is None else reply

    def release(self, gateway_port: int, loopback_ports: Sequence[int] = ()) -> None:
        if self._programs:
            self._enclose(self._programs)
        if self._enforcer:
            self._enforcer.enter()
        super().release(gateway_port, loopback_ports)

    def _load(self) -> None:
        try:
            self._programs, self._on_cgroup = programs.for_run()
        except FirsthandError as error:
            self._refusal = error

    def _stand_by(self) -> None:
        if not self._programs:
            raise self._refusal or FirsthandError("the eBPF programs did not load", OTHERWISE)
        self._aim(self._programs, cgroups.of("self"))
        for name in programs.TRACING:
            self._programs.attach(name)
        if self._tables is not None:
            from firsthand.sensors.ebpf import lsm

            self._enforcer = lsm.Enforcer(self._tables, self._programs)

    def _aim(self, loaded: Object, parent: str) -> None:
        self._cgroups.append(cgroup := cgroups.Cgroup(parent))
        programs.aim(loaded, cgroup.fd)
        for name in self._on_cgroup:
            loaded.attach_cgroup(name, cgroup.fd)

    def _enclose(self, loaded: Object) -> None:
        """Under a wrapper the command was born in our cgroup, but a limit may have moved it."""
        try:
            with open(f"/proc/{self._first}/task/{self._first}/children") as children:
                command = int(children.read())
            where = cgroups.of(command)
            if where not in (self._cgroups[-1].path, self._cgroups[-1].parent):
                self._aim(loaded, where)
                self._request(_MOVE, 0, os.fsencode(self._cgroups[-1].path))
            if where != self._cgroups[-1].path:
                self._cgroups[-1].take(command)
        except (OSError, ValueError) as error:
            if not self._killed:
                raise FirsthandError(
                    f"can't put the command in the eBPF sensor's cgroup: {error}", OTHERWISE
                ) from error

    def kill(self) -> None:
        self._killed = True
        super().kill()

    def _start(self, launch: Launch, channels: dict[str, int]) -> None:
        if self._programs:
            channels |= programs.descriptors(self._programs) | {"cgroup": self._cgroups[-1].fd}
        if self._enforcer:
            channels |= self._enforcer.descriptors()
        super()._start(launch, channels)

    def _close(self) -> None:
        super()._close()
        self._unload()

    def _unload(self) -> None:
        if self._enforcer:
            self._enforcer.close()
        if self._programs:
            self._programs.close()
        self._programs = self._enforcer = None
        while self._cgroups:
            self._cgroups.pop().remove()
