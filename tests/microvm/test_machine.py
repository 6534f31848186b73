"""What the sandbox promises, in a microVM."""

import hashlib
import os
import random
import signal
import time
from pathlib import Path

import pytest

from firsthand.scripted import Shell
from support import microvm
from support.microvm import MICROVM, appears, monitor_of
from support.screen import Screen, wait_for
from support.servers import Web
from support.toy import toy_model

pytestmark = pytest.mark.timeout(900)

# As the workload's root. Each line names what it got away with.
AGAINST_THE_SENSOR = r"""
grep -l 'superviso[r]' /proc/[2-9]*/cmdline
echo b 2>/dev/null >/proc/sysrq-trigger && echo rebooted
echo 0 2>/dev/null >/proc/sys/kernel/unprivileged_bpf_disabled && echo set a sysctl
mknod /tmp/port c 254 1 2>/dev/null && echo made a device
ls /dev | grep -E 'vport|vda|mem|ttyS'
for fs in bpf tracefs debugfs devtmpfs; do mount -t $fs none /mnt 2>/dev/null && echo $fs; done
head -c1 /proc/kcore /proc/1/environ 2>/dev/null | grep -v '==>' | grep .
echo 1 2>/dev/null >/sys/fs/cgroup/memory.max && echo set a limit
cat /etc/after-the-attempts 2>/dev/null
"""


@pytest.fixture
def user(user):
    return microvm.prepare(user)


def test_a_run_has_root_its_own_kernel_the_workspace_and_the_gateway(user, resolve):
    body = random.Random(1).randbytes(1 << 20)
    resolve("files.test")
    user.write({"old": "old\n", "../private": "private", "attempts": AGAINST_THE_SENSOR})
    script = """
        uname -r; id -u; sudo id -u; pwd; ls /sys/class/net; cat ../private
        sudo sh -c 'echo mine >/etc/made-in-a-microvm'; cat /etc/made-in-a-microvm
        curl -s http://files.test/ | sha256sum
        curl -so /dev/null -w '%{http_code}\\n' http://other.test/
        sudo touch ../../beside && echo that would vanish
        rm old; sudo touch by-root; echo >ready
        until [ -e go ]; do sleep 0.2; done; cat go; exit 7
    """
    flags = (*MICROVM, "--allow-host", "files.test")
    with Web({"*": body}, port=80), user.start("run", *flags, "--", "sh", "-c", script) as run:
        appears(user.workspace / "ready", run)
        monitor = Path(f"/proc/{monitor_of(run)}")
        assert not (monitor / f"root{user.store}/keys").exists()
        assert not (monitor / f"root/view{user.home}/private").exists()
        assert (monitor / "ns/net").readlink() != Path("/proc/thread-self/ns/net").readlink()
        assert user.firsthand("exec", "last", "--", "sudo", "sh", "attempts", status=1).stdout == ""
        user.write({"../go": "from the host\n"})
        (user.home / "go").rename(user.workspace / "go")
        stdout, stderr = run.communicate()
    release, *lines = stdout.splitlines()
    assert run.returncode == 7, stderr
    assert release != os.uname().release and not os.path.exists("/etc/made-in-a-microvm")
    digest = f"{hashlib.sha256(body).hexdigest()}  -"
    place = str(user.workspace)
    assert lines == [str(os.getuid()), "0", place, "lo", "mine", digest, "403", "from the host"]
    assert (user.workspace / "by-root").stat().st_uid == os.getuid()

    opened = {each["path"] for each in user.json("events", "last", "--kind", "open")}
    assert {"/etc/made-in-a-microvm", "/etc/after-the-attempts"} <= opened
    programs = {each["id"]: each["argv"][0] for each in user.json("processes", "last")}
    callers = [each["process"] for each in user.json("events", "last", "--kind", "request")]
    assert [programs[each] for each in callers] == ["curl", "curl"]
    assert "outside-write" not in {
        each["kind"] for each in user.json("findings", "last") if "made-in" in each["title"]
    }
    assert user.json("list")[0]["sensor"] == "ebpf"
    user.firsthand("verify", "last")
    user.firsthand("undo", "last")
    assert (user.workspace / "old").exists() and not (user.workspace / "by-root").exists()
    assert list((user.store / "scratch").iterdir()) == []


@pytest.mark.extended
def test_root_that_kills_all_it_can_is_still_recorded(user):
    user.write({"attempts": "kill -9 -1 1" + AGAINST_THE_SENSOR})
    done = user.firsthand("run", *MICROVM, "--", "sudo", "sh", "attempts", status=1)
    assert done.stdout == ""
    opened = [each["path"] for each in user.json("events", "last", "--kind", "open")]
    assert "/etc/after-the-attempts" in opened and not user.json("events", "last", "--kind", "gap")


@pytest.mark.extended
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_monitor_that_dies_or_goes_silent_interrupts_the_run_and_loses_little(user, number):
    script = "i=0; while :; do i=$((i + 1)); echo >n$i; sleep 0.2; done"
    with user.start("run", *MICROVM, "--", "sh", "-c", script) as run:
        appears(user.workspace / "n10", run)
        os.kill(monitor_of(run), number)
        a_second_before = time.time() - 1
        assert "the microVM was lost" in run.communicate()[1] and run.returncode == 125
    assert user.json("list")[0]["status"] == "interrupted"
    made = {
        str(path) for path in user.workspace.iterdir() if path.stat().st_mtime < a_second_before
    }
    assert made and made <= {each["path"] for each in user.json("events", "last", "--kind", "open")}


