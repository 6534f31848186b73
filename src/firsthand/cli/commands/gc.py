import click

from firsthand.images import space
from firsthand.ledger import Store
from firsthand.progress import Progress
from firsthand.quantities import format_duration, format_size, parse_duration, parse_size
from firsthand.snapshots import limits, retention
from firsthand.text import printable


@click.command()
@click.option("--budget", metavar="SIZE", help="Remove the oldest runs to fit in SIZE; or none.")
@click.option("--retention", "period", metavar="DURATION", help="Remove older runs; or none.")
@click.option("--file-limit", metavar="SIZE", help="With --save: only hash larger new files.")
@click.option("--save", is_flag=True, help="Keep these limits from now on, as runs end.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and change nothing.")
def command(
    budget: str | None, period: str | None, file_limit: str | None, save: bool, dry_run: bool
) -> None:
    """Free space in the store.

    With no limits given or saved, it removes no run: only content and images that no run refers to.
    It never removes a live run, the newest, or one that has the only copy of a file. `rm` does.

    \b
      firsthand gc --retention 30d --dry-run
      firsthand gc --budget 20G --save
    """
    if file_limit is not None and not save:
        raise click.UsageError("--file-limit is for later runs, so it needs --save")
    store = Store.default()
    kept = limits.load(store.path)
    if budget is not None:
        kept.budget = 0 if budget == "none" else parse_size(budget)
    if period is not None:
        if period.strip().replace(".", "").isdigit():
            raise click.UsageError(f"--retention {period} needs a unit, as in {period}d")
        kept.retention = 0 if period == "none" else parse_duration(period)
    if file_limit is not None:
        kept.file_limit = parse_size(file_limit)
    if save and not dry_run:
        limits.save(store.path, kept)

    with Progress("going through the store"):
        done = retention.reclaim(store, kept, dry_run)
        images = list(space.reclaim(store, [run.id for run, _ in done.runs], dry_run))
    removed, freed = ("would remove", "would free") if dry_run else ("removed", "freed")
    for verb, runs in ((removed, done.runs), ("would keep" if dry_run else "kept", done.kept)):
        for run, why in runs:
            click.echo(printable(f"{verb} {run.id}{f' ({run.name})' if run.name else ''}: {why}"))
    click.echo(f"{freed} {format_size(done.bytes)}, leaving {format_size(done.size)}")
    for line in images:
        click.echo(printable(line))
    days = kept.retention / 86400
    period = f"{days:g} d" if days >= 1 else format_duration(kept.retention) if days else "none"
    click.echo(
        f"budget {format_size(kept.budget) if kept.budget else 'none'}, retention {period}, "
        f"file limit {format_size(kept.file_limit)}"
    )
    if kept.budget and done.size > kept.budget:
        click.echo("still over the budget: only `firsthand rm` removes the runs that are left")
    elif done.kept:
        click.echo("`firsthand rm RUN` removes a run that was kept")
