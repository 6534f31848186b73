"""One microVM, from its boot to its end."""

import contextlib
import os
import resource
import socket
import threading
import time
from pathlib import Path
from typing import Any

from firsthand import text
from firsthand.errors import FirsthandError
from firsthand.isolation import diagnosis
from firsthand.isolation.microvm import containers, disk, ids, initramfs, modules, qemu, system
from firsthand.isolation.microvm.errands import Errands
from firsthand.isolation.microvm.kernel import Kernel
from firsthand.isolation.microvm.linux_host import VIEW, Confinement
from firsthand.isolation.plan import Plan
from firsthand.isolation.relay.relayed import Relayed
from firsthand.isolation.relay.sockets import ListeningSocket
from firsthand.progress import Progress
from firsthand.sensors.protocols import Launch

BOOT_SECONDS, SILENT_SECONDS = 300, 30
MOST_CORES, MOST_MEMORY = 16, 8 << 30  # unless the run's limits ask for more
_OWN_MEMORY = 384 << 20  # for the kernel, the sensor and the relay
_HITS = {  # in the order of the last words of native/machine
    "memory": ("memory.events", b"oom_kill"),
    "pids": ("pids.events", b"max"),
    "cpus": ("cpu.stat", b"nr_throttled"),
}


class Machine(Relayed):
    ENDING_SECONDS = 60  # a named sandbox's disk is written out first

    def __init__(self, folder: Path, monitor: str, kernel: Kernel) -> None:
        super().__init__(folder)
        self._monitor, self._kernel = monitor, kernel
        self.is_silent = False
        self._is_frozen = False
        self._limited: list[str] = []
        self._hits: dict[str, int] = {}

    def boot(self, plan: Plan, launch: Launch) -> None:
        """Returns when the workload's files stand, and the guest's clock is right."""
        hardware = self._hardware(plan, launch)
        self._limited = [name for name in _HITS if getattr(launch, name)]
        patch, opaque = system.patch(plan)
        settings = _settings(plan, launch, hardware) + [("opaque", path) for path in opaque]
        initramfs.write(hardware.initramfs, self._kernel, settings, patch)
        hardware.console.touch()
        self.confinement = Confinement(plan, self.folder)
        reads, writes = (hardware.kernel, hardware.initramfs), (hardware.disk, hardware.console)
        wrapper = self.confinement.wrapper(self._monitor, reads, writes)
        self._spawn(
            [*wrapper, *qemu.command(self._monitor, hardware)], launch.stdio, launch.terminal
        )
        self.errands = Errands(self._link, hardware.cores)
        try:
            with Progress("booting the microVM"):
                self.errands.set_clock(BOOT_SECONDS)
            for _ in range(5):
                self.errands.set_clock(SILENT_SECONDS)
            self._open_sockets(plan.sockets, ids.SYSTEM)
        except OSError as error:
            raise self.explain(error) from None
        hardware.initramfs.unlink()

    def start(
        self, request: bytes, policy: bytes | None, ends: dict[str, int], errors: int
    ) -> None:
        self._join(ends["events"], ends["control"], errors)
        self._start_supervisor(request, policy)
        threading.Thread(target=self._keep_in_touch, name="microvm", daemon=True).start()

    @property
    def has_ended_well(self) -> bool:
        return self._link.status is not None

    def inside_socket(self, family: int, kind: int) -> socket.socket:
        return _Door(self._link, family, kind, self._channels)

    def freeze(self) -> None:
        self._is_frozen = True
        with contextlib.suppress(OSError):  # the run has ended
            self.errands.write(f"{ids.CGROUP}/cgroup.freeze", b"1")
            for _ in range(500):
                if b"frozen 1" in self.errands.read(f"{ids.CGROUP}/cgroup.events"):
                    break
                time.sleep(0.01)

    def thaw(self) -> None:
        if self._is_frozen:
            self._is_frozen = False
            with contextlib.suppress(OSError):
                self.errands.write(f"{ids.CGROUP}/cgroup.freeze", b"0")

    def hits(self) -> dict[str, int]:
        """As of the last time that it could be asked."""
        last = dict(zip(_HITS, self._link.last_words.split(b"\0"), strict=False))
        for limit in self._limited:
            name, key = _HITS[limit]
            with contextlib.suppress(OSError, ValueError, IndexError):
                words = (last.get(limit) or self.errands.read(f"{ids.CGROUP}/{name}")).split()
                self._hits[limit] = min(max(int(words[words.index(key) + 1]), 0), 1 << 32)
        return self._hits

    def said(self) -> str:
        """Why it ended, if it says."""
        if self.is_silent:
            return f"it did not answer for {SILENT_SECONDS} seconds"
        words = self._link.failure
        for name in ("errors", "console"):
            with (self.folder / name).open("rb") as file:
                lines = text.from_bytes(file.read(1 << 16)).splitlines()
            told = [line for line in lines if line.strip() and "warning" not in line]
            ours = [line for line in told if not line.startswith("[") or "Kernel panic" in line]
            words = words or next(iter(ours), "")
        return text.printable(words[:300])

    def explain(self, error: OSError) -> FirsthandError:
        """Of a failure before the command has started."""
        if isinstance(error, TimeoutError):
            self.kill()
        if isinstance(error, BrokenPipeError | TimeoutError):
            self.wait()
        said = self.said() or error.strerror
        if "bwrap: " in str(said):
            return diagnosis.explain(str(said))
        return FirsthandError(
            f"the microVM did not start: {said}",
            "`firsthand doctor` says which monitor and kernel it has. Nothing was run.",
        )

    def _keep_in_touch(self) -> None:
        try:
            while True:
                time.sleep(1)
                self.errands.set_clock(SILENT_SECONDS)
        except TimeoutError:
            self.is_silent = True
            self.kill()
        except OSError:
            pass  # it has ended

    def _hardware(self, plan: Plan, launch: Launch) -> qemu.Hardware:
        lasts = bool(plan.lasting)
        folder = Path(plan.lasting) if lasts else self.folder
        half = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        return qemu.Hardware(
            kernel=self._kernel.image,
            initramfs=self.folder / "initramfs",
            disk=disk.provide(folder, lasts, plan.rootfs, plan.workspace.path),
            lasts=lasts,
            console=self.folder / "console",
            shared=VIEW,
            cores=qemu.cores(max(MOST_CORES, round(launch.cpus))),
            memory=(launch.memory or min(half, MOST_MEMORY)) * 33 // 32 + _OWN_MEMORY,
        )


