"""The rows that are made straight from stored lines equal those that are made event by event."""

import duckdb  # noqa: F401  (the quick set, which lacks it, then leaves this file out)
import pytest

from firsthand.export.redacted_run import RedactedRun
from firsthand.fleet import engine, tables
from firsthand.ledger import Store
from firsthand.model.events import kernel, model, run
from firsthand.model.events.alerts import Secret

TOKEN = "ghp_" + "q7Zr2LmX9aBc4DeF6gHi8JkL0mNo1PqR3sTu"
VALUE = "correct-horse-battery"


def acts(process, folder):
    by = {"process": process, "pid": process}
    return [
        *(kernel.Open(path=f"{folder}/{n}", access="read", **by) for n in range(40)),
        kernel.Open(path='/w/"é"\n', access="write", flags=65, created=True, inode=2**64 - 1, **by),
        kernel.Open(path="/w/gone", access="read", errno=2, unresolved=True, outer=7, **by),
        kernel.Open(path="/w/refused", access="read", denied="a rule", errno=13, **by),
        kernel.Unlink(path="/w/folder", folder=True, **by),
        kernel.Mkdir(path="/w/folder", **by),
        kernel.Mkdir(path="/w/nobodys"),
    ]


def batches(id, has_model):
    where = {"workspace": "/w", "home": "/h", "isolation": "namespaces", "sensor": "supervisor"}
    yield [run.Start(run=id, command=["agent"], **where)]
    yield [kernel.Exec(process=1, pid=1, exe="/agent", argv=["agent", TOKEN]), *acts(1, "/w")]
    yield [Secret(path="/w/.env", name="PASSWORD", value=VALUE)]
    for step, folder in enumerate(["/w", "/w", f"/w/{TOKEN}", f"/w/{VALUE}"], 1):
        turn, call = {"process": 1, "turn": step}, f"call_{step}"
        if has_model:
            yield [
                model.Prompt(exchange=step, step=step, conversation="main", dialect="chat", **turn),
                model.Call(id=call, tool="read", input={"path": "/w/7"}, **turn),
            ]
        yield [kernel.Exec(process=step + 1, pid=step + 1, parent=1, exe="/x", argv=["x"])]
        yield acts(1, folder) + acts(step + 1, folder)
        yield [model.Result(id=call, text="ok")] * has_model
    yield acts(1, "/w")


def rows(shown, path):
    tables.Writer().write(shown, "events", path)
    query = f"SELECT * REPLACE (epoch_us(time) AS time) FROM {engine.quoted(path)}"
    return engine.connect().execute(query).fetchall()


@pytest.mark.parametrize("has_model", [False, True])
def test_they_are_the_same_and_hold_no_secret(tmp_path, monkeypatch, has_model):
    store = Store(tmp_path / "store")
    writer = store.create(id := store.new_id())
    for batch in batches(id, has_model):
        writer.extend(batch)
        writer.flush()
    writer.close()
    with store.open(id) as reader:
        shown = RedactedRun(reader, "secrets", "store", is_for_events=True)
        assert sum(bool(line) for _, lines in shown.batches_with_lines() for line in lines) > 200
        quick = rows(shown, tmp_path / "quick.parquet")
        shown = RedactedRun(reader, "secrets", "store")
        slow = ((events, [b""] * len(events)) for events in shown.batches())
        monkeypatch.setattr(shown, "batches_with_lines", lambda: slow)
        assert quick == rows(shown, tmp_path / "slow.parquet")
        assert len(quick) == reader.info.events
    assert TOKEN not in str(quick) and VALUE not in str(quick)
