"""Small runs written straight to a store, and ways to take a bundle apart."""

import base64
import json
import random
import zipfile
import zlib

from ledger import independent

from firsthand import export
from firsthand.ledger.faults import Altered, CutShort
from firsthand.ledger.verification import verify
from firsthand.model.events.files import Change, Snapshot
from firsthand.model.events.kernel import Exec, Exit, Open, Output
from firsthand.model.events.network import Request
from firsthand.model.events.run import End, Start


def begin(store, signing_key="", **fields):
    writer = store.create(store.new_id(), signing_key)
    usual = {"command": ["agent"], "isolation": "namespaces", "sensor": "supervisor"}
    writer.append(Start(run=writer.id, workspace="/w", home="/h", **usual | fields))
    return writer


def finish(writer):
    writer.append(End(exit_code=0))
    writer.seal()
    writer.close()
    return writer.id


def tree(blobs, files):
    entries = [
        {"name": name, "mode": 0o40755, "tree": tree(blobs, content)}
        if isinstance(content, dict)
        else {"name": name, "mode": 0o100644, "blob": blobs.put(content)}
        for name, content in sorted(files.items())
    ]
    return blobs.put(json.dumps(entries).encode())


def request(body, **fields):
    return Request(exchange=1, connection=1, host="h", port=1, method="POST", body=body, **fields)


def record(store, seed=0, large=False, **options):
    """Several batches, with private fields, a series of bodies, and nested trees."""
    chance, writer = random.Random(seed), begin(store, **options)
    blobs, conversation, body = writer.blobs, b"", None
    files = {"a.txt": b"a %d" % seed, "src": {"b.py": chance.randbytes(300)}}
    files |= {"large": chance.randbytes(140_000)} if large else {}
    for step in range(1, 5):
        writer.append(Snapshot(step=step, trees={"/w": tree(blobs, files)}))
        conversation += chance.randbytes(100).hex().encode()
        body = blobs.put(conversation, like=body)
        writer.append(request(body, target="/v1"))
        writer.append(Exec(process=step, exe="/bin/sh", argv=["sh", "-c", f"make {step}"]))
        writer.extend(Open(process=step, path=f"/w/{n}", access="read") for n in range(8))
        writer.append(Output(process=step, fd=1, data=f"made {chance.random()}\n"))
        writer.append(Exit(process=step, exit_code=0))
        files["a.txt"] += b"!"
        after = blobs.put(files["a.txt"])
        writer.append(Change(step=step, path="/w/a.txt", change="modified", after=after))
        writer.flush()
    return finish(writer)


def bundle(store, run, path, withhold="secrets", signing_key=""):
    with store.open(run) as reader:
        export.export(reader, "bundle", str(path), export.Request(store, withhold, signing_key))
    return path


def verdict(store, ref, trusted=None):
    """The verdict and the problem. Any other error than these two fails the test."""
    try:
        with store.open(ref) as reader:
            report = verify(reader, [store.signing_key().public] if trusted is None else trusted)
    except Altered as fault:
        return "altered", fault.cause
    except CutShort as fault:
        return "cut-short", fault.cause
    finally:
        store.blobs.close()
    return report.verdict, report.problem


def unpack(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def everything_in(path):
    """All that can be unpacked from a bundle."""
    files = unpack(path)
    index = {each["id"]: each for each in map(json.loads, files["blobs.jsonl"].splitlines())}
    shown = [id for id, entry in index.items() if "withheld" not in entry]
    blobs = [independent.content(id, index, files["blobs.zst"]) for id in shown]
    blobs += [
        zlib.decompress(blob, 47) for blob in blobs if blob[:2] in (b"\x1f\x8b", b"x\x9c", b"x\x01")
    ]
    payload = base64.b64decode(json.loads(files["statement.json"])["payload"])
    return b"\n".join([*files.values(), *blobs, payload]).decode(errors="replace")


def pack(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            plain = name in ("format", "marks", "blobs.zst")
            archive.writestr(name, data, zipfile.ZIP_STORED if plain else zipfile.ZIP_DEFLATED, 1)
    return path
