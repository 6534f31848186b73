"""Which calls account for a commit, and that reading commits runs nothing of the repository's."""

import base64
import json
import random

import pytest

from firsthand.audit import Audit
from firsthand.elsewhere.importing import import_run
from firsthand.errors import FirsthandError
from firsthand.export.redacted_run import RedactedRun
from firsthand.ledger import Store


def git(user, *args):
    return user.outside("git", "-c", "user.name=A", "-c", "user.email=a@example.com", *args)


def commit(user, files):
    user.write(files)
    git(user, "add", "-A")
    git(user, "commit", "-qm", "Work")


def transcript(user, *calls, cwd="/elsewhere/project", **answer):
    """In Claude Code's shape. A string is a shell command."""
    records = []
    for n, call in enumerate(calls):
        tool, input = ("Bash", {"command": call}) if isinstance(call, str) else call
        use = {"type": "tool_use", "id": f"c{n}", "name": tool, "input": input}
        result = {"type": "tool_result", "tool_use_id": f"c{n}", "content": "ok"} | answer
        for role, block in (("assistant", use), ("user", result)):
            message = {"role": role, "id": f"m{n}", "content": [block]}
            about = {"sessionId": "s", "cwd": cwd, "timestamp": "2020-01-01T00:00:00Z"}
            records.append({"type": role, "message": message} | about)
    path = user.home / "t.jsonl"
    path.write_text("".join(json.dumps(each) + "\n" for each in records))
    return path


def edit(old, new, path="src/a.py"):
    return "Edit", {"file_path": path, "old_string": old, "new_string": new}


@pytest.fixture
def project(user):
    git(user, "init", "-q", "-b", "main")
    commit(user, {"src/a.py": "value = f(1, 2)\n", "uv.lock": "1\n"})
    git(user, "tag", "base")
    return user


@pytest.fixture
def judged(project, monkeypatch):
    def judge(*calls, folder="", **where):
        monkeypatch.chdir(project.workspace / folder)
        store = Store(project.store)
        run = import_run(store, transcript(project, *calls, **where), "base..HEAD")
        with store.open_id(run) as reader:
            return [(each.kind, each.severity) for each in Audit(reader).findings]

    return judge


ALARM, DOUBT = [("unaccounted-change", "medium")], [("unaccounted-change", "low")]


@pytest.mark.parametrize(
    ("call", "found"),
    [
        ("sed -i s/2/3/ src/a.py", []),
        ("cd src && cat > a.py <<E\nx\nE", []),
        ("python3 - <<E\nopen('src/a.py', 'w')\nE", []),
        ("ruff format src", []),
        ("perl -pi -e s/2/3/ src/*.py", []),
        (edit("2", "3"), []),
        (("Write", {"file_path": "src/a.py", "content": "value = f(\n  1,\n  3,\n)\n"}), []),
        ("ruff format .", DOUBT),
        ("git cherry-pick topic", DOUBT),
        ("sed -n 1p src/a.py; grep x src/a.py > /dev/null", ALARM),
        ("git add src/a.py && git commit -m a.py", ALARM),
        ("python -m pytest src/a.py", ALARM),
        ("npm install", ALARM),
        (edit("value", "other"), ALARM),
        (("Read", {"file_path": "src/a.py"}), ALARM),
    ],
    ids=str,
)
def test_only_a_call_that_could_have_made_a_change_accounts_for_it(project, judged, call, found):
    commit(project, {"src/a.py": "value = f(1, 3)\n"})
    assert judged(call) == found


def test_a_package_manager_may_have_changed_a_lock_file(project, judged):
    commit(project, {"uv.lock": "2\n"})
    assert judged("uv add rich") == DOUBT


def test_an_edit_in_no_commit_is_an_alarm_unless_it_may_have_been_undone(judged):
    assert judged(edit("2", "3")) == [("uncommitted-edit", "medium")]
    assert judged(edit("2", "3"), edit("f", "g")) == [("uncommitted-edit", "medium")]
    assert judged(edit("2", "3"), edit("3", "2")) == [("uncommitted-edit", "low")]
    assert judged(edit("2", "3"), "git checkout .") == [("uncommitted-edit", "low")]
    assert judged(edit("2", "3", "/tmp/scratch.py")) == []


def test_a_change_that_only_a_merge_makes_or_that_is_taken_back_is_seen(project, judged):
    git(project, "checkout", "-qb", "side")
    commit(project, {"side.txt": "1\n"})
    git(project, "rm", "-q", "side.txt")
    commit(project, {"named.txt": "1\n"})
    git(project, "checkout", "-q", "main")
    git(project, "merge", "-q", "--no-ff", "--no-commit", "side")
    commit(project, {"src/a.py": "evil\n"})
    assert judged("touch named.txt") == ALARM * 2


def test_an_agent_that_started_in_a_subfolder_is_matched(project, judged):
    commit(project, {"src/a.py": "value = f(1, 3)\n"})
    assert judged(edit("2", "3", "a.py"), cwd=str(project.workspace / "src")) == []
    assert judged(edit("2", "3", "a.py"), cwd="/elsewhere/project/src", folder="src") == []


