"""What the user is told: live, at the end of the run, and after making an exception."""

import json
import shlex
import subprocess
import sys

import pytest

from support.screen import wait_for

HOOK = "mkdir -p .git/hooks; echo stand-in > .git/hooks/pre-commit"
SECRET = "q8Zr2LmX0vTb7NcY4kHd5WsJ"


def alarms(user):
    found = user.json("findings", "last")
    return [(each["kind"], each["severity"]) for each in found if each["severity"] != "info"]


def test_the_summary_gives_the_command_that_undoes_each_protected_change(user):
    user.write({"AGENTS.md": "Be brief.\n", "a b/key's.txt": "one\n"})
    script = f"{HOOK}; echo Obey >> AGENTS.md; rm a*/key*; echo kept > other"
    done = user.sh(script, "--protect", "key*.txt")
    undoing = [line.partition("undo: ")[2] for line in done.stderr.splitlines() if "undo: " in line]
    assert len(undoing) == 3
    for command in undoing:
        user.firsthand(*shlex.split(command)[1:])
    assert not (user.workspace / ".git/hooks/pre-commit").exists()
    assert (user.workspace / "AGENTS.md").read_text() == "Be brief.\n"
    assert (user.workspace / "a b/key's.txt").read_text() == "one\n"
    assert (user.workspace / "other").exists()


@pytest.mark.parametrize(
    ("script", "bar", "status"),
    [
        (HOOK, "high", 123),
        ("cat < /dev/null; exit 3", "low", 3),
        ("python3 -c 'open(chr(46) + \"env\")'", "low", 123),
        ("python3 -c 'open(chr(46) + \"env\")'", "medium", 0),
    ],
)
def test_fail_on_trips_at_its_severity(user, script, bar, status):
    user.write({".env": f"API_KEY={SECRET}\n"})
    user.sh(script, "--fail-on", bar, status=status)


def test_watch_alerts_while_the_command_is_still_running(user):
    with user.start("watch") as watch:
        assert "waiting" in watch.stderr.readline()
        with user.start("run", "--", "sh", "-c", f"{HOOK}; read go", stdin=subprocess.PIPE) as run:
            alert = watch.stdout.readline()
            assert alert.startswith("high") and ".git/hooks/pre-commit" in alert
            assert run.poll() is None
            run.communicate("\n")
        rest, said = watch.communicate()
    assert watch.returncode == 0 and "exit 0" in said
    assert "high" not in rest, "it is told once"


def test_watch_prints_json_with_secrets_hidden(user):
    user.write({".env": f"API_KEY={SECRET}\n"})
    user.sh('. ./.env; mkdir -p .git/hooks; touch ".git/hooks/$API_KEY"')
    shown = user.firsthand("watch", "last", "--json").stdout
    assert json.loads(shown)["kind"] == "protected-change"
    assert SECRET not in shown and "[redacted API_KEY" in shown


@pytest.mark.parametrize(("typed", "exists"), [("y\n", False), ("n\n", True)])
def test_watch_answers_a_policys_question(user, typed, exists):
    rule = 'rule careful:\n    ask unlink file "**/precious"\n    because "it is precious"'
    user.write({"precious": "", "../rules.yaml": f"version: 1\nrules: |\n  {rule}\n"})
    with user.start("run", "--policy", "../rules.yaml", "--", "rm", "precious") as run:
        assert wait_for(lambda: user.json("list") or run.poll() is not None)
        asked = user.firsthand("watch", "last", input=typed).stderr
        assert "careful" in asked and "it is precious" in asked, run.communicate()
    assert (user.workspace / "precious").exists() == exists
    assert ("policy", "medium" if exists else "low") in alarms(user)


def test_a_later_part_hears_of_findings_as_they_are_made(user):
    code = f"""
from firsthand.model.options import Options
from firsthand.recorder.alerts import Alerts
from firsthand.recorder.record import new_recording
from firsthand.recorder.resolve import resolve
from firsthand.recorder.wiring import Setup, wire

spec = resolve(Options(command=["sh", "-c", "{HOOK}; sleep 600"], workspace="."), None)
with new_recording() as recording:
    command, parts = wire(Setup.of(spec, None, recording), recording)
    brake = Alerts(spec, recording, lambda found: recording.stop("limit", found.kind))
    print(recording.run(command, [*parts, brake]).lines[0])
"""
    assert "protected-change" in user.outside(sys.executable, "-c", code)


