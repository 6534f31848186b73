import click

from firsthand.cli import inplace, typed_paths
from firsthand.inplace.apply import apply
from firsthand.ledger import Store
from firsthand.snapshots import History
from firsthand.text import printable

_REFUSAL = (
    "your own work since is in the way of {}, so nothing was applied",
    "Name the paths to apply, or apply all the rest with --keep-mine.",
)


@click.command()
@click.argument("run")
@click.argument("paths", nargs=-1)
@click.option("--keep-mine", is_flag=True, help="Pass over what you changed too; apply the rest.")
@inplace.dry_run_option
def command(run: str, paths: tuple[str, ...], keep_mine: bool, dry_run: bool) -> int:
    """Make the changes of a --review run in the workspace.

    Its commits go on top of yours. If you have changed any of the same files since the run began,
    nothing is applied. PATHS limits it to those files and folders.

    \b
      firsthand apply last
      firsthand apply last src/ --keep-mine
    """
    store = Store.default()
    with store.choose(run) as reader:
        history, start = History(reader), reader.start
        named = typed_paths.absolute(paths, [start.workspace])
        job = apply(store, history, named)
        click.echo(printable(f"applying run {start.run}, to {start.workspace}"))
        words = ["apply", start.run, *named, *["--keep-mine"] * keep_mine]
        return inplace.carry_out(
            store, history, job, words, None if keep_mine else _REFUSAL, dry_run
        )
