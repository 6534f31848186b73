import dataclasses
import json
import os
import textwrap

import click

from firsthand import text
from firsthand.cli.render.colour import paint
from firsthand.isolation import bubblewrap, diagnosis


@click.command()
@click.option("--json", "as_json", is_flag=True, help="One line of JSON for each check.")
@click.option("--apparmor", is_flag=True, help="Print only the AppArmor profile for bubblewrap.")
def command(as_json: bool, apparmor: bool) -> int:
    """Show what this machine can do, and the remedy for what it can't.

    Exits with 1 if a run with no flags would not work.

    \b
      firsthand doctor
    """
    diagnosis.require_linux()
    from firsthand.recorder.machine_checks import checks

    if apparmor:
        click.echo(_profile(), nl=False)
        return 0
    failed = False
    for check in checks():
        failed |= check.required and not check.ok
        if as_json:
            click.echo(json.dumps(dataclasses.asdict(check)))
            continue
        word, colour = (
            ("ok", "green") if check.ok else ("no", "red" if check.required else "yellow")
        )
        print(f"{paint(word, colour)}  {check.name:<20}{text.printable(check.detail)}", flush=True)
        if "AppArmor" in check.remedy:
            click.echo(textwrap.indent(f"{_APPLY}\n{_profile()}", " " * 4))
        elif check.remedy:
            click.echo(textwrap.indent(text.printable(check.remedy, keep="\n"), " " * 24))
    return int(failed)


_APPLY = """\
AppArmor restricts user namespaces here. To allow them to bubblewrap alone:
  firsthand doctor --apparmor | sudo tee /etc/apparmor.d/firsthand-bwrap
  sudo apparmor_parser -r /etc/apparmor.d/firsthand-bwrap
"""


def _profile() -> str:
    return diagnosis.apparmor_profile(os.path.realpath(bubblewrap.find(os.environ, os.getcwd())))
