"""`run` behaves as the command itself would, and fails closed."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

import firsthand
from firsthand.errors import FirsthandError
from firsthand.isolation import diagnosis
from support.screen import wait_for
from support.user import FIRSTHAND, need

ISOLATIONS = pytest.mark.parametrize("isolation", ["namespaces", "none"])


def alive(marker):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [path] if path.read_bytes() == b"sleep\0%s\0" % marker.encode() else []
        except OSError:
            continue
    return found


@ISOLATIONS
def test_streams_and_status_pass_through_untouched(user, isolation):
    data = bytes(range(256)) * 1000
    script = "cat; echo complaint >&2; exit 7"
    done = user.sh(script, "--isolation", isolation, input=data, text=False, status=7)
    assert done.stdout == data
    first, *rest = done.stderr.splitlines()
    assert first == b"complaint"
    assert rest[0].startswith(b"firsthand: ")


def test_a_signal_gives_128_plus_its_number(user):
    user.sh("kill -SEGV $$", status=128 + signal.SIGSEGV)


def test_a_command_that_cannot_start_exits_as_a_shell_would(user):
    assert "nowhere: command not found" in user.firsthand("run", "nowhere", status=127).stderr
    user.write({"plain": "text"})
    assert "permission denied" in user.firsthand("run", "--", "./plain", status=126).stderr


def test_arguments_that_are_not_utf8_arrive_exactly(user):
    odd = os.fsdecode(b"caf\xe9 \xff")
    assert user.firsthand("run", "--", "printf", odd, text=False).stdout == b"caf\xe9 \xff"
    user.firsthand("verify", "last")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--timeout", "soon"], "not a duration"),
        (["--memory", "lots"], "not a size"),
        (["--env", "UNSET"], "no such variable"),
        (["--name", "last"], "can't be named"),
        (["--isolation", "none", "--review"], "needs a sandbox"),
        (["--isolaton", "none"], "--isolation"),
    ],
)
def test_a_bad_flag_runs_nothing_and_stores_nothing(user, flags, cause):
    assert cause in user.sh("touch ran", *flags, status=125).stderr
    assert os.listdir(user.workspace) == []
    assert user.json("list") == []


@ISOLATIONS
def test_a_daemon_does_not_outlive_the_run(user, isolation):
    marker = f"100.{os.getpid()}"
    user.sh(f"setsid sleep {marker} & sleep .2", "--isolation", isolation)
    assert not alive(marker)


@ISOLATIONS
@pytest.mark.root
def test_the_workload_dies_with_the_recorder(user, isolation):
    marker = f"101.{os.getpid()}"
    with user.start("run", "--isolation", isolation, "--", "sleep", marker) as run:
        wait_for(lambda: alive(marker))
        run.kill()
    wait_for(lambda: not alive(marker))
    assert user.json("list")[0]["status"] == "interrupted"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_firsthand_reaches_the_command_and_the_run_is_sealed(user, number):
    script = "trap 'exit 9' INT TERM; echo ready; while :; do sleep .05; done"
    with user.start("run", "--", "sh", "-c", script) as run:
        assert run.stdout.readline() == "ready\n"
        run.send_signal(number)
        assert run.wait() == 9
    user.firsthand("verify", "last")


def test_concurrent_runs_keep_apart_and_can_be_read_while_they_run(user):
    runs = [
        user.start(
            "run", "--name", name, "sh", "-c", f"/bin/echo {name}; cat", stdin=subprocess.PIPE
        )
        for name in "abc"
    ]
    for name, run in zip("abc", runs, strict=True):
        assert run.stdout.readline() == f"{name}\n"
        wait_for(lambda name=name: len(user.json("processes", name)) == 3)
    assert {run["status"] for run in user.json("list")} == {"running"}
    for name, run in zip("abc", runs, strict=True):
        run.communicate()
        assert user.json("processes", name)[1]["stdout"] == f"{name}\n"
        user.firsthand("verify", name)


def test_a_run_without_isolation_says_what_its_evidence_is_worth(user):
    assert "without a sandbox" in user.sh("true", "--isolation", "none").stderr
    assert "not isolated" in user.firsthand("show", "last").stdout


def test_without_bubblewrap_nothing_runs(user):
    done = user.firsthand("run", "/bin/touch", "ran", env={"PATH": "/nowhere"}, status=125)
    assert "apt install bubblewrap" in done.stderr
    assert os.listdir(user.workspace) == []


def test_without_user_namespaces_nothing_runs_and_isolation_none_still_records(user):
    def in_container(*args):
        outer = [need("bwrap"), "--unshare-user", "--disable-userns", "--dev-bind", "/", "/"]
        command = [*outer, FIRSTHAND, *args]
        return subprocess.run(command, cwd=user.workspace, env=user.env, capture_output=True)

    refused = in_container("run", "touch", "ran")
    assert refused.returncode == 125
    assert b"user namespace" in refused.stderr
    assert b"--isolation none" in refused.stderr
    assert os.listdir(user.workspace) == []
    assert in_container("doctor").returncode == 1
    assert in_container("run", "--isolation", "none", "touch", "ran").returncode == 0
    assert [process["argv"] for process in user.json("processes", "last")] == [["touch", "ran"]]


@pytest.mark.parametrize(
    ("path", "value", "remedy"),
    [
        ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1", "AppArmor"),
        ("proc/sys/kernel/unprivileged_userns_clone", "0", "unprivileged_userns_clone=1"),
        (".dockerenv", "", "--security-opt"),
    ],
)
def test_each_reason_for_no_namespaces_has_its_own_remedy(tmp_path, path, value, remedy):
    (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / path).write_text(value)
    said = "bwrap: setting up uid map: Permission denied"
    assert remedy in diagnosis.explain(said, tmp_path).remedy


@pytest.mark.parametrize(("platform", "way"), [("darwin", "Lima"), ("win32", "WSL2")])
def test_other_systems_are_told_the_way(platform, way):
    with pytest.raises(FirsthandError, match=way):
        diagnosis.require_linux(platform)


def test_the_python_api_runs_and_loads(user, monkeypatch):
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in user.env.items():
        monkeypatch.setenv(name, value)
    with (user.home / "out").open("w") as out:
        run = firsthand.run(
            ["sh", "-c", "echo $WORD; exit 3"],
            workspace=user.workspace,
            name="api",
            env={"WORD": "hello"},
            stdout=out,
        )
    assert run.exit_code == 3
    assert [process.stdout for process in run.processes] == ["hello\n"]
    assert (user.home / "out").read_text() == "hello\n"
    assert firsthand.load("api").id == run.id
    with pytest.raises(firsthand.FirsthandError, match="there is nothing at"):
        firsthand.run(["true"], workspace=user.workspace, mounts=["missing"])
    with pytest.raises(firsthand.FirsthandError, match="isolation"):
        firsthand.run(["true"], workspace=user.workspace, isolation="namespace")