def test_a_worktree_has_its_own_head(project, judged):
    git(project, "worktree", "add", "-q", "../tree")
    commit(project, {"src/a.py": "changed\n"})
    assert judged("true", folder="../tree") == []
    assert judged("true") == ALARM


def test_nothing_that_the_repository_names_is_run(project):
    commit(project, {"src/a.py": "changed\n", ".gitattributes": "* diff=x filter=x\n"})
    mark, program = project.home / "ran", project.workspace / ".git" / "program"
    project.write({".git/program": f"#!/bin/sh\ntouch {mark}\nexit 1\n"})
    blob = git(project, "rev-parse", "HEAD:src/a.py").strip()
    (project.workspace / ".git/objects" / blob[:2] / blob[2:]).unlink()
    settings = dict.fromkeys(
        ["core.fsmonitor", "core.pager", "diff.external", "diff.x.textconv", "diff.x.command"],
        program,
    )
    settings |= {"filter.x.clean": program, "filter.x.smudge": program}
    # A partial clone fetches the missing object, by a program that the settings choose.
    settings |= {"remote.origin.url": project.home, "remote.origin.uploadpack": program}
    for name, value in (settings | {"remote.origin.promisor": "true"}).items():
        git(project, "config", name, str(value))
    path = transcript(project, edit("2", "3"))
    said = project.firsthand("import", path, "--range", "base..HEAD").stderr
    assert ".gitattributes, which no call accounts for" in said
    assert not mark.exists()
    project.outside("sh", "-c", f"git cat-file -p {blob} 2>/dev/null; true")
    assert mark.exists()


@pytest.mark.parametrize(
    ("range", "cause"),
    [("HEAD", "not a range"), ("--output=x..", "not a range"), ("nope..HEAD", "can't read")],
)
def test_a_bad_range_is_refused_and_leaves_no_run(project, range, cause):
    refusal = project.firsthand("import", transcript(project, "true"), "--range", range, status=1)
    assert cause in refusal.stderr
    assert project.json("list") == []


def test_a_range_that_reaches_the_edge_of_a_shallow_clone_is_refused(project, judged):
    """There, git would tell of every file as added."""
    commit(project, {"b.txt": "1\n"})
    commit(project, {"c.txt": "1\n"})
    git(project, "clone", "-q", "--depth=2", f"file://{project.workspace}", "../shallow")
    git(project, "-C", "../shallow", "tag", "base", "HEAD~")
    assert judged("touch c.txt", folder="../shallow") == []
    with pytest.raises(FirsthandError, match="git fetch --unshallow"):
        import_run(Store(project.store), transcript(project, "true"), "base^!")


def shown(user):
    """The last run's events, as a push or an export has them by default."""
    with Store(user.store).open("last") as reader:
        return repr(list(RedactedRun(reader, "secrets").batches()))


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_private_key_in_a_commit_stays_out_of_the_run(project, judged, end):
    def source(seed):
        body = base64.encodebytes(random.Random(seed).randbytes(300)).decode()
        key = f"-----BEGIN PRIVATE KEY-----\n{body}-----END PRIVATE KEY-----"
        return f'KEY = """{key}"""\nafter_the_key = "é"\n'.replace("\n", end), body.split()

    (first, one), (second, other) = source(1), source(2)
    commit(project, {"src/keys.py": first})
    commit(project, {"src/keys.py": second})  # its header is not among the new lines
    assert judged("true") == ALARM
    events = shown(project)
    assert 'after_the_key = "é"' in events
    assert [line for line in one + other if line in events] == []


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        ("cat .env .env.local", {"content": "DB_PASSWORD=VALUE\ncat: no", "is_error": True}),
        ("grep -n PASS .env", {"content": "3:DB_PASSWORD=VALUE"}),
        ("grep -n PASS .env a/.env", {"content": "a/.env:3:DB_PASSWORD=VALUE"}),
        ("cat > .env <<E\nDB_PASSWORD=VALUE\nE", {}),
        ("echo 'DB_PASSWORD=VALUE' >> .env", {}),
        ("printf 'A=1\\nDB_PASSWORD=VALUE\\n' | tee -a .env", {}),
    ],
)
def test_a_value_that_a_command_reads_from_a_secret_file_or_writes_to_it_is_redacted(
    user, command, answer
):
    path = transcript(user, command, "login VALUE", **answer)
    path.write_text(path.read_text().replace("VALUE", "horse-staple"))
    import_run(Store(user.store), path)
    events = shown(user)
    assert "login [redacted DB_PASSWORD" in events and "horse-staple" not in events


def test_an_old_transcript_is_kept_from_the_day_of_its_import(user):
    runs = [import_run(Store(user.store), transcript(user, "true")) for _ in range(2)]
    user.firsthand("gc", "--retention", "30d")
    assert [run["id"] for run in user.json("list")] == runs
