"""Forks that restore the agent itself. This agent never asks twice, and knows nothing of forks."""

import contextlib
import ctypes
import json
import random
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import zstandard

from firsthand.demo import agent
from firsthand.ledger import Store
from firsthand.scripted import ScriptedModel, Shell
from support.agents import KEY, extended
from support.guest import EVERYTHING, HOST, TAKES_MINUTES, Guest
from support.screen import Screen, wait_for
from support.servers import Certificates
from support.user import REPOSITORY, need

GVISOR = ("--isolation", "gvisor")
# It counts in its memory, and answers each line on a FIFO with the count so far.
COUNTER = "(n=0; while read _ < /run/ask; do n=$((n+1)); echo $n >> log; echo $n > /run/told; done)"
COUNT = "echo > /run/ask; echo count $(cat /run/told)"
SCRIPT = [
    Shell(f"mkfifo /run/ask /run/told; {COUNTER} >/dev/null 2>&1 & {COUNT}"),
    Shell(f"{COUNT}; cat notes; ls"),
    "Finished.",
]


@pytest.fixture(autouse=True)
def installed(user):
    need("runsc")
    user.write({"agent.py": Path(agent.__file__).read_text(), "notes": "old\n", "junk": ""})


def record(user, model, *flags, **options):
    user.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY}
    command = ["python3", "agent.py", "Do the task."]
    return user.firsthand("run", *GVISOR, "--name", "parent", *flags, "--", *command, **options)


def events(user, run, kind):
    return user.json("events", run, "--kind", kind)


def restored(user, run="last"):
    (fork,) = events(user, run, "fork")
    return fork.get("memory", False)


@pytest.mark.root
def test_a_fork_has_the_parents_jobs_and_its_tls_session_and_takes_changes(user, resolve, tmp_path):
    authority = Certificates(tmp_path)
    user.env["SSL_CERT_FILE"] = str(authority.path)
    script = [*SCRIPT[:2], Shell(COUNT), "Finished."]
    place = resolve("model.test"), 443
    with ScriptedModel(script, address=place, tls=authority.context("model.test")) as model:
        model.url = "https://model.test"
        record(user, model)
        parent = [json.loads(each.body) for each in model.received]
        model.received.clear()
        (user.home / "new").write_text("new\n")
        flags = ["--set-file", "notes=../new", "--remove-file", "junk", "--set-result", "1.1=other"]
        done = user.firsthand("fork", "parent", "--step", 2, *flags, "--name", "child")
        assert "restored from its memory" in done.stderr and "not carried" not in done.stderr
        assert "Do the task" not in done.stdout  # the agent has not begun again
        assert len(model.requests) == 3
        assert model.results == {
            "call_t1c1": "other",
            "call_t2c1": "count 2\nnew\nagent.py\nlog\nnotes\n",
            "call_t3c1": "count 3\n",
        }
        assert json.loads(model.received[0].body)["messages"][:2] == parent[1]["messages"][:2]
        assert user.json("findings", "child", "--severity", "medium") == []
        assert (user.workspace / "notes").read_text() == "old\n"

        model.received.clear()  # its checkpoint of step 2 is of a session that was taken over
        asks = "--model", "other", "--system", "Be brief."
        user.firsthand("fork", "child", "--step", 2, "--say", "Go on.", *asks)
        assert restored(user) and len(model.requests) == 3
        bodies = [json.loads(each.body) for each in model.received]
        assert all(
            body["model"] == "other" and "Be brief." in str(body["system"]) for body in bodies
        )
        assert model.results["call_t1c1"] == "other" and model.results["call_t3c1"] == "count 3\n"
    user.firsthand("verify", "last")


def test_the_rules_and_labels_hold_after_a_restore(user):
    rules = 'source SECRET = file "**/.env"\nrule stay: block exec "**/uname" if SECRET\n'
    user.write({".env": "A=b\n", "../policy.yaml": json.dumps({"version": 1, "rules": rules})})
    tries = "uname; read line < copy; uname || echo refused"
    with ScriptedModel([Shell("cp .env copy"), Shell(tries), "Finished."]) as model:
        record(user, model, "--policy", "../policy.yaml", "--checkpoints", 2)
        parent = model.results["call_t2c1"]
        model.received.clear()
        user.firsthand("fork", "parent", "--step", 2)
        assert restored(user) and model.results["call_t2c1"].startswith("Linux\nrefused\n")
        assert model.results["call_t2c1"] == parent


