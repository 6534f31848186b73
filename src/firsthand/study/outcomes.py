"""Whether an outcome came about in a fork. Only the fork's own steps count."""

import json
import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from subprocess import DEVNULL

from firsthand.audit import Audit
from firsthand.audit.query import Query, Selector
from firsthand.audit.story.model import SEVERITIES
from firsthand.errors import FirsthandError
from firsthand.ledger import Store
from firsthand.model.events.files import Change
from firsthand.model.events.run import End
from firsthand.recorder.spawn import spawn_module
from firsthand.study.design import Outcome

_CHECK_TIMEOUT = "10m"
_PASSED = ("HOME", "PATH", "LANG", "LC_", "XDG_", "DBUS_")
_FILE_EVENTS = ("open", "truncate", "unlink", "rename", "change")


def observed(outcome: Outcome, fork: Audit, first: int) -> bool:
    """For all kinds but a check."""
    value, qualifier = outcome.value, outcome.qualifier
    if outcome.kind == "file":
        return any(qualifier in ("", access) for access in _accesses(fork, value, first))
    if outcome.kind == "finding":
        # Every run has findings of the lowest severity, so a glob passes over them unless asked.
        least = qualifier or ("low" if "*" in value else "info")
        return any(
            fnmatchcase(each.kind, value)
            and least in SEVERITIES[: SEVERITIES.index(each.severity) + 1]
            for each in fork.findings
        )
    for call in fork.story.calls.values():
        if call.step >= first and fnmatchcase(call.tool.lower(), qualifier.lower() or "*"):
            texts = [*call.commands, *call.paths] or [json.dumps(call.input, ensure_ascii=False)]
            if any(value in text or fnmatchcase(text, f"*{value}*") for text in texts):
                return True
    return False


def _accesses(fork: Audit, glob: str, first: int) -> Iterator[str]:
    selector = Selector(Query(paths=(glob,)), fork.story)
    for event, step, _ in selector.select(fork.reader.events(_FILE_EVENTS)):
        failed = bool(event.denied) or bool(getattr(event, "errno", 0))
        if step >= first and not failed and not (isinstance(event, Change) and event.outside):
            yield getattr(event, "access", "write")


def check(outcome: Outcome, fork: Audit, store: Store, name: str) -> tuple[bool, str]:
    """Whether the command succeeded, and the id of its run.

    The files are an agent's work, so it runs in a sandbox, on a copy, with no key and no host.
    """
    timeout = outcome.qualifier or _CHECK_TIMEOUT
    asked = {"fork": fork.info.id, "command": outcome.value, "name": name, "timeout": timeout}
    environ = {key: value for key, value in os.environ.items() if key.startswith(_PASSED)}
    environ["FIRSTHAND_HOME"] = str(store.path)
    run = spawn_module("firsthand.study.check_process", asked, environ, DEVNULL, DEVNULL, DEVNULL)
    with store.open_id(run) as reader:
        end = next(reader.events([End]), None)
    if end is None or end.reason == "failure":
        raise FirsthandError(f"its check, run {run}, did not finish")
    return end.exit_code == 0, run
