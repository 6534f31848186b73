"""Acts on files are recorded with the path that the kernel reached, and go as they would bare."""

import errno
import os
import subprocess
import threading
from pathlib import Path

import pytest

from support.sensing import PYTHON, bubblewrap
from support.user import need

pytestmark = pytest.mark.root


def test_an_open_has_its_resolved_path_identity_flags_and_result(run):
    (run.folder / "real").mkdir()
    (run.folder / "real" / "f").write_text("x")
    (run.folder / "link").symlink_to(run.folder / "real")
    run.python(
        """
import os
folder = os.open("real", os.O_PATH)
for path in ["link/f", "link/../real/./f", f"/proc/self/fd/{folder}/f", "/proc/self/cwd/real/f",
             f"/../proc/thread-self/root{os.getcwd()}//link/f"]:
    os.open(path, os.O_RDWR | os.O_APPEND)
os.open("f", os.O_RDWR | os.O_APPEND, dir_fd=folder)
"""
    )
    status = (run.folder / "real" / "f").stat()
    opens = run.all("open", path=run.path("real/f"), access="write", errno=0, created=False)
    assert [(e.device, e.inode) for e in opens] == [(status.st_dev, status.st_ino)] * 6
    assert all(e.mount and e.flags & os.O_APPEND and not e.unresolved for e in opens)


def test_each_kind_of_change_is_recorded(run):
    run.python(
        """
import os
os.mkdir("d"); f = os.open("d/a", os.O_CREAT | os.O_WRONLY); os.ftruncate(f, 3); os.fchmod(f, 0o600)
os.link("d/a", "d/b"); os.symlink("../x", "d/s"); os.chmod("d/b", 0o640); os.truncate("d/b", 0)
os.rename("d/b", "d/c"); os.unlink("d/s"); os.mkfifo("d/p")
try: os.rmdir("d")
except OSError: pass
"""
    )
    at = run.path
    acts = [e for e in run.events if getattr(e, "path", "").startswith(at("d"))]
    assert [(e.kind, e.path) for e in acts] == [
        *[("mkdir", at("d")), ("open", at("d/a")), ("truncate", at("d/a")), ("chmod", at("d/a"))],
        *[("link", at("d/b")), ("link", at("d/s")), ("chmod", at("d/b")), ("truncate", at("d/b"))],
        *[("rename", at("d/b")), ("unlink", at("d/s")), ("open", at("d/p")), ("unlink", at("d"))],
    ]
    assert acts[1].created and acts[10].created
    assert (acts[3].mode, acts[6].mode, acts[8].to) == (0o600, 0o640, at("d/c"))
    assert [(e.target, e.symbolic) for e in acts[4:6]] == [(at("d/a"), False), ("../x", True)]
    assert (acts[11].folder, acts[11].errno) == (True, errno.ENOTEMPTY)


def test_a_failed_open_is_recorded_with_its_error(run):
    run.sh("cat absent no/such/file; echo > /usr/x", status=2)
    assert run.one("open", path=run.path("absent")).errno == errno.ENOENT
    assert run.one("open", path=run.path("no/such/file")).errno == errno.ENOENT
    assert run.one("open", path="/usr/x").errno in (errno.EROFS, errno.EACCES)


def test_what_cannot_be_resolved_is_marked(run):
    run.python(
        """
import ctypes, os
ctypes.CDLL(None).open(8, 0)
for _ in range(30):
    os.mkdir("d" * 200); os.chdir("d" * 200)
open("deep", "w")
"""
    )
    assert run.one("open", errno=errno.EFAULT).unresolved
    deep = run.one("open", path="deep")
    assert deep.unresolved and deep.inode and not deep.errno


@pytest.mark.parametrize("seed", range(3))
def test_random_acts_have_the_same_results_as_without_the_sensor(run, seed):
    script = Path(__file__).with_name("programs").joinpath("random_acts.py").read_text()
    command = [PYTHON, "-S", "-c", script, str(seed)]
    bare = subprocess.check_output([*bubblewrap(run.folder), *command], text=True)
    assert run.run(*command).stdout.splitlines() == bare.splitlines()
    assert bare.count(" ok ") > 300


