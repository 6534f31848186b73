"""1,000 seeded alterations, half to a store and half to a bundle. None may verify."""

import json
import random
import shutil
import sqlite3
from contextlib import closing

import pytest
import zstandard
from ledger import independent, sample

from firsthand.ledger import Store, lines, merkle
from firsthand.ledger.keys import Checkpoint

WAYS = ("edit", "drop", "reorder", "truncate", "splice", "swap-blob", "index")


def flip(chance, data):
    at = chance.randrange(len(data))
    return data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]


def alter_lines(chance, way, own, foreign):
    own, at = list(own), chance.randrange(len(own))
    if way == "edit":
        own[at] = flip(chance, own[at])
    elif way == "drop":
        del own[at]
    elif way == "reorder":
        other = chance.choice([n for n in range(len(own)) if n != at])
        own[at], own[other] = own[other], own[at]
    elif way == "truncate":
        del own[at:]
    else:
        own[at] = foreign[at]
    return own


def stored_lines(database):
    frames = database.execute("SELECT data FROM batches ORDER BY first")
    return [line for (frame,) in frames for line in zstandard.decompress(frame).split(b"\n")[:-1]]


def alter_store(chance, way, path, run, other):
    ledger = path / "runs" / run / "ledger.db"
    if way == "truncate" and chance.random() < 0.3:
        ledger.write_bytes(ledger.read_bytes()[: chance.randrange(ledger.stat().st_size - 4096)])
        return
    with (
        closing(sqlite3.connect(ledger, isolation_level=None)) as database,
        closing(sqlite3.connect(path / "runs" / other / "ledger.db")) as theirs,
    ):
        database.execute("PRAGMA synchronous = OFF")
        rows = database.execute("SELECT first, size FROM batches ORDER BY first").fetchall()
        if way == "swap-blob":
            swap_stored_blob(chance, path, stored_lines(database))
            return
        if way == "index":
            change = chance.choice(
                ["kinds = 'open'", "size = size + 1", "first = first + 1000", "marks = x'00'"]
            )
            database.execute(
                f"UPDATE batches SET {change} WHERE first = ?", chance.choice(rows)[:1]
            )
            return
        altered = alter_lines(chance, way, stored_lines(database), stored_lines(theirs))
        # A careful forger also mends all that is not signed.
        [(seed,)] = database.execute("SELECT seed FROM run")
        for first, size in rows:
            part = altered[first : first + size]
            marks = merkle.marks(lines.stored_hashes(seed, first, part)) if part else b""
            frame = zstandard.compress(b"".join(line + b"\n" for line in part))
            update = "UPDATE batches SET data = ?, size = ?, marks = ? WHERE first = ?"
            database.execute(update, (frame, len(part), marks, first))
        database.execute("DELETE FROM batches WHERE size = 0")
        if way == "truncate" and chance.random() < 0.5:
            database.execute("UPDATE run SET seal = NULL")


def swap_stored_blob(chance, path, own):
    if chance.random() < 0.2:
        [large] = path.glob("blobs/??/*")
        return large.write_bytes(large.read_bytes()[:100] + flip(chance, large.read_bytes()[100:]))
    headers = lines.headers(b"\n".join(own))
    ids = [id for header in headers for id in (*header.blobs, *(header.trees or {}).values())]
    id = bytes.fromhex(chance.choice(ids))
    with closing(sqlite3.connect(path / "blobs" / "small.db", isolation_level=None)) as pack:
        pack.execute("PRAGMA synchronous = OFF")
        records = dict(pack.execute("SELECT id, record FROM blobs"))
        record = records.pop(id)
        other = chance.choice(sorted(records.values()))
        if swapped := chance.choice([other, record[:92] + other[92:], None]):
            return pack.execute("UPDATE blobs SET record = ? WHERE id = ?", (swapped, id))
        return pack.execute("DELETE FROM blobs WHERE id = ?", (id,))


@pytest.mark.slow
def test_no_alteration_of_a_store_is_missed(store, tmp_path):
    run, other = sample.record(store, 1, large=True), sample.record(store, 2)
    assert sample.verdict(store, run) == ("trusted", "")
    missed, copy = [], tmp_path / "copy"
    for seed in range(500):
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(store.path, copy)
        alter_store(random.Random(seed), WAYS[seed % len(WAYS)], copy, run, other)
        if sample.verdict(Store(copy), run)[0] not in ("altered", "cut-short"):
            missed.append(seed)
    assert missed == []


def alter_files(chance, way, files, foreign):
    name = "events/000000000000.jsonl"
    if way == "swap-blob":
        index = [json.loads(line) for line in files["blobs.jsonl"].splitlines()]
        one, other = chance.sample(index, 2)
        if chance.random() < 0.5:
            return files | {"blobs.zst": flip(chance, files["blobs.zst"])}
        one |= chance.choice([other | {"id": one["id"]}, {"withheld": "secret"}])
        return files | {"blobs.jsonl": "\n".join(map(json.dumps, index)).encode()}
    if way == "index":
        name = chance.choice(["statement.json", "marks", "blobs.jsonl"])
        return files | {name: chance.choice([foreign[name], flip(chance, files[name][:-1])])}
    own, theirs = (each[name].split(b"\n")[:-1] for each in (files, foreign))
    return files | {name: b"".join(line + b"\n" for line in alter_lines(chance, way, own, theirs))}


