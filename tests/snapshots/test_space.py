"""Content is stored once, and `gc` and `rm` free it without harming what stays."""

import os
import re
import time

from firsthand.snapshots.limits import size
from support.files import state
from support.screen import wait_for

MIB = 1 << 20


def names(user):
    return {run["name"] for run in user.json("list")}


def record(user, *runs, flags=()):
    """Each run refers to a MiB that no other does."""
    for name in runs:
        user.write({"data": os.urandom(MIB)})
        user.sh(f"echo {name} > name", "--name", name, *flags)


def test_content_is_stored_once_and_freed_with_its_last_run(user, tmp_path):
    content = os.urandom(3 * MIB)
    user.write({"a": content})
    user.sh("cp a b", "--name", "one")
    user.sh("cp a c", "--name", "two")
    assert 3 * MIB < size(user.store) < 4 * MIB
    user.firsthand("rm", "one")
    user.firsthand("restore", "two", "--step", "end", "--to", tmp_path / "two")
    assert state(tmp_path / "two") == state(user.workspace)
    user.firsthand("rm", "two")
    assert size(user.store) < MIB
    user.sh("rm a")  # no index may vouch for what was freed
    user.firsthand("restore", "last", "--step", 0)
    assert (user.workspace / "a").read_bytes() == content


def test_gc_removes_no_run_unless_given_a_limit_and_then_the_oldest(user):
    record(user, "a", "b", "c", "d")
    user.firsthand("gc")
    budget = size(user.store) - 3 * MIB // 2
    planned = user.firsthand("gc", "--budget", budget, "--dry-run").stdout
    assert planned.count("would remove") == 2 and names(user) == {*"abcd"}
    user.firsthand("gc", "--budget", budget)
    assert names(user) == {*"cd"} and size(user.store) <= budget
    user.firsthand("verify", "c")


def test_retention_spares_the_newest_run_and_unapplied_reviews(user):
    record(user, "applied", flags=["--review"])
    user.firsthand("apply", "applied")
    record(user, "waiting", flags=["--review"])
    record(user, "old", "newest")
    user.firsthand("gc", "--retention", "1d")
    assert {"applied", "old"} < names(user)
    user.firsthand("gc", "--retention", "1ms")
    assert names(user) == {"waiting", "newest"}
    assert "needs a unit" in user.firsthand("gc", "--retention", "30", status=2).stderr


def test_retention_spares_a_review_that_was_applied_only_in_part(user):
    for name, how in [("some", "some-a"), ("clash", "--keep-mine")]:
        user.sh(f"echo run | tee {name}-a {name}-b", "--review", "--name", name)
        user.write({f"{name}-b": "mine"})
        user.firsthand("apply", name, how)
    user.sh("true", "--name", "newest")
    user.firsthand("gc", "--retention", "1ms")
    assert names(user) == {"some", "clash", "newest"}


def test_saved_limits_are_kept_when_a_run_ends(user):
    record(user, "old")
    user.firsthand("gc", "--retention", "1ms", "--save")
    assert "removed 1 old run" in user.sh("true", "--name", "new").stderr
    assert names(user) == {"new"}


def test_a_live_run_loses_nothing_to_rm_and_gc(user, tmp_path):
    record(user, "old")
    before = state(user.workspace)
    script = "rm data; echo ready; read line"
    with user.start("run", "--name", "live", "--", "sh", "-c", script, stdin=-1) as live:
        assert live.stdout.readline() == "ready\n"
        user.firsthand("rm", "old")
        while "live" not in names(user):
            time.sleep(0.05)
        assert "still running" in user.firsthand("rm", "live", status=1).stderr
        user.firsthand("gc", "--budget", "1")
        live.communicate("\n")
    user.firsthand("verify", "live")
    user.firsthand("restore", "live", "--step", 0, "--to", tmp_path / "copy")
    assert state(tmp_path / "copy") == before


def test_rm_removes_nothing_if_one_name_is_wrong(user):
    user.sh("true", "--name", "kept")
    user.firsthand("rm", "kept", "typo", status=1)
    assert names(user) == {"kept"}


def test_a_killed_run_can_be_undone_and_gc_clears_what_it_left(user):
    user.write({"file": "content"})
    with user.start("run", "--", "sh", "-c", "rm file; echo ready; read line", stdin=-1) as live:
        assert live.stdout.readline() == "ready\n"
        live.kill()
    while user.json("list")[0]["status"] == "running":
        time.sleep(0.05)
    user.firsthand("restore", "last", "--step", 0)
    assert (user.workspace / "file").read_text() == "content"
    assert os.listdir(user.store / "scratch")
    user.firsthand("gc")
    assert not os.listdir(user.store / "scratch")


