"""The part that holds a run to its limits, and records when one is hit."""

import threading
from pathlib import Path

from firsthand.isolation.limits import Cgroups
from firsthand.model.events.run import Limit
from firsthand.quantities import count, parse_duration, parse_size
from firsthand.recorder.recording import Part, Recording

_EFFECTS = {
    "memory": ("--memory was hit: {} killed", "process", "processes"),
    "pids": ("--pids was hit: {} refused", "new process", "new processes"),
    "cpus": ("--cpus was hit: the run was held back in {} of 100 ms", "period", "periods"),
}


class Limits(Part):
    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        options = recording.options
        memory = parse_size(options.memory) if options.memory else 0
        pids = 0 if recording.box else options.pids  # gVisor's tasks are not the host's
        self._cgroups = Cgroups(f"firsthand-{recording.id}", memory, pids, options.cpus)
        self._timer = None
        if options.timeout:
            self._timer = threading.Timer(parse_duration(options.timeout), self._time_is_up)
        self._hits: dict[str, int] = {}
        self._started = False

    def start(self) -> None:
        pid = self.recording.pid
        children = Path(f"/proc/{pid}/task/{pid}/children")
        waiting = children.read_text().split() if children.exists() else []
        box = self.recording.box
        self._cgroups.hold(box.processes() if box else [pid, *map(int, waiting)])
        self._started = True

    def released(self) -> None:
        if self._timer:
            self._timer.start()

    def step(self, number: int) -> None:
        self._record_hits()

    def finish(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._started:
            self._record_hits()

    def summary(self) -> list[str]:
        return [
            _EFFECTS[limit][0].format(count(hits, *_EFFECTS[limit][1:]))
            for limit, hits in self._hits.items()
        ]

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._cgroups.remove()

    def _time_is_up(self) -> None:
        self.recording.ledger.append(Limit(limit="timeout"))
        self.recording.stop("timeout", f"--timeout {self.recording.options.timeout} ran out")

    def _record_hits(self) -> None:
        for limit, hits in self._cgroups.hits().items():
            if more := hits - self._hits.get(limit, 0):
                self._hits[limit] = hits
                self.recording.ledger.append(Limit(limit=limit, count=more))
