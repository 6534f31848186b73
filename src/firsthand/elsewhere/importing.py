"""Makes a run from an agent's transcript, and the commits that it is to be set against."""

import os
import posixpath
import re
import time
from collections.abc import Iterator
from pathlib import Path

from firsthand import __version__, agents, text
from firsthand.agents.transcripts import Transcript
from firsthand.elsewhere import commits
from firsthand.elsewhere.secrets import Secrets
from firsthand.errors import FirsthandError
from firsthand.ledger import Store
from firsthand.model.events import Event
from firsthand.model.events.hearsay import Committed, Range
from firsthand.model.events.model import Call
from firsthand.model.events.run import End, Start
from firsthand.model.options import check_name

_HOME = r"/root(?=/|$)|/(?:home|Users)/[^/]+"


def import_run(
    store: Store, path: Path, range: str | None = None, name: str = "", signing_key: str = ""
) -> str:
    """Returns the new run's id. With a `range`, the current folder must be in the repository."""
    check_name(name)
    transcript = Transcript(path.absolute())
    profile = agents.named(transcript.agent)
    told = list(Secrets(profile).among(transcript.read(last=True)))
    if not told:
        raise FirsthandError(
            f"{path} holds no reply of the model's", "There is nothing to import yet."
        )
    now, times = time.time_ns(), [event.time_ns for event in told if event.time_ns]
    workspace = posixpath.normpath(transcript.workspace or "/")
    home = re.match(_HOME, workspace)
    start = Start(
        time_ns=min(times, default=now),
        run=store.new_id(),
        name=text.from_os(name),
        version=__version__,
        command=[profile.programs[0]],
        agent=profile.name,
        workspace=workspace,
        home=home[0] if home else "/home/user",
        isolation="unknown",
        sensor="transcript",
        imported_ns=now,
        hearsay=True,
    )
    compared = [] if range is None else list(_commits(range, start, told))
    events = [start, *told, *transcript.account(), *compared, End(exit_code=0, reason="imported")]
    for event in events:
        event.time_ns = event.time_ns or max(times, default=now)
        event.hearsay = True
    ledger = store.create(start.run, signing_key, ran_elsewhere=True)
    try:
        ledger.extend(events)
        ledger.seal()
        if ledger.failure:
            raise ledger.failure
    except BaseException:
        ledger.close()
        store.remove(start.run)
        raise
    ledger.close()
    return start.run


def _commits(range: str, start: Start, told: list[Event]) -> Iterator[Event]:
    if not start.workspace.startswith("/") or start.workspace == "/":
        raise FirsthandError(
            f"the transcript's folder is {start.workspace!r}, so its paths can't be matched",
            "Leave --range out. Transcripts from Windows can be imported only without it.",
        )
    here = Path.cwd()
    with commits.repository(here) as repository:
        # If the agent ran in another clone, the current folder stands for the one that it ran in.
        there = Path(os.path.realpath(text.to_os(start.workspace.replace("\0", ""))))
        is_same_clone = there.is_relative_to(repository.top) and not any(
            (each / ".git").exists()
            for each in (there, *there.parents)
            if each not in (repository.top, *repository.top.parents)
        )
        depth = len((there if is_same_clone else here).relative_to(repository.top).parts)
        top = posixpath.normpath(start.workspace + "/.." * depth)
        listed = repository.commits(range)
        files = repository.files(listed)
        inside = [posixpath.relpath(path, top) for path in _edited(start, told)]
        ignored = repository.ignored(path for path in inside if path.partition("/")[0] != "..")
    yield Range(
        range=text.from_os(range),
        top=top,
        commits=len(listed),
        ignored=[posixpath.join(top, path) for path in ignored],
    )
    for commit, path, change, added in files:
        yield Committed(commit=commit, path=posixpath.join(top, path), change=change, added=added)


def _edited(start: Start, told: list[Event]) -> list[str]:
    profile = agents.named(start.agent)
    intents = (profile.intent(each.tool, each.input) for each in told if isinstance(each, Call))
    paths = {
        posixpath.join(start.workspace, intent.cwd, path)
        for intent in intents
        for path in intent.paths
        if intent.kind in ("edit", "script")
    }
    return sorted(paths)
