"""Lays out text from a run for a terminal: redacted, escaped, fitted, and coloured if wanted."""

import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.cells import cell_len, chop_cells

from firsthand.audit.story.model import Story
from firsthand.cli.render.colour import paint
from firsthand.secrets import Redactor
from firsthand.text import printable

NARROWEST, WIDEST = 50, 120

# Words and their style. The words are plain text: a Page escapes all that it is given.
Span = tuple[str, str]


class Page:
    def __init__(self, story: Story, redactor: Redactor) -> None:
        self._redactor = redactor
        self._start = story.start
        self._waiting: list[str] = []
        self.width = min(max(shutil.get_terminal_size((100, 24)).columns, NARROWEST), WIDEST)
        # A table that goes to a pipe is for grep, and must not be cut short.
        self.cuts_tables = sys.stdout.isatty()
        if hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(errors="replace")

    def path(self, path: str) -> str:
        for folder, short in ((self._start.workspace, ""), (self._start.home, "~/")):
            if path == folder:
                return short.rstrip("/") or "."
            if folder and path.startswith(folder + "/"):
                return short + path[len(folder) + 1 :]
        return path

    def command(self, argv: Sequence[str]) -> str:
        """As one would type it. Redaction comes first, as it goes by the flag before a value."""
        words = [self.path(word) for word in self._redactor.value(list(argv))]
        if words and argv[0].startswith("/") and words[0] == argv[0]:
            words[0] = words[0].rpartition("/")[2]
        return " ".join(map(_quoted, words))

    def value(self, value: object) -> object:
        return self._redactor.value(value)

    def blank(self) -> None:
        self._print("")

    def line(self, *left: Span | str, right: Sequence[Span] = (), whole: bool = False) -> None:
        """One line, whose left part gives way if there is not room for both."""
        spans, ends = [self._clean(span) for span in left], [self._clean(span) for span in right]
        room = self.width - _length(ends) - (2 if ends else 0)
        if not whole and _length(spans) > room:
            spans = _cut(spans, room)
        gap = " " * max(self.width - _length(spans) - _length(ends), 2) if ends else ""
        self._print("".join(paint(*span) for span in [*spans, (gap, ""), *ends]).rstrip())

    @contextmanager
    def under(self, *heading: Span | str, apart: bool = False) -> Iterator[None]:
        """A heading that is printed only if something is printed under it."""
        waiting = ([""] if apart else []) + ["".join(paint(*self._clean(each)) for each in heading)]
        self._waiting += waiting
        yield
        del self._waiting[-len(waiting) :]

    def row(self, *left: Span | str) -> None:
        self.line(*left, whole=not self.cuts_tables)

    def wrap(self, label: Span | str, words: str, style: str = "", most: int = 0) -> None:
        """A paragraph that hangs from its label, of `most` lines at most."""
        head = self._clean(label)
        indent = cell_len(head[0])
        room = self.width - indent
        said = self._redactor.text(words)[: most * room * 4 or None]
        lines = [""]
        for word in printable(" ".join(said.split())).split(" "):
            if lines[-1] and cell_len(lines[-1]) + 1 + cell_len(word) <= room:
                lines[-1] += " " + word
            else:
                lines += chop_cells(word, room)
        lines = lines[1:] or [""]
        if most and len(lines) > most:
            lines[most - 1 :] = [_cut([(lines[most - 1] + " …", "")], room)[0][0]]
        for line in lines:
            self._print((paint(*head) + paint(line, style)).rstrip())
            head = (" " * indent, "")

    def block(self, indent: str, words: str, style: str = "", most: int = 0) -> None:
        """Text with its own line breaks, such as output. Past `most` lines, its head and tail."""
        lines = self._redactor.text(words).rstrip("\n").split("\n")
        rows = [(line.removesuffix("\r").expandtabs(), style) for line in lines]
        if most and len(rows) > most + 1:
            half = most // 2
            rows[half:-half] = [(f"… {len(rows) - 2 * half:,} more lines", "dim")]
        for line, kind in rows:
            pieces = chop_cells(printable(line), self.width - cell_len(indent)) or [""]
            if most and len(pieces) > 4:
                pieces[3:] = [f"… {len(line):,} characters in this line"]
            for piece in pieces:
                self._print((paint(indent, "dim") + paint(piece, kind)).rstrip())

    def _print(self, line: str) -> None:
        print(*self._waiting, line, sep="\n")
        self._waiting.clear()

    def _clean(self, span: Span | str) -> Span:
        words, style = (span, "") if isinstance(span, str) else span
        return printable(self._redactor.text(words)), style


def _length(spans: Sequence[Span]) -> int:
    return sum(cell_len(words) for words, _ in spans)


def _cut(spans: Sequence[Span], room: int) -> list[Span]:
    kept: list[Span] = []
    for words, style in spans:
        if cell_len(words) >= room:
            fitting = chop_cells(words[: room * 4], room - 1)[0] if room > 2 else ""
            return [*kept, (fitting + "…", style)]
        kept.append((words, style))
        room -= cell_len(words)
    return kept


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w@%+=:,./~^-]+", word):
        return word
    return f'"{word}"' if "'" in word and '"' not in word else shlex.quote(word)
