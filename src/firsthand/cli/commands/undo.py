import os

import click

from firsthand.audit import Audit
from firsthand.cli import inplace, typed_paths
from firsthand.cli.reading import find_call, place, run_argument
from firsthand.inplace.undo import Scope, undo
from firsthand.ledger import Store
from firsthand.model.events import Event
from firsthand.snapshots import History
from firsthand.text import printable

_REFUSAL = (
    "{} can't be taken back without losing later work, so nothing was changed",
    "Name the paths to undo, or undo all the rest with --keep-mine.",
)


@click.command()
@run_argument
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--step", type=click.IntRange(0), metavar="N", help="Only what this step did.")
@click.option("--call", metavar="CALL", help="Only what this call did: its id, or as in 4.2.")
@click.option("--keep-mine", is_flag=True, help="Pass over what conflicts; undo the rest.")
@inplace.dry_run_option
def command(
    ref: str,
    paths: tuple[str, ...],
    step: int | None,
    call: str | None,
    keep_mine: bool,
    dry_run: bool,
) -> int:
    """Take back what a run, a step or a call did.

    Later steps, your own edits and other runs' work stay. The run's commits and branches go, unless
    something was built on them. On a conflict nothing is changed. An undo can itself be undone.

    \b
      firsthand undo
      firsthand undo last --step 4 --dry-run
      firsthand undo last src/app.py
    """
    if step is not None and call is not None:
        raise click.UsageError("Give --step or --call, not both.")
    store = Store.default()
    if not _is_run(store, ref):
        ref, paths = "last", (ref, *paths)
    with store.choose(ref) as reader:
        history, start = History(reader), reader.start
        named = typed_paths.absolute(paths, [start.workspace, *history.snapshot(0).mounts])
        scope, words = Scope(step, paths=named), [] if step is None else ["--step", str(step)]
        if call is not None:
            story = Audit(reader).story
            found = find_call(story, call)

            def call_of(event: Event) -> str | None:
                return owner.call if (owner := story.owner(event)) else None

            scope, words = Scope(None, found.id, call_of, named), ["--call", place(story, found)]
        job = undo(store, history, scope)
        part = f"{' '.join(words).removeprefix('--')} of " if words else ""
        click.echo(printable(f"undoing {part}run {start.run}, in {start.workspace}"))
        words = ["undo", start.run, *words, *named, *["--keep-mine"] * keep_mine]
        return inplace.carry_out(
            store, history, job, words, None if keep_mine else _REFUSAL, dry_run
        )


def _is_run(store: Store, word: str) -> bool:
    """Or else a path, as in `firsthand undo src/app.py`, which may be one that the run deleted."""
    if word == "last" or store.find(word) or word.endswith(".bundle"):
        return True
    return not (os.path.lexists(word) or "/" in word or "." in word)
