"""Byte streams that can be peeked at, with TLS as a layer over any of them."""

import asyncio
import contextlib
import socket
import ssl
from collections import deque
from collections.abc import Awaitable, Callable
from typing import cast

CUT_SHORT = "the connection closed in the middle of a message"
_READ_AHEAD = 256 * 1024


class Malformed(Exception):
    """The peer broke its protocol, or a limit."""


class Stream:
    def __init__(self) -> None:
        self.held = b""

    @property
    def base(self) -> "Socket":
        raise NotImplementedError

    async def _receive(self) -> bytes:
        raise NotImplementedError

    def send(self, data: bytes) -> None:
        """Queues the bytes without waiting. Follow it with `drain`."""
        raise NotImplementedError

    def end(self) -> None:
        """Nothing more will be sent; the peer may still send."""
        raise NotImplementedError

    def close(self) -> None:
        self.base.transport.close()

    def abort(self) -> None:
        """Closes after what was sent, but with no TLS farewell, so that a cut shows as one."""
        self.base.transport.close()

    async def drain(self) -> None:
        await self.base.room.wait()

    async def write(self, data: bytes) -> None:
        self.send(data)
        await self.base.room.wait()

    async def read(self) -> bytes:
        """Some bytes, or none at the end. Cancelling it loses nothing."""
        if self.held:
            data, self.held = self.held, b""
            return data
        return await self._receive()

    def unread(self, data: bytes) -> None:
        self.held = data + self.held

    async def more(self) -> bool:
        """Adds to `held`. False at the end."""
        data = await self._receive()
        self.held += data
        return bool(data)

    async def peek(self) -> bytes:
        if not self.held:
            await self.more()
        return self.held

    async def some(self, most: int) -> bytes:
        data = await self.read()
        if not data:
            raise ConnectionResetError(CUT_SHORT)
        self.held = data[most:]
        return data[:most]

    async def until(self, separator: bytes, limit: int) -> bytes:
        """Up to and with the separator. Empty if the stream ends before its first byte."""
        start = 0
        while (at := self.held.find(separator, start, limit)) < 0:
            if len(self.held) >= limit:
                raise Malformed(f"a head or line is longer than {limit:,} bytes")
            start = max(0, len(self.held) - len(separator))
            if not await self.more():
                if self.held:
                    raise ConnectionResetError(CUT_SHORT)
                return b""
        at += len(separator)
        data, self.held = self.held[:at], self.held[at:]
        return data


class Socket(Stream, asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self) -> None:
        super().__init__()
        self.bytes_in = self.bytes_out = 0
        self.ended = False  # the peer has sent all that it will
        self.on_end: Callable[[], object] | None = None
        self._loop = asyncio.get_running_loop()
        self._pieces: deque[bytes] = deque()
        self._buffered = 0
        self._said_end = False
        self._error: Exception | None = None
        self._arrival: asyncio.Future[None] | None = None
        self.room = asyncio.Event()
        self.room.set()

    @classmethod
    async def over(cls, connected: socket.socket) -> "Socket":
        loop = asyncio.get_running_loop()
        if connected.family != socket.AF_UNIX:
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return (await loop.create_connection(cls, sock=connected))[1]

    @property
    def base(self) -> "Socket":
        return self

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        # asyncio asks for 256 KiB at each read, which malloc serves with a fresh mmap.
        transport.max_size = 120 * 1024  # type: ignore[attr-defined]

    def data_received(self, data: bytes) -> None:
        self._pieces.append(data)
        self._buffered += len(data)
        self.bytes_in += len(data)
        if self._buffered > _READ_AHEAD:
            self.transport.pause_reading()
        self._wake()

    def eof_received(self) -> bool:
        self.ended = True
        self._wake()
        if self.on_end:
            self.on_end()
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        self._error = None if self.ended else exc
        self.room.set()
        self.eof_received()

    def pause_writing(self) -> None:
        self.room.clear()

    def resume_writing(self) -> None:
        self.room.set()

    @property
    def quiet(self) -> bool:
        """Open, with nothing waiting to be read."""
        return not (self.ended or self._pieces or self.held)

    def _wake(self) -> None:
        if self._arrival and not self._arrival.done():
            self._arrival.set_result(None)

    async def _receive(self) -> bytes:
        while not self._pieces:
            if self._error:
                raise self._error
            if self.ended:
                return b""
            self.transport.resume_reading()
            self._arrival = self._loop.create_future()
            await self._arrival
        data = self._pieces.popleft()
        self._buffered -= len(data)
        return data

    def send(self, data: bytes) -> None:
        if self.transport.is_closing() or self._said_end:
            raise BrokenPipeError("the connection is closed")
        self.bytes_out += len(data)
        self.transport.write(data)

    def end(self) -> None:
        self._said_end = True
        with contextlib.suppress(OSError):
            self.transport.write_eof()


