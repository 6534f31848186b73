"""Names for the calls whose results a fork can change: 4.2 is the second call of step 4."""

from contextlib import suppress

from msgspec.structs import replace

from firsthand.audit import Audit
from firsthand.audit.story.model import Call
from firsthand.errors import FirsthandError
from firsthand.fork.request import Request
from firsthand.ledger import Reader, Store
from firsthand.model.events import model

_LISTED = 20


def earlier(audit: Audit, before: int, store: Store) -> dict[str, Call]:
    """The calls whose results lead up to a step, by their places. A fork's begin in its parent."""
    found: dict[str, Call] = {}
    with suppress(FirsthandError):  # a fork may have outlived its parent
        while before > 1:
            steps = [step for step in audit.story.steps if step.step < before]
            found = {
                f"{step.step}.{index}": call
                for step in steps
                for index, call in enumerate(step.calls, 1)
                if call.conversation == "main" and call.result is not None
            } | found
            if not audit.info.parent:
                break
            before = min([before, *(step.step for step in audit.story.steps)])
            audit = Audit(store.open_id(audit.info.parent))
    return found


def is_place(name: str) -> bool:
    return name.replace(".", "").isdigit()


def find(calls: dict[str, Call], name: str) -> str | None:
    """The id, from itself, a place, or a unique start or end of it."""
    ids = [call.id for call in calls.values()]
    if name in ids:
        return name
    if placed := calls.get(name) or calls.get(f"{name}.1"):
        return placed.id
    if is_place(name):
        return None  # a place that has no call, which may well be the end of some id
    alike = [id for id in ids if name and (id.startswith(name) or id.endswith(name))]
    return alike[0] if len(alike) == 1 else None


def missing(calls: dict[str, Call], name: str, run: str, step: int) -> FirsthandError:
    there = ", ".join(f"{place} ({call.id})" for place, call in list(calls.items())[-_LISTED:])
    return FirsthandError(
        f"run {run} has no result of a call {name!r} before step {step}",
        f"It has {there or 'none'}. Nothing was run.",
    )


def with_ids(request: Request, parent: Reader, store: Store) -> Request:
    """An id that is not found stays: its call may be from before the run, as with --continue."""
    names = {*request.set_results, *request.drop_results}
    if not names or names <= {call.id for call in parent.events([model.Call])}:
        return request
    calls = earlier(Audit(parent), request.step, store)
    ids = {name: find(calls, name) or name for name in names}
    for name in sorted(names):
        if is_place(name) and not find(calls, name):
            raise missing(calls, name, parent.start.run, request.step)
    return replace(
        request,
        set_results={ids[name]: words for name, words in request.set_results.items()},
        drop_results=[ids[name] for name in request.drop_results],
    )
