import click

from firsthand import text
from firsthand.cli import elsewhere
from firsthand.elsewhere.attaching import attach
from firsthand.ledger import Store


@click.command()
@click.option(
    "--pid",
    type=click.IntRange(1),
    metavar="PID",
    help="Record this process and all that it starts.",
)
@click.option(
    "--cgroup", metavar="PATH", help="Record every process in this cgroup, such as a container's."
)
@click.option(
    "--model-from",
    type=click.Choice(["gateway", "openssl", "transcript"]),
    help="Where to get model traffic. By default, the best source available.",
)
@elsewhere.options
def command(
    pid: int | None,
    cgroup: str | None,
    model_from: str | None,
    name: str,
    fail_on: str | None,
    signing_key: str,
) -> int:
    """Record an agent that is already running. Needs root.

    Prints the run's id, and records until the agent ends or you press Ctrl-C. The agent is never
    stopped or killed, whatever becomes of firsthand.

    \b
      firsthand attach --pid 4242
      firsthand attach --cgroup /system.slice/docker-ID.scope
    """
    if (pid is None) == (cgroup is None):
        raise click.UsageError("Give either --pid or --cgroup.")

    def begun(run: str, words: str) -> None:
        click.echo(run)
        click.echo(f"firsthand: attached. {text.printable(words)}", err=True)

    store = Store.default()
    run = attach(
        store, pid, cgroup, begun, model_from=model_from, name=name, signing_key=signing_key
    )
    return elsewhere.report(store, run, fail_on)
