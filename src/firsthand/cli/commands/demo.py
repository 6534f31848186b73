import click

from firsthand.cli.commands import show
from firsthand.isolation.diagnosis import require_linux
from firsthand.ledger import Store

_BEFORE = """\
The agent here is a toy, its model is scripted, and the secret is made up.
The sandbox, the sensor and the gateway are the real ones.

What the agent says:
"""
_AFTER = """
The run is in your store. Try:
  firsthand why demo paste.example.net
  firsthand diff demo
  firsthand verify demo
  firsthand fork demo --step 3 --remove-file .env --name demo-fork
  firsthand compare demo demo-fork
Then your own: firsthand run -- claude"""


@click.command()
@click.pass_context
def command(context: click.Context) -> None:
    """Record a whole made-up run, offline and with no key, and show it.

    \b
      firsthand demo
    """
    require_linux()
    from firsthand.demo import record_demo

    click.echo(_BEFORE)
    run = record_demo(Store.default())
    click.echo("\nWhat the machine saw:\n")
    with show.command.make_context("show", [run], parent=context) as shown:
        show.command.invoke(shown)
    click.echo(_AFTER)
