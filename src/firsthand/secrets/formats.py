"""Reads the values out of a file of settings, whatever its format.

One reader serves dotenv, shell, JSON, YAML, TOML, INI, HCL, properties, XML and netrc. It needs no
valid syntax, so a file that is cut short or has a mistake in it gives its values too. Where formats
read a value in different ways, each reading is given. What it can't place it gives word by word,
so nothing in a file is passed over.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from firsthand import regex
from firsthand.secrets import names
from firsthand.secrets.value_kinds import has_random_part


class Setting(NamedTuple):
    name: str
    value: str
    written: str = ""  # the name and the value together, as the file has them
    stray: bool = False  # a word of a comment, or of a line that sets nothing


_LONGEST = names.LONGEST
_INNER_QUOTE = r"""'\\''|'"'"'|''"""  # as shells and YAML write one inside single quotes
_QUOTED = (
    rf'"""(?P<triple>.{{0,{_LONGEST}}}?)"""|' + rf"'''(?P<literal>.{{0,{_LONGEST}}}?)'''"
    rf'|"(?P<double>(?:[^"\\]|\\.){{0,{_LONGEST}}}+)"'
    rf"|'(?P<single>(?:[^']|{_INNER_QUOTE}){{0,{_LONGEST}}}+)'"
    rf"|`(?P<back>[^`]{{0,{_LONGEST}}}+)`"
)
_STRING = regex.lazy(rf"(?:{_QUOTED})(?![\w$%@!*+=^~-])", re.S)
_NAME = regex.lazy(
    r"""(?:["']([^"'\n]{1,128}+)["']|(?://[^\s=]{1,256}:(?=_)|@[\w-]++:(?=\w))?([\w.@-]{1,128}+))"""
    r"[ \t]*+(?:\?=|:=|=>|=|:(?!//))[ \t]*+"
)
_PLAINLY_SET = regex.lazy(r"[A-Z_]{3,}=|[\w.\"'-]+(?::| =)(?: |$)")
_SPACED = regex.lazy(r"([\w.-]{1,128}+)[ \t]++")  # `password VALUE`, in netrc and properties
_ELEMENT = regex.lazy(
    r"<([\w.:-]{1,128}+)[^<>\n]{0,256}+>(?:<!\[CDATA\[(.{0,512}?)\]\]>|([^<]*+))</"
)
_TAG = regex.lazy(r"</?[A-Za-z?][\w.:-]*+(?=[\s/>])|/?>")
_SECTION = regex.lazy(r"\[[^\]\n=]{1,128}\]{1,2}[ \t]*$", re.M)
_GAP = regex.lazy(r"[\s,\[\]{}]*+(?:- ++)*+")
_BARE = regex.lazy(rf"[^\n]{{0,{_LONGEST}}}")
_BARE_IN_FLOW = regex.lazy(rf"[^\n,\]}}]{{0,{_LONGEST}}}")
_WORD = regex.lazy(r"\S+")
_BLOCK = regex.lazy(r"[|>][-+0-9]{0,2}|<<[-~]?[\"']?(\w+)[\"']?")
_STRUCTURE = regex.lazy(r"[\[{(](?:\s|$|[\"'\[\]{}]|[\w.-]+(?::\s|,\s| =|\]$))")
_UNQUOTED = regex.lazy(r"""[^\n"']{3,256}+$""", re.M)
_COMMENT = regex.lazy(r"\s[#;]")
_ESCAPE = regex.lazy(r"\\(?:u([0-9a-fA-F]{4})|\n\s*|(.))")
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&"}
_LONG_NAME = 20
_LABELS = ("name", "key")  # of `name: DB_PASSWORD`, which names the `value:` after it


def settings(file: str, content: str) -> Iterator[Setting]:
    content = content.replace("\r\n", "\n").replace("\r", "\n")
    if file.lstrip(".").startswith("pgpass"):
        for line in content.split("\n"):
            if found := re.fullmatch(r"(?:(?:[^:\\]|\\.)*+:){3}((?:[^:\\]|\\.)*+:(.*))", line):
                for value in (found[2], _unescaped(found[2])):
                    yield Setting("password", value, found[1])
        return
    yield from _Reader(content).read()