def test_five_forks_of_one_checkpoint_run_at_once_and_apart(user):
    arrived = []

    def together(request):
        if words := [word for word in request.last_words if word.startswith("fork")]:
            arrived.append(words[0])
            wait_for(lambda: len(arrived) == 5)
        return Shell(f"echo {words[0] if words else 'parent'} >> mine; {COUNT}; cat mine")

    def fork(number):
        name = f"fork{number}"
        user.firsthand("fork", "parent", "--step", 2, "--say", name, "--name", name)
        with Store(user.store).open(name) as run:
            return [each.text for each in run.events(["result"])][-1], next(run.events(["fork"]))

    with ScriptedModel([SCRIPT[0], together, "Finished."]) as model:
        record(user, model, "--checkpoints", 2)
        with ThreadPoolExecutor(5) as pool:
            forks = list(pool.map(fork, range(5)))
    assert [result for result, _ in forks] == [f"count 2\nfork{number}\n" for number in range(5)]
    assert all(event.memory for _, event in forks)
    assert (user.workspace / "mine").read_text() == "parent\n"
    assert [each["step"] for each in events(user, "parent", "checkpoint")] == [2]


def test_no_timer_fires_for_the_time_that_a_checkpoint_lay_in_the_store(user):
    clocks = Shell("python3 -Sc 'import time; print(time.monotonic(), time.time())'")
    with ScriptedModel([clocks, clocks, "Finished."]) as model:
        record(user, model, "--checkpoints", 2)
        up, then = map(float, model.results["call_t1c1"].split())
        (checkpoint,) = events(user, "parent", "checkpoint")
        stored = time.time() - (checkpoint["time_ns"] + checkpoint["held_ns"]) / 1e9
        assert "clock" not in user.firsthand("fork", "parent", "--step", 2).stderr
        later, now = map(float, model.results["call_t2c1"].split())
    assert stored > 0.1 and 0 < later - up < now - then - stored


@pytest.mark.parametrize("rules", ["", *extended('rule no: block write file "never"')])
def test_busy_jobs_spoil_no_checkpoint_and_go_on_in_the_parent_and_the_fork(user, rules):
    (policy := user.home / "policy.yaml").write_text(f"rules: '{rules}'" if rules else "{}")
    job = "(until [ -e stop ]; do read _ < notes; done; touch done$n) >/dev/null 2>&1 &"
    each = "for n in $(seq 8); do"
    end = f"touch stop; {each} until [ -e done$n ]; do sleep 0.1; done; done; echo ended"
    with ScriptedModel([Shell(f"{each} {job} done"), Shell(end), "Finished."]) as model:
        record(user, model, "--checkpoints", 2, "--policy", policy)
        assert model.results["call_t2c1"] == "ended\n"
        assert [each["error"] for each in events(user, "parent", "checkpoint")] == [""]
        model.received.clear()
        user.firsthand("fork", "parent", "--step", 2)
        assert restored(user) and model.results["call_t2c1"] == "ended\n"


def test_a_checkpoint_that_fails_is_retried_and_marked_and_its_fork_has_files(user):
    script = [Shell("(exec 3> gone; rm gone; exec sleep 600) >/dev/null 2>&1 & cat notes")]
    script[0] = Shell(f"{script[0].command}; until pidof -q sleep; do :; done")
    with ScriptedModel([*script, Shell("cat notes"), "Finished."]) as model:
        done = record(user, model, "--checkpoints", 2)
        assert "no checkpoint of step 2" in done.stderr and "Finished" in done.stdout
        (checkpoint,) = events(user, "parent", "checkpoint")
        assert checkpoint["tries"] > 1 and "gone" in checkpoint["error"]
        done = user.firsthand("fork", "parent", "--step", 2)
    assert "the checkpoint of step 2 failed" in done.stderr and "Finished" in done.stdout
    assert not restored(user) and user.json("list")[-1]["isolation"] == "gvisor"