def _settings(plan: Plan, launch: Launch, hardware: qemu.Hardware) -> list[tuple[str, object]]:
    """For native/machine."""
    os.umask(umask := os.umask(0o077))
    one = {"uid": os.getuid(), "gid": os.getgid(), "hostname": os.uname().nodename, "umask": umask}
    one |= {"files": min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], 1 << 20)}
    one |= {"memory": (hardware.memory - _OWN_MEMORY) * 32 // 33, "lasts": int(hardware.lasts)}
    one |= {"pids": launch.pids, "cpu_us": round(launch.cpus * 100_000)}
    several = {"module": modules.AT_BOOT, "on_disk": containers.ON_DISK, "bind": system.binds(plan)}
    several["forget"] = [
        *system.OF_ONE_RUN,
        *(path for path in plan.files if path != "/etc/passwd"),
    ]
    return [*one.items(), *((key, each) for key, values in several.items() for each in values)]


class _Door(ListeningSocket):
    """A container has a loopback of its own, so the gateway and its resolver listen beyond that."""

    def bind(self, address: Any) -> None:
        host, port = address
        if (host, port) == ("127.0.0.53", 53):
            host = ids.GATEWAY
        super().bind(("0.0.0.0" if (host, port) == ("127.0.0.1", 0) else host, port))
