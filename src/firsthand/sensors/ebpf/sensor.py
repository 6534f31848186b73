"""The recorder's end of the eBPF sensor, for a run that firsthand starts."""

import contextlib
import os
from typing import TYPE_CHECKING

from firsthand.errors import FirsthandError
from firsthand.sensors.channel import Channel
from firsthand.sensors.ebpf import helper
from firsthand.sensors.ebpf.installation import OTHERWISE
from firsthand.sensors.ebpf.kernels import HostKernel
from firsthand.sensors.protocols import Enforcer

if TYPE_CHECKING:
    from firsthand.sensors.ebpf.lsm import KernelEnforcer

DEBUGGERS = (
    "Under `--sensor ebpf` a process may debug another, and what it does through that one is "
    "recorded as the other's."
)
UNWITNESSED = (
    "Here the kernel does not show the eBPF sensor which file a syscall reached. A second thread "
    "could have changed a link or a descriptor meanwhile, so the record of an open, or of a "
    "file's creation, renaming or removal, may be wrong. `--sensor supervisor` rules that out for "
    "changes to files' names."
)
UNGUARDED = (
    "This kernel has no BPF hooks on Unix sockets, so under the eBPF sensor a second thread could "
    "have reached one that was bound outside the run."
)


class Ebpf:
    """The supervisor's program collects what the kernel's programs see, and traces nothing."""

    name = "ebpf"
    held = None

    def __init__(self, rules: bytes | None, isolated: bool, strict: bool = False) -> None:
        """A `strict` one refuses debuggers, and a kernel on which a race could beat it."""
        if rules is not None:
            _check_enforceable(rules)
        self.channel = Channel(self.name)
        self.sync = self.channel.sync
        self.switches = {"debuggers": not strict and rules is None}
        self._kernel: KernelEnforcer | None = None
        self._host = HostKernel()
        self._given: dict[str, int] = {}
        self._helper = helper.for_run()
        try:
            loaded, fds = self._helper.receive()
            self._given = dict(zip(helper.FOR_COLLECTOR, fds, strict=True))
            self.caveats = _weaknesses(set(loaded), isolated)
            self.switches["witnessed"] = UNWITNESSED not in self.caveats
            if strict and self.caveats:
                raise FirsthandError(self.caveats[0], OTHERWISE)
            self.caveats += [DEBUGGERS] * self.switches["debuggers"]
            if rules is not None:
                from firsthand.sensors.ebpf import lsm

                self._kernel = lsm.KernelEnforcer(rules, self._helper, self.channel, self._host)
                self.caveats.append(self._kernel.caveat)
        except BaseException:
            self.close()
            raise
        self.enforcer: Enforcer = self._kernel or self.channel

    def descriptors(self) -> dict[str, int]:
        return self._given | (self._kernel.descriptors() if self._kernel else {})

    def follow(self, first: int, limited: bool) -> None:
        self._first, self._is_enclosing = first, False
        # A move waits 10 ms for the kernel, so it begins now, unless it could undo a limit's.
        with contextlib.suppress(OSError, ValueError):  # `enter` meets it again
            if not limited:
                self._begin_enclosing()
        self._let_go()  # so that the helper notices when the collector has ended
        self._host.root = f"/proc/{first}/root"

    def enter(self) -> None:
        self._enclose()
        if self._kernel:
            self._kernel.enter()

    def close(self) -> None:
        if self._kernel:
            self._kernel.close()
        self._let_go()
        self._helper.close()

    def _let_go(self) -> None:
        while self._given:
            os.close(self._given.popitem()[1])

    def _begin_enclosing(self) -> None:
        with open(f"/proc/{self._first}/task/{self._first}/children") as children:
            self._helper.send("enclose", int(children.read()))
        self._is_enclosing = True

    def _enclose(self) -> None:
        """If a limit has moved the command, the run gets a cgroup there."""
        try:
            if not self._is_enclosing:
                self._begin_enclosing()
            for cgroup in self._helper.receive().fds:
                self.channel.move(os.readlink(f"/proc/self/fd/{cgroup}"))
                os.close(cgroup)
        except (OSError, ValueError, FirsthandError) as error:
            if not self.channel.killed:
                cause = error.cause if isinstance(error, FirsthandError) else error
                raise FirsthandError(
                    f"can't put the command in the eBPF sensor's cgroup: {cause}", OTHERWISE
                ) from error


def is_witnessed(loaded: set[str]) -> bool:
    return "on_name_freed" in loaded and bool(loaded & {"on_notice", "in_fsnotify"})


def _weaknesses(loaded: set[str], isolated: bool) -> list[str]:
    """By the programs that the kernel took."""
    witnessed = isolated and is_witnessed(loaded)
    guarded = {"guard_connect", "guard_send"} <= loaded or not isolated
    return [UNWITNESSED] * (not witnessed) + [UNGUARDED] * (not guarded)


def _check_enforceable(rules: bytes) -> None:
    from firsthand.sensors.ebpf import lsm

    if why := lsm.obstacle(rules):
        helper.dismiss()
        raise FirsthandError(
            f"the eBPF sensor can't enforce this policy's rules: {why}",
            "Use `--sensor supervisor`, which `auto` takes here. Nothing was run.",
        )
