"""What the recorder keeps of the files, and whom it names for each change."""

import hashlib
import os
import socket
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from firsthand.ledger import Store
from firsthand.model.events.files import Snapshot
from firsthand.model.events.kernel import Open, Unlink
from firsthand.scripted import Edit, Read, Shell, Write
from firsthand.snapshots import History, tracker
from firsthand.snapshots.index import Node, pack
from firsthand.snapshots.writers import Writers
from support.agents import extended, run_agent
from support.files import changes, run_steps, state
from support.screen import wait_for as until


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def programs(user):
    return {each["id"]: each["argv"] for each in user.json("processes", "last")}


@pytest.fixture(params=["small", "large"])
def any_size(request, user):
    """A small workspace is scanned whole at each step; a large one relies on the sensor."""
    if request.param == "large":
        fill(user)


def fill(user):
    user.write({f"bulk/{n % 30}/{n}": "" for n in range(tracker.SMALL + 100)})


def wait_for(path):
    return f"while [ ! -e {path} ]; do sleep 0.01; done"


LET_THE_USER_EDIT = f"touch asked; {wait_for('answered')}"


def meanwhile(user, files):
    def edit():
        while not (user.workspace / "asked").exists():
            time.sleep(0.01)
        user.write(files)
        user.write({"answered": ""})

    threading.Thread(target=edit, daemon=True).start()


def test_a_change_has_its_checksums_and_its_process(user):
    user.write({"a": "one\n", "b": "two\n", ".gitignore": "c\n"})
    user.sh("sed -i s/one/1/ a; rm b; cp a c; mkdir .git; touch .git/HEAD")
    assert [
        (each["path"], each["change"], each["before_sha256"], each["after_sha256"])
        for each in user.json("diff", "last", "--step", 1)
    ] == [
        (".git/HEAD", "added", None, sha256(b"")),
        ("a", "modified", sha256(b"one\n"), sha256(b"1\n")),
        ("b", "deleted", sha256(b"two\n"), None),
        ("c", "added", None, sha256(b"1\n")),
    ]
    argv = programs(user)
    named = {path: argv[change.process][0] for (_, path), change in changes(user).items()}
    assert named == {".git/HEAD": "touch", "a": "sed", "b": "rm", "c": "cp"}


@pytest.mark.parametrize("links", ["ln a b", "ln a c; mv c b", "ln a c; ln c b; rm c"])
def test_a_change_through_a_link_that_is_gone_has_its_process(user, links):
    user.write({"a": "one\n"})
    user.sh(f"{links}; echo two | tee -a b; rm b; echo other | dd of=b")
    assert programs(user)[changes(user)[1, "a"].process][0] == "tee"


def opened(path, inode, seq):
    return Open(path=path, access="write", inode=inode, seq=seq, process=seq)


@pytest.mark.parametrize(
    ("acts", "before", "after", "process"),
    [
        ([Unlink(path="/w/a", seq=1, process=1), opened("/w/new", 7, 2)], 7, None, 1),
        ([opened("/w/new", 7, 1)], 7, None, 0),
        ([opened("/w/old", 7, 1), Unlink(path="/w/old", seq=2, process=2)], None, 7, 0),
        ([opened("/w/old", 7, 1), Unlink(path="/w/old", seq=2, process=2)], 6, 7, 0),
        ([opened("/dev/null", 7, 1)], 7, 7, 0),
        ([opened("/alias/a", 7, 1)], None, 7, 1),
    ],
    ids=["deleted", "deleted outside", "added outside", "replaced outside", "device", "alias"],
)
def test_an_inode_that_another_file_had_names_nobody(acts, before, after, process):
    """A filesystem can't be told which inode to use again, so these indexes are made up."""

    def node(inode, tree):
        rows = [("a", 0o100644, 1, 1, 1, inode)] if inode else []
        return Node(pack(rows), pack([(tree, tree, "")] * len(rows)), {}, tree, [])

    scanner = SimpleNamespace(
        path="/w", only=None, entries=1, scan=lambda *_: node(after, "b" * 64)
    )
    folder, writers, events = (
        tracker.Folder(scanner, node(before, "a" * 64), 1, True),
        Writers(),
        [],
    )
    writers.observe(acts)
    tracker.Tracker([folder], writers, events.extend, lambda: None).end()
    assert (events[0].path, events[0].process, events[0].outside) == ("/w/a", process, not process)


