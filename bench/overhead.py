"""What recording costs, beside other tracers and sandboxes: one table, as Markdown.

    python bench/overhead.py [--work NAME ...] [--way NAME ...] [--rounds N]

The ways take turns, in an order that rotates. A cell is the median of its runs, each set against
the bare run of its own round, with a 95% interval in brackets. A row goes on until those intervals
settle its aims, or its time is spent. All happens as an ordinary user in a network namespace of its
own, with a fresh HOME and a made-up key, and with a store that has been used before. `lite` is
`--record lite`, and `unisolated` is `--isolation none`. Rows that are timed inside leave out launch
and seal. Start it as root for the `ebpf` way: it then gives that user a private copy of the helper.
"""

import argparse
import contextlib
import functools
import os
import platform
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

import figures
import supplies
import workloads
from ways import WAYS, Unavailable

from firsthand.ledger.disk import remove_tree
from support import namespaces, privately
from support.user import User

PR_SET_CHILD_SUBREAPER = 36


class Work(NamedTuple):
    title: str
    job: Callable
    aims: dict[str, float]  # by the way
    seconds: int = 90  # after which no round begins, once there are enough for an interval
    figure: str = "whole"  # launch to exit, as a ratio; or added, inside, or memory
    ways: tuple[str, ...] = ("bare", "supervisor", "ebpf", "strace")  # against the first
    lasts: bool = False  # every run has the same HOME and workspace


def _aims(supervisor, ebpf):
    return {"supervisor": supervisor, "ebpf": ebpf}


_PEERS = ("bare", "supervisor", "ebpf", "strace", "sandbox-runtime")
USUAL = {
    "start-up": Work("`true`", workloads.plain("true"), _aims(100, 100), 20, "added", _PEERS),
    "agent": Work("Claude Code, 30 steps", workloads.agent, _aims(1.25, 1.10), 150),
    "mixed": Work("Mixed work", workloads.script("mixed"), _aims(1.20, 1.08), 150),
    "install": Work("A new venv and `pip install`", workloads.install, _aims(1.12, 1.05), 150),
    "search": Work(
        "`rg` ten times", workloads.in_node_project("search"), _aims(4.0, 1.6), lasts=True
    ),
    "copy": Work("Delete and copy", workloads.in_node_project("copy"), _aims(2.5, 1.8), lasts=True),
    "gvisor": Work(
        "Mixed work, against runsc",
        workloads.script("mixed"),
        {"gvisor": 1.5},
        ways=("runsc", "gvisor"),
    ),
    "patient-agent": Work(
        "Claude Code, 2 s a reply", functools.partial(workloads.agent, reply_seconds=2), {}
    ),
    "idle": Work("Added memory (PSS), idle", workloads.idle, {}, 0, "memory", _PEERS),
}
WORK = USUAL | {
    "execs": Work("1,000 execs", workloads.script("execs"), {}),
    "opens": Work("100,000 opens", workloads.script("opens"), {}),
    "parallel-build": Work("100 C files, in parallel", workloads.script("parallel-build"), {}),
    "loop": Work("Python loop, timed inside", workloads.loop, {}, figure="inside"),
    "get": Work("Local GET, timed inside", workloads.get, {}, figure="inside"),
    "write": Work("10 MB write, timed inside", workloads.write, {}, figure="inside"),
    "steps": Work(
        "Added memory (PSS), step 200 and 2,000",
        workloads.steps,
        {},
        figure="memory",
        ways=("bare", "supervisor", "ebpf"),
    ),
}
LONGEST = 180  # seconds that one run may take


def descendants():
    """We are a subreaper, so these are all that a way started, its daemons too."""
    found = [os.getpid()]
    for pid in found:
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            with contextlib.suppress(OSError):
                found += map(int, children.read_text().split())
    return found[1:]


def megabytes():
    total = 0
    for pid in descendants():
        with contextlib.suppress(OSError, TypeError):
            total += int(
                re.search(r"Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1]
            )
    return total * 1024 / 1e6


def end_all():
    for pid in descendants():
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)


def new_user(folder):
    user = User(Path(tempfile.mkdtemp(dir=folder)))
    user.env["FIRSTHAND_HOME"] = str(folder / "store")
    return user


