"""What a value looks like: random, made of words, or plainly no secret."""

import re

from firsthand import regex

_JUDGED = 256  # characters of a value
# Runs of one kind of character: a name that a person made up has few, a random string many.
_RUNS = regex.lazy(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
_SEPARATORS = regex.lazy(r"[-_./ ,:]+")
_WORD = regex.lazy(
    r"[^\W\dA-Z]{0,20}+(?:[A-Z][^\W\dA-Z]{2,20}+|Id|Ui|Ai|Db|To|Of|On|In|By|Is|At|Up)*+"
    r"|[A-Z]{1,20}|\d{1,8}"
)
_HEX = regex.lazy(r"[0-9a-f]{20,}")
_LONG_RUN = regex.lazy(r"[A-Za-z0-9]{10,}")

_SWITCHES = frozenset(
    {"true", "false", "yes", "no", "on", "off", "null", "none", "nil", "undefined", "auto"}
    | {"required", "optional", "enabled", "disabled", "default", "include", "same-origin"}
    | {"localhost", "127.0.0.1", "0.0.0.0", "development", "production", "staging", "local"}
)
# What manuals and images use where anyone may know the password.
_WELL_KNOWN = frozenset(
    {"password", "passwd", "pass", "pwd", "secret", "token", "key", "secret_key", "secret-key"}
    | {"postgres", "mysql", "redis", "root", "admin", "guest", "user", "test", "testing123", "dev"}
    | {"foo", "bar", "baz", "string", "x-oauth-basic"}
)
_STAND_IN_WORD = regex.lazy(
    r"example|sample|change[-_ ]?(?:me|this|it)|replace|your[-_ a-z]|[-_ ]here$|dummy|todo", re.I
)
_STAND_IN = regex.lazy(
    r"placeholder|redacted|x{6}|\*{5}|^\*{3}|\*{3}$|\.{3}$|…|EXAMPLE(?:KEY)?$", re.I
)
# The whole value names another. `$ecret1` and `%9fK2x` don't.
_REFERENCE = regex.lazy(
    r"\$\{[\w.:\[\]/ -]+(?:\?[^}]*)?\}|\$?\{\{.*\}\}|<%.*%>|#\{[\w.:\[\]'\" ]+\}|%\([a-z_]+\)s"
    r"|\$\([a-z][\w./-]*(?: .*)?\)|`[a-z][\w./-]* .*`|\$\([A-Z_]+\)|%[A-Z_]{3,}%|%env\(.*\)%"
    r"|\$(?:env:)?[A-Z]+(?:_[A-Z0-9]+)+|\$[A-Z]*(?:TOKEN|KEY|SECRET|PASS|PASSWORD|PWD|HOME|USER)"
    r"|\$(?:[a-z]+_)*(?:token|key|secret|pass|password)|\{(?:env:|file:)?[A-Za-z_./~-]*\}"
    r"|<[A-Za-z_ -]+>|\[[A-Za-z_ -]+\]|%s|op://.*|arn:aws[\w:/*.-]+|![A-Za-z]+ .*"
    r"|(?:var|local|data|module|each|[a-z]+(?:_[a-z]+)+)(?:\.[a-z_]+)+"
)
_PATH = regex.lazy(
    r"(?:~|\.\.?|\$\{?[A-Z_]+\}?)?(?:/[\w.@-]++)++/?|[\w./~-]+\.(?:pem|key|json|txt|crt|sock|p12)"
    r"|[\w.-]++(?:/[\w-]++)++\.[a-z]{1,7}"
)


def looks_random(value: str) -> bool:
    if len(value) < 12 or " " in value:
        return False
    if _HEX.fullmatch(value) and not value.isdigit() and len(set(value)) > 5:
        return True
    runs = _RUNS.findall(value[:_JUDGED])
    if len(runs) < 5 or (value.count(".") > 1 and not any(map(str.isalpha, runs))):
        return False
    mixed = any(map(str.isdigit, runs)) and any(map(str.isalpha, runs))
    return sum(map(len, runs)) / len(runs) < (4 if mixed else 2.4)


def has_random_part(value: str) -> bool:
    """Whether some ten letters and digits in a row spell nothing."""
    runs = (run.rstrip("0123456789") for run in _LONG_RUN.findall(value[:_JUDGED]))
    return any(len(_RUNS.findall(run)) > 2 and not _WORD.fullmatch(run) for run in runs)


def is_words(value: str) -> bool:
    """Whether it reads as words and small numbers, as `us-east-1` and `userName` do."""
    parts = _SEPARATORS.split(value[:_JUDGED])
    odd = [part for part in parts if not _WORD.fullmatch(part)]
    if not odd:
        return not (value.isdigit() and len(value) > 5)
    return len(odd) == 1 and len(odd[0]) <= 4 and odd[0].isalnum()  # s3, utf8, gpt-4o


def is_path(value: str) -> bool:
    if len(value) > _JUDGED or not _PATH.fullmatch(value):
        return False
    parts = (part for part in value.split("/") if not (part.islower() or is_words(part)))
    is_odd = has_random_part(value) or any(re.search(r"\d", part) for part in parts)
    return is_words(value) or (value.count("/") != 1 and not is_odd)


def could_be_secret(value: str) -> bool:
    """False for what stands where a secret would: a switch, a reference, a path or a stand-in."""
    lowered = value.lower()
    return not (
        len(set(value)) < 2
        or lowered in _SWITCHES
        or lowered in _WELL_KNOWN
        or (_REFERENCE.fullmatch(value[:_JUDGED]) and not has_random_part(value))
        or _STAND_IN.search(value)
        or (_STAND_IN_WORD.search(value) and is_words(value))
        or is_path(value)
    )
