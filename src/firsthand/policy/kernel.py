"""Whether the programs of native/lsm can hold a compiled policy, and how they are given it."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from firsthand import text
from firsthand.policy.syntax import EFFECTS, OPERATIONS

# As in native/lsm/state.h. Within that size no automaton has more than its STATE_WORDS.
MAX_PATTERNS = 512
MAX_BYTES = 1 << 20
OUT_OF_ROOM = "out-of-room"

_HEAD = struct.Struct("<8sQ12I")
_RESTRICTING = 256
_ROWS = ("5Ii4I", "QQ", "QQII", "4I", "4I", "16s4I")
# Where each kind of row has the number of a pattern.
_PATTERNS = ((2, 4), (), (3,), (2,), (0, 1), (3,))
_WORD = 260 * 8 + 64 * 2  # what one word of positions takes in an automaton


class Clause(NamedTuple):
    rule: str
    effect: str
    operation: str


class Layout:
    """The sections of what `tables.compile_tables` made."""

    def __init__(self, tables: bytes) -> None:
        self._tables = tables
        numbers = _HEAD.unpack_from(tables)[2:]
        self._counts, self._model, words = numbers[:6], numbers[7], numbers[8:]
        sizes = [n * struct.calcsize(f"<{row}") for n, row in zip(self._counts, _ROWS, strict=True)]
        self._starts = [_HEAD.size + _RESTRICTING]
        for size in (*sizes, *(n * _WORD for n in words)):
            self._starts.append(self._starts[-1] + size)
        self.has_labels = bool(self._counts[2])
        self.names_files = bool(words[0])
        self.clauses = [
            Clause(self._name(row[9]), EFFECTS[row[0] - 1], OPERATIONS[row[1].bit_length() - 1])
            for row in self._rows(0)
        ]
        self.names_endpoints = any(each.operation in ("connect", "recv") for each in self.clauses)

    def clause(self, number: int) -> Clause:
        """Below 0, the programs refuse of their own accord."""
        return self.clauses[number] if number >= 0 else Clause(OUT_OF_ROOM, "block", "connect")

    def _rows(self, kind: int) -> Iterator[tuple[int, ...]]:
        rows = self._tables[self._starts[kind] : self._starts[kind + 1]]
        return struct.iter_unpack(f"<{_ROWS[kind]}", rows)

    def _name(self, at: int) -> str:
        start = self._starts[-1] + at
        return text.from_bytes(self._tables[start : self._tables.index(0, start)])

    def _patterns(self) -> int:
        used = [self._model, *(row[2] + row[3] - 1 for row in self._rows(4))]
        for kind, places in enumerate(_PATTERNS):
            used += [row[place] for row in self._rows(kind) for place in places]
        return max(used) + 1

    def obstacle(self) -> str:
        """Why the kernel can't enforce this policy, if it can't."""
        for clause in self.clauses:
            if clause.effect == "ask":
                return f"rule {clause.rule} has `ask`, and the kernel can't wait for an answer"
        if (patterns := self._patterns()) > MAX_PATTERNS:
            return f"the rules have {patterns:,} patterns, and there is room for {MAX_PATTERNS}"
        if len(self._tables) > MAX_BYTES:
            size = len(self._tables) // 1024
            return f"the rules compile to {size:,} KiB, and there is room for {MAX_BYTES // 1024:,}"
        return ""

    def image(self, works: int) -> bytes:
        """The start of `policy` in native/lsm/state.h. The rest is zeros."""
        places = struct.pack("<14I", *self._starts[:-1], works, 0, 0, 0)
        return self._tables[: _HEAD.size] + places + self._tables
