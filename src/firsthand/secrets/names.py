"""Which named values are secrets: variables, settings, headers and flags."""

import re
from collections.abc import Iterator
from functools import lru_cache

from firsthand import regex
from firsthand.secrets import urls
from firsthand.secrets.value_kinds import could_be_secret, is_words, looks_random

__all__ = ["could_be_secret", "looks_random"]

SHORTEST = 8  # a shorter value turns up in other words by chance, so it counts only as a whole word
SHORTEST_WORD = 5
LONGEST = 8192

_CAMEL = regex.lazy(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_PASSWORD = (
    r"pass_?(?:word|wd|phrase|code)|.pwd"
    r"|(?:^|_|db|smtp|ssh|mail|admin|root|user|require|store|key)(?:pass|pw)"
)
_IN_OTHER_LANGUAGES = {
    "password": "passwort kennwort wachtwoord contraseña contrasena senha motdepasse mot_de_passe "
    "hasło haslo heslo lösenord salasana jelszó şifre пароль 密码 密碼 口令 パスワード 비밀번호",
    "secret": "geheimnis secreto segredo секрет 密钥 秘钥 密鑰",
    "token": "токен 令牌 トークン",
}
FOREIGN = {word: ours for ours, words in _IN_OTHER_LANGUAGES.items() for word in words.split()}
_FOREIGN = regex.lazy(rf"(?<![a-z])(?:{'|'.join(FOREIGN)})(?![a-zа-я])")  # noqa: RUF001
_ESCAPE = regex.lazy(r"\\+u([0-9a-fA-F]{4})")
# These mean a secret wherever they stand in a name, unless a later word says otherwise.
_STRONG = regex.lazy(
    r"(?:pass_?(?:word|wd|phrase|code)|secret|token|credentials?"
    r"|(?:api|access|private|secret|signing|encryption|master|license)_?key)\d*(?=_|$)"
)
# These have other meanings too, and count only at the end.
_WEAK = (
    rf"(?:{_PASSWORD}|(?:^|_)(?:key|auth|pat|dsn|authorization|cookie|salt|pepper|psk|creds|bearer"
    r"|pin|jwt|secrets|(?:api|secret|signing)_keys|passwords|masterauth)"
    r"|_headers|extra_?header|web_?hook(?:_ur[il])?)"
)
_VARIANTS = r"\d*(?:_(?:base|data|id|value|string|b64|base64|hex|prod|dev|test|live|old|v?\d+))*$"
_WEAK_NAME = regex.lazy(_WEAK + _VARIANTS)
_PASSWORD_NAME = regex.lazy(rf"(?:{_PASSWORD}){_VARIANTS}")
_PUBLIC_NAME = regex.lazy(
    r"(?:^|_)(?:public|publishable|pub|gpg|cache|sort|primary|foreign|partition|idempotency"
    r"|web_?socket|page|next|continuation|pagination)_(?:key|token)|^(?:key|salt)$"
    r"|(?:^|_)(?:skip|disable|enable|use|require|allow|allowed|expose|is|has|max|min|num)_"
)
# A name that ends in one of these says what its value is, and that is no secret.
_PLAIN_WORDS = """
    account address adapter agent algorithm alias app arn at audience backend branch bucket cache
    channel charset class client cluster cmd color command connection container context count
    currency database date db days debug delay descriptor description dialect dir directory disk
    domain driver email enabled encoding endpoint engine env environment error expires expiry
    field file filename flags folder format from group header helper home host hostname hosts id
    ids image index interval ip issuer key kind label lang language len length level lifetime limit
    line locale location log login machine mailer mechanism message method minutes mode model
    module ms name names namespace options opts org origin origins owner param path pattern
    platform policy port prefix profile project prompt protocol provider queue re ref regex region
    registry release repo repository required role root schema scheme scope scopes seconds sender
    server service size source stage status store subject suffix table tag target template text
    theme timeout timezone time title to topic ttl type tz uri url usage user username version zone
"""
_PLAIN = frozenset(_PLAIN_WORDS.split())
# They tell one secret from another, as in PASSWORD_DB, as often as they describe it.
_OWNERS = frozenset(
    {"account", "agent", "app", "backend", "client", "cluster", "database", "db", "email", "id"}
    | {"key", "log", "org", "project", "registry", "root", "server", "service", "stage", "user"}
)
_DIGESTS = frozenset({"sha", "sha1", "sha256", "commit", "revision", "digest", "checksum"})
_SCHEME = regex.lazy(r"(?:^|[:=] ?)(?:bearer|basic|token) +(\S+)$", re.I)


@lru_cache(4096)
def _words(name: str) -> str:
    """In English and lower case, joined by `_`."""
    name = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), name[-128:])
    words = re.sub(r"[\W_]+", "_", _CAMEL.sub("_", name).lower())
    return _FOREIGN.sub(lambda found: f"_{FOREIGN[found[0]]}_", words).replace("__", "_").strip("_")


@lru_cache(4096)
def is_secret_name(name: str) -> bool:
    words = _words(name)
    if len(name) > 256 or words in ("pwd", "oldpwd") or _PUBLIC_NAME.search(words):
        return False
    after = (words[found.end() :].split("_") for found in _STRONG.finditer(words))
    return bool(_WEAK_NAME.search(words)) or any(
        _PLAIN.intersection(rest) <= _OWNERS for rest in after
    )


@lru_cache(4096)
def is_password_name(name: str) -> bool:
    """Whether a person chooses the value, so that it need not look random."""
    return is_secret_name(name) and bool(_PASSWORD_NAME.search(_words(name)))


@lru_cache(4096)
def is_credential_header(name: str) -> bool:
    """Also of a parameter in a URL."""
    last = _words(name).rpartition("_")[2]
    if last == "signature" or name.lower() == "key" or name.lower().endswith("allow-credentials"):
        return True
    return last != "headers" and is_secret_name(name) and is_secret_name(f"x_{last}")


def is_plain_name(name: str) -> bool:
    """Whether the name says that its value is a host, a model, a level or the like."""
    return not is_secret_name(name) and _words(name).rpartition("_")[2] in _PLAIN


def is_digest_name(name: str) -> bool:
    return not is_secret_name(name) and _words(name).rpartition("_")[2] in _DIGESTS


def without_scheme(value: str) -> str:
    """What follows `Bearer` or `Authorization: basic`, or else the whole value."""
    return found[1] if " " in value and (found := _SCHEME.search(value[:LONGEST])) else value


def secrets_in(name: str, value: str) -> Iterator[str]:
    """The secret parts of a named value."""
    if urls.is_url(value):
        spans = urls.secrets(value, is_credential_header, private=is_secret_name(name))
        yield from filter(is_distinct, (value[start:end] for start, end, _ in spans))
    elif is_secret_name(name) and could_be_secret(value := without_scheme(value)):
        lists_names = _words(name).endswith("headers") and not re.search("[:=]", value)
        if not lists_names and is_distinct(value):
            yield value


def secret_in(name: str, value: str) -> str:
    """The first secret part of a named value, or an empty string."""
    return next(secrets_in(name, value), "")


def is_distinct(value: str) -> bool:
    """Whether a secret can be masked wherever it stands, and ordinary text still be read."""
    if len(value) >= SHORTEST:
        return len(value) <= LONGEST
    return len(value) >= SHORTEST_WORD and not is_words(value) and not value.isdigit()
