"""A text as the page may edit it, and the way back from the edit to the real text. No I/O.

The page gets a mark in place of each secret, and one in place of all that is past the limit. No two
different texts have the same mark, and no mark occurs in the real text, so each can be put back
wherever the user has moved it. A text area turns every line end into a line feed; those are put
back too.
"""

import hashlib
import re
from bisect import bisect_right
from difflib import SequenceMatcher

from firsthand import text
from firsthand.errors import FirsthandError
from firsthand.secrets import Redactor

_LINE_END = re.compile(r"\r\n|\r|\n")
_BRACKETED = re.compile(r"(\[[^\[\]\n]*\])")
# What is left of a mark that was typed into, or cut in two.
_REMNANT = re.compile(r"\[redacted|\[not shown|characters, which are kept| [0-9a-f]{8}\+*\]")


class EditableText:
    """`shown` has at most `most` characters of the real text."""

    def __init__(self, real: str, redactor: Redactor, most: int) -> None:
        self._redactor = redactor
        self._taken = set(_BRACKETED.findall(real))
        self._hidden: dict[str, str] = {}  # by mark
        self._secrets: dict[str, str] = {}  # their marks, by value
        pieces, at, end = [], 0, min(most, len(real))
        for found in redactor.find(real):
            if found.start >= end:
                break
            value = real[found.start : found.end]
            if value not in self._secrets:
                self._secrets[value] = self._mark(found.mark, value)
            pieces += [real[at : found.start], self._secrets[value]]
            at, end = found.end, max(end, found.end)
        pieces.append(real[at:end])
        if rest := real[end:]:
            pieces.append(
                self._mark(f"[not shown: {len(rest):,} characters, which are kept]", rest)
            )
        marked = "".join(pieces)
        self._ends: list[str] = _LINE_END.findall(marked)
        self.shown = _LINE_END.sub("\n", marked)

    @property
    def has_marks(self) -> bool:
        return bool(self._hidden)

    @property
    def version(self) -> str:
        return hashlib.sha256(text.to_bytes(self.shown)).hexdigest()

    def restored(self, edited: str) -> str:
        """The real text, with the change that made `edited` of `shown`."""
        if self._remnants(edited) > self._remnants(self.shown):
            raise FirsthandError(
                "a mark in square brackets was changed, so what it stands for can't be put back",
                "Keep each mark whole, or delete all of it. Nothing was sent.",
            )
        marks = set(self._secrets.values())
        pieces, secrets, at = [], [], 0
        for piece in _BRACKETED.split(self._with_line_ends(edited)):
            pieces.append(real := self._hidden.get(piece, piece))
            secrets += [(piece, at, at + len(real))] * (piece in marks)
            at += len(real)
        whole = "".join(pieces)
        self._require_hidden(whole, secrets)
        return whole

    def _mark(self, mark: str, value: str) -> str:
        while mark in self._taken:  # as for one secret that is there both plain and as base64
            mark = mark[:-1] + "+]"
        self._taken.add(mark)
        self._hidden[mark] = value
        return mark

    def _remnants(self, words: str) -> int:
        pieces = _BRACKETED.split(words)
        return sum(len(_REMNANT.findall(piece)) for piece in pieces if piece not in self._taken)

    def _with_line_ends(self, edited: str) -> str:
        """A line keeps the end that it had, and a new line gets that of its neighbour."""
        lines = _LINE_END.split(edited)
        if len(set(self._ends)) < 2:
            return (self._ends or ["\n"])[0].join(lines)
        ends = []
        matcher = SequenceMatcher(None, self.shown.split("\n"), lines)
        for _, low, high, first, last in matcher.get_opcodes():
            limit = max(min(high, len(self._ends)) - 1, 0)
            ends += [self._ends[min(low + each, limit)] for each in range(last - first)]
        ends[-1] = ""
        return "".join(line + end for line, end in zip(lines, ends, strict=True))

    def _require_hidden(self, whole: str, secrets: list[tuple[str, int, int]]) -> None:
        """The page will show the new text too, and some secrets are known only by their label."""
        found = self._redactor.find(whole) if secrets else []
        starts = [each.start for each in found]
        for mark, start, end in secrets:
            index = bisect_right(starts, start)
            if not index or found[index - 1].end < end:
                raise FirsthandError(
                    f"after this edit, {mark} would no longer be recognised as a secret",
                    "Keep the words on either side of the mark, or delete it. Nothing was sent.",
                )
