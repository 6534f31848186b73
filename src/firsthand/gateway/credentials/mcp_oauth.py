"""Recognises a request for an MCP server's tokens, and carries it out in the agent's place."""

import asyncio
import contextlib
import re
from urllib.parse import parse_qsl, quote_plus, unquote_plus, urlencode

from firsthand.errors import FirsthandError
from firsthand.gateway.credentials import oauth_discovery
from firsthand.gateway.credentials.logins import HeldLogin, is_at, token_place
from firsthand.gateway.credentials.mcp_logins import MOST_NEW, McpLogins, NewLogin
from firsthand.gateway.credentials.placeholders import MARK, Secret, basic
from firsthand.gateway.credentials.refresh import locked, refresh
from firsthand.gateway.http.messages import Body, Request, Response, without
from firsthand.gateway.transport.route import Route
from firsthand.ledger.keys import to_base64
from firsthand.model import hosts

LONGEST_FORM = 64 * 1024
_MOST_CHALLENGES = 16
_SAVING_TRIES, _SAVING_SECONDS = 100, 0.1


def may_ask_for_tokens(request: Request) -> bool:
    is_form = request.get("content-type").lower().startswith("application/x-www-form-urlencoded")
    length = request.get("content-length")
    is_short = length.isascii() and length.isdigit() and int(length[:9]) <= LONGEST_FORM
    return request.method == "POST" and is_form and is_short


def note_challenge(
    mcp: McpLogins, route: Route, request: Request, response: Response, used: list[str]
) -> None:
    """Of a 401 from what may be an MCP server. `used` names the secrets that it was sent."""
    place = hosts.join(route.host, 0 if route.port == (443 if route.tls else 80) else route.port)
    server = f"{'https' if route.tls else 'http'}://{place}{request.target.partition('?')[0]}"
    described = re.search(r'resource_metadata="([^"]*)"', response.get("www-authenticate"))
    if len(mcp.challenges) < _MOST_CHALLENGES or server in mcp.challenges:
        mcp.challenges[server] = described[1] if described else ""
    for login in mcp.logins:
        if login.held.keys() & {"access", "refresh"} == {"access"}:
            login.rejected = login.rejected or login.held["access"].name in used


class TokenRequest:
    def __init__(self, mcp: McpLogins, route: Route, request: Request) -> None:
        """`request` has its body whole."""
        self._mcp, self._route, self._request = mcp, route, request
        self._form = dict(parse_qsl(request.body.data.decode("latin-1"), keep_blank_values=True))
        self._user, _, self._password = basic(request.get("authorization")).partition(":")
        self._client: HeldLogin | None = None
        self._login: HeldLogin | None = None  # that is refreshed
        self.used: list[Secret] = []

    @property
    def has_real_token(self) -> bool:
        """As when the run has the user's own file. The answer will hold real tokens too."""
        token = self._form.get("refresh_token", "")
        return bool(token) and any(token == each.value("refresh") for each in self._mcp.logins)

    async def answer(self) -> Response | None:
        """None if it is for no MCP login, or not addressed to that login's own token URL."""
        grant = self._form.get("grant_type")
        if grant == "refresh_token":
            token = self._form.get("refresh_token", "")
            for login in self._mcp.logins:
                if login.stands_for("refresh", token) and await self._is_own(login):
                    self._login = login
                    self._use(login.held["refresh"])
                    await self._find_client()
                    return await refresh(self._route, login, self._real)
        elif grant == "authorization_code" and self._mcp.read_inside:
            return await self._log_in()
        return None

    async def _log_in(self) -> Response | None:
        mcp = self._mcp
        await self._find_client()
        resource = self._form.get("resource")
        servers = [resource] if resource else list(reversed(mcp.challenges))
        if self._client:
            servers.append(self._client.login.endpoint)
        for server in servers if mcp.made < MOST_NEW else ():
            if found := await self._match(server):
                new = mcp.begin(server, *found)
                response = await refresh(self._route, new.held, self._real)
                if new.held.present:
                    self._route.shared.in_background(_save_soon(mcp, new))
                return response
        return None

    async def _find_client(self) -> None:
        shown = self._form.get("client_secret") or unquote_plus(self._password)
        for login in self._mcp.logins:
            if login.stands_for("client_secret", shown) and await self._is_own(login):
                self._client = login
                self._use(login.held["client_secret"])

    def _use(self, secret: Secret) -> None:
        route = self._route
        place = (hosts.HostRule(host=route.host, port=route.port), route.tls)
        if place not in secret.places:  # so that its placeholder is not taken for misplaced
            secret.places = [*secret.places, place]
        self.used.append(secret)

    async def _is_own(self, held: HeldLogin) -> bool:
        login = held.login
        if login.token_url:
            return self._is_for(login.token_url)
        return bool(login.endpoint and await self._match(login.endpoint, login.issuer))

    async def _match(self, server: str, issuer: str = "") -> tuple[str, str] | None:
        """The token URL and the issuer, if the server names the URL that is being asked."""
        mcp = self._mcp
        known = mcp.token_urls.get((server, issuer), {})
        if not any(map(self._is_for, known)):
            described_at = mcp.challenges.get(server.partition("?")[0], "")
            known = await oauth_discovery.token_urls(self._route, server, issuer, described_at)
        for url in filter(self._is_for, known):
            mcp.token_urls[server, issuer] = known
            return url, known[url]
        return None

    def _is_for(self, token_url: str) -> bool:
        route, target = self._route, self._request.target
        with contextlib.suppress(FirsthandError):
            return is_at(token_place(token_url), route.host, route.port, route.tls, "POST", target)
        return False

    def _real(self) -> Request:
        form, headers = dict(self._form), self._request.headers
        secrets = self._route.shared.config.secrets
        if self._login:
            form["refresh_token"] = self._login.value("refresh", fresh=True)
        if self._client and form.get("client_secret"):
            form["client_secret"] = self._client.value("client_secret")
        elif self._client:
            pair = f"{self._user}:{self._client.value('client_secret')}".encode()
            secrets.hold(encoded := to_base64(pair))
            headers = [*without(headers, {"authorization"}), ("Authorization", f"Basic {encoded}")]
        elif not (secret := form.get("client_secret", "")).endswith(MARK):
            secrets.hold(secret)  # of a client that was registered in this run
            secrets.hold(quote_plus(secret))
        body = Body(urlencode(form).encode())
        return Request(method="POST", target=self._request.target, headers=headers, body=body)


async def _save_soon(mcp: McpLogins, new: NewLogin) -> None:
    """So that a killed recorder loses nothing. The end of the run tries once more."""
    for _ in range(_SAVING_TRIES):
        await asyncio.sleep(_SAVING_SECONDS)
        with contextlib.suppress(OSError):
            async with locked(new.held):
                mcp.save(new)
        if new not in mcp.unsaved:
            return
