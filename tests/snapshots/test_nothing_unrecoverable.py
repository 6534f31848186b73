"""No file that was there before a run is lost through it, nor the work of a run under review."""

import os
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import pytest

from firsthand.snapshots.limits import size
from support.files import state
from support.namespaces import libc
from support.screen import wait_for

MIB, GIB = 1 << 20, 1 << 30


@contextmanager
def small_disk(path, megabytes):
    path.mkdir(parents=True)
    assert libc.mount(b"tmpfs", bytes(path), b"tmpfs", 0, b"size=%dm,mode=700" % megabytes) == 0
    try:
        yield
    finally:
        libc.umount2(bytes(path), 2)


def test_a_file_over_the_limit_that_the_run_moves_comes_back(user):
    content = os.urandom(MIB) + bytes(109 * MIB)
    user.write({"weights.bin": content, "data/keep": ""})
    assert "too large" not in user.sh("mv weights.bin data/").stderr
    assert all(each["kept"] for each in user.json("diff", "last"))
    user.firsthand("restore", "last", "--step", 0)
    assert (user.workspace / "weights.bin").read_bytes() == content
    assert os.listdir(user.workspace / "data") == ["keep"]


def test_what_one_run_only_hashed_the_next_keeps(user):
    user.write({"log": "x"})
    user.firsthand("gc", "--file-limit", "2K", "--save")
    said = user.sh("seq 2000 > made; seq 3000 > log; sleep 0.05").stderr
    assert f"too large to keep: {user.workspace}/made (" in said
    assert {each["path"]: each["kept"] for each in user.json("diff", "last")} == {
        "made": False,
        "log": True,
    }
    before = state(user.workspace)
    user.sh("rm made log")
    user.firsthand("restore", "last", "--step", 0)
    assert state(user.workspace) == before


def test_a_sparse_terabyte_is_kept_and_comes_back_sparse(user):
    marks = {0: b"first", 5 * GIB - 3: b"astride", 9 * GIB: os.urandom(3 * MIB), 1 << 40: b"last"}
    with (user.workspace / "image").open("wb") as image:
        for offset, data in marks.items():
            os.pwrite(image.fileno(), data, offset)
    user.sh("mv image moved", "--name", "move")
    assert all(each["kept"] for each in user.json("diff", "move"))
    user.sh("rm moved")
    assert size(user.store) < 5 * MIB
    user.firsthand("verify", "last")
    user.firsthand("restore", "move", "--step", 0)
    with (user.workspace / "image").open("rb") as image:
        status = os.fstat(image.fileno())
        assert status.st_size == (1 << 40) + 4 and status.st_blocks * 512 < 5 * MIB
        assert {at: os.pread(image.fileno(), len(marks[at]), at) for at in marks} == marks


def test_without_room_the_run_does_not_start_and_the_space_is_given_back(user):
    user.write({f"data/{n}": os.urandom(2 * MIB + n) for n in range(5)})
    with small_disk(user.store, 8):
        refused = user.sh("rm -r data", status=125).stderr
        assert "--hash-only" in refused and f"{user.workspace}/data/" in refused
        assert len(os.listdir(user.workspace / "data")) == 5 and size(user.store) < MIB
        user.sh("true", "--hash-only", "data")


def test_files_that_their_owner_has_locked_are_kept(user):
    user.write({"shut/inner": "inner", "locked": "locked"})
    for name in ("shut", "locked"):
        (user.workspace / name).chmod(0)
    user.sh("! ls -l locked | grep -v '^----------' && chmod 700 shut && rm -rf shut locked")
    user.firsthand("restore", "last", "--step", 0)
    for name in ("shut", "locked"):
        assert (user.workspace / name).stat().st_mode & 0o777 == 0
        (user.workspace / name).chmod(0o700)
    assert [(user.workspace / n).read_text() for n in ("shut/inner", "locked")] == [
        "inner",
        "locked",
    ]


def test_a_run_does_not_start_beside_folders_too_deep_to_keep(user):
    user.write({"deep/" + "d/" * 205 + "file": "content"})
    refused = user.sh("rm -r deep", status=125).stderr
    assert f"{user.workspace}/deep: it holds folders more than 200" in refused
    assert "--hash-only" in refused and (user.workspace / "deep").exists()
    user.sh("true", "--hash-only", "deep")
    user.sh("true", "--review")


@pytest.mark.root
@pytest.mark.privileged
def test_a_run_does_not_start_beside_a_file_that_it_could_delete_and_nobody_can_save(user):
    user.write({"theirs": "content", "volume/inner": "content"})
    for name in ("theirs", "volume"):
        os.chown(user.workspace / name, 4321, 4321)
        (user.workspace / name).chmod(0o700)

    def run(*flags):
        plain = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]  # root, with a user's rights
        command = [*plain, user.start("--version").args[0], "run", "--isolation", "none", *flags]
        options = {"cwd": user.workspace, "env": user.env, "capture_output": True, "text": True}
        return subprocess.run([*command, "--", "true"], **options)

    refused = run()
    assert refused.returncode == 125 and "theirs: you can't read it" in refused.stderr
    assert "volume" not in refused.stderr
    assert run("--hash-only", "theirs").returncode == 0


def test_the_copy_of_a_review_outlasts_a_full_store_and_gc(user):
    with small_disk(user.store / "blobs", 4):
        script = "head -c 6000000 /dev/urandom > result"
        said = user.sh(script, "--review", "--name", "work", status=125).stderr
        (copy,) = user.store.glob("scratch/*/review")
        assert str(copy) in said and "firsthand apply" in said
        user.sh("true")
        assert "not all applied" in user.firsthand("gc", "--budget", 1).stdout
        assert (copy / "result").stat().st_size == 6_000_000
        user.firsthand("rm", "work")
        assert not copy.exists()


def test_the_copy_of_a_killed_review_outlasts_gc(user):
    script = "echo work > result; echo ready; read line"
    flags = "--review", "--name", "killed"
    with user.start("run", *flags, "--", "sh", "-c", script, stdin=-1) as live:
        assert live.stdout.readline() == "ready\n"
        live.kill()
    wait_for(lambda: user.json("list")[0]["status"] != "running")
    user.sh("true", "--review")
    user.firsthand("gc", "--retention", "1ms")
    assert [each.read_text() for each in user.store.glob("scratch/*/review/result")] == ["work\n"]
    assert len(os.listdir(user.store / "scratch")) == 1
    user.firsthand("apply", "killed")
    user.firsthand("gc")
    assert (user.workspace / "result").read_text() == "work\n"
    assert not os.listdir(user.store / "scratch")


def test_the_copy_for_a_review_has_an_open_database_with_its_log(user):
    with closing(sqlite3.connect(user.workspace / "app.db", isolation_level=None)) as database:
        database.executescript(
            "PRAGMA journal_mode=WAL; CREATE TABLE t(a); INSERT INTO t VALUES(7)"
        )
        read = "import sqlite3; print(*sqlite3.connect('app.db').execute('SELECT a FROM t'))"
        assert user.firsthand("run", "--review", "--", "python3", "-c", read).stdout == "(7,)\n"
