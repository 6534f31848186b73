"""Decides what of each event may leave the store, and what stands in place of the rest."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import Any, Literal

import msgspec

from firsthand.audit.story.model import Story
from firsthand.export import Level, withheld_output
from firsthand.export.contents import OVERLAP, Contents
from firsthand.ledger import Reader, lines
from firsthand.model.events.kernel import Output
from firsthand.secrets.names import is_credential_header
from firsthand.text import map_strings

Fields = dict[str, Any]
# What the events' reader also has. A plain hash goes only where the content behind it does.
Beside = Literal["nothing", "bundle", "store"]

_STRUCTURE = ("kind", "private", "blobs", "trees")
_PROOF = ("salt", "private_salt", "private_hash", "leaf_hash", "withheld")
_COPIES_OF_BODIES = ("prompt", "reply", "result")
_FROM_GIT = ("ref", "commit", "dropped")
# The fields in which a secret may come back in another form.
_SAID = ("argv", "data", "input", "text", "thinking", "messages", "arguments", "target")
_SYSTEM = ("/usr/", "/bin/", "/sbin/", "/lib/")
_UNGUESSABLE = 64 << 10  # bytes of a download whose plain hash may be shown without it
_STREAM_PIECE, _MAX_BUFFERED = 1 << 20, 64 << 20
_OPEN_STREAMS = 1024  # of a live run, whose last writes are kept for the next search
_TELLING = 4  # characters of a secret's beginning that are worth hiding


class Withholder:
    def __init__(
        self,
        reader: Reader,
        level: Level,
        size: int,
        beside: Beside = "bundle",
        story: Story | None = None,
    ) -> None:
        self.contents = Contents(reader, level, size, story, leaves=beside != "store")
        self._reader, self._level, self._beside = reader, level, beside
        self._redactor = self.contents.redactor
        # By event, the stretches of its output to hide, and the mark for each.
        self._spans: dict[int, dict[int, tuple[int, str]]] = defaultdict(dict)
        self._streams: dict[tuple[int, int], list[tuple[int, str]]] = {}
        self._searched = -1
        self._search_output(size)

    def extend(self, size: int) -> None:
        """For a live run: make ready for its first `size` events."""
        self.contents.extend(size)
        self._search_output(size)

    def apply(self, shared: list[bytes]) -> list[bytes]:
        """The same events, with the same leaf hashes."""
        if self._level == "nothing":
            return shared
        # Paths and hosts can hold secrets too. They repeat, so each is searched once a batch.
        public = b"\n".join([line[: line.index(b"\t")] for line in shared])
        strings = [each for each in set(public.split(b'"')) if not each.startswith(b":")]
        suspect = b"\\" in public or bool(self._redactor.find(b"\n".join(strings).decode()))
        return [
            self._withhold(line, suspect) if suspect or not line.endswith(b"\t}") else line
            for line in shared
        ]

    def is_suspect(self, paths: set[str]) -> bool:
        """Whether any of them may hold a secret."""
        return self._level != "nothing" and self._redactor.finds_in_any(paths)

    def _withhold(self, line: bytes, check_public: bool) -> bytes:
        event: Fields = msgspec.json.decode(line)
        names = event.get("private", ())
        private = {name: event[name] for name in names if name in event}
        public = {name: event[name] for name in event if name not in names and name not in _PROOF}
        shown_private = self._unexposed(public, self._private(public, private))
        shown = {
            name: value for name, value in public.items() if self._may_show(public, name, value)
        }
        if check_public:
            shown = {
                name: value if name in _STRUCTURE else self._redactor.value(value)
                for name, value in shown.items()
            }
        if shown != public:
            return lines.withhold_event(line, shown | shown_private)
        return line if shown_private == private else lines.withhold_private(line, shown_private)

    def _private(self, public: Fields, private: Fields) -> Fields:
        kind = public["kind"]
        if self._level == "contents" or (self._level == "bodies" and kind in _COPIES_OF_BODIES):
            return {name: value for name, value in private.items() if not value}
        shown = {
            name: value for name, value in private.items() if self._may_show(public, name, value)
        }
        if kind == "output" and isinstance(data := shown.get("data"), str):
            return shown | {"data": self._output(public.get("seq", 0), data)}
        if kind in _FROM_GIT:  # a commit's message is the repository's content, as its files are
            return {"why": shown["why"].partition(":")[0]} if "why" in shown else {}
        if kind == "secret":
            # Only its mark, by which a reader can still follow it through the run.
            marks = self._redactor.value(shown)
            return {name: mark for name, mark in marks.items() if mark.startswith("[redacted ")}
        if kind in ("request", "response") and "headers" in shown:
            shown["headers"] = [
                [name, "[withheld]" if is_credential_header(name) else value]
                for name, value in shown["headers"]
            ]
        masked = {name: self._redactor.value(value) for name, value in shown.items()}
        return map_strings(masked, self._lines) if self.contents.secret_lines else masked

    def _unexposed(self, public: Fields, masked: Fields) -> Fields:
        """Without what may hold a secret in a form that masking does not find."""
        exposure, kind, seq = self.contents.exposure, public["kind"], public.get("seq", 0)
        shown = dict(masked)
        if kind == "output" and "data" in shown:
            stream = public.get("process", 0), public["fd"]
            shown["data"] = exposure.output(*stream, seq, shown["data"])
        elif (source := exposure.results.get(seq)) and "text" in shown:
            kept = withheld_output.harmless_lines(shown["text"], exposure.mark(source))
            return shown | {"text": kept}
        elif (source := exposure.past.get(seq)) and "messages" in shown:
            shown["messages"] = [
                each | {"text": withheld_output.harmless_lines(each["text"], exposure.mark(source))}
                if each["role"] == "tool"
                else each
                for each in shown["messages"]
            ]
        if seq in exposure.passed_on:
            said = {name: shown[name] for name in shown if not name.endswith("sha256")}
            shown.update(map_strings(said, exposure.withheld_output.hide_odd))
        else:
            said = {name: shown[name] for name in _SAID if name in shown}
            shown.update(map_strings(said, partial(exposure.withheld_output.hide, seq)))
        return shown

    def _may_show(self, public: Fields, name: str, value: object) -> bool:
        """A plain hash would let the content that it stands for be guessed."""
        if not name.endswith("sha256") or not value or self._beside == "store":
            return True
        is_shown = self.contents.is_shown(str(value)) if self._beside == "bundle" else None
        if is_shown is not None:
            return is_shown or (public["kind"], name) == ("exec", "sha256")
        if public["kind"] == "exec":
            return name == "sha256" or public.get("script", "").startswith(_SYSTEM)
        length = public.get("length", 0)
        is_download = public["kind"] == "response" and self._level == "secrets"
        return ("exchange" in public and not length) or (is_download and length > _UNGUESSABLE)

    def _lines(self, text: str) -> str:
        for line, mark in self.contents.secret_lines:
            text = text.replace(line, mark)
        return text

    def _search_output(self, size: int) -> None:
        """A program may write a secret in pieces, so each stream is searched as a whole."""
        if self._level not in ("secrets", "bodies"):
            return
        streams, is_live = self._streams, self._reader.is_live()
        sizes: dict[tuple[int, int], int] = defaultdict(int)
        buffered = 0
        for event in self._reader.events([Output], self._searched):
            if event.seq >= size:
                break  # the secrets that come before it are not known yet
            key, self._searched = (event.process, event.fd), event.seq
            streams[key] = streams.pop(key, [])  # the most recent last
            streams[key].append((event.seq, event.data))
            sizes[key] += len(event.data)
            buffered += len(event.data) + 100
            if sizes[key] > _STREAM_PIECE or buffered > _MAX_BUFFERED:
                for each in list(sizes) if buffered > _MAX_BUFFERED else [key]:
                    streams[each], sizes[each] = self._search(streams[each]), 0
                buffered = 0 if buffered > _MAX_BUFFERED else buffered
        for key in sizes:
            streams[key] = self._search(streams[key], is_live)
        self._streams = dict(list(streams.items())[-_OPEN_STREAMS:])

    def _begun(self, text: str) -> Iterator[tuple[int, int, str]]:
        """A secret of which only the beginning has been written so far."""
        for known in self._redactor.known:
            at = max(len(text) - len(known.value), -1)
            while (at := text.find(known.value[:_TELLING], at + 1)) >= 0:
                if known.value.startswith(text[at:]):
                    yield at, len(text), "[withheld: may begin a secret]"
                    break

    def _search(
        self, writes: list[tuple[int, str]], is_open: bool = False
    ) -> list[tuple[int, str]]:
        """Notes what to hide, and returns the writes that the next search must overlap."""
        text = "".join(data for _, data in writes)
        starts = list(accumulate((len(data) for _, data in writes), initial=0))
        hidden = [(each.start, each.end, each.mark) for each in self._redactor.find(text)]
        ends = [end for _, end, _ in hidden]
        for line, mark in self.contents.secret_lines:
            at = text.find(line)
            while at >= 0:
                # A line whose value has a mark keeps its name.
                next_found = bisect_right(ends, at)
                if next_found == len(ends) or hidden[next_found][0] >= at + len(line):
                    hidden.append((at, at + len(line), mark))
                at = text.find(line, at + len(line))
        for start, end, mark in [*hidden, *(self._begun(text) if is_open else ())]:
            for i in range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)):
                here = self._spans[writes[i][0]]
                span = (end - starts[i], mark if start >= starts[i] else "")
                begin = max(start - starts[i], 0)
                here[begin] = max(span, here.get(begin, span))
        return writes[max(bisect_right(starts, len(text) - OVERLAP) - 1, 0) :]

    def _output(self, seq: int, data: str) -> str:
        pieces, at = [], 0
        for start, (end, mark) in sorted(self._spans.get(seq, {}).items()):
            pieces += [data[at:start], mark] if start >= at else []
            at = max(at, end)
        return "".join([*pieces, data[at:]])
