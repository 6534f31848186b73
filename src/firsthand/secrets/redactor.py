"""Replaces each secret by its name and a keyed fingerprint."""

import hmac
import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from firsthand import regex
from firsthand.model.events import Event
from firsthand.model.events.alerts import Secret
from firsthand.model.events.run import Start
from firsthand.secrets import assignments, files, names, shapes
from firsthand.secrets.files import Known
from firsthand.secrets.known_values import KnownValues
from firsthand.text import to_bytes

MOST_VALUES = 10_000  # known to one run; further ones are found by their shape alone
_DEEPEST = 200
_SHORT = 256  # characters of a text that may well come again, as a path or an argument does
_MOST_SHAPELESS = 100_000
_shapeless: set[str] = set()  # texts in which no secret's shape was found
_MARK = regex.lazy(r"\[redacted [\w.-]* [0-9a-f]{8}\]")


class Found(NamedTuple):
    start: int
    end: int
    name: str
    fingerprint: str
    known: Known | None  # None if it was found by its shape

    @property
    def mark(self) -> str:
        return _mark(self.name, self.fingerprint)


@lru_cache(4096)
def _shapes_in(text: str, certain: bool) -> Iterable[tuple[int, int, str]]:
    return tuple(shapes.find(text, certain))


class Redactor:
    def __init__(self, key: bytes, known: Iterable[Known] = ()) -> None:
        self._key = key
        self._known: dict[str, Known] = {}
        self._known_values = KnownValues()
        for secret in known:
            self.add(secret)

    @property
    def known(self) -> list[Known]:
        return list(self._known.values())

    def add(self, secret: Known) -> None:
        fits = names.SHORTEST_WORD <= len(secret.value) <= names.LONGEST
        if known := self._known.get(secret.value):
            if known.cautious and not secret.cautious:
                self._known[secret.value] = secret
        elif fits and len(self._known) < MOST_VALUES:
            self._known[secret.value] = secret
            self._known_values.add(secret.value)

    def learn_file(self, path: str, data: bytes) -> list[Known]:
        for known in (found := files.secrets(path, data)):
            self.add(known)
        return found

    def learn(self, events: Iterable[Event]) -> None:
        """Take in the secrets that these events make known. Whoever follows a live run calls
        this on the events of every kind, before showing them."""
        for event in events:
            if type(event) is Secret:
                self.add(Known(event.name, event.value, event.path, event.cautious))
            elif type(event) is Start:
                for name, value in event.env.items():
                    for secret in names.secrets_in(name, value):
                        self.add(Known(name, secret))

    def fingerprint(self, value: str) -> str:
        """The same for one value in every run of a store, and no help in guessing it."""
        return hmac.digest(self._key, to_bytes(value), "sha256").hex()[:8]

    def find(self, text: str, certain: bool = False) -> list[Found]:
        """The secrets in `text`, in order. Those that overlap count as one. With `certain`, only
        those that a finding may rest on."""
        if len(text) < names.SHORTEST_WORD:
            return []
        spans = [
            (start, -end, 0, value)
            for start, end, value in self._known_values.find(text)
            if not (certain and self._known[value].cautious)
        ]
        spans += [
            (start, -end, 1 if name in shapes.CERTAIN else 2, name)
            for start, end, name in (_shapes_in if len(text) <= _SHORT else shapes.find)(
                text, certain
            )
            if not _is_in_mark(text, start, end)
        ]
        found: list[Found] = []
        for start, negated, by_shape, word in sorted(spans):
            end, known = -negated, None if by_shape else self._known[word]
            if found and start < found[-1].end:
                last = found.pop()
                start, end = last.start, max(end, last.end)
                if last.known or not known:
                    found.append(last._replace(end=end))
                    continue
            name, value = (known.name, word) if known else (word, text[start:end])
            found.append(Found(start, end, name, self.fingerprint(value), known))
        return found

    def finds_in_any(self, words: set[str]) -> bool:
        """For short texts that come again and again, from run to run, as paths do."""
        if self._known and any(self._known_values.find("\n".join(words))):
            return True
        if (new := words - _shapeless) and any(shapes.find("\n".join(new))):
            return True
        if len(_shapeless) > _MOST_SHAPELESS:
            _shapeless.clear()
        _shapeless.update(word for word in new if len(word) <= _SHORT)
        return False

    def text(self, text: str) -> str:
        return self._masked(text, self.find(text))

    def split(self, text: str, cuts: Iterable[int]) -> list[str]:
        """Redacted as a whole, and cut at these ascending places of the original. A secret that
        lies across a cut has its mark in the first of its pieces."""
        found = [it for it in self.find(text) if not _MARK.fullmatch(text, it.start, it.end)][::-1]
        pieces, at = [], 0
        for cut in [*cuts, len(text)]:
            parts = []
            while found and found[-1].start < cut:
                secret = found.pop()
                parts += [text[at : secret.start], secret.mark]
                at = secret.end
            pieces.append("".join([*parts, text[at:cut]]))
            at = max(at, cut)
        return pieces

    def _masked(self, text: str, secrets: list[Found]) -> str:
        pieces, at = [], 0
        for found in secrets:
            # In a bundle, a secret's value is its own mark.
            if not _MARK.fullmatch(text, found.start, found.end):
                pieces += [text[at : found.start], found.mark]
                at = found.end
        return "".join([*pieces, text[at:]]) if pieces else text

    def value(self, value: Any) -> Any:
        """Any JSON. A string is also judged by its key, or by the flag or header name before it,
        and a list of strings as the command line that it may be."""
        return self._value(value, "", 0)

    def _value(self, value: Any, name: object, depth: int) -> Any:
        if isinstance(value, str):
            shown = self.text(value)
            if shown is value and name and isinstance(name, str) and _is_given(name, value):
                return _mark(name.strip("-"), self.fingerprint(value))
            return shown
        if not isinstance(value, dict | list | tuple):
            return value
        if depth > _DEEPEST:
            return "[nested too deeply to show]"
        if isinstance(value, dict):
            return {
                self._value(key, "", depth): self._value(item, key, depth + 1)
                for key, item in value.items()
            }
        items = [
            self._value(item, before if len(value) == 2 or _is_flag(before) else "", depth + 1)
            for before, item in zip(["", *value], value, strict=False)
        ]
        is_words = len(items) > 1 and all(isinstance(item, str) for item in items)
        return self._as_command(items) if is_words else items

    def _as_command(self, words: list[str]) -> list[str]:
        """Masks what only the words before it show to be a secret."""
        line, start = " ".join(words), 0
        spans = sorted(shapes.find(line, public=False), reverse=True)
        for index, word in enumerate(words if spans else ()):
            end, within = start + len(word), list[Found]()
            while spans and spans[-1][0] < end:
                first, last, name = spans.pop()
                first, last = first - start, min(last, end) - start
                is_new = not (within and first < within[-1].end) and not _is_in_mark(
                    word, first, last
                )
                if first >= 0 and is_new:
                    within.append(
                        Found(first, last, name, self.fingerprint(word[first:last]), None)
                    )
            words[index], start = self._masked(word, within), end + 1
        return words


class _Run(Protocol):
    def events(self, kinds: Collection[str] | None = None) -> Iterator[Event]: ...

    def secret(self, purpose: str) -> bytes: ...


def redactor_of(reader: _Run) -> Redactor:
    """The redactor of a run, which knows every secret recorded so far."""
    redactor = Redactor(reader.secret("fingerprint"))
    redactor.learn(reader.events(("start", "secret")))
    return redactor


def _is_in_mark(text: str, start: int, end: int) -> bool:
    """A mark reads as a secret's name and a value, and must not be masked again."""
    opening = text.rfind("[redacted ", max(0, start - 70), start + 10)
    mark = _MARK.match(text, opening) if opening >= 0 else None
    return mark is not None and end <= mark.end()


def _is_flag(word: object) -> bool:
    return isinstance(word, str) and word.startswith("--")


def _is_given(name: str, value: str) -> bool:
    return assignments.SHORTEST <= len(value) <= names.LONGEST and assignments.is_given(name, value)


def _mark(name: str, fingerprint: str) -> str:
    # Safe inside a JSON string, whatever a file called the value.
    return f"[redacted {re.sub(r'[^A-Za-z0-9_.-]', '', name)[:48] or 'secret'} {fingerprint}]"