def measure(work, way, user):
    """One run's figures: seconds, or megabytes each time that the job waits for a line."""
    with work.job(user) as job, tempfile.TemporaryFile("w+") as errors:
        command = [*WAYS[way](user, job), *job.command]
        stdin = subprocess.PIPE if work.figure == "memory" else subprocess.DEVNULL
        streams = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": errors}
        sizes, limit = [], threading.Timer(LONGEST, end_all)
        os.sync()  # or a run's own flush would pay for what the one before it wrote
        limit.start()
        began = time.perf_counter()
        with subprocess.Popen(command, cwd=user.workspace, env=user.env, **streams) as process:
            while process.stdin and process.stdout.readline():
                time.sleep(1)
                sizes.append(megabytes())
                os.write(process.stdin.fileno(), b"\n")
            output = process.stdout.read()
        seconds = time.perf_counter() - began
        limit.cancel()
        end_all()
        with contextlib.suppress(ChildProcessError):
            while os.wait():
                pass
        errors.seek(0)
        if seconds >= LONGEST:
            raise Unavailable(f"over {LONGEST} s")
        if process.returncode or not job.check():
            said = [line for line in errors if line.strip() and not line.startswith(("Us", "Try"))]
            raise Unavailable((said or [f"failed with {process.returncode}"])[0].strip()[:120])
    return sizes or [float(output) if work.figure == "inside" else seconds]


def row(work, folder, rounds=0):
    """Each way's runs as pairs of its figures and the first way's, or else why it has none."""
    cells = {way: [] for way in work.ways}
    lasting = new_user(folder) if work.lasts else None
    if lasting:  # untimed: firsthand has seen this project before
        measure(work, "supervisor", lasting)
    began, turn = time.monotonic(), 0
    while True:
        turn += 1
        taking, taken = [way for way in cells if not isinstance(cells[way], str)], {}
        for way in taking[turn % len(taking) :] + taking[: turn % len(taking)]:
            user = lasting or new_user(folder)
            try:
                taken[way] = measure(work, way, user)
            except Unavailable as reason:
                cells[way] = str(reason)
            if not lasting:
                remove_tree(user.home.parent)
        if work.ways[0] not in taken:
            return dict.fromkeys(cells, cells[work.ways[0]])
        for way, own in taken.items():
            cells[way].append((own, taken[work.ways[0]]))
        late = time.monotonic() - began > work.seconds
        if turn >= (rounds or figures.FEWEST) and (rounds or late or settled(work, cells)):
            return cells


def settled(work, cells):
    return all(
        figures.verdict(values(work, way, cells[way])[0], aim) != "unsettled"
        for way, aim in work.aims.items()
        if isinstance(cells.get(way), list)
    )


def values(work, way, runs):
    """With their unit."""
    if way != work.ways[0] and work.figure != "added":
        return [own[0] / base[0] for own, base in runs], "\u00d7"
    seconds = [own[0] for own, _ in runs]
    if min(seconds) >= 1 and work.figure != "added":
        return seconds, " s"
    return [each * 1000 for each in seconds], " ms"


def cell(work, way, runs):
    if isinstance(runs, str):
        return runs.replace("|", "/")
    if work.figure == "memory":
        if way == "bare":
            return ""
        columns = zip(*(map(float.__sub__, own, bare) for own, bare in runs), strict=True)
        return ", ".join(f"{statistics.median(column):.0f}" for column in columns) + " MB"
    return figures.shown(*values(work, way, runs), work.aims.get(way))


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    user = "an ordinary user" if os.getuid() else "root"
    return f"{cores}, Linux {platform.release()}, Python {platform.python_version()}, as {user}."


@contextlib.contextmanager
def apart():
    """A folder to work in, with no network but loopback. Root becomes an ordinary user there, who
    has the eBPF helper: that is installed in our own mount namespace alone."""
    namespaces.gain_namespaces()
    hosts = namespaces.own_hosts_file()
    hosts.write_text(namespaces.LOCALHOST)
    namespaces.libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        with namespaces.own_network(), contextlib.ExitStack() as stack:
            if not os.getuid():
                stack.enter_context(privately.helper())
                stack.enter_context(privately.as_ordinary_user())
            yield Path(stack.enter_context(tempfile.TemporaryDirectory()))
    finally:
        end_all()
        hosts.unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--work", nargs="+", choices=WORK, default=list(USUAL))
    parser.add_argument("--way", nargs="+", choices=list(WAYS)[1:], help="in place of each row's")
    parser.add_argument("--rounds", type=int, default=0, help="so many, however long they take")
    arguments = parser.parse_args()
    supplies.fetch()
    works = [WORK[name] for name in arguments.work]
    if arguments.way:
        works = [work._replace(ways=(work.ways[0], *arguments.way)) for work in works]
    ways = [way for way in WAYS if any(way in work.ways for work in works)]
    print_row("", *ways)
    print_row(*["---"] * (len(ways) + 1))
    with apart() as folder:
        # Untimed: this makes the store, and brings the programs into memory and into its hashes.
        row(Work("warming up", workloads.warm_up, {}, ways=tuple(ways)), folder, 1)
        for work in works:
            cells = row(work, folder, arguments.rounds)
            print_row(work.title, *(cell(work, way, cells.get(way, "")) for way in ways))
        print(f"\n{machine()}")


if __name__ == "__main__":
    main()
