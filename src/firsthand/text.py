"""Bytes from a run as text that is valid Unicode and loses nothing.

A byte that is not UTF-8 becomes the private-use character U+EF00 plus its value. A real character
in that range is written as its three bytes in the same way, so the mapping reverses exactly.
Every path, argument and output in an event is text in this sense.
"""

import os
import re
from collections.abc import Callable
from typing import Any

_ESCAPED = re.compile("[\uef80-\uefff]")
# Controls, direction marks and escaped bytes: all that a terminal would obey or hide.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069"
    "\ud800-\udfff\uef80-\uefff]"
)


def from_bytes(data: bytes) -> str:
    text = data.decode("utf-8", "surrogateescape")
    if text.isascii():
        return text
    # In UTF-8, U+DC80 to U+DCFF and U+EF80 to U+EFFF differ in their first two bytes alone, so
    # binary data needs no Python call for each byte.
    spelt = _ESCAPED.sub(_as_surrogates, text).encode("utf-8", "surrogatepass")
    return spelt.replace(b"\xed\xb2", b"\xee\xbe").replace(b"\xed\xb3", b"\xee\xbf").decode()


def to_bytes(text: str) -> bytes:
    if not text.isascii():
        spelt = text.encode("utf-8", "surrogatepass")
        spelt = spelt.replace(b"\xee\xbe", b"\xed\xb2").replace(b"\xee\xbf", b"\xed\xb3")
        text = spelt.decode("utf-8", "surrogatepass")
    return text.encode("utf-8", "surrogateescape")


def from_os(name: str | os.PathLike[str]) -> str:
    """A path or an argument as Python's `os` gives it, as text."""
    return from_bytes(os.fsencode(name))


def to_os(text: str) -> str:
    return os.fsdecode(to_bytes(text))


def printable(text: str, keep: str = "") -> str:
    """Text that a terminal shows and does not obey. `keep` names controls to leave as they are."""
    return _UNPRINTABLE.sub(lambda found: found[0] if found[0] in keep else _spell(found[0]), text)


def map_strings(value: Any, change: Callable[[str], str], keys: bool = False) -> Any:
    """Any JSON, with each of its strings changed, and with `keys` the names of members too."""
    if isinstance(value, dict):
        return {
            map_strings(name, change) if keys else name: map_strings(item, change, keys)
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [map_strings(item, change, keys) for item in value]
    return change(value) if isinstance(value, str) else value


def _as_surrogates(found: re.Match[str]) -> str:
    return found[0].encode().decode("ascii", "surrogateescape")


def _spell(character: str) -> str:
    code = ord(character)
    if 0xEF80 <= code <= 0xEFFF or 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code & 0xFF:02x}"
    return character.encode("unicode_escape").decode()