@pytest.mark.agent
def test_each_step_of_a_real_agent_has_its_own_changes(user):
    user.write({"old.txt": "one\n"})
    script = [Write("new.txt", "new\n"), Read("old.txt"), Edit("old.txt", "one", "two")]
    run_agent(user, "claude", [*script, Shell("mv new.txt moved.txt"), "Done."])
    found = changes(user)
    assert {key: change.change for key, change in found.items()} == {
        (1, "new.txt"): "added",
        (3, "old.txt"): "modified",
        (4, "new.txt"): "deleted",
        (4, "moved.txt"): "added",
    }
    assert all(change.process and not change.outside for change in found.values())
    assert "-one\n+two\n" in user.firsthand("diff", "last", "--step", 3).stdout


def test_the_private_home_and_tmp_are_kept_too(user, tmp_path):
    user.sh("echo h > ~/note; echo t > /tmp/note")
    assert {each["path"] for each in user.json("diff", "last")} == {
        f"{user.home}/note",
        "/tmp/note",
    }
    for folder in ("home", "tmp"):
        to = tmp_path / f"{folder}-copy"
        user.firsthand("restore", "last", "--step", "end", "--folder", folder, "--to", to)
        assert (to / "note").read_text() == f"{folder[0]}\n"


def test_a_renamed_folder_takes_its_files_along(user, any_size):
    user.write({"src/deep/a": "a"})
    run_steps(user, ["mv src lib", "echo b > lib/deep/a"])
    argv = programs(user)
    assert {key: argv[change.process][0] for key, change in changes(user).items()} == {
        (1, "src/deep/a"): "mv",
        (1, "lib/deep/a"): "mv",
        (2, "lib/deep/a"): "/bin/sh",
    }


def test_writes_through_a_live_map_are_seen_at_each_step(user, any_size):
    mapper = """
import ctypes, os, time
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
file = os.open("mapped", os.O_RDWR)
memory = libc.mmap(None, ctypes.c_size_t(4), 3, 1, file, ctypes.c_long(0))
os.close(file)
for turn in "123":
    while not os.path.exists(f"/tmp/go{turn}"):
        time.sleep(0.01)
    ctypes.memmove(memory, turn.encode() * 4, 4)
    time.sleep(0.05)
    os.mkdir(f"/tmp/done{turn}")
"""
    user.write({"mapped": "0000", "mapper.py": mapper})
    turns = [f"touch /tmp/go{turn}; {wait_for(f'/tmp/done{turn}')}" for turn in "123"]
    run_steps(user, [f"python3 mapper.py & {turns[0]}", *turns[1:]])
    found, argv = changes(user), programs(user)
    assert {key: change.after_sha256 for key, change in found.items()} == {
        (step, "mapped"): sha256(b"%d" % step * 4) for step in (1, 2, 3)
    }
    assert all(argv[change.process] == ["python3", "mapper.py"] for change in found.values())


def test_a_background_job_that_holds_a_file_open_is_named_steps_later(user, any_size):
    job = f"(mkdir /tmp/open; {wait_for('/tmp/go')}; echo late; mkdir /tmp/done) > log &"
    steps = [f"{job} {wait_for('/tmp/open')}", "true", f"touch /tmp/go; {wait_for('/tmp/done')}"]
    run_steps(user, steps)
    found = changes(user)
    assert set(found) == {(1, "log"), (3, "log")}
    assert found[3, "log"].process == found[1, "log"].process != 0


def test_an_edit_from_outside_is_not_blamed_on_the_run(user, any_size):
    meanwhile(user, {"shared": "the user's"})
    run_steps(user, ["echo agent > shared", "true", LET_THE_USER_EDIT])
    found = [change for (_, path), change in changes(user).items() if path == "shared"]
    assert [(change.outside, bool(change.process)) for change in found] == [
        (False, True),
        (True, False),
    ]
    assert "# changed from outside" in user.firsthand("diff", "last").stdout


