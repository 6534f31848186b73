"""A damaged blob or a killed sensor does not make a later record wrong."""

import os
import random
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from firsthand.ledger import Store
from firsthand.model.events.run import Gap
from support.files import changes, state


def edit_rows(store, statement):
    with closing(sqlite3.connect(store / "blobs" / "small.db", isolation_level=None)) as pack:
        assert pack.execute(statement).rowcount


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def flip_unseen(path):
    """As a disk would, which tells nobody."""
    status = path.stat()
    flip(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


SMALL = "WHERE length(record) BETWEEN 5000 AND 6000"
ROWS = {
    "a missing row": f"DELETE FROM blobs {SMALL}",
    "a short row": f"UPDATE blobs SET record = substr(record, 1, 200) {SMALL}",
    "every tree": "UPDATE blobs SET record = substr(record, 1, 99) WHERE length(record) < 1000",
}
FILES = {
    "a missing file": os.unlink,
    "a short file": lambda path: os.truncate(path, 10),
    "a flipped bit": flip,
    "decay that verify finds": flip_unseen,
}


@pytest.mark.parametrize("damage", [*ROWS, *FILES])
def test_a_later_run_mends_a_damaged_blob_from_the_file(user, tmp_path, damage):
    noise = random.Random(0).randbytes
    user.write({"in/small": noise(5000), "in/medium": noise(300_000), "large": noise(3 << 20)})
    before = state(user.workspace)
    time.sleep(0.03)  # so that the index vouches for them
    user.sh("true", "--name", "first")
    user.sh("true")
    if damage in ROWS:
        edit_rows(user.store, ROWS[damage])
    for path in user.store.glob("blobs/??/*") if damage in FILES else ():
        FILES[damage](path)
    if "verify" in damage:
        assert user.firsthand("verify", "first", status=None).returncode
    user.sh("rm -r in large")
    user.firsthand("restore", "last", "--step", 0, "--to", tmp_path / "back")
    assert state(tmp_path / "back") == before
    user.firsthand("verify", "first")


def test_firsthands_own_writes_leave_the_small_blobs_trusted(user):
    def era():
        return Store(user.store).blobs.era

    user.sh("echo 1 > file", "--name", "first")
    begun = era()
    user.sh("echo 2 > file")
    user.firsthand("rm", "first")
    user.firsthand("diff", "last")
    assert era() == begun


EBPF = pytest.param("ebpf", marks=[pytest.mark.root, pytest.mark.privileged])


@pytest.mark.parametrize("sensor", ["supervisor", EBPF])
def test_a_killed_sensor_leaves_a_gap_and_no_change_marked_outside(user, sensor):
    script = "echo ready; n=0; while :; do n=$((n+1)); echo > f$n; done"
    with user.start("run", "--sensor", sensor, "--", "sh", "-c", script) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        tasks = Path(f"/proc/{recorder.pid}/task").glob("*/children")
        (child,) = (
            int(pid) for task in tasks for pid in task.read_text().split() if is_sensor(pid)
        )
        while not (user.workspace / "f20").exists():
            pass
        os.kill(child, signal.SIGKILL)
        recorder.communicate()
    assert recorder.returncode == 125
    found = changes(user)
    assert len(found) >= 20 and not any(change.outside for change in found.values())
    with Store(user.store).open("last") as reader:
        assert [gap.source for gap in reader.events([Gap])] == [sensor]


def is_sensor(pid):
    return "supervisor" in Path(f"/proc/{pid}/cmdline").read_text().partition("\0")[0]
