"""`apply` brings a reviewed run's commits and refs in as git would."""

import os
import signal
import subprocess
import time

import pytest

from support.files import state
from support.repository import LINES, edit, undo_of

COMMIT = "sed -i 's/^line 2$/run/' a; git commit -qam run"


def test_a_look_at_the_repository_on_both_sides_is_no_conflict(user, git):
    user.sh("touch a; git status; echo x > x", "--review")
    edit(user, "b", "line 1", "mine")
    git("add b")
    user.firsthand("apply", "last")
    assert git.status() == ["M  b", "?? x"]


def test_the_users_next_commit_keeps_the_runs(user, git):
    user.sh(f"{COMMIT}; echo x > staged; git add staged", "--review")
    git.commit("mine", {"e": "e"})
    git("reset -q --soft HEAD^")
    before = git.standing()
    done = user.firsthand("apply", "last")
    assert (git.titles()[0], git.status()) == ("run", ["A  e", "A  staged"])
    user.firsthand(*undo_of(done))
    assert git.standing() == before


@pytest.mark.parametrize("first", ["true", "git checkout -qb fix"])
def test_the_runs_commits_go_on_top_of_the_users_even_after_gc(user, git, first):
    again = "sed -i 's/^run$/again/' a; git commit -qam again"
    user.sh(f"{first}; {COMMIT}; {again}; git branch -qD side; git gc -q --prune=now", "--review")
    git.commit("mine", {"e": "e"})
    git("branch later")
    user.firsthand("apply", "last")
    assert git.standing()["status"] == []
    assert git.titles() == ["again", "run", "mine", "second", "first"]
    branches = {"later", "main", *["fix"] * ("fix" in first)}
    assert set(git("branch --format=%(refname:short)").split()) == branches
    assert "nothing to write" in user.firsthand("apply", "last").stdout


def test_commits_whose_parents_the_user_pruned_come_whole(user, git):
    user.sh(
        "git checkout -qb fix; git commit -q --allow-empty -m run; git checkout -q main", "--review"
    )
    git("reset -q --hard v1")
    git("reflog expire --expire=now --all")
    git("gc -q --prune=now")
    user.firsthand("apply", "last")
    assert (git.standing()["status"], git.titles("fix")) == ([], ["run", "second", "first"])


def test_commits_that_clash_stop_it_and_keep_mine_loses_neither(user, git):
    user.sh(f"{COMMIT}; echo x > x", "--review")
    git.commit("mine", {"a": LINES.replace("line 2\n", "mine\n")})
    present = state(user.workspace)
    assert "branch main: your commits" in user.firsthand("apply", "last", status=1).stderr
    assert state(user.workspace) == present
    kept = user.firsthand("apply", "last", "--keep-mine").stdout.split("will be at ")[1].split()[0]
    assert (git.titles()[0], git.titles(kept)[0], git.status()) == ("mine", "run", ["?? x"])


def test_a_run_is_not_applied_to_another_branch(user, git):
    user.sh(COMMIT, "--review")
    git("checkout -qb other")
    assert "Switch back to branch main" in user.firsthand("apply", "last", status=1).stderr
    user.firsthand("apply", "last", "--keep-mine")
    assert (git.titles("main")[0], git.titles()[0], git.status()) == ("run", "second", [])


def test_a_file_that_both_committed_follows_the_rebased_commit_and_undo_knows(user, git):
    user.sh(f"{COMMIT}; git tag v2", "--review")
    git.commit("mine", {"a": LINES.replace("line 15", "mine")})
    before = git.standing()
    assert "leave    tag v2" in user.firsthand("apply", "last").stdout
    assert (git.titles()[:2], git.status()) == (["run", "mine"], [])
    user.firsthand("undo")
    assert git.standing() == before


def test_commits_that_the_run_only_merged_are_not_rewritten(user, git):
    git("switch -qc theirs")
    git.commit("theirs", {"t": "t"})
    git("switch -q main")
    user.sh("git merge -q theirs", "--review")
    git.commit("mine", {"e": "e"})
    assert "others' commits" in user.firsthand("apply", "last", status=1).stderr


def test_a_kill_leaves_whole_files_and_the_next_apply_finishes(user):
    size = 48 << 20
    user.write({"old": "old"})
    user.sh(f"mkdir new; for f in new/1 new/2 old; do yes | head -c {size} > $f; done", "--review")
    with user.start("apply", "last") as apply:
        while not (user.workspace / "new/1").exists():
            time.sleep(0.001)
        apply.send_signal(signal.SIGKILL)
    sizes = {len(held) for _, held in state(user.workspace).values() if held is not None}
    assert sizes <= {3, size}
    user.firsthand("apply", "last")
    assert [(user.workspace / f).stat().st_size for f in ("new/1", "new/2", "old")] == [size] * 3


def test_a_killed_review_is_applied_from_its_copy(user):
    with user.start("run", "--review", "--", "sh", "-c", "echo x > x; echo; sleep 60") as run:
        run.stdout.readline()
        run.send_signal(signal.SIGKILL)
    user.firsthand("gc")
    user.firsthand("apply", "last")
    assert state(user.workspace) == {b"x": ("0o100644", b"x\n")}
    user.firsthand("undo")
    assert state(user.workspace) == {}


@pytest.mark.root
@pytest.mark.privileged
def test_owners_are_kept_when_root_applies(user, git):
    user.sh(f"{COMMIT}; mkdir new; echo x > new/x; ln -s a link", "--review")
    subprocess.run(["chown", "-R", "4343:4343", user.workspace], check=True)
    os.chown(user.workspace / "a", 4444, 4444)
    user.firsthand("apply", "last")
    owners = {
        path: os.lstat(user.workspace / path.decode()).st_uid for path in state(user.workspace)
    }
    assert owners.pop(b"a") == 4444
    assert set(owners.values()) == {4343} and b"new/x" in owners
