"""Matches patterns and label expressions directly, for the reference evaluator."""

import ipaddress
import re
from collections.abc import Hashable
from typing import Literal, NamedTuple

from firsthand.model import hosts, path_patterns
from firsthand.policy import patterns
from firsthand.policy.patterns import Anchors
from firsthand.policy.syntax import Expression, Pattern


class Program(NamedTuple):
    names: tuple[str, ...]
    proven: int  # how many of the names, from the first, can open a gate
    arguments: tuple[str, ...] = ()
    nodes: tuple[Hashable, ...] = ()  # the executable and the script


class Endpoint(NamedTuple):
    name: str  # empty if it was reached by address
    address: int
    port: int
    # What is being judged: a name's address comes later, and a Unix socket has neither.
    part: Literal["whole", "name", "address", "none"]
    socket: Hashable
    sink: Hashable  # where what is sent goes
    source: Hashable  # where what is received comes from
    admitted: bool = False

    def __str__(self) -> str:
        ip = ipaddress.IPv6Address(self.address)
        return hosts.join(self.name or str(ip.ipv4_mapped or ip), self.port)


def holds_for(when: Expression, labels: frozenset[str]) -> bool:
    if when.form == "label":
        return when.label in labels
    parts = (holds_for(part, labels) for part in when.parts)
    return not any(parts) if when.form == "not" else any(parts) if when.form == "or" else all(parts)


class Matcher:
    def __init__(self, anchors: Anchors) -> None:
        self._anchors = anchors
        self._paths: dict[tuple[str, bool], re.Pattern[str]] = {}
        self._words: dict[str, re.Pattern[str]] = {}
        self._endpoints: dict[str, tuple[re.Pattern[str], list[patterns.Range]]] = {}

    def __call__(self, pattern: Pattern, what: tuple[str, ...] | Program | Endpoint) -> bool:
        """A plain tuple holds the paths of one file."""
        if isinstance(what, Endpoint):
            return what.part != "none" and self._endpoint(pattern, what)
        if isinstance(what, Program):
            return self(pattern, what.names) and all(
                any(map(self._word(wanted, pattern).fullmatch, what.arguments))
                for wanted in pattern.arguments
            )
        if (key := (pattern.text, pattern.exact)) not in self._paths:
            self._paths[key] = path_patterns.regex(patterns.of_path(pattern, self._anchors))
        return any(map(self._paths[key].fullmatch, what))

    def _word(self, text: str, pattern: Pattern) -> re.Pattern[str]:
        if text not in self._words:
            self._words[text] = path_patterns.regex([patterns.of_word(text, pattern)])
        return self._words[text]

    def _endpoint(self, pattern: Pattern, to: Endpoint) -> bool:
        if pattern.text not in self._endpoints:
            globs, ranges = patterns.of_endpoint(pattern)
            self._endpoints[pattern.text] = path_patterns.regex(globs), ranges
        names, ranges = self._endpoints[pattern.text]
        return bool(names.fullmatch(f"{to.name}:{to.port}")) or any(
            to.part != "name"
            and span.port in (0, to.port)
            and span.address >> 128 - span.bits == to.address >> 128 - span.bits
            for span in ranges
        )
