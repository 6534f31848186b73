"""A run as three Parquet tables. Columns may be added, and none is ever changed or dropped.

The types are those that Spark, Athena and Trino all read: nothing unsigned, no nanoseconds, and
JSON as plain text.
"""

import tempfile
import threading
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, get_args

import msgspec

from firsthand.audit.story.model import Story
from firsthand.errors import FirsthandError
from firsthand.export import Level
from firsthand.export.redacted_run import PLAIN, RedactedRun, finding_id
from firsthand.fleet import engine
from firsthand.ledger.bundle import Bundle
from firsthand.ledger.faults import Altered
from firsthand.model.events import Event
from firsthand.model.events.model import Call, Result

Row = dict[str, Any]

TEXT, NUMBER, TIME, FLAG = "VARCHAR", "BIGINT", "TIMESTAMP WITH TIME ZONE", "BOOLEAN"
TEXTS, NUMBERS = f"{TEXT}[]", f"{NUMBER}[]"
TABLES: dict[str, dict[str, str]] = {
    "runs": {
        "run": TEXT,
        "name": TEXT,
        "started": TIME,
        "ended": TIME,
        "status": TEXT,
        "exit_code": NUMBER,
        "agent": TEXT,
        "command": TEXTS,
        "workspace": TEXT,
        "user_name": TEXT,
        "host_name": TEXT,
        "parent": TEXT,
        "isolation": TEXT,
        "sensor": TEXT,
        "record": TEXT,
        "hearsay": FLAG,
        "steps": NUMBER,
        "input_tokens": NUMBER,
        "output_tokens": NUMBER,
        "events": NUMBER,
        "gaps": NUMBER,
        "withheld": TEXT,
        "key": TEXT,
        "root": TEXT,
    },
    "events": {
        "run": TEXT,
        "seq": NUMBER,
        "time": TIME,
        "kind": TEXT,
        "process": NUMBER,
        "pid": NUMBER,
        "step": NUMBER,
        "call": TEXT,
        "owner": TEXT,
        "denied": TEXT,
        "errno": NUMBER,
        "path": TEXT,
        "to_path": TEXT,
        "access": TEXT,
        "exe": TEXT,
        "sha256": TEXT,
        "script": TEXT,
        "script_sha256": TEXT,
        "argv": TEXTS,
        "host": TEXT,
        "port": NUMBER,
        "exit_code": NUMBER,
        "withheld": FLAG,
        "hearsay": FLAG,
        "fields": TEXT,
    },
    "findings": {
        "run": TEXT,
        "id": TEXT,
        "kind": TEXT,
        "severity": TEXT,
        "title": TEXT,
        "subject": TEXT,
        "step": NUMBER,
        "call": TEXT,
        "events": NUMBERS,
        "accepted": TEXT,
        "exemption": TEXT,
        "incident": NUMBER,
        "hearsay": FLAG,
    },
}
MAX_ROWS = 200_000_000
_ROW_GROUP = 122_880

_FROM_FIELD = {"time": "time_ns", "to_path": "to", "started": "started_ns", "ended": "ended_ns"}
# Of events. A field that has one of these names is another thing.
_DERIVED = ("run", "step", "call", "owner", "fields")
_encoder = msgspec.json.Encoder()


class Writer:
    def __init__(self) -> None:
        self._database = engine.connect(threads=1)  # so that one run always gives the same bytes

    def write(self, shown: RedactedRun, table: str, path: Path) -> None:
        columns = TABLES[table]
        read = columns | dict.fromkeys(_PLAIN_FIELDS if table == "events" else (), TEXT)
        fields = ", ".join(
            f"'{_FROM_FIELD.get(name, name)}': '{NUMBER if type == TIME else type}'"
            for name, type in read.items()
        )
        values = ", ".join(f'{_value(shown, table, name)} AS "{name}"' for name in columns)
        with tempfile.TemporaryDirectory() as folder:
            source, longest = Path(folder, "rows"), 1 << 20
            with source.open("wb") as file:
                for rows in _ROWS[table](shown):
                    longest = max(longest, file.write(rows))
            total = shown.story.events if table == "events" else source.read_bytes().count(b"\n")
            # Only a column with a dictionary gets a Bloom filter, by which a search for one path
            # passes over most files. By default, paths are too varied to be given one.
            distinct = 1 + min(total, _ROW_GROUP) * 3 // 4
            try:
                self._database.execute(
                    f"""COPY (SELECT {values} FROM read_json(
                        {engine.quoted(source)}, format = 'newline_delimited', records = true,
                        hive_partitioning = false, maximum_object_size = {longest},
                        columns = {{{fields}}}
                    )) TO {engine.quoted(path)}
                    (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, USE_TMP_FILE false,
                    ROW_GROUP_SIZE {_ROW_GROUP}, DICTIONARY_SIZE_LIMIT {distinct})"""
                )
            except engine.require().Error as error:
                words = engine.first_line(error)
                raise FirsthandError(f"its table {table} can't be written: {words}") from None


