"""gVisor's trace points are a second witness: what only they show is a finding, and honest work
raises none. To go behind the supervisor's back, these tests use runsc on their own sandbox."""

import subprocess
from pathlib import Path

import pytest

from firsthand.demo import agent
from firsthand.scripted import ScriptedModel, Shell
from support.agents import KEY
from support.servers import Web
from support.user import need

GVISOR = ("--isolation", "gvisor")
BUSY = r"""
import os, signal, socket, subprocess, threading, time
subprocess.run([b"true", b"\xff"])
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname(), 60)
socket.create_connection(("example.test", 80)).close()
assert socket.socket().connect_ex(("127.0.0.1", 9))
socket.socket(socket.AF_INET6, socket.SOCK_DGRAM).connect_ex(("::1", 9))
local = socket.socket(socket.AF_UNIX); local.bind("/tmp/s"); local.listen()
socket.socket(socket.AF_UNIX).connect("/tmp/s")
threads = [threading.Thread(target=os.system, args=["/bin/true"]) for _ in range(6)]
for act in (threading.Thread.start, threading.Thread.join): list(map(act, threads))
for turn in range(12):
    storm = subprocess.Popen("while :; do /bin/true & done", shell=True, start_new_session=True)
    time.sleep(turn / 400); os.killpg(storm.pid, signal.SIGKILL); storm.wait()
"""


@pytest.fixture(autouse=True)
def installed():
    need("runsc")


@pytest.fixture
def live(user):
    """A run that waits for a line, and `runsc` as the user would type it on that run's sandbox."""
    command = ("run", *GVISOR, "--", "sh", "-c", "echo up; read line; echo went on")
    with user.start(*command, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "up\n", process.stderr.read()
        (state,) = user.store.glob("**/gvisor/state")

        def runsc(*words):
            argv = [need("runsc"), "--root=state", *words]
            return subprocess.check_output(argv, cwd=state.parent, env={}, text=True)

        process.runsc, process.container = runsc, runsc("list", "--quiet").strip()
        yield process


def sighted(user, act, run="last"):
    return [each for each in user.json("events", run, "--kind", "sighting") if each["act"] == act]


def findings(user, run="last"):
    found = user.json("findings", run)
    return [each for each in found if each["kind"] in ("unwitnessed", "blind")]


@pytest.mark.root
def test_the_witnesses_agree_on_honest_work(user, resolve):
    resolve("example.test")
    with Web({"*": b""}, port=80):
        user.firsthand("run", *GVISOR, "--allow-host", "example.test", "--", "python3", "-c", BUSY)
    assert findings(user) == []
    children = {each["outer"] for each in user.json("events", "last", "--kind", "clone")}
    assert len(children) >= 19 and children <= {each["outer"] for each in sighted(user, "process")}
    assert "/usr/bin/true" in {each["program"] for each in sighted(user, "exec")}
    assert {"127.0.0.1", "127.0.0.53", ""} <= {e["address"] for e in sighted(user, "connect")}


def test_what_only_gvisor_saw_is_a_high_finding_that_a_bundle_gives_again(user, live):
    script = "/usr/bin/id; exec 3<> /dev/udp/127.0.0.1/9"
    live.runsc("exec", live.container, "/usr/bin/bash", "-c", script)
    _, said = live.communicate("\n")
    child, started = found = findings(user)
    assert [each["severity"] for each in found] == ["high", "high"]
    assert "connect to 127.0.0.1:9, and the supervisor did not" in started["title"]
    assert child["subject"] == "/usr/bin/id" and "gVisor saw" in said
    user.firsthand("export", "last", "--format", "bundle", "-o", bundle := user.home / "bundle")
    assert findings(user, bundle) == found


def test_a_trace_point_that_gvisor_drops_is_a_gap_though_it_is_the_last(user):
    """No socket takes a message of a megabyte."""
    user.sh("w=$(printf %0100000d 0); exec /bin/true $w $w $w $w $w $w $w $w $w $w", *GVISOR)
    (gap,) = user.json("events", "last", "--kind", "gap")
    assert (gap["source"], gap["count"]) == ("second witness", 1)
    assert [each["kind"] for each in findings(user)] == ["blind"]


@pytest.mark.parametrize("lost", ["trace points", "supervisor"])
def test_losing_either_witness_stops_the_run(user, live, lost):
    if lost == "supervisor":
        live.runsc("kill", "--pid=2", live.container, "KILL")
    else:
        live.runsc("trace", "delete", "--name=Default", live.container)
    assert live.wait() == 125
    assert live.stdout.read() == "" and lost in live.stderr.read()
    assert user.json("events", "last", "--kind", "end")[0]["reason"] == "failure"
    assert [each["kind"] for each in findings(user)] == ["blind"]
    assert user.json("events", "last", "--kind", "gap") or lost != "supervisor"


def test_both_witnesses_go_on_after_a_checkpoint_and_after_a_restore(user):
    user.write({"agent.py": Path(agent.__file__).read_text()})
    script = [Shell("sleep 600 >/dev/null 2>&1 & echo $! > job"), Shell("kill $(cat job); id")]
    with ScriptedModel([*script, "Finished."]) as model:
        user.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY}
        command = ("--checkpoints", 2, "--name", "parent", "--", "python3", "agent.py", "Do it.")
        user.firsthand("run", *GVISOR, *command)
        user.firsthand("fork", "parent", "--step", 2, "--name", "child")
    assert user.json("events", "child", "--kind", "fork")[0]["memory"]
    for run in ("parent", "child"):
        execs = user.json("events", run, "--kind", "exec")
        (reported,) = [each for each in execs if each["exe"] == "/usr/bin/id"]
        (seen,) = [each for each in sighted(user, "exec", run) if each["program"] == "/usr/bin/id"]
        assert seen["outer"] == reported["outer"] and findings(user, run) == []
