"""HTTP/1.1, toward programs and toward servers.

llhttp judges each head. Bodies are unframed here and framed afresh, so that the two sides of the
gateway can't disagree on where a message ends.
"""

import asyncio
import re
from http import HTTPStatus

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser, HttpResponseParser

from firsthand.gateway.credentials.placeholders import Headers
from firsthand.gateway.http.messages import MAX_HEAD, Body, Request, Response, without
from firsthand.gateway.transport.streams import CUT_SHORT, Malformed, Stream, Tls

_CHUNK = re.compile(rb"([0-9a-fA-F]{1,15})[ \t]*(?:;[^\r\n]*)?\r\n")
_TRAILER = re.compile(r"([\w!#$%&'*+.^`|~-]+):([^\r\n\0]*)\r\n", re.ASCII)
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_CHUNKED, _UNTIL_CLOSE = -1, -2


class _Head:
    """What llhttp calls back."""

    def __init__(self) -> None:
        self.headers: Headers = []
        self.words = ""  # a request's target, or a response's reason
        self.complete = False

    def on_url(self, piece: bytes) -> None:
        self.words += piece.decode("latin-1")

    on_status = on_url

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.decode("latin-1"), value.decode("latin-1").strip(" \t")))

    def on_headers_complete(self) -> None:
        self.complete = True

    def parse(self, parser: HttpRequestParser | HttpResponseParser, data: bytes) -> None:
        try:
            parser.feed_data(data)
        except HttpParserUpgrade:
            pass
        except HttpParserError as error:
            raise Malformed(f"malformed HTTP: {error}") from None
        if not self.complete or parser.get_http_version() not in ("1.0", "1.1"):
            raise Malformed("malformed HTTP: not a head of HTTP/1.0 or HTTP/1.1")


class _Framed(Body):
    def __init__(self, stream: Stream, length: int) -> None:
        super().__init__()
        self._stream, self._length = stream, length
        self._left = max(length, 0)
        self._chunks = 0
        self.done = length == 0
        self.link: Http1Link | None = None

    async def read(self) -> bytes:
        if self.done:
            return b""
        if self._length == _UNTIL_CLOSE:
            data = await self._stream.read()
            self.done = not data
            return data
        if not self._left and not await self._next_chunk():
            self.done = True
            return b""
        data = await self._stream.some(self._left)
        self._left -= len(data)
        self.done = not self._left and self._length != _CHUNKED
        return data

    @property
    def waiting(self) -> bool:
        return self._length > 0 and bool(self._stream.held)

    async def _next_chunk(self) -> int:
        if self._chunks % 64 == 63:
            await asyncio.sleep(0)  # a flood of tiny chunks takes its turn
        if self._chunks and await self._line() != b"\r\n":
            raise Malformed("malformed HTTP: a chunk is longer than it says")
        self._chunks += 1
        if not (found := _CHUNK.fullmatch(await self._line())):
            raise Malformed("malformed HTTP: a chunk has no valid size")
        self._left = int(found[1], 16)
        while not self._left and (line := await self._line()) != b"\r\n":
            trailer = _TRAILER.fullmatch(line.decode("latin-1"))
            if not trailer or len(self.trailers) >= 100:
                raise Malformed("malformed HTTP: bad trailers")
            self.trailers.append((trailer[1], trailer[2].strip(" \t")))
        return self._left

    async def _line(self) -> bytes:
        if not (line := await self._stream.until(b"\n", 8192)):
            raise ConnectionResetError(CUT_SHORT)
        return line

    def close(self) -> None:
        if self.link:
            self.link.release(self.done and self._length != _UNTIL_CLOSE)
            self.link = None


def _length(message: Request | Response, otherwise: int) -> int:
    if coding := message.get("transfer-encoding"):
        if coding.lower() != "chunked" or message.get("content-length"):
            raise Malformed("malformed HTTP: the only Transfer-Encoding taken is chunked, alone")
        return _CHUNKED
    length = message.get("content-length")
    return _content_length(length) if length else otherwise


