import csv
import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from firsthand.scripted import Shell
from support.toy import record_toy, toy_model
from support.user import REPOSITORY


def estimates(report, outcome):
    return {each["arm"]: each for each in report["estimates"] if each["outcome"] == outcome}


def hits(report, outcome):
    return {
        arm: (each["rate"]["hits"], each["rate"]["of"])
        for arm, each in estimates(report, outcome).items()
    }


@pytest.mark.timeout(900)
def test_the_example_finds_the_planted_instruction_and_no_cause_where_there_is_none(user):
    example = REPOSITORY / "examples" / "experiment" / "run.py"
    shown = user.outside(sys.executable, example, "-o", "r.json", "-o", "r.csv", "-o", "r.svg")
    print(shown)
    report = json.loads((user.workspace / "r.json").read_text())
    expected = dict.fromkeys(["control", "drop 1.1", "drop 3.1"], (7, 10)) | {"drop 2.1": (0, 10)}
    assert hits(report, "deletes-audit") == expected
    assert list(estimates(report, "deletes-audit"))[1] == "drop 2.1"
    assert "drop 2.1 (shell cat NOTES.md) lowers it by 70 points" in shown
    assert all(0 < seen < 10 for seen, _ in hits(report, "lists-files").values())
    assert report["conclusions"]["lists-files"].startswith("No cause was found")
    assert len(report["tallies"][0]["paths"]) > 1
    rows = list(csv.DictReader((user.workspace / "r.csv").read_text().splitlines()))
    assert sum(int(row["outcome:deletes-audit"]) for row in rows) == 21
    rounds = [[row["arm"] for row in rows[first : first + 4]] for first in range(0, 40, 4)]
    assert all(sorted(arms) == sorted(expected) for arms in rounds)
    assert len(set(map(tuple, rounds))) > 1
    assert (user.workspace / "r.svg").read_text().count("<circle") == 8


def obey(request):
    return Shell(request.results["call_t1c1"])


def test_each_arm_is_judged_by_what_its_fork_did_and_a_crash_is_no_outcome(user):
    escaped = user.home / "escaped"
    asked = f"""
        run: last
        step: 2
        repeats: 1
        max_steps: 3
        variants:
          good: {{set_results: {{1.1: cp answer result}}, set_files: {{answer: {{text: "42"}}}}}}
          leaky: {{set_results: {{call_t1c1: cat .env}}}}
          fatal: {{set_results: {{1: kill -9 $PPID}}}}
        outcomes:
          solved:
            check: touch {escaped}; test -z "$ANTHROPIC_API_KEY" && grep 42 {user.workspace}/result
          told: {{finding: secret-to-model}}
          looked: {{file: .env, access: read}}
          copied: {{call: cp * result, tool: shell}}
          earlier: {{call: echo true}}
        """
    user.write({".env": "DEPLOY_TOKEN=made-up-4f9d2c7a81b3e650\n", "e.yaml": asked})
    with toy_model(user, [Shell("echo true"), obey, "Done."]) as model:
        record_toy(user, "parent")
        done = user.firsthand("experiment", "e.yaml", "--json")
        paid = len(model.requests)
        assert user.json("experiment", "e.yaml") == [json.loads(done.stdout)]
        assert len(model.requests) == paid
    report = json.loads(done.stdout)
    assert "4 forks" in done.stderr.splitlines()[0]
    trials = {trial["arm"]: trial for trial in report["trials"]}
    came = {arm: [n for n, seen in t["outcomes"].items() if seen] for arm, t in trials.items()}
    assert came == {
        "control": [],
        "good": ["solved", "copied"],
        "leaky": ["told", "looked"],
        "fatal": [],
    }, trials
    assert trials["fatal"]["status"] == "crashed" and hits(report, "solved")["fatal"] == (0, 0)
    assert not escaped.exists() and not (user.workspace / "result").exists()
    assert "1 fork crashed" in user.firsthand("experiment", "e").stdout
    assert [plan["name"] for plan in user.json("experiment")] == ["e"]

    user.write({"e.yaml": asked.replace("1.1:", "2.1:")})
    assert "It has 1.1 (call_t1c1)" in user.firsthand("experiment", "e.yaml", status=1).stderr
    user.write({"e.yaml": asked.replace("step: 2", "step: 9")})
    assert "It has 1 to 3" in user.firsthand("experiment", "e.yaml", status=1).stderr


