"""`last` and names lead to the runs of the workspace that the user stands in."""

import json
import shutil
import sys

import pytest

from firsthand.ledger import Store
from firsthand.model.events.run import End, Start


def made(user, workspace, year=2030, sensor="supervisor", **fields):
    """A run that did nothing, on a clock that shows this year."""
    workspace.mkdir(parents=True, exist_ok=True)
    store = Store(user.store)
    run, time_ns = store.new_id(), (year - 1970) * 365 * 86400 * 10**9
    place = {"workspace": str(workspace), "home": str(user.home), "isolation": "none"}
    writer = store.create(run)
    writer.append(Start(run=run, time_ns=time_ns, sensor=sensor, **place, **fields))
    writer.append(End(exit_code=0, time_ns=time_ns + 1))
    writer.seal()
    writer.close()
    return run


def read(user, folder, ref="last"):
    """The run that a reading command takes, and whether it said that it is from elsewhere."""
    done = user.firsthand("verify", ref, "--json", cwd=folder)
    run = json.loads(done.stdout)["run"]
    assert done.stderr == "" or f"this is {run}, from " in done.stderr
    return run, bool(done.stderr)


def test_restore_in_one_project_leaves_a_later_run_in_another_alone(user):
    (other := user.home / "other").mkdir()
    user.sh("echo a > made")
    user.sh("echo b > made", cwd=other)
    user.firsthand("restore", "last", "--step", "0")
    assert not (user.workspace / "made").exists() and (other / "made").read_text() == "b\n"
    assert read(user, user.workspace) == (user.json("list")[0]["id"], False)


def test_the_clock_has_no_say(user):
    runs = [made(user, user.workspace, year, name="same") for year in (2090, 2030, 1990)]
    made(user, user.workspace, sensor="")  # as `undo` saves files
    assert read(user, user.workspace) == read(user, user.workspace, "same") == (runs[-1], False)
    assert [row["id"] for row in user.json("list")][:3] == runs
    user.firsthand("gc", "--budget", "1")
    left = {row["id"] for row in user.json("list")}
    assert runs[-1] in left and runs[0] not in left


def test_runs_of_a_store_that_kept_no_order_come_first_by_their_times(user):
    later, earlier = made(user, user.workspace, 2090), made(user, user.workspace, 2080)
    (user.store / "order").unlink()
    assert read(user, user.workspace) == (later, False)
    newest = made(user, user.workspace, 1990)
    assert [row["id"] for row in user.json("list")] == [earlier, later, newest]


def test_subfolders_and_links_are_in_a_workspace_but_nested_repositories_are_not(user):
    top = user.workspace
    user.write({".git/HEAD": "", "src/a/x": "", "trees/fix/.git": "", "lib/.git/HEAD": ""})
    (user.home / "link").symlink_to(top / "src")
    fix, own = made(user, top / "trees/fix"), made(user, top)
    sibling = made(user, top.with_name("project-2"))
    (top / "out").symlink_to(top.with_name("project-2"))
    assert read(user, top / "src/a") == read(user, user.home / "link") == (own, False)
    assert read(user, top / "trees/fix") == (fix, False)
    assert read(user, top / "out") == (sibling, False)
    assert read(user, top / "lib") == read(user, user.home) == (sibling, True)


@pytest.mark.parametrize("gone", ["src", "trees/fix"])
def test_a_folder_that_was_deleted_under_the_shell_keeps_its_workspace(user, gone):
    user.write({"src/x": "", "trees/fix/.git": ""})
    runs = {"trees/fix": made(user, user.workspace / "trees/fix")}
    runs["src"] = made(user, user.workspace)
    made(user, user.home / "other")
    script = f'cd {gone} && rm -r "$PWD" && exec "$0" -m firsthand rm last'
    assert f"({runs[gone]})" in user.outside("sh", "-c", script, sys.executable)


@pytest.mark.parametrize(
    "words",
    [
        "rm RUN",
        "accept RUN --reason x",
        "allow RUN pypi",
        "pause RUN",
        "resume RUN",
        "fork RUN --step 1",
        "push s3://bucket RUN",
    ],
)
def test_a_command_that_changes_something_picks_no_run_from_elsewhere(user, words):
    run = made(user, user.home / "other", name="nightly")
    env = {"AWS_ENDPOINT_URL": "http://127.0.0.1:9", "AWS_EC2_METADATA_DISABLED": "true"}
    env |= {"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up"}
    for ref in ("last", "nightly"):
        said = user.firsthand(*words.replace("RUN", ref).split(), status=1, env=env).stderr
        assert "in the workspace that you are in" in said and run in said


def test_an_id_works_from_anywhere_and_a_name_is_this_workspaces_first(user):
    own = made(user, user.workspace, name="nightly")
    other = made(user, user.home / "other", name="nightly")
    shutil.rmtree(user.home / "other")
    code = "import firsthand; print(firsthand.load().id, firsthand.load('nightly').id)"
    assert user.outside(sys.executable, "-c", code).split() == [own, own]
    assert own in user.firsthand("rm", "nightly").stdout
    assert read(user, user.workspace, "nightly") == (other, True)
    assert other in user.firsthand("rm", other[:8]).stdout
