"""`firsthand allow`"""

import click

from firsthand.ledger import Store
from firsthand.model import hosts
from firsthand.recorder import control


@click.command("allow", epilog=f"Presets: {', '.join(hosts.PRESETS)}.")
@click.argument("run")
@click.argument("host", metavar="HOST|PRESET")
@click.option("--save", is_flag=True, help="Also allow it in this workspace's later runs.")
def command(run: str, host: str, save: bool) -> None:
    """Let a live run reach a host.

    HOST is written as for `firsthand run --allow-host`.

    \b
      firsthand allow last pypi
      firsthand allow last api.example.com:8443 --save
    """
    hosts.parse(host)
    store = Store.default()
    run = store.choose_id(run)
    reply = control.ask(store, run, "allow", {"host": host})
    for rule in reply["rules"]:
        click.echo(f"allowed {rule} in run {run}")
    if save:
        from firsthand.policy.user_files import save_host

        click.echo(f"saved in {save_host(host.strip(), reply['workspace'])}")
