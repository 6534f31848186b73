"""`firsthand sql` over the store's own runs."""

import re
import signal
import socket
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256

import pytest

from firsthand import load
from firsthand.errors import FirsthandError
from firsthand.fleet import engine, local, tables
from firsthand.fleet.query import Query
from firsthand.ledger import Store
from firsthand.model.events import kernel, model
from firsthand.model.events.alerts import Secret
from support.made import WORKSPACE, Made
from support.user import REPOSITORY

SECRET = "sk_live_0a1b2c3d4e5f6a7b8c9d0e1f"


@pytest.fixture
def ask(user, tmp_path, monkeypatch):
    """In this process, which spares starting DuckDB for each question."""
    monkeypatch.chdir(user.workspace)

    def ask(text, store=user.store):
        (tmp_path / "scratch").mkdir(exist_ok=True)
        query = Query(text, tmp_path / "scratch")
        files = local.files(Store(store), query.tables, tmp_path / "scratch", lambda: None)
        assert not files.left_out
        return list(query.run(files)[1])

    return ask


def session():
    made = Made(name="one", where={"user": "ann", "host": "laptop"})
    made.prompt("Do it.")
    call = made.call("Bash", command="make")
    shell = made.shell("make")
    made.add(Secret(path=f"{WORKSPACE}/.env", name="KEY", value=SECRET))
    made.open(shell, ".env")
    made.open(shell, f"/tmp/{SECRET}", "write", inode=2**64 - 1)
    made.open(shell, "/etc/shadow", errno=13, denied="no-shadow")
    made.act(kernel.Rename, shell, path="/tmp/a", to="/tmp/b")
    made.act(kernel.Connect, shell, protocol="tcp", host="example.com", port=443)
    for half in (SECRET[:12], SECRET[12:]):
        made.act(kernel.Output, shell, fd=1, data=half)
    made.exec(shell, "curl", "-H", SECRET)
    made.exit(shell, 0)
    made.result(call, "done")
    made.prompt()
    made.reply("Done.")
    return made


def test_the_tables_agree_with_the_other_commands_and_hold_no_secret(user, ask):
    run = load(session().store(user), user.store)
    names = ["path", "to", "access", "exe", "host", "port", "exit_code", "argv"]
    wanted = [
        (
            *(event.seq, event.kind, event.process, event.step, event.owner, event.denied),
            event.fields["id"] if event.kind in ("call", "result") else event.call,
            *(None if (each := event.fields.get(name)) == "" else each for name in names),
        )
        for event in run.events()
    ]
    columns = "seq, kind, process, step, owner, denied, call, path, to_path, access, exe, host"
    assert ask(f"SELECT {columns}, port, exit_code, argv FROM events ORDER BY seq") == wanted
    assert run.findings
    assert ask("SELECT kind, severity, title, events FROM findings") == [
        (each.kind, each.severity, each.title, list(each.events)) for each in run.findings
    ]
    started = datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC)
    assert ask("SELECT run, name, started, status, user_name, steps, events FROM runs") == [
        (run.id, "one", started, "done", "ann", 2, len(wanted))
    ]
    assert ask("SELECT fields->>'$.input.command' FROM events WHERE kind = 'call'") == [("make",)]
    everything = repr([ask(f"FROM {name}") for name in tables.TABLES])
    assert SECRET[:12] not in everything and SECRET[12:] not in everything


def test_a_real_script_is_found_by_its_hash(user):
    user.write({"hook": "#!/bin/sh\ntrue\n"})
    user.sh("cp hook /tmp/gone; /tmp/gone; rm hook")
    Made().store(user)
    user.write({"bad.csv": "hash\n" + user.outside("sha256sum", "/bin/sh").split()[0]})
    digest = sha256(b"#!/bin/sh\ntrue\n").hexdigest()
    asked = (
        f"SELECT script FROM events JOIN 'bad.csv' ON hash = sha256 AND script_sha256 = '{digest}'"
    )
    typed = b"\xef\xbb\xbf-- from Windows\r\n" + asked.encode() + b";\r\n"
    assert user.firsthand("sql", "-", input=typed, text=False).stdout == b"script\n/tmp/gone\n"


