import json
import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any

import click

from firsthand import text
from firsthand.cli import reading, trusted_signers
from firsthand.fleet.bucket import Bucket
from firsthand.ledger import Store, keys
from firsthand.progress import Progress

INCOMPLETE = 3
_MEASURED = 1000  # rows, by which the columns are lined up
_WIDEST = 80  # a longer cell is printed whole, and pushes the rest of its row aside


@click.command()
@click.argument("query")
@click.option("--remote", metavar="URL", help="Query the runs in this bucket instead.")
@trusted_signers.key_option
@trusted_signers.any_key_option
@reading.json_option
def command(
    query: str, remote: str | None, key_files: tuple[Path, ...], any_key: bool, as_json: bool
) -> int:
    """Query all runs with DuckDB's SQL.

    The tables are runs, events and findings. A QUERY of - is read from stdin. Exits with 3 if a
    run had to be left out of the answer.

    \b
      firsthand sql "SELECT DISTINCT run FROM events WHERE kind = 'open' AND path LIKE '%/.env'"
      firsthand sql "DESCRIBE events"
      firsthand sql --remote s3://evidence/agents --key team.pub "FROM findings"
    """
    from firsthand.fleet import local
    from firsthand.fleet.query import Query
    from firsthand.fleet.remote import Copies

    if remote is None and (key_files or any_key):
        raise click.UsageError("--key and --any-key are for --remote")
    store = Store.default()
    typed = keys.decode_text(sys.stdin.buffer.read()) if query == "-" else text.from_os(query)
    with tempfile.TemporaryDirectory() as scratch:
        asked = Query(typed, Path(scratch))
        with Progress("making tables" if remote is None else "fetching tables") as progress:
            if remote is None:
                files = local.files(store, asked.tables, Path(scratch), progress.count)
            else:
                copies = Copies(
                    Bucket(remote), store, trusted_signers.trust(store, key_files, any_key)
                )
                files = copies.files(asked.tables, progress.count)
        with Progress("asking"):
            names, rows = asked.run(files)
        if as_json:
            names = _distinct(names)
            reading.print_json(dict(zip(names, row, strict=True)) for row in rows)
        else:
            _print_table(names, rows)
    sys.stdout.flush()
    trusted_signers.tell_failures("left out of the answer", files.left_out)
    return INCOMPLETE if files.left_out else 0


def _distinct(names: list[str]) -> list[str]:
    """A join gives two columns one name."""
    taken: list[str] = []
    for name in names:
        spellings = chain([name], (f"{name}_{number}" for number in range(1, len(names) + 1)))
        taken.append(next(each for each in spellings if each not in taken))
    return taken


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        value = value.replace(tzinfo=None).isoformat(" ", "milliseconds")
    elif isinstance(value, list | dict | bool):
        value = json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else text.printable(str(value))


def _print_table(names: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    from rich.cells import cell_len

    lines = (list(map(_cell, row)) for row in chain([names], rows))
    first = list(islice(lines, _MEASURED))
    widths = [min(max(map(cell_len, column)), _WIDEST) for column in zip(*first, strict=True)]
    for line in chain(first, lines):
        cells = (c + " " * (width - cell_len(c)) for c, width in zip(line, widths, strict=True))
        sys.stdout.write("  ".join(cells).rstrip() + "\n")
