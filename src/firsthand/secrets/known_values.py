"""Finds known values in text, as they are and in the encodings that programs commonly apply."""

import base64
import json
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

from firsthand.secrets.names import SHORTEST
from firsthand.text import from_bytes, to_bytes

# Up to this many, one pass of `str.find` for each beats one pass in Python for all.
_FEW = 64
_GRAM = 4
_STRIDE = SHORTEST - _GRAM + 1  # a spelling covers a whole gram that starts at a multiple of this
_HEAD = 32
_WHOLE_WORD = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])){}(?![A-Za-z0-9])"


def spellings(value: str) -> set[str]:
    data = to_bytes(value)
    found = {value, quote(data, safe=""), quote(data), quote_plus(data)}
    found |= {data.hex(), data.hex().upper()}
    found.add(from_bytes(value.encode("utf-16-le", "surrogatepass").removesuffix(b"\0")))
    for in_json in {json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]}:
        found |= {in_json, in_json.replace("/", "\\/"), json.dumps(in_json)[1:-1]}
    in_xml = value.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    found |= {in_xml, in_xml.replace('"', "&quot;")}
    found |= {repr(value)[1:-1], value.replace("'", "'\\''"), value.replace("$", "$$")}
    for lead in range(3):
        # The characters that depend on the value alone, wherever it falls in a longer text.
        whole = base64.b64encode(bytes(lead) + data).decode()
        core = whole[(lead * 8 + 5) // 6 : (lead + len(data)) * 8 // 6]
        found |= {core, core.replace("+", "-").replace("/", "_")}
    return {spelling for spelling in found if len(spelling) >= SHORTEST}


class KnownValues:
    """May be searched on one thread while another adds to it."""

    def __init__(self) -> None:
        self._spellings: list[tuple[str, str]] = []
        self._offsets: dict[str, tuple[int, ...]] = {}  # of a gram, in spellings that hold it
        self._lengths: dict[str, tuple[int, ...]] = {}  # of the heads that open in this way
        self._heads: dict[str, list[tuple[str, str]]] = {}
        self._short: tuple[str, ...] = ()

    def add(self, value: str) -> None:
        if len(value) < SHORTEST:
            self._short += (value,)
        for spelling in sorted(spellings(value)):
            head = spelling[:_HEAD]
            self._heads.setdefault(head, []).append((spelling, value))
            _include(self._lengths, head[:SHORTEST], len(head))
            for offset in range(_STRIDE):
                _include(self._offsets, spelling[offset : offset + _GRAM], offset)
            self._spellings.append((spelling, value))

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start, end and value of each, in no order."""
        for value in self._short:
            if value in text:
                for found in re.finditer(_WHOLE_WORD.format(re.escape(value)), text):
                    yield *found.span(), value
        if len(self._spellings) <= _FEW:
            for spelling, value in self._spellings:
                start = text.find(spelling)
                while start >= 0:
                    yield start, start + len(spelling), value
                    start = text.find(spelling, start + len(spelling))
            return
        offsets = self._offsets
        for at in [i for i in range(0, len(text), _STRIDE) if text[i : i + _GRAM] in offsets]:
            for start in (at - offset for offset in offsets[text[at : at + _GRAM]] if offset <= at):
                for length in self._lengths.get(text[start : start + SHORTEST], ()):
                    for spelling, value in self._heads.get(text[start : start + length], ()):
                        if text.startswith(spelling, start):
                            yield start, start + len(spelling), value


def _include(table: dict[str, tuple[int, ...]], key: str, number: int) -> None:
    if number not in (numbers := table.get(key, ())):
        table[key] = (*numbers, number)
