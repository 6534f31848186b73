"""Records processes that someone else started. Nothing here stops, steers or kills them."""

import os
from collections.abc import Sequence

from firsthand.errors import FirsthandError
from firsthand.sensors.channel import Channel
from firsthand.sensors.ebpf.helper import FOR_COLLECTOR, Helper
from firsthand.sensors.protocols import Emit, Launch

RING_BYTES = 32 << 20  # larger than a run's, since nobody can be held back


class Watch:
    def __init__(
        self, cgroup: str, pids: Sequence[int], everyone: bool, ring_bytes: int = RING_BYTES
    ) -> None:
        """Follows `pids`, parents first, and their descendants, as long as they are in `cgroup` or
        below it. With `everyone`, it also follows any process that comes there later."""
        self._pids = [str(pid) for pid in pids]
        self._everyone = everyone
        try:
            folder = os.open(cgroup, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            raise FirsthandError(f"can't open the cgroup {cgroup}: {error.strerror}") from error
        self.helper = Helper()
        try:
            self._given = self.helper.ask("watch", ring_bytes, fd=folder).fds
        except BaseException:
            self.helper.close()
            raise
        finally:
            os.close(folder)
        self._collector = Channel(
            "supervisor", failed="recording failed, and the target was left alone"
        )

    def start(self, emit: Emit) -> None:
        """When this returns, each process that was running has had an Exec, made from /proc."""
        with open(os.devnull) as null:
            stdio = (null.fileno(),) * 3
            launch = Launch(command=self._pids, env={}, cwd="/", stdio=stdio)
            given = dict(zip(FOR_COLLECTOR, self._given, strict=False))  # it has no cgroup of ours
            self._collector.spawn(
                launch, emit, lambda: None, given, watch=True, everyone=self._everyone
            )
        while self._given:
            os.close(self._given.pop())
        self.sync()

    def sync(self) -> None:
        """Return once every act completed so far has been emitted."""
        self._collector.sync()

    def stop(self) -> None:
        """Safe from any thread."""
        self._collector.kill()

    def wait(self) -> None:
        """Until all that is followed has ended, or `stop`. The programs are then unloaded."""
        try:
            self._collector.wait()
        finally:
            self.helper.close()