@pytest.mark.slow
def test_no_alteration_of_a_bundle_is_missed_by_either_verifier(store, tmp_path):
    path = sample.bundle(store, sample.record(store, 1), tmp_path / "bundle")
    foreign = sample.unpack(sample.bundle(store, sample.record(store, 2), tmp_path / "other"))
    files, key = sample.unpack(path), str(store.signing_key().public)
    assert sample.verdict(store, sample.pack(path, files)) == ("trusted", "")
    assert independent.verify_bundle(path, [key]) == "trusted"
    for seed in range(500):
        sample.pack(path, alter_files(random.Random(seed), WAYS[seed % len(WAYS)], files, foreign))
        verdicts = (sample.verdict(store, path)[0], independent.verify_bundle(path, [key]))
        assert verdicts == ("altered", "altered"), seed


@pytest.mark.slow
def test_no_byte_of_a_bundle_can_change_and_any_cut_reads_as_one(store, tmp_path):
    path = sample.bundle(store, sample.record(store), tmp_path / "bundle")
    whole, chance = path.read_bytes(), random.Random(0)
    # The ends are where the container describes itself.
    ends = [*range(0, 50, 2), *range(len(whole) - 480, len(whole), 2)]
    for at in [*ends, *range(60, len(whole), 97)]:
        path.write_bytes(whole[:at] + flip(chance, whole[at : at + 1]) + whole[at + 1 :])
        assert sample.verdict(store, path)[0] in ("altered", "cut-short"), at
        path.write_bytes(whole[:at])
        assert sample.verdict(store, path)[0] == "cut-short", at
    path.write_bytes(whole + b"x")
    assert sample.verdict(store, path)[0] == "altered"


def test_the_first_changed_event_is_named(user, store, tmp_path):
    files = sample.unpack(sample.bundle(store, sample.record(store), tmp_path / "bundle"))
    name = "events/000000000000.jsonl"
    events = files[name].replace(b"make 2", b"make X").replace(b"make 4", b"make Y")
    hashes = lines.shared_hashes(0, events.split(b"\n")[:-1])
    seq = next(n for n, mark in enumerate(files["marks"]) if mark != hashes[n][0])
    done = user.firsthand("verify", sample.pack(tmp_path / "b", files | {name: events}), status=5)
    assert seq in (17, 45)  # one time in 256, the first has kept its mark
    assert done.stdout == f"altered: event {seq} (exec) was changed\n"


def test_a_whole_run_cannot_stand_in_for_another(store):
    one, other = sample.record(store, 1), sample.record(store, 2)
    shutil.copy(store.path / "runs" / other / "ledger.db", store.path / "runs" / one)
    assert sample.verdict(store, one) == (
        "altered",
        f"the last checkpoint is for run {other}, not for {one}",
    )


def test_a_damaged_newest_run_is_still_last(user, store):
    sample.record(store, 1)
    run = sample.record(store, 2)
    (store.path / "runs" / run / "ledger.db").write_bytes(b"x" * 5000)
    assert user.firsthand("verify", "last", status=None).returncode in (4, 5)
    assert user.json("list")[-1]["problem"]
    user.firsthand("export", run, "-o", "b", status=1)


@pytest.mark.parametrize("rendition", [{"denied": "rule"}, {"exe": "/bin/true"}, {"seq": 0}])
def test_a_redacted_event_cannot_speak_for_a_public_field(store, rendition):
    with store.open(sample.record(store)) as reader:
        line = next(line for line in reader.lines() if b'"exec"' in line)
    assert lines.shared_hash(lines.withhold_private(line, {"argv": []})) == lines.shared_hash(line)
    with pytest.raises(sample.Altered):
        lines.shared_hash(lines.withhold_private(line, rendition))


def test_a_checkpoint_kept_elsewhere_exposes_a_holder_of_the_key(user, store, monkeypatch):
    run = sample.record(store, 1)
    with store.open(run) as reader:
        note = list(reader.batches())[2].note
    assert 1 < Checkpoint.read(note).size < 50
    user.write({"kept": note.replace("\n", "\r\n")})
    user.firsthand("verify", run, "--checkpoint", "kept")
    store.remove(run)
    monkeypatch.setattr(store, "new_id", lambda: run)
    sample.record(store, 2)
    user.firsthand("verify", run)
    done = user.firsthand("verify", run, "--checkpoint", "kept", status=5)
    assert "are not those that were signed" in done.stdout


def test_a_forged_or_stale_cache_is_not_believed(store):
    run, other = sample.record(store, 1), sample.record(store, 2)
    with store.open(run) as reader:
        reader.cache("story", b"true")
    [file] = (store.path / "runs" / run / "cache").iterdir()
    shutil.copytree(file.parent, store.path / "runs" / other / "cache")
    assert store.open(run).cached("story") == b"true"
    assert store.open(other).cached("story") is None
    file.write_bytes(file.read_bytes().replace(b"true", b"fake"))
    assert store.open(run).cached("story") is None
