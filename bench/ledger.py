"""The ledger's speed, size and memory, on the events of a real build, repeated.

python bench/ledger.py [EVENTS]      1,000,000 by default; try 10,000,000 too
"""

import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from firsthand.ledger import Store
from firsthand.model.events.kernel import Act
from firsthand.model.events.run import End

FIRSTHAND = str(Path(sys.executable).with_name("firsthand"))
WORK = """
cp -r "$(/usr/bin/python3 -c 'import os; print(os.path.dirname(os.__file__))')" /tmp/lib
cd /tmp; /usr/bin/python3 -m compileall -qf lib; grep -rc import lib | tail -99
for n in $(seq 15); do printf '#include <stdio.h>\\nint main() {}' | gcc -xc - -o a$n; done
git init -q . && git add lib; rm -rf lib
"""


def timed(folder: Path, *words: str) -> str:
    """Wall time and peak memory of one command."""
    began = time.perf_counter()
    # A child's peak starts at its parent's size, so a small parent is put between.
    probe = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=-3, stderr=-3);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    env = {"HOME": str(folder), "FIRSTHAND_HOME": str(folder / "store"), "PATH": "/usr/bin:/bin"}
    command = [sys.executable, "-Sc", probe, FIRSTHAND, *words]
    peak = int(subprocess.check_output(command, env=env, cwd=folder / "work"))
    return f"{time.perf_counter() - began:.2f} s, {peak / 1024:.0f} MB"


def row(name: str, figure: str) -> None:
    print(f"{name:<44}{figure}", flush=True)


def append(store: Store, total: int) -> None:
    with store.open("last") as reader:
        start, real = reader.start, list(reader.events([Act]))
    span = real[-1].time_ns - real[0].time_ns
    writer = store.create(store.new_id())
    writer.append(replace(start, run=writer.id, time_ns=0))
    events = (
        replace(event, time_ns=event.time_ns + span * lap)
        for lap in itertools.count()
        for event in real
    )
    spent = 0.0
    for done in range(0, total, 50_000):
        some = list(itertools.islice(events, min(50_000, total - done)))
        began = time.process_time()
        for at in range(0, len(some), 100):
            writer.extend(some[at : at + 100])
        writer.flush()
        spent += time.process_time() - began
    writer.append(End(exit_code=0))
    writer.seal()
    writer.close()
    size = (store.path / "runs" / writer.id / "ledger.db").stat().st_size
    row(f"events ({len(real):,} real ones, repeated)", f"{total:,}")
    row("appended a second of processor time", f"{total / spent:,.0f}")
    row("bytes an event", f"{size / total:.1f}")


def read(store: Store) -> None:
    for name, kinds in (("read all", None), ("read only exec and exit", ["exec", "exit"])):
        began = time.perf_counter()
        with store.open("last") as reader:
            found = sum(1 for _ in reader.events(kinds))
        row(f"{name} ({found:,})", f"{time.perf_counter() - began:.2f} s")


def blobs(store: Store) -> None:
    chance = random.Random(0)
    files = [chance.randbytes(200).hex().encode() for _ in range(100_000)]
    began = time.perf_counter()
    ids = [store.blobs.put(data) for data in files]
    store.blobs.sync()
    row("put 100,000 small blobs, durably", f"{time.perf_counter() - began:.2f} s")
    began = time.perf_counter()
    for at in range(0, 10_000, 250):
        store.blobs.get_many(ids[at : at + 250])
    row("get 10,000 of them", f"{time.perf_counter() - began:.2f} s")
    store.blobs.close()


def main() -> None:
    total = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with tempfile.TemporaryDirectory() as name:
        folder, store = Path(name), Store(Path(name, "store"))
        os.mkdir(folder / "work")
        timed(folder, "run", "--", "sh", "-c", WORK)
        append(store, total)
        row("verify", timed(folder, "verify", "last"))
        if total <= 1_000_000:
            read(store)
            row("export a bundle", timed(folder, "export", "last", "-o", "../bundle"))
            row("its bytes an event", f"{(folder / 'bundle').stat().st_size / total:.1f}")
            row("verify the bundle", timed(folder, "verify", "../bundle"))
            blobs(store)


if __name__ == "__main__":
    main()
