"""A file that changes is stored as what changed, and still reads whole in every way."""

import os
import random
import time
from functools import partial

import pytest
from ledger import sample

from firsthand.ledger import Store, blobs, collect
from firsthand.snapshots.limits import size
from support.files import state

noise = random.Random(0).randbytes


def put(store, data, like=None):
    pieces = [data[at : at + blobs.CHUNK] for at in range(0, len(data), blobs.CHUNK)]
    return store.blobs.put_pieces(partial(iter, pieces), like=like).id


@pytest.mark.parametrize("first", [2000, 200_000, blobs.PART - 3500, 2 * blobs.PART + 1])
def test_a_growing_file_takes_the_space_of_its_growth(tmp_path, first):
    store = Store(tmp_path / "store")
    writer, data, versions, id = sample.begin(store), noise(first), {}, None
    for _ in range(8):
        id = put(store, data := data + noise(500), id)
        versions[id] = len(data)
        writer.append(sample.request(id))
    run = sample.finish(writer)
    assert size(store.path) < 2 * first + 200_000
    assert collect(store).blobs == 0
    assert sample.verdict(store, run) == ("trusted", "")
    bundle = sample.bundle(store, run, tmp_path / "bundle", "nothing")
    for kept in (Store(store.path).blobs, store.open(bundle).blobs):
        for id, length in reversed(versions.items()):
            assert b"".join(kept.stream(id)) == data[:length]
    assert id == put(store, data[:length])  # its name does not depend on how it is kept
    store.blobs.close()
    store.remove(run)
    collect(store)
    assert not store.blobs.file_ids() and not any(map(store.blobs.packed, versions))


@pytest.mark.parametrize("length", [20_000, 600_000, blobs.PART + 600_000])
def test_what_only_a_removed_run_had_does_not_stay_as_a_base(user, tmp_path, length):
    kept, private = noise(length), noise(3000)
    user.write({"notes": kept})
    user.sh("true", "--name", "earlier")
    for name, content in (("removed", kept + private), ("later", kept + b"more")):
        user.write({"notes": content})
        user.sh("true", "--name", name)

    def on_disk():
        return b"".join(
            each.read_bytes() for each in user.store.glob("blobs/**/*") if each.is_file()
        )

    assert private[1000:1100] in on_disk()
    assert size(user.store) < 2 * length + 500_000
    for name in ("removed", "earlier"):
        user.firsthand("rm", name)
        assert private[1000:1100] not in on_disk()
        user.firsthand("verify", "later")
    user.firsthand("restore", "later", "--step", 0, "--to", tmp_path / "back")
    assert state(tmp_path / "back") == state(user.workspace)


def test_an_index_does_not_vouch_for_a_file_whose_base_is_lost(user, tmp_path):
    content = noise(300_000)
    for version in (content, content + b"more"):
        user.write({"log": version})
        time.sleep(0.03)  # so that the index vouches for it
        user.sh("true")
    [base] = user.store.glob("blobs/??/*")
    os.unlink(base)
    user.sh("rm log")
    user.firsthand("restore", "last", "--step", 0, "--to", tmp_path / "back")
    assert (tmp_path / "back" / "log").read_bytes() == version
