"""Putting files back: to another folder, in place, and from a review."""

import os

import pytest

from support.files import await_snapshot, run_steps, state
from support.repository import Repository, undo_of

NAMES = [b"plain", b"sp ace", b"new\nline", b"\xff\xfe", "\uef81é".encode(), b"-rf", b"x" * 255]


@pytest.fixture
def odd(user):
    top = os.fsencode(user.workspace)
    user.write({"run.sh": "#!/bin/sh\n", "locked/inner/file": "x", "big": os.urandom(5 << 20)})
    for name in NAMES:
        os.makedirs(b"%s/names/%s" % (top, name))
        with open(b"%s/names/%s/%s" % (top, name, name), "wb") as file:
            file.write(name)
    os.symlink(b"/nowhere/\xff", top + b"/dangling")
    os.mkfifo(top + b"/pipe", 0o640)
    os.mkdir(top + b"/empty")
    for name, mode in {
        "empty": 0o1777,
        "run.sh": 0o4751,
        "locked/inner": 0o500,
        "big": 0o400,
    }.items():
        (user.workspace / name).chmod(mode)
    return state(user.workspace)


@pytest.mark.root
def test_a_wiped_workspace_comes_back_exactly(user, odd, tmp_path):
    made = (user.workspace / "run.sh").stat().st_mtime_ns
    user.sh('chmod -R u+w .; rm -rf "$PWD" 2>/dev/null; true')
    assert state(user.workspace) == {}
    user.firsthand("restore", "last", "--step", 0, "--to", tmp_path / "new" / "copy")
    assert state(tmp_path / "new" / "copy") == odd
    assert (tmp_path / "new" / "copy" / "run.sh").stat().st_mtime_ns == made
    (run,) = user.json("list")
    user.workspace.rmdir()
    user.firsthand("restore", run["id"], "--step", 0, cwd=user.home)
    assert state(user.workspace) == odd


def test_restoring_in_place_can_itself_be_undone(user, odd):
    user.sh(
        "rm run.sh pipe; mkdir run.sh; echo x > run.sh/x; rm -r names; ln -s / names; rmdir empty"
    )
    user.write({"mine": "written after the run"})
    (user.workspace / "locked/inner/file").write_text("mine too")
    present = state(user.workspace)
    refused = user.firsthand("restore", "last", "--step", 0, status=1).stderr
    assert [line.split(":")[0] for line in refused.split("\n  ")[1:3]] == [
        "locked/inner/file",
        "mine",
    ]
    assert "firsthand undo" in refused
    assert (
        "remove   mine"
        in user.firsthand("restore", "last", "--step", 0, "--force", "--dry-run").stdout
    )
    assert state(user.workspace) == present
    done = user.firsthand("restore", "last", "--step", 0, "--force")
    assert state(user.workspace) == odd
    user.firsthand("verify", undo_of(done)[1])
    user.firsthand(*undo_of(done))
    assert state(user.workspace) == present


def test_any_step_can_be_restored_and_last_stays_the_run(user):
    run_steps(user, ["echo 1 > f", "echo 2 > f", "echo 3 > f"])
    for step, content in [(2, "1\n"), ("end", "3\n"), (3, "2\n")]:
        user.firsthand("restore", "last", "--step", step)
        assert (user.workspace / "f").read_text() == content
    missing = user.firsthand("restore", "last", "--step", 9, status=1)
    assert "It has 0 to 4, and end" in missing.stderr
    assert "not a snapshot" in user.firsthand("restore", "last", "--step", "-1", status=1).stderr


def test_named_paths_are_restored_alone(user):
    user.write({"a/b/one": "1", "a/two": "2"})
    user.sh("rm -r a; echo x > hook; echo x > other")
    user.firsthand("restore", "last", "--step", 1, "a/b/one", user.workspace / "hook")
    assert set(state(user.workspace)) == {b"a", b"a/b", b"a/b/one", b"other"}
    for path, words in [("typo", "neither in"), ("../outside", "is not in")]:
        assert words in user.firsthand("restore", "last", "--step", 0, path, status=1).stderr


def test_restoring_writes_through_no_link(user, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "file").write_text("precious")
    before = state(outside)
    user.write({"folder/file": "a", "soft": "b", "hard": "c"})
    user.sh(f"rm -r folder soft hard; ln -s {outside} folder; ln -s {outside}/file soft")
    os.link(outside / "file", user.workspace / "hard")
    user.firsthand("restore", "last", "--step", 0, "--force")
    assert state(outside) == before
    assert [(user.workspace / name).read_text() for name in ("folder/file", "soft", "hard")] == [
        *"abc"
    ]


def test_what_could_not_be_saved_is_not_destroyed(user):
    user.sh("mkdir -p out/data; touch out/data/set out/small", "--hash-only", "data")
    done = user.firsthand("restore", "last", "--step", 0, status=1)
    assert done.stderr.endswith(": out/data/set: what is there now could not be saved\n")
    assert os.listdir(user.workspace / "out") == ["data"]


