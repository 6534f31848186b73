"""An ordinary user gets eBPF from the helper, and nothing else. Each test has a private copy."""

import errno
import json
import mmap
import os
import signal
import stat
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from firsthand.errors import FirsthandError
from firsthand.scripted import Shell, Write
from firsthand.sensors.ebpf import installation
from firsthand.sensors.ebpf.helper import Helper
from firsthand.sensors.ebpf.sensor import Ebpf
from support import cgroups, privately
from support.agents import run_agent
from support.privately import NAME, UID
from support.screen import wait_for
from support.sensing import Sensed
from support.user import need

pytestmark = [pytest.mark.root, pytest.mark.privileged]

SUDO = {"SUDO_UID": str(UID), "SUDO_GID": str(UID), "SUDO_USER": NAME}
THEM = {"user": UID, "group": UID, "extra_groups": []}


@pytest.fixture
def theirs(user, hand_over):
    """The files of `user` are an ordinary user's, and the helper is not installed."""
    hand_over()
    with privately.own_usr_local(), privately.account(user.home):
        yield user


@pytest.fixture
def run(tmp_path, ordinary):
    with closing(Sensed(tmp_path, way="ebpf")) as sensed:
        yield sensed


@pytest.fixture
def started(ordinary):
    """A helper that has been asked to start a run."""
    with closing(Helper()) as helper:
        helper.fds = helper.ask("start").fds
        yield helper
        for fd in helper.fds:
            os.close(fd)


@contextmanager
def as_root():
    os.setresuid(0, 0, 0)
    try:
        yield
    finally:
        os.setresuid(UID, UID, 0)


