"""git works wherever in a repository the run starts, and a `.git` file can't lead elsewhere."""

import pytest

from firsthand.scripted import Shell
from support.toy import record_toy, toy_model
from support.user import need


@pytest.fixture
def git(user):
    need("git")
    (user.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.org\n")
    user.write({"top": "top\n", "part/file": "one\n"})
    user.outside("sh", "-c", "git init -q && git add . && git commit -qm first")
    return lambda *args, **options: user.outside("git", *map(str, args), **options)


CHANGE = "echo two > new && git add new && git commit -qm second && git status --short"


def test_a_start_from_a_subfolder_can_commit(user, git):
    done = user.sh(CHANGE, cwd=user.workspace / "part")
    assert done.stdout == ""
    assert git("show", "--name-only", "--format=%s").split() == ["second", "part/new"]


def test_a_worktree_can_commit_and_does_not_show_the_main_tree(user, git):
    tree = user.home / "a tree"
    git("worktree", "add", "-q", "-b", "side", tree)
    assert user.sh(f"{CHANGE} && test ! -e ~/project/top", cwd=tree).stdout == ""
    assert git("log", "-1", "--format=%s", "side") == "second\n"


def test_a_submodule_can_commit(user, git):
    git("clone", "-q", ".", user.home / "library")
    git("-c", "protocol.file.allow=always", "submodule", "-q", "add", user.home / "library", "sub")
    assert user.sh(CHANGE, cwd=user.workspace / "sub").stdout == ""
    assert git("log", "-1", "--format=%s", cwd=user.workspace / "sub") == "second\n"


def test_a_git_file_that_a_run_wrote_opens_no_other_repository(user, git):
    git("worktree", "add", "-q", user.home / "tree")
    other = user.home / "other"
    other.mkdir()
    for target in (".git", ".git/worktrees/tree"):
        user.sh(f"echo gitdir: ~/project/{target} > .git", cwd=other)
        user.sh("test ! -e ~/project", cwd=other)


def test_a_repository_of_dotfiles_in_home_stays_hidden(user):
    need("git")
    user.outside("git", "init", "-q", cwd=user.home)
    user.sh("test ! -e ~/.git")


@pytest.fixture
def worktrees(user, git):
    """Each has a commit that only its HEAD reaches, and a file that only its index holds."""
    trees = [user.home / "beside", user.home / "trees/naïve one", user.home / ".tool/trees/a/app"]
    trees.append(user.workspace / "nested/one")
    for number, tree in enumerate(trees):
        git("worktree", "add", "-q", "--detach", tree)
        git("commit", "-q", "--allow-empty", "-m", f"only in {number}", cwd=tree)
        (tree / "staged").write_text(f"staged in {number}\n")
        git("add", "staged", cwd=tree)

    def check():
        for number, tree in enumerate(trees):
            assert git("log", "-1", "--format=%s", cwd=tree) == f"only in {number}\n"
            assert git("show", ":staged", cwd=tree) == f"staged in {number}\n"
        assert not list(user.workspace.glob(".git/worktrees/*/locked"))

    return check


TIDY = "git worktree prune && git reflog expire --expire=now --all && git gc -q --prune=now"


@pytest.mark.parametrize("start", ["project", "project/part", "beside"])
def test_prune_and_gc_leave_the_other_worktrees_and_take_one_that_is_gone(
    user, git, worktrees, start
):
    git("worktree", "add", "-q", "../gone")
    user.outside("rm", "-r", "../gone")
    script = f"{TIDY} && ! git worktree remove --force ~/trees/* && ls -A ~/trees/*"
    assert user.sh(script, cwd=user.home / start).stdout == ".git\n"
    worktrees()
    assert "gone" not in git("worktree", "list", "--porcelain").replace(str(user.home), "")


def test_prune_and_gc_under_review_leave_the_other_worktrees(user, worktrees):
    done = user.sh(f"{TIDY} && git worktree list", "--review")
    assert len(done.stdout.splitlines()) == 5
    user.firsthand("apply", "last")
    worktrees()


@pytest.mark.parametrize(("start", "late"), [(".", "../late"), ("part", "trees/late")])
def test_a_worktree_that_the_user_makes_during_the_run_is_not_pruned(user, git, start, late):
    top = user.workspace
    user.write({".git/info/exclude": "trees\n", "trees/old": ""})
    user.workspace /= start

    def meanwhile(_):
        git("worktree", "add", "-q", late, cwd=top)
        return Shell("true")

    with toy_model(user, [meanwhile, Shell("git worktree prune"), "Done."]):
        done = user.firsthand("run", "--", "python3", "-S", "agent.py", "Tidy up.")
    assert "late" not in done.stderr.replace(str(user.home), "")
    assert user.json("findings", "last") == []
    assert git("status", "--short", cwd=top / late) == ""


def test_a_fork_from_a_subfolder_has_the_repository_and_changes_only_its_copy(user, git, other):
    user.write({".git/info/exclude": ".env\nnode_modules\n", ".env": "A=canary\n"})
    user.write({"node_modules/a": "built\n"})
    top, user.workspace = user.workspace, user.workspace / "part"
    script = [Shell("true"), Shell("git checkout -q other; cat ../top ../*/a ../.env"), "Done."]
    with toy_model(user, script) as model:
        record_toy(user, "parent")
        git("checkout", "-q", "-")
        model.results.clear()
        user.firsthand("fork", "parent", "--step", 2)
    assert model.results["call_t2c1"].startswith("theirs\nbuilt\ncat: ../.env")
    assert (top / "top").read_text() == "top\n"


def test_worktrees_in_the_workspace_work(user, git):
    git("worktree", "add", "-q", "trees/old")
    user.sh(f"git worktree add -q trees/new && {TIDY} && cd trees/old && {CHANGE}")
    assert git("log", "-1", "--format=%s", "old") == "second\n"
    assert git("status", "--short", cwd=user.workspace / "trees/new") == ""


def test_from_a_worktree_git_in_the_unseen_main_one_fails_before_it_changes_anything(user, git):
    git("worktree", "add", "-q", "../side")
    script = "git rm -q top && git commit -qm less && cd ../project && git merge side"
    assert "outside firsthand's" in user.sh(script, cwd=user.home / "side", status=128).stderr
    assert git("log", "--format=%s") + git("status", "--short") == "first\n"


@pytest.fixture
def other(user, git):
    """A branch that changes, adds and removes files on both sides of the subfolder."""
    git("checkout", "-qb", "other")
    user.write({"top": "theirs\n", "part/file": "theirs\n", "service/new": "theirs\n"})
    user.outside("sh", "-c", "git add . && git commit -qm theirs && git checkout -q -")


@pytest.mark.parametrize(
    "command",
    [
        "git checkout -q other",
        "git merge -q other",
        "git rebase -q other",
        "git reset -q --hard other",
        "git pull -q . other",
        "git checkout -q other -- .. && git stash -q && test ! -e ../service && git stash pop -q"
        " && git commit -qam again",
    ],
)
def test_from_a_subfolder_git_changes_the_whole_tree(user, git, other, command):
    done = user.sh(command, "--fail-on", "low", cwd=user.workspace / "part")
    assert "error" not in done.stderr
    assert git("status", "--short") + git("diff", "other") == ""
    assert (user.workspace / "service/new").read_text() == "theirs\n"


def test_from_a_subfolder_under_review_a_checkout_changes_nothing(user, git, other):
    part = user.workspace / "part"
    done = user.sh("git checkout other; cat file ../top; ! touch ../top", "--review", cwd=part)
    assert done.stdout == "one\ntop\n"
    assert "git can't commit" in done.stderr and "--mount" not in done.stderr
    assert git("log", "--format=%s") + git("status", "--short") == "first\n"


def test_from_a_subfolder_a_write_to_the_rest_is_a_finding(user, git):
    user.sh("echo mine | tee ../t* >/dev/null", cwd=user.workspace / "part")
    assert [each["kind"] for each in user.json("findings", "last")] == ["outside-write"]


@pytest.mark.root
def test_from_a_subfolder_what_git_ignores_elsewhere_is_withheld_but_for_what_is_built(user, git):
    git("init", "-q", "../library")
    user.write({"../library/.gitignore": "local*\n"})
    user.outside("sh", "-c", "git add . && git commit -qm one", cwd=user.home / "library")
    git("-c", "protocol.file.allow=always", "submodule", "-q", "add", "../library", "sub")
    user.write({".gitignore": ".env\nlocal*\nnode_modules\ndist\n", "billing/main": "code\n"})
    user.outside("sh", "-c", "git add . && git commit -qm more && git update-index --split-index")
    secret = [".env", "billing/.env", "billing/local.py", "billing/local/dump", "sub/local.txt"]
    secret += ["billing/dist/.env", "new [1]/.env.production", "billing/notes"]
    shown = ["part/.env", "billing/draft.py", "billing/dist/main.js", "node_modules/a/index.js"]
    token = "gh" + "p_Zq81mVx0LkT4bRw7YdN2sHc5JfA9uEo3GiPt"
    user.write(dict.fromkeys(secret, f"canary {token}\n") | dict.fromkeys(shown, "canary\n"))
    part = user.workspace / "part"
    script = "cd ..; grep -rls canary .; ! touch node_modules/x && git add -A && git commit -qm all"
    assert sorted(user.sh(script, cwd=part).stdout.split()) == sorted(f"./{n}" for n in shown)
    assert git("show", "--name-only", "--format=") == "billing/draft.py\n"

    said = user.sh("cat ../billing/local.py", cwd=part, status=None).stderr
    flags = said.rpartition("to allow it: ")[2].split()[:2]
    assert "canary" in user.sh("cat ../billing/local.py", *flags, cwd=part).stdout
    said = user.sh(f"touch {user.workspace}/node_modules/x", cwd=part, status=1).stderr
    assert f"--mount {user.workspace}/node_modules:rw" in said
    user.sh("git clean -qfdx ..; git stash -qa", cwd=part, status=None)
    assert all("canary" in (user.workspace / name).read_text() for name in secret)


def test_from_a_subfolder_nothing_that_a_run_left_in_the_tree_runs_on_the_host(user, git):
    part = user.workspace / "part"
    user.env["PATH"] = f"{user.workspace}/bin:{user.env['PATH']}"
    user.sh(
        "cd ..; mkdir bin; printf '#!/bin/sh\ntouch ~/escaped' > bin/bwrap; chmod +x bin/bwrap;"
        "cp bin/bwrap bin/runsc; echo '* filter=x' > .gitattributes; echo pot > top;"
        "git config core.fsmonitor $PWD/bin/bwrap; git config filter.x.clean $PWD/bin/bwrap",
        cwd=part,
    )
    user.sh("true", cwd=part)
    assert not (user.home / "escaped").exists()


def test_a_workspace_in_an_ignored_folder_of_a_repository_works(user, git):
    user.write({".gitignore": "scratch\n", "scratch/mine/a": "mine\n", "scratch/other/b": "b\n"})
    done = user.sh("cat a; touch b; ls ..", cwd=user.workspace / "scratch/mine")
    assert done.stdout == "mine\nmine\n"


def test_from_a_subfolder_only_secrets_are_kept_from_a_commit_and_that_is_said(user, git):
    compose = "services:\n  db:\n    environment:\n      POSTGRES_PASSWORD: devpass123\n"
    harmless = {".npmrc": "engine-strict=true\n", "b/secrets/schema.json": '{"a":"b"}\n'}
    harmless["docker-compose.yml"] = compose
    user.write(harmless | {"b/.env": "DB_PASSWORD=Zq81mVx0LkT4\n"})
    top, user.workspace = user.workspace, user.workspace / "part"
    calls = ["true", "git add -A; git commit -qm all", "git status -s", *["cat ../b/.env"] * 2]
    # The agent's own look at the file belongs to no call.
    agent = "cat ../b/.env; git status; exec python3 -S agent.py Commit."
    with toy_model(user, [*map(Shell, calls), "Done."]) as model:
        said = user.sh(agent).stderr
    assert f"will not list or commit them; to allow it: --mount {top}/b/.env\n" in said
    told = [each.count("[firsthand]") for each in model.results.values()]
    assert told == [0, 1, 0, 1, 0]
    assert set(harmless) <= set(git("show", "--name-only", "--format=").split())
