"""The user's own proxy, as their environment names it. No I/O."""

import contextlib
from collections.abc import Mapping
from urllib.parse import unquote_to_bytes, urlsplit

import msgspec

from firsthand.errors import FirsthandError
from firsthand.ledger.keys import to_base64
from firsthand.model import hosts


class Proxy(msgspec.Struct, frozen=True):
    host: str
    port: int
    tls: bool
    headers: list[tuple[str, str]]

    def __str__(self) -> str:
        return hosts.join(self.host, self.port)

    __repr__ = __str__  # the headers hold a password


class Proxies:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._by_tls = {True: _named(environ, "https_proxy"), False: _named(environ, "http_proxy")}
        self._direct: list[hosts.HostRule] = []
        listed = environ.get("no_proxy") or environ.get("NO_PROXY", "")
        for entry in listed.replace(",", " ").split():
            entry = entry if entry == "*" else entry.lstrip("*.")
            for spelling in (entry, f"*.{entry}"):
                with contextlib.suppress(FirsthandError):
                    self._direct += hosts.parse(spelling) if spelling not in hosts.PRESETS else []

    def choose(self, host: str, port: int, tls: bool) -> Proxy | None:
        proxy = self._by_tls[tls]
        if not proxy or hosts.is_loopback(host):
            return None
        return None if any(rule.covers(host, port) for rule in self._direct) else proxy


def _named(environ: Mapping[str, str], variable: str) -> Proxy | None:
    for name in (variable, variable.upper(), "all_proxy", "ALL_PROXY"):
        if url := environ.get(name, "").strip():
            break
    else:
        return None
    with contextlib.suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        host, tls = hosts.normal(parts.hostname or ""), parts.scheme == "https"
        if host and parts.scheme in ("http", "https"):
            headers = []
            if parts.username is not None:
                pair = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
                headers.append(("Proxy-Authorization", f"Basic {to_base64(pair)}"))
            return Proxy(host, parts.port or (443 if tls else 80), tls, headers)
    raise FirsthandError(
        f"{name} is not the URL of an HTTP proxy",
        "Write it as http://[USER:PASSWORD@]HOST:PORT, or unset it. SOCKS is not supported.",
    )
