"""The literals that follow a secret's name, whatever stands between: `?=`, `WITH`, `": [`, a call.

No syntax is assumed. The search goes on to the end of the statement, over any signs and a few
words. As the name may only be mentioned, a literal must look far more like a secret than one that
is plainly assigned.
"""

import re
from collections.abc import Iterator

from firsthand import regex
from firsthand.secrets import names, value_kinds

_PIECE = regex.lazy(
    r"""(?P<end>\n|\\n)|(?P<open>[(\[{])|(?P<close>[)\]}])"""
    r"""|[bru@N]?(?:"(?P<a>(?:[^"\\\n]|\\.){0,512}+)"|\\"(?P<b>[^"\\\n]{0,512}+)\\"|"""
    r"""'(?P<c>[^'\n]{0,512}+)'|`(?P<d>[^`\n]{0,512}+)`)"""
    r"""|(?P<word>[\w$%@][^\s"'`\\()\[\]{}<>,;=:]{0,511}(?<!\.))"""
    r"|(?P<stop>;|&&|[|#]\s(?<!: .\s))"
)
_END_OF_NAME = regex.lazy(r"""\\?["'`]\]?""")
_SETS = regex.lazy(r"[ \t]*(?::(?![:/])|=(?!=))")
_GOES_ON = regex.lazy(r"(?:[=:(\[{\\]|[:=] ?[|>][-+]?)\s*$")
# The value's own label, in a pair such as {"key": "api_secret", "value": "…"}.
_LABELS = r"(?:\w{0,12}[Vv]alues?|default|data|keys|current|string|text)"
_LABEL = regex.lazy(_LABELS)
_LABEL_NEXT = regex.lazy(rf"""\s{{0,80}}+\\?["'<]?{_LABELS}\\?["']?\s?[:=>]""")
# The name is itself a value, and up to three other fields stand before that label.
_PAIRED = regex.lazy(
    r"""(?:\\?["']|</\w++>)"""
    r"""(?:[\s,]{1,80}+"?(?!name|key)\w++"?[:=] ?(?:"[^"\n]{0,80}+"|\w++)){0,3}?"""
    rf"""(?:[\s,]|\\n){{0,80}}+\\?["'<]?{_LABELS}\\?["']?\s?(?=[:=>])"""
)
_NOT_A_LITERAL = regex.lazy(
    r"://|\\[wdsbxu]|\$\{|\{\w*\}|%[sd(]|\(\?|\[\^|a-z|0-9|^-|::|\(\)|\w\|\w+\|"
)
_TERM = regex.lazy(
    r"(?i:sha-?\d|md5|base\d\d|utf-?\d|aes-?\d|x509|pkcs|25519|oauth|int\d\d|float\d\d|ipv\d|rfc\d)"
)
_FARTHEST = 160  # characters from the name or from the last secret
_MOST_WORDS = 3


def literals(text: str, name: str, at: int) -> Iterator[tuple[int, int]]:
    """The start and end of the secret for a name that ends at `at`, or of each in a list."""
    quoted = _END_OF_NAME.match(text, at)
    paired = _PAIRED.match(text, at)
    at = last = found.end() if (found := paired or quoted) else at
    depth = words = 0
    is_direct = True  # nothing but signs and labels so far
    while (piece := _PIECE.search(text, at, at + _FARTHEST + 520)) and words <= _MOST_WORDS:
        kind, before, at = piece.lastgroup or "", at, piece.end()
        if piece.start() - last > _FARTHEST or kind == "stop":
            return
        if kind == "end":
            goes_on = _GOES_ON.search(text[max(0, piece.start() - 8) : piece.start()])
            if not (depth or (is_direct and (goes_on or _LABEL_NEXT.match(text, at)))):
                return
        elif kind in ("open", "close"):
            depth += 1 if kind == "open" else -1
            if depth < 0 or (kind == "close" and not depth):
                return
        elif _LABEL.fullmatch(value := piece[kind]):
            continue
        elif _SETS.match(text, at) or (kind != "word" and names.is_secret_name(value)):
            if _SETS.match(text, at) or not _is_secret(name, value):
                return  # another name's turn
            yield piece.span(kind)
        else:
            is_bare = kind == "word"
            if is_bare:
                gap = text[before : piece.start()]
                stands = (
                    is_direct and not depth and _is_bare_value(name, gap, value, text[at : at + 1])
                )
            else:
                stands = text[piece.start() - 1] != "[" or not text[piece.start() - 2].isalnum()
            if stands and _is_secret(name, value):
                yield piece.span(kind)
                if not depth:
                    return
                last = at
            elif not is_bare and not depth:
                return
            else:
                words += 1
                is_direct &= value in ("is", "to", "as")


def _is_bare_value(name: str, gap: str, value: str, after: str) -> bool:
    """Without quotes, most words are code."""
    if (
        after in ("(", "[")
        or (after == "<" and gap != ">")
        or not gap
        or re.search(r"[,.*&/]", gap)
        or value[0] in "$%@"
    ):
        return False
    if re.search(r"[._/]", value) and (_TERM.search(value) or not value_kinds.looks_random(value)):
        return False
    is_setting = name.isupper() or name.startswith("--") or names.is_password_name(name)
    return is_setting or (len(value) >= 20 and value_kinds.looks_random(value))


def _is_secret(name: str, value: str) -> bool:
    if len(value) < names.SHORTEST or not value_kinds.could_be_secret(value):
        return False
    is_random = value_kinds.has_random_part(value)
    if name.isupper() and is_random and len(value) >= 32 and "://" not in value:
        return value_kinds.looks_random(value.replace(" ", ""))  # a salt may hold any sign
    if " " in value or value_kinds.is_words(value) or _NOT_A_LITERAL.search(value):
        return False
    if len(value) >= 20 and value_kinds.looks_random(value) and (is_random or value.isalnum()):
        return True
    if _TERM.search(value) or re.search("(?i)key|token|secret|auth", value):
        return False
    has_both = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    return has_both and (names.is_password_name(name) or (is_random and "." not in value))
