"""The Model Context Protocol: JSON-RPC, a line each over stdio, or in bodies over HTTP."""

from contextlib import suppress
from typing import Any

from firsthand.dialects.base import Json, Malformed, string, text_of
from firsthand.dialects.wire import Lines, dumps, expecting, loads, storable
from firsthand.model.events.model import McpCall, McpResult

_SERVER_INFO = "io.modelcontextprotocol/serverInfo"


class Session:
    """One client with one server. What is not MCP is passed over: servers log to stdout too."""

    def __init__(self, server: str = "", process: int = 0) -> None:
        """`server` stands until the server has given its own name."""
        self.server, self._process = server, process
        self._tools: dict[str, str] = {}  # of the calls under way, by id
        self._stdin, self._stdout = Lines(), Lines()

    def stdin(self, data: bytes) -> list[McpCall]:
        """Takes any piece of what a stdio server reads."""
        return [call for line in _lines(self._stdin, data) for call in self.sent(line)]

    def stdout(self, data: bytes) -> list[McpResult]:
        """Takes any piece of what a stdio server writes. Without stdin, results name no tool."""
        return [result for line in _lines(self._stdout, data) for result in self.received(line)]

    def sent(self, message: bytes, exchange: int = 0) -> list[McpCall]:
        calls = []
        with suppress(Malformed), expecting("MCP"):
            for each in _batch(message):
                if each.get("method") == "tools/call":
                    id, tool = storable(str(each["id"])), storable(string(each["params"]["name"]))
                    self._tools[id] = tool
                    calls.append(
                        McpCall(
                            process=self._process,
                            exchange=exchange,
                            server=self.server,
                            id=id,
                            tool=tool,
                            arguments=storable(each["params"].get("arguments")),
                        )
                    )
        return calls

    def received(self, message: bytes, exchange: int = 0) -> list[McpResult]:
        results = []
        with suppress(Malformed), expecting("MCP"):
            for each in _batch(message):
                result, id = each.get("result") or {}, storable(str(each.get("id")))
                info = result.get("serverInfo") or (result.get("_meta") or {}).get(_SERVER_INFO)
                if info:
                    self.server = storable(string(info["name"]))
                if "method" not in each and (id in self._tools or "content" in result):
                    results.append(
                        McpResult(
                            process=self._process,
                            exchange=exchange,
                            server=self.server,
                            id=id,
                            tool=self._tools.pop(id, ""),
                            text=storable(_text(result, each.get("error"))),
                            is_error="error" in each or bool(result.get("isError")),
                        )
                    )
        return results


def _lines(lines: Lines, data: bytes) -> list[bytes]:
    try:
        return lines.feed(data)
    except Malformed:
        return []


def _batch(message: bytes) -> list[Json]:
    value = loads(message)
    return [each for each in (value if isinstance(value, list) else [value]) if "jsonrpc" in each]


def _text(result: Json, error: Any) -> str:
    if error:
        return string(error.get("message"))
    if not result.get("content") and "structuredContent" in result:
        return dumps(result["structuredContent"]).decode()
    parts = result.get("content") or []
    return text_of(
        [part["resource"] if "text" in part.get("resource", ()) else part for part in parts]
    )
