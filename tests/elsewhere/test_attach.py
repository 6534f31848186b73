"""`firsthand attach`: what it sees of processes that were running already, and leaves alone."""

import base64
import functools
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.elsewhere import WAIT, Elsewhere, finish
from support.namespaces import REMOTE
from support.screen import wait_for
from support.servers import Web

pytestmark = [pytest.mark.root, pytest.mark.privileged]

SECRET = "tr0ub4dor-and-3-horses"


@pytest.fixture
def elsewhere(user):
    with Elsewhere(user) as made:
        yield made


def test_a_process_is_recorded_with_what_it_had_running_and_open(user, elsewhere):
    user.write({".env": f"DB_PASSWORD={SECRET}\n"})
    with Web({"*": b"page"}) as old, Web({"*": b"page"}) as new:
        script = f"""touch before; exec 3<>/dev/tcp/{REMOTE}/{old.port}
            sh -c '{WAIT}; echo late > late.txt' 3>&-
            cat .env; curl -s http://{REMOTE}:{new.port}/; mv late.txt moved.txt; exit 7"""
        target = elsewhere.start("bash", "-c", script, stdout=subprocess.DEVNULL)
        bystander = elsewhere.start("sh", "-c", f"{WAIT}; touch bystander")
        elsewhere.until_waiting()
        wait_for(lambda: old.connections and children(target.pid))
        attached = elsewhere.attach("--pid", target.pid)
        elsewhere.go()
        assert (target.wait(), bystander.wait()) == (7, 0)
        assert "No model traffic could be seen" in finish(attached)

    processes = user.json("processes", "last")
    by_name = {each["argv"][0]: each for each in reversed(processes)}  # the first of each name
    assert (processes[0]["pid"], processes[0]["exit_code"]) == (target.pid, 7)
    assert by_name["sh"]["parent"] == by_name["curl"]["parent"] == processes[0]["id"]
    assert by_name["cat"]["stdout"].startswith("DB_PASSWORD=[redacted")
    events = user.json("events", "last")
    done = {(e["kind"], e.get("path", "").rpartition("/")[2], e["process"]) for e in events}
    assert ("open", "late.txt", by_name["sh"]["id"]) in done
    assert ("rename", "late.txt", by_name["mv"]["id"]) in done
    assert not {"before", "bystander"} & {name for _, name, _ in done}
    links = {(e["port"], e["process"]) for e in events if e.get("host") == REMOTE}
    assert links == {(old.port, processes[0]["id"]), (new.port, by_name["curl"]["id"])}
    assert not any(each["hearsay"] or each["kind"] == "gap" for each in events)
    shown = " ".join(user.firsthand("show", "last").stdout.split())
    assert f"attached to process {target.pid}" in shown and f"{REMOTE}:{new.port}" in shown
    assert "exit 7" in shown
    user.firsthand("verify", "last")
    assert "was attached to" in user.firsthand("fork", "last", "--step", 1, status=None).stderr


HEADLESS = """
import ctypes, os, threading
def work():
    input()
    os.mkdir("made")
    os._exit(3)
threading.Thread(target=work).start()
ctypes.CDLL(None).pthread_exit(0)
"""


def test_a_process_whose_first_thread_has_ended_is_attached_to(user, elsewhere):
    target = elsewhere.start("python3", "-c", HEADLESS, stdin=subprocess.PIPE)
    wait_for(lambda: "State:\tZ" in Path(f"/proc/{target.pid}/status").read_text())
    attached = elsewhere.attach("--pid", target.pid)
    target.communicate(b"\n")
    assert "exit 3" in finish(attached)
    [start] = user.json("events", "last", "--kind", "start")
    assert (start["workspace"], start["command"][0]) == (str(user.workspace), "python3")
    assert start["where"]["pid"] == str(target.pid) and "mnt" in start["where"]["namespaces"]
    [made] = user.json("events", "last", "--kind", "mkdir")
    assert made["pid"] == target.pid and not user.json("events", "last", "--kind", "gap")


def children(pid):
    with open(f"/proc/{pid}/task/{pid}/children") as file:
        return file.read().split()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL, signal.SIGSTOP], ids=repr)
def test_the_target_goes_on_whatever_becomes_of_the_recorder(user, elsewhere, number):
    burst = "i=0; while [ $((i += 1)) -lt 20000 ]; do : < go; done"
    target = elsewhere.start("sh", "-c", f"{WAIT}; {burst}; ls > listed")
    elsewhere.until_waiting()
    attached = elsewhere.attach("--cgroup", elsewhere.cgroup)
    attached.send_signal(number)
    if number != signal.SIGSTOP:
        finish(attached, 0 if number == signal.SIGINT else -number)
    elsewhere.go()
    assert target.wait() == 0 and "go" in (user.workspace / "listed").read_text()
    if number == signal.SIGSTOP:
        attached.send_signal(signal.SIGCONT)
        finish(attached)
        assert len(user.json("events", "last", "--kind", "open", "--path", "go")) == 19999
    [run] = user.json("list")
    ends = {signal.SIGINT: ("done", None), signal.SIGKILL: ("interrupted", None)}
    assert (run["status"], run["exit_code"]) == ends.get(number, ("done", 0))