@contextmanager
def waiting(*words, script="", **options):
    """A shell, started by these words, that runs the script when it is given a line."""
    command = [*words, "sh", "-c", f"echo; read x; {script}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, **options) as shell:
        shell.stdout.readline()
        yield shell


def refusal(helper, *words, fd=None):
    with pytest.raises(FirsthandError) as raised:
        helper.ask(*words, fd=fd)
    return raised.value.cause


def test_one_command_installs_it_and_one_removes_it(theirs):
    def tried():
        return theirs.sh("id -u >made", "--sensor", "ebpf", status=None, **THEM)

    assert "helper install" in tried().stderr and not (theirs.workspace / "made").exists()
    assert "only root can" in theirs.firsthand("helper", "install", status=1, **THEM).stderr
    theirs.firsthand("helper", "install", env=SUDO)
    status = installation.PROGRAM.stat()
    assert (status.st_uid, stat.S_IMODE(status.st_mode)) == (0, 0o4755)
    assert tried().returncode == 0
    assert (theirs.workspace / "made").read_text() == f"{UID}\n"
    assert {path.lstat().st_uid for path in theirs.home.rglob("*")} == {UID}

    with installation.PROGRAM.open("ab") as program:
        program.write(b"\0")
    assert "from another version" in tried().stderr
    theirs.sh("true", **THEM)
    theirs.firsthand("helper", "remove", env=SUDO)
    assert not installation.FOLDER.exists()
    assert [run["sensor"] for run in theirs.json("list")] == ["ebpf", "supervisor"]


def test_doctor_says_how_to_get_it_and_then_tries_it(theirs):
    def check():
        lines = theirs.firsthand("doctor", "--json", **THEM).stdout.splitlines()
        return next(each for each in map(json.loads, lines) if each["name"] == "ebpf")

    assert not (before := check())["ok"] and "helper install" in before["remedy"]
    theirs.firsthand("helper", "install", "--user", NAME)
    assert (after := check())["ok"] and "recorded by the ebpf sensor" in after["detail"]


def test_it_is_not_installed_where_another_could_change_its_users(theirs):
    installation.FOLDER.mkdir(parents=True)
    os.chown(installation.FOLDER, UID, UID)
    refused = theirs.firsthand("helper", "install", env=SUDO, status=1)
    assert "only root can write" in refused.stderr and not installation.PROGRAM.exists()


@pytest.mark.parametrize("sensor", ["ebpf", "supervisor"])
def test_under_sudo_the_run_is_the_callers(theirs, sensor):
    roots = {"HOME": "/root", "USER": "root", "LOGNAME": "root"}
    script = "id -u; id -G; echo $HOME; grep CapPrm /proc/self/status; touch made"
    done = theirs.sh(script, "--sensor", sensor, env=SUDO | roots)
    assert done.stdout.split() == [str(UID), str(UID), str(theirs.home), "CapPrm:", "0" * 16]
    assert {path.lstat().st_uid for path in theirs.home.rglob("*")} == {UID}
    start, *events = theirs.json("events", "last")
    assert (start["sensor"], start["where"]["user"]) == (sensor, NAME)
    assert [each["path"] for each in events if each.get("created")] == [f"{theirs.workspace}/made"]


def test_under_sudo_the_recorder_cannot_become_root_again(theirs):
    pipes = {"stdin": subprocess.PIPE, "env": SUDO}
    with theirs.start("run", "--", "sh", "-c", "echo; read x", **pipes) as recorder:
        recorder.stdout.readline()
        status = Path(f"/proc/{recorder.pid}/status").read_text()
        recorder.communicate("\n")
    assert f"Uid:{f'{chr(9)}{UID}' * 4}\n" in status and f"CapPrm:\t{'0' * 16}" in status


def test_a_user_for_whom_it_was_not_installed_is_turned_away(ordinary, monkeypatch):
    with as_root():
        (installation.USERS / str(UID)).unlink()
    monkeypatch.setattr(installation, "is_for", lambda uid: True)
    with closing(Helper()) as helper:
        assert "for whom it was not installed" in refusal(helper, "start")


def test_started_by_hand_it_does_nothing(ordinary):
    done = subprocess.run([installation.PROGRAM, "start"], input=b"start", capture_output=True)
    assert (done.returncode, done.stderr) == (2, b"This program is started by `firsthand run`.\n")


def test_an_ordinary_user_gets_no_program_and_no_map_that_says_who_is_recorded(started):
    for request in ("for 0 0", "watch 4096", "load lsm", "enforce", "get sensor cgroup"):
        assert "for an ordinary user" in refusal(started, request)
    assert "for an ordinary user" in refusal(started, "probe openssl returned 1 0")
    assert "second run" in refusal(started, "start")
    for request in ("nonsense", "take", "take " + "1 " * 99, "\xff" * 3000):
        assert "understand" in refusal(started, request)
    *kinds, cgroup = (os.readlink(f"/proc/self/fd/{fd}") for fd in started.fds)
    assert [kind[:18] for kind in kinds[:3]] == ["anon_inode:bpf-map"] * 3
    assert [kind[:7] for kind in kinds[3:]] == ["socket:"] * 2
    assert [each.name for each in Path(cgroup).iterdir() if os.access(each, os.W_OK)] == [
        "cgroup.kill"
    ]


def test_it_takes_only_the_callers_own_process_that_can_gain_no_privilege(started):
    tied = [need("setpriv"), "--no-new-privs"]
    with ExitStack() as stack:
        with as_root():
            others = [stack.enter_context(waiting(*tied, user=uid)) for uid in (0, UID + 1)]
        others.append(stack.enter_context(waiting()))
        for verb in ("take", "enclose"):
            for pid in (*(each.pid for each in others), -1, 0, "x", 2**40):
                assert os.strerror(errno.EPERM) in refusal(started, verb, pid)
        assert {cgroups.of(each.pid) for each in others} == {cgroups.of("self")}
        own = stack.enter_context(waiting(*tied))
        started.ask("take", own.pid)
        assert cgroups.of(own.pid) == os.readlink(f"/proc/self/fd/{started.fds[-1]}")


def test_it_watches_no_mount_of_the_hosts(started, tmp_path):
    handle = os.open(tmp_path, os.O_PATH)
    for nest in ((), (need("unshare"), "-cm")):
        with waiting(*nest, need("setpriv"), "--no-new-privs") as own:
            for verb in ("mark", "heed"):
                assert os.strerror(errno.EPERM) in refusal(started, verb, own.pid, fd=handle)
    os.close(handle)


def test_of_all_in_its_cgroup_only_the_callers_tied_tasks_are_seen(run, monkeypatch):
    """Even if the caller has it follow everyone, and root has put others there."""
    settings, give = [], Ebpf.descriptors

    def descriptors(sensor):
        settings.append(mmap.mmap(give(sensor)["settings"], mmap.PAGESIZE))
        return give(sensor)

    monkeypatch.setattr(Ebpf, "descriptors", descriptors)
    run.folder.chmod(0o777)
    go = run.gate()
    run.start("sh", "-c", "read x").until("exec")
    settings[0][24] = 1  # `everyone`, in records.h
    procs = Path(cgroups.of(run.sandbox.processes()[1]), "cgroup.procs")
    tied = [need("setpriv"), "--no-new-privs"]
    visitors = {"root": (tied, 0), "other": (tied, UID + 1), "free": ([], UID), "own": (tied, UID)}
    with as_root():
        for name, (words, uid) in visitors.items():
            with waiting(*words, script=f"mkdir {name}", user=uid, cwd=run.folder) as shell:
                procs.write_text(str(shell.pid))
    go()
    run.finish()
    assert sorted(os.listdir(run.folder)) == sorted(visitors)
    assert [Path(event.path).name for event in run.all("mkdir")] == ["own"]


def test_what_is_in_a_closed_folder_stays_unknown(run):
    with as_root():
        (closed := run.folder / "closed").mkdir(0o700)
        (closed / "link").symlink_to("/usr/private")
    run.run("cat", "closed/link/file", status=1)
    assert run.one("open", errno=errno.EACCES).path == run.path("closed/link/file")


def test_a_path_that_the_kernel_failed_to_copy_is_not_taken_from_its_buffer(run):
    """That still has the path of an earlier call, which may have been anyone's."""
    script = """
import ctypes, os
libc = ctypes.CDLL(None)
for call in (lambda: libc.mknod(1, 0o40000, 0), lambda: libc.rename(b"no/such", 1)):
    os.access("earlier", 0); os.access("earlier", 0); call()
"""
    run.python(script)
    assert run.one("open", errno=errno.EPERM).path == run.one("rename").to == ""


def test_a_program_that_is_gone_at_once_is_still_hashed(run):
    run.sh("cp /bin/rm gone && ./gone gone && rm -f none")
    assert run.one("exec", exe=run.path("gone")).sha256 == run.one("exec", exe="/usr/bin/rm").sha256


def test_the_run_waits_for_a_collector_that_is_behind(run):
    go = run.gate()
    script = "import os\ninput()\nfor _ in range(100_000): os.close(os.open('.', 0))"
    run.start("/usr/bin/python3", "-S", "-c", script).until("exec")
    events = Path(cgroups.of(run.sandbox.processes()[1]), "cgroup.events")
    os.kill(run.supervisor_pid, signal.SIGSTOP)
    go()
    wait_for(lambda: "frozen 1" in events.read_text())
    os.kill(run.supervisor_pid, signal.SIGCONT)
    run.finish()
    assert len(run.all("open", path=str(run.folder))) == 100_000 and not run.all("gap")


def test_the_run_ends_with_its_helper(run):
    run.gate()
    run.start("sh", "-c", "read x").until("exec")
    cgroup = cgroups.of(run.sandbox.processes()[1])
    with as_root():
        os.kill(run.sandbox.sensor._helper.process.pid, signal.SIGKILL)
        run.finish(128 + signal.SIGKILL)
        os.rmdir(cgroup)
    assert any("helper was killed" in gap.reason for gap in run.all("gap"))


def test_the_helper_ends_with_its_caller_and_leaves_no_cgroup(ordinary):
    script = (
        "import os; from firsthand.sensors.ebpf.helper import Helper; helper = Helper();"
        "print(os.readlink(f'/proc/self/fd/{helper.ask(\"start\").fds[-1]}'), flush=True);"
        "os.kill(os.getpid(), 9)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "firsthand-sensor-" in done.stdout
    wait_for(lambda: not os.path.exists(done.stdout.strip()))


@pytest.mark.agent
def test_claude_code_skips_permissions_under_ebpf(ordinary, user):
    script = [
        Write("a.txt", "one\n"),
        Shell("tar cf t.tar a.txt && tar xf t.tar && id -u"),
        "Done.",
    ]
    skip = ["--dangerously-skip-permissions"]
    done = run_agent(user, "claude", script, args=skip, base_url=True)
    assert "Done." in done.stdout and str(UID) in done.model.results["call_t2c1"]
    start, *events = user.json("events", "last")
    assert (start["sensor"], start["where"]["uid"]) == ("ebpf", str(UID))
    assert ["tar", "xf", "t.tar"] in [event.get("argv") for event in events]
    assert not [event for event in events if event["kind"] == "gap" or event.get("unresolved")]
    assert not user.json("findings", "last")


def test_debuggers_work_for_an_ordinary_user_who_asks_for_ebpf(ordinary, user):
    script = f"{need('strace')} -e trace=mkdir mkdir a; {need('gdb')} -nx -batch -ex run /bin/true"
    done = user.sh(script, "--sensor", "ebpf")
    assert 'mkdir("a", 0777)' in done.stderr and "exited normally" in done.stdout


@pytest.mark.parametrize("isolation", ["namespaces", "none"])
def test_a_guest_joins_an_ordinary_users_run(ordinary, user, isolation):
    run = ("run", "--sensor", "ebpf", "--isolation", isolation, "--", "sh", "-c", "echo; read x")
    with user.start(*run, stdin=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        user.firsthand("exec", "last", "--", "mkdir", "by-guest")
        recorder.communicate("\n")
    made = [event["path"] for event in user.json("events", "last") if event["kind"] == "mkdir"]
    assert made == [str(user.workspace / "by-guest")]
