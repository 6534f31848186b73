"""Trees that firsthand did not write, as a bundle may hold them."""

import json
from types import SimpleNamespace

import pytest

from firsthand.errors import FirsthandError
from firsthand.ledger import Store
from firsthand.model.events.files import Snapshot
from firsthand.snapshots import History
from firsthand.snapshots.restore import restore_to
from support.files import state


@pytest.fixture
def forge(tmp_path):
    blobs = Store(tmp_path / "store").new_blobs()
    (tmp_path / "out").mkdir()

    def restore(tree):
        snapshot = Snapshot(step=0, trees={"/w": tree})
        reader = SimpleNamespace(blobs=blobs, is_bundle=True, events=lambda kinds: [snapshot])
        return restore_to(History(reader), 0, "/w", tmp_path / "out" / "target")

    yield SimpleNamespace(
        tree=lambda *entries: blobs.put(json.dumps(entries).encode()),
        file=lambda name, data=b"x", **more: (
            {"name": name, "mode": 0o100644, "size": len(data), "blob": blobs.put(data)} | more
        ),
        folder=lambda name, tree: {"name": name, "mode": 0o40755, "tree": tree},
        restore=restore,
    )
    blobs.close()
    assert all(path.startswith(b"target") for path in state(tmp_path / "out"))


@pytest.mark.parametrize("name", ["..", ".", "", "../x", "/x", "a/b", "a\0", "\uefc3\uefa9"])
def test_a_name_that_is_no_name_is_refused(forge, name):
    with pytest.raises(FirsthandError, match="name"):
        forge.restore(forge.tree(forge.file(name)))


def test_a_link_and_a_folder_cannot_share_a_name(forge):
    link = forge.file("a", b"..", mode=0o120777)
    with pytest.raises(FirsthandError, match="repeated"):
        forge.restore(forge.tree(link, forge.folder("a", forge.tree(forge.file("x")))))
    with pytest.raises(FirsthandError, match="not both"):
        forge.restore(forge.tree(link | {"tree": forge.tree(forge.file("x"))}))


@pytest.mark.parametrize(("names", "depth", "words"), [("ab", 60, "unfolds"), ("a", 3000, "deep")])
def test_a_bomb_is_refused_before_anything_is_written(forge, tmp_path, names, depth, words):
    tree = forge.tree()
    for _ in range(depth):
        tree = forge.tree(*(forge.folder(name, tree) for name in names))
    with pytest.raises(FirsthandError, match=words):
        forge.restore(tree)
    assert state(tmp_path / "out") == {}


def test_what_cannot_be_written_is_named_and_the_rest_is_written(forge, tmp_path):
    outcome = forge.restore(
        forge.tree(
            {"name": "device", "mode": 0o60666},
            {"name": "hollow", "mode": 0o100644},
            forge.file("liar", b"x" * 99, size=1),
            forge.file("link", b"a\0b", mode=0o120777),
            forge.file("n" * 300),
            forge.file("setuid", mode=0o106755),
        )
    )
    assert set(outcome.left) == {"hollow", "liar", "link", "n" * 300}
    assert state(tmp_path / "out" / "target") == {b"setuid": ("0o100755", b"x")}


def test_more_than_the_disk_holds_is_refused(forge):
    with pytest.raises(FirsthandError, match="more than is free"):
        forge.restore(forge.tree(forge.file("a"), forge.file("b", size=1 << 60)))
