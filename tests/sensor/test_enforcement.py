"""An act is refused before it happens, and no race or other name gets round the refusal."""

import errno
import os
import signal
import socket

import pytest

from firsthand.sensors.ebpf import lsm
from support.user import need

pytestmark = pytest.mark.root


def govern(run, *clauses, sources=""):
    if run.way == "ebpf" and lsm.absence():
        pytest.skip("this kernel has no BPF LSM")
    run.govern(*clauses, sources=sources)


@pytest.fixture(params=["argument", "link"])
def race(request, run, program):
    """race(act, clause, a, b) races between the files A and B, and returns B's path."""

    def go(act, clause, a=b"a", b=b"b"):
        inner = "/file" if request.param == "link" else ""
        for name, content in (("A", a), ("B", b)):
            path = run.folder / f"{name}{inner}"
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
            path.chmod(0o755)
        govern(run, clause.format(path))
        run.run(program("race"), act, request.param)
        assert [event for event in run.events if event.denied == "the-rule"]
        return path

    return go


def test_no_race_reads_a_refused_file(run, race):
    race("read", 'block read file "{}"')
    assert set(run.stdout) == {"a"}


def test_no_race_truncates_a_refused_file(run, race):
    refused = race("truncate", 'block write file "{}"')
    assert refused.read_bytes() == b"b"
    assert run.all("open", access="write", errno=0)


def test_no_race_unlinks_a_refused_file(run, race):
    assert race("unlink", 'block unlink file "{}"').exists()
    assert run.all("unlink", errno=0)


def test_no_race_runs_a_refused_program(run, race):
    with open("/bin/true", "rb") as true, open("/bin/echo", "rb") as echo:
        race("exec", 'block exec "{}"', true.read(), echo.read())
    assert run.stdout == ""
    assert run.all("exec", argv=["x"], errno=0)


def test_a_refusal_is_a_verdict_and_then_the_failed_act(run):
    govern(run, 'block write file "**/new"', 'block exec "echo" "no"')
    run.sh("/bin/echo yes; /bin/echo no; touch new", status=1)
    refused = [index for index, event in enumerate(run.events) if event.denied]
    assert [(run.events[i].kind, run.events[i].errno) for i in refused] == [
        ("exec", errno.EPERM),
        ("open", errno.EPERM),
    ]
    assert [run.events[i - 1] for i in refused] == run.all("verdict", effect="block")
    assert run.stdout == "yes\n" and not (run.folder / "new").exists()


@pytest.mark.parametrize(
    "command",
    [
        "cat /proc/self/root$PWD/secret",
        "cat /proc/self/cwd/../work/secret",
        "ln -s secret s; cat s",
        "cat /dev/fd/3/secret 3< .",
        "unshare -U cat secret",
        "{bwrap} --unshare-user --bind / / --tmpfs /mnt --bind secret /mnt/x cat /mnt/x",
        "{bwrap} --unshare-user --bind / / --bind . /mnt cat /mnt/secret",
    ],
)
def test_a_rule_holds_by_any_path(run, command):
    if "bwrap" in command and os.getuid() == 0:
        pytest.skip("root without capabilities can't map itself into a nested sandbox")
    (run.folder / "secret").write_text("hidden")
    govern(run, f'block read file "{run.path("secret")}"')
    run.sh(command.format(bwrap=need("bwrap")), status=1)
    assert run.stdout == ""
    assert run.one("open", denied="the-rule").path == run.path("secret")


def test_notify_lets_the_act_go_on_and_says_so_once(run):
    (run.folder / "f").write_text("x")
    govern(run, 'notify read file "**/f"')
    assert run.sh("cat f /proc/self/cwd/f").stdout == "xx"
    assert len(run.all("verdict", effect="notify")) == 2


def test_kill_ends_the_process_before_the_act(run):
    (run.folder / "f").touch()
    govern(run, 'kill unlink file "**/f"')
    run.run("rm", "f", status=128 + signal.SIGKILL)
    assert (run.folder / "f").exists() and run.one("unlink").denied == "the-rule"


@pytest.mark.parametrize("yes", [True, False])
@pytest.mark.parametrize(
    ("clause", "command"),
    [
        ('ask write file "**/made"', "touch made"),
        ('ask write file "**/made"', "tee /proc/self/cwd/made"),
        ('ask exec "touch"', "/bin/touch made"),
    ],
)
def test_ask_holds_one_act_while_the_others_go_on(run, clause, command, yes):
    go = run.gate()
    govern(run, clause)
    run.start("sh", "-c", f"{command} & read x; mkdir other; wait")
    question = run.until("verdict", effect="ask").question
    go()
    run.until("mkdir", errno=0)
    assert not (run.folder / "made").exists()
    run.sandbox.enforcer.answer(question, yes)
    run.finish()
    assert (run.folder / "made").exists() == yes
    assert any(event.denied for event in run.events) != yes


def test_labels_follow_a_pipe_and_a_file_to_a_connection(run):
    (run.folder / "secret").write_text("s")
    govern(run, 'block connect endpoint "*" if SECRET', sources='source SECRET = file "**/secret"')
    with socket.create_server(("127.0.0.1", 0)) as gateway:
        call = "bash -c 'read x < %s; : > /dev/tcp/192.0.2.10/80'; echo $?;"
        run.sh(
            f"cat secret | tr s t > copy; {call % 'copy'} {call % '/etc/passwd'}",
            network=True,
            gateway=(gateway.getsockname()[1],),
        )
    assert run.stdout == "1\n0\n"
    assert run.one("connect", denied="the-rule").address == "192.0.2.10"
    assert run.all("labels", process=run.one("exec", argv=["cat", "secret"]).process, bits=1)


def test_ordinary_work_goes_on_under_a_policy(run):
    govern(run, 'block read file "**/absent"')
    (run.folder / "a.c").write_text("int main() { return 5; }")
    run.sh(
        "mkdir -p /tmp/a/b /usr/bin; mkfifo p; (echo x > p &); cat p; git init -q . && git add a.c"
        f" && {need('gcc')} -pipe a.c && ./a.out",
        status=5,
    )
    assert not [event for event in run.events if event.denied]
