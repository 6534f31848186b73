import os
import re
from pathlib import Path

import click

from firsthand import text
from firsthand.cli import inplace, typed_paths
from firsthand.errors import FirsthandError
from firsthand.inplace.restore import restore as rewind
from firsthand.ledger import Store
from firsthand.progress import Progress
from firsthand.snapshots import History, restore


@click.command()
@click.argument("run")
@click.argument("paths", nargs=-1)
@click.option("--step", required=True, metavar="N", help="The snapshot: 0, a step, or end.")
@click.option("--to", metavar="DIR", help="Write to this new folder, not to the workspace.")
@click.option(
    "--folder",
    metavar="home|tmp|PATH",
    default="workspace",
    help="With --to: the run's private HOME, its /tmp, or a writable mount instead.",
)
@click.option("--force", is_flag=True, help="Also discard what the run did not write.")
@inplace.dry_run_option
def command(
    run: str,
    paths: tuple[str, ...],
    step: str,
    to: str | None,
    folder: str,
    force: bool,
    dry_run: bool,
) -> int:
    """Rewind files to exactly how they were before a step.

    Without --to, the workspace itself is changed, unless that would discard something that the run
    did not write. `firsthand undo` takes back only the run's own changes. PATHS limits it to those
    files and folders.

    \b
      firsthand restore last --step 4 --to /tmp/before-4
      firsthand restore last --step 0 --dry-run
    """
    if not re.fullmatch(r"end|[0-9]{1,9}", step):
        raise FirsthandError(
            f"--step {step}: that is not a snapshot",
            "Give 0 for before the run, N for before step N, or end for after the run.",
        )
    if to == "" or (to is None and folder != "workspace"):
        raise FirsthandError("there is no folder to write to", "Name a new one with --to DIR.")
    if to is not None and dry_run:
        raise click.UsageError("--dry-run is for the workspace itself. --to replaces nothing.")
    number, store = None if step == "end" else int(step), Store.default()
    with store.choose(run) if to is None else store.open(run) as reader:
        history, start = History(reader), reader.start
        top = _folder(history, folder)
        where = top if to is None else text.from_os(to)
        heading = text.printable(f"restoring snapshot {step} of run {start.run}, to {where}")
        if to is None:
            named = typed_paths.absolute(paths, [top])
            job = rewind(history, number, named, force)
            click.echo(heading)
            refusal = (
                "that would discard {} that the run did not make, so nothing was changed",
                f"`firsthand undo {start.run}` takes back only what the run did.\n"
                "--force rewinds everything, after saving the workspace as it is.",
            )
            words = ["restore", start.run, "--step", step, *named, *["--force"] * force]
            return inplace.carry_out(store, history, job, words, refusal, dry_run)
        chosen = typed_paths.relative(paths, top)
        click.echo(heading)
        with Progress("restoring"):
            outcome = restore.restore_to(history, number, top, Path(to), chosen)
        return inplace.report(outcome, where)


def _folder(history: History, typed: str) -> str:
    start = history.reader.start
    named = {"workspace": start.workspace, "home": start.home, "tmp": "/tmp"}
    if typed in named:
        return named[typed]
    mounts = {os.path.normpath(mount): mount for mount in history.snapshot(0).mounts}
    path = text.from_os(os.path.realpath(typed))
    return mounts.get(path, path)
