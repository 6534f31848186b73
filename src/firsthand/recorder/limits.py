"""The part that holds a run to its limits, and records when one is hit."""

import threading

from firsthand import isolation
from firsthand.isolation.limits import Cgroups
from firsthand.model.events.run import Limit
from firsthand.model.spec import RunSpec
from firsthand.quantities import count, parse_duration, parse_size
from firsthand.recorder.command import Command
from firsthand.recorder.part import Part
from firsthand.recorder.recording import Recording

_EFFECTS = {
    "memory": ("--memory was hit: {} killed", "process", "processes"),
    "pids": ("--pids was hit: {} refused", "new process", "new processes"),
    "cpus": ("--cpus was hit: the run was held back in {} of 100 ms", "period", "periods"),
}


class Limits(Part):
    def __init__(self, spec: RunSpec, recording: Recording, command: Command) -> None:
        self._spec, self._recording, self._command = spec, recording, command
        kind = isolation.KINDS[spec.isolation]
        memory = parse_size(spec.memory) if spec.memory else 0
        pids = 0 if kind.own_kernel else spec.pids  # it counts its own
        memory, pids, cpus = (0, 0, 0.0) if kind.own_limits else (memory, pids, spec.cpus)
        self._cgroups = Cgroups(recording.id, memory, pids, cpus, spec.workspace)
        self._timer = None
        if spec.timeout:
            self._timer = threading.Timer(parse_duration(spec.timeout), self._time_is_up)
        self._hits: dict[str, int] = {}
        self._started = False

    def start(self) -> None:
        self._cgroups.hold(self._command.sandbox.processes())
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
        self._recording.ledger.append(Limit(limit="timeout"))
        self._recording.stop("timeout", f"--timeout {self._spec.timeout} ran out")

    def _record_hits(self) -> None:
        for limit, hits in {**self._cgroups.hits(), **self._command.sandbox.hits()}.items():
            if more := hits - self._hits.get(limit, 0):
                self._hits[limit] = hits
                self._recording.ledger.append(Limit(limit=limit, count=more))
