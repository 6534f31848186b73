"""How the store and the recorder grow with ten times the steps or the output, as Markdown.

    python bench/growth.py [NAME ...]      by default binary, text, steps and agent
    python bench/growth.py show sql        these two take some minutes

Each run has a store of its own, and is apart as those of overhead.py are. CPU and peak memory are
the recorder's own, without the sensor's or the command's. `show` and `sql` read the same mix of
events as reading.py and sql.py do.
"""

import argparse
import os
import random
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import overhead
import reading
import sql
import workloads
from ways import WAYS

from firsthand.ledger.disk import remove_tree
from firsthand.scripted import Shell
from firsthand.snapshots import limits
from support.agents import Claude

MB = 1_000_000


@contextmanager
def binary(user, times):
    (user.workspace / "photo").write_bytes(random.Random(0).randbytes(MB))
    yield workloads.Job(
        ["sh", "-ec", f"for n in $(seq {times}); do gzip -c photo > photo.gz; done"]
    )


@contextmanager
def text(user, times):
    lines = 'seq -f "line %.0f of the log of build $n, as ever" 25000'
    yield workloads.Job(["sh", "-ec", f"for n in $(seq {times}); do {lines} > /dev/null; done"])


@contextmanager
def steps(user, count):
    with workloads.steps(user, [count]) as job:
        yield job


@contextmanager
def agent(user, count):
    claude = Claude(user)
    lines = [Shell(f"echo {n} > notes{n % 20}; seq {n} {n + 20}") for n in range(1, count)]
    with claude.model([*lines, "Done."]) as model:
        claude.configure(model.url)
        command = claude.command("Do the task.")
        yield workloads.Job(command, model.port, lambda: len(model.requests) >= count)


WORK = {
    "binary": ("`gzip -c` of 1 MB", binary, 20),
    "text": ("1 MB of new text", text, 20),
    "steps": ("Steps of a minimal agent", steps, 200),
    "agent": ("Steps of Claude Code", agent, 40),
}


def measure(folder, work, size):
    """The store's bytes, and the recorder's peak memory and seconds of CPU."""
    user = overhead.new_user(folder)
    with work(user, size) as job, tempfile.TemporaryFile() as errors:
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": errors}
        command = [*WAYS["supervisor"](user, job), *job.command]
        with subprocess.Popen(command, cwd=user.workspace, env=user.env, **streams) as recorder:
            recorder.stdin.write(b"\n" * (work is steps))
            recorder.stdin.close()
            peak = 0
            while not os.waitid(os.P_PID, recorder.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                with suppress(IndexError):
                    status = Path(f"/proc/{recorder.pid}/status").read_text()
                    peak = int(status.split("VmHWM:")[1].split()[0]) * 1024
                time.sleep(0.02)
            ticks = Path(f"/proc/{recorder.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        errors.seek(0)
        if recorder.returncode or not job.check():
            raise SystemExit(errors.read().decode())
    stored = limits.size(folder / "store")
    remove_tree(folder / "store")
    return stored, peak, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def grow(names):
    overhead.print_row("Work", "Times", "Store", "Peak memory", "CPU")
    overhead.print_row(*["---"] * 5)
    with overhead.apart() as folder:
        for title, work, size in map(WORK.get, names):
            stores, peaks, seconds = zip(
                *(measure(folder, work, each) for each in (size, 10 * size)), strict=True
            )
            times = stores[1] / stores[0]
            overhead.print_row(
                title,
                f"{size:,}, {10 * size:,}",
                f"{stores[0] / MB:.1f}, {stores[1] / MB:.1f} MB ({times:.1f}\u00d7)",
                f"{peaks[0] / MB:.0f}, {peaks[1] / MB:.0f} MB",
                f"{seconds[0]:.1f}, {seconds[1]:.1f} s",
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(WORK))
    names = parser.parse_args().names
    if unknown := set(names) - {*WORK, "show", "sql"}:
        parser.error(f"{unknown.pop()} is not one of {', '.join(WORK)}, show and sql")
    if "show" in names:
        reading.main(1_000_000)
    if "sql" in names:
        sql.main(1000, 10_000_000)
    if names := [name for name in names if name in WORK]:
        grow(names)
    print(f"\n{overhead.machine()}")


if __name__ == "__main__":
    main()
