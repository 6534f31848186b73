from collections.abc import Collection
from pathlib import Path

import click

from firsthand.cli import trusted_signers
from firsthand.errors import FirsthandError
from firsthand.fleet import manifest
from firsthand.fleet.bucket import Bucket, BucketError
from firsthand.ledger import Store
from firsthand.progress import Progress
from firsthand.quantities import count, format_size
from firsthand.text import printable


@click.command()
@click.argument("url")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--all", "every", is_flag=True, help="Fetch every run that is not in your store yet.")
@trusted_signers.key_option
@trusted_signers.any_key_option
def command(
    url: str, ids: tuple[str, ...], every: bool, key_files: tuple[Path, ...], any_key: bool
) -> int:
    """Fetch runs from an S3-compatible store, and verify them.

    A run is kept only if it is whole and signed by keys that you trust. Every reading command then
    takes its id. After a failure, run it again: nothing is fetched twice.

    \b
      firsthand pull s3://evidence/agents 3f9c --key team.pub
      firsthand pull s3://evidence/agents --all --key team.pub
    """
    from firsthand.fleet.pull import Puller

    if every == bool(ids):
        raise click.UsageError("give the ids of runs, or else --all")
    store, bucket = Store.default(), Bucket(url)
    puller = Puller(bucket, store, trusted_signers.trust(store, key_files, any_key))
    there = manifest.listed(bucket)
    wanted = list(there if every else dict.fromkeys(_find(id, there, bucket) for id in ids))
    failures: dict[str, FirsthandError] = {}
    here = 0
    try:
        for run in wanted:
            try:
                with Progress(f"pulling {run}") as progress:
                    puller.progress = progress.show
                    pulled = puller.pull(run)
            except BucketError:
                raise
            except FirsthandError as error:
                failures[run] = error
                continue
            if not pulled:
                here += 1
                continue
            fetched, size, report = pulled
            state = "Anyone could have signed it." if report.untrusted_keys else "Verified."
            words = f"pulled {run}: fetched {format_size(fetched)} of {format_size(size)}."
            click.echo(printable(f"{words} {state} {report.withheld.describe()}"))
    finally:
        trusted_signers.tell_failures("not pulled", failures)
    if here or not wanted:
        click.echo(f"{count(here, 'run')} here already" if here else f"{bucket.url} has no runs")
    return int(bool(failures))


def _find(start: str, runs: Collection[str], bucket: Bucket) -> str:
    found = [run for run in runs if start and run.startswith(start)]
    if len(found) == 1:
        return found[0]
    if found:
        raise FirsthandError(
            f"{start!r} starts the ids of {len(found)} runs",
            f"Type more of it: {', '.join(found[:5])}.",
        )
    raise FirsthandError(
        f"{bucket.url} has no run whose id starts with {start!r}",
        f"`firsthand sql --remote {bucket.url} 'FROM runs'` lists them.",
    )
