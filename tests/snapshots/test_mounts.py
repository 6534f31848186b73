"""Whatever a run can write on the host is in its file history."""

import hashlib
from pathlib import Path

from firsthand.demo import agent
from firsthand.ledger import Store
from firsthand.scripted import ScriptedModel, Shell
from firsthand.snapshots import History
from support import gvisor
from support.agents import KEY
from support.files import run_steps


def recorded(user, *paths):
    """Snapshot 0, each path's content in it, and the changes by path."""
    with Store(user.store).open("last") as reader:
        history = History(reader)
        first = history.snapshot(0)

        def content(path):
            key = max((key for key in first.mounts if str(path).startswith(key)), key=len)
            entry = history.find(history.root(first, key), str(path)[len(key) :])
            return entry and history.content(entry.id)

        return first, list(map(content, paths)), {each.path: each for each in history.changes()}


def test_mounted_folders_and_files_are_kept_and_their_neighbours_are_not(user, tmp_path):
    data, notes = user.home / "data", user.home / "notes.txt"
    user.write({"../data/rows": "rows", "../data/in/deep": "deep", "../notes.txt": "notes"})
    user.write({"../private": "private", "../shown/a": "a"})
    mounts = ["~/data:rw", "~/data/in:rw", "~/notes.txt:rw", "~/shown"]
    mounts += [] if gvisor.EVERYWHERE else ["/dev/null:rw"]
    script = "rm ~/data/rows ~/data/in/deep; echo new > ~/notes.txt; echo mine > ~/own"
    user.sh(script, *(f"--mount={each}" for each in mounts))
    wanted = data / "rows", data / "in/deep", notes, user.home / "private"
    first, contents, changes = recorded(user, *wanted)
    assert sorted(first.mounts) == [f"{user.home}/", str(data), f"{data}/in"]
    assert contents == [b"rows", b"deep", b"notes", None]
    assert set(changes) == {*map(str, wanted[:3]), f"{user.home}/own"}
    assert all(each.process and not each.outside for each in changes.values())
    assert sorted(each["path"] for each in user.json("diff", "last")) == sorted(changes)
    for command in ("show", "findings", "verify"):
        user.firsthand(command, "last")
    user.firsthand("export", "last", "-o", tmp_path / "run.bundle")
    user.firsthand("verify", tmp_path / "run.bundle")


def test_the_users_write_to_a_worktrees_git_folder_is_marked_outside(user):
    git = ("git", "-c", "user.name=U", "-c", "user.email=u@example.com")
    main = user.home / "main"
    user.outside("git", "init", "-q", main)
    user.outside(*git, "commit", "-q", "--allow-empty", "-m", "first", cwd=main)
    user.outside("git", "worktree", "add", "-q", user.workspace, cwd=main)

    def branch_outside():
        user.outside("git", "branch", "users", cwd=main)
        return "true"

    run_steps(user, ["git branch agents", branch_outside])
    first, _, changes = recorded(user)
    assert f"{main}/.git" in first.mounts
    agents, users = (changes[f"{main}/.git/refs/heads/{name}"] for name in ("agents", "users"))
    assert agents.process and not agents.outside and users.outside


def test_a_mount_in_the_workspace_has_its_own_tree_only_under_review(user):
    user.write({"data/rows": "rows"})
    user.sh("true", "--mount", "data:rw")
    assert recorded(user)[0].mounts == []
    done = user.sh("echo new > data/rows", "--mount", "data:rw", "--review")
    first, contents, changes = recorded(user, user.workspace / "data/rows")
    assert first.mounts == first.hidden == [f"{user.workspace}/data"]
    assert contents == [b"rows"] and len(changes) == 1
    assert "untouched" not in done.stderr


def test_hash_only_can_name_a_path_in_a_mount(user, tmp_path):
    (tmp_path / "data" / "raw").mkdir(parents=True)
    (tmp_path / "data" / "raw" / "set").write_text("rows")
    flags = "--mount", f"{tmp_path}/data:rw", "--hash-only", f"{tmp_path}/data/raw"
    user.sh(f"rm {tmp_path}/data/raw/set", *flags)
    (gone,) = [each for each in user.json("diff", "last") if each["change"] == "deleted"]
    assert not gone["kept"] and gone["before_sha256"] == hashlib.sha256(b"rows").hexdigest()


def test_a_fork_from_a_subfolder_sees_the_repository_and_mounts_as_they_stood(user):
    git = ("git", "-c", "user.name=U", "-c", "user.email=u@example.com")
    user.write({"sub/agent.py": Path(agent.__file__).read_text(), "top": "old\n", "../n": "old\n"})
    user.outside("sh", "-c", "git init -q; git add .")
    user.outside(*git, "commit", "-qm", "first")
    script = [Shell("git log --format=%s; cat ../top ~/n; echo run | tee ../top ~/n"), "Done."]
    with ScriptedModel(script) as model:
        user.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY}
        command = "--mount", "~/n:rw", "--", "python3", "agent.py", "Do the task."
        user.firsthand("run", *command, cwd=user.workspace / "sub")
        user.write({"top": "later\n", "../n": "later\n"})
        user.outside(*git, "commit", "-qam", "later")
        model.results.clear()
        user.firsthand("fork", "last", "--step", 1, cwd=user.workspace / "sub")
    assert list(model.results.values()) == ["first\nold\nold\nrun\n"]
    assert (user.workspace / "top").read_text() == (user.home / "n").read_text() == "later\n"