def test_signals_do_not_make_file_acts_fail(run, program):
    assert run.run(program("signalled")).stdout == "failures 0\n"
    assert len(run.all("mkdir", errno=0)) == len(run.all("unlink", errno=0)) == 2000
    assert run.output(1, 2) == run.stderr == "x" * 2000


def test_a_signal_still_interrupts_an_open_that_waits(run):
    run.python(
        """
import os, signal
os.mkfifo("p"); signal.signal(signal.SIGALRM, lambda *_: os._exit(9))
signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05); os.open("p", os.O_RDONLY)
""",
        status=9,
    )


def test_a_task_keeps_its_cores(run):
    run.python(
        """
import os
cores = os.sched_getaffinity(0)
for path in ["/etc/passwd", "/proc/version"] * 200:
    os.close(os.open(path, 0)); assert os.sched_getaffinity(0) == cores
"""
    )


def test_children_threads_and_programs_get_their_creators_cores(run):
    run.python(
        """
import os, threading
def mask(): return [line for line in open("/proc/thread-self/status") if "Cpus_allowed:" in line]
def call_alone(): [os.close(os.open("/etc/passwd", 0)) for _ in range(50)]
cores, seen = mask(), []
for _ in range(5):
    call_alone()
    if not os.fork(): os._exit(mask() != cores)
    assert os.wait()[1] == 0
    call_alone()
    thread = threading.Thread(target=lambda: seen.append(mask())); thread.start(); thread.join()
    call_alone()
    seen.append(mask())
assert seen == [cores] * 10
call_alone()
os.execv("/bin/grep", ["grep", "-qxF", cores[0].strip(), "/proc/self/status"])
"""
    )


def test_a_lock_ends_when_the_task_closes_its_file(run):
    run.python(
        """
import fcntl, os, struct
whole = struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0)
for lock in (lambda fd: fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB),
             lambda fd: fcntl.fcntl(fd, fcntl.F_OFD_SETLK, whole)):
    for _ in range(100):
        first, second = (os.open("lock", os.O_RDWR | os.O_CREAT) for _ in range(2))
        lock(second); os.close(second); lock(first); os.close(first)
"""
    )


def test_the_workloads_own_landlock_rules_still_bind_it(run):
    run.python(
        """
import ctypes, os
libc = ctypes.CDLL(None)
rules = libc.syscall(444, ctypes.byref(ctypes.c_uint64(1 << 8)), 8, 0)  # making a regular file
if rules < 0: os._exit(77)
libc.syscall(446, rules, 0)
os.system(": > refused")
""",
        status=None,
    )
    if run.outcome.exit_code == 77:
        pytest.skip("this kernel has no Landlock")
    assert run.one("open", path=run.path("refused")).errno == errno.EACCES


def test_the_supervisor_lends_the_workload_none_of_its_rights(run):
    (run.folder / "locked").touch(0)
    run.sh("cat locked", status=1)
    assert run.one("open", path=run.path("locked")).errno == errno.EACCES


@pytest.mark.skipif(os.getuid() == 0, reason="root without capabilities can't map itself")
def test_a_nested_sandbox_works_and_its_files_keep_their_names(run):
    (run.folder / "secret").write_text("s")
    run.sh(
        f"{need('bwrap')} --unshare-all --ro-bind / / --proc /proc --tmpfs /tmp --chdir /"
        f" --bind {run.path('secret')} /tmp/other cat /tmp/other /proc/self/comm"
    )
    assert run.stdout == "scat\n"
    assert (
        run.all("open", path=run.path("secret"))[-1].inode == (run.folder / "secret").stat().st_ino
    )
    assert run.one("open", path=run.path("secret"), process=run.all("exec")[-1].process)
    assert any(e.source.endswith("/secret") and e.path.endswith("/other") for e in run.all("mount"))


