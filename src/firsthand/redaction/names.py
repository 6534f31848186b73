"""Which named values are secrets: variables, settings and flags."""

import re

from firsthand import regex

# Shorter values turn up in ordinary text by chance.
SHORTEST = 8
LONGEST = 8192

_CAMEL = regex.lazy(r"(?<=[a-z0-9])(?=[A-Z])")
_SECRET_NAME = regex.lazy(
    r"(?:pass(?:word|wd|phrase)|secret|token|apikey|credentials?"
    r"|(?:^|_)(?:pass|key|auth|pat|dsn|authorization|cookie)|_pwd)"
    r"(?:_(?:base|data|id|value|string|b64|base64|hex|prod|dev|test|live|v?\d+))*$"
)
_PUBLIC_NAME = regex.lazy(
    r"(?:^|_)(?:public|publishable|pub|gpg|cache|sort|primary|foreign|partition|idempotency"
    r"|websocket|page|next|continuation|pagination)_(?:key|token)|^key$"
)
_STAND_IN = regex.lazy(
    r"example|placeholder|change[-_ ]?me|your[-_ ]|[-_]here$|dummy|redacted|x{6}|\*{3}|\.{3}", re.I
)
_NOT_A_VALUE = regex.lazy(
    r"[$<{\[(%`]|(?:~|\.\.?)?(?:/[a-z_.][\w.-]*){2,}$|[\w./~-]+\.(?:pem|key|json|txt|crt|sock)$"
    r"|[a-z][a-z0-9+]*://[^@?]*$"
)
_COMMON = frozenset(
    {"password", "postgres", "localhost", "required", "optional", "disabled", "undefined"}
    | {"development", "production", "same-origin", "secret_key", "secret-key", "testing123"}
)
_URL_PASSWORD = regex.lazy(r"://[^\s/:@]{0,256}:([^\s/@]{1,256})@")
# Runs of one kind of character: a name that a person made up has few, a random string many.
_RUNS = regex.lazy(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")


def is_secret_name(name: str) -> bool:
    if len(name) > 128:
        return False
    words = _CAMEL.sub("_", name).lower().replace("-", "_").replace(".", "_").strip("_")
    return bool(_SECRET_NAME.search(words)) and not _PUBLIC_NAME.search(words)


def could_be_secret(value: str) -> bool:
    """False for what stands where a secret would: a reference, a path or a stand-in."""
    return (
        SHORTEST <= len(value) <= LONGEST
        and len(set(value)) > 3
        and value.lower() not in _COMMON
        and not _NOT_A_VALUE.match(value)
        and not _STAND_IN.search(value)
    )


def looks_random(value: str) -> bool:
    if len(value) < 12 or " " in value:
        return False
    runs = _RUNS.findall(value[:256])
    if len(runs) < 5 or (value.count(".") > 1 and not any(map(str.isalpha, runs))):
        return False
    mixed = any(map(str.isdigit, runs)) and any(map(str.isalpha, runs))
    return sum(map(len, runs)) / len(runs) < (4 if mixed else 2.4)


def secret_in(name: str, value: str, *, any_random: bool = False) -> str:
    """The secret part of a named value, or an empty string."""
    if "://" in value and (url := _URL_PASSWORD.search(value)):
        return url[1] if could_be_secret(url[1]) else ""
    if is_secret_name(name):
        value = value.removeprefix("Bearer ").removeprefix("Basic ")
    elif not (any_random and len(value) >= 20 and looks_random(value)) or _is_identifier(name):
        return ""
    return value if could_be_secret(value) else ""


def _is_identifier(name: str) -> bool:
    words = set(re.split(r"[^a-z0-9]+", _CAMEL.sub("_", name[:128]).lower()))
    return not words.isdisjoint(
        {"id", "uuid", "model", "version", "sha", "commit", "host", "name", "image", "public"}
        | {"bucket", "region", "arn", "path", "dir", "at", "date", "time", "refresh", "email"}
    )


def is_credential_header(name: str) -> bool:
    return is_secret_name(name) or name in ("key", "signature") or name.endswith("-signature")
