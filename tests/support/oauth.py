"""An MCP server behind OAuth, whose refresh tokens work once."""

import base64
import json
import threading
from urllib.parse import parse_qsl, urlencode, urlsplit

CLIENT_SECRET = "MadeUpClientSecret-0123456789"


class ProtectedMcp:
    """`routes` serve both https://mcp.test and its authorization server, https://login.test."""

    URL, ISSUER, TOKEN_URL = "https://mcp.test/mcp", "https://login.test", "https://login.test/t"

    def __init__(self, secret_by="client_secret_post"):
        """`secret_by` is how a client must show its secret; "none" if it has none."""
        self.secret_by = secret_by
        self.number, self.lifetime = 0, 3600
        self.reused = False  # a spent refresh token was used, which ends the login
        self.before_answer = lambda: None
        self._lock = threading.Lock()
        self.routes = {
            "/mcp": self._mcp,
            "/.well-known/oauth-protected-resource/mcp": self._resource,
            "/.well-known/oauth-authorization-server": self._metadata,
            "/register": self._register,
            "/t": self._token,
        }

    @property
    def access(self):
        return f"MadeUpAccess{self.number}-" * 4

    @property
    def refresh(self):
        return f"MadeUp/Refresh+{self.number}=" * 4

    def consent(self, url):
        """Where the user's browser is sent, after they agree at this URL."""
        asked = dict(parse_qsl(urlsplit(url).query))
        answer = {"code": "made-up-code", "state": asked["state"]}
        return f"{asked['redirect_uri']}?{urlencode(answer)}"

    def _resource(self, request):
        _json(request, {"resource": self.URL, "authorization_servers": [self.ISSUER]})

    def _metadata(self, request):
        if request.headers["Host"] != urlsplit(self.ISSUER).netloc:
            return request.reply(status=404)
        metadata = {
            "issuer": self.ISSUER,
            "authorization_endpoint": f"{self.ISSUER}/authorize",
            "token_endpoint": self.TOKEN_URL,
            "registration_endpoint": f"{self.ISSUER}/register",
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": [self.secret_by],
        }
        return _json(request, metadata)

    def _register(self, request):
        client = json.loads(request.body) | {"client_id": "client"}
        client["token_endpoint_auth_method"] = self.secret_by
        if self.secret_by != "none":
            client["client_secret"] = CLIENT_SECRET
        _json(request, client, 201)

    def _token(self, request):
        form = dict(parse_qsl(request.body.decode()))
        pair = base64.b64decode(request.headers.get("Authorization", "")[6:]).decode()
        secret = form.get("client_secret") or pair.partition(":")[2]
        if self.secret_by != "none" and secret != CLIENT_SECRET:
            return _json(request, {"error": "invalid_client"}, 401)
        with self._lock:
            if form.get("code") == "made-up-code":
                self.reused = False
            elif self.reused or form.get("refresh_token") != self.refresh:
                self.reused = True
                return _json(request, {"error": "invalid_grant"}, 400)
            self.number += 1
            tokens = {"access_token": self.access, "refresh_token": self.refresh}
        self.before_answer()
        return _json(request, tokens | {"token_type": "Bearer", "expires_in": self.lifetime})

    def _mcp(self, request):
        if self.reused or request.headers["Authorization"] != f"Bearer {self.access}":
            where = "https://mcp.test/.well-known/oauth-protected-resource/mcp"
            return request.reply(status=401, WWW_Authenticate=f'Bearer resource_metadata="{where}"')
        if request.command != "POST":
            return request.reply(status=405)
        message = json.loads(request.body)
        if "id" not in message:
            return request.reply(status=202)
        results = {
            "initialize": {
                "protocolVersion": message.get("params", {}).get("protocolVersion"),
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "notes", "version": "1"},
            },
            "tools/list": {"tools": [{"name": "count", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "seven walruses"}]},
        }
        answer = {"error": {"code": -32601, "message": "no such method"}}
        if message["method"] in results:
            answer = {"result": results[message["method"]]}
        return _json(request, {"jsonrpc": "2.0", "id": message["id"], **answer})


def _json(request, value, status=200):
    request.reply(json.dumps(value).encode(), status, Content_Type="application/json")
