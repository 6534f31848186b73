"""A verifier written from docs/reference/evidence.md alone. It imports nothing of firsthand."""

import json
import re
import zipfile
from base64 import b64decode
from hashlib import sha256

import zstandard
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

PROOF = re.compile(
    rb',"salt":"(?P<S>[0-9a-f]{32})"(,"private_salt":"(?P<P>[0-9a-f]{32})"'
    rb'|,"private_hash":"(?P<H>[0-9a-f]{64})","withheld":true)?'
    rb'|,"leaf_hash":"(?P<L>[0-9a-f]{64})","withheld":true'
)
WRONG = (AssertionError, InvalidSignature, LookupError, TypeError, ValueError, zstandard.ZstdError)


def check_signature(key, signature, message):
    name, key_id, encoded = key.split("+", 2)
    typed = b64decode(encoded)
    assert (name, typed[0]) == ("firsthand", 1)
    assert sha256(b"firsthand\n" + typed).hexdigest()[:8] == key_id
    Ed25519PublicKey.from_public_bytes(typed[1:]).verify(signature, message)


def read_checkpoint(note, key):
    body, signed = note.split("\n\n")
    dash, name, signature = signed.split()
    assert (dash, name, b64decode(signature)[:4].hex()) == ("—", "firsthand", key.split("+")[1])
    check_signature(key, b64decode(signature)[4:], f"{body}\n".encode())
    origin, size, root, *rest = body.split("\n")
    return origin, int(size), b64decode(root), rest == ["sealed"]


def leaf_hash(line):
    public, proof, rest = line.split(b"\t")
    found = PROOF.fullmatch(proof)
    if found["L"]:
        return bytes.fromhex(found["L"].decode())
    if found["P"]:
        commitment = sha256(found["P"] + rest).hexdigest().encode()
    elif commitment := found["H"] or b"":
        redacted = json.loads(b'{"":0' + rest).keys() - {""}
        assert redacted <= set(json.loads(public + b"}")["private"])
    else:
        assert rest == b"}"
    return sha256(b"\0" + found["S"] + public + b"}" + commitment).digest()


def split(size):
    return 1 << (size - 1).bit_length() - 1


def tree_hash(leaves):
    if len(leaves) == 1:
        return leaves[0]
    at = split(len(leaves))
    return sha256(b"\1" + tree_hash(leaves[:at]) + tree_hash(leaves[at:])).digest()


def content(id, index, frames):
    entry = index[id]
    base = content(entry["base"], index, frames) if "base" in entry else b""
    known = zstandard.ZstdCompressionDict(base, zstandard.DICT_TYPE_RAWCONTENT) if base else None
    frame = frames[entry.get("offset", 0) :][: entry["length"]]
    data = zstandard.ZstdDecompressor(known).decompressobj().decompress(frame)
    assert sha256(bytes.fromhex(entry["salt"]) + sha256(data).digest()).hexdigest() == id
    return data


def check_bundle(files, trusted):
    assert files.pop("format") == b"firsthand bundle 1\n"
    envelope = json.loads(files.pop("statement.json"))  # 1
    [signature], payload = envelope["signatures"], b64decode(envelope["payload"])
    assert envelope["payloadType"] == "application/vnd.in-toto+json"
    signed = b"DSSEv1 28 application/vnd.in-toto+json %d %s" % (len(payload), payload)
    check_signature(signature["keyid"], b64decode(signature["sig"]), signed)
    statement = json.loads(payload)
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert statement["predicateType"] == "urn:firsthand:bundle:1"
    said = statement["predicate"]
    origin, size, root, sealed = read_checkpoint(said["checkpoint"], said["key"])

    lines = []  # 2
    for part in said["events"]:
        data = files.pop(f"events/{len(lines):012}.jsonl")
        these = data.split(b"\n")[:-1]
        assert (sha256(data).hexdigest(), len(these)) == (part["sha256"], part["size"])
        assert {json.loads(line)["kind"] for line in these} == set(part["kinds"])
        lines += these
    events = [json.loads(line) for line in lines]
    assert [event.get("seq", 0) for event in events] == list(range(size))
    assert tree_hash([leaf_hash(line) for line in lines]) == root
    assert origin == f"firsthand/{said['run']}" == f"firsthand/{events[0]['run']}"

    assert {name: sha256(data).hexdigest() for name, data in files.items()} == said["files"]  # 3
    index = {each["id"]: each for each in map(json.loads, files["blobs.jsonl"].splitlines())}
    snapshots = [event["trees"] for event in events if event.get("trees")]
    run, *folders = statement["subject"]
    assert (run["name"], run["digest"]) == (origin, {"sha256": root.hex()})
    assert {f["name"]: f["digest"]["firsthandTree"] for f in folders} == [{}, *snapshots][-1]
    assert said["withheld"]["fields"] == sum("private_hash" in event for event in events)
    assert said["withheld"]["events"] == sum("leaf_hash" in event for event in events)
    assert said["withheld"]["blobs"] == sum("withheld" in entry for entry in index.values())

    pending = [(id, False) for event in events for id in event.get("blobs", [])]  # 4
    pending += [(id, True) for trees in snapshots for id in trees.values()]
    while pending:
        id, is_tree = pending.pop()
        if "withheld" not in index[id]:
            data = content(id, index, files["blobs.zst"])
            for entry in json.loads(data) if is_tree else []:
                pending += [
                    (entry[key], key == "tree") for key in ("tree", "blob") if entry.get(key)
                ]

    if not sealed:  # 5
        return "cut-short"
    return "trusted" if {said["key"], signature["keyid"]} <= set(trusted) else "unknown-key"  # 6


def verify_bundle(path, trusted):
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    try:
        return check_bundle(files, trusted)
    except WRONG:
        return "altered"


def root_from(path, index, size, leaf):
    if size == 1:
        assert not path
        return leaf
    at = split(size)
    if index < at:
        return sha256(b"\1" + root_from(path[:-1], index, at, leaf) + path[-1]).digest()
    return sha256(b"\1" + path[-1] + root_from(path[:-1], index - at, size - at, leaf)).digest()


def verify_proof(text, key):
    """The event, or an exception."""
    proof = json.loads(text)
    _, size, root, _ = read_checkpoint(proof["checkpoint"], key)
    event, path = json.loads(proof["event"]), [b64decode(each) for each in proof["path"]]
    assert "leaf_hash" not in event
    assert root_from(path, event.get("seq", 0), size, leaf_hash(proof["event"].encode())) == root
    return event
