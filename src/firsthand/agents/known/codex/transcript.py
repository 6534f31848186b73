"""Codex's transcript, which it calls a rollout: the items of the Responses API, and its events."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from firsthand.agents.transcripts.entries import Entry, Unknown, time_of, tokens
from firsthand.dialects.base import Json, string, text_of
from firsthand.dialects.responses import Responses

_PASSED_OVER = frozenset(
    {"world_state", "token_usage_record", "inter_agent_communication_metadata"}
)
_ITEMS_PASSED_OVER = frozenset({"ghost_snapshot", "compaction", "web_search_call"})
# The API has no mark for a call that failed, so only Codex's words tell.
_FAILURE = re.compile(
    r"Script failed|apply_patch verification failed|unsupported call|aborted by user"
    r"|(?:(?:Chunk ID|Wall time): .*\n)*(?:Exit code:|Process exited with code) -?[1-9]"
)


class Reader:
    dialect = "responses"

    def __init__(self, sub_agent: str) -> None:
        self.workspace = self.session = self._model = ""
        self._sub_agent = sub_agent

    @staticmethod
    def writes(record: Json) -> bool:
        return record.get("type") in ("session_meta", "response_item") and "payload" in record

    def entry(self, record: Json) -> Entry | None:
        kind, payload = string(record["type"]), record.get("payload") or {}
        entry = Entry(time_ns=time_of(record), agent=self._sub_agent, model=self._model)
        if kind in ("session_meta", "turn_context"):
            self.workspace = self.workspace or string(payload.get("cwd"))
            self.session = self.session or string(payload.get("id"))
            self._model = string(payload.get("model")) or self._model
        elif kind == "response_item":
            return self._item(entry, payload)
        elif kind == "compacted":
            return structs.replace(entry, restarted=True)
        elif kind != "event_msg" and kind not in _PASSED_OVER:
            raise Unknown(kind)
        elif payload.get("type") == "task_complete":
            return structs.replace(entry, ends=True)
        elif payload.get("type") == "token_count" and payload.get("info"):
            usage = payload["info"]["last_token_usage"].get
            entry.tokens = (
                tokens(usage("input_tokens")),
                tokens(usage("cached_input_tokens")),
                tokens(usage("output_tokens")),
            )
            return entry
        return None

    def _item(self, entry: Entry, item: Json) -> Entry | None:
        kind = string(item["type"])
        if kind == "reasoning":
            entry.thinking = text_of(item.get("summary"))
            return entry
        pieces = Responses().pieces(item)
        if not pieces and kind not in _ITEMS_PASSED_OVER:
            raise Unknown(kind)
        entry.pieces = [
            structs.replace(each, is_error=True)
            if each.kind == "result" and _FAILURE.match(each.text)
            else each
            for each in pieces
            if each.kind not in ("system", "tools")
        ]
        return entry if entry.pieces else None

    def sub_agent_files(self, path: Path) -> Iterator[Path]:
        """Names start with the time, and folders are YEAR/MONTH/DAY."""
        is_dated = bool(re.search(r"/\d{4}/\d\d/\d\d$", str(path.parent)))
        if not is_dated:
            return path.parent.glob("rollout-*.jsonl")
        days = (day for day in path.parents[3].glob("*/*/*") if day >= path.parent)
        return (each for day in days for each in day.glob("rollout-*.jsonl"))

    def is_sub_agent(self, head: bytes, beside: bytes) -> tuple[bool, str]:
        """The first line is long, and names the conversation's first thread early on."""
        first = head.partition(b"\n")[0].decode(errors="replace")
        named = re.findall(r'"(?:session_id|parent_thread_id)": ?"([^"]+)"', first)
        return self.session in named and '"parent_thread_id"' in first, ""
