"""Gemini's generateContent, also in the envelope of the service behind a Google login."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from firsthand import regex
from firsthand.dialects.base import Answer, Dialect, Head, Json, Piece, count, string
from firsthand.dialects.wire import dumps

_MODEL = regex.lazy(r"(?<=/models/)[^/:]+(?=:)")
_REFUSALS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY")
_STOPS = {"MAX_TOKENS": "length", "MALFORMED_FUNCTION_CALL": "error"} | dict.fromkeys(
    _REFUSALS, "refusal"
)


class Gemini(Dialect):
    name = "gemini"
    history = "contents"
    paths = (":generateContent", ":streamGenerateContent")

    def unwrap(self, body: Json) -> Json:
        return body.get("request", body)  # type: ignore[no-any-return]

    def head(self, body: Json, path: str) -> Head:
        model, request = _MODEL.search(path), self.unwrap(body)
        system = _get(request, "systemInstruction") or {}
        tools = request.get("tools") or []
        declared = [_get(tool, "functionDeclarations") or [] for tool in _listed(tools)]
        config = _get(request, "generationConfig") or {}
        return Head(
            model=model[0] if model else string(body.get("model")),
            system="\n".join(string(part.get("text")) for part in _listed(system.get("parts"))),
            tools=tuple(function["name"] for functions in declared for function in functions),
            stream=path.endswith(":streamGenerateContent"),
            structured=_get(config, "responseMimeType") == "application/json",
        )

    def pieces(self, message: Json) -> list[Piece]:
        pieces = []
        for part in _listed(message.get("parts")):
            if call := _get(part, "functionCall"):
                pieces.append(_call(call))
            elif result := _get(part, "functionResponse"):
                response = result.get("response") or {}
                id, tool = string(result.get("id")), string(result.get("name"))
                pieces.append(Piece("result", _text(response), id, tool, None, "error" in response))
            elif "text" in part and not part.get("thought"):
                said = message.get("role") == "model"
                pieces.append(Piece("assistant" if said else "user", string(part["text"])))
        return pieces

    def answer(self) -> Answer:
        return _Answer()

    def edit_result(self, message: Json, nth: int, text: str, append: bool) -> None:
        results = (_get(part, "functionResponse") for part in _listed(message["parts"]))
        result = [result for result in results if result][nth]
        response = result.get("response") or {}
        if append and response:
            key = _text_key(response) or ("error" if "error" in response else "output")
            result["response"] = {key: f"{_text(response)}\n\n{text}"}
        else:
            result["response"] = {"output": text}

    def user_message(self, text: str) -> Json:
        return {"role": "user", "parts": [{"text": text}]}

    def kept_tools(self, tools: list[Json], keep: Callable[[str], bool]) -> list[Json]:
        kept = []
        for tool in _listed(tools):
            declared = _get(tool, "functionDeclarations")
            inner = [function for function in declared or () if keep(function["name"])]
            if inner or not declared:
                kept.append({"functionDeclarations": inner} if declared else tool)
        return kept

    def set_system(self, body: Json, text: str) -> None:
        self.unwrap(body).pop("system_instruction", None)
        self.unwrap(body)["systemInstruction"] = {"parts": [{"text": text}]}

    def set_model(self, body: Json, target: str, model: str) -> str:
        if _MODEL.search(target):
            return _MODEL.sub(quote(model, safe=""), target)
        return super().set_model(body, target, model)


class _Answer(Answer):
    def feed(self, event: Json) -> None:
        event = event.get("response", event)
        if event.get("error"):
            return self.fail(event["error"])
        self.id = string(event.get("responseId")) or self.id
        if (event.get("promptFeedback") or {}).get("blockReason"):
            self.stop = "refusal"
        if usage := event.get("usageMetadata"):
            self.input_tokens = count(usage.get("promptTokenCount"))
            self.cached_tokens = count(usage.get("cachedContentTokenCount"))
            thought = count(usage.get("thoughtsTokenCount"))
            self.output_tokens = count(usage.get("candidatesTokenCount")) + thought
        for candidate in (event.get("candidates") or [])[:1]:
            for part in (candidate.get("content") or {}).get("parts") or ():
                if part.get("functionCall"):
                    self.calls.append(_call(part["functionCall"]))
                elif "text" in part:
                    (self.thinking if part.get("thought") else self.text).append(
                        string(part["text"])
                    )
            if candidate.get("finishReason"):
                self.stop = _STOPS.get(candidate["finishReason"], "end")
        return None


def _get(value: Json, key: str) -> Any:
    """The API takes each key in camel case or in snake case."""
    return value.get(key) or value.get(re.sub("[A-Z]", lambda upper: f"_{upper[0].lower()}", key))


def _listed(value: Any) -> list[Json]:
    """It also takes one object for a list of one."""
    return [value] if isinstance(value, dict) else value or []


def _call(call: Json) -> Piece:
    id, tool = string(call.get("id")), string(call["name"])
    return Piece("call", id=id, tool=tool, input=call.get("args") or {})


def _text_key(response: Json) -> str:
    """The key of a response that is only a text."""
    return next((key for key in response if isinstance(response[key], str)), "") * (
        len(response) == 1
    )


def _text(response: Json) -> str:
    key = _text_key(response)
    return response[key] if key else dumps(response).decode()