def committed(user, files):
    user.env |= {
        f"GIT_{who}_{what}": "u" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    user.write(files)
    user.outside("sh", "-c", "git init -q; git add .; git commit -qm first")


def kept_by_a_budget(user):
    user.sh("true", "--name", "newest")
    said = user.firsthand("gc", "--budget", 1).stdout
    return dict(re.findall(r"kept \w+ \((.*)\): it has the only copy of .*/project/(\S+)", said))


def test_a_limit_keeps_the_runs_that_destroyed_the_only_copy_of_a_file(user):
    committed(user, {"edited": "in git\n"})
    user.write({"edited": "my edit\n", "notes": "my notes", "data": "my data", "../out/x": "x"})
    user.sh("git checkout -q edited", "--name", "checkout")
    user.sh("mv notes moved", "--name", "move")
    user.sh("echo other > moved", "--name", "overwrite")
    user.sh("mv data /tmp", "--name", "away")
    user.sh("rm ../out/x", "--name", "mount", "--mount", "../out:rw")
    kept = kept_by_a_budget(user)
    assert kept == {"checkout": "edited", "overwrite": "moved", "away": "data"}
    assert names(user) == {*kept, "mount", "newest"}
    user.firsthand("restore", "away", "--step", 0, "data")
    user.firsthand("rm", "checkout")
    assert kept_by_a_budget(user) == {"overwrite": "moved"}


def test_a_limit_removes_runs_that_changed_only_what_can_be_had_again(user):
    committed(user, {"a": "a\n", "b": "b\n", ".gitignore": "target\nnode_modules\nlog\n"})
    user.write({"node_modules/m": "m", "target/CACHEDIR.TAG": "", "target/t": "t", "log": "1\n"})
    git = "git -c user.name=u -c user.email=u"
    user.sh(
        f"echo x > a; rm -r b node_modules; echo y > target/t; echo 2 >> log; {git} commit -qam x"
    )
    user.sh(f"git gc -q; echo y > a; {git} commit -qam y; git gc -q")
    user.sh("echo draft > a")
    assert kept_by_a_budget(user) == {} and names(user) == {"newest"}
    user.sh("echo next draft > a")  # the run that wrote the first is gone by now
    assert kept_by_a_budget(user) == {} and names(user) == {"newest"}


def test_a_limit_keeps_the_commits_that_a_forced_restore_discarded(user):
    committed(user, {"a": "a\n"})
    user.sh("echo run > b", "--name", "run")
    user.outside("sh", "-c", "echo mine > a; git commit -qam mine")
    head = user.outside("git", "rev-parse", "HEAD")
    user.firsthand("restore", "run", "--step", 0, "--force")
    user.sh("true", "--name", "newest")
    (saved,) = re.findall(
        r"kept (\w+): it has the only", user.firsthand("gc", "--budget", 1).stdout
    )
    user.firsthand("restore", saved, "--step", 0, "--force")
    assert user.outside("git", "rev-parse", "HEAD") == head


def test_a_limit_keeps_a_killed_run_whose_last_deletion_is_in_no_snapshot(user):
    user.write({"file": "content"})
    script = "rm file; echo ready; read line"
    with user.start("run", "--name", "killed", "--", "sh", "-c", script, stdin=-1) as live:
        assert live.stdout.readline() == "ready\n"
        live.kill()
    wait_for(lambda: user.json("list")[0]["status"] != "running")
    assert kept_by_a_budget(user) == {"killed": "file"}


def test_a_limit_keeps_the_users_work_that_one_run_added_to_and_the_next_overwrote(user):
    committed(user, {"f": "in git\n"})
    user.write({"f": "my edit\n"})
    user.sh("echo more >> f")
    user.sh("git checkout -q f", "--name", "checkout")
    assert kept_by_a_budget(user) == {"checkout": "f"}


def test_an_object_that_git_will_prune_is_no_copy(user):
    committed(user, {"f": "in git\n"})
    user.write({"notes": "mine"})
    user.sh("git add notes; git reset -q; rm notes", "--name", "run")
    assert kept_by_a_budget(user) == {"run": "notes"}


def test_gc_keeps_and_names_a_report_that_a_killed_run_left_in_home(user):
    script = "echo found > ~/report.md; echo ready; read line"
    with user.start("run", "--", "sh", "-c", script, stdin=-1) as live:
        assert live.stdout.readline() == "ready\n"
        live.kill()
    wait_for(lambda: user.json("list")[0]["status"] != "running")
    (path,) = re.findall(r"only copy of (\S+report.md)", user.firsthand("gc").stdout)
    with open(path) as report:
        assert report.read() == "found\n"
    user.firsthand("rm", "last")
    assert not os.listdir(user.store / "scratch")
