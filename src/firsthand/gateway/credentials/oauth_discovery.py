"""Finds where an MCP server's tokens come from, by asking the server (RFC 9728 and RFC 8414).

The workload's word for it would let it choose who gets a refresh token. Only URLs that the run
itself may fetch are asked.
"""

import asyncio
import contextlib
from collections.abc import Iterable
from typing import Any
from urllib.parse import urljoin, urlsplit

from firsthand.agents.state import json_object
from firsthand.errors import FirsthandError
from firsthand.gateway.access import Refusal, url_rule
from firsthand.gateway.credentials.refresh import SECONDS, ask
from firsthand.gateway.http.messages import Request
from firsthand.gateway.transport.route import Route

_MOST_ISSUERS = _MOST_REDIRECTS = 3


async def token_urls(route: Route, server: str, issuer: str, described_at: str) -> dict[str, str]:
    """Each token URL, with its issuer. `issuer` and `described_at` are given if they are known."""
    async with asyncio.timeout(SECONDS):
        issuers = [issuer] if issuer else await _issuers(route, server, described_at)
        return {await _token_url(route, each): each for each in issuers}


async def _issuers(route: Route, server: str, described_at: str) -> list[str]:
    origin, path = _split(server)
    known = f"{origin}/.well-known/oauth-protected-resource"
    listed = await _first(route, (described_at, known + path, known), "authorization_servers")
    named = [each for each in listed if isinstance(each, str)] if isinstance(listed, list) else []
    return named[:_MOST_ISSUERS] or [origin]  # an older server is its own


async def _token_url(route: Route, issuer: str) -> str:
    origin, path = _split(issuer)
    urls = (
        f"{origin}/.well-known/oauth-authorization-server{path}",
        f"{origin}/.well-known/openid-configuration{path}",
        f"{origin}{path}/.well-known/openid-configuration",
    )
    found = await _first(route, urls, "token_endpoint")
    return found if isinstance(found, str) else f"{origin}/token"


async def _first(route: Route, urls: Iterable[str], field: str) -> Any:
    for url in dict.fromkeys(filter(None, urls)):
        with contextlib.suppress(Refusal, FirsthandError, ValueError):
            if found := (await _get(route, url)).get(field):
                return found
    return None


async def _get(route: Route, url: str) -> dict[str, Any]:
    for _ in range(_MOST_REDIRECTS + 1):
        (rule, tls), parts = url_rule(url), urlsplit(url)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        if not (url.isascii() and url.isprintable()) or " " in url:
            break
        if refusal := route.shared.config.access.request(rule.host, rule.port, "GET", target):
            raise refusal
        headers = [("Host", parts.netloc), ("Accept", "application/json")]
        headers.append(("User-Agent", "firsthand"))
        request = Request(method="GET", target=target, headers=headers)
        response, body = await ask(route.dialer, rule.host, rule.port, tls, request)
        if response.status == 429 or response.status >= 500:
            raise OSError(f"{url} answered {response.status}")
        if not (300 <= response.status < 400 and response.get("location")):
            return json_object(body) if response.status == 200 else {}
        url = urljoin(url, response.get("location"))
    return {}


def _split(url: str) -> tuple[str, str]:
    try:
        parts = urlsplit(url)
    except ValueError:
        return "", ""
    return f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