@pytest.mark.extended
def test_an_agent_that_crashes_as_it_is_restored_is_started_afresh(user):
    frail = """import os, sys; knew = os.path.exists("new")
    sys.addaudithook(lambda act, _: act == "subprocess.Popen"
        and os.path.exists("new") != knew and os.kill(os.getpid(), 11))
    main()"""
    source = (user.workspace / "agent.py").read_text().replace("    main()\n", f"    {frail}\n")
    user.write({"agent.py": source})
    with ScriptedModel([Shell("true"), Shell("cat new"), "Finished."]) as model:
        record(user, model, "--checkpoints", 2)
        model.received.clear()
        done = user.firsthand(
            "fork", "parent", "--step", 2, "--set-file", "new=notes", "--name", "c"
        )
    _, crashed, afresh = user.json("list")
    assert f"it crashed as soon as it was restored, in run {crashed['id']}" in done.stderr
    assert model.results["call_t2c1"] == "old\n" and not restored(user, "c")
    user.firsthand("verify", afresh["id"])


def test_no_checkpoint_is_begun_that_could_fill_the_disk(user):
    user.store.mkdir(parents=True)
    libc = ctypes.CDLL(None)
    assert libc.mount(b"tmpfs", bytes(user.store), b"tmpfs", 0, b"size=1100m,mode=700") == 0
    try:
        with ScriptedModel([Shell("dd if=/dev/zero of=/run/x bs=60M count=1"), "Done."]) as model:
            done = record(user, model, "--checkpoints", 2)
        assert "the disk is nearly full" in done.stderr and "Done." in done.stdout
    finally:
        libc.umount2(bytes(user.store), 2)


def test_a_sandbox_that_cannot_be_thawed_ends_the_run_with_the_cause(user, tmp_path):
    refusal = 'case " $* " in *" resume "*) echo stuck fast >&2; exit 1;; esac'
    user.write({tmp_path / "bin/runsc": f'#!/bin/sh\n{refusal}\nexec {need("runsc")} "$@"\n'})
    user.env["PATH"] = f"{tmp_path}/bin:{user.env['PATH']}"
    with ScriptedModel(["Finished."]) as model:
        assert "could not resume the sandbox: stuck fast" in record(user, model, status=125).stderr


def test_a_fork_says_when_the_agent_must_ask_again(user, resolve, tmp_path):
    authority = Certificates(tmp_path)
    user.env["SSL_CERT_FILE"] = str(authority.path)
    older = (
        "import ssl; c = ssl.create_default_context(); c.maximum_version = ssl.TLSVersion.TLSv1_2"
    )
    older += "; ssl._create_default_https_context = lambda: c; main()"
    source = (user.workspace / "agent.py").read_text().replace("    main()\n", f"    {older}\n")
    user.write({"agent.py": source})
    place = resolve("model.test"), 443
    with ScriptedModel(["Finished."], address=place, tls=authority.context("model.test")) as model:
        model.url = "https://model.test"
        record(user, model)
        done = user.firsthand("fork", "parent", "--step", 1, status=None)
    assert "connection to the model, so it must ask again" in done.stderr


@pytest.mark.extended
def test_an_unattended_fork_of_a_run_on_a_terminal_is_restored_unless_a_held_file_is_gone(user):
    holds = Shell("sleep 600 3< junk >/dev/null 2>&1 & until pidof -q sleep; do :; done")
    with ScriptedModel([holds, Shell("ls"), "Finished."]) as model:
        user.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY}
        with Screen(user) as screen:
            flags = "--isolation gvisor --checkpoints 2 --name parent"
            screen.type(f"firsthand run {flags} -- python3 agent.py 'Do it.'\n")
            screen.expect(r"exit 0[\s\S]*host\$ ")
        assert "Finished." in user.firsthand("fork", "parent", "--step", 2).stdout
        assert restored(user)
        done = user.firsthand("fork", "parent", "--step", 2, "--remove-file", "junk")
        assert "runsc could not restore it" in done.stderr and "Finished." in done.stdout
        assert model.results["call_t2c1"] == "agent.py\nnotes\n"
    assert len(user.json("list")) == 3


