from typing import get_args

import click

from firsthand import export
from firsthand.export.proof import write_proof
from firsthand.ledger import Store


@click.command()
@click.argument("ref", metavar="RUN")
@click.argument("seq", type=click.IntRange(min=0))
@click.option("-o", "--output", metavar="FILE", default="-", help="Instead of stdout.")
@click.option(
    "--withhold",
    type=click.Choice(get_args(export.Level)),
    default="secrets",
    help="As for `export`. If any of the event's private fields is withheld, all are.",
)
def command(ref: str, seq: int, output: str, withhold: export.Level) -> None:
    """Write a proof that one event is in a run, revealing no other.

    SEQ is the event's number, as `firsthand events` prints it. `firsthand verify FILE` checks it.

    \b
      firsthand prove last 12 -o event.json
    """
    store = Store.default()
    with store.open(ref) as reader:
        notes = export.deliver(output, store, lambda path: write_proof(reader, seq, withhold, path))
    for note in notes:
        click.echo(note, err=True)
