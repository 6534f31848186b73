"""Every program is recorded, however it starts and ends, and none outlives the run."""

import errno
import hashlib
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from firsthand import text
from firsthand.errors import FirsthandError
from support.sensing import PYTHON

pytestmark = pytest.mark.root


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def test_a_program_has_its_file_arguments_folder_parent_and_end(run):
    odd = os.fsdecode(b"\xff\xfe caf\xc3\xa9 \xee\xbe\x80 \xe2\x82")
    before = time.time_ns()
    run.run("sh", "-c", 'cd /usr; /bin/true "" "$0"; exit 7', odd, status=7)
    shell, true = run.all("exec")
    assert (shell.process, shell.parent, shell.cwd) == (1, 0, str(run.folder))
    assert (true.parent, true.ppid, true.cwd) == (1, shell.pid, "/usr")
    assert true.argv == ["/bin/true", "", text.from_os(odd)]
    assert (true.exe, true.sha256) == (os.path.realpath("/bin/true"), sha256("/bin/true"))
    assert true.stdio[0] == "/dev/null"
    assert run.one("clone").child == true.pid
    end = run.one("exit", process=true.process)
    assert before < true.time_ns < end.time_ns < time.time_ns()
    assert (end.exit_code, run.one("exit", process=1).exit_code) == (0, 7)


def test_a_script_is_named_and_hashed_beside_its_interpreter(run):
    sizes = [55, 56, 63, 64, 65, 119, 120, 65536, 65537]
    for size in sizes:
        script = run.folder / f"s{size}"
        script.write_text("#!/bin/sh\n".ljust(size, "#"))
        script.chmod(0o755)
    run.sh(";".join(f"./s{size}" for size in sizes))
    for size in sizes:
        found = run.one("exec", script=run.path(f"s{size}"))
        assert found.script_sha256 == sha256(found.script)
        assert (found.exe, found.argv) == (os.path.realpath("/bin/sh"), ["/bin/sh", f"./s{size}"])


def test_a_program_that_is_overwritten_is_hashed_again(run):
    run.sh("cp /bin/true p; ./p; cat /bin/false > p; ./p", status=1)
    hashes = [event.sha256 for event in run.all("exec", exe=run.path("p"))]
    assert hashes == [sha256("/bin/true"), sha256("/bin/false")]


def test_a_program_in_memory_is_hashed(run):
    run.python(
        "import os; f = os.memfd_create('x'); os.write(f, open('/bin/true', 'rb').read());"
        "os.execve(f, ['disguise'], {})"
    )
    found = run.one("exec", argv=["disguise"])
    assert (found.exe, found.sha256, found.script) == ("/memfd:x", sha256("/bin/true"), "")


def test_a_thread_can_exec(run):
    run.python(
        "import os, threading, time;"
        "threading.Thread(target=os.execv, args=('/bin/sh', ['sh', '-c', 'exit 4'])).start();"
        "time.sleep(99)",
        status=4,
    )
    assert run.one("exit").process == run.one("exec", parent=1).process
    assert not run.all("clone")


def test_a_failed_exec_belongs_to_its_caller(run):
    run.sh("./absent a b", status=127)
    failed = run.one("exec", errno=errno.ENOENT)
    assert (failed.process, failed.exe) == (1, run.path("absent"))
    assert failed.argv == ["./absent", "a", "b"]


def test_a_detached_process_is_recorded(run):
    run.sh("mkfifo done; (setsid sh -c '/bin/true deep; echo > done' &); read x < done")
    assert run.one("exit", process=run.one("exec", argv=["/bin/true", "deep"]).process)


def test_death_by_a_signal_is_told_apart_from_an_exit(run):
    run.sh("kill -SEGV $$", status=128 + signal.SIGSEGV)
    assert (run.one("exit").signal, run.one("exit").exit_code) == (signal.SIGSEGV, None)
    assert run.outcome.signal == signal.SIGSEGV


@pytest.mark.parametrize(
    ("command", "status", "error"),
    [("absent", 127, errno.ENOENT), ("/etc/passwd", 126, errno.EACCES)],
)
def test_a_command_that_cannot_start_ends_as_in_a_shell(run, command, status, error):
    assert run.run(command, status=status).outcome.exec_errno == error


def test_the_command_gets_its_environment_and_no_descriptor_or_signal_state_of_ours(run):
    script = "env -u PWD; grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"
    env = {"A": "b=c", "PATH": "/usr/bin:/bin"}
    expected = subprocess.check_output(["sh", "-c", script], env=env, text=True)
    assert run.sh(script, env=env).stdout == expected


