from pathlib import Path

import click

from firsthand.cli import elsewhere
from firsthand.elsewhere.importing import import_run
from firsthand.ledger import Store


@click.command()
@click.argument("transcript", type=click.Path(path_type=Path))
@click.option(
    "--range",
    metavar="A..B",
    help="Compare it with these commits of the repository that you are in.",
)
@elsewhere.options
def command(
    transcript: Path, range: str | None, name: str, fail_on: str | None, signing_key: str
) -> int:
    """Make a run from a Claude Code or Codex transcript. It is marked as hearsay.

    Prints the run's id. Sub-agents' transcripts are read from where the agent puts them.

    \b
      firsthand import session.jsonl
      firsthand import session.jsonl --range main..HEAD --fail-on medium
    """
    store = Store.default()
    run = import_run(store, transcript, range, name, signing_key)
    click.echo(run)
    return elsewhere.report(store, run, fail_on)
