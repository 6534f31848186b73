import os
import time
from pathlib import Path

import click
from msgspec.structs import replace

from firsthand import export
from firsthand.cli import reading
from firsthand.cli.render import experiment
from firsthand.errors import FirsthandError
from firsthand.ledger import Store
from firsthand.quantities import count, format_duration
from firsthand.study import analysis, design, formats, journal
from firsthand.study.results import Plan, Report, Trial
from firsthand.text import printable


@click.command()
@click.argument("file", required=False)
@click.option(
    "-o",
    "--output",
    "outputs",
    metavar="FILE",
    multiple=True,
    help="Also write .csv (a row for each trial), .json or .svg (a plot). Repeatable.",
)
@click.option("--jobs", type=click.IntRange(1, design.MOST_JOBS), help="Forks at a time.")
@click.option("--scheduler", metavar="ADDRESS", default="", help="Run on this Dask cluster.")
@click.option(
    "--dry-run", is_flag=True, help="Print the arms and the number of forks, and run none."
)
@click.option("--restart", is_flag=True, help="Forget earlier trials instead of resuming.")
@click.option("--remove", is_flag=True, help="Delete a stored experiment, with its forks.")
@reading.json_option
def command(
    file: str | None,
    outputs: tuple[str, ...],
    jobs: int | None,
    scheduler: str,
    dry_run: bool,
    restart: bool,
    remove: bool,
    as_json: bool,
) -> None:
    """Fork runs many times, and measure what each change does.

    FILE is the experiment, in YAML; running it again resumes it. With the id or name of a stored
    experiment, this prints its report, and with nothing, it lists them.

    \b
      firsthand experiment study.yaml --dry-run
      firsthand experiment study.yaml -o plot.svg -o trials.csv
      firsthand experiment study --remove
    """
    store = Store.default()
    if remove:
        if file is None or dry_run or outputs:
            raise click.UsageError("--remove takes an experiment's id or name, and nothing else.")
        plan, runs = journal.remove(store, file)
        return click.echo(f"removed experiment {plan.id}, and {count(runs, 'run')}")
    if file is None:
        return _list(journal.plans(store), as_json)
    for output in outputs:
        if Path(output).suffix.lower() not in formats.BY_SUFFIX or not Path(output).parent.is_dir():
            raise FirsthandError(
                f"can't write {output}", "Name a .csv, .json or .svg file in a folder that exists."
            )
    is_stored = any(file in (plan.id, plan.name) for plan in journal.plans(store))
    if is_stored and not os.path.isfile(file):
        if restart or scheduler or jobs:
            raise FirsthandError(f"{file} is a stored report", "To run it, name its file.")
        report = journal.report(store, file)
    else:
        asked = design.load(file)
        asked = replace(asked, jobs=jobs or asked.jobs)
        if dry_run:
            return _rehearse(asked, store, as_json)
        report = _run(asked, scheduler, restart)
    for output in outputs:
        _write(report, output, store)
    return reading.print_json([report]) if as_json else experiment.print_report(report)


def _list(plans: list[Plan], as_json: bool) -> None:
    if as_json:
        return reading.print_json(plans)
    for plan in plans:
        click.echo(printable(f"{plan.id}  {plan.name}  {plan.design}, {count(plan.total, 'fork')}"))
    return None if plans else _say("there are no experiments; `firsthand experiment FILE` runs one")


def _rehearse(asked: design.Experiment, store: Store, as_json: bool) -> None:
    from firsthand.study.planning import Schedule

    plan = Schedule(asked, store).plan
    _announce(plan, asked)
    if as_json:
        reading.print_json([plan])
    else:
        for arm in plan.arms:
            click.echo(printable(f"{arm.name}: {arm.about}"))


def _announce(plan: Plan, asked: design.Experiment) -> None:
    terms = asked.terms
    origins = f", from {len(plan.origins)} snapshots" if plan.origins[1:] else ""
    _say(
        f"experiment {plan.id}: {count(plan.total, 'fork')} ({count(len(plan.arms), 'arm')}, "
        f"{count(plan.repeats, 'repeat')}{origins}), {asked.jobs} at a time"
    )
    _say(f"they are forks of {', '.join(dict.fromkeys(origin.run for origin in plan.origins))}")
    tokens = f"{terms.tokens:,} tokens" if terms.tokens else "any number of tokens"
    _say(f"each may take {count(terms.max_steps, 'step')}, {terms.timeout} and {tokens}")
    if asked.total_tokens:
        _say(f"no more forks start once they have spent {asked.total_tokens:,} tokens in all")
    for warning in analysis.too_few(plan):
        _say(warning)


def _run(asked: design.Experiment, scheduler: str, restart: bool) -> Report:
    from firsthand.study import runner

    class Progress(runner.Progress):
        def begin(self, plan: Plan, earlier: int) -> None:
            _announce(plan, asked)
            if earlier:
                _say(f"resuming with {count(earlier, 'trial')} done; --restart would forget them")
            self.total, self.earlier, self.new, self.began = (
                plan.total,
                earlier,
                0,
                time.monotonic(),
            )

        def ended(self, trial: Trial) -> None:
            self.new += 1
            done = self.earlier + self.new
            left = (time.monotonic() - self.began) / self.new * (self.total - done)
            words = [f"{name} {'yes' if seen else 'no'}" for name, seen in trial.outcomes.items()]
            words += [f"{trial.status}: {trial.detail}"] if trial.status != "done" else []
            rest = f"  ({format_duration(left)} left)" if left and self.new > asked.jobs else ""
            _say(f"{done}/{self.total}  {trial.run}  {trial.arm}: {', '.join(words)}{rest}")

    try:
        return runner.run(asked, scheduler, restart, Progress())
    except KeyboardInterrupt:
        _say("interrupted; the same command resumes it")
        raise


def _write(report: Report, output: str, store: Store) -> None:
    def write(path: Path) -> list[str]:
        path.write_bytes(formats.BY_SUFFIX[Path(output).suffix.lower()](report).encode())
        return []

    export.deliver(output, store, write)


def _say(words: str) -> None:
    click.echo(f"firsthand: {printable(words)}", err=True)
