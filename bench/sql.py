"""`sql`, `list` and `last` on a store of many runs, made from the events of a real build.

python bench/sql.py [RUNS [EVENTS]]      1,000 runs and 1,000,000 events by default;
                                         `1000 10000000` takes some minutes
"""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from hashlib import sha256
from pathlib import Path

from msgspec.structs import replace

from firsthand.ledger import Store
from firsthand.model.events import Event
from firsthand.model.events.kernel import Act, Exec, Open
from firsthand.model.events.run import End
from firsthand.quantities import format_size

FIRSTHAND = str(Path(sys.executable).with_name("firsthand"))
WORK = """
cp -r "$(/usr/bin/python3 -c 'import os; print(os.path.dirname(os.__file__))')" /tmp/lib
cd /tmp; grep -rc import lib | tail -9; /usr/bin/python3 -m compileall -qf lib/json lib/email
for n in $(seq 5); do printf '#include <stdio.h>\\nint main() {}' | gcc -xc - -o a$n; done
rm -rf lib
"""
# One run in 100 executes the first, and another one in 100 reads the second.
HASH, PATH = sha256(b"planted").hexdigest(), "/home/u/.aws/credentials"
RAN = f"kind = 'exec' AND errno = 0 AND sha256 = '{HASH}'"
READ = f"kind = 'open' AND errno = 0 AND access = 'read' AND path = '{PATH}'"
QUESTIONS = {
    "UNION": f"SELECT run FROM events WHERE {RAN} UNION SELECT run FROM events WHERE {READ}",
    "OR": f"SELECT DISTINCT run FROM events WHERE ({RAN}) OR ({READ})",
}


def firsthand(folder: Path, *words: str, store: str = "store") -> tuple[float, str]:
    env = {"HOME": str(folder), "FIRSTHAND_HOME": str(folder / store), "PATH": "/usr/bin:/bin"}
    began = time.perf_counter()
    done = subprocess.run([FIRSTHAND, *words], env=env, cwd=folder / "work", capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return time.perf_counter() - began, done.stdout.decode()


@cache
def template(folder: Path) -> list[Event]:
    with Store(folder / "template").open("last") as reader:
        return [reader.start, *reader.events([Act])]


def make(folder: Path, number: int, size: int) -> str:
    store, (start, *acts) = Store(folder / "store"), template(folder)
    id, now = store.new_id(), time.time_ns()
    planted: list[Event] = []
    if number % 100 == 0:
        planted = [Exec(process=10**6, parent=1, pid=10**6, exe="/tmp/x", sha256=HASH, argv=["x"])]
    elif number % 100 == 50:
        planted = [Open(process=1, path=PATH, access="read")]
    # A program starts once, so only what it did is repeated.
    again = itertools.cycle(act for act in acts if act.kind not in ("exec", "clone", "exit"))
    some = itertools.islice(itertools.chain(acts, again), size - 2 - len(planted))
    events = [replace(act, time_ns=now + 1013 * n) for n, act in enumerate(some, 1)]
    writer = store.create(id)
    writer.extend([replace(start, run=id, time_ns=now), *events, *planted, End(exit_code=0)])
    writer.seal()
    writer.close()
    return id if planted else ""


def fill(folder: Path, runs: int, events: int) -> set[str]:
    """Returns the runs that the question should find."""
    (folder / "work").mkdir()
    firsthand(folder, "run", "--", "sh", "-c", WORK, store="template")
    with ProcessPoolExecutor() as pool:
        return set(pool.map(make, [folder] * runs, range(runs), [events // runs] * runs)) - {""}


def row(name: str, figure: str) -> None:
    print(f"{name:<52}{figure}", flush=True)


def measure(folder: Path, name: str, *words: str) -> str:
    first, _ = firsthand(folder, *words)
    later = [firsthand(folder, *words) for _ in range(5)]
    row(name, f"{statistics.median(each for each, _ in later):.2f} s (at first {first:.2f} s)")
    return later[-1][1]


def main(runs: int = 1000, events: int = 1_000_000) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        planted = fill(folder, runs, events)
        measure(folder, "events last --kind end", "events", "last", "--kind", "end")
        measure(folder, "list", "list")
        for word, question in QUESTIONS.items():
            answer = measure(folder, f"sql: this hash {word} this path", "sql", "--json", question)
            found = {json.loads(line)["run"] for line in answer.splitlines()}
            if found != planted:
                sys.exit(f"the answer is wrong by these runs: {found ^ planted}")
        totals = "SELECT count(DISTINCT run) AS runs, count(*) AS events FROM events"
        row("over", firsthand(folder, "sql", "--json", totals)[1].strip())
        size = sum(path.stat().st_size for path in folder.glob("store/**/*.parquet"))
        row("the tables on disk", format_size(size))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
