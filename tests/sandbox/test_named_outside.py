"""What a repository names outside itself is never shown unasked, and never missing in silence."""

import re

import pytest

from support.user import need

COMMIT = "echo begun >&2; touch a a.log; git add -A && git commit -qm one"
REJECT = "#!/bin/sh\necho rejected >&2; false\n"


@pytest.fixture
def outside(user):
    need("git")
    user.write({"../.gitconfig": "[user]\nname = Test\nemail = test@example.org\n", "part/a": "a"})
    user.outside("sh", "-c", "git init -q && git add . && git commit -qm first")
    return lambda script: user.outside("sh", "-ec", script)


def flags(said):
    return [word for path in re.findall(r"--mount (\S+)", said) for word in ("--mount", path)]


@pytest.mark.parametrize(
    ("setup", "start"),
    [
        ("git config core.hooksPath '~/hooks'", "."),
        ("git config core.hooksPath ../hooks", "part"),
        ("ln -s ~/hooks/pre-commit .git/hooks", "."),
        ("ln -s hooks ~/link; ln -s ../../../link/pre-commit .git/hooks", "."),
        ("rm -r .git/hooks; ln -s ~/hooks .git/hooks", "."),
        (
            "cp -r ~/hooks h; git config -f ~/m core.hooksPath h; git config include.path ~/m",
            ".",
        ),
    ],
)
def test_without_its_hooks_a_run_does_not_start(user, outside, setup, start):
    user.write({"../hooks/pre-commit": REJECT})
    outside(setup)
    said = user.sh(COMMIT, status=125, cwd=user.workspace / start).stderr
    assert "begun" not in said
    assert "rejected" in user.sh(COMMIT, *flags(said), status=1, cwd=user.workspace / start).stderr


def test_the_hooks_of_a_repository_in_the_workspace_count_too(user, outside):
    user.write({"../hooks/pre-commit": REJECT})
    outside("git init -q inner; git -C inner config core.hooksPath ~/hooks")
    said = user.sh("true", status=125).stderr
    assert "rejected" in user.sh(f"cd inner; {COMMIT}", *flags(said), status=1).stderr


def test_without_its_ignore_file_a_run_does_not_start_and_other_settings_are_named(user, outside):
    user.write({"../ignored": "*.log\n", "../attributes": "a mine\n"})
    user.write({"../more": "[user]\nemail = work@example.org\n"})
    outside("git config core.excludesFile ~/ignored; git config core.attributesFile ~/attributes")
    outside("git config include.path ~/more; git config core.hooksPath /dev/null")
    first = flags(user.sh(COMMIT, status=125).stderr)
    second = flags(user.sh("echo begun >&2", *first).stderr.partition("begun")[0])
    done = user.sh(f"{COMMIT}; git check-attr mine a", *first, *second)
    assert done.stdout == "a: mine: set\n" and "--mount" not in done.stderr
    assert outside("git show --name-only --format=%ae").split() == ["work@example.org", "a"]


@pytest.mark.parametrize(
    ("clone", "start"),
    [
        ("--separate-git-dir ~/apart . ~/copy", "copy"),
        ("--separate-git-dir ~/apart . ~/copy", "copy/part"),
        ("--shared . ~/copy", "copy"),
        ("--reference . file://$HOME/project ~/copy", "copy"),
    ],
)
def test_the_mounts_that_a_clone_needs_are_named_first_and_work(user, outside, clone, start):
    outside(f"git clone -q {clone}")
    said = user.sh("echo begun >&2; test ! -e ~/project", cwd=user.home / start).stderr
    script = f"{COMMIT} && git fetch -q && git push -q origin HEAD:refs/heads/new"
    user.sh(script, *flags(said.partition("begun")[0]), cwd=user.home / start)
    assert outside("git log --format=%s new") == "one\nfirst\n"