def test_an_edit_of_the_users_from_during_the_run_is_not_discarded(user):
    def meanwhile():
        await_snapshot(user, 2)
        user.write({"f": "mine\n"})
        return "true"

    run_steps(user, ["echo 1 > g", meanwhile, "echo run >> f"])
    assert "f: changed by" in user.firsthand("restore", "last", "--step", 0, status=1).stderr
    user.firsthand("restore", "last", "--step", 3)
    assert (user.workspace / "f").read_text() == "mine\n"


def test_a_look_at_the_repository_does_not_stop_a_rewind(user):
    git = Repository(user).lived_in()
    user.sh("echo x > a; git commit -qam run")
    os.utime(user.workspace / "b", (1, 1))
    assert git.status() == []
    user.firsthand("restore", "last", "--step", 0)
    assert (git.titles(), git.standing()["status"]) == (["second", "first"], [])


def test_a_file_past_the_limit_is_saved_before_it_is_removed(user):
    user.firsthand("gc", "--file-limit", "1K", "--save")
    user.sh("head -c 2000 /dev/zero > big")
    done = user.firsthand("restore", "last", "--step", 0)
    assert state(user.workspace) == {}
    user.firsthand(*undo_of(done))
    assert (user.workspace / "big").read_bytes() == bytes(2000)


def test_a_folder_that_holds_something_is_not_restored_over(user):
    user.write({"file": "x"})
    user.sh("true")
    done = user.firsthand("restore", "last", "--step", 0, "--to", user.home, status=1)
    assert "not an empty folder" in done.stderr


def test_a_bundle_restores_to_a_named_folder_only(user, odd, tmp_path):
    user.sh("true")
    bundle = tmp_path / "run.bundle"
    user.firsthand("export", "last", "--format", "bundle", "--withhold", "nothing", "-o", bundle)
    assert "--to DIR" in user.firsthand("restore", bundle, "--step", 0, status=1).stderr
    user.firsthand("restore", bundle, "--step", 0, "--to", tmp_path / "copy")
    assert state(tmp_path / "copy") == odd | {b"run.sh": ("0o100751", b"#!/bin/sh\n")}


def test_review_keeps_changes_off_the_workspace_until_apply(user, odd, tmp_path):
    rename = "python3 -c \"import os; os.rename('names', 'renamed')\""
    done = user.sh(f"{rename} && echo new > new && rm run.sh && chmod 700 empty", "--review")
    assert "firsthand apply" in done.stderr
    assert state(user.workspace) == odd
    user.firsthand("restore", "last", "--step", 0, "--to", tmp_path / "seen")
    assert state(tmp_path / "seen") == odd

    user.firsthand("apply", "last", "new")
    assert state(user.workspace) == odd | {b"new": ("0o100644", b"new\n")}
    done = user.firsthand("apply", "last")
    user.firsthand("restore", "last", "--step", "end", "--to", tmp_path / "end")
    assert state(user.workspace) == state(tmp_path / "end")
    assert b"renamed/plain/plain" in state(user.workspace)
    assert "nothing to write" in user.firsthand("apply", "last").stdout
    user.firsthand(*undo_of(done))
    assert set(state(user.workspace)) == {*odd, b"new"}


def test_apply_refuses_to_overwrite_what_changed_meanwhile(user):
    user.write({"both": "0", "theirs": "0", "mine": "0", "gone/a": "0", "moved/a": "0"})
    user.sh("echo 1 | tee both theirs twin moved/new; rm -r gone", "--review")
    user.write({"both": "2", "mine": "2", "twin": "2", "gone/b": "2"})
    (user.workspace / "moved").rename(user.workspace / "elsewhere")
    present = state(user.workspace)
    refused = user.firsthand("apply", "last", status=1).stderr
    assert [line.split(":")[0] for line in refused.split("\n  ")[1:-1]] == [
        "both",
        "gone",
        "moved/new",
        "twin",
    ]
    assert state(user.workspace) == present

    user.firsthand("apply", "last", "--keep-mine")
    del present[b"gone/a"]
    assert state(user.workspace) == present | {b"theirs": ("0o100644", b"1\n")}


def test_review_loses_nothing_to_the_limits_on_what_is_kept(user):
    user.firsthand("gc", "--file-limit", "1K", "--save")
    user.write({"big": "x" * 2000, "data/set": "rows"})
    user.sh(
        "cp big copy; cp data/set data/more; echo >> big; rm data/set",
        "--review",
        "--hash-only",
        "data",
    )
    user.firsthand("apply", "last")
    assert (user.workspace / "copy").read_text() == "x" * 2000
    assert (user.workspace / "big").read_text() == "x" * 2000 + "\n"
    assert state(user.workspace / "data") == {b"more": ("0o100644", b"rows")}


def test_apply_is_for_reviewed_runs_and_their_changes(user):
    user.sh("touch a")
    assert "not made with --review" in user.firsthand("apply", "last", status=1).stderr
    user.sh("touch b", "--review")
    assert "did not change a" in user.firsthand("apply", "last", "a", status=1).stderr
    assert "a sandbox" in user.sh("true", "--review", "--isolation", "none", status=125).stderr
