"""Where agents keep the credentials of remote MCP servers: in token files, and in settings."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from firsthand.agents.state import Login, McpTokens, Pointer, entries, read, string, table
from firsthand.secrets.names import is_credential_header

_REFERENCE = r"\$\{|(?:^| )\$[A-Za-z_]\w*$|\{(?:env|file):"  # filled in by the agent, inside


def stored_logins(file: McpTokens) -> Iterator[Login]:
    found = table(entries(read(file.path), file.listed_by), *file.under)
    return (file.login(key, table(found, key)) for key in found)


def configured_logins(path: Path, settings: dict[str, Any], under: Pointer) -> Iterator[Login]:
    """The credential headers and client secrets of the servers that a settings file lists."""
    for name, url in server_urls(settings, under).items():
        at = (*under, name)
        for header in table(settings, *at, "headers"):
            pointer = (*at, "headers", header)
            if is_credential_header(header.lower()) and _is_literal(settings, pointer):
                yield Login(path=path, endpoint=url, access=pointer, mcp=True)
        if _is_literal(settings, pointer := (*at, "oauth", "clientSecret")):
            yield Login(path=path, endpoint=url, client_secret=pointer, mcp=True)


def client_logins(
    path: Path, document: dict[str, Any], under: str, urls: Mapping[str, str]
) -> Iterator[Login]:
    """Client secrets that are kept apart from their server's URL, by `NAME|HASH`."""
    for key in table(document, under):
        url = urls.get(key) or urls.get(key.rpartition("|")[0], "")
        yield Login(path=path, endpoint=url, client_secret=(under, key, "clientSecret"), mcp=True)


def server_urls(settings: dict[str, Any], under: Pointer) -> dict[str, str]:
    pointers = (
        (*under, name, key)
        for name in table(settings, *under)
        for key in ("url", "httpUrl", "serverUrl")
    )
    return {at[-2]: string(settings, at) for at in pointers if _is_literal(settings, at)}


def _is_literal(settings: dict[str, Any], pointer: Pointer) -> bool:
    return bool(value := string(settings, pointer)) and not re.search(_REFERENCE, value)