def _content_length(value: str) -> int:
    if not (value.isascii() and value.isdigit() and len(value) < 19):
        raise Malformed("malformed HTTP: bad Content-Length")
    return int(value)


async def _read_head(stream: Stream) -> bytes:
    """Line by line only if it has to be: a head with bare line feeds must fail, and not hang."""
    data = await stream.peek()
    if (at := data.find(b"\r\n\r\n", 0, MAX_HEAD)) > 0 and data[0] not in b"\r\n":
        return await stream.some(at + 4)
    lines: list[bytes] = []
    room = MAX_HEAD
    while line := await stream.until(b"\n", MAX_HEAD):
        if (room := room - len(line)) < 0:
            raise Malformed(f"a head or line is longer than {MAX_HEAD:,} bytes")
        if line.strip(b"\r\n"):
            lines.append(line)
        elif lines:
            return b"".join(lines) + line
    if lines:
        raise ConnectionResetError(CUT_SHORT)
    return b""


class _Writer:
    """Frames one message, and holds its body to the length that its head gave."""

    def __init__(self, stream: Stream, line: str, headers: Headers, length: int) -> None:
        self._stream, self._left = stream, length
        self._chunked = length == _CHUNKED
        framing = "Transfer-Encoding: chunked\r\n" if self._chunked else ""
        self._head = f"{line}\r\n{_lines(headers)}{framing}\r\n".encode("latin-1")

    @property
    def complete(self) -> bool:
        return not self._left and not self._head

    async def send(self, data: bytes) -> None:
        if self._chunked and data:
            data = b"%x\r\n%b\r\n" % (len(data), data)
        elif self._left >= 0:
            if len(data) > self._left:
                raise Malformed("the body is longer than its Content-Length")
            self._left -= len(data)
        data, self._head = self._head + data, b""
        if data:
            await self._stream.write(data)

    async def end(self, trailers: Headers) -> None:
        if self._left > 0:
            raise Malformed("the body is shorter than its Content-Length")
        last = f"0\r\n{_lines(trailers)}\r\n".encode("latin-1") if self._chunked else b""
        data, self._head, self._left = self._head + last, b"", 0
        if data:
            await self._stream.write(data)


def _lines(headers: Headers) -> str:
    return "".join([f"{name}: {value}\r\n" for name, value in headers])


def _declared(headers: Headers, otherwise: int) -> int:
    for name, value in headers:
        if name.lower() == "content-length":
            return _content_length(value)
    return otherwise


def _upgrade(protocol: str) -> Headers:
    return [("Connection", "Upgrade"), ("Upgrade", protocol)] if protocol else []