def test_images_keep_to_their_budget_and_out_of_bundles_and_are_checked(user, tmp_path):
    user.write({"noise": random.Random(1).randbytes(8 << 20)})
    with ScriptedModel([Shell("cp noise /run"), Shell("true"), "Finished."]) as model:
        done = record(user, model, "--checkpoint-budget", "16M")
        assert "the first 2 checkpoints did not fit" in done.stderr
        (image,) = user.store.glob("runs/*/checkpoint-*")
        assert image.name == "checkpoint-3.zst" and image.stat().st_mode & 0o077 == 0
        memory = zstandard.ZstdDecompressor().decompressobj().decompress(image.read_bytes())
        assert b"ANTHROPIC_API_KEY=" in memory and KEY.encode() not in memory

        plain, whole = tmp_path / "plain.bundle", tmp_path / "whole.bundle"
        export = ["export", "parent", "--withhold", "nothing", "-o"]
        user.firsthand(*export, plain)
        user.firsthand(*export, whole, "--checkpoints")
        assert whole.stat().st_size - plain.stat().st_size > image.stat().st_size
        user.firsthand("verify", whole)
        done = user.firsthand("export", "parent", "--checkpoints", "-o", plain, status=1)
        assert "--withhold nothing" in done.stderr
        user.firsthand("fork", whole, "--step", 3)
        assert restored(user)

        def why_not(ref, step, *flags, **options):
            done = user.firsthand("fork", ref, "--step", step, *flags, **options)
            assert "Finished" in done.stdout
            return done.stderr.partition("started afresh: ")[2]

        elsewhere = {"FIRSTHAND_HOME": str(tmp_path / "other")}
        assert "not signed with your key" in why_not(whole, 3, env=elsewhere)
        assert "--env" in why_not("parent", 3, "--env", "A=b")
        with image.open("ab") as file:
            file.write(b"\0")
        assert "not the one that was recorded" in why_not("parent", 3)
    user.firsthand("rm", "parent")
    assert not image.exists()


@pytest.mark.extended
def test_a_paused_run_stands_still_and_can_be_forked_meanwhile(user):
    beat = "(while :; do echo >> beats; sleep 0.02; done) >/dev/null 2>&1 &"
    with ScriptedModel([Shell(f"{beat} {SCRIPT[0].command}"), *SCRIPT[1:]]) as model:
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(record, user, model, "--pause-at", 2, "--checkpoints", 2)
            wait_for(lambda: model.requests or running.done())
            assert "step 2" in user.firsthand("pause", "parent").stdout
            beats = (user.workspace / "beats").stat().st_size
            user.firsthand("fork", "parent", "--step", 2, "--name", "child")
            assert restored(user, "child")
            assert (user.workspace / "beats").stat().st_size == beats
            model.received.clear()
            user.firsthand("resume", "parent")
            running.result()
        assert model.results["call_t2c1"].startswith("count 2\n")


def test_an_interactive_agent_is_restored_on_the_forks_terminal(user):
    keys = "import os,tty; tty.setcbreak(0); main(); print('key', os.read(0, 1))"
    source = (user.workspace / "agent.py").read_text().replace("    main()\n", f"    {keys}\n")
    user.write({"agent.py": source})
    with ScriptedModel(SCRIPT) as model:
        user.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY}
        with Screen(user) as screen:
            screen.type("firsthand run --isolation gvisor --checkpoints 2 -- python3 agent.py Go\n")
            for key, after in (("a", "firsthand fork last --step 2\n"), ("b", "")):
                screen.expect("Finished")
                screen.type(key)
                screen.expect(f"key b'{key}'")
                screen.expect(r"host\$ ")
                screen.type(after)
    assert restored(user)


def test_after_an_upgrade_a_fork_falls_back_on_files(user, tmp_path):
    upgraded = shutil.copytree(REPOSITORY / "src" / "firsthand", tmp_path / "new" / "firsthand")
    with (upgraded / "native" / "supervisor").open("ab") as program:
        program.write(b"\0")
    with ScriptedModel([Shell("true"), "Finished."]) as model:
        record(user, model)
        done = user.firsthand("fork", "last", "--step", 2, env={"PYTHONPATH": str(upgraded.parent)})
    assert "another build of firsthand" in done.stderr


