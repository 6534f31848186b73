from typing import get_args

import click

from firsthand import export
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
@click.argument("runs", metavar="[RUN]...", nargs=-1)
@click.option(
    "--all", "every", is_flag=True, help="Send every sealed run that is not in the bucket yet."
)
@click.option(
    "--withhold",
    type=click.Choice(get_args(export.Level)),
    default="secrets",
    help="As for `export`. The default is secrets.",
)
@click.option("--signing-key", metavar="FILE", default="", help="Sign with this key.")
def command(
    url: str, runs: tuple[str, ...], every: bool, withhold: export.Level, signing_key: str
) -> int:
    """Send sealed runs to an S3-compatible store.

    Each goes as a bundle and as Parquet tables. Content that is there already is not sent, so
    after a failure, run it again. Keys and AWS_ENDPOINT_URL are found as by the AWS CLI.

    \b
      firsthand push s3://evidence/agents last
      firsthand push s3://evidence/agents --all --withhold contents
    """
    from firsthand.fleet.push import Pusher

    if every and runs:
        raise click.UsageError("name runs or give --all, not both")
    store, bucket = Store.default(), Bucket(url)
    pusher = Pusher(bucket, export.Request(store, withhold, signing_key))
    failures: dict[str, FirsthandError] = {}
    try:
        for ref in _new(store, bucket) if every else dict.fromkeys(runs or ["last"]):
            try:
                with store.choose(ref) as reader, Progress(f"pushing {printable(ref)}") as progress:
                    pusher.progress = progress.show
                    run, (sent, size, notes) = reader.start.run, pusher.push(reader)
            except BucketError:
                raise
            except FirsthandError as error:
                failures[ref] = error
                continue
            words = f"pushed {run}: sent {format_size(sent)} of {format_size(size)}."
            click.echo(printable(" ".join([words, *notes])))
    finally:
        trusted_signers.tell_failures("not pushed", failures)
    return int(bool(failures))


def _new(store: Store, bucket: Bucket) -> list[str]:
    there = manifest.listed(bucket)
    # What `restore` and `apply` saved has no sensor, and is the user's own files.
    recorded = [run for run in store.runs() if run.sensor or run.problem]
    absent = [run for run in recorded if run.id not in there]
    new = [run.id for run in absent if run.status == "done" or run.problem]
    left = {"there already": len(recorded) - len(absent), "not sealed": len(absent) - len(new)}
    said = [f"{number:,} {words}" for words, number in left.items() if number]
    click.echo(", ".join([f"{count(len(new), 'run')} to push", *said]))
    return new
