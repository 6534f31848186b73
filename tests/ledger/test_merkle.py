import json
import random
from base64 import b64decode
from hashlib import sha256

import pytest
from ledger import independent

from firsthand.ledger import growing_tree, lines, merkle
from firsthand.ledger.faults import Altered
from support.user import PUBLIC


def accepts(case):
    path = [b64decode(each) for each in case["proof"] or []]
    try:
        leaf, root = (b64decode(case[name] or "") for name in ("leafHash", "root"))
        merkle.check_inclusion(case["leafIdx"], case["treeSize"], leaf, path, root)
    except Altered:
        return False
    return True


def test_every_public_proof_is_judged_as_its_authors_judge_it():
    files = sorted((PUBLIC / "merkle" / "inclusion").rglob("*.json"))
    if not files:
        pytest.skip(f"the public test files are not in {PUBLIC}")
    cases = {path: json.loads(path.read_text()) for path in files}
    assert [path for path, case in cases.items() if accepts(case) == case["wantErr"]] == []


@pytest.mark.parametrize("size", [*range(1, 20), 64, 65, 257])
def test_roots_and_paths_follow_the_rfc_however_leaves_are_batched(size):
    leaves = [sha256(b"%d" % n).digest() for n in range(size)]
    cuts = sorted(random.Random(size).choices(range(size), k=4))
    batches = [leaves[a:b] for a, b in zip([0, *cuts], [*cuts, size], strict=True)]
    tree = merkle.Tree()
    for batch in batches:
        tree.extend(batch)
    assert tree.root() == independent.tree_hash(leaves)
    for index, leaf in enumerate(leaves):
        path = merkle.inclusion_path(index, size, batches)
        assert independent.root_from(path, index, size, leaf) == tree.root()
        merkle.check_inclusion(index, size, leaf, path, tree.root())


@pytest.mark.skipif(not growing_tree.LIBRARY.exists(), reason="the C programs are not built")
@pytest.mark.parametrize("seed", range(5))
def test_the_writers_library_hashes_lines_as_the_verifier_does(seed):
    pick, key = random.Random(seed), bytes(range(32))
    tree, plain = growing_tree.GrowingTree(key), merkle.Tree()
    # Every length around the ends of SHA-256's blocks, and of the library's buffer.
    stored = [b"x" * size + pick.choice([b"", b"\t" + b"y" * size]) for size in range(1, 1200)]
    while stored:
        some, stored = stored[: (cut := pick.randrange(1, 300))], stored[cut:]
        hashes = lines.stored_hashes(key, plain.size, some)
        plain.extend(hashes)
        assert tree.take(b"\n".join([*some, b""]), len(some)) == merkle.marks(hashes)
        assert tree.root() == plain.root()
