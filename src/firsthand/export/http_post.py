"""HTTP POST to an address that the user gave, whose path may itself be a secret."""

import http.client
import urllib.error
import urllib.request
from urllib.parse import urlsplit

from firsthand.errors import FirsthandError

_TIMEOUT, _LONGEST_ANSWER = 30, 64 << 10


class Undelivered(FirsthandError):
    def __init__(self, cause: str, status: int = 0) -> None:
        super().__init__(cause, "Check the address, its credentials, and that the server is up.")
        self.status = status  # 0 if no answer came


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would turn the POST into a GET, and take its credentials to another host."""

    def redirect_request(self, *_: object) -> None:
        return None


class Endpoint:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            is_plain = url.isascii() and url.isprintable() and " " not in url
            is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_plain = is_whole = False
        if not is_plain or not is_whole or "@" in parts.netloc:
            raise FirsthandError(
                "that is not a URL to post to",
                "Give http://HOST[:PORT]/PATH or https://..., with no user name or password.",
            )
        self.url, self.host = url, parts.netloc
        self._opener = urllib.request.build_opener(_NoRedirects)

    def post(self, body: bytes, headers: dict[str, str]) -> bytes:
        request = urllib.request.Request(self.url, body, {"User-Agent": "firsthand"} | headers)
        try:
            with self._opener.open(request, timeout=_TIMEOUT) as response:
                return bytes(response.read(_LONGEST_ANSWER))
        except urllib.error.HTTPError as error:
            error.close()
            raise Undelivered(f"{self.host} answered {error.code}", error.code) from None
        except (OSError, http.client.HTTPException) as error:
            reason = getattr(error, "reason", error)
            raise Undelivered(f"can't reach {self.host}: {reason}") from None
        except ValueError:  # its words would quote the value
            raise FirsthandError(
                f"a header for {self.host} is not valid", "Remove line breaks and non-ASCII text."
            ) from None
