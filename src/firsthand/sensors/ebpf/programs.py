"""The sensor's own BPF object, native/ebpf/programs/sensor.bpf.c."""

import contextlib
import struct
import threading

from firsthand.errors import FirsthandError
from firsthand.sensors.ebpf.libbpf import Object

TRACING = ("on_call", "on_birth", "on_exec", "on_death")
STEERING = ("steer_ipv4", "steer_ipv6")
GUARDING = {"guard_connect": 49, "guard_send": 50}  # BPF_CGROUP_UNIX_CONNECT and _SENDMSG


class _Loading(threading.Thread):
    result: tuple[Object, list[str]] | FirsthandError

    def __init__(self) -> None:
        super().__init__(name="ebpf", daemon=True)
        self.under_way = threading.Event()

    def run(self) -> None:
        try:
            loaded = Object("sensor", hooks=GUARDING, opened=self.under_way.set)
            self.result = loaded, [*STEERING, *GUARDING]
        except FirsthandError:  # those hooks came with Linux 6.7
            try:
                self.result = Object("sensor", skip=GUARDING), [*STEERING]
            except FirsthandError as error:
                self.result = error
        finally:
            self.under_way.set()


_ahead: list[_Loading] = []


def _begin() -> _Loading:
    loading = _Loading()
    loading.start()
    # Beside a busy thread, each syscall on its way to libbpf would cost it 5 ms for the lock.
    loading.under_way.wait()
    return loading


def load_ahead() -> None:
    """Has the kernel verify the programs for the next run, while the rest of it is prepared."""
    if not _ahead:
        _ahead.append(_begin())


def drop_ahead() -> None:
    """The run has no use for them after all."""
    if _ahead:
        with contextlib.suppress(FirsthandError):
            for_run()[0].close()


def for_run() -> tuple[Object, list[str]]:
    """The object, and its programs that belong on the run's cgroup."""
    try:
        loading = _ahead.pop()  # in one step, since runs may start side by side
    except IndexError:
        loading = _begin()
    loading.join()
    if isinstance(loading.result, FirsthandError):
        raise loading.result
    return loading.result


def for_watching(ring_bytes: int) -> Object:
    return Object("sensor", skip=[*STEERING, *GUARDING], sizes={"ring": ring_bytes})


def aim(programs: Object, cgroup: int) -> None:
    programs.update("cgroup", bytes(4), struct.pack("i", cgroup))


def descriptors(programs: Object) -> dict[str, int]:
    """What the collector is given, by the names in spec.c."""
    maps = {name: programs.map(name) for name in ("ring", "settings", "followed")}
    return maps | {name: programs.program(name) for name in TRACING}
