"""Anthropic Messages."""

from collections.abc import Callable

from firsthand.dialects.base import (
    Answer,
    Dialect,
    Head,
    Json,
    Piece,
    count,
    edited,
    speaker,
    string,
    text_of,
)
from firsthand.dialects.wire import arguments

_STOPS = {
    "tool_use": "calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}


class Messages(Dialect):
    name = "anthropic"
    history = "messages"
    paths = ("/v1/messages",)

    def head(self, body: Json, path: str) -> Head:
        # A tool without a schema may be one that the server runs, such as its web search.
        tools = [
            tool["name"]
            for tool in body.get("tools") or ()
            if not tool.get("type", "").startswith("web_") and "name" in tool
        ]
        return Head(
            model=string(body.get("model")),
            system=text_of(body.get("system")),
            tools=tuple(tools),
            stream=bool(body.get("stream")),
            structured=bool((body.get("output_config") or {}).get("format")),
            previous=string((body.get("thread") or {}).get("previous_message_id")),
            purpose="probe" if body.get("max_tokens") in (0, 1) else "",
        )

    def pieces(self, message: Json) -> list[Piece]:
        role, content = speaker(message["role"]), message["content"]
        if isinstance(content, str):
            return [Piece(role, content)]
        pieces = []
        for block in content:
            match block["type"]:
                case "tool_use":
                    pieces.append(_call(block))
                case "tool_result":
                    text, id = text_of(block.get("content")), string(block["tool_use_id"])
                    pieces.append(Piece("result", text, id, is_error=bool(block.get("is_error"))))
                case "text" | "image" | "document":
                    pieces.append(Piece(role, text_of([block])))
        return pieces

    def answer(self) -> Answer:
        return _Answer()

    def edit_result(self, message: Json, nth: int, text: str, append: bool) -> None:
        block = [block for block in message["content"] if block["type"] == "tool_result"][nth]
        block["content"] = edited(block.get("content"), text, append, _text_block)
        if not block["content"]:
            block.pop("is_error", None)  # the API refuses an error without content

    def kept_tools(self, tools: list[Json], keep: Callable[[str], bool]) -> list[Json]:
        return [tool for tool in tools if keep(tool.get("name", ""))]

    def set_system(self, body: Json, text: str) -> None:
        body["system"] = text


class _Answer(Answer):
    def __init__(self) -> None:
        super().__init__()
        self._open: dict[int, tuple[Json, list[str]]] = {}
        self._usage: Json = {}

    def feed(self, event: Json) -> None:
        match event["type"]:
            case "message" | "message_start":
                message = event.get("message", event)
                self.id = string(message.get("id"))
                for block in message.get("content") or ():
                    self._begin(block)
                    self._close(block, [])
                self._progress(message, message.get("usage"))
                self.done = message is event
            case "content_block_start":
                self._open[event["index"]] = (event["content_block"], [])
                self._begin(event["content_block"])
            case "content_block_delta":
                delta = event["delta"]
                match delta["type"]:
                    case "text_delta":
                        self.text.append(string(delta["text"]))
                    case "thinking_delta":
                        self.thinking.append(string(delta["thinking"]))
                    case "input_json_delta":
                        self._open[event["index"]][1].append(delta["partial_json"])
            case "content_block_stop":
                self._close(*self._open.pop(event["index"]))
            case "message_delta":
                self._progress(event["delta"], event.get("usage"))
            case "message_stop":
                self.done = True
            case "error":
                self.fail(event["error"])

    def _begin(self, block: Json) -> None:
        if block["type"] == "text":
            self.new_paragraph()
            self.text.append(string(block.get("text")))
        elif block["type"] == "thinking":
            self.thinking.append(string(block.get("thinking")))

    def _close(self, block: Json, fragments: list[str]) -> None:
        if block["type"] == "tool_use":
            source = "".join(fragments)
            self.calls.append(_call(block | {"input": arguments(source)} if source else block))

    def _progress(self, message: Json, usage: Json | None) -> None:
        if message.get("stop_reason"):
            self.stop = _STOPS.get(message["stop_reason"], "end")
        self._usage |= {key: value for key, value in (usage or {}).items() if value is not None}
        tokens = {key: count(value) for key, value in self._usage.items()}
        self.cached_tokens = tokens.get("cache_read_input_tokens", 0)
        fresh = tokens.get("input_tokens", 0) + tokens.get("cache_creation_input_tokens", 0)
        self.input_tokens = fresh + self.cached_tokens
        self.output_tokens = tokens.get("output_tokens", 0)


def _call(block: Json) -> Piece:
    return Piece(
        "call", id=string(block["id"]), tool=string(block["name"]), input=block.get("input")
    )


def _text_block(text: str) -> Json:
    return {"type": "text", "text": text}
