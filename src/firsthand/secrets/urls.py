"""The parts of a URL that are secret. Its host stays readable."""

from collections.abc import Callable, Iterator

from firsthand import regex
from firsthand.secrets.value_kinds import could_be_secret, has_random_part, is_words, looks_random

_URL = regex.lazy(r"[A-Za-z][\w+.:-]{0,40}://\S*")
_USER = regex.lazy(r"([^/:?#\[]*+):(?!(?:\d+|\$\{?\w+\}?|\{\w*\}|%[sd])(?:[/?#]|$))")
# A password may hold `@` and `/`, so it ends at the first `@` that a whole host follows.
_HOST = regex.lazy(r"@(?:localhost|[a-z0-9-]++(?:\.[a-z0-9-]++)++|[\w-]++(?=:\d))(?::\d+)?(?:/|$)")
_USER_ALONE = regex.lazy(r"([^/:?#@]++)@")
_PARAMETER = regex.lazy(r"[?&;#]([\w.-]{1,64}+)=([^&;#]++)")
_SEGMENT = regex.lazy(r"/([^/?#&]{8,}+)")
_BEFORE_QUERY = regex.lazy(r"[^?#]*")
# Whoever knows such an address can use it.
_CAPABILITY = regex.lazy(r"hook|\bmcp\b|/bot\d|hc-ping\.|\.infura\.|\.alchemy\.|\.quiknode\.")
_COMMIT = regex.lazy(r"[0-9a-f]{40}")
_TEMPLATE = regex.lazy(r"\$\{|\{[\w.()]*\}|%\(|%s")


def is_url(value: str) -> bool:
    return "://" in value and _URL.fullmatch(value) is not None


def secrets(
    url: str, is_credential: Callable[[str], bool], private: bool = False
) -> Iterator[tuple[int, int, str]]:
    """The start, end and name of each. All that looks random in a `private` URL is one."""
    host = start = url.index("://") + 3
    if "@" in url:
        if (user := _USER.match(url, start)) and (at := _end_of_password(url, user.end())) > 0:
            if _is_given(password := url[user.end() : at]) and password != user[1]:
                yield user.end(), at, "password"
            host = at + 1
        elif user := _USER_ALONE.match(url, start):
            host = user.end()
        if user and host > start and _is_token(user[1]):
            yield *user.span(1), "token"
    for found in _PARAMETER.finditer(url, host):
        name, value = found.groups()
        if is_credential(name) or name == "sig":
            if len(value) >= 8 and _is_given(value) and (private or not is_words(value)):
                yield *found.span(2), name
        elif private and _is_token(value):
            yield *found.span(2), name
    path = _BEFORE_QUERY.match(url, host)
    if path and (private or _CAPABILITY.search(path[0])):
        for found in _SEGMENT.finditer(url, host, path.end()):
            if _is_token(found[1]) and (private or not _COMMIT.fullmatch(found[1])):
                yield *found.span(1), "token"


def _end_of_password(url: str, start: int) -> int:
    return found.start() if (found := _HOST.search(url, start)) else url.rfind("@", start)


def _is_given(value: str) -> bool:
    return could_be_secret(value) and not _TEMPLATE.search(value)


def _is_token(value: str) -> bool:
    if len(value) < 12 or is_words(value):
        return False
    return (has_random_part(value) or looks_random(value)) and _is_given(value)
