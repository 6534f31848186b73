"""Secrets known by the shapes in a public rule set: Kingfisher's, which holds those of Betterleaks,
the successor of gitleaks. The build copies the patterns out of its package (see hatch_build.py).

RE2 tries them all in one pass, in linear time. Compiling them takes some 70 ms, which is spent only
when a text has something in it that could be a token.
"""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from firsthand import regex
from firsthand.secrets.value_kinds import could_be_secret, is_words

_TOKEN_LIKE = regex.lazy(r"[0-9](?:[A-Za-z0-9]{7}|(?<=[A-Za-z0-9]{8}))|[A-Z][A-Za-z]{23}")
_SHORTEST = 16


def find(text: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and name of each secret, in no order."""
    if len(text) < _SHORTEST or not (_together.cache_info().currsize or _TOKEN_LIKE.search(text)):
        return
    data = text.encode("ascii", "replace")  # a byte for each character, so that offsets agree
    for number in _together().Match(data) or ():
        name, pattern, group = _rules()[number]
        for found in compiled(pattern).finditer(data):
            start, end = found.span(group) if found.start(group) >= 0 else found.span()
            value = text[start:end]
            if _TOKEN_LIKE.search(value) and could_be_secret(value) and not is_words(value):
                yield start, end, name


def prepare() -> None:
    _together()


@cache
def compiled(pattern: str) -> Any:
    """For bytes."""
    import re2

    return re2.compile(pattern.encode(), _options())


@cache
def _rules() -> list[tuple[str, str, int]]:
    """Each one's name, its pattern, and the group that holds the secret."""
    table = json.loads(Path(__file__).with_name("public_rules.json").read_bytes())
    return [(name, pattern, group) for name, pattern, group in table["rules"]]


@cache
def _together() -> Any:
    import re2

    patterns = re2.Set.SearchSet(_options())
    for _, pattern, _ in _rules():
        patterns.Add(pattern.encode())
    patterns.Compile()
    return patterns


def _options() -> Any:
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.max_mem = 32 << 20
    options.log_errors = False
    return options
