"""`undo` in a repository."""

import pytest

from support.files import await_snapshot, run_steps, state
from support.repository import LINES, Repository, edit, undo_of

COMMIT = "sed -i 's/^line 2$/run/' a; git commit -qam run"
WRECKS = {
    "a commit": COMMIT,
    "a branch and a tag": f"git checkout -qb fix/it; {COMMIT}; git tag -a v2 -m v2; git gc -q",
    "a detached HEAD": "git checkout -qf v1; git branch -qD main side; git tag -d v1",
    "lost history": "git reset -q --hard v1; git stash clear; git clean -qfdx; "
    "git reflog expire --expire=now --all; git gc -q --prune=now",
    "stashes": "git stash drop -q; git stash -qu",
    "a renamed branch": "git branch -m main trunk; git config core.x y; git add -A",
    "a conflict": f"git stash -q; {COMMIT}; git checkout -q side; echo x > a; git commit -qam x; "
    "git merge main",
    "no repository": "rm -rf .git",
    "a new repository": "rm -rf .git; git init -q; git add -A; git commit -qm new",
    "damage": "chmod -R u+w .git; find .git -type f | while read f; do echo x > $f; done",
    "a worktree": "git worktree add -q inner; cd inner; git commit -q --allow-empty -m x",
    "a sparse checkout": "git stash -q; git sparse-checkout set --no-cone /a",
}


@pytest.fixture
def busy(user, git):
    """With a stash, and staged, unstaged and untracked work."""
    edit(user, "b", "line 1", "stashed")
    git("stash -q")
    edit(user, "b", "line 5", "staged")
    git("add b")
    edit(user, "b", "line 9", "unstaged")
    user.write({"untracked": "u", "ignored.log": "i"})
    return git


def files(user):
    return {path: held for path, held in state(user.workspace).items() if path[:5] != b".git/"}


@pytest.mark.parametrize("wreck", WRECKS)
def test_the_repository_comes_back_and_the_undo_can_be_undone(user, busy, wreck):
    before, reflog, work = busy.standing(), busy("reflog --format=%H%gs").split("\n"), files(user)
    user.sh(f"{WRECKS[wreck]}; true")
    after = None if wreck in ("no repository", "damage") else busy.standing()
    assert after != before
    done = user.firsthand("undo")
    assert (busy.standing(), files(user)) == (before, work)
    assert set(reflog) <= set(busy("reflog --format=%H%gs").split("\n"))
    assert "leave" not in done.stdout
    if after:
        user.firsthand(*undo_of(done))
        assert busy.standing() == after


def test_a_look_at_the_repository_is_nothing_to_undo(user, git):
    user.sh("touch a; git status")
    assert "nothing to write" in user.firsthand("undo").stdout


def test_commits_on_which_the_user_built_stay_with_all_that_is_the_users(user, git):
    user.sh(f"{COMMIT}; git branch scratch")
    git.commit("mine", {"e": "e"})
    git("branch feature")
    edit(user, "b", "line 1", "stashed")
    git("stash -q")
    before, objects = git.standing(), set(state(user.workspace / ".git/objects"))

    refused = user.firsthand("restore", "last", "--step", 0, status=1).stderr
    assert "firsthand undo" in refused and git.standing() == before
    done = user.firsthand("undo")
    assert "leave    branch main: later commits are on top of it" in done.stdout
    assert git.standing() | {"unstaged": ""} == before | {"status": [" M a"]}
    assert (user.workspace / "a").read_text() == LINES
    assert set(state(user.workspace / ".git/objects")) >= objects


def test_commits_that_the_run_took_off_a_branch_get_a_ref_if_the_branch_stays(user, git):
    second = git("rev-parse HEAD")
    user.sh("git reset -q --hard v1; git reflog expire --expire=now --all; git gc -q --prune=now")
    git.commit("mine", {"e": "e"})
    done = user.firsthand("undo")
    kept = done.stdout.split("will be at ")[1].split()[0]
    git("gc -q --prune=now")
    assert (git("rev-parse " + kept), git.titles(), git.status()) == (
        second,
        ["mine", "first"],
        ["?? d"],
    )


