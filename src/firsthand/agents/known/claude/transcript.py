"""Claude Code's transcript: a record for each block of a reply, and one for each result."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from firsthand.agents.state import json_object
from firsthand.agents.transcripts.entries import Entry, Unknown, time_of, tokens
from firsthand.dialects.anthropic import Messages
from firsthand.dialects.base import Json, string

# Its bookkeeping, and copies of what the messages hold.
_PASSED_OVER = frozenset(
    {"attachment", "system", "summary", "progress", "queue-operation", "last-prompt", "tools-used"}
    | {"api-request", "api-request-blob", "api-request-route", "api-request-shape", "atis-latch"}
    | {"call-started", "cost-state", "file-history-snapshot", "custom-title", "ai-title"}
    | {"permission-mode", "mode"}
)
_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Reader:
    dialect = "anthropic"

    def __init__(self, sub_agent: str) -> None:
        self.workspace = self.session = ""
        self._sub_agent = sub_agent
        self._seen: set[str] = set()

    @staticmethod
    def writes(record: Json) -> bool:
        return record.get("type") in ("user", "assistant") and "sessionId" in record

    def entry(self, record: Json) -> Entry | None:
        kind = string(record["type"])
        if kind in _PASSED_OVER:
            return None
        if kind not in ("user", "assistant"):
            raise Unknown(kind)
        message, uuid = record["message"], string(record.get("uuid"))
        pieces = Messages().pieces(message)
        # It repeats records when it resumes, and writes its own errors in the model's place.
        if uuid in self._seen or message.get("model") == "<synthetic>":
            return None
        self._seen.update(filter(None, [uuid]))
        self.workspace = self.workspace or string(record.get("cwd"))
        self.session = self.session or string(record.get("sessionId"))
        # Older releases kept sub-agents in the main file.
        inline = (string(record.get("agentId")) or "inline") if record.get("isSidechain") else ""
        entry = Entry(time_ns=time_of(record), agent=self._sub_agent or inline, pieces=pieces)
        if kind == "user":
            entry.restarted = record.get("isCompactSummary") is True
            if entry.restarted or record.get("isMeta"):
                entry.pieces = [
                    structs.replace(each, kind="system") if each.kind == "user" else each
                    for each in pieces
                ]
            return entry
        blocks = message["content"] if isinstance(message["content"], list) else []
        entry.thinking = "".join(string(block.get("thinking")) for block in blocks)
        entry.reply, entry.model = string(message.get("id")), string(message.get("model"))
        usage = message.get("usage") or {}
        read = [tokens(usage.get(name)) for name in _INPUT]
        entry.tokens = sum(read), read[2], tokens(usage.get("output_tokens"))
        return entry

    def sub_agent_files(self, path: Path) -> Iterator[Path]:
        return (path.parent / path.stem / "subagents").rglob("agent-*.jsonl")

    def is_sub_agent(self, head: bytes, beside: bytes) -> tuple[bool, str]:
        call = json_object(beside).get("toolUseId")
        return True, call if isinstance(call, str) else ""
