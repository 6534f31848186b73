"""Every later release must open what format 1 wrote. Don't make these files again."""

import json
import shutil
import sqlite3
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import pytest
from ledger import independent

FIXTURE = Path(__file__).with_name("format-1")
KEY, BUNDLE = FIXTURE / "key.pub", FIXTURE / "sample.bundle"


@pytest.mark.parametrize("ref", ["sample", BUNDLE], ids=["store", "bundle"])
def test_format_1_verifies_and_reads(user, ref):
    if ref == "sample":
        shutil.copytree(FIXTURE / "store", user.store)
    expected = json.loads((FIXTURE / "expected.json").read_text())
    [report] = user.json("verify", ref, "--key", KEY)
    assert report | expected == report
    events = user.json("events", ref)
    assert len(events) == expected["events"]
    assert [event for event in events if event.get("topic") == "unknown"] == []
    shell, cat, *_ = user.json("processes", ref)
    assert (shell["exit_code"], cat["argv"]) == (3, ["cat", ".env"])
    assert cat["stdout"].startswith("DB_PASSWORD=[redacted ")
    changes = {change["path"]: change for change in user.json("diff", ref)}
    assert changes["notes.txt"]["after_sha256"] == sha256(b"one\ntwo\n").hexdigest()
    assert "+two\n" in user.firsthand("diff", ref).stdout
    assert "refused.example" in user.firsthand("show", ref).stdout


def test_format_1_is_as_documented(user):
    key, proof = KEY.read_text().strip(), FIXTURE / "sample.proof"
    assert independent.verify_bundle(BUNDLE, [key]) == "trusted"
    assert independent.verify_proof(proof.read_text(), key)["seq"] == 5
    user.firsthand("verify", proof, "--key", KEY)


def test_a_run_of_a_later_format_asks_for_an_upgrade(user):
    user.firsthand("run", "--", "true")
    [ledger] = user.store.glob("runs/*/ledger.db")
    with closing(sqlite3.connect(ledger)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
        database.execute("PRAGMA user_version = 3")
    said = user.firsthand("verify", ledger.parent.name, status=1).stderr
    assert "is in format 3" in said
    assert "Upgrade firsthand" in said
