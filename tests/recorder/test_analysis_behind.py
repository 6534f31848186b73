"""An analysis that falls behind holds few events in memory, and still sees every one."""

from types import SimpleNamespace

from firsthand.ledger import Store
from firsthand.model.events import kernel, run
from firsthand.recorder.alerts import Alerts
from firsthand.recorder.recording import Recording


def test_it_catches_up_from_the_ledger(tmp_path):
    recording = Recording(Store(tmp_path / "store"))
    ledger = recording.ledger = recording.store.create(recording.id)
    alerts = Alerts(SimpleNamespace(workspace="/w"), recording, None)
    alerts.prepare()
    alerts.start()
    where = {"workspace": "/w", "home": "/h", "isolation": "none", "sensor": "supervisor"}
    ledger.append(run.Start(run=recording.id, command=["x"], **where))
    ledger.append(kernel.Exec(process=1, pid=1, exe="/x", argv=["x"]))
    for _ in range(100):  # it does not begin until the command is released
        ledger.extend(kernel.Output(process=1, fd=1, data="abc") for _ in range(50))
        ledger.flush()
    waiting = [alerts._batches.get() for _ in range(alerts._batches.qsize())]
    assert sum(map(len, waiting)) < 1500
    for batch in waiting:
        alerts._batches.put(batch)
    ledger.close()
    alerts.released()
    story = alerts._concluded().story
    assert (story.events, story.processes[1].stdout_length) == (5002, 15_000)