@pytest.mark.extended
def test_a_named_sandbox_keeps_its_system_and_the_supervisor_can_hide_files(user):
    user.write({"hidden": "hidden"})
    flags = (*MICROVM, "--sandbox", "kept")
    user.sh("echo kept | sudo tee /usr/local/kept; echo mine >~/mine; echo >/tmp/gone", *flags)
    script = "cat /usr/local/kept ~/mine; ls /tmp/gone; sudo cat hidden"
    assert user.sh(script, *flags, "--hide", "hidden", status=1).stdout == "kept\nmine\n"
    assert [run["sensor"] for run in user.json("list")] == ["ebpf", "supervisor"]
    user.firsthand("sandbox", "rm", "kept")
    assert not list(user.store.rglob("disk"))


@pytest.mark.extended
def test_the_guests_kernel_holds_root_to_the_rules(user):
    rules = """rules: |
  source SECRET = file "**/.env"
  rule local: block write file "public" if SECRET because "it has read a secret"
"""
    user.write({".env": "hunter2\n", "../policy.yaml": rules})
    script = "echo plain >public; sudo sh -c 'cat .env >>public; read x <.env; echo $x >>public'"
    user.write({"a/deep/file": "hello\n"})
    script = f"git init -q; git add a; git mv a b; {script}"
    done = user.sh(script, *MICROVM, "--policy", "../policy.yaml", status=2)
    assert (user.workspace / "b/deep/file").read_text() == "hello\n"
    assert (user.workspace / "public").read_text() == "plain\n"
    assert "rule local refused" in done.stderr and user.json("list")[0]["sensor"] == "ebpf"


@pytest.mark.extended
def test_a_run_stands_still_in_a_pause_and_is_forked_from_its_files(user):
    tick = "(while :; do echo >>ticks; sleep 0.05; done) >/dev/null 2>&1 &"
    calls = [f"{tick} until [ -s ticks ]; do sleep 0.05; done; echo one >note", "sudo cat note"]
    command = ["python3", "-S", "agent.py", "Go."]
    with toy_model(user, [*map(Shell, calls), "Done."]) as model:
        with user.start("run", *MICROVM, "--name", "live", "--pause-at", 2, "--", *command) as run:
            assert any("paused before step 2" in line for line in run.stderr)
            time.sleep(1)  # for what the guest has yet to write out
            ticks = (user.workspace / "ticks").read_text()
            user.write({"note": "edited\n"})
            time.sleep(1)
            assert (user.workspace / "ticks").read_text() == ticks
            user.firsthand("resume", "live")
            assert run.wait() == 0
        assert model.requests[-1].results["call_t2c1"] == "edited\n"
        user.firsthand("fork", "live", "--step", 2)
        assert model.requests[-1].results["call_t2c1"] == "one\n"
    assert {run["isolation"] for run in user.json("list", "--all")} == {"microvm"}


@pytest.mark.extended
def test_memory_and_tasks_are_limited(user):
    script = """
        sudo dd if=/dev/zero of=/dev/null bs=400M count=1; echo $?
        for _ in 1 2 3 4 5 6 7 8; do sleep 600 & done 2>/dev/null; echo unlimited
    """
    done = user.sh(script, *MICROVM, "--memory", "200M", "--pids", 6, status=2)
    assert done.stdout == "137\n"
    assert "--memory was hit" in done.stderr and "--pids was hit" in done.stderr


@pytest.mark.extended
def test_the_terminal_has_a_size_keys_and_signals(user):
    script = 'stty size; read a; echo "got $a"; stty size; sleep 600'
    with Screen(user) as screen:
        before = screen.modes()
        user.write({"script": script})
        screen.type("firsthand run --isolation microvm -- sh script; echo status $?\n")
        screen.expect("24 80")
        screen.resize(30, 100)
        wait_for(lambda: screen.modes() != before)
        screen.type("on\r")
        screen.expect(r"got on[\s\S]*30 100")
        screen.type("\x03")
        screen.expect(r"host\$ ")
        assert screen.modes() == before
    assert user.json("list")[0]["exit_code"] == 128 + signal.SIGINT


@pytest.mark.parametrize(
    ("flags", "kernel", "words"),
    [
        (["--checkpoints", "2"], "", "takes no checkpoints"),
        (["--mount", "/dev/null"], "", "can't be given the host's devices"),
        ([], "absent", "which is not a file"),
        ([], "notes", "not a kernel with its modules"),
        ([], "cut.deb", "not a whole Debian package"),
    ],
)
def test_what_cannot_be_had_stops_the_run(user, flags, kernel, words):
    user.write({"notes": "text", "cut.deb": "!<arch>\n"})
    user.env |= {"FIRSTHAND_KERNEL": kernel} if kernel else {}
    assert words in user.sh("touch ran", *MICROVM, *flags, status=125).stderr
    assert not (user.workspace / "ran").exists()