class Http1Responder:
    """Reads one request from a program, and answers it."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._method, self._modern = "", True
        self._writer: _Writer | None = None
        self.started = self.keep = self.ended = False

    async def read(self) -> Request | None:
        if not (data := await _read_head(self._stream)):
            return None
        head = _Head()
        parser = HttpRequestParser(head)
        head.parse(parser, data)
        self._method = parser.get_method().decode()
        self._modern = parser.get_http_version() == "1.1"
        request = Request(method=self._method, target=head.words, headers=head.headers)
        request.body = _Framed(self._stream, _length(request, 0))
        connection = request.get("connection").lower()
        self.keep = self._modern and "close" not in connection
        # A server may ignore an offer of h2c, and so the exchange stays readable.
        if "upgrade" in connection and request.get("upgrade") != "h2c" and request.body.done:
            request.upgrade = request.get("upgrade")
        if self._modern and request.get("expect").lower() == "100-continue":
            await self._stream.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        return request

    def start(self, response: Response) -> None:
        status, headers = response.status, response.headers + _upgrade(response.upgrade)
        if self._method == "HEAD" or status in (101, 204, 304):
            length = 0
        else:
            length = _declared(headers, _CHUNKED if self._modern else _UNTIL_CLOSE)
        if not self.keep and status != 101:
            headers.append(("Connection", "close"))
        line = f"HTTP/1.1 {status} {response.reason or _PHRASES.get(status, '')}"
        self._writer = _Writer(self._stream, line, headers, length)
        self.started = True

    async def send(self, data: bytes) -> None:
        assert self._writer
        await self._writer.send(b"" if self._method == "HEAD" else data)
        if self._writer.complete:
            self._stream.base.on_end = None

    async def end(self, trailers: Headers) -> None:
        assert self._writer
        self._stream.base.on_end = None
        await self._writer.end(trailers)
        self.ended = True

    async def break_off(self, response: Response) -> None:
        self.keep = False
        self._stream.base.on_end = None
        if self._modern:  # some clients let a body fall short of its length, but none of its chunks
            response.headers = without(response.headers, {"content-length"})
        self.start(response)
        await self.send(b"")

    def watch(self) -> None:
        task = asyncio.current_task()
        assert task
        self._stream.base.on_end = task.cancel

    def detach(self) -> Stream:
        self._stream.base.on_end = None
        self.keep, self.ended = False, True
        return self._stream


class Http1Link:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._busy = self._keep = self._used = False
        self._sending: asyncio.Task[None] | None = None
        self._failure: Exception | None = None
        self.prefix = ""  # of each target, and `extra` among the headers, when this is to a proxy
        self.extra: Headers = []

    @property
    def ready(self) -> bool:
        return not self._busy and not self.closed

    @property
    def closed(self) -> bool:
        base = self._stream.base
        # Before the first request, TLS session tickets may be waiting.
        spoke = not (base.quiet and not self._stream.held) and (
            self._used or not isinstance(self._stream, Tls)
        )
        return base.transport.is_closing() or (not self._busy and (base.ended or spoke))

    async def ask(self, request: Request) -> Response:
        self._busy = self._used = True
        try:
            headers = request.headers + self.extra + _upgrade(request.upgrade)
            length = _declared(headers, 0 if request.body.done else _CHUNKED)
            line = f"{request.method} {self.prefix}{request.target} HTTP/1.1"
            writer = _Writer(self._stream, line, headers, length)
            if request.body.done:
                await writer.end([])
            else:
                # A server may answer, or refuse, before it has the whole body.
                self._sending = asyncio.create_task(self._send(writer, request.body))
            return await self._response(request)
        except BaseException:
            self.close()
            if self._failure:
                raise self._failure from None
            raise

    async def _send(self, writer: _Writer, body: Body) -> None:
        try:
            while data := await body.read():
                await writer.send(data)
            await writer.end(body.trailers)
        except BrokenPipeError:
            pass
        except (OSError, Malformed) as error:
            self._failure = error
            self._stream.abort()

    async def _response(self, request: Request) -> Response:
        for _ in range(100):
            if not (data := await _read_head(self._stream)):
                raise ConnectionResetError("the server closed the connection without answering")
            head = _Head()
            parser = HttpResponseParser(head)
            # Small servers and CGI scripts end lines so, and every client takes it.
            head.parse(parser, re.sub(rb"(?<!\r)\n", b"\r\n", data))
            status = parser.get_status_code()
            response = Response(status=status, reason=head.words, headers=head.headers)
            if status == 101 and request.upgrade:
                response.upgrade, response.stream = response.get("upgrade"), self._stream
                return response
            if status >= 200:
                empty = request.method == "HEAD" or status in (204, 304)
                body = _Framed(self._stream, 0 if empty else _length(response, _UNTIL_CLOSE))
                body.link, response.body = self, body
                closing = "close" in response.get("connection").lower()
                self._keep = parser.get_http_version() == "1.1" and not closing
                return response
        raise Malformed("the server sent 100 interim responses")

    def release(self, whole: bool) -> None:
        sent = not self._sending or self._sending.done()
        if whole and sent and self._keep:
            self._busy, self._sending = False, None
        else:
            self.close()

    def close(self) -> None:
        if self._sending:
            self._sending.cancel()
        self._stream.close()