def check(path: Path, table: str, run: str) -> None:
    """Reads all of a file from elsewhere, so that a bad one costs its run and not every query."""
    source = f"read_parquet({engine.quoted(path)}, hive_partitioning = false)"
    with engine.connect(threads=1, memory_limit="2GB") as database:
        patience = threading.Timer(30 + path.stat().st_size / 200_000, database.interrupt)
        patience.start()
        try:
            types = {
                row[0]: row[1] for row in database.execute(f"DESCRIBE FROM {source}").fetchall()
            }
            if not TABLES[table].items() <= types.items():
                raise Altered(f"its table {table} lacks columns that it must have", "")
            [(rows,)] = database.execute(f"SELECT count(*) FROM {source}").fetchall()
            if rows > MAX_ROWS:
                raise FirsthandError(f"its table {table} is over the limit of {MAX_ROWS:,} rows")
            whole = f"SELECT bool_or(run IS DISTINCT FROM ?), max(hash(COLUMNS(*))) FROM {source}"
            if database.execute(whole, [run]).fetchall()[0][0]:
                raise Altered(f"its table {table} has rows of another run", "")
        except (engine.require().Error, UnicodeDecodeError) as error:
            words = engine.first_line(error)
            raise Altered(f"its table {table} can't be read: {words}", "") from None
        finally:
            patience.cancel()


def _value(shown: RedactedRun, table: str, name: str) -> str:
    field, type = f'"{_FROM_FIELD.get(name, name)}"', TABLES[table][name]
    if name == "run":
        return engine.quoted(shown.run)
    if name == "fields":  # a stored line has them as members of its own
        members = ", ".join(f"""'"{each}":' || "{each}\"""" for each in _PLAIN_FIELDS)
        return f"coalesce({field}, nullif('{{' || concat_ws(',', {members}) || '}}', '{{}}'))"
    if type == TIME:
        return f"make_timestamptz({field} // 1000)"
    if type == FLAG or name in ("seq", "errno"):  # an event leaves out what is at its default
        return f"coalesce({field}, 0::{type})"
    return f"nullif({field}, '')" if type == TEXT else field


def _runs(shown: RedactedRun) -> Iterator[bytes]:
    start, steps = shown.start, shown.story.all_steps()
    info = msgspec.structs.asdict(shown.info)
    numbers = ("started_ns", "ended_ns", "status", "exit_code", "hearsay")
    words = ("name", "agent", "command", "workspace", "parent", "isolation", "sensor", "record")
    row = {name: info.get(name) for name in numbers} | {
        name: getattr(start, name) for name in words
    }
    row |= {
        "user_name": start.where.get("user"),
        "host_name": start.where.get("host"),
        "steps": len(shown.story.steps),
        "input_tokens": sum(step.input_tokens for step in steps),
        "output_tokens": sum(step.output_tokens for step in steps),
        "key": str(shown.reader.key),
    }
    yield _encoder.encode_lines([row | shown.facts() | {"withheld": _withheld(shown)}])


def _withheld(shown: RedactedRun) -> str:
    """A bundle may lack more than is asked to be left out now."""
    before = shown.reader.predicate.withheld.level if isinstance(shown.reader, Bundle) else ""
    return str(next(each for each in reversed(get_args(Level)) if each in (before, shown.level)))


def _events(shown: RedactedRun) -> Iterator[bytes]:
    """A plain event's row is its stored line, with its step and owner added."""
    story = shown.story
    for events, lines in shown.batches_with_lines():
        endings = _shared_endings(story, events)
        yield b"".join(
            [
                line[:-1] + (endings.get(event.process) or _ending(story, event))
                if line
                else _row(story, event)
                for event, line in zip(events, lines, strict=True)
            ]
        )


def _shared_endings(story: Story, events: list[Event]) -> dict[int, bytes]:
    """For each process whose plain events among these all have one step and one owner."""
    if story.has_model:
        times = [event.time_ns for event in events] or [0]
        if story.step_at(min(times)) != story.step_at(max(times)):
            return {}
    plain = {event.process: event for event in events if type(event) in PLAIN}
    return {id: _ending(story, each) for id, each in plain.items() if id and id not in story.shifts}


def _ending(story: Story, event: Event) -> bytes:
    return b",%s\n" % _encoder.encode(_placed(story, event))[1:]


def _placed(story: Story, event: Event) -> Row:
    row: Row = {"step": story.step_of(event)}
    if owner := story.owner(event):
        row["owner"], row["call"] = owner.kind, owner.call
    if type(event) is Call or type(event) is Result:
        row["call"] = event.id
    return row


def _row(story: Story, event: Event) -> bytes:
    row = msgspec.to_builtins(event)
    if rest := {name: row.pop(name) for name in _others(type(event)) if name in row}:
        row["fields"] = _encoder.encode(rest).decode()
    return _encoder.encode(row | _placed(story, event)) + b"\n"


@cache
def _others(kind: type[Event]) -> tuple[str, ...]:
    """The fields of a kind that have no column."""
    taken = {_FROM_FIELD.get(name, name) for name in TABLES["events"] if name not in _DERIVED}
    return tuple(name for name in kind.__struct_fields__ if name not in taken)


# All are numbers or flags, so their text is their JSON.
_PLAIN_FIELDS = tuple(dict.fromkeys(name for kind in PLAIN for name in _others(kind)))


def _findings(shown: RedactedRun) -> Iterator[bytes]:
    yield _encoder.encode_lines(
        [
            msgspec.structs.asdict(finding) | {"id": finding_id(shown.run, finding)}
            for finding in shown.findings
        ]
    )


# Each gives JSON lines.
_ROWS: dict[str, Callable[[RedactedRun], Iterator[bytes]]] = {
    "runs": _runs,
    "events": _events,
    "findings": _findings,
}