def test_the_launcher_is_out_of_reach(run):
    run.sh("kill -KILL 1; kill -STOP 1; ! cat /proc/1/environ && ! readlink /proc/1/fd/2")
    assert all(event.pid != 1 for event in run.events)


def holders(marker):
    """Descriptors that become readable when the processes that carry `marker` have ended."""
    pids = subprocess.run(["pgrep", "-f", f"^sleep {marker}$"], capture_output=True).stdout.split()
    return [os.pidfd_open(int(pid)) for pid in pids]


def all_end(pidfds, seconds):
    ended = all(select.select([fd], [], [], seconds)[0] for fd in pidfds)
    for fd in pidfds:
        os.close(fd)
    return ended and bool(pidfds)


@pytest.mark.parametrize("isolation", [{}, {"wrapper": []}], ids=["namespaces", "none"])
def test_nothing_outlives_the_command(run, isolation):
    marker = f"999.{os.getpid()}"
    go = run.gate()
    run.start("sh", "-c", f"setsid sleep {marker} & read x", **isolation)
    sleeper = run.until("exec", argv=["sleep", marker])
    left = holders(marker)
    go()
    run.finish()
    assert all_end(left, 0)
    assert run.one("exit", process=sleeper.process).signal == signal.SIGKILL


@pytest.mark.parametrize("isolation", ["{}", "{'wrapper': []}"], ids=["namespaces", "none"])
def test_the_workload_dies_with_the_recorder(tmp_path, isolation):
    marker = f"998.{os.getpid()}"
    recorder = f"""
import os, pathlib, signal
from support.sensing import Sensed
run = Sensed(pathlib.Path({str(tmp_path)!r}))
run.start("sh", "-c", "setsid sleep {marker} & wait", **{isolation})
run.until("exec", argv=["sleep", "{marker}"])
os.kill(run.supervisor_pid, signal.SIGSTOP)  # as if it were stuck in some wait
print(flush=True)
run.finish()
"""
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    with subprocess.Popen([sys.executable, "-c", recorder], env=env, stdout=subprocess.PIPE) as it:
        it.stdout.readline()
        left = holders(marker)
        it.kill()
    assert all_end(left, 60)


def test_the_workload_dies_if_events_cannot_be_kept(run):
    def refuse(events):
        raise FirsthandError("the disk is full")

    run.emit = refuse
    with pytest.raises(FirsthandError, match="disk is full"):
        run.run("sleep", "999")


def test_kill_ends_a_forking_workload_and_every_process_has_its_exit(run):
    run.start("sh", "-c", "for i in 1 2 3; do (while :; do /bin/true; done) & done; wait")
    run.until("exec", process=40)
    run.sandbox.kill()
    run.finish(128 + signal.SIGKILL)
    assert {event.child for event in run.all("clone")} <= {event.pid for event in run.all("exit")}


def test_a_failed_wrapper_is_quoted(run):
    with pytest.raises(FirsthandError) as raised:
        run.start("true", wrapper=[shutil.which("sh"), "-c", "echo no namespaces >&2; exit 1"])
    assert "no namespaces" in raised.value.cause


def test_sync_returns_after_completed_acts_are_emitted(run):
    os.mkfifo(run.folder / "told")
    go = run.gate()
    run.allow_fifos().start("sh", "-c", ": > made; exec 3> told; read x")
    with open(run.folder / "told"):
        run.sandbox.sensor.sync()
        assert run.all("open", path=run.path("made"))
    go()
    run.finish()
    run.sandbox.sensor.sync()


def test_with_a_terminal_the_command_can_be_suspended_continued_and_interrupted(run):
    master, slave = os.openpty()
    script = (
        "import os, signal; signal.signal(signal.SIGINT, signal.SIG_DFL);"
        "os.write(1, b'%r' % (os.tcgetpgrp(0) == os.getpid())); os.write(1, os.read(0, 9));"
        "signal.pause()"
    )
    run.start(PYTHON, "-S", "-c", script, stdio=(slave,) * 3, terminal=slave)
    run.until("output", data="True")
    os.write(master, b"\x1a")
    assert run.stops.acquire(timeout=60)
    run.sandbox.signal(signal.SIGCONT)
    os.write(master, b"on\n")
    run.until("output", data="on\n")
    os.write(master, b"\x03")
    run.finish(128 + signal.SIGINT)
    assert not run.stops.acquire(blocking=False)
    os.close(master)
    os.close(slave)