class Layer(Stream):
    """Lies over another stream. This one passes all on as it is."""

    def __init__(self, inner: Stream) -> None:
        super().__init__()
        self.inner = inner

    @property
    def base(self) -> Socket:
        return self.inner.base

    async def _receive(self) -> bytes:
        return await self.inner.read()

    def send(self, data: bytes) -> None:
        self.inner.send(data)

    def end(self) -> None:
        self.inner.end()

    def close(self) -> None:
        self.end()
        self.inner.close()


class Tls(Layer):
    def __init__(self, inner: Stream, context: ssl.SSLContext, server: str | None) -> None:
        """`server` is the name to verify; with None, this end is the server."""
        super().__init__(inner)
        self._in, self._out = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._in, self._out, server is None, server)
        self._ended = self._said_end = False

    @property
    def protocol(self) -> str:
        return self._tls.selected_alpn_protocol() or ""

    async def handshake(self) -> "Tls":
        while True:
            try:
                self._tls.do_handshake()
                return self
            except ssl.SSLWantReadError:
                pass
            finally:
                self._flush()
            if not (data := await self.inner.read()):
                raise ConnectionResetError("the connection closed during the TLS handshake")
            self._in.write(data)

    def _flush(self) -> None:
        if self._out.pending:
            with contextlib.suppress(BrokenPipeError):
                self.inner.send(self._out.read())

    def _decrypt(self) -> bytes:
        pieces = []
        try:
            while not self._ended and (self._in.pending or self._tls.pending()):
                pieces.append(self._tls.read(16384))
                self._ended = not pieces[-1]
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLZeroReturnError:
            self._ended = True
        self._flush()
        return b"".join(pieces)

    async def _receive(self) -> bytes:
        while not (data := self._decrypt()) and not self._ended:
            if raw := await self.inner.read():
                self._in.write(raw)
            else:
                self._ended = True
        return data

    def send(self, data: bytes) -> None:
        if data:
            self._tls.write(data)
            self.inner.send(self._out.read())

    def end(self) -> None:
        if not self._said_end:
            self._said_end = True
            # OpenSSL's shutdown would choke on data that has arrived and is not yet read.
            with contextlib.suppress(ssl.SSLError):
                self.held += self._decrypt()
                self._tls.unwrap()
            self._flush()

    def abort(self) -> None:
        self._said_end = True
        super().abort()


async def relay(
    client: Stream, server: Stream, watch: Callable[[bytes], Awaitable[None]] | None = None
) -> None:
    """Copies both ways until both have ended. `watch` sees what the client sends."""

    async def outward() -> None:
        # A server that has closed may have said why, and that must still reach the client.
        with contextlib.suppress(BrokenPipeError):
            while data := await client.read():
                if watch:
                    await watch(data)
                await server.write(data)
            server.end()

    async def inward() -> None:
        while data := await server.read():
            await client.write(data)
        client.end()

    tasks = [asyncio.create_task(outward()), asyncio.create_task(inward())]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


def explain(error: BaseException) -> str:
    """An error in a few words for the record."""
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {(error.reason or str(error)).lower().replace('_', ' ')}"
    if isinstance(error, asyncio.CancelledError):
        return "the program hung up"
    if isinstance(error, TimeoutError):
        return "timed out"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