def test_the_checking_scan_corrects_a_snapshot_and_marks_what_it_found_late(user, tmp_path):
    fill(user)
    user.write({"notes": "old"})

    def once_checked():
        with Store(user.store).open("last") as reader:
            for event in reader.follow(["change"]):
                if event.path.endswith("/notes"):
                    break
        return "echo agent > notes"

    meanwhile(user, {"notes": "new"})
    # The check of the snapshot before must be over, or it would find the edit in good time.
    run_steps(user, [f"sleep 2; {LET_THE_USER_EDIT}", once_checked])
    found = changes(user)
    assert found[1, "notes"].late and found[1, "notes"].outside
    assert found[2, "notes"].before_sha256 == sha256(b"new") and not found[2, "notes"].outside
    user.firsthand("restore", "last", "notes", "--step", 2, "--to", tmp_path / "two")
    assert state(tmp_path / "two") == {b"notes": ("0o100644", b"new")}


@pytest.mark.parametrize(
    ("before", "deed", "after"),
    [
        ("old", "echo agent > src/notes", b"agent\n"),
        ("old", "printf old > src/notes", b"old"),
        (None, "rm src/notes", None),
    ],
    ids=["overwritten", "put back", "new and deleted"],
)
def test_an_edit_that_the_run_writes_over_within_the_step_is_kept(user, before, deed, after):
    user.write({"src/other": "", **({"src/notes": before} if before else {})})
    mine = Store(user.store).blobs.put_pieces(lambda: iter([b"the user's"]), keep=False).id

    def edit_while_the_model_thinks():
        def save():  # until the watch stands, which a person is too slow to outrun
            user.write({"src/notes": "the user's"})
            time.sleep(0.3)
            with closing(Store(user.store).blobs) as blobs:
                return blobs.has(mine)

        until(save)
        return deed

    run_steps(user, [edit_while_the_model_thinks])
    with Store(user.store).open("last") as reader:
        history = History(reader)
        users, runs = (each for each in history.changes() if each.path.endswith("/notes"))
        assert users.outside and runs.process and not runs.outside
        assert history.content(users.before) == (before and before.encode())
        assert history.content(users.after) == history.content(runs.before) == b"the user's"
        assert history.content(runs.after) == after