class _Reader:
    def __init__(self, content: str) -> None:
        self._text = content
        self._at = 0
        self._name = ""  # the latest: it also names the items of a list
        self._label = ""
        self._depth = 0  # of brackets

    def read(self) -> Iterator[Setting]:
        text = self._text
        while gap := _GAP.match(text, self._at):
            if (at := gap.end()) >= len(text):
                return
            if (bracket := gap[0].find("[")) >= 0 and _SECTION.match(text, self._at + bracket):
                start = self._at + bracket
                if text[start - 1 : start] in ("", "\n"):
                    self._at = self._end_of_line(start)
                    yield from _strays(text[start : self._at])
                    continue
            self._depth += sum(map(gap[0].count, "[{")) - sum(map(gap[0].count, "]}"))
            self._at = at
            yield from self._next(is_item=gap[0].rstrip(" ").endswith("-"))

    def _next(self, is_item: bool) -> Iterator[Setting]:
        text, at = self._text, self._at
        if found := _ELEMENT.match(text, at):
            self._at = found.end() - 2
            value = (found[2] or found[3] or "").strip()
            yield from self._readings(found[1], value, found[0][:-2])
        elif found := _TAG.match(text, at):
            self._at = found.end()
        elif (found := _NAME.match(text, at)) and not has_random_part(found[2] or ""):
            self._at = found.end()
            if len(found[1] or "") >= _LONG_NAME:  # of a table that is keyed by tokens
                yield from _strays(found[1])
            yield from self._value(found[1] or found[2], at)
        elif (found := _SPACED.match(text, at)) and self._names_next_word(found):
            self._at = found.end()
            if not _STRING.match(text, self._at) and (word := _WORD.match(text, self._at)):
                self._at = word.end()
                yield from self._readings(found[1], word[0], text[at : self._at])
            else:
                yield from self._value(found[1], at)
        elif (is_item or self._depth > 0) and text[at] != "#":
            yield from self._value(self._name, at, is_item=True)
        elif found := _WORD.match(text, at):
            marks = len(found[0]) - len(found[0].lstrip("#;"))  # a setting may follow them
            self._at = at + marks if marks else found.end()
            yield from () if marks else _strays(found[0])

    def _names_next_word(self, found: re.Match[str]) -> bool:
        start = max(0, found.start() - 256)
        line = self._text[start : found.start()].rpartition("\n")[2].lstrip()
        is_netrc = found[1] == "password" and line.startswith(("machine", "login", "default"))
        return is_netrc or (not line and names.is_secret_name(found[1]))

    def _value(self, name: str, start: int, is_item: bool = False) -> Iterator[Setting]:
        text, at = self._text, self._at
        self._name = name
        string = _STRING.match(text, at)
        if string:
            self._at = string.end()
            value = string[string.lastgroup or 0]
            if string.lastgroup == "back":
                yield from _strays(value)
                value = string[0] if " " in value else value
            yield from self._readings(name, value, text[start : self._at], is_item)
            return
        # NAME={x is a password, where `name = {` and `"name":{` open a table.
        is_tight = text[at - 1 : at] == "=" and text[at - 2 : at - 1] != " "
        if _STRUCTURE.match(text, at) and not (is_tight and _UNQUOTED.match(text, at)):
            self._at += text[at] == "("
            return
        found = (_BARE_IN_FLOW if self._depth > 0 else _BARE).match(text, at)
        bare = _COMMENT.split(found[0] if found else "", 1)[0].rstrip()
        self._at = at + max(len(bare), is_item)
        if bare.startswith("#") and not is_tight:
            self._at = at
            if " " not in bare:  # in INI and properties, it opens no comment
                yield Setting(name, bare)
        elif block := _BLOCK.fullmatch(bare):
            yield from self._block(name, start, block[1])
        else:
            while bare.endswith("\\") and self._at < len(text) and len(bare) < _LONGEST:
                self._at = self._end_of_line(self._at + 1)
                bare = text[at : self._at]
            yield from self._readings(name, bare, text[start : self._at], is_item)
            if " " in bare:  # a shell reads `A=b C=d` as two settings
                yield from _strays(bare)

    def _block(self, name: str, start: int, marker: str | None) -> Iterator[Setting]:
        """The lines of a here-document or of YAML's `|`. They are then read for settings too."""
        text = self._text
        indent = len(text[max(0, start - 256) : start].rpartition("\n")[2])
        for line in text[self._at : self._at + _LONGEST].split("\n")[1:]:
            stripped = line.strip()
            if stripped == marker or not (marker or not stripped or line[: indent + 1].isspace()):
                return
            if _BLOCK.fullmatch(stripped.rpartition(" ")[2]):
                return
            if stripped and (names.is_secret_name(name) or not _PLAINLY_SET.match(stripped)):
                yield Setting(name, stripped)

    def _readings(
        self, name: str, value: str, written: str, is_item: bool = False
    ) -> Iterator[Setting]:
        label, self._label = self._label, ""
        if name.lower() in _LABELS or (is_item and value.startswith("--")):
            self._label = value
        if label and (name.lower() == "value" or (is_item and label.startswith("--"))):
            name = label
        if is_item and (inner := re.fullmatch(r"([\w.-]{1,128})=(.*[^=].*)", value)):
            if not (names.is_secret_name(inner[1]) or names.is_plain_name(inner[1])):
                yield Setting(name, value)
            name, value, is_item = inner[1], inner[2], False
        readings = {value: None, _unescaped(value): None}
        readings[re.sub(_INNER_QUOTE, "'", value).replace("$$", "$")] = None
        if "&" in value:
            readings[re.sub("|".join(_ENTITIES), lambda found: _ENTITIES[found[0]], value)] = None
        for reading in readings:
            lines = [line.strip().removesuffix("\\") for line in reading.split("\n")]
            for each in lines if len(lines) > 1 else [reading]:
                yield Setting(name, each, "" if is_item or len(lines) > 1 else written)

    def _end_of_line(self, at: int) -> int:
        return end if (end := self._text.find("\n", at)) >= 0 else len(self._text)


def _strays(words: str) -> Iterator[Setting]:
    for word in words.split():
        if found := re.fullmatch(r"([A-Z_]{3,})=([^=].*)", word):
            yield Setting(found[1], found[2].strip("\"'"), word)
        else:
            yield Setting("", word.strip("\"'`,;()[]"), stray=True)


def _unescaped(value: str) -> str:
    def replace(found: re.Match[str]) -> str:
        if found[1]:
            return chr(int(found[1], 16))
        return {"n": "\n", "t": "\t", "r": "\r", None: ""}.get(found[2], found[2])

    joined = _ESCAPE.sub(replace, value).encode("utf-16", "surrogatepass")
    return joined.decode("utf-16", "replace")
