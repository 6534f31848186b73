"""A scan that the C program guides gives just what one that looks everywhere does."""

import os
import random
import shutil
import time
from contextlib import closing

import pytest

from firsthand.ledger import Store
from firsthand.snapshots import folders, index, rescan
from firsthand.snapshots.index import Marks
from firsthand.snapshots.scan import Rules, Scanner

NAMES = ["a", "b", "ab", "é", "\uef80", os.fsdecode(b"\xff"), "n" * 200]


def write_anew(path, chance):
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content)


def change_in_secret(path, chance):
    """Its size and its time of change stay."""
    status = path.stat()
    path.write_bytes(chance.randbytes(status.st_size))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def become_folder(path, chance):
    path.unlink()
    (path / "deep").mkdir(parents=True)
    (path / "deep" / "file").write_text("x")


def become_link(path, chance):
    shutil.rmtree(path.parent)
    path.parent.symlink_to("..")


EDITS = [
    write_anew,
    change_in_secret,
    become_folder,
    become_link,
    lambda path, chance: path.unlink(),
    lambda path, chance: path.write_bytes(chance.randbytes(chance.choice([0, 70_000, 200_000]))),
    lambda path, chance: path.chmod(chance.choice([0o755, 0o600])),
    lambda path, chance: os.utime(path, ns=(0, -chance.randrange(10**18))),
    lambda path, chance: path.with_name(f"new{chance.random()}").write_text("new"),
    lambda path, chance: path.parent.rename(f"{path.parent}{chance.randrange(10**6)}"[:-1] + "_"),
]


@pytest.fixture
def top(tmp_path):
    chance = random.Random(0)
    for number in range(rescan.FEWEST + 100):
        folder = tmp_path / "top" / f"d{number % 7}" / chance.choice(NAMES)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{chance.choice(NAMES[:4])}{number}").write_bytes(chance.randbytes(number))
    time.sleep(0.03)  # so that the index vouches for them
    return tmp_path / "top"


@pytest.fixture
def scanner(top, tmp_path):
    blobs = Store(tmp_path / "store").blobs
    with closing(blobs), closing(Scanner(blobs, str(top), "/w", Rules(100_000), {})) as scanner:
        yield scanner


@pytest.mark.parametrize("seed", range(2))
def test_it_finds_every_change(top, scanner, seed):
    chance, node = random.Random(seed), scanner.scan(None)
    for _ in range(6):
        for edit in chance.sample(EDITS, 5):
            files = [f"{at}/{name}" for at, _, names in os.walk(top) for name in names]
            edit(top / chance.choice(sorted(files)), chance)
        suspects = {path for some in scanner.suspects(node) for path in some}
        old, node = node, scanner.scan(node)
        entries = scanner.entries
        assert (node.tree, entries) == (scanner.scan(None).tree, scanner.entries)
        for change, _ in index.changes(old, node, "", 0):
            assert any(f"{change.path}/".startswith(f"{each}/") for each in suspects)


def test_files_written_anew_with_the_same_content_are_not_read_into_python(top, scanner):
    old = scanner.scan(None)
    for path in (top / "d1" / "a").iterdir():
        write_anew(path, None)
    node = scanner.scan(old)
    assert (scanner.bytes, list(index.changes(old, node, "", 0))) == (0, [])
    assert old.tree != node.tree == scanner.scan(None).tree


def test_a_file_that_may_have_been_mapped_is_read_whatever_its_times(top, scanner):
    old, marks = scanner.scan(None), Marks(whole=True)
    path = max((top / "d1" / "a").iterdir(), key=os.path.getsize)
    marks.add(str(path.relative_to(top)), reread=True)
    scanner.scan(old, marks)
    assert scanner.bytes == path.stat().st_size


def test_what_has_become_hidden_is_left_out(top, scanner, tmp_path):
    old, hidden = scanner.scan(None), folders.identify([str(top / "d1" / "a")])
    blobs = Store(tmp_path / "store").blobs
    with closing(blobs), closing(Scanner(blobs, str(top), "/w", Rules(100_000), hidden)) as later:
        assert "a" not in later.scan(old).children["d1"].children


def test_a_folder_that_is_locked_and_opened_again_is_followed(top, scanner):
    first = scanner.scan(None)
    (top / "d2").chmod(0)
    is_locked = not os.access(top / "d2", os.R_OK, effective_ids=True)
    locked = scanner.scan(first)
    (top / "d2").chmod(0o755)
    assert locked.children["d2"].unread == is_locked  # with capabilities, it is not
    (top / "d2" / "a" / "new").write_text("x")
    assert scanner.scan(locked).tree == scanner.scan(None).tree


def test_the_index_lists_links_and_skips_folders_by_name(top, scanner):
    (top / "link").symlink_to("d1")
    (top / "d1" / "a" / "link").symlink_to("gone")
    node = scanner.scan(None)
    assert sorted(index.links(node, "/w")) == ["/w/d1/a/link", "/w/link"]
    every = set(index.files(node, "/w"))
    assert set(index.files(node, "/w", {"a"})) == {x for x in every if "/a/" not in x} < every