def test_the_collectors_death_ends_the_run_and_spares_the_target(elsewhere):
    target = elsewhere.start("sh", "-c", WAIT)
    elsewhere.until_waiting()
    attached = elsewhere.attach("--pid", target.pid)
    names = {pid: Path(f"/proc/{pid}/comm").read_text() for pid in children(attached.pid)}
    [collector] = [pid for pid, name in names.items() if name == "supervisor\n"]
    os.kill(int(collector), signal.SIGKILL)
    assert "the target was left alone" in finish(attached, 1)
    elsewhere.go()
    assert target.wait() == 0


def test_under_nohup_it_outlasts_a_hangup(elsewhere):
    target = elsewhere.start("sh", "-c", f"{WAIT}; sleep 0.3; exit 7")
    elsewhere.until_waiting()
    nohup = functools.partial(signal.signal, signal.SIGHUP, signal.SIG_IGN)
    attached = elsewhere.attach("--pid", target.pid, preexec_fn=nohup)
    attached.send_signal(signal.SIGHUP)
    elsewhere.go()
    assert "exit 7" in finish(attached)


def test_a_container_is_known_by_its_own_files_and_seen_by_its_own_names(user, tmp_path):
    id, pod = "c0ffee" * 10 + "abcd", "11111111-2222-3333-4444-555555555555"
    claims = {"sub": "system:serviceaccount:ci:agent", "kubernetes.io": {"pod": {"name": "job-7"}}}
    account = tmp_path / "account"
    account.mkdir()
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    (account / "token").write_text(f"head.{payload}.signature")
    (account / "namespace").write_text("ci")
    container = [
        *("bwrap", "--unshare-pid", "--as-pid-1", "--ro-bind", "/usr", "/usr", "--dev", "/dev"),
        *(x for name in ("bin", "lib", "lib64") for x in ("--symlink", f"usr/{name}", f"/{name}")),
        *("--symlink", "/run", "/var/run"),  # as in Debian's images; from outside, it leads out
        *("--ro-bind", account, "/run/secrets/kubernetes.io/serviceaccount"),
        *("--bind", user.workspace, "/app", "--chdir", "/app"),
    ]
    slices = f"kubepods-pod{pod.replace('-', '_')}.slice", f"cri-containerd-{id}.scope"
    with Elsewhere(user, *slices) as elsewhere:
        outer = elsewhere.start(*container, "sh", "-c", f"{WAIT}; echo > made")
        elsewhere.until_waiting()
        attached = elsewhere.attach("--pid", *children(outer.pid))
        elsewhere.go()
        finish(attached)
    [start] = user.json("events", "last", "--kind", "start")
    names = ("container", "pod_uid", "pod", "pod_namespace", "service_account")
    assert [start["where"][name] for name in names] == [id, pod, "job-7", "ci", claims["sub"]]
    assert start["workspace"] == "/app"
    [made] = user.json("events", "last", "--path", "/app/made")
    assert made["pid"] == 1
    assert payload not in user.firsthand("events", "last", "--json").stdout


def test_an_open_connection_is_its_own_containers_where_two_have_the_same_pid(user, elsewhere):
    def container(name, script):
        box = ("bwrap", "--unshare-pid", "--as-pid-1", "--dev-bind", "/", "/")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        made = runtime.start(*box, "bash", "-c", f"{script}; echo; read", name, **pipes)
        made.stdout.readline()
        return made

    join = f"echo $$ > {elsewhere.cgroup}/cgroup.procs"
    with Web() as web, Elsewhere(user) as runtime:
        scripts = {"agent": f"{join}; exec 3<>/dev/tcp/{REMOTE}/{web.port}", "sidecar": join}
        pod = [container(*each) for each in scripts.items()]
        attached = elsewhere.attach("--cgroup", elsewhere.cgroup)
        for each in pod:
            each.communicate(b"\n")
        finish(attached)
    events = user.json("events", "last")
    names = {each["process"]: each["argv"][-1] for each in events if each["kind"] == "exec"}
    assert [names[each["process"]] for each in events if each["kind"] == "connect"] == ["agent"]


def test_a_cgroup_includes_whoever_joins_it_later(user, elsewhere):
    target = elsewhere.start("sh", "-c", WAIT)
    elsewhere.until_waiting()
    attached = elsewhere.attach("--cgroup", elsewhere.cgroup)
    elsewhere.start("touch", "joined").wait()
    user.outside("touch", "outside")
    elsewhere.go()
    target.wait()
    finish(attached)
    touched = [each["argv"] for each in user.json("processes", "last") if "touch" in each["exe"]]
    assert ["touch", "joined"] in touched and ["touch", "outside"] not in touched


def test_what_can_not_be_attached_to_is_refused_and_leaves_no_run(user, elsewhere):
    def refusal(*args):
        return user.firsthand("attach", *args, status=1).stderr

    assert "has no processes" in refusal("--cgroup", elsewhere.cgroup)
    assert "is not a cgroup" in refusal("--cgroup", elsewhere.cgroup / "missing")
    assert "there is no process" in refusal("--pid", 2**22 + 1)
    assert "its own recording" in refusal("--pid", os.getpid())
    target = elsewhere.start("sh", "-c", WAIT)
    elsewhere.until_waiting()
    causes = {"gateway": "no gateway", "openssl": "can be probed", "transcript": "nor Codex"}
    for source, cause in causes.items():
        assert cause in refusal("--pid", target.pid, "--model-from", source)
    assert user.json("list") == [] and target.poll() is None
