"""HTTP/1.1 out of the two directions of a TLS session that was overheard. No I/O.

A session may have begun before anyone listened, so it is taken up at the first write that starts a
request. HTTP/2 can't be taken up so, since its headers refer to all that came before.
"""

import re
from collections.abc import Callable, Iterator

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser, HttpResponseParser

from firsthand import text
from firsthand.gateway.http import bodies
from firsthand.gateway.http.copies import Answered, Asked, Copy, Ended, Headers, Status
from firsthand.gateway.http.messages import MAX_HEAD
from firsthand.model import hosts
from firsthand.secrets.names import is_credential_header

_REQUEST = re.compile(rb"[A-Z]{3,7} /[^ \r\n]* HTTP/1\.[01]\r\n")


class _Message:
    """What llhttp calls back, for one message."""

    def __init__(self, cap: int) -> None:
        self.target, self.headers = b"", Headers()
        self.has_head = self.is_whole = False
        self.pieces: list[bytes] = []  # decoded, and not yet taken
        self.failure = ""
        self._capture, self._cap = bodies.Capture("", 0), cap

    def on_url(self, piece: bytes) -> None:
        self.target += piece

    def on_header(self, name: bytes, value: bytes) -> None:
        lowered = text.from_bytes(name).lower()
        if not (is_credential_header(lowered) or self.has_head):
            self.headers.append((lowered, text.from_bytes(value).strip()))

    def on_headers_complete(self) -> None:
        self.has_head = True
        encoding = bodies.encoding_of(dict(self.headers).get("content-encoding", ""))
        self._capture = bodies.Capture(encoding, 0)

    def on_body(self, data: bytes) -> None:
        for piece in () if self.failure else self._capture.feed(data):
            self.pieces.append(piece)
            if self._capture.kept.length > self._cap:
                self.failure = f"a body is longer than {self._cap:,} bytes"
                break
        self.failure = self.failure or str(self._capture.failure or "")

    def on_message_complete(self) -> None:
        self.is_whole = True


class Session:
    def __init__(self, pid: int, number: Callable[[], int]) -> None:
        """`number` gives out the numbers of exchanges."""
        self.unread = ""  # why some of it was not understood
        self._pid, self._number = pid, number
        self._exchange = self._head = 0  # the bytes of a head so far
        self._request: _Message | None = None
        self._response: _Message | None = None
        self._is_announced = False

    def wrote(self, data: bytes, time_ns: int) -> Iterator[Copy]:
        if self._request is None:
            if not _REQUEST.match(data):
                self.unread = self.unread or "it is not HTTP/1.1, or was joined in mid-request"
                return
            yield from self.end(time_ns)
            self._request = _Message(bodies.WHOLE)
            self._requests = HttpRequestParser(self._request)
        request = self._request
        if not self._feed(self._requests, request, data):
            self._request = None
        elif request.is_whole:
            self._request, self._exchange = None, self._number()
            self._expect()
            host, port = hosts.split(dict(request.headers).get("host", ""), 443)
            yield Asked(
                time_ns=time_ns,
                exchange=self._exchange,
                host=host,
                port=port,
                tls=True,
                method=self._requests.get_method().decode(),
                target=text.from_bytes(request.target),
                headers=request.headers,
                body=b"".join(request.pieces),
                pid=self._pid,
            )

    def read(self, data: bytes, time_ns: int) -> Iterator[Copy]:
        if (response := self._response) is None:
            return
        if not self._feed(self._responses, response, data):
            yield from self.end(time_ns, self.unread)
            return
        exchange, status = self._exchange, self._responses.get_status_code()
        if response.has_head and status < 200:
            self._expect()
            return
        if response.has_head and not self._is_announced:
            self._is_announced = True
            yield Status(
                time_ns=time_ns, exchange=exchange, status=status, headers=response.headers
            )
        while response.pieces:
            yield Answered(time_ns=time_ns, exchange=exchange, data=response.pieces.pop(0))
        if response.is_whole:
            yield from self.end(time_ns)

    def end(self, time_ns: int, error: str = "") -> Iterator[Copy]:
        """Ends the exchange that is under way, if any is."""
        if self._response:
            self._response = None
            yield Ended(time_ns=time_ns, exchange=self._exchange, error=error)

    def _expect(self) -> None:
        self._response, self._is_announced = _Message(1 << 62), False
        self._responses = HttpResponseParser(self._response)

    def _feed(
        self, parser: HttpRequestParser | HttpResponseParser, message: _Message, data: bytes
    ) -> bool:
        try:
            parser.feed_data(data)
        except HttpParserUpgrade:
            message.failure = "it is a WebSocket, or another upgrade of HTTP"
        except HttpParserError as error:
            message.failure = f"malformed HTTP: {error}"
        self._head = 0 if message.has_head else self._head + len(data)
        if self._head > MAX_HEAD:
            self._head, message.failure = 0, f"a head is longer than {MAX_HEAD:,} bytes"
        self.unread = self.unread or message.failure
        return not message.failure
