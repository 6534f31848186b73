"""Conversations made by hand, in any dialect, and followed by a tracker with no gateway."""

import json

from firsthand.dialects import Hint, Memo, ModelRequest, Tracker, dialect_of
from firsthand.scripted import Call
from firsthand.scripted.replies import SPEAK
from firsthand.scripted.script import Rendering

TARGETS = {
    "anthropic": "/v1/messages?beta=true",
    "responses": "/v1/responses",
    "chat": "/v1/chat/completions",
    "gemini": "/v1beta/models/m:streamGenerateContent?alt=sse",
}


def message(dialect, item):
    """An item is the user's words, ("said", text), ("call", id) or ("result", id, text)."""
    kind, first, text = (*(("user", item) if isinstance(item, str) else item), "")[:3]
    match dialect, kind:
        case "gemini", "user" | "said":
            return {"role": "user" if kind == "user" else "model", "parts": [{"text": first}]}
        case _, "user" | "said":
            return {"role": "user" if kind == "user" else "assistant", "content": first}
        case "anthropic", "call":
            block = {"type": "tool_use", "id": first, "name": "sh", "input": {}}
            return {"role": "assistant", "content": [block]}
        case "anthropic", "result":
            block = {"type": "tool_result", "tool_use_id": first, "content": text}
            return {"role": "user", "content": [block]}
        case "responses", "call":
            return {"type": "function_call", "call_id": first, "name": "sh", "arguments": "{}"}
        case "responses", "result":
            return {"type": "function_call_output", "call_id": first, "output": text}
        case "chat", "call":
            call = {"id": first, "type": "function", "function": {"name": "sh", "arguments": "{}"}}
            return {"role": "assistant", "tool_calls": [call]}
        case "chat", "result":
            return {"role": "tool", "tool_call_id": first, "content": text}
        case "gemini", "call":
            return {"role": "model", "parts": [{"functionCall": {"id": first, "name": "sh"}}]}
    response = {"id": first, "name": "sh", "response": {"output": text}}
    return {"role": "user", "parts": [{"functionResponse": response}]}


def body(dialect, history, tools=("sh",), **more):
    offered = {
        "anthropic": [{"name": name, "input_schema": {}} for name in tools],
        "responses": [{"type": "function", "name": name} for name in tools],
        "chat": [{"type": "function", "function": {"name": name}} for name in tools],
        "gemini": [{"functionDeclarations": [{"name": name} for name in tools]}],
    }[dialect]
    messages = {dialect_of(TARGETS[dialect]).history: [message(dialect, each) for each in history]}
    return json.dumps({"model": "m", **messages, "tools": offered, **more}, indent=1).encode()


def request(dialect, content, **options):
    return ModelRequest(dialect_of(TARGETS[dialect]), TARGETS[dialect], content, **options)


def sse(events):
    return b"".join(b"data: %s\n\n" % json.dumps(event).encode() for event in events)


class Talk:
    def __init__(self, dialect, **options):
        self.dialect, self.memo = dialect, Memo()
        self.tracker = Tracker(lambda tool, input: tool == "agent", **options)
        self.events = []

    def ask(self, history, process=1, hint=None, **fields):
        self.request = request(self.dialect, body(self.dialect, history, **fields), memo=self.memo)
        turn, events = self.tracker.ask(self.request, 1, process, hint or Hint())
        self.events += events
        return turn

    def speech(self, text="", calls=(), thinking=""):
        """A call is its id, or its id and a Call."""
        calls = [(each, Call("sh", {})) if isinstance(each, str) else each for each in calls]
        reply = Rendering(text, thinking, calls, input_tokens=100)
        return SPEAK[self.dialect](reply, self.request, self.tracker.turns)

    def turn(self, history, text="", calls=(), **options):
        turn = self.ask(history, **options)
        self.events += turn.data(sse(self.speech(text, calls)[1])) + turn.end()
        return turn.prompt

    def of(self, kind):
        return [event for event in self.events if event.kind == kind]
