"""The conversation as the agent's own transcript tells it, for want of anything better."""

import re
import time
from pathlib import Path

from firsthand import text
from firsthand.agents.transcripts import Transcript
from firsthand.elsewhere.root import Root
from firsthand.elsewhere.source import Source
from firsthand.elsewhere.target import Target
from firsthand.errors import FirsthandError
from firsthand.gateway.http.copies import Copy
from firsthand.model.events import Event, kernel
from firsthand.model.events.model import Call, Prompt, Reply, Result

_MOST_FILES = 100


class FromTranscript(Source):
    """The transcript is whichever file of that kind the agent's own process writes."""

    lag_ns = 3_000_000_000
    hearsay = True

    def __init__(self, target: Target, root: Root) -> None:
        self.words = (
            f"No gateway carries the model traffic of {target.profile.title}, and its TLS can't be "
            "probed. What it leaves out of its transcript shows as acts that no call accounts for."
        )
        assert target.profile.transcript
        self._root, self._name = root, re.compile(target.profile.transcript.path)
        self._pid, self._process = target.pid_inside(target.agent), 0
        self._since_ns = time.time_ns()
        self._transcript: Transcript | None = None
        self._early: list[Event] = []
        held = sorted(filter(self._name.search, target.agent.open_files()))
        self._paths = dict.fromkeys(held, False)  # whether each has been taken up

    def see(self, event: Event) -> None:
        if not isinstance(event, kernel.Act) or event.pid != self._pid or event.errno:
            return
        self._process = event.process
        is_written = isinstance(event, kernel.Open) and event.access == "write"
        path = getattr(event, "path", "")
        if is_written and self._name.search(path) and len(self._paths) < _MOST_FILES:
            self._paths.setdefault(text.to_os(path), False)

    def read(self, last: bool) -> list[Event | Copy]:
        for path in [path for path, is_taken in self._paths.items() if not is_taken]:
            self._paths[path] = self._take(self._root.outside(path))
        if not self._transcript:
            return []
        events, self._early = self._early + self._transcript.read(last), []
        for event in events:
            if isinstance(event, Prompt | Call | Result | Reply):
                event.process = self._process
        if last:
            events += self._transcript.account(lambda path: text.from_os(self._root.inside(path)))
        return [*events]

    def _take(self, path: Path) -> bool:
        try:
            if self._transcript:
                self._transcript.go_on_in(path)
            else:
                self._transcript = Transcript(path, self._root.open, self._since_ns)
                self._early = self._transcript.read()  # it knows its sub-agents by what it reads
        except FirsthandError:
            return False  # it holds no conversation yet
        return True
