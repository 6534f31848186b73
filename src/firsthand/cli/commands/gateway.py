import click

from firsthand import text
from firsthand.gateway.standalone import Standalone
from firsthand.ledger import Store


@click.command()
@click.argument("upstream", metavar="URL")
@click.option(
    "--listen",
    metavar="[HOST:]PORT",
    required=True,
    help="Where to listen. On loopback unless HOST is given.",
)
def command(upstream: str, listen: str) -> None:
    """Pass an agent's requests to the model API at URL, so that `attach` can record them.

    Prints the address to give the agent as its base URL, and serves until it is stopped. It stores
    nothing, and goes on whether or not anything is attached.

    \b
      firsthand gateway https://api.anthropic.com --listen 8790
    """
    gateway = Standalone(Store.default().path, listen, upstream, _say)
    click.echo(gateway.url)
    gateway.serve()


def _say(words: str) -> None:
    click.echo(f"firsthand: {text.printable(words)}", err=True)
