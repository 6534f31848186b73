"""Finds what is left of a secret where an agent cut a long result short."""

from collections.abc import Iterator
from os.path import commonprefix

from firsthand import regex
from firsthand.secrets import value_kinds
from firsthand.secrets.files import Known

_SHORTEST = 8
_NOTICE = regex.lazy(r"(?i)truncat|omitted|elided|too large|too long")
# How such a notice opens, and how it ends when the text is read backwards.
_OPENS, _ENDS = regex.lazy(r"\s*(?:\.\.\.|[…\[(<]|\Z)"), regex.lazy(r"\s*(?:\.\.\.|[…\])>]|\Z)")


def pieces(text: str, secrets: list[Known]) -> Iterator[Known]:
    if not secrets or not _NOTICE.search(text):
        return
    for step, edge in ((1, _OPENS), (-1, _ENDS)):
        read = text[::step]
        for known in secrets:
            value, at = known.value[::step], -1
            while (at := read.find(value[:_SHORTEST], at + 1)) >= 0:
                piece = commonprefix([value, read[at : at + len(value)]])  # noqa: RUF071
                if piece != value and edge.match(read, at + len(piece)):
                    piece = piece[::step]
                    # A word, or the name of a setting, would be masked all through the run.
                    if not value_kinds.is_words(piece.rstrip("=\"' ")):
                        yield known._replace(value=piece, cautious=True)
