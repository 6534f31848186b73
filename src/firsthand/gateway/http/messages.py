"""HTTP messages in terms that HTTP/1.1 and HTTP/2 share.

Header names keep their case, and all text is Latin-1, so that bytes pass as they came.
"""

from dataclasses import dataclass, field
from typing import Protocol

from firsthand.gateway.credentials.placeholders import Headers
from firsthand.gateway.transport.streams import Malformed, Stream

MAX_HEAD = 128 * 1024
# These speak of one connection, and each side of the gateway has its own.
HOP = frozenset(
    {"connection", "keep-alive", "proxy-connection", "proxy-authorization", "transfer-encoding"}
    | {"upgrade", "http2-settings", "expect"}
)


class Body:
    """This one is whole from the start; those that are read from a connection override `read`."""

    def __init__(self, data: bytes = b"") -> None:
        self.data = data
        self.done = not data  # `read` has nothing more to give
        self.trailers: Headers = []

    async def read(self) -> bytes:
        """The next piece, or none at the end."""
        data, self.data, self.done = self.data, b"", True
        return data

    @property
    def waiting(self) -> bool:
        """A piece has arrived already."""
        return bool(self.data)

    def close(self) -> None:
        """The reader wants no more of it."""

    async def whole(self, limit: int) -> bytes:
        pieces, size = [], 0
        while data := await self.read():
            pieces.append(data)
            if (size := size + len(data)) > limit:
                raise Malformed(f"the body is longer than {limit:,} bytes")
        return b"".join(pieces)


class Relayed(Body):
    """Reads another body, which stays open when this one is closed."""

    def __init__(self, body: Body) -> None:
        super().__init__()
        self._body, self.done = body, body.done

    async def read(self) -> bytes:
        data = await self._body.read()
        self.done, self.trailers = self._body.done, self._body.trailers
        return data


@dataclass(kw_only=True)
class Message:
    headers: Headers
    body: Body = field(default_factory=Body)
    upgrade: str = ""  # the protocol that it asks for, or agrees to

    def __post_init__(self) -> None:
        self.index()

    def index(self) -> None:
        self._values: dict[str, str] = {}
        for name, value in self.headers:
            name = name.lower()
            self._values[name] = f"{self._values[name]}, {value}" if name in self._values else value

    def get(self, name: str) -> str:
        """A header as it was at the last `index`, with repeats joined by commas."""
        return self._values.get(name, "")


@dataclass(kw_only=True)
class Request(Message):
    method: str
    target: str


@dataclass(kw_only=True)
class Response(Message):
    status: int
    reason: str = ""
    stream: Stream | None = None  # the connection itself, after an upgrade


class Responder(Protocol):
    """The way back to the program that made a request."""

    started: bool

    def start(self, response: Response) -> None:
        """Takes the head. It leaves with the first `send`, which may be of nothing."""

    async def send(self, data: bytes) -> None: ...

    async def end(self, trailers: Headers) -> None: ...

    async def break_off(self, response: Response) -> None:
        """Sends the head alone, and then fails the transfer."""

    def watch(self) -> None:
        """From now on, cancel the current task if the program hangs up."""

    def detach(self) -> Stream:
        """The connection itself, after a 101."""


class Link(Protocol):
    """A connection to a server."""

    @property
    def ready(self) -> bool:
        """It can take another request now."""

    @property
    def closed(self) -> bool: ...

    async def ask(self, request: Request) -> Response:
        """Returns with the response's head. Close its body when done with it."""

    def close(self) -> None: ...


def without(headers: Headers, names: frozenset[str] | set[str]) -> Headers:
    return [header for header in headers if header[0].lower() not in names]
