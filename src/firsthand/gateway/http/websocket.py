"""WebSocket: each message is held until it is whole, recorded, and framed afresh."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
from typing import TYPE_CHECKING

from wsproto.frame_protocol import CloseReason, FrameProtocol, Opcode, ParseFailed

from firsthand.gateway.http import bodies
from firsthand.gateway.transport.streams import Malformed, Stream
from firsthand.model.events.network import Frame

if TYPE_CHECKING:
    from firsthand.gateway.http.exchange import Exchange

_CLOSING_SECONDS = 5


class _Direction:
    def __init__(self, exchange: Exchange, source: Stream, sink: Stream, sent: bool) -> None:
        self._exchange, self._source, self._sink, self._sent = exchange, source, sink, sent
        self._reader = FrameProtocol(client=not sent, extensions=[])
        self._writer = FrameProtocol(client=sent, extensions=[])
        # Pings pass a message that a listener holds, so that neither end gives the other up.
        self._queue: asyncio.Queue[tuple[Opcode, bytes] | None] = asyncio.Queue(1)

    async def read(self) -> None:
        message = bytearray()
        while data := await self._source.read():
            self._reader.receive_bytes(data)
            try:
                frames = list(self._reader.received_frames())
            except ParseFailed as error:
                self._sink.send(bytes(self._writer.close(CloseReason.GOING_AWAY)))
                raise Malformed(f"malformed WebSocket: {error}") from None
            for frame in frames:
                payload = frame.payload
                if isinstance(payload, tuple):
                    code, reason = payload
                    said = None if code == CloseReason.NO_STATUS_RCVD else code
                    closing = self._writer.close(said, reason or None)
                    await self._queue.put((Opcode.CLOSE, bytes(closing)))
                    continue
                piece = payload.encode() if isinstance(payload, str) else bytes(payload)
                if frame.opcode.iscontrol():
                    echo = self._writer.ping if frame.opcode is Opcode.PING else self._writer.pong
                    await self._sink.write(bytes(echo(piece)))
                    continue
                message += piece
                if len(message) > bodies.WHOLE:
                    raise Malformed(f"a WebSocket message is longer than {bodies.WHOLE:,} bytes")
                self._exchange.hold(self, len(message))
                if frame.message_finished:
                    await self._queue.put((frame.opcode, bytes(message)))
                    message.clear()
                    self._exchange.hold(self, 0)
        await self._queue.put(None)

    async def write(self, guarded: bool) -> None:
        exchange, secrets = self._exchange, self._exchange.config.secrets
        while item := await self._queue.get():
            opcode, data = item
            if opcode is Opcode.CLOSE:
                await self._sink.write(data)
                continue
            await exchange.journal.room()
            if exchange.listener or (guarded and not self._sent):
                data = secrets.scrub(data)
            self._record(data, opcode is Opcode.BINARY)
            if exchange.listener:
                with exchange.listening():
                    if self._sent:
                        exchange.asked = data
                        data = await exchange.listener.request(data)
                        exchange.asked = b""
                    else:
                        await exchange.listener.response(data)
            payload = data if opcode is Opcode.BINARY else data.decode(errors="replace")
            await self._sink.write(bytes(self._writer.send_data(payload)))
        self._sink.end()

    def _record(self, data: bytes, binary: bool) -> None:
        exchange, request = self._exchange, self._exchange.event
        event = Frame(
            process=request.process,
            exchange=request.exchange,
            sent=self._sent,
            binary=binary,
            length=len(data),
            sha256=hashlib.sha256(data).hexdigest(),
        )
        if self._sent and not request.model:
            event.misplaced = exchange.config.secrets.misplaced(request.host, request.port, data)
        series = (request.host, request.port, request.target) if self._sent else None
        exchange.journal.add_body(event, data if exchange.listener else data[: bodies.CAP], series)


async def follow(exchange: Exchange, client: Stream, server: Stream, guarded: bool) -> None:
    ways = [_Direction(exchange, client, server, True), _Direction(exchange, server, client, False)]
    readers = [asyncio.create_task(way.read()) for way in ways]
    writers = [asyncio.create_task(way.write(guarded)) for way in ways]
    running = {*readers, *writers}
    try:
        # Until the client has gone, or all that the server said has been passed on.
        while not (readers[0].done() or writers[1].done()):
            done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                with contextlib.suppress(BrokenPipeError):
                    task.result()
        if not writers[1].done():
            await asyncio.wait(writers, timeout=_CLOSING_SECONDS)
    finally:
        for task in (*readers, *writers):
            task.cancel()
        for way in ways:
            exchange.route.shared.whole.release(way)
        await asyncio.gather(*readers, *writers, return_exceptions=True)
