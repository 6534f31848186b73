"""What MCP servers answered, and to which call.

Over stdio only the server's half is seen, in its stdout: its name, its tools and its answers. An
answer names no tool, so it goes to a call of one of that server's tools that was then in progress.
"""

from collections import deque

import msgspec
from msgspec import structs

from firsthand.audit.story.calls import MAX_TRACKED, Pending
from firsthand.audit.story.model import Answer
from firsthand.audit.story.shared_processes import calls_tool
from firsthand.dialects.mcp import Session
from firsthand.dialects.wire import Lines
from firsthand.model.events.kernel import Output
from firsthand.model.events.model import McpResult
from firsthand.text import to_bytes


class _Error(msgspec.Struct):
    message: str


class _Failure(msgspec.Struct):
    id: int | str
    error: _Error


class Answers:
    def __init__(self, tools: dict[int, set[str]]) -> None:
        """`tools` are the names that each server has listed so far, by its process."""
        self._tools = tools
        self._servers: dict[int, tuple[Lines, Session]] = {}
        self._unclaimed: deque[tuple[int, Answer]] = deque(maxlen=MAX_TRACKED)

    def hear(self, event: Output) -> None:
        """Takes a piece of a server's stdout. The sensor's cap bounds a line."""
        if event.process not in self._servers:
            self._servers[event.process] = Lines(), Session(process=event.process)
        lines, session = self._servers[event.process]
        for line in lines.feed(to_bytes(event.data)):
            for result in session.received(line) or _failures(line, session, event.process):
                self._unclaimed.append((event.time_ns, answer_of(result, event.seq)))

    def claim(self, pending: Pending) -> list[Answer]:
        """The answers to a call whose result the model has just been told."""
        call = pending.call
        found = []
        for time_ns, answer in self._unclaimed:
            tools = [name for name in self._tools[answer.process] if calls_tool(pending, name)]
            if tools and time_ns >= call.proposed_ns:
                found.append((time_ns, answer, tools))
        # Code may call any number of tools. Any other call has one answer.
        told = [each for each in found if each[1].text and each[1].text in (call.result or "")]
        told.sort(key=lambda each: -len(each[1].text))
        is_code = call.kind == "code"
        claimed = []
        for time_ns, answer, tools in found if is_code else (told or found)[:1]:
            self._unclaimed.remove((time_ns, answer))
            tool = "" if is_code and len(tools) > 1 else max(tools, key=len)
            is_alone = is_code or told or len(found) == 1
            claimed.append(
                structs.replace(answer, tool=tool, certainty="likely" if is_alone else "guess")
            )
        return claimed


def answer_of(result: McpResult, seq: int) -> Answer:
    return Answer(
        server=result.server,
        tool=result.tool,
        text=result.text,
        is_error=result.is_error,
        transport="http" if result.exchange else "stdio",
        process=result.process,
        seq=seq,
        certainty="likely",
    )


def _failures(line: bytes, session: Session, process: int) -> list[McpResult]:
    """A JSON-RPC error, which a session passes over unless it has seen the request."""
    try:
        failure = msgspec.json.decode(line, type=_Failure)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return []
    id, words = str(failure.id), failure.error.message
    return [McpResult(process=process, server=session.server, id=id, text=words, is_error=True)]
