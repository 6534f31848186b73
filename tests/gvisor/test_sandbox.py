"""What the sandbox promises, under gVisor."""

import contextlib
import hashlib
import json
import os
import random
import signal
import socket
import threading
import urllib.request
from pathlib import Path

import pytest

from support.screen import Screen, wait_for
from support.servers import Web
from support.user import need

GVISOR = ("--isolation", "gvisor")


@pytest.fixture(autouse=True)
def installed():
    need("runsc")


@pytest.mark.root
def test_the_command_is_the_user_and_sees_what_the_plan_shows(user):
    for name in ("shown", "written", "private"):
        user.write({f"../{name}/file": name})
    script = """
        uname -r; id -u; pwd; cat ../shown/file; echo
        for path in ../shown/new /usr/new /new; do touch $path 2>/dev/null && echo wrote $path; done
        echo new > ../written/new; echo new > made; stat -c %u made
        ls ../private; ls -A ~/.local/share/firsthand; mv ~/.local/share ~/.local/moved
        grep -l 'rela[y]' /proc/*/cmdline; exit 7
    """
    user.firsthand("run", "--", "true")
    flags = ["--mount", "../shown", "--mount", "../written:rw", "--mount", "~/.local:rw"]
    done = user.sh(script, *GVISOR, *flags, status=7)
    uid = str(os.getuid())
    release, *lines = done.stdout.splitlines()
    assert release != os.uname().release
    assert lines == [uid, str(user.workspace), "shown", uid]
    assert (user.home / "written/new").read_text() == "new\n" and user.store.is_dir()
    changed = [change["path"] for change in user.json("diff", "last")]
    assert changed == ["made", f"{user.home}/written/new"]
    assert list((user.store / "scratch").iterdir()) == []


def test_review_and_a_named_sandbox_keep_changes_where_they_belong(user):
    flags = [*GVISOR, "--review", "--sandbox", "kept"]
    user.sh("echo new > made; echo mine > ~/kept", *flags)
    assert not (user.workspace / "made").exists()
    user.firsthand("apply", "last")
    assert user.sh("cat made ~/kept", *flags).stdout == "new\nmine\n"


def test_an_image_is_the_system(user, tmp_path):
    image = tmp_path / "image"
    for folder in ("etc", "bin"):
        (image / folder).mkdir(parents=True)
    (image / "etc/name").write_text("image\n")
    (image / "bin/busybox").write_bytes(Path(need("busybox")).read_bytes())
    (image / "bin/busybox").chmod(0o755)
    command = ["/bin/busybox", "cat", "/etc/name"]
    assert user.firsthand("run", *GVISOR, "--rootfs", image, "--", *command).stdout == "image\n"


def test_streams_pass_whole_and_a_reader_that_leaves_ends_the_writer(user):
    data = random.Random(1).randbytes(3 << 20)
    done = user.sh("cat; printf end >&2", *GVISOR, input=data, text=False)
    assert done.stdout == data and done.stderr.startswith(b"end")
    with user.start("run", *GVISOR, "--", "yes") as run:
        assert run.stdout.readline() == "y\n"
        run.stdout.close()
        assert run.wait() == 128 + signal.SIGPIPE


@pytest.mark.root
def test_names_connections_and_sockets_lead_through_the_gateway(user, resolve):
    body = random.Random(2).randbytes(2 << 20)
    resolve("files.test")
    with Web({"*": body}, port=80), socket.socket(socket.AF_UNIX) as named:
        with contextlib.chdir(user.home):
            named.bind("named")
        named.listen()

        def answer():
            with named.accept()[0] as connection:
                connection.sendall(b"".join(iter(lambda: connection.recv(99), b"")).upper())

        threading.Thread(target=answer, daemon=True).start()
        script = """
            getent ahostsv4 files.test | grep -c STREAM
            for _ in 1 2 3; do curl -s http://files.test/ | sha256sum & done; wait
            curl -so /dev/null -w '%{http_code}\\n' http://other.test/
            echo hello | socat -t 60 - UNIX:../named
        """
        done = user.sh(script, *GVISOR, "--allow-host", "files.test", "--mount", "../named")
    digest = f"{hashlib.sha256(body).hexdigest()}  -"
    assert done.stdout.splitlines() == ["1", digest, digest, digest, "403", "HELLO"]
    programs = {each["id"]: each["argv"][0] for each in user.json("processes", "last")}
    callers = [each["process"] for each in user.json("events", "last", "--kind", "request")]
    assert len(set(callers)) == 4 and {programs[each] for each in callers} == {"curl"}


