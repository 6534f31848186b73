"""Kills and full disks. FIRSTHAND_TEST_KILLS=200 sets how many real runs are killed."""

import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from ledger import sample

from firsthand.ledger import Store
from firsthand.model.events.kernel import Open
from support.namespaces import libc
from support.screen import wait_for

# Forks a writer for each seed and kills it, anywhere from before the store exists to after the
# seal. Prints how many events the writer had been told were durable. Only one that is to be killed
# late may seal, so that a slow killer still interrupts about half of them.
KILLER = """
import os, random, signal, sys, time
from firsthand.model.events.kernel import Open
from firsthand.ledger import Store
from ledger import sample

def write(path, seed, told, seals=True):
    chance, writer = random.Random(seed), sample.begin(Store(path))
    for n in range(6):
        body = chance.randbytes(chance.choice([9, 140_000]))
        writer.append(sample.request(writer.blobs.put(body)))
        writer.extend(Open(path=f"/{n}/{i}", access="read") for i in range(99))
        writer.flush()
        os.write(told, b".")
    sample.finish(writer) if seals else signal.pause()

write(f"{sys.argv[1]}/warm", 0, os.pipe()[1])
began = time.monotonic()
write(f"{sys.argv[1]}/timed", 0, os.pipe()[1])
whole = time.monotonic() - began
for seed in range(200):
    heard, told = os.pipe()
    chance = random.Random(seed)
    awaited = chance.choice([0, 0, 1, 3, 5, 6])
    if not (pid := os.fork()):
        write(f"{sys.argv[1]}/{seed // 4}", seed, told, awaited == 6)
        os._exit(0)
    os.close(told)
    flushes = b"".join(os.read(heard, 1) for _ in range(awaited))
    time.sleep(chance.random() * min(whole, 0.1) / 3)
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    print(len(flushes + os.read(heard, 9)) * 100, flush=True)
    os.close(heard)
    sys.stdin.readline()
"""


def test_200_killed_writers_lose_nothing_durable_and_never_read_as_whole(tmp_path):
    known, statuses = set(), []
    with subprocess.Popen(
        [sys.executable, "-c", KILLER, tmp_path],
        env={"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    ) as killer:
        for seed in range(200):
            durable, store = int(killer.stdout.readline()), Store(tmp_path / str(seed // 4))
            new = [run for run in store.runs() if run.id not in known]
            assert sum(run.events for run in new) >= durable, seed
            for run in new:
                known.add(run.id)
                statuses.append(run.status)
                verdict, problem = sample.verdict(store, run.id)
                if run.status == "done":
                    assert (verdict, run.events) == ("trusted", 602), seed
                else:
                    assert (run.status, verdict) == ("interrupted", "cut-short"), (seed, problem)
                    assert "are intact" in problem or "no events" in problem, seed
            killer.stdin.write(b"\n")
    assert statuses.count("interrupted") > 80


def workload_is_gone(mark):
    for cmdline in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if mark.encode() in cmdline.read_bytes():
                return False
        except OSError:
            continue
    return True


@pytest.mark.parametrize("seed", range(int(os.environ.get("FIRSTHAND_TEST_KILLS", 6))))
def test_a_killed_recorder_takes_its_workload_and_leaves_an_interrupted_run(user, store, seed):
    script = f"echo go; i=0; while :; do i=$((i+1)); : > f$i; sleep 0.01; done # {user.home}"
    with user.start("run", "--", "sh", "-c", script) as recorder:
        try:
            assert recorder.stdout.readline() == "go\n"
            wait_for(store.runs)
            time.sleep(random.Random(seed).random() * 0.6)  # the moment of the kill
            committed = store.runs()[0].events
        finally:
            recorder.kill()
    wait_for(lambda: workload_is_gone(f"done # {user.home}"))
    [run] = store.runs()
    assert (run.status, run.exit_code) == ("interrupted", None) and run.events >= committed
    verdict, problem = sample.verdict(store, run.id)
    assert verdict == "cut-short" and "are intact" in problem
    made = [e.path for e in store.open(run.id).events([Open]) if e.created]
    assert made == [f"{user.workspace}/f{n + 1}" for n in range(len(made))]


@contextmanager
def small_disk(path):
    path.mkdir(parents=True)
    assert libc.mount(b"tmpfs", bytes(path), b"tmpfs", 0, b"size=6m,mode=700") == 0
    try:
        yield
    finally:
        libc.umount2(bytes(path), 2)


def fill(folder):
    with (folder / "filler").open("ab", buffering=0) as file, pytest.raises(OSError):
        while True:
            file.write(bytes(4096))


@pytest.mark.parametrize("work", ["cat /dev/null", "head -c 9999 /dev/urandom"])
def test_a_full_disk_stops_the_workload_and_the_run_reads_as_interrupted(user, work):
    script = f"echo go; while :; do {work} > out; done # {user.home}"
    with small_disk(user.store), user.start("run", "--", "sh", "-c", script) as recorder:
        try:
            assert recorder.stdout.readline() == "go\n"
            fill(user.store)
            _, errors = recorder.communicate()
        finally:
            recorder.kill()
        assert recorder.returncode == 125 and "is full" in errors and "Traceback" not in errors
        assert workload_is_gone(f"done # {user.home}")
        fill(user.store)
        assert [run["status"] for run in user.json("list")] == ["interrupted"]
        assert "are intact" in user.firsthand("verify", status=4).stdout
        assert "is full" in user.sh("touch ran", status=125).stderr
        assert not (user.workspace / "ran").exists()


def test_the_reserve_takes_the_last_events_and_a_killed_run_opens_on_a_full_disk(user, store):
    with small_disk(user.store):
        writer, failures = sample.begin(store), []
        writer.on_failure(failures.append)
        writer.flush()
        fill(user.store)
        writer.append(sample.request(None, target=random.Random(0).randbytes(50_000).hex()))
        writer.flush()
        run = sample.finish(writer)
        assert ["is full" in failure.cause for failure in failures] == [True]
        assert [event.kind for event in store.open(run).events()] == ["start", "request", "end"]
        assert store.open(run).info.status == "interrupted"

        (user.store / "filler").unlink()
        with user.start("run", "--", "sh", "-c", "echo go; sleep 60") as recorder:
            recorder.stdout.readline()
            wait_for(lambda: store.runs()[-1].events > 2)
            recorder.kill()
        for memory in user.store.rglob("*-shm"):  # as after a copy, or a restart
            memory.unlink()
        fill(user.store)
        assert "are intact" in user.firsthand("verify", status=4).stdout
