"""What the reading commands share: their arguments, and JSON Lines."""

import json
import re
import sys
from collections.abc import Iterable
from functools import cached_property

import click
import msgspec

from firsthand.audit import Audit
from firsthand.audit.story.model import Call, Finding, Step, Story
from firsthand.errors import FirsthandError
from firsthand.ledger import Store
from firsthand.progress import Progress
from firsthand.quantities import count

run_argument = click.argument("ref", metavar="[RUN]", default="last")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")

_NOT_ASCII = re.compile("[^\x00-\x7e]+")


class _Awaited(Audit):
    """A bundle, a live run, or one from before an upgrade has no audit in the cache."""

    @cached_property
    def story(self) -> Story:
        with Progress("reading the run"):
            return super().story

    @cached_property
    def findings(self) -> list[Finding]:
        with Progress("looking for findings"):
            return super().findings


def open_audit(ref: str) -> Audit:
    return _Awaited(Store.default().open(ref))


def print_json(rows: Iterable[object], flush: bool = False) -> None:
    """In ASCII, so that no line can steer a terminal or trip on its encoding."""
    encoder = msgspec.json.Encoder()
    for row in rows:
        line = encoder.encode(row).decode()
        if not line.isascii() or "\x7f" in line:
            line = _NOT_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], line)
        sys.stdout.write(line + "\n")
        if flush:
            sys.stdout.flush()


def find_step(story: Story, number: int) -> Step:
    for step in story.all_steps():
        if step.step == number:
            return step
    raise FirsthandError(
        f"the run has no step {number}",
        f"It has {count(len(story.steps), 'step')}; `firsthand steps` lists them.",
    )


def find_call(story: Story, name: str) -> Call:
    """By its id, a unique start or end of that, or its place as `show` prints it: 4.2 or 4."""
    if name in story.calls:
        return story.calls[name]
    found = [call for call in story.calls.values() if place(story, call) in (name, f"{name}.1")]
    if not found and name:
        found = [
            call for id, call in story.calls.items() if id.startswith(name) or id.endswith(name)
        ]
    if len(found) == 1:
        return found[0]
    cause = f"{count(len(found), 'call')} match {name!r}" if found else f"no call matches {name!r}"
    raise FirsthandError(cause, "`firsthand steps` lists the calls, each with its place and id.")


def place(story: Story, call: Call) -> str:
    ids = [each.id for each in find_step(story, call.step).calls]
    return f"{call.step}.{ids.index(call.id) + 1}"
