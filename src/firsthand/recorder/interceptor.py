"""How a run's parts see, edit, hold and refuse what passes between the agent and its model."""

from __future__ import annotations

from typing import TYPE_CHECKING

from firsthand.model.events.model import Call, McpCall, Prompt, Rewritten

if TYPE_CHECKING:
    from firsthand.dialects import ModelRequest
    from firsthand.recorder.recording import Recording


class Interceptor:
    """`wiring` lists them in order. They run on the gateway's event loop, so nothing may block:
    append with `ledger.post`, and wait for anything else in a thread."""

    async def intercept(self, request: ModelRequest, prompt: Prompt) -> None:
        """Gets each request, retries and side requests included, once its Results and its Prompt
        are in the ledger. It goes to the model when all have returned, unless one raises
        PermissionError. The agent never learns of an edit, so that must be made again in every
        request that repeats the edited part."""

    def screen(self, call: Call | McpCall) -> str:
        """The name of the rule that refuses a call, if one does. The agent then never gets the
        model's call, since the reply is cut short of it; an MCP server never gets the agent's."""
        return ""


class EditedRequests:
    """The gateway records what the agent sent. This records what the model is to get."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._latest: str | None = None

    async def keep(self, request: ModelRequest, prompt: Prompt) -> None:
        import asyncio  # not at the top: a run without a model must not wait for it to load

        ledger, turn, exchange = self._recording.ledger, prompt.turn, prompt.exchange
        body = await asyncio.to_thread(ledger.blobs.put, request.body(), like=self._latest)
        self._latest = body
        ledger.post([Rewritten(turn=turn, exchange=exchange, target=request.target, body=body)])
