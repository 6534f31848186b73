"""Secrets in any text that are known by the name before them, as in `password = "…"`.

Most text with such names is code or prose that only mentions a secret, so here a value must show
that it is one. In a file that is for secrets it is the other way round: see files.py.
"""

import json
import re
from collections.abc import Iterator

from firsthand import regex
from firsthand.secrets import after_names, names, urls
from firsthand.secrets.value_kinds import could_be_secret, has_random_part, is_words, looks_random

SHORTEST = 6
WORDS = ("pass", "pw", "secret", "token", "key", "auth", "cred", "salt", "pepper", "psk", "hook")
_SPELLED = [
    each for word in (*WORDS, "jwt", *names.FOREIGN) for each in (word, word.title(), word.upper())
]


def _any_of(words: set[str]) -> str:
    """A pattern that branches letter by letter, which is several times as quick as a list."""
    if len(words) == 1 or "" in words:
        return re.escape(min(words))
    firsts = sorted({word[0] for word in words})
    rests = ({word[1:] for word in words if word[0] == first} for first in firsts)
    return "|".join(f"{re.escape(a)}(?:{_any_of(b)})" for a, b in zip(firsts, rests, strict=True))


KEYWORDS = _any_of({*_SPELLED, *(json.dumps(word)[1:-1] for word in _SPELLED)})

_QUOTE = r"""\\?["']"""
_BREAK = r"(?:\s|\\[nrt]){0,40}+"
_SIGNS = (
    rf"(?:{_QUOTE})?{_BREAK}(?:value:[ ]|value=)",  # a list of variables, in YAML or XML
    rf"(?:{_QUOTE}\]?)?[ \t]{{0,24}}+(?:: ?[Ss]tr(?:ing)? ?=|:=|=>|=(?!=)|:(?!:))[ \t]{{0,24}}+",
    rf"{_QUOTE},{_BREAK}(?={_QUOTE})",  # the next argument
    rf"{_BREAK}- ",  # the next argument, in YAML
    "[ >]",
    "",  # anything else: see nearby.py
)
_NAMED = regex.lazy(rf"(?:{KEYWORDS})[A-Za-z0-9_-]{{0,24}}+({'|'.join(_SIGNS)})")
_NAME_BEFORE = regex.lazy(r"[A-Za-z0-9_-]*")
_VALUE = regex.lazy(
    r"""[bru]?(?:"((?:[^"\\\n]|\\.){0,512}+)"|\\"((?:[^"\\\n]|\\\\){0,512}+)\\"|'([^'\n]{0,512}+)')"""
    r"""|(?:\\?["'])?([^\s"'\\`]{1,512}+)"""
)
# Where a value without quotes gives way to the next setting, or to markup.
_NEXT = regex.lazy(r"[&;,](?:[A-Z]?[a-z_]{4,}(?:[A-Z][a-z]+)*|[A-Z_]{4,})=|</|[;,]$|&&")
_NEXT_PARAMETER = regex.lazy(r"[&;,][\w.-]+=|</|[;,&]$")
_LONG = 64  # a longer value is not searched for names again, which keeps the search quick
_CODE = regex.lazy(
    r"[-&*!$@(\[{]*[A-Za-z_]\w*(?:(?:\??\.|->|::)[A-Za-z_]\w*)*"
    r"(?:[(\[<].*[()\[\]>=,]|[(\[][bfru]?)?[)\]}:]*"
)
_CALL = regex.lazy(r"^[A-Za-z_][\w.]*[(\[][\w.=]*$|\.[a-z]\w*\(|\(\)|\)[.{;,]|=>|\.\.\.")
_CODE_HEAD = regex.lazy(r"[^A-Za-z_]*([\w.:>?-]*)")
_TEMPLATE = regex.lazy(
    r"\$\{[\w.]+[}:\[(]|\$\([\w-]+(?:\)|$)|\{[\w.!:]*\}|%\(\w+\)|%s\b|\\[wdsb]|\(\?|\[\^|a-z|0-9|<\||^string\?$"
)
_MENTION = regex.lazy("|".join((*WORDS, *names.FOREIGN)), re.I)
_SIGNING_KEY = regex.lazy(r"secret_key(?:_base)?$|(?:jwt|session|app|cookie|signing)_secret$", re.I)
_SAID = regex.lazy(r" +'([^'\n]{0,512}+)'")  # as in SQL: PASSWORD 'dragon'
_PROSE = regex.lazy(r"\s+[\w`'\"]")
_FLAG = regex.lazy(r"--[a-z-]+")