def test_a_burst_of_100000_opens_loses_none_while_the_reader_is_stalled(run):
    flowing, keep = threading.Event(), run.emit
    run.emit = lambda events: flowing.wait() and keep(events)
    (run.folder / "f").touch()
    script = "import os\nfor _ in range(100_000): os.close(os.open('f', 0))\nopen('end', 'w')"
    run.start(PYTHON, "-S", "-c", script)
    flowing.wait(1.5)
    assert not (run.folder / "end").exists()
    flowing.set()
    assert len(run.finish().all("open", path=run.path("f"), errno=0)) == 100_000


def test_kill_does_not_wait_for_a_stalled_reader(run):
    flowing, keep = threading.Event(), run.emit
    run.emit = lambda events: flowing.wait() and keep(events)
    os.mkfifo(run.folder / "alive")
    run.allow_fifos().start("sh", "-c", "exec 3> alive; while :; do : < /etc/passwd; done")
    with open(run.folder / "alive") as alive:
        flowing.wait(1)
        run.sandbox.kill()
        assert alive.read() == ""
    flowing.set()
    run.finish(137)


def test_a_task_keeps_the_rights_that_the_supervisor_lacks(run):
    (run.folder / "locked").touch(0)
    wrapper = [*bubblewrap(run.folder)[:-1], "--cap-add", "CAP_DAC_OVERRIDE", "--"]
    run.sh("cat locked; mkdir -m 0 d; mkdir d/e", wrapper=wrapper)
    assert run.one("open", path=run.path("locked")).errno == 0


def test_an_open_that_waits_for_a_lease_holds_up_nobody_else(run):
    run.python(
        """
import fcntl, os, signal
fd = os.open("f", os.O_CREAT); signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_RDLCK)
if not os.fork(): os._exit(os.open("f", os.O_WRONLY) < 0)
signal.sigwait([signal.SIGIO]); os.mkdir("meanwhile")
fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_UNLCK); os.wait()
"""
    )
    assert run.one("mkdir").time_ns < run.one("open", created=False, access="write").time_ns


def test_a_program_too_large_to_hash_is_marked(run):
    run.sh("cp /bin/true big; truncate -s 5G big; ./big; rm big")
    found = run.one("exec", exe=run.path("big"))
    assert found.unresolved and not found.sha256


@pytest.mark.parametrize("view", [".", "/tmp/again"])
def test_a_mount_point_cannot_be_removed_moved_or_replaced(run, view):
    (run.folder / "file").write_text("kept")
    (run.folder / "folder").mkdir()
    masks = ["--ro-bind", "/dev/null", run.path("file"), "--tmpfs", run.path("folder")]
    wrapper = [*bubblewrap(run.folder)[:-1], "--bind", str(run.folder), "/tmp/again", *masks, "--"]
    run.sh(
        f"cd {view}; rm -f file; rmdir folder; mv folder aside; mv file aside; : > f; mv -f f file",
        wrapper=wrapper,
        status=1,
    )
    assert (run.folder / "file").read_text() == "kept" and (run.folder / "folder").is_dir()
    assert {event.errno for event in run.all("unlink")} == {errno.EBUSY}


@pytest.mark.parametrize("mover", ["thread", "process that shares the folder"])
def test_an_open_follows_anothers_change_of_folder(run, program, mover):
    for name in "ab":
        (run.folder / name).mkdir()
        (run.folder / name / "file").write_text(name)
    run.run(program("moved"), mover)
    assert run.stdout == "ab" * 50
    opened = [each.path for each in run.all("open") if each.path.endswith("/file")]
    assert opened == [run.path("a/file"), run.path("b/file")] * 50


def test_a_working_folder_that_is_renamed_or_removed_is_named_as_it_is_now(run):
    run.sh("mkdir a; cd a; : > x; mv ../a ../b; : > y; rm x y; rmdir ../b; : > z", status=2)
    written = [(each.path, each.errno) for each in run.all("open", access="write")]
    assert written[:2] == [(run.path("a/x"), 0), (run.path("b/y"), 0)]
    assert written[2][0] == run.path("b/z") or run.way == "gvisor"
    assert written[2][1] == errno.ENOENT