def test_what_the_user_staged_stays_staged_without_the_runs_change(user, git):
    user.sh(f"{COMMIT}; git config branch.main.remote origin")
    edit(user, "a", "line 15", "mine")
    git("add a")
    git("config branch.side.remote origin")
    git("gc -q")
    user.firsthand("undo")
    assert git.status() == ["M  a"]
    git("commit -qm mine")
    assert git("show HEAD:a") + "\n" == LINES.replace("line 15", "mine")
    assert git.titles() == ["mine", "second", "first"]
    assert git("config --get-regexp ^branch") == "branch.side.remote origin"


def test_a_step_takes_back_its_commit_only_while_that_is_the_last(user, git):
    run_steps(user, [COMMIT, "echo x > x; git add x; git commit -qm x", "touch y"])
    assert "later commits" in user.firsthand("undo", "--step", 1, "--dry-run").stdout
    user.firsthand("undo", "--step", 2)
    assert (git.titles()[0], git.status()) == ("run", ["?? y"])
    user.firsthand("undo")
    assert (git.titles()[0], git.status()) == ("second", [])


def test_the_users_commits_and_branches_from_during_the_run_stay(user, git):
    def meanwhile():
        await_snapshot(user, 1)
        git("branch made-meanwhile")
        git.commit("mine", {"e": "e"})
        return f"git pack-refs --all; {COMMIT}"

    run_steps(user, [meanwhile])
    done = user.firsthand("undo")
    assert "someone else" in done.stdout
    assert "mine" in git.titles() and git("branch --list made-meanwhile")
    assert (user.workspace / "e").exists() and (user.workspace / "a").read_text() == LINES


def test_a_push_is_said_to_stay(user, git):
    git(f"clone -q --bare . {user.workspace}/remote.log")
    git("remote add origin remote.log")
    user.sh(f"{COMMIT}; git push -q origin main")
    assert "origin/main: the run pushed it" in user.firsthand("undo").stdout
    assert (git.titles()[0], git.titles("origin/main")[0]) == ("second", "run")


def test_a_repository_that_the_run_made_goes_unless_it_was_used(user):
    git = Repository(user)
    user.sh("for d in one two; do git init -q $d; git -C $d commit -q --allow-empty -m x; done")
    git("-C one status")
    git("-C two commit -q --allow-empty -m mine")
    assert "two/.git: it was used since" in user.firsthand("undo").stdout
    assert not (user.workspace / "one").exists()
    assert git("-C two log --format=%s").split() == ["mine", "x"]


@pytest.mark.parametrize("place", ["worktree", "subfolder"])
def test_commits_are_taken_back_in_a_worktree_and_from_a_subfolder(user, git, place):
    cwd = user.workspace / "src" if place == "subfolder" else user.home / "feature"
    if place == "worktree":
        git(f"worktree add -q {cwd}")
    user.sh("echo x > x; git add x; git commit -qm run; git branch extra", cwd=cwd)
    assert git("log -1 --format=%s", cwd) == "run"
    if place == "worktree":
        git.commit("mine", {"e": "e"})
    user.firsthand("undo", cwd=cwd)
    assert (git("log -1 --format=%s", cwd), git.status(cwd), git.status()) == ("second", [], [])
    assert not git("branch --list extra")
    assert git.titles()[0] == ("mine" if place == "worktree" else "second")


def test_git_at_work_is_not_disturbed(user, git):
    user.sh(COMMIT)
    (user.workspace / ".git/index.lock").touch()
    present = state(user.workspace)
    assert "git is at work" in user.firsthand("undo", status=1).stderr
    assert state(user.workspace) == present


@pytest.mark.parametrize("command", ["undo", "apply"])
def test_nothing_of_the_workspaces_runs_on_the_host(user, git, tmp_path, command):
    ran = tmp_path / "ran"
    user.write({"trap": f"#!/bin/sh\ntouch {ran}\ncat\n"})
    user.sh(COMMIT, *["--review"] * (command == "apply"))
    git.commit("mine", {"e": "e"}) if command == "apply" else edit(user, "a", "line 15", "mine")
    git("add a")
    for key in ("core.fsmonitor", "filter.x.clean", "filter.x.smudge", "merge.x.driver"):
        git(f"config {key} {user.workspace}/trap")
    user.write({".git/info/attributes": "* filter=x merge=x\n"})
    for hook in ("reference-transaction", "post-index-change"):
        (user.workspace / ".git/hooks" / hook).symlink_to("../../trap")
    assert "move branch main" in user.firsthand(command, "last").stdout
    assert not ran.exists()
    git("status")
    assert ran.exists()