def find(text: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and name of each."""
    passed = 0
    for found in _NAMED.finditer(text):
        if found.start() < passed:
            continue
        lead = _NAME_BEFORE.match(text[max(0, found.start() - 48) : found.start()][::-1])
        begins = found.start() - (lead.end() if lead else 0)
        if begins < found.start() and text[begins - 1 : begins] == "\\":
            begins += 1  # the letter of an escape such as \n
        name, sign = text[begins : found.start(1)], found[1]
        if not names.is_secret_name(name):
            continue
        joins = _joins(name, sign, text[begins - 1 : begins])
        if not (joins and (value := _VALUE.match(text, found.end()))):
            yield from _near(text, name, found.start(1))
            continue
        (start, end), is_bare = value.span(value.lastindex or 0), value.lastindex == 4
        ending = _NEXT_PARAMETER if sign == "=" and name.islower() and name[0] != "-" else _NEXT
        if is_bare and (following := ending.search(text, start, end)):
            end = following.start()
        if end - start > _LONG:
            passed = end
        given = text[start:end]
        if urls.is_url(given):
            for first, last, _ in urls.secrets(given, names.is_credential_header, private=True):
                yield start + first, start + last, name.strip("-")
        elif is_given(name, given, sign, is_bare):
            passed = end
            yield end - len(names.without_scheme(given)), end, name.strip("-")
        else:
            yield from _near(text, name, found.start(1))


def _near(text: str, name: str, at: int) -> Iterator[tuple[int, int, str]]:
    said = _SAID.match(text, at) if name.isupper() and names.is_password_name(name) else None
    if said and is_given(name, said[1]):
        yield *said.span(1), name
    elif name.lower() != "pass" or not _PROSE.match(text, at):
        yield from (
            (start, end, name.strip("-")) for start, end in after_names.literals(text, name, at)
        )


def _joins(name: str, sign: str, before: str) -> bool:
    """Whether `sign` gives a value to this name. Some do so only for a flag, or in a tag."""
    if not sign:
        return False
    if sign == ">":
        return before == "<"
    if sign == " " or sign.endswith("- "):
        return bool(_FLAG.fullmatch(name))
    return "," not in sign or name.startswith("--") or name.isupper()


def is_given(name: str, value: str, sign: str = ":", is_bare: bool = False) -> bool:
    """Whether `value` is a secret given to `name`, and not code or prose that mentions one."""
    if not names.is_secret_name(name):
        return False
    value = names.without_scheme(value)
    if len(value) < SHORTEST or "://" in value or not could_be_secret(value):
        return False
    if not is_bare and "," not in sign and _is_phrase(name, value):
        return True
    if " " in value or (value.isalpha() and len(value) < 20 and mentions_secret(value[3:])):
        return False
    # As on a command line: PGPASSWORD=tr0ub4dor, --password tr0ub4dor.
    typed = (name.isupper() and sign == "=") or name.startswith("--")
    is_password = names.is_password_name(name)
    if is_words(value):
        if looks_random(value) and has_random_part(value):
            return True
        assigned = name.isupper() and "," not in sign and (typed or not is_bare)
        return is_password and assigned and value.isalpha() and not mentions_secret(value)
    if is_bare and _is_code(value, typed):
        return False
    if looks_random(value) and (has_random_part(value) or not mentions_secret(value)):
        return len(value) >= 32 or not _TEMPLATE.search(value)
    if _TEMPLATE.search(value) or sum(map(str.isalnum, value)) < 4:
        return False
    if is_password:
        return typed or (not is_bare and value.isascii()) or any(map(str.isdigit, value))
    has_both = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    has_both |= has_random_part(value)
    chosen = typed or (name.isupper() and not is_bare and "," not in sign)
    return chosen and len(value) >= names.SHORTEST and has_both and "." not in value


def mentions_secret(words: str) -> bool:
    return _MENTION.search(words) is not None


def _is_phrase(name: str, value: str) -> bool:
    """Whether it is a secret that a person wrote in words, and not a message or a constant."""
    if len(value) < 12 or not re.fullmatch(r"[a-z][a-z0-9 !_-]*", value):
        return False
    if _SIGNING_KEY.search(name):
        return not (value.isidentifier() and "_" in value and mentions_secret(value))
    return name.isupper() and names.is_password_name(name) and not mentions_secret(value)


def _is_code(value: str, typed: bool) -> bool:
    """`self.token`, `tokens[0]` and `get_key(path)` are, and `tr0ub4dor` is not."""
    if not typed and _CALL.search(value):
        return True
    if not _CODE.fullmatch(value) or not (head := _CODE_HEAD.match(value)):
        return False
    if value.lstrip("$@!*&").isalnum() or (typed and value.replace("_", "").isalnum()):
        return False
    return not has_random_part(head[1])
