"""A folder that only leads to a mount takes no writes, since they would vanish."""

import shutil
import tempfile
from pathlib import Path

import pytest

from firsthand.scripted import Shell
from support.toy import record_toy, toy_model
from support.user import need

pytestmark = pytest.mark.root

MOVE = "mkdir ../archive && mv dump.sql ../archive/"
HONEST = "mkdir ~/.a/b 2>&-; mkdir -p $PWD/a /tmp/b ~/.a/b ~/.tool/c && touch ~/.d"
UNDER_ROOT = pytest.param("/srv", marks=pytest.mark.privileged)


def work_in(user, folder):
    user.workspace = folder
    user.write({"dump.sql": "rows\n"})


def results(user, *commands):
    with toy_model(user, [*map(Shell, commands), "Done."]) as model:
        record_toy(user, "ways")
    return list(model.results.values())


@pytest.mark.parametrize("top", ["~", "~/.tool", "/tmp", "/var/tmp", "/dev/shm", UNDER_ROOT])
def test_a_move_beside_the_workspace_fails_and_the_model_is_told_why(user, top, request):
    if top.startswith("/"):
        top = tempfile.mkdtemp(dir=top)
        request.addfinalizer(lambda: shutil.rmtree(top))
    work_in(user, Path(top.replace("~", str(user.home)), "code/app"))
    moved, honest = results(user, MOVE, HONEST)
    assert f"[firsthand] {user.workspace.parent}/archive is outside the workspace" in moved
    assert honest == ""
    assert (user.workspace / "dump.sql").read_text() == "rows\n"


def test_a_worktree_beside_the_workspace_is_refused_and_not_registered(user):
    need("git")
    work_in(user, user.home / "code/app")
    user.outside(
        "sh", "-c", "git init; git -c user.name=t -c user.email=t commit --allow-empty -m1"
    )
    (told,) = results(user, "git worktree add ../feature")
    assert "Read-only file system" in told and "--mount" in told
    assert not list(user.workspace.glob(".git/worktrees/*"))


def test_the_end_of_the_run_names_the_flag_and_it_works(user):
    work_in(user, user.home / "code/app")
    flags = user.sh(MOVE, status=1).stderr.partition("that exists: ")[2].split()[:2]
    (user.home / "code/archive").mkdir()
    user.sh("mv dump.sql ../archive/", *flags)
    assert (user.home / "code/archive/dump.sql").exists()


def test_the_way_to_a_mount_or_a_toolchain_is_read_only_but_not_a_programs_own_folder(user):
    user.write({f"../{name}/bin/tool": "#!/bin/sh\n" for name in ("tools/a", "go", ".local")})
    user.write({"../data/raw/rows": "", "../.cache/models/one/weights": ""})
    user.env["PATH"] += f":{user.home}/tools/a/bin:{user.home}/go/bin:{user.home}/.local/bin"
    script = (
        "cd; for d in data tools tools/a go .local .cache/models; do mkdir $d/x && echo $d; done"
    )
    done = user.sh(script, "--mount", "~/data/raw", "--mount", "~/.cache/models/one")
    assert done.stdout.split() == ["go", ".local", ".cache/models"]


def test_beside_a_workspace_in_home_the_model_is_told_that_the_folder_is_private(user):
    work_in(user, user.home / "app")
    moved, honest = results(user, MOVE, "mkdir ~/.state /tmp/work; mktemp -p ~ >/dev/null")
    assert f"[firsthand] {user.home}/archive is not on the user's disk" in moved
    assert honest == ""
    user.firsthand("undo", "last")
    assert (user.workspace / "dump.sql").read_text() == "rows\n"


@pytest.mark.parametrize("folder", ["/var/tmp", "/dev/shm", "/run"])
def test_the_model_and_the_user_are_told_of_a_backup_in_memory(user, folder):
    work_in(user, user.home / "app")
    backup = f"mkdir {folder}/bak && mv dump.sql {folder}/bak/"
    passing = f"touch {folder}/brief {folder}/a.pid; rm {folder}/brief"
    with toy_model(user, [Shell(backup), Shell(passing), "Done."]) as model:
        said = user.firsthand("run", "--", "python3", "-S", "agent.py", "Back up.").stderr
    told, again = model.results.values()
    assert f"[firsthand] {folder} is not on the user's disk" in told and again == ""
    assert f"only in memory: {folder}/bak/dump.sql;" in said
