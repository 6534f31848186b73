"""Processes that were running already are recorded, and are none the worse for it."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from firsthand.sensors.ebpf.watch import Watch
from support import cgroups
from support.screen import wait_for

pytestmark = [pytest.mark.root, pytest.mark.privileged]


@pytest.fixture
def started(tmp_path):
    """started(script) is a shell in a cgroup of the test's, which waits for a line to go on."""
    cgroup, shells = cgroups.Cgroup(cgroups.of("self")), []

    def start(script):
        whole = f"echo $$ > {cgroup.path}/cgroup.procs; echo; read x; {script}"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        shells.append(subprocess.Popen(["sh", "-c", whole], cwd=tmp_path, **pipes))
        shells[-1].stdout.readline()
        return shells[-1]

    start.cgroup = cgroup.path
    yield start
    for shell in shells:
        shell.kill()
        shell.communicate()
    cgroup.remove()


@pytest.mark.parametrize("everyone", [False, True])
def test_a_tree_is_followed_and_its_neighbours_only_if_asked(started, tmp_path, everyone):
    target, events = started("mkdir ours; echo said; exit 3"), []
    watch = Watch(started.cgroup, [target.pid], everyone)
    watch.start(events.extend)
    (first,) = events
    assert (first.kind, first.pid, first.exe) == ("exec", target.pid, os.path.realpath("/bin/sh"))
    started("mkdir theirs").communicate(b"\n")
    target.communicate(b"\n")
    watch.wait()
    made = [event.path for event in events if event.kind == "mkdir"]
    assert made == [str(tmp_path / name) for name in ["theirs"] * everyone + ["ours"]]
    child = next(e for e in events if e.kind == "exec" and e.argv == ["mkdir", "ours"])
    assert child.parent == first.process and child.sha256
    assert [e.data for e in events if e.kind == "output" and e.pid == target.pid] == ["said\n"]
    assert (events[-1].kind, events[-1].exit_code) == ("exit", 3)


def test_a_stalled_reader_holds_nobody_back_and_stopping_kills_nobody(started):
    target = started("i=0; while [ $((i+=1)) -lt 30000 ]; do : < /dev/null; done; echo; read x")
    flowing, events = threading.Event(), []
    watch = Watch(started.cgroup, [target.pid], False, ring_bytes=1 << 17)
    flowing.set()
    watch.start(lambda batch: flowing.wait() and events.extend(batch))
    flowing.clear()
    os.write(target.stdin.fileno(), b"\n")
    target.stdout.readline()
    flowing.set()
    watch.stop()
    watch.wait()
    assert any(event.kind == "gap" and event.count for event in events)
    target.communicate(b"\n")
    assert target.returncode == 0


# The first process of a pid namespace reports its death, kills the others, and becomes a zombie
# only when they have been reaped. Here the parent of the other never does that.
DYING = """
import ctypes, os, signal
assert ctypes.CDLL(None).unshare(0x20000000) == 0  # CLONE_NEWPID
first, other = (os.fork() or signal.pause() for _ in range(2))
os.kill(first, signal.SIGKILL)
os.waitid(os.P_PID, other, os.WEXITED | os.WNOWAIT)
print(first, flush=True)
input()
"""


def python(started, tmp_path, source):
    """The process, and the first line that it prints."""
    (tmp_path / "program.py").write_text(source)
    process = started(f"exec {sys.executable} -S program.py")
    os.write(process.stdin.fileno(), b"\n")
    return process, process.stdout.readline()


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def test_a_process_that_is_already_dying_is_not_waited_for(started, tmp_path):
    dying, events = int(python(started, tmp_path, DYING)[1]), []
    assert state(dying) != "Z"
    watch = Watch(started.cgroup, [dying], False)
    watch.start(events.extend)
    if events:
        watch.stop()  # or this test would hang where it should fail
    watch.wait()
    assert events == []


def test_a_process_that_dies_outside_the_cgroup_is_a_gap_and_is_not_waited_for(started):
    away = f"echo \\$$ > {os.path.dirname(started.cgroup)}/cgroup.procs"
    target, events = started(f'sh -c "{away}"; exit 3'), []
    watch = Watch(started.cgroup, [target.pid], False)
    watch.start(events.extend)
    target.communicate(b"\n")
    watch.wait()
    assert [event.exit_code for event in events if event.kind == "exit"] == [3]
    assert [event.count for event in events if "ended unseen" in getattr(event, "reason", "")] == [
        1
    ]


HEADLESS = """
import ctypes, os, threading
threading.Thread(target=lambda: (input(), os.mkdir("made"), os._exit(3))).start()
print(flush=True)
ctypes.CDLL(None).pthread_exit(0)
"""


def test_a_process_whose_first_thread_has_ended_is_known_by_another(started, tmp_path):
    target, events = python(started, tmp_path, HEADLESS)[0], []
    wait_for(lambda: state(target.pid) == "Z")
    watch = Watch(started.cgroup, [target.pid], False)
    watch.start(events.extend)
    target.communicate(b"\n")
    watch.wait()
    acts = [event for event in events if event.kind in ("exec", "mkdir", "exit")]
    assert [(act.kind, act.process) for act in acts] == [("exec", 1), ("mkdir", 1), ("exit", 1)]
    assert (acts[0].argv[-1], acts[-1].exit_code) == ("program.py", 3)
