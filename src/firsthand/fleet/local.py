"""The tables of the store's own runs. Each is made when a query first needs it, and kept in the
run's cache, so it goes when the run does."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from firsthand.errors import FirsthandError
from firsthand.export.redacted_run import RedactedRun
from firsthand.fleet import tables
from firsthand.fleet.query import Files
from firsthand.ledger import Store, disk

_RUNS_A_WORKER = 20  # fewer are done before it has started
_MOST_WORKERS = 8


class _Job(NamedTuple):
    store: Path
    run: str
    kept: dict[str, str]  # by table, its place in the cache
    scratch: Path


def files(store: Store, names: list[str], scratch: Path, count: Callable[[], None]) -> Files:
    found, jobs = Files({name: [] for name in names}), []
    for run in sorted({*store.ids(), *store.pulled_ids()}) if names else ():
        try:
            cache = store.cache(run)
        except FileNotFoundError:
            continue  # removed just now
        stamp = cache.stamp()
        kept = {name: f"{cache.folder}/{name}-{stamp}.parquet" for name in names}
        if all(map(os.path.exists, kept.values())):
            for name, path in kept.items():
                found.tables[name].append(path)
        else:
            jobs.append(_Job(store.path, run, kept, scratch))
    for job, made in zip(jobs, _in_parallel(jobs), strict=True):
        if isinstance(made, FirsthandError):
            found.left_out[job.run] = made
            continue
        for name, path in made.items():
            found.tables[name].append(path)
            count()
    return found


def _in_parallel(jobs: list[_Job]) -> Iterator[dict[str, str] | FirsthandError]:
    workers = min(os.cpu_count() or 1, _MOST_WORKERS, len(jobs) // _RUNS_A_WORKER)
    if workers < 2:
        yield from map(_make, jobs)
        return
    # A fork would inherit the locks of DuckDB's threads.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_parent)
    try:
        yield from pool.map(_make, jobs)
    except BrokenExecutor:
        raise FirsthandError(
            "a process that was making tables was killed, perhaps for lack of memory",
            "Run the query again: the tables made so far are kept.",
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


_store, _writer = cache(Store), cache(tables.Writer)


def _make(job: _Job) -> dict[str, str] | FirsthandError:
    made = {}
    try:
        with _store(job.store).open(job.run) as reader:
            is_live = reader.is_live()
            shown = RedactedRun(reader, "secrets", "store", list(job.kept) == ["events"])
            for name, kept in job.kept.items():
                path = Path(kept)
                if is_live or not _make_room(path, name):
                    path = job.scratch / f"{name}-{job.run}.parquet"
                if not path.exists():
                    with disk.replacing(path) as temporary:
                        _writer().write(shown, name, temporary)
                        disk.sync(temporary)  # one left empty by a crash would fail every query
                made[name] = str(path)
    except FirsthandError as error:
        return error
    except OSError as error:
        return FirsthandError(f"its tables can't be made: {error}")
    return made


def _make_room(path: Path, table: str) -> bool:
    """False if the store is read-only."""
    with suppress(OSError):
        path.parent.mkdir(0o700, exist_ok=True)
        for older in set(path.parent.glob(f"{table}-*.parquet")) - {path}:
            older.unlink(missing_ok=True)
    return os.access(path.parent, os.W_OK)