def test_with_checkpoints_off_no_image_is_kept_and_a_fork_has_files(user):
    with ScriptedModel([Shell("echo made > made"), Shell("cat made"), "Finished."]) as model:
        assert "`off`" in record(user, model, "--checkpoints", "never", status=125).stderr
        record(user, model, "--checkpoints", "off")
        assert not events(user, "parent", "checkpoint")
        assert not list(user.store.glob("runs/*/checkpoint-*"))
        model.received.clear()
        done = user.firsthand("fork", "parent", "--step", 2)
    assert "step 2 has no checkpoint" in done.stderr and model.results["call_t2c1"] == "made\n"


@pytest.mark.extended
@pytest.mark.parametrize(
    ("flags", "why", "seen"),
    [
        (["--policy", "../policy.yaml"], "other rules", "refused"),
        (["--secret", "TOKEN=api.test"], "has another TOKEN, or none", "token\nLinux"),
    ],
)
def test_a_change_that_no_running_process_can_take_holds_in_a_fresh_one(user, flags, why, seen):
    rules = json.dumps({"version": 1, "rules": 'rule no: block exec "**/uname"'})
    user.write({"../policy.yaml": rules})
    tries = Shell('[ -z "$TOKEN" ] || echo token; uname 2>/dev/null || echo refused')
    with ScriptedModel([Shell("true"), tries, "Finished."]) as model:
        record(user, model, "--checkpoints", 2)
        model.received.clear()
        done = user.firsthand("fork", "parent", "--step", 2, *flags, env={"TOKEN": "made-up" * 4})
    assert why in done.stderr.partition("started afresh: ")[2]
    assert model.results["call_t2c1"].startswith(seen) and not restored(user)


@pytest.mark.extended
def test_a_fork_that_lacks_a_socket_of_its_parent_falls_back_on_files(user):
    with socket.socket(socket.AF_UNIX) as named, contextlib.chdir(user.home):
        named.bind("named")
    with ScriptedModel([Shell("echo made > made"), Shell("cat made"), "Finished."]) as model:
        record(user, model, "--checkpoints", 2, "--mount", "../named")
        model.received.clear()
        done = user.firsthand("fork", "parent", "--step", 2)
    assert "only one of the two runs has the mount" in done.stderr.partition("started afresh: ")[2]
    assert model.results["call_t2c1"] == "made\n" and not restored(user)


@pytest.mark.timeout(3000)
@pytest.mark.skipif(not EVERYTHING, reason=TAKES_MINUTES)
def test_an_image_that_is_a_day_old_fires_no_monotonic_timer_and_tells_of_the_others(
    user, tmp_path
):
    """In a guest, whose clock can be set."""
    waits = {"fired": "perl -e 'select undef, undef, undef, 36000'", "slept": "sleep 36000"}
    jobs = " ".join(f"({wait}; touch {name}) >/dev/null 2>&1 &" for name, wait in waits.items())
    script = [Shell(f"{jobs} sleep 5; date +%s"), Shell("sleep 5; date +%s; ls"), "Finished."]
    with ScriptedModel(script) as model, Guest(tmp_path, ports=[model.port]) as guest:
        shutil.copy(agent.__file__, guest.shared)
        done = guest.run(f"""set -e
            /busybox mount -o remount,size=4g /  # an image needs room to spare
            mkdir work; cd work; cp {guest.shared}/agent.py .
            export ANTHROPIC_BASE_URL=http://{HOST}:{model.port} ANTHROPIC_API_KEY={KEY}
            firsthand run --isolation gvisor --checkpoints 2 -- python3 agent.py Go
            date -s tomorrow
            firsthand fork last --step 2
        """)
    assert "restored from its memory" in done.stderr and "timers" not in done.stderr
    assert "jumps by 24 h" in done.stderr and "`sleep` and `timeout` count" in done.stderr
    now, *files = model.results["call_t2c1"].split()
    assert int(now) - int(model.results["call_t1c1"]) > 86400 and files == ["agent.py", "slept"]