def test_links_are_not_followed_and_odd_files_stop_nothing(user, tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private" / "key").write_text("not for the store")
    with socket.socket(socket.AF_UNIX) as server:
        folder = os.open(user.workspace, os.O_RDONLY)
        server.bind(f"/proc/self/fd/{folder}/socket")
        os.close(folder)
    deep = "import os\nfor _ in range(300): os.mkdir('d'); os.chdir('d')"
    done = user.sh(
        f"ln -s {tmp_path}/private folder; ln -s {tmp_path}/private/key file; ln -s loop loop;"
        f'mkfifo pipe; truncate -s 1T sparse; python3 -c "{deep}"'
    )
    assert "sparse (1.0 TiB)" in done.stderr and "more than 200 folders deep" in done.stderr
    found = {each["path"]: each for each in user.json("diff", "last")}
    assert set(found) == {"folder", "file", "loop", "pipe", "sparse"}
    assert found["file"]["after_sha256"] == sha256(b"%s/private/key" % bytes(tmp_path))


def test_a_file_is_not_hidden_by_its_mode(user):
    user.sh("mkdir shut; echo x > shut/file; chmod 0 shut/file shut")
    assert [each["after_sha256"] for each in user.json("diff", "last")] == [sha256(b"x\n")]
    assert (user.workspace / "shut").stat().st_mode == 0o40000
    user.firsthand("restore", "last", "--step", 0)
    assert state(user.workspace) == {}


def test_files_that_churn_during_snapshots_end_up_right(user, tmp_path):
    churn = "while :; do mkdir -p x/y; seq 999 > x/y/f; rm -rf x; ln -s / x; rm x; echo >> g; done"
    run_steps(user, [f"({churn}) 2>/dev/null &", *["true"] * 25])
    user.firsthand("restore", "last", "--step", "end", "--to", tmp_path / "end")
    assert state(tmp_path / "end") == state(user.workspace)
    assert not any(change.outside for change in changes(user).values())
    assert {path for _, path in changes(user)} <= {"g", "x", "x/y", "x/y/f"}


def test_a_store_inside_the_workspace_is_neither_kept_nor_removed(user):
    user.env["FIRSTHAND_HOME"] = str(user.workspace / "var" / "store")
    user.sh("echo x > file")
    assert [each["path"] for each in user.json("diff", "last")] == ["file"]
    user.firsthand("restore", "last", "--step", 0)
    assert not (user.workspace / "file").exists()
    user.firsthand("verify", "last")


def test_a_warm_start_sees_an_edit_that_keeps_size_and_time(user):
    user.write({"file": "aaaa"})
    time.sleep(0.03)
    user.sh("true")
    before = (user.workspace / "file").stat()
    user.write({"file": "bbbb"})
    os.utime(user.workspace / "file", ns=(before.st_atime_ns, before.st_mtime_ns))
    user.sh("true")
    with Store(user.store).open("last") as reader:
        assert History(reader).read(0, f"{user.workspace}/file") == b"bbbb"


def test_a_kept_home_has_its_history_from_run_to_run(user):
    for content in "ab":
        user.sh(f"echo {content} > ~/note", "--sandbox", "mine")
    (note,) = user.json("diff", "last")
    assert (note["before_sha256"], note["after_sha256"]) == (sha256(b"a\n"), sha256(b"b\n"))
    assert len(os.listdir(user.store / "scans")) == 2


def test_a_damaged_index_costs_only_a_cold_start(user):
    user.write({"file": "content"})
    user.sh("true")
    (index,) = (user.store / "scans").iterdir()
    index.write_bytes(index.read_bytes().replace(b"file", b"fill"))
    user.sh("rm file")
    user.firsthand("restore", "last", "--step", 0)
    assert (user.workspace / "file").read_text() == "content"


def test_hash_only_folders_have_checksums_and_no_content(user):
    user.write({"data/raw/set": "rows", "a/node_modules/m": "module", "data/kept": "kept"})
    flags = ("--hash-only", "data/raw/", "--hash-only", "node_modules")
    done = user.sh("echo 1 | tee data/raw/set a/node_modules/m data/kept", *flags)
    assert f"kept as hashes only: {user.workspace}/data/raw, node_modules" in done.stderr
    found = {each["path"]: each for each in user.json("diff", "last")}
    assert [path for path in found if found[path]["kept"]] == ["data/kept"]
    assert found["data/raw/set"]["before_sha256"] == sha256(b"rows")
    user.firsthand("verify", "last")
    with Store(user.store).open("last") as reader:
        assert History(reader).read(0, f"{user.workspace}/data/raw/set") is None
        assert next(reader.events([Snapshot])).hash_only
    undone = user.firsthand("restore", "last", "--step", 0, status=1)
    assert "data/raw/set: only its hash was kept" in undone.stderr
    assert (user.workspace / "data/raw/set").read_text() == "1\n"
    assert (user.workspace / "data/kept").read_text() == "kept"


@pytest.mark.parametrize("typed", ["", "/etc", "*.bin"])
def test_a_hash_only_folder_that_can_never_match_is_refused(user, typed):
    assert "--hash-only" in user.sh("true", "--hash-only", typed, status=125).stderr


def test_home_is_refused_as_a_workspace_unless_insisted_on(user):
    for folder in (user.home, "/"):
        assert "--any-workspace" in user.sh("true", cwd=folder, status=125).stderr
    user.sh("echo x > file", "--any-workspace", cwd=user.home)
    assert [each["path"] for each in user.json("diff", "last")] == ["file"]


@pytest.mark.agent
@pytest.mark.parametrize("agent", ["codex", *extended("gemini", "opencode", "mini")])
def test_no_change_of_a_real_agent_passes_for_an_outside_one(user, agent):
    user.write({"old.txt": "one\n"})
    user.outside("git", "init", "-q")
    script = [Write("new.txt", "new\n"), Read("old.txt"), Edit("old.txt", "one", "two")]
    run_agent(user, agent, [*script, Shell("git add ."), "Done."])
    found = changes(user)
    assert {(1, "new.txt"), (3, "old.txt"), (4, ".git/index")} <= set(found)
    assert [key for key, change in found.items() if change.outside or not change.process] == []