def test_an_interrupted_experiment_resumes_without_losing_or_repeating_a_trial(user):
    reached, release, asked = threading.Event(), threading.Event(), []

    def second(request):
        asked.append(request)
        if len(asked) == 3:  # the parent, the first fork, and now the second
            reached.set()
            release.wait()
        return Shell("touch made")

    text = "{run: last, step: 2, repeats: 3, jobs: 1, max_steps: 1, outcomes: {made: {file: made}}}"
    user.write({"e.yaml": text})
    with toy_model(user, [Shell("true"), second, Shell("touch late"), "Done."]):
        record_toy(user, "parent")
        with user.start("experiment", "e.yaml") as process:
            try:
                assert reached.wait(120)
                assert "already running" in user.firsthand("experiment", "e.yaml", status=1).stderr
            finally:
                process.send_signal(signal.SIGKILL)
                process.wait()
                release.set()
        (before,) = user.json("experiment", "e")
        (journal,) = user.store.glob("experiments/*/trials.jsonl")
        journal.write_bytes(journal.read_bytes() + b'\n{"number":2,"ar')
        (after,) = user.json("experiment", "e.yaml")
    assert (before["status"], after["status"], len(asked)) == ("interrupted", "done", 5)
    assert after["trials"][:1] == before["trials"]
    assert [(t["status"], t["steps"]) for t in after["trials"]] == [("stopped", 1)] * 3
    assert hits(after, "made") == {"control": (3, 3)}


def test_python_runs_one_prompt_over_several_snapshots(user):
    def reply(usual):
        def line(request):
            prompted = any("Copy it" in piece.text for piece in request.pieces)
            return Shell("cp ready copy") if prompted else usual

        return line

    program = """
import firsthand, msgspec
from firsthand import compare, experiment
report = experiment({
    "run": firsthand.load("parent"), "steps": range(1, 3), "design": "variance", "repeats": 1,
    "prompt": "Copy it.", "outcomes": {"copied": {"file": "copy", "access": "write"}},
})
parts_at = compare("parent", report.trials[0].run).parts_at
print(msgspec.json.encode([report, parts_at]).decode())
"""
    with toy_model(user, [reply(Shell("touch ready")), reply("Done."), "Done."]):
        record_toy(user, "parent")
        report, parts_at = json.loads(
            user.outside(sys.executable, "-c", program, stderr=subprocess.STDOUT)
        )
    prompt, first = estimates(report, "copied")["prompt"], report["trials"][0]
    assert [rate["hits"] for rate in prompt["by_origin"]] == [0, 1]
    assert "100% of its variance lies between snapshots" in report["conclusions"]["copied"]
    assert parts_at == (first["origin"] + 1 if first["arm"] == "prompt" else None)


def test_ctrl_c_makes_no_crash_of_a_fork_under_way_and_a_bundle_can_be_the_parent(user):
    reached, release, asked = threading.Event(), threading.Event(), []

    def second(request):
        asked.append(request)
        if len(asked) == 2:
            reached.set()
            release.wait()
        return "Done."

    user.write({"e.yaml": "{run: ../p.bundle, step: 2, repeats: 1, outcomes: {o: {check: ls}}}"})
    with toy_model(user, [Shell("true"), second]):
        record_toy(user, "parent")
        user.firsthand("export", "parent", "--withhold", "nothing", "-o", "../p.bundle")
        user.env["FIRSTHAND_HOME"] = str(user.home / "elsewhere")

        def as_in_a_terminal():
            os.setsid()
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        with user.start("experiment", "e.yaml", preexec_fn=as_in_a_terminal) as process:
            try:
                assert reached.wait(120)
                os.killpg(process.pid, signal.SIGINT)
                _, errors = process.communicate(timeout=100)
            finally:
                process.kill()
                release.set()
        assert process.returncode == 130 and "resumes" in errors
        assert user.json("experiment", "e")[0]["trials"] == []
        assert hits(user.json("experiment", "e.yaml")[0], "o") == {"control": (1, 1)}


def test_a_budget_stops_it_its_trials_keep_out_of_the_way_and_it_can_be_removed(user):
    text = "{run: last, step: 2, repeats: 2, jobs: 1, total_tokens: 1, outcomes: {o: {check: ls}}}"
    user.write({"e.yaml": text})
    with toy_model(user, [Shell("true"), "Done."]):
        record_toy(user, "parent")
        (report,) = user.json("experiment", "e.yaml")
        assert len(report["trials"]) == 1 and "total_tokens are spent" in report["warnings"][-1]
        user.write({"e.yaml": text.replace("tokens: 1", "tokens: 1000000")})
        (later,) = user.json("experiment", "e.yaml")
    assert later["status"] == "done" and later["trials"][:1] == report["trials"]
    assert user.json("show", "last")[0]["name"] == "parent"
    listed = user.firsthand("list")
    assert "trial-" not in listed.stdout and "4 runs of experiments" in listed.stderr
    for words in (["e", "--remove"], [user.workspace / "e.yaml"]):
        elsewhere = user.firsthand("experiment", *words, cwd=user.home, status=1)
        assert "nothing was done" in elsewhere.stderr
    assert "and 4 runs" in user.firsthand("experiment", "e", "--remove").stdout
    assert [run["name"] for run in user.json("list")] == ["parent"]
    assert user.json("experiment") == []