def test_an_answer_follows_the_store_and_a_table_is_made_once(user, ask, monkeypatch):
    store, counted = Store(user.store), "SELECT run, count(*) FROM events GROUP BY run ORDER BY 2"
    assert ask(counted) == []
    sealed = Made().store(user)
    assert [row[0] for row in ask("describe events")] == list(tables.TABLES["events"])
    assert len(ask("SHOW TABLES")) == 3 and not list(user.store.glob("runs/*/cache/*.parquet"))
    live, made = store.new_id(), Made()
    writer = store.create(live)
    made.events[0].run = live
    writer.extend(made.events)
    writer.flush()
    assert ask(counted) == [(live, 2), (sealed, 4)]

    written, write = [], tables.Writer.write
    spy = lambda self, shown, *rest: written.append(shown.run) or write(self, shown, *rest)  # noqa: E731
    monkeypatch.setattr(tables.Writer, "write", spy)
    writer.extend(kernel.Mkdir(path="/a") for _ in range(3))
    writer.flush()
    writer.close()
    assert ask(counted) == ask(counted) == [(sealed, 4), (live, 5)]
    assert written == [live]
    store.remove(sealed)
    assert ask(counted) == [(live, 5)]


def test_no_text_keeps_a_run_out_of_the_tables_or_steers_the_terminal(user):
    odd = "\x1b[2J\0'\"\\\n\r\uefff\u202e,é"
    made = Made(name=odd)
    made.open(1, f"/{odd}")
    made.prompt()
    made.add(model.Call(turn=1, id=odd, tool=odd, input={odd: [10**30, 1e308, "x" * (3 << 20)]}))
    made.store(user)
    damaged = Made().store(user)
    (user.store / "runs" / damaged / "ledger.db").write_bytes(b"damaged")
    home = user.store.rename(user.home / "it's a [store]=*")
    asked = (
        "SELECT path, name, [name] AS name FROM events JOIN runs USING (run) WHERE kind = 'open'"
    )
    done = user.firsthand("sql", asked, env={"FIRSTHAND_HOME": str(home)}, status=3)
    heading, row = done.stdout.removesuffix("\n").split("\n")
    assert heading.split() == ["path", "name", "name"]
    assert row.isprintable() and row.startswith("/\\x1b[2J\\x00'\"\\\\n\\r\\xff\\u202e,é  ")
    assert f"left out of the answer: {damaged}" in done.stderr


def test_many_runs_are_made_into_tables_by_several_processes(user, ask, monkeypatch):
    monkeypatch.setattr(local, "_RUNS_A_WORKER", 1)
    monkeypatch.setattr(local.os, "cpu_count", lambda: 2)
    runs = sorted((Made().store(user),) for _ in range(3))
    assert ask("SELECT run FROM runs ORDER BY run") == runs


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("INSTALL httpfs FROM '{url}'", "loads no DuckDB extension"),
        ("SELECT 1; LOAD httpfs", "loads no DuckDB extension"),
        ("FROM '{url}/a.parquet'", "and no more"),
        ("FROM read_text('../outside')", "and no more"),
        ("SET autoinstall_known_extensions = true", "locked"),
        ("SELECT st_point(1, 2)", "spatial"),
        ("SELEC 1", "syntax error"),
        ("SELECT pth FROM events", "path"),
        (" -- nothing\n", "empty"),
    ],
)
def test_a_query_gets_no_extension_no_network_and_a_clear_error(user, ask, text, words):
    (user.home / "outside").touch()
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        with pytest.raises(FirsthandError, match=words):
            ask(text.format(url=f"http://127.0.0.1:{server.getsockname()[1]}"))
        with pytest.raises(BlockingIOError):
            server.accept()


def test_ctrl_c_ends_a_long_query(user):
    asked = "COPY (SELECT 1) TO 'begun.csv'; SELECT sum(hash(range)) FROM range(1e15::BIGINT)"
    process = user.start("sql", asked)
    while not (user.workspace / "begun.csv").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)
    while process.poll() is None:  # one that falls between the two statements stops neither
        process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
    assert process.returncode in (130, -signal.SIGINT)


def test_without_duckdb_the_extra_is_named(user):
    user.write({"duckdb.py": "raise ImportError"})
    said = user.firsthand("sql", "FROM runs", env={"PYTHONPATH": "."}, status=1).stderr
    assert "Install firsthand[sql]" in said


def test_the_files_have_the_documented_columns_in_types_that_other_engines_read(user, ask):
    session().store(user)
    ask("FROM runs, events, findings LIMIT 0")
    manual = (REPOSITORY / "docs/reference/tables.md").read_text()
    plain = {None, "INT_64", "UTF8", "LIST", "TIMESTAMP_MICROS"}
    for name in tables.TABLES:
        section = manual.split(f"### {name}\n")[1].split("\n#")[0]
        documented = re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\|.*?\|", section)))
        [path] = user.store.glob(f"runs/*/cache/{name}-*.parquet")
        with engine.connect() as database:
            assert database.read_parquet(str(path)).columns == list(tables.TABLES[name])
            types = "SELECT DISTINCT converted_type FROM parquet_schema(?)"
            assert {type for (type,) in database.execute(types, [str(path)]).fetchall()} <= plain
        assert sorted(documented) == sorted(tables.TABLES[name])
