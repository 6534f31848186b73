"""What only the eBPF sensor promises. All that it shares with the supervisor is tested beside."""

import errno
import os
import signal
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from firsthand import sensors
from firsthand.ledger import Store
from firsthand.sensors.ebpf import lsm
from firsthand.sensors.ebpf.helper import Helper
from support import cgroups
from support.screen import wait_for
from support.sensing import PYTHON, Sensed, bubblewrap, compile_c
from support.user import FIRSTHAND, need

pytestmark = [pytest.mark.root, pytest.mark.privileged]


@pytest.fixture
def run(tmp_path):
    sensed = Sensed(tmp_path, way="ebpf")
    yield sensed
    sensed.close()


def until_told(run, script, **changes):
    """Starts Python, which has begun the script when this returns, with the collector stopped."""
    os.mkfifo(run.folder / "go")
    os.mkfifo(run.folder / "done")
    whole = f"import os\nopen('go').read()\n{script}\nopen('done', 'w').close()"
    run.start(PYTHON, "-S", "-c", whole, **changes)
    with open(run.folder / "go", "w"):
        for pid in stopped(run):
            os.kill(pid, signal.SIGSTOP)
            threads = list(Path(f"/proc/{pid}/task").glob("*/status"))
            wait_for(lambda: all("State:\tT" in each.read_text() for each in threads))  # noqa: B023


def stopped(run):
    """The collector, and the helper, which would freeze the run until the collector caught up."""
    return run.supervisor_pid, run.sandbox.sensor._helper.process.pid


def carry_on(run):
    (run.folder / "done").read_text()
    for pid in stopped(run):
        os.kill(pid, signal.SIGCONT)
    return run.finish()


def test_strace_works_inside_and_what_it_traces_is_recorded(run):
    run.run(need("strace"), "-f", "-e", "trace=mkdir", "sh", "-c", "mkdir made; :")
    assert 'mkdir("made", 0777)' in run.stderr
    maker = run.one("exec", argv=["mkdir", "made"]).process
    assert run.one("mkdir", path=run.path("made")).process == maker


def test_a_debugger_works_inside(run):
    source = run.folder / "p.c"
    source.write_text("volatile int answer = 42; int main() { return answer; }")
    compile_c(source, run.folder / "p", "-g")
    commands = ["break main", "run", "set var answer = 7", "continue"]
    run.run(need("gdb"), "-nx", "-batch", *(f"-ex={each}" for each in commands), "./p")
    assert "Breakpoint 1, main" in run.stdout
    assert run.one("exit", process=run.one("exec", exe=run.path("p")).process).exit_code == 7


def test_a_sanitizer_finds_a_leak_inside(run):
    source = run.folder / "p.c"
    source.write_text(
        "#include <stdlib.h>\nvoid *volatile p; int main() { p = malloc(77); p = 0; }"
    )
    run.run(compile_c(source, run.folder / "p", "-fsanitize=address"), status=1)
    assert "77 byte(s) leaked" in run.stderr


def test_the_launcher_cannot_be_traced(run):
    run.run(need("strace"), "-p", "1", status=1)
    assert "not permitted" in run.stderr


def test_a_full_ring_is_a_gap_with_its_count(run):
    (run.folder / "f").touch()
    until_told(run, "for _ in range(100_000): os.close(os.open('f', 0))")
    carry_on(run)
    kept = len(run.all("open", path=run.path("f")))
    lost = sum(gap.count for gap in run.all("gap", source="ebpf"))
    assert 0 < kept < 100_000 <= kept + lost < 100_010  # a few more come as Python ends


def test_a_flood_of_output_costs_no_act(run):
    until_told(run, "for _ in range(500): os.write(1, b'x' * 60_000)\nos.mkdir('after')")
    carry_on(run)
    assert run.one("mkdir") and not run.all("gap")
    assert sum(len(event.data) + event.skipped for event in run.all("output")) == 30_000_000


