"""The recorder's end of the eBPF sensor, for a run that firsthand starts."""

from typing import TYPE_CHECKING

from firsthand.errors import FirsthandError
from firsthand.sensors.channel import Channel
from firsthand.sensors.ebpf import cgroups, programs
from firsthand.sensors.ebpf.libbpf import OTHERWISE
from firsthand.sensors.protocols import Enforcer

if TYPE_CHECKING:
    from firsthand.sensors.ebpf.lsm import KernelEnforcer

NOT_PAUSED = (
    "The eBPF sensor does not pause a process while it reads a syscall's arguments. A second "
    "thread could have changed them meanwhile, so the record of a file's creation, renaming or "
    "removal, of a failed open or of output may be wrong. `--sensor supervisor` rules that out "
    "for changes to files' names."
)
UNGUARDED = (
    "This kernel is older than Linux 6.7, so under the eBPF sensor a second thread could have "
    "reached a Unix socket that was bound outside the run."
)


class Ebpf:
    """The supervisor's program collects what the kernel's programs see, and traces nothing."""

    name = "ebpf"
    held = None

    def __init__(self, rules: bytes | None, isolated: bool, must_guard: bool = False) -> None:
        """`must_guard` refuses a kernel that can't keep the run from Unix sockets outside."""
        if rules is not None:
            _check_enforceable(rules)
        self.channel = Channel(self.name)
        self.sync = self.channel.sync
        self._kernel: KernelEnforcer | None = None
        self._cgroups: list[cgroups.Cgroup] = []  # the last is the run's
        self._programs, self._on_cgroup = programs.for_run()
        self._is_loaded = True
        guarded = programs.GUARDING.keys() <= set(self._on_cgroup)
        self.caveats = [NOT_PAUSED] if guarded or not isolated else [NOT_PAUSED, UNGUARDED]
        try:
            if must_guard and not guarded:
                raise FirsthandError("this kernel is older than Linux 6.7", OTHERWISE)
            self._attach(rules)
        except FirsthandError:
            self.close()
            raise
        self.enforcer: Enforcer = self._kernel or self.channel

    def descriptors(self) -> dict[str, int]:
        given = programs.descriptors(self._programs) | {"cgroup": self._cgroups[-1].fd}
        return given | (self._kernel.descriptors() if self._kernel else {})

    def follow(self, first: int) -> None:
        self._first = first
        if self._kernel:
            self._kernel.root = f"/proc/{first}/root"

    def enter(self) -> None:
        self._enclose()
        if self._kernel:
            self._kernel.enter()

    def close(self) -> None:
        if self._is_loaded:
            self._is_loaded = False
            if self._kernel:
                self._kernel.close()
            self._programs.close()
        while self._cgroups:
            self._cgroups.pop().remove()

    def _attach(self, rules: bytes | None) -> None:
        self._aim(cgroups.of("self"))
        for name in programs.TRACING:
            self._programs.attach(name)
        if rules is not None:
            from firsthand.sensors.ebpf import lsm

            self._kernel = lsm.KernelEnforcer(rules, self._programs, self.channel)
            self.caveats.append(self._kernel.caveat)

    def _aim(self, parent: str) -> None:
        self._cgroups.append(cgroup := cgroups.Cgroup(parent))
        programs.aim(self._programs, cgroup.fd)
        for name in self._on_cgroup:
            self._programs.attach_cgroup(name, cgroup.fd)

    def _enclose(self) -> None:
        """Under a wrapper the command was born in our cgroup, but a limit may have moved it."""
        try:
            with open(f"/proc/{self._first}/task/{self._first}/children") as children:
                command = int(children.read())
            where = cgroups.of(command)
            if where not in (self._cgroups[-1].path, self._cgroups[-1].parent):
                self._aim(where)
                self.channel.move(self._cgroups[-1].path)
            if where != self._cgroups[-1].path:
                self._cgroups[-1].take(command)
        except (OSError, ValueError) as error:
            if not self.channel.killed:
                raise FirsthandError(
                    f"can't put the command in the eBPF sensor's cgroup: {error}", OTHERWISE
                ) from error


def _check_enforceable(rules: bytes) -> None:
    from firsthand.sensors.ebpf import lsm

    if why := lsm.obstacle(rules):
        programs.drop_ahead()
        raise FirsthandError(
            f"the eBPF sensor can't enforce this policy's rules: {why}",
            "Use `--sensor supervisor`, which `auto` takes here. Nothing was run.",
        )
