"""How long `show` takes on a large run, and in how much memory.

    python bench/reading.py [EVENTS ...]      by default 100,000 and 1,000,000

The run is synthetic: 50 calls, each a build whose processes make 100 events apiece, as a compiler
does. The recorder leaves its audit in the cache, so "cached" is what a user of a fresh run meets.
"First" is a run read after an upgrade; a bundle or a live run costs that much each time.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from firsthand.ledger import Store
from firsthand.model.events import Event, kernel, model, run

CALLS, EVENTS_A_PROCESS = 50, 100
WORKSPACE = "/home/u/project"


def batches(id: str, total: int) -> Iterator[list[Event]]:
    where = {"workspace": WORKSPACE, "home": "/home/u", "isolation": "namespaces"}
    yield [
        run.Start(run=id, command=["agent"], sensor="supervisor", **where),
        kernel.Exec(process=1, pid=1, exe="/usr/bin/agent", argv=["agent"], cwd=WORKSPACE),
    ]
    last = 1
    for step in range(1, CALLS + 1):
        call, command, shell = f"call_{step}", f"make part{step}", last + 1
        turn = {"process": 1, "turn": step}
        yield [
            model.Prompt(exchange=step, step=step, conversation="main", dialect="chat", **turn),
            model.Call(id=call, tool="bash", input={"command": command}, **turn),
            model.Reply(stop="calls", **turn),
            started(shell, 1, ["sh", "-c", command]),
        ]
        last = shell + total // CALLS // EVENTS_A_PROCESS
        for process in range(shell + 1, last + 1):
            yield compiled(process, shell)
        yield [kernel.Exit(process=shell, pid=shell, exit_code=0), model.Result(id=call, text="ok")]
    yield [kernel.Exit(process=1, pid=1, exit_code=0), run.End(exit_code=0)]


def started(process: int, parent: int, argv: list[str]) -> Event:
    exe = f"/usr/bin/{argv[0]}"
    return kernel.Exec(
        process=process, pid=process, parent=parent, exe=exe, argv=argv, cwd=WORKSPACE
    )


def compiled(process: int, parent: int) -> list[Event]:
    source, by = f"src/file{process % 2000}", {"process": process, "pid": process}
    headers = [f"/usr/include/h{(process + n) % 900}.h" for n in range(EVENTS_A_PROCESS - 14)]
    headers += [f"{WORKSPACE}/include/h{(process + n) % 300}.h" for n in range(10)]
    return [
        started(process, parent, ["cc", "-O2", "-c", f"{source}.c"]),
        *(kernel.Open(path=path, access="read", **by) for path in headers),
        kernel.Open(path=f"{WORKSPACE}/{source}.c", access="read", **by),
        kernel.Open(path=f"{WORKSPACE}/{source}.o", access="write", **by),
        kernel.Exit(exit_code=0, **by),
    ]


def write(home: str, total: int) -> None:
    store = Store(Path(home))
    id = store.new_id()
    writer = store.create(id)
    for batch in batches(id, total):
        writer.extend(batch)
    writer.seal()
    writer.close()


def show(home: str) -> str:
    command = [sys.executable, "-m", "firsthand", "show", "last"]
    began = time.perf_counter()
    with subprocess.Popen(
        command, env=os.environ | {"FIRSTHAND_HOME": home}, stdout=subprocess.DEVNULL
    ) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("show failed")
    return f"{time.perf_counter() - began:8.2f} s {usage.ru_maxrss / 1024:5.0f} MB"


def main(*totals: int) -> None:
    print(f"{'events':>12} {'show, first':>19} {'show, cached':>19}")
    for total in totals or (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as home:
            # In a child, since a process's peak memory is inherited by those that it starts.
            if (pid := os.fork()) == 0:
                write(home, total)
                os._exit(0)
            os.waitpid(pid, 0)
            print(f"{total:>12,} {show(home)} {show(home)}", flush=True)


if __name__ == "__main__":
    main(*(int(word.replace(",", "")) for word in sys.argv[1:]))