def test_a_path_is_resolved_as_it_was_at_the_time(run):
    (run.folder / "real").mkdir()
    (run.folder / "real" / "deep").mkdir()
    script = """
os.symlink("real/deep", "link"); os.symlink(os.getcwd() + "/link", "/tmp/far")
fd = os.open("real", os.O_PATH)
ways = ["link/..", "/tmp/far/../.", f"/dev/fd/{fd}", f"/proc/{os.getpid()}/fd/{fd}"]
for way in [*ways, "/proc/thread-self/cwd/real"]:
    os.mkdir(way + "/a"); os.rename(way + "/a", way + "/b"); os.rmdir(way + "/b")
    try: open(way + "/no/such")
    except OSError: pass
os.unlink("link"); os.unlink("/tmp/far"); os.rename("real", "moved"); os.close(fd)
"""
    until_told(run, script)
    carry_on(run)
    assert len(run.all("rename", path=run.path("real/a"), to=run.path("real/b"))) == 5
    assert len(run.all("unlink", path=run.path("real/b"), folder=True)) == 5
    assert len(run.all("open", path=run.path("real/no/such"), errno=errno.ENOENT)) == 5


def test_a_link_too_long_for_the_kernels_cache_is_followed_afterwards(run):
    folder = run.folder / ("d" * 250) / ("e" * 50)
    folder.mkdir(parents=True)
    (run.folder / "link").symlink_to(folder)
    (folder / "script").write_text("#!/bin/sh\n")
    (folder / "script").chmod(0o755)
    run.sh("mkdir link/made; link/script")
    assert run.one("mkdir").path == str(folder / "made")
    assert run.one("exec", script=str(folder / "script")).script_sha256


def test_a_nested_sandboxs_files_keep_their_names(run):
    (run.folder / "secret").write_text("s")
    wrapper = [*bubblewrap(run.folder)[:-1], "--cap-add", "CAP_SETFCAP", "--"]
    inner = "mount --bind . /mnt; cd /mnt; cat secret; mv secret moved"
    run.run(need("unshare"), "-Urm", "sh", "-ec", inner, wrapper=wrapper)
    assert run.one("open", path=run.path("secret"), errno=0)
    assert run.one("rename", path=run.path("secret"), to=run.path("moved"))
    assert run.one("mount", source=str(run.folder))


def test_nothing_outside_the_run_is_recorded_and_its_cgroup_goes_with_it(run, tmp_path):
    os.mkfifo(run.folder / "go")
    run.start("sh", "-c", "read x < go")
    with open(run.folder / "go", "w") as go:
        cgroup = Path(cgroups.of(run.sandbox.pid))
        subprocess.run(["mkdir", tmp_path / "outside"], check=True)
        go.write("\n")
    run.finish()
    assert not run.all("mkdir") and len(run.all("exec")) == 1
    assert cgroup != Path(cgroups.of("self")) and not cgroup.exists()


def test_a_run_that_a_limit_has_moved_is_recorded_there(run):
    limit = cgroups.Cgroup(cgroups.of("self"))

    def move():
        pid = run.sandbox.pid
        for each in (pid, int(Path(f"/proc/{pid}/task/{pid}/children").read_text())):
            limit.take(each)

    run.before_release = move
    try:
        run.sh("cat /proc/self/cgroup", limited=True)
    finally:
        limit.remove()
    assert f"{Path(limit.path).name}/firsthand-sensor-" in run.stdout == run.output(2)


def test_a_process_that_leaves_the_cgroup_is_a_gap(run):
    run.sh(f"echo $$ > {cgroups.of('self')}/cgroup.procs; :", wrapper=[])
    assert "left the run's cgroup" in run.one("gap", count=1).reason


def test_a_unix_datagram_carries_its_descriptors_and_a_full_socket_is_waited_for(run):
    run.python(
        """
import array, os, socket, threading
server, client = (socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) for _ in "12")
server.bind("s"); r, w = os.pipe()
rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [w]))]
client.sendmsg([b"a", b"b"], rights, 0, "s")
data, (passed,), _, _ = socket.recv_fds(server, 9, 1)
os.write(passed, data); assert os.read(r, 9) == b"ab"
threading.Timer(0.1, lambda: [server.recv(9) for _ in range(1000)]).start()
for _ in range(1000): client.sendto(b"x", "s")

door = socket.socket(socket.AF_UNIX); door.bind("d"); door.listen(0)
threading.Timer(0.1, lambda: [door.accept() for _ in range(3)]).start()
for _ in range(3): socket.socket(socket.AF_UNIX).connect("d")
"""
    )
    assert len(run.all("connect", path=run.path("d"), errno=0)) == 3