def test_a_published_server_answers_and_the_sandbox_dies_with_its_recorder(user):
    def fetched():
        with contextlib.suppress(OSError), urllib.request.urlopen("http://127.0.0.1:8123/f") as got:
            return got.read()

    def sandboxes():
        found = []
        for link in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                found += [link] * (str(user.store).encode() in link.read_bytes())
        return found

    user.write({"f": "served"})
    command = [need("busybox"), "httpd", "-f", "-p", "127.0.0.1:8123"]
    with user.start("run", *GVISOR, "--publish", 8123, "--", *command) as run:
        assert wait_for(lambda: fetched() or run.poll()) == b"served"
        assert len(sandboxes()) > 1
        run.kill()
    wait_for(lambda: not sandboxes())


def test_the_terminal_has_a_size_keys_signals_and_job_control(user):
    program = """
import os, select, signal, tty
# Python puts off a handler whose signal comes just before a call that blocks.
signal.signal(signal.SIGWINCH, lambda *_: None)
signalled, wake = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(wake)
print("ready", *os.get_terminal_size(), file=open("/dev/tty", "w"), flush=True)
select.select([signalled], [], [])
print("size", *os.get_terminal_size(), flush=True)
print("line", repr(input()))
tty.setraw(0)
print("raw", flush=True)
print("key", os.read(0, 1), flush=True)
"""
    user.write({"program.py": program})
    with Screen(user) as screen:
        before = screen.modes()
        screen.type("firsthand run --isolation gvisor -- python3 program.py\n")
        screen.expect("ready 80 24")
        screen.resize(30, 100)
        screen.expect("size 100 30")
        screen.type("\x1a")
        screen.expect(r"Stopped[\s\S]*host\$ ")
        screen.type("fg\n")
        wait_for(lambda: screen.modes() != before)
        screen.type("on\r")
        screen.expect(r"line 'on'[\s\S]*raw")
        screen.type("\x03")
        screen.expect(r"key b'\\x03'[\s\S]*exit 0[\s\S]*host\$ ")
        assert screen.modes() == before


def test_a_signal_reaches_a_process_that_was_stopped_to_be_recorded(user):
    program = """
import os, select, signal
answers, answer = os.pipe()
signal.signal(signal.SIGUSR1, lambda *_: os.write(answer, b"."))
if not (busy := os.fork()):
    os.write(answer, b".")
    while True:
        os.close(os.open("/etc/passwd", os.O_RDONLY))
heard = 0
while heard < 20 and select.select([answers], [], [], 30)[0]:
    heard += len(os.read(answers, 1))
    select.select([], [], [], 0.01)
    os.kill(busy, signal.SIGUSR1)
print(heard)
"""
    assert user.firsthand("run", *GVISOR, "--", "python3", "-c", program).stdout == "20\n"


def test_tasks_and_time_are_limited(user):
    program = """
import os, time
made = 0
try:
    while made < 50:
        os.fork() or time.sleep(600)
        made += 1
except BlockingIOError:
    print(made)
"""
    done = user.firsthand("run", *GVISOR, "--pids", 5, "--", "python3", "-c", program)
    assert done.stdout == "4\n"
    user.sh("sleep 600", *GVISOR, "--timeout", "0.2s", status=124)
    user.firsthand("verify", "last")


@pytest.mark.root
@pytest.mark.privileged
def test_memory_is_limited(user):
    command = ["python3", "-c", "b'x' * (1 << 30); print('had it')"]
    done = user.firsthand("run", *GVISOR, "--memory", "200M", "--", *command, status=None)
    assert done.returncode and "had it" not in done.stdout and "--memory was hit" in done.stderr


@pytest.mark.extended
@pytest.mark.root
@pytest.mark.privileged
def test_cpu_is_limited(user):
    spin = "import time\nwhile time.process_time() < 0.5: pass"
    user.firsthand("run", *GVISOR, "--cpus", "0.2", "--", "python3", "-c", spin)
    assert {each["limit"] for each in user.json("events", "last", "--kind", "limit")} == {"cpus"}


def test_doctor_tries_the_runsc_that_it_finds(user):
    def check():
        lines = user.firsthand("doctor", "--json").stdout.splitlines()
        return next(each for each in map(json.loads, lines) if each["name"] == "gvisor")

    assert check()["ok"]
    user.write({"../bin/runsc": "#!/bin/sh\necho 'panic: too old' >&2; exit 2\n"})
    user.env["PATH"] = f"{user.home}/bin:{user.env['PATH']}"
    broken = check()
    assert not broken["ok"] and "too old" in broken["detail"] and "backports" in broken["remedy"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--checkpoints", "2"], "takes no checkpoints"),
        ([*GVISOR, "--checkpoints", "often"], "a number of steps"),
        ([*GVISOR, "--checkpoint-budget", "much"], "much"),
        ([*GVISOR, "--mount", "/dev/null"], "can't be shown under gVisor"),
    ],
)
def test_what_cannot_be_had_stops_the_run(user, flags, words):
    assert words in user.sh("touch ran", *flags, status=125).stderr
    assert not (user.workspace / "ran").exists()