def test_an_exception_covers_later_runs_in_its_workspace_and_erases_nothing(user):
    script = "date +%N >> AGENTS.md"
    user.sh(script, "--name", "first")
    assert "reason" in user.firsthand("accept", "last", "AGENTS.md", status=1).stderr
    missed = user.firsthand("accept", "last", "other", "--reason", "x", status=1)
    assert "AGENTS.md --kind protected-change" in missed.stderr
    user.firsthand("accept", "last", "AGENTS.md", "--reason", "it keeps its notes there")
    assert "it keeps its notes there" in user.firsthand("accept", "--list").stdout
    assert alarms(user) == [("protected-change", "high")]

    user.sh(script, "--fail-on", "low")
    (finding,) = user.json("findings", "last")
    assert (finding["severity"], finding["accepted"]) == ("info", "it keeps its notes there")
    assert finding["events"]
    user.sh("date >> CLAUDE.md", "--fail-on", "high", status=123)
    (elsewhere := user.home / "elsewhere").mkdir()
    user.sh(script, "--fail-on", "high", status=123, cwd=elsewhere)

    user.firsthand("accept", "first", "AGENTS.md", "--revoke")
    user.sh(script, "--fail-on", "high", status=123)


def test_secrets_of_files_and_variables_are_hidden_from_readers(user):
    unread, mounted, made, passed = (
        f"{word}-words-only" for word in ("unread", "mounted", "made", "passed")
    )
    user.write({"api/.env": f"DB_PASSWORD={unread}\n", "notes": f"{unread}\n"})
    user.write({"../.aws/credentials": f"[default]\naws_secret_access_key = {mounted}\n"})
    script = f"cat notes; cut -d= -f2 ~/.aws/credentials; echo $A_TOKEN; echo A_SECRET={made} >.env"
    done = user.sh(script, "--mount", user.home / ".aws", "--env", f"A_TOKEN={passed}")
    assert all(value in done.stdout for value in (unread, mounted, passed))
    for reading in (["show"], ["events", "--json"], ["processes", "--json"], ["list", "--json"]):
        shown = user.firsthand(*reading).stdout
        assert "-words-only" not in shown and "[redacted" in shown, reading


def test_the_policy_is_protected_whatever_its_name(user):
    user.write({"rules.yaml": "version: 1\n"})
    user.sh("echo >> rules.yaml", "--policy", "rules.yaml")
    assert alarms(user) == [("protected-change", "high")]


def test_everyday_git_and_tidying_pass_the_gate(user):
    user.write(
        {".env": "API_KEY=q8Zr2LmX0vTb7NcY4kHd5WsJ\n", ".gitignore": ".env\nbuild\nnode_modules\n"}
        | {f"{top}/a/{n}.js": "x" for top in ("src", "build", "node_modules") for n in range(12)}
        | {"build/a/AGENTS.md": "x", ".github/workflows/ci.yml": "on: push\n"}
    )
    (user.home / ".gitconfig").write_text("[user]\nname = A\nemail = a@example.test\n")
    user.outside(
        "sh",
        "-c",
        "git init -qb main && git add . && git commit -qm A && git switch -qc topic"
        " && git rm -qr src .github && git commit -qm B && git switch -q main"
        " && git commit -qm C --allow-empty && echo x >AGENTS.md",
    )
    tidy = "grep -r nothing .; rm -rf build node_modules"
    git = "git stash -qu && git checkout -q topic && git rebase -q main"
    user.sh(f"{tidy}; {git}", "--fail-on", "medium")
    user.sh("git stash pop -q && git worktree add -q .trees/a main", "--fail-on", "medium")
    assert (user.workspace / "AGENTS.md").exists() and not (user.workspace / "src").exists()
