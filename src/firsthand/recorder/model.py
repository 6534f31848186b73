"""The part that reads the conversation with the model as it passes the gateway, and cuts steps.

The ledger's order is true: what a tool did comes before its Result, and a Call comes before the
agent has the bytes that complete it. Traffic that is not understood passes unchanged.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from firsthand import regex
from firsthand.dialects import Dialect, Malformed, Memo, ModelRequest, Tracker, Turn, dialect_of
from firsthand.dialects.mcp import Session
from firsthand.dialects.wire import Body
from firsthand.model.events import Event
from firsthand.model.events.model import Call, McpCall, Prompt, Rewritten, Unparsed
from firsthand.recorder.recording import Part, Recording

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

    from firsthand.gateway.http.tap import Exchange, Listener

# Called on the gateway's loop for each request, retries and side requests included, once its
# Results and its Prompt are in the ledger. The agent never learns of an edit, so it must be made
# again in every request that repeats the edited part.
Rewriter = Callable[[ModelRequest, Prompt], None]

_OTHER_MODEL_APIS = regex.lazy(
    r"/(completions?|api/(chat|generate)|interactions|converse(-stream)?"
    r"|invoke(-with-response-stream)?)$|:(streamRaw|raw)Predict$"
)
_MAX_MCP_SESSIONS = 1024


class Model(Part):
    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        profile = recording.profile
        self.rewriters: list[Rewriter] = []
        # Awaited after the rewriters. The request goes to the model when all have returned.
        self.holds: list[Callable[[ModelRequest, Prompt], Awaitable[None]]] = []
        # A guard returns the name of the rule that refuses a call. The agent then never gets the
        # model's call, since the reply is cut short of it; an MCP server never gets the agent's.
        self.call_guards: list[Callable[[Call], str | None]] = []
        self.mcp_guards: list[Callable[[str, str], str | None]] = []  # of the server and the tool
        self._tracker = Tracker(
            lambda tool, input: profile.intent(tool, input).kind == "agent", profile.needs_tools
        )
        self._memo = Memo()
        self._mcp: dict[tuple[int, str, int, str], Session] = {}
        self._steps: ThreadPoolExecutor | None = None
        self._opening: Future[None] | None = None
        self._unparsed = 0
        self._kept: str | None = None

    def count_from(self, step: int) -> None:
        self._tracker.first_step = step

    def listen(self, exchange: Exchange) -> Listener | None:
        headers = dict(exchange.headers)
        is_socket = headers.get("upgrade", "").lower() == "websocket"
        dialect = dialect_of(exchange.target)
        if dialect and (exchange.method == "POST" or is_socket):
            return _Conversing(self, exchange, dialect, is_socket)
        path = exchange.target.partition("?")[0]
        if exchange.model and exchange.method == "POST" and _OTHER_MODEL_APIS.search(path):
            self.give_up(exchange, "firsthand doesn't speak this model API")
        elif "text/event-stream" in headers.get("accept", "") or self._has_mcp(exchange):
            return _Mcp(self, exchange)
        return None

    def await_steps(self) -> None:
        """Once the workload is dead."""
        if self._opening:
            self._opening.result()

    def finish(self) -> None:
        if self._steps:
            self._steps.shutdown()
        if self._is_blind():
            self.recording.note("model", self._blindness())

    def summary(self) -> list[str]:
        if self._unparsed:
            were = "request was" if self._unparsed == 1 else "requests were"
            return [f"{self._unparsed} model {were} not understood, and stored raw"]
        return [self._blindness()] if self._is_blind() else []

    def close(self) -> None:
        if self._steps:
            self._steps.shutdown(wait=False, cancel_futures=True)

    async def ask(
        self, exchange: Exchange, dialect: Dialect, body: bytes
    ) -> tuple[Turn, ModelRequest]:
        """Records a request, opens its step if it has a new one, and has it rewritten."""
        # Not at the top: a run without a model must not wait for these to load.
        import asyncio
        from concurrent.futures import ThreadPoolExecutor

        recording, tracker = self.recording, self._tracker
        request = ModelRequest(dialect, exchange.target, body, dict(exchange.headers), self._memo)
        await asyncio.to_thread(recording.sensor.sync)
        step = tracker.step
        turn, events = tracker.ask(
            request, exchange.id, exchange.process, recording.profile.hint(request)
        )
        self.record(events)
        if tracker.step != step:
            self._steps = self._steps or ThreadPoolExecutor(1, "firsthand-step")
            self._opening = self._steps.submit(self._open_step, tracker.step)
        for rewriter in self.rewriters:
            rewriter(request, turn.prompt)
        for hold in self.holds:
            await hold(request, turn.prompt)
        if request.changed:
            await self.keep(request, turn.prompt)
        return turn, request

    async def keep(self, request: ModelRequest, prompt: Prompt) -> None:
        """The gateway records what the agent sent. This records what the model is to get."""
        import asyncio

        put = self.recording.ledger.blobs.put
        self._kept = body = await asyncio.to_thread(put, request.body(), like=self._kept)
        turn, exchange = prompt.turn, prompt.exchange
        self.record([Rewritten(turn=turn, exchange=exchange, target=request.target, body=body)])

    async def step_is_open(self) -> None:
        import asyncio

        if self._opening and not self._opening.done():
            # Shielded: an agent that hangs up must not cancel the snapshot.
            await asyncio.shield(asyncio.wrap_future(self._opening))

    def record(self, events: list[Event]) -> None:
        if events:
            self.recording.ledger.extend(events)

    def admit(self, events: list[Event]) -> None:
        """Records events, and raises PermissionError if a guard refuses a call among them."""
        calls = [event for event in events if isinstance(event, Call | McpCall)]
        for call in calls:
            if isinstance(call, Call):
                rules = [guard(call) for guard in self.call_guards]
            else:
                rules = [guard(call.server, call.tool) for guard in self.mcp_guards]
            call.denied = next(filter(None, rules), "")
        self.record(events)
        for call in calls:
            if call.denied:
                raise PermissionError(f"the tool {call.tool} is refused by rule {call.denied}")

    def give_up(self, exchange: Exchange, reason: str) -> None:
        self._unparsed += 1
        self.record([Unparsed(process=exchange.process, exchange=exchange.id, reason=reason)])

    def mcp_session(
        self, exchange: Exchange, target: str, session: Session | None = None
    ) -> Session:
        key = exchange.process, exchange.host, exchange.port, target
        if session or key not in self._mcp:
            if len(self._mcp) >= _MAX_MCP_SESSIONS:
                del self._mcp[next(iter(self._mcp))]
            self._mcp[key] = session or Session(exchange.host, exchange.process)
        return self._mcp[key]

    def _has_mcp(self, exchange: Exchange) -> bool:
        return (exchange.process, exchange.host, exchange.port, exchange.target) in self._mcp

    def _open_step(self, number: int) -> None:
        try:
            self.recording.open_step(number)
        except Exception as error:
            self.recording.stop("failure", f"step {number} could not be recorded: {error}")

    def _is_blind(self) -> bool:
        return bool(self.recording.profile.name) and not self._tracker.turns and not self._unparsed

    def _blindness(self) -> str:
        return f"no model traffic of {self.recording.profile.title} was seen, so no call is known"


class _Conversing:
    """One HTTP request to a model, or one WebSocket, on which replies come in the order asked."""

    def __init__(self, model: Model, exchange: Exchange, dialect: Dialect, is_socket: bool) -> None:
        self.target = exchange.target  # a rewriter may change it: Gemini has the model there
        self._model, self._exchange, self._dialect = model, exchange, dialect
        self._is_socket = is_socket
        self._turns: deque[Turn] = deque()

    async def request(self, body: bytes) -> bytes:
        if self._is_socket and b'"response.create"' not in body:
            return body
        try:
            turn, request = await self._model.ask(self._exchange, self._dialect, body)
        except Malformed as error:
            # Any site may have a path that ends as a model's does.
            if self._exchange.model:
                self._model.give_up(self._exchange, str(error))
            return body
        self._turns.append(turn)
        self.target = request.target
        return request.body()

    def status(self, status: int, headers: list[tuple[str, str]]) -> None:
        if self._turns and not self._is_socket:
            self._turns[0].status = status

    async def response(self, data: bytes) -> None:
        await self._model.step_is_open()
        if not self._turns:
            return
        turn = self._turns[0]
        try:
            self._model.admit(turn.message(data) if self._is_socket else turn.data(data))
        except Malformed as error:
            self._model.record(turn.abandon(str(error)))
            self._model.give_up(self._exchange, str(error))
        if turn.over:
            self._turns.popleft()

    def end(self, error: str) -> None:
        while self._turns:
            self._model.record(self._turns.popleft().end(error))


class _Mcp:
    """An exchange that may be MCP: it is, if JSON-RPC passes."""

    def __init__(self, model: Model, exchange: Exchange) -> None:
        self.target = exchange.target
        self._model, self._exchange = model, exchange
        self._session = model.mcp_session(exchange, exchange.target)
        self._body: Body | None = Body()
        self._is_first = True

    async def request(self, body: bytes) -> bytes:
        self._model.admit([*self._session.sent(body, self._exchange.id)])
        return body

    def status(self, status: int, headers: list[tuple[str, str]]) -> None:
        kind = dict(headers).get("content-type", "")
        if "json" not in kind and "text/event-stream" not in kind:
            self._body = None

    async def response(self, data: bytes) -> None:
        try:
            messages = self._body.feed(data) if self._body else []
        except Malformed:
            self._body, messages = None, []
        for message in messages:
            if self._is_first and self._exchange.method == "GET" and message[:1] not in b"{[":
                self._expect_posts(message)
            self._is_first = False
            self._model.record([*self._session.received(message, self._exchange.id)])

    def end(self, error: str) -> None:
        pass

    def _expect_posts(self, address: bytes) -> None:
        """The older transport answers on one stream, whose first event says where to post."""
        try:
            url = urljoin(f"http://host{self.target}", address[:2048].decode(errors="replace"))
        except ValueError:
            return
        self._model.mcp_session(self._exchange, "/" + url.split("/", 3)[-1], self._session)
