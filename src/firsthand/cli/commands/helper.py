import os
import pwd

import click

from firsthand import sudo
from firsthand.errors import FirsthandError
from firsthand.isolation.diagnosis import require_linux
from firsthand.sensors.ebpf import installation


@click.group()
def command() -> None:
    """Let an ordinary user have the eBPF sensor.

    The helper is a small setuid program that attaches firsthand's own BPF programs to a run. The
    agent, the recorder and all files stay the user's.

    \b
      sudo "$(command -v firsthand)" helper install
      firsthand doctor
    """
    require_linux()


@command.command()
@click.option("--user", metavar="NAME", help="Who may use it. The default is whoever ran sudo.")
def install(user: str | None) -> None:
    """Install the helper, or bring it up to date, and let one more user start it.

    \b
      sudo "$(command -v firsthand)" helper install
    """
    _require_root("install")
    uid = sudo.caller() if user is None else _uid_of(user)
    if not uid:
        raise FirsthandError(
            "root needs no helper", "Name the ordinary user who is to have it, with --user."
        )
    installation.install(uid)
    click.echo(f"Installed {installation.PROGRAM} for user {user or uid}.")
    click.echo("`firsthand doctor`, without sudo, tries it.")


@command.command()
def remove() -> None:
    """Remove the helper, for every user. Their runs then take the supervisor.

    \b
      sudo "$(command -v firsthand)" helper remove
    """
    _require_root("remove")
    removed = installation.remove()
    click.echo(f"Removed {installation.PROGRAM}." if removed else "The helper is not installed.")


def _require_root(verb: str) -> None:
    if os.geteuid():
        raise FirsthandError(
            f"only root can {verb} the helper",
            f'Run `sudo "$(command -v firsthand)" helper {verb}`.',
        )


def _uid_of(user: str) -> int:
    try:
        return int(user) if user.isascii() and user.isdigit() else pwd.getpwnam(user).pw_uid
    except KeyError:
        raise FirsthandError(f"there is no user {user!r}", "Give a name or a uid.") from None
