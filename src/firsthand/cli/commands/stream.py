"""`firsthand stream`"""

import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import get_args

import click
import msgspec

from firsthand import text
from firsthand.cli import reading
from firsthand.errors import FirsthandError
from firsthand.export import Level
from firsthand.export.stream import records
from firsthand.export.stream.cursor import Cursor
from firsthand.export.stream.following import Feed, Follower
from firsthand.ledger import Reader, Store, disk

_FILE = click.Path(path_type=Path)


@click.command()
@click.argument("ref", metavar="[RUN]", default="")
@click.option(
    "--cursor",
    type=_FILE,
    metavar="FILE",
    help="Save the position in this file, and continue from it.",
)
@click.option("--listen", metavar="[HOST:]PORT", help="Serve the records over WebSocket instead.")
@click.option("--certificate", type=_FILE, metavar="FILE", help="For --listen: key and chain, PEM.")
@click.option("--webhook", metavar="URL", help="Post findings here instead.")
@click.option(
    "--withhold",
    type=click.Choice(get_args(Level)),
    default="secrets",
    help="As for `export`; secrets by default.",
)
def command(
    ref: str,
    cursor: Path | None,
    listen: str | None,
    certificate: Path | None,
    webhook: str | None,
    withhold: Level,
) -> None:
    """Print events and signed checkpoints as JSON Lines, as they are recorded.

    With a RUN it ends when that run does. With none it follows every run, past and future, until
    it is stopped. No run waits for it.

    \b
      firsthand stream last
      firsthand stream --cursor at.json >> runs.jsonl
    """
    store = Store.default()
    if listen is not None:
        if ref or cursor or webhook is not None:
            raise click.UsageError("--listen takes no RUN, --cursor or --webhook.")
        _serve(store, withhold, listen, certificate)
        return
    if certificate:
        raise click.UsageError("--certificate goes with --listen.")
    feed: Callable[[Reader], Feed]
    if webhook is None:
        at = Cursor(cursor)
        _end_torn_line()
        feed = partial(records.Records, level=withhold, cursor=at, send=_print)
    else:
        at, feed = _findings(store, withhold, webhook, cursor)

    def unreadable(run: str, problem: str) -> None:
        _say(f"run {run} can't be read: {problem}")
        if webhook is None:
            _print([records.unreadable(run, problem)])

    if ref:
        with store.open(ref) as reader:
            Follower(at, feed).one(reader)
    else:
        _say(f"following every run in {store.path}")
        Follower(at, feed).every(store, unreadable)


def _serve(store: Store, level: Level, address: str, certificate: Path | None) -> None:
    from firsthand.export.stream.server import Server

    server = Server(store.path, level, address, certificate)
    _say(f"listening on {server.url}")
    _say(f"the bearer token is in {server.token_path}")
    server.serve()


def _findings(
    store: Store, level: Level, url: str, cursor: Path | None
) -> tuple[Cursor, Callable[[Reader], Feed]]:
    from firsthand.export.redacted_run import digest
    from firsthand.export.stream.webhook import SECRET, Findings, Webhook

    if level == "nothing":
        raise FirsthandError("findings are always redacted for a webhook", "Leave --withhold out.")
    webhook = Webhook(url, os.environ.get(SECRET, ""), _say)
    at = Cursor(cursor or disk.make_folder(store.path / "cursors") / digest(url)[:32])
    return at, partial(Findings, level=level, cursor=at, webhook=webhook)


def _print(lines: list[bytes]) -> None:
    if sys.stdout.isatty():
        reading.print_json(map(msgspec.json.decode, lines), flush=True)
        return
    sys.stdout.buffer.write(b"".join([line + b"\n" for line in lines]))
    sys.stdout.buffer.flush()
    if stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
        os.fsync(sys.stdout.fileno())  # before the cursor says that they are there


def _end_torn_line() -> None:
    """A stream killed in mid-write leaves half a line, which must not spoil the next."""
    with suppress(OSError):
        status = os.fstat(sys.stdout.fileno())
        if stat.S_ISREG(status.st_mode) and status.st_size:
            with open(f"/proc/self/fd/{sys.stdout.fileno()}", "rb") as file:
                file.seek(-1, os.SEEK_END)
                sys.stdout.buffer.write(b"" if file.read(1) == b"\n" else b"\n")


def _say(words: str) -> None:
    click.echo(text.printable(words), err=True)
