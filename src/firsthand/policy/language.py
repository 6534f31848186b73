"""Reads the rule language: ActPlane's, with the additions that docs/reference/policy.md lists.

No word is reserved, and line breaks mean nothing. `and` and `or` apply from left to right, with
neither binding tighter, because that is how ActPlane reads them.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from firsthand.errors import FirsthandError
from firsthand.policy.syntax import (
    EFFECTS,
    KIND_OF,
    OPERATIONS,
    Clause,
    Expression,
    Pattern,
    Place,
    Rule,
    Rules,
    Source,
    error,
    nearest,
)

MAX_TERMS = 64
MAX_NAME = 100
MAX_REASON = 2000

_TOKEN = re.compile(r'\s+|#[^\n]*|(?P<string>"[^"]*"?)|(?P<word>[:=()]|[^\s":=()]+)')
_DECLARATIONS = ("rule", "source", "declassify", "endorse")
_WRONG_QUOTES = "'`\u2018\u2019\u201c\u201d\u201e\u00ab"


class _Token(NamedTuple):
    kind: str  # word, string or end
    text: str
    place: Place


def parse(
    text: str, place_of: Callable[[int, int], Place] | None = None, exact: bool = False
) -> Rules:
    """`place_of` turns a line and a column of the text, from 0, into a place in its file. With
    `exact`, every path pattern is exact, as in ActPlane."""
    place_of = place_of or (lambda line, column: Place("rules", line + 1, column + 1))
    return _Parser(_tokens(text, place_of), exact).policy().with_exact_exceptions()


def _tokens(text: str, place_of: Callable[[int, int], Place]) -> list[_Token]:
    tokens, line, line_start = [], 0, 0
    for found in _TOKEN.finditer(text):
        typed = found[0]
        if found.lastgroup:
            place = place_of(line, found.start() - line_start)
            if found.lastgroup == "word":
                tokens.append(_Token("word", typed, place))
            elif len(typed) < 2 or typed[-1] != '"' or ("\n" in typed and not _explains(tokens)):
                raise error(place, "this quotation mark is never closed", 'End the text with ".')
            else:
                tokens.append(_Token("string", typed[1:-1], place))
        if "\n" in typed:
            line += typed.count("\n")
            line_start = found.start() + typed.rindex("\n") + 1
    return [*tokens, _Token("end", "", tokens[-1].place if tokens else place_of(0, 0))]


def _explains(tokens: list[_Token]) -> bool:
    return bool(tokens) and tokens[-1][:2] == ("word", "because")


class _Parser:
    def __init__(self, tokens: list[_Token], exact: bool) -> None:
        self._tokens, self._at, self._exact = tokens, 0, exact
        self._tried: list[str] = []  # the words that could have come at this token
        self._warnings: list[str] = []
        self._terms = 0

    @property
    def _next(self) -> _Token:
        return self._tokens[self._at]

    def _take(self) -> _Token:
        self._at += 1
        self._tried = []
        return self._tokens[self._at - 1]

    def _accept(self, *words: str) -> str:
        if self._next.kind == "word" and self._next.text in words:
            return self._take().text
        self._tried += words
        return ""

    def _expect(self, *words: str) -> str:
        if found := self._accept(*words):
            return found
        raise self._unexpected(" or ".join(f"`{word}`" for word in words))

    def _unexpected(self, wanted: str, remedy: str = "") -> FirsthandError:
        kind, text, place = self._next
        found = {"word": f"`{text[:60]}`", "string": f'"{text[:60]}"', "end": "the end"}[kind]
        if kind == "word" and text[0] in _WRONG_QUOTES:
            remedy = 'Put text between straight double quotes: "like this".'
        elif self._tried:
            remedy = nearest(text, self._tried, remedy)
        return error(place, f"expected {wanted}, but found {found}", remedy)

    def _name(self, what: str) -> _Token:
        kind, text, place = self._next
        if kind != "word" or text in ":=()":
            raise self._unexpected(what, "Write it as one word, with no quotes.")
        if len(text.encode()) > MAX_NAME or not text.isprintable():
            raise error(place, f"{what} must be printable, and at most {MAX_NAME} bytes long")
        return self._take()

    def _string(self, what: str) -> _Token:
        if self._next.kind != "string":
            raise self._unexpected(what, f'Put it in double quotes: "{self._next.text[:60]}".')
        return self._take()

    def _pattern(self, kind: str, excuses: bool = False) -> Pattern:
        _, text, place = self._string("a pattern")
        if not text.strip():
            raise error(place, "this pattern is empty", 'Write "**" to match everything.')
        exact = self._exact or excuses or kind != "file"
        if kind != "endpoint" and re.search(r"\{.*,.*\}", text):
            self._warnings.append(f"{place}: {{a,b}} is not a wildcard; write a pattern for each")
        elif kind != "endpoint" and exact and re.search(r"\?|\[.+\]", text):
            self._warnings.append(f"{place}: only * and ** are wildcards here; ? and [] are not")
        if kind == "exec" and " " in text and "/" not in text:
            apart = " ".join(f'"{word}"' for word in text.split())
            self._warnings.append(f"{place}: this names one program; for arguments write {apart}")
        arguments = []
        while kind == "exec" and self._next.kind == "string":
            arguments.append(self._take().text)
        return Pattern(text, tuple(arguments), place, exact)

    def _patterns(self, kind: str, again: str, excuses: bool = True) -> tuple[Pattern, ...]:
        patterns = [self._pattern(kind, excuses)]
        while self._accept("or"):
            self._accept(again)
            patterns.append(self._pattern(kind, excuses))
        return tuple(patterns)

    def policy(self) -> Rules:
        rules, sources = list[Rule](), list[Source]()
        while self._next.kind != "end":
            word = self._accept(*_DECLARATIONS)
            if not word:
                raise self._unexpected("a clause or a declaration" if rules else "a declaration")
            if word == "rule":
                rules.append(self._rule())
                continue
            label = self._name("a label").text
            self._expect("=" if word == "source" else "by")
            kind = self._expect(*(("file", "endpoint", "exec") if word == "source" else ("exec",)))
            role: Any = kind if word == "source" else word
            sources.append(Source(label, role, self._pattern(kind)))
        return Rules(tuple(rules), tuple(sources), (), tuple(self._warnings))

    def _rule(self) -> Rule:
        _, name, place = self._name("the rule's name")
        self._expect(":")
        clauses, reason = [], ""
        while word := self._accept(*EFFECTS, "because"):
            if word != "because":
                clauses.append(self._clause(word))
                continue
            _, reason, where = self._string("the reason")
            if len(reason) > MAX_REASON:
                raise error(where, f"a reason can be at most {MAX_REASON:,} characters long")
        if not clauses:
            raise self._unexpected(f"a clause of rule {name}", "Start it with block, for example.")
        if not reason:
            self._warnings.append(f"{place}: rule {name} has no `because` to tell the agent")
        return Rule(name, tuple(clauses), " ".join(reason.split()), place)

    def _clause(self, effect: str) -> Clause:
        operation = self._accept(*OPERATIONS)
        if not operation:
            raise self._unexpected("an operation")
        kind = KIND_OF[operation]
        if not self._accept(kind) and self._next.kind == "word":
            raise self._unexpected(f"`{kind}` and a pattern in double quotes, after `{operation}`")
        fields: dict[str, Any] = {"target": self._pattern(kind)}
        if self._accept("if"):
            self._terms = 0
            fields["when"] = self._expression()
        if self._accept("unless"):
            fields |= self._condition(kind)
        return Clause(effect=effect, operation=operation, **fields)

    def _expression(self) -> Expression:
        left, last = self._term(), ""
        while True:
            place = self._next.place
            form: Any = self._accept("and", "or")
            if not form:
                return left
            if (last, form) == ("or", "and"):
                self._warnings.append(f"{place}: `A or B and C` means `(A or B) and C`")
            left, last = Expression(form, parts=(left, self._term()), place=place), form

    def _term(self) -> Expression:
        self._terms += 1
        if self._terms > MAX_TERMS:
            raise error(self._next.place, f"an `if` can have at most {MAX_TERMS} terms")
        if self._accept("true"):
            return Expression("true")
        if self._accept("not"):
            return Expression("not", parts=(self._term(),))
        if self._accept("("):
            inner = self._expression()
            self._expect(")")
            return inner
        self._tried = []
        _, label, place = self._name("a label")
        return Expression("label", label, place=place)

    def _condition(self, kind: str) -> dict[str, Any]:
        word = self._expect("target", "lineage-includes", "after")
        if word == "target":
            word += " not" if self._accept("not") else ""
            return {"unless": word, "condition": self._patterns(kind, "target", word == "target")}
        self._expect("exec")
        fields: dict[str, Any] = {"unless": word, "condition": self._patterns("exec", "exec")}
        if word == "after" and self._accept("exits"):
            status = self._next.text
            if not re.fullmatch("[0-9]{1,3}", status) or int(status) > 255:
                raise self._unexpected("an exit status", "Write `exits 0` to require success.")
            fields["exits"] = int(self._take().text)
        since: list[tuple[str, Pattern]] = []
        while word == "after" and self._accept("or" if since else "since"):
            operation = self._expect("write", "read", "exec")
            self._accept("file")
            since.append((operation, self._pattern(KIND_OF[operation])))
        return fields | {"since": tuple(since)}
