"""Runs the trials that an experiment still lacks, a bounded number at a time."""

import queue
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import islice, takewhile
from typing import Any, Protocol

from firsthand.errors import FirsthandError
from firsthand.ledger import Store
from firsthand.study.analysis import analyse
from firsthand.study.design import Experiment
from firsthand.study.journal import Journal
from firsthand.study.planning import Schedule
from firsthand.study.results import CONTROL, Plan, Report, Trial
from firsthand.study.trial import Order, carry_out

_HOPELESS = 5  # forks of the control that crash before any fork has not


class Progress:
    def begin(self, plan: Plan, earlier: int) -> None:
        """Before any fork. `earlier` trials are kept from before an interruption."""

    def ended(self, trial: Trial) -> None:
        pass


class Workers(Protocol):
    def submit(self, order: Order) -> Any:
        """Returns a future, which has `add_done_callback`."""

    def collect(self, order: Order, future: Any) -> Trial: ...

    def close(self) -> None: ...


class _Local:
    """Each fork has a process of its own, for which a thread waits."""

    def __init__(self, schedule: Schedule, store: Store, jobs: int) -> None:
        self._path, self._threads = store.path, ThreadPoolExecutor(jobs)
        self._parents = {
            id: str(audit.reader.path) if audit.reader.is_bundle else id
            for id, audit in schedule.parents.items()
        }

    def submit(self, order: Order) -> Future[Trial]:
        parent = self._parents[order.origin.run]
        return self._threads.submit(carry_out, order, parent, Store(self._path))

    def collect(self, order: Order, future: Future[Trial]) -> Trial:
        return future.result()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def run(
    experiment: Experiment, scheduler: str, restart: bool, progress: Progress | None = None
) -> Report:
    store, progress = Store.default(), progress or Progress()
    schedule = Schedule(experiment, store)
    with Journal(store, schedule.plan, restart) as journal:
        plan = journal.plan
        waiting = [order for order in schedule.orders() if order.trial.number not in journal.trials]
        progress.begin(plan, plan.total - len(waiting))

        def has_tokens(*_: object) -> bool:
            spent = sum(trial.tokens for trial in journal.trials.values())
            return not experiment.total_tokens or spent < experiment.total_tokens

        if waiting and has_tokens():
            workers: Workers
            if scheduler:
                from firsthand.study.cluster import Cluster

                workers = Cluster(scheduler, schedule, store, journal.folder)
            else:
                workers = _Local(schedule, store, experiment.jobs)
            with closing(workers):
                for trial in _trials(workers, takewhile(has_tokens, waiting), experiment.jobs):
                    journal.add(trial)
                    progress.ended(trial)
                    _check_hope(journal)
        report = analyse(plan, [t for t in journal.trials.values() if t.repeat <= plan.repeats])
        if report.status != "done":
            report.warnings.append(
                f"the {experiment.total_tokens:,} total_tokens are spent; raise them to go on"
            )
        return report


def _trials(workers: Workers, orders: Iterator[Order], jobs: int) -> Iterator[Trial]:
    """After a refusal no more are started, but those under way are seen out: they are paid for."""
    ended: queue.SimpleQueue[tuple[Order, Any]] = queue.SimpleQueue()
    held: dict[int, Any] = {}  # Dask drops a task that no future refers to
    refusal = None
    while True:
        for order in islice(orders, 0 if refusal else jobs - len(held)):
            held[order.trial.number] = future = workers.submit(order)
            future.add_done_callback(lambda done, order=order: ended.put((order, done)))
        if not held:
            break
        order, future = ended.get()
        try:
            yield workers.collect(order, future)
        except FirsthandError as error:
            refusal = refusal or FirsthandError(f"{order.trial.arm}: {error.cause}", error.remedy)
        del held[order.trial.number]
    if refusal:
        raise refusal


def _check_hope(journal: Journal) -> None:
    trials = journal.trials.values()
    if all(trial.status == "crashed" for trial in trials):
        controls = [trial for trial in trials if trial.arm == CONTROL]
        if len(controls) >= _HOPELESS:
            raise FirsthandError(
                f"all {len(trials)} forks so far have crashed: {controls[0].detail}",
                f"See `firsthand show {controls[0].run}`, fix the cause, and add --restart.",
            )
