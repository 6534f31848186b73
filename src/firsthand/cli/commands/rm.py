import click

from firsthand.errors import FirsthandError
from firsthand.ledger import Store
from firsthand.progress import Progress
from firsthand.quantities import count, format_size
from firsthand.snapshots import retention


@click.command()
@click.argument("runs", nargs=-1, required=True)
def command(runs: tuple[str, ...]) -> None:
    """Delete runs, and the stored files that no other run needs.

    This can't be undone. `firsthand export RUN --format bundle` keeps a copy.

    \b
      firsthand rm demo
    """
    store = Store.default()
    ids = list(dict.fromkeys(store.choose_id(run, pulled=True) for run in runs))
    if live := [run.id for run in store.runs() if run.id in ids and run.status == "running"]:
        raise FirsthandError(
            f"run {live[0]} is still running", "End it, then remove it. Nothing was removed."
        )
    with Progress("removing"):
        freed = retention.remove(store, ids)
    click.echo(f"removed {count(len(ids), 'run')} ({', '.join(ids)}); freed {format_size(freed)}")
