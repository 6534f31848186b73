"""Experiments in the store: a folder for each, with its plan and a line for each ended trial."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec
from msgspec.structs import replace

from firsthand.errors import FirsthandError
from firsthand.ledger import Store, disk
from firsthand.ledger.experiment_names import experiment_of
from firsthand.snapshots import retention
from firsthand.study.analysis import analyse
from firsthand.study.results import Plan, Report, Trial

_PLAN, _TRIALS, _LOCK = "plan.json", "trials.jsonl", "lock"


def folder_of(store: Store, id: str) -> Path:
    return store.path / "experiments" / id


def plans(store: Store) -> list[Plan]:
    """Of the stored experiments, oldest first."""
    found = filter(None, map(_plan, store.path.glob(f"experiments/*/{_PLAN}")))
    return sorted(found, key=lambda plan: plan.started_ns)


def report(store: Store, ref: str) -> Report:
    """As far as it has got."""
    plan = _find(store, ref)
    folder = folder_of(store, plan.id)
    trials = [each for each in _read(folder).values() if each.repeat <= plan.repeats]
    return analyse(plan, trials, disk.is_locked(folder / _LOCK))


def remove(store: Store, ref: str) -> tuple[Plan, int]:
    """With its forks and checks, also those of trials that never ended. Returns their number."""
    with Journal(store, _choose(store, ref)) as journal:
        runs = [run.id for run in store.runs() if experiment_of(run.name) == journal.plan.id]
        retention.remove(store, runs)
        disk.remove_tree(journal.folder)
    return journal.plan, len(runs)


def _choose(store: Store, ref: str) -> Plan:
    """Like `_find`, but a name leads only to an experiment on this workspace's runs."""
    newest, foreign = _find(store, ref), store.elsewhere()
    for plan in reversed(plans(store)):
        is_here = not any(origin.run in foreign for origin in plan.origins)
        if ref == plan.id or (ref == plan.name and is_here):
            return plan
    raise FirsthandError(
        f"the experiment {ref!r} is on another workspace's runs, so nothing was done",
        f"Go there, or give its id: {newest.id}.",
    )


def _find(store: Store, ref: str) -> Plan:
    """By its id, or the newest of that name."""
    for plan in reversed(plans(store)):
        if ref in (plan.id, plan.name):
            return plan
    raise FirsthandError(
        f"there is no experiment {ref!r}", "`firsthand experiment`, with no file, lists them."
    )


class Journal:
    """The one writer of an experiment. A trial counts once its line is on disk, and only once."""

    def __init__(self, store: Store, plan: Plan, restart: bool = False) -> None:
        self.folder = disk.make_folder(folder_of(store, plan.id))
        self._lock = disk.open_lock(self.folder / _LOCK)
        try:
            if not disk.lock(self._lock, wait=False):
                raise FirsthandError(
                    f"experiment {plan.id} is already running", "Wait for it, or end it first."
                )
            if restart:
                (self.folder / _TRIALS).unlink(missing_ok=True)
                disk.remove_tree(self.folder / "forks")
            elif earlier := _plan(self.folder / _PLAN):
                plan = replace(plan, started_ns=earlier.started_ns)
            self.plan = plan
            with disk.replacing(self.folder / _PLAN) as draft:
                draft.write_bytes(msgspec.json.encode(plan))
            self.trials = _read(self.folder)
        except BaseException:
            os.close(self._lock)
            raise

    def add(self, trial: Trial) -> None:
        if self.trials.setdefault(trial.number, trial) is trial:
            with (self.folder / _TRIALS).open("ab") as file:
                # The newline comes first, to end a line that a crash left half written.
                file.write(b"\n" + msgspec.json.encode(trial))
                file.flush()
                os.fsync(file.fileno())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._lock)


def _read(folder: Path) -> dict[int, Trial]:
    trials: dict[int, Trial] = {}
    with suppress(FileNotFoundError):
        for line in (folder / _TRIALS).read_bytes().split(b"\n"):
            with suppress(ValueError):
                trial = msgspec.json.decode(line, type=Trial)
                trials.setdefault(trial.number, trial)
    return trials


def _plan(path: Path) -> Plan | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Plan)
    except (OSError, ValueError):
        return None
