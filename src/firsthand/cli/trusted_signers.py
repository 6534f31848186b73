"""What `pull` and `sql --remote` share: whose runs to accept, and telling of those left out."""

from pathlib import Path

import click

from firsthand.errors import FirsthandError
from firsthand.fleet.manifest import Trust
from firsthand.ledger import Store, keys
from firsthand.text import printable

_MOST_NAMED = 3  # runs, for one cause

key_option = click.option(
    "--key",
    "key_files",
    type=click.Path(path_type=Path),
    metavar="FILE",
    multiple=True,
    help="Trust these public keys instead of your own. Repeatable.",
)
any_key_option = click.option(
    "--any-key", is_flag=True, help="Trust whoever can write to the bucket."
)


def trust(store: Store, key_files: tuple[Path, ...], any_key: bool) -> Trust:
    if key_files and any_key:
        raise click.UsageError("give --key or --any-key, not both")
    trusted = [key for path in key_files for key in keys.read_public_keys(path)]
    if not key_files and store.key_path.exists():
        trusted = [store.signing_key().public]
    return Trust(trusted, any_key)


def tell_failures(what: str, failures: dict[str, FirsthandError]) -> None:
    """Runs that failed alike, as all of one signer do, are told of together."""
    alike: dict[tuple[str, str], list[str]] = {}
    for run, error in sorted(failures.items()):
        alike.setdefault((error.cause, error.remedy), []).append(run)
    for (cause, remedy), runs in alike.items():
        more = f" and {len(runs) - _MOST_NAMED:,} more" if len(runs) > _MOST_NAMED else ""
        named = ", ".join(runs[:_MOST_NAMED]) + more
        click.echo(printable(f"firsthand: {what}: {named}: {cause}"), err=True)
        for line in remedy.splitlines():
            click.echo(f"  {printable(line)}", err=True)
