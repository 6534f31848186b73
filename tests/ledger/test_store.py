import json
import os
import random
import sqlite3
import stat
import subprocess
import sys
import threading
from contextlib import closing
from functools import partial

import pytest
from ledger import independent, sample

from firsthand.errors import FirsthandError
from firsthand.ledger import Store, collect, lines
from firsthand.ledger import writer as writer_module
from firsthand.model.events.files import Snapshot
from firsthand.model.events.kernel import Act, Exec, Open, Output
from firsthand.model.events.model import Call
from firsthand.model.events.run import Gap, Note
from firsthand.snapshots import contents
from support.made import Made
from support.screen import wait_for


def test_events_from_many_threads_come_back_whole_and_in_order(store):
    writer, seen = sample.begin(store), []
    writer.flush()
    writer.subscribe(seen.extend)

    def work(process):
        for n in range(0, 6000, 100):
            paths = (f"/{n + i}" for i in range(100))
            writer.extend([Open(process=process, path=path, access="read") for path in paths])
            writer.append(Output(process=process, fd=1, data='\t"é\n{"kind":"exec"}\n'))

    threads = [threading.Thread(target=work, args=(n,)) for n in range(1, 5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    reader = store.open(sample.finish(writer))
    events = list(reader.events())
    assert [event.seq for event in events] == list(range(4 * 6060 + 2))
    assert events[1:] == seen
    assert [e.path for e in reader.events([Open]) if e.process == 3] == [
        f"/{n}" for n in range(6000)
    ]
    assert list(reader.events(["output"], 9000)) == [e for e in events[9001:] if e.kind == "output"]
    assert list(reader.events([Act])) == events[1:-1]
    assert list(reader.events(["exec"])) == list(reader.events([])) == []
    assert list(reader.events(after=10**30)) == []
    assert sample.verdict(store, writer.id) == ("trusted", "")


def test_leaves_do_not_depend_on_batching():
    stored = [lines.encode(Exec(seq=n, exe="/x", argv=[str(n)])) for n in range(700)]
    whole = lines.stored_hashes(b"seed", 0, stored)
    assert whole == [lines.stored_hashes(b"seed", n, [line])[0] for n, line in enumerate(stored)]
    assert whole == list(map(independent.leaf_hash, lines.share(b"seed", 0, stored)))


def test_a_run_can_be_read_and_followed_while_it_is_written(store):
    writer = sample.begin(store)
    writer.append(Note(topic="a", text="with no flush"))
    wait_for(lambda: [run.events for run in store.runs()] == [2])
    reader = store.open("last")
    assert reader.info.status == "running"
    assert sample.verdict(store, writer.id)[0] == "cut-short"
    with pytest.raises(FirsthandError, match="still running"):
        store.remove(writer.id)
    following = reader.follow(after=0)
    assert next(following).text == "with no flush"
    sample.finish(writer)
    assert [event.kind for event in following] == ["end"]
    assert (reader.info.status, reader.info.exit_code) == ("done", 0)
    assert [json.loads(line)["seq"] for line in reader.lines(after=0)] == [1, 2]
    signed = [*(batch.note for batch in reader.batches(1)), reader.checkpoint()]
    notes = [independent.read_checkpoint(note, str(reader.key)) for note in signed]
    assert [(size, sealed) for _, size, _, sealed in notes] == [(3, False), (3, True)]


def test_kinds_and_fields_of_a_later_version_are_carried_and_verified(store, tmp_path, monkeypatch):
    writer = sample.begin(store)
    blob, encode = writer.blobs.put(b"of a kind yet to come"), lines.encode
    later = b'{"kind":"later","seq":1,"blobs":["%s"],"private":["x"]\t,"x":1}' % blob.encode()
    with monkeypatch.context() as patch:
        patch.setattr(lines, "encode_all", lambda _: ([later], 0))
        patch.setitem(writer_module._NAMES, Note, "later")
        writer.append(Note(topic="", text=""))
        writer.flush()
        patch.setattr(lines, "encode_all", lambda e: ([encode(*e)[:-1] + b',"new":[1]}'], 0))
        writer.append(Open(path="/a", access="read"))
    run = sample.finish(writer)
    assert collect(store).blobs == 0
    for ref in (run, sample.bundle(store, run, tmp_path / "bundle")):
        _, unknown, opened, _ = store.open(ref).events()
        assert (unknown.seq, unknown.topic, opened.path) == (1, "unknown", "/a")
        assert store.open(ref).blobs.get(blob) == b"of a kind yet to come"
        assert sample.verdict(store, ref) == ("trusted", "")


def test_what_cannot_be_stored_as_it_is_leaves_a_gap_and_breaks_nothing(store, tmp_path):
    deep = []
    for _ in range(300):
        deep = [deep]
    writer = sample.begin(store)
    inputs = ["half \ud83d", '[{\\"' * 500, deep, "x" * (17 << 20), [0] * 600_000]
    for value in inputs:
        writer.append(Call(turn=1, id="c", tool="t", input=value))
    reader = store.open(sample.finish(writer))
    kept = ["half \uefed\uefa0\uefbd", inputs[1], None, None, None]
    assert [call.input for call in reader.events([Call])] == kept
    assert sum(gap.count for gap in reader.events([Gap])) == 3
    assert sample.verdict(store, sample.bundle(store, writer.id, tmp_path / "b"))[0] == "trusted"


def test_a_subscriber_may_append_and_its_failure_is_recorded(store):
    writer = sample.begin(store)
    writer.subscribe(
        lambda batch: [
            writer.append(Note(topic="seen", text="")) for e in batch if e.kind == "open"
        ]
    )
    writer.subscribe(lambda batch: 1 / 0)
    writer.append(Open(path="/a", access="read"))
    kinds = [event.kind for event in store.open(sample.finish(writer)).events()]
    assert sorted(kinds) == ["end", "gap", "note", "open", "start"]


def test_a_run_is_found_by_id_prefix_name_or_last(store, monkeypatch):
    with pytest.raises(FirsthandError, match="there are no runs"):
        store.open("last")
    assert not store.path.exists()
    monkeypatch.setattr(store, "new_id", iter(["ab12", "ab34", "cd56", "ef78"]).__next__)
    for fields in ({"name": "same"}, {"name": "same"}, {"name": "ab1"}, {"sensor": ""}):
        sample.finish(sample.begin(store, **fields))
    found = {ref: store.open(ref).info.id for ref in ("ab12", "ab3", "same", "ab1", "last")}
    assert found == {"ab12": "ab12", "ab3": "ab34", "same": "ab34", "ab1": "cd56", "last": "cd56"}
    for ref, words in (("ab", "2 runs"), ("", "no run"), ("../runs", "no run"), ("\0", "no run")):
        with pytest.raises(FirsthandError, match=words):
            store.open(ref)


def test_the_store_is_private_whatever_the_umask(store):
    before = os.umask(0)
    try:
        store.open(sample.record(store, large=True)).cache("a", b"")
    finally:
        os.umask(before)
    paths = [store.path, *store.path.rglob("*")]
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o77] == []


def test_scratch_is_removed_however_it_was_left(store, tmp_path):
    (tmp_path / "kept").touch()
    folder = os.open(store.scratch("a"), os.O_RDONLY)
    for _ in range(1200):
        os.mkdir("deeper", dir_fd=folder)
        os.symlink(tmp_path, "link", dir_fd=folder)
        above, folder = folder, os.open("deeper", os.O_RDONLY, dir_fd=folder)
        os.fchmod(above, 0)
        os.close(above)
    os.close(folder)
    store.remove_scratch("a")
    assert list((store.path / "scratch").iterdir()) == []
    assert (tmp_path / "kept").exists()


@pytest.mark.slow
def test_a_long_conversation_takes_space_in_proportion_and_few_bases_to_read(store, tmp_path):
    chance, writer, turns, ids = random.Random(0), sample.begin(store), [], [None]
    for n in range(300):
        turns.append(chance.randbytes(500).hex())
        body = json.dumps({"turn": n, "messages": turns, "tools": "the same " * 100}).encode()
        ids.append(writer.blobs.put(body, like=ids[-1]))
        writer.append(sample.request(ids[-1]))
    path = sample.bundle(store, sample.finish(writer), tmp_path / "bundle")
    assert max(path.stat().st_size, (store.blobs.pack).stat().st_size) < 4 * 300 * 500
    for blobs in (Store(store.path).blobs, store.open(path).blobs):
        assert blobs.get(ids[-1]) == body
    for id in ids[-40:]:
        depth = 0
        while id := store.blobs.need(id).base:
            depth += 1
        assert 0 < depth < 64


@pytest.mark.parametrize("size", [0, 10, 200_000, (3 << 20) + 1])
def test_a_file_has_the_id_of_its_content_however_it_is_put(store, tmp_path, size):
    data = random.Random(size).randbytes(size)
    (tmp_path / "file").write_bytes(data)
    with (tmp_path / "file").open("rb") as file:
        read = partial(contents.pieces, file.fileno(), size, lambda _: None)
        named = store.blobs.put_pieces(read, keep=False)
        assert not store.blobs.has(named.id)
        assert store.blobs.put_pieces(read) == named
    assert (store.blobs.put(data), named.size) == (named.id, size)
    store.blobs.sync()
    assert b"".join(Store(store.path).blobs.stream(named.id)) == data
    assert Store(store.path).blobs.get_many([named.id] * 2) == [data] * 2
    other = Store(tmp_path / "other").blobs
    assert other.put(data) != named.id


def test_a_run_goes_on_while_another_holds_the_shared_pack(store):
    sample.record(store, 1)
    with closing(sqlite3.connect(store.blobs.pack, isolation_level=None)) as stopped:
        stopped.execute("BEGIN IMMEDIATE")
        writer = sample.begin(store)
        writer.append(sample.request(writer.blobs.put(b"body")))
        assert sample.verdict(store, sample.finish(writer)) == ("trusted", "")


def test_collecting_spares_what_runs_use_and_what_a_live_run_holds(store):
    kept, removed = sample.record(store, 1), sample.record(store, 2, large=True)
    [*_, snapshot] = store.open(removed).events([Snapshot])
    store.remove(removed)
    live = sample.begin(Store(store.path))
    assert live.blobs.has(snapshot.trees["/w"])
    fresh = live.blobs.put(b"not yet in an event")
    live.blobs.sync()
    planned = collect(store, dry_run=True)
    assert collect(store) == planned and planned.blobs > 0
    live.extend([Snapshot(step=0, trees=snapshot.trees), sample.request(fresh)])
    for run in (kept, sample.finish(live)):
        assert sample.verdict(store, run) == ("trusted", "")
        store.remove(run)
    assert collect(store).bytes > 140_000
    assert collect(store).blobs == 0


def test_runs_stay_whole_beside_each_other_and_a_collector(store):
    script = """
import sys
from firsthand.ledger import Store
from support.made import Made
from firsthand.ledger import writer as writer_module
from support.made import Made
from ledger import sample
store = Store(sys.argv[1])
for _ in range(12):
    run = sample.record(store, 1, large=True)
    assert sample.verdict(Store(store.path), run) == ("trusted", "")
    store.remove(run)
"""
    env = {"PYTHONPATH": os.pathsep.join(sys.path)}
    runs = [subprocess.Popen([sys.executable, "-c", script, store.path], env=env) for _ in range(3)]
    while any(run.poll() is None for run in runs):
        collect(store)
    assert [run.returncode for run in runs] == [0, 0, 0]


def test_reading_needs_nothing_that_only_linux_has(user, store, tmp_path):
    path = sample.bundle(store, sample.record(store), tmp_path / "bundle")
    script = """
import os, sys, click, pathlib, sqlite3, subprocess, tempfile, zipfile, zstandard
sys.platform = "win32"
sys.modules.update(fcntl=None, pwd=None, termios=None, resource=None)
del os.pread, os.posix_fallocate, os.getuid
from firsthand.cli import main
main()
"""
    for words in (["verify", path], ["verify"], ["list"], ["events", path], ["prove", path, "1"]):
        assert user.outside(sys.executable, "-c", script, *words)


def test_a_sealed_run_is_not_opened_again_to_list_it_until_it_changes(user, monkeypatch):
    older, newer = Made(name="older").store(user), Made().store(user)
    live = Made(name="cut").store(user, end=False)
    store, opened = Store(user.store), []
    before = store.runs()
    open_id = store.open_id
    monkeypatch.setattr(store, "open_id", lambda id: opened.append(id) or open_id(id))
    assert store.runs() == before
    assert store.find("older") == older
    assert set(opened) == {live}

    (user.store / "runs" / newer / "ledger.db").write_bytes(b"damaged")
    assert [run.id for run in store.runs() if run.problem] == [newer]
    assert store.find("last") == newer