@pytest.mark.parametrize("way", ["--object-format=sha256", "split index", "index v4"])
def test_other_ways_to_store_a_repository(user, way):
    git = Repository(user)
    git(f"init -q {way if way.startswith('--') else ''}")
    git.lived_in()
    if not way.startswith("--"):
        git("update-index " + ("--split-index" if way == "split index" else "--index-version 4"))
    user.sh(COMMIT)
    edit(user, "b", "line 1", "mine")
    git("add b")
    user.firsthand("undo")
    assert (git.titles()[0], git.standing()["status"]) == ("second", ["M  b"])


def test_a_commit_in_a_submodule_is_taken_back(user, git):
    git(f"clone -q . {user.home}/library")
    git(f"-c protocol.file.allow=always submodule -q add {user.home}/library lib")
    git("commit -qm lib")
    before = git.standing(), git("-C lib rev-parse HEAD")
    user.sh(f"cd lib; {COMMIT}; cd ..; git commit -qam bump")
    assert git.titles()[0] == "bump"
    assert "of .git/modules/lib" in user.firsthand("undo").stdout
    assert (git.standing(), git("-C lib rev-parse HEAD")) == before


def test_a_worktree_that_the_run_made_and_the_user_works_in_stays_whole(user, git):
    user.sh("git worktree add -q inner; touch x")
    git("-C inner commit -q --allow-empty -m mine")
    user.firsthand("undo")
    assert (git("-C inner log -1 --format=%s"), git.status(user.workspace / "inner")) == (
        "mine",
        [],
    )
    assert git.status() == ["?? inner/"]


@pytest.mark.parametrize("command", ["undo", "apply"])
def test_a_branch_is_not_moved_under_a_rebase(user, git, command):
    user.sh(COMMIT, *["--review"] * (command == "apply"))
    git("-c sequence.editor='sed -i 1s/pick/edit/' rebase -qi v1")
    assert "a rebase is under way" in user.firsthand(command, "last", status=1).stderr


@pytest.mark.parametrize("act", ["git switch -q ahead", "git merge -q ahead"])
def test_others_commits_that_stay_checked_out_keep_their_files(user, git, act):
    git("switch -qc ahead")
    git.commit("theirs", {"theirs": "t", "a": LINES.replace("line 15", "theirs")})
    git("switch -q main")
    user.sh(f"{act}; {COMMIT}; echo x >> b")
    git.commit("mine", {"e": "e"})
    user.firsthand("undo")
    assert git.status() == [" M a"]
    assert (user.workspace / "a").read_text() == LINES.replace("line 15", "theirs")


@pytest.mark.parametrize("act", ["git merge -q other", COMMIT])
def test_the_branch_that_the_user_switched_to_is_not_edited(user, git, act):
    git("switch -qc other")
    git.commit("theirs", {"a": LINES.replace("line 2\n", "theirs\n")})
    git("switch -q main")
    user.sh(f"{act}; touch x")
    git("switch -q other")
    user.firsthand("undo")
    assert (git.titles("main")[0], git.titles()[0], git.status()) == ("second", "theirs", [])


def test_what_the_user_staged_during_the_step_stays_staged(user, git):
    def meanwhile():
        await_snapshot(user, 1)
        edit(user, "b", "line 1", "staged")
        git("add b")
        edit(user, "b", "line 9", "unstaged")
        return "echo run >> a; git add a"

    run_steps(user, [meanwhile])
    user.firsthand("undo")
    assert git.status() == ["MM b"]


@pytest.mark.parametrize("act", ["true", "git add a"])
def test_the_runs_changes_leave_what_the_user_staged_afterwards(user, git, act):
    user.sh(f"sed -i 's/^line 2$/run/' a; echo x > x; rm b; {act}")
    edit(user, "a", "line 15", "mine")
    git("add -A")
    user.firsthand("undo")
    assert git.standing()["status"] == ["M  a"]
    assert git("show :a") + "\n" == LINES.replace("line 15", "mine")