def test_no_message_of_a_sendmmsg_reaches_a_socket_bound_outside(run, monkeypatch):
    monkeypatch.chdir(run.folder)
    (run.folder / "p.c").write_text(
        """
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
int main() {
    struct sockaddr_un in = {AF_UNIX, "in"}, out = {AF_UNIX, "out"};
    struct iovec x = {"x", 1};
    struct mmsghdr two[] = {{{&in, sizeof in, &x, 1}}, {{&out, sizeof out, &x, 1}}};
    int s = socket(AF_UNIX, SOCK_DGRAM, 0), unbound = bind(s, (void *)&in, sizeof in);
    int first = sendmmsg(s, two, 2, 0), second = sendmmsg(s, two + 1, 1, 0);
    printf("%d %d %d %d", unbound, first, two[0].msg_len, second);
}
"""
    )
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as outside:
        outside.bind("out")
        assert run.run(compile_c("p.c", run.folder / "p")).stdout == "0 1 1 -1"
        with pytest.raises(BlockingIOError):
            outside.recv(1)
    assert run.one("connect", path=run.path("out")).denied == "sockets"


@pytest.mark.parametrize("lacking", ["on_name_freed", "on_notice in_fsnotify", "guard_send"])
def test_auto_takes_the_supervisor_if_the_kernel_refuses_a_program(monkeypatch, lacking):
    receive = Helper.receive

    def without(helper):
        loaded, fds = receive(helper)
        return [name for name in loaded if name not in lacking.split()], fds

    monkeypatch.setattr(Helper, "receive", without)
    assert sensors.choose("auto", isolated=True, rules=None).name == "supervisor"
    with closing(sensors.choose("ebpf", isolated=True, rules=None)) as asked_for:
        assert any("second thread" in caveat for caveat in asked_for.caveats)


RULE = """version: 1
rules: |
  rule no-key:
    block read file "**/key"
    because "it is secret"
"""


def test_auto_takes_ebpf_only_where_nothing_is_lost_by_it_and_the_run_has_its_caveat(user):
    def sensor_of(*flags):
        user.sh("true", *flags)
        return user.json("events", "last")[0]["sensor"]

    assert sensor_of("--sensor", "ebpf") == "ebpf"
    shown = user.firsthand("show", "last").stdout
    assert "may debug another" in " ".join(shown.split())
    can_be_raced = "second thread" in " ".join(shown.split())
    assert sensor_of() == ("supervisor" if can_be_raced else "ebpf")
    assert "not permitted" in user.sh(f"{need('strace')} true", status=1).stderr
    assert sensor_of("--isolation", "none") == "supervisor"
    user.write({"firsthand.yaml": RULE, "key": "k"})
    user.sh("! cat key")
    assert user.json("events", "last")[0]["sensor"] == "supervisor"
    if lsm.absence():
        assert "--sensor supervisor" in user.sh("true", "--sensor", "ebpf", status=125).stderr


def test_a_burst_of_100000_opens_reaches_the_ledger_whole(user):
    user.write({"f": ""})
    script = "import os\nfor _ in range(100_000): os.close(os.open('f', 0))"
    user.firsthand("run", "--sensor", "ebpf", "--", PYTHON, "-S", "-c", script)
    events = list(Store(user.store).open("last").events(["open", "gap"]))
    assert {event.kind for event in events} == {"open"}
    assert sum(event.path == str(user.workspace / "f") for event in events) == 100_000


def test_where_root_is_not_real_auto_takes_the_supervisor_and_ebpf_says_why(user):
    def as_pretender(*flags):
        command = [need("unshare"), "-Ur", FIRSTHAND, "run", *flags, "--", "true"]
        return subprocess.run(command, cwd=user.workspace, env=user.env, capture_output=True)

    assert as_pretender().returncode == 0
    assert user.json("events", "last")[0]["sensor"] == "supervisor"
    refused = as_pretender("--sensor", "ebpf")
    assert refused.returncode == 125 and b"They need root" in refused.stderr
