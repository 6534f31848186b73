import click

from firsthand.ledger import Store


@click.command()
@click.option(
    "--signing-key",
    metavar="FILE",
    default="",
    help="Print the public key of this private key instead.",
)
def command(signing_key: str) -> None:
    """Print the public key that signs your runs, as `verify --key` reads it.

    \b
      firsthand key > laptop.pub
    """
    click.echo(Store.default().signing_key(signing_key).public)
