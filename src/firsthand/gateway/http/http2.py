"""HTTP/2, toward programs and toward servers."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Any

from h2 import events
from h2.config import H2Configuration
from h2.connection import ConnectionState, H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import H2Error
from h2.settings import SettingCodes

from firsthand.gateway.credentials.placeholders import Headers
from firsthand.gateway.http.messages import MAX_HEAD, Body, Relayed, Request, Responder, Response
from firsthand.gateway.transport.streams import Malformed, Stream

_STREAM_WINDOW, _CONNECTION_WINDOW = 2**20, 2**24
_PING_SECONDS = 2


class _Channel(Body):
    """One HTTP/2 stream: the body that arrives on it, and the way to send on it."""

    def __init__(self, peer: "_Peer", number: int) -> None:
        super().__init__()
        self.done = False
        self.peer, self.number = peer, number
        self.pieces: deque[tuple[bytes, int]] = deque()
        self.head: Headers | None = None
        self.ended = self.started = self.pinged = False
        self.error: Exception | None = None
        self.changed = asyncio.Event()
        self.task: asyncio.Task[None] | None = None

    async def wait(self) -> None:
        if self.error:
            raise self.error
        self.changed.clear()
        await self.changed.wait()

    async def read(self) -> bytes:
        while True:
            while not self.pieces and not self.ended:
                await self.wait()
            data, size = self.pieces.popleft() if self.pieces else (b"", 0)
            self.peer.acknowledge(size, self.number)
            self.done = self.ended and not self.pieces
            if data or self.done:
                return data

    async def send(self, data: bytes) -> None:
        h2, at = self.peer.h2, 0
        while at < len(data):
            with self.peer.acting():
                room = min(h2.local_flow_control_window(self.number), h2.max_outbound_frame_size)
                if room > 0:
                    h2.send_data(self.number, data[at : at + room])
                    at += room
            await (self.peer.stream.drain() if room > 0 else self.wait())

    async def end(self, trailers: Headers) -> None:
        with self.peer.acting():
            if self.number not in self.peer.finished:
                if trailers:
                    self.peer.h2.send_headers(self.number, _encode(trailers), end_stream=True)
                else:
                    self.peer.h2.end_stream(self.number)
            self.peer.finished.add(self.number)

    def start(self, response: Response) -> None:
        self.started = True
        # gRPC tells an error by a head that also ends the stream.
        last = response.body.done and not response.body.trailers
        with self.peer.acting():
            headers = _encode([(":status", str(response.status)), *response.headers])
            self.peer.h2.send_headers(self.number, headers, end_stream=last)
        if last:
            self.peer.finished.add(self.number)

    async def break_off(self, response: Response) -> None:
        """`close` resets a stream that has not ended. A client that reads the head and the reset
        at once drops the head, so this waits for it to answer a ping that follows the head."""
        self.start(response)
        with self.peer.acting():
            self.peer.h2.ping(self.number.to_bytes(8))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PING_SECONDS):
                while not self.pinged:
                    await self.wait()

    def watch(self) -> None:
        """A reset always cancels its task."""

    def detach(self) -> Stream:
        raise Malformed("HTTP/2 has no upgrades")

    def close(self) -> None:
        if self.peer.channels.pop(self.number, None) is None:
            return
        if self.task and self.task is not asyncio.current_task():
            self.task.cancel()
        self.peer.acknowledge(sum(size for _, size in self.pieces), self.number)
        sent = self.number in self.peer.finished
        self.peer.finished.discard(self.number)
        if not (sent and self.ended):
            with contextlib.suppress(OSError), self.peer.acting():
                answered = sent and self.started
                code = ErrorCodes.NO_ERROR if answered else ErrorCodes.CANCEL
                self.peer.h2.reset_stream(self.number, code)


class _Peer:
    def __init__(self, stream: Stream, client_side: bool) -> None:
        self.stream = stream
        self.channels: dict[int, _Channel] = {}
        self.finished: set[int] = set()  # the channels on which all has been sent
        self.over = False
        self.h2 = H2Connection(H2Configuration(client_side=client_side, header_encoding=None))
        self.h2.initiate_connection()
        settings: dict[SettingCodes | int, int] = {
            SettingCodes.INITIAL_WINDOW_SIZE: _STREAM_WINDOW,
            SettingCodes.MAX_HEADER_LIST_SIZE: MAX_HEAD,
        }
        with self.acting():
            self.h2.update_settings(settings | {SettingCodes.ENABLE_PUSH: 0})
            self.h2.increment_flow_control_window(_CONNECTION_WINDOW)

    @contextlib.contextmanager
    def acting(self) -> Iterator[None]:
        try:
            yield
        except H2Error as error:
            raise ConnectionResetError(f"the HTTP/2 stream is closed: {error!r}") from None
        if data := self.h2.data_to_send():
            self.stream.send(data)

    def acknowledge(self, size: int, number: int) -> None:
        if size:
            with contextlib.suppress(OSError), self.acting():
                self.h2.acknowledge_received_data(size, number)

    async def run(self, opened: Callable[[_Channel], None] | None) -> None:
        failure: Exception = ConnectionResetError("the HTTP/2 connection closed")
        try:
            while data := await self.stream.read():
                try:
                    arrived = self.h2.receive_data(data)
                except (H2Error, ValueError) as error:
                    self.stream.send(self.h2.data_to_send())
                    raise Malformed(f"malformed HTTP/2: {error}") from None
                with self.acting():
                    for event in arrived:
                        self._handle(event, opened)
                if opened:
                    await self.stream.drain()
        except (OSError, Malformed) as error:
            failure = error
            if opened:
                raise
        finally:
            self.over = True
            for channel in self.channels.values():
                channel.error = channel.error or failure
                channel.changed.set()

    def _handle(self, event: events.Event, opened: Callable[[_Channel], None] | None) -> None:
        number = getattr(event, "stream_id", 0)
        if isinstance(event, events.RequestReceived) and opened:
            self.channels[number] = _Channel(self, number)
            opened(self.channels[number])
        elif isinstance(event, events.PingAckReceived):
            if pinged := self.channels.get(int.from_bytes(event.ping_data)):
                pinged.pinged = True
        elif isinstance(event, events.ConnectionTerminated):
            self.over = True
            for channel in self.channels.values():
                if channel.number > (event.last_stream_id or 0) and not opened:
                    channel.error = ConnectionResetError("the server is closing the connection")
            # h2 would now refuse every frame, though the streams under way may still finish.
            self.h2.state_machine.state = (
                ConnectionState.SERVER_OPEN if opened else ConnectionState.CLIENT_OPEN
            )
        if not number:
            for channel in self.channels.values():
                channel.changed.set()
            return
        if number not in self.channels:
            if isinstance(event, events.DataReceived):
                self.h2.acknowledge_received_data(event.flow_controlled_length, number)
            return
        channel = self.channels[number]
        channel.changed.set()
        if isinstance(event, events.RequestReceived | events.ResponseReceived):
            channel.head = _decode(event.headers)
            channel.done = event.stream_ended is not None
        elif isinstance(event, events.DataReceived):
            if event.flow_controlled_length:  # no window bounds the number of empty frames
                channel.pieces.append((event.data, event.flow_controlled_length))
        elif isinstance(event, events.TrailersReceived):
            channel.trailers = _decode(event.headers)
        elif isinstance(event, events.StreamEnded):
            channel.ended = True
        elif isinstance(event, events.StreamReset):
            channel.error = ConnectionResetError("the HTTP/2 stream was reset")
            if opened:
                channel.close()


async def serve(stream: Stream, answer: Callable[[Request, Responder], Awaitable[None]]) -> None:
    peer = _Peer(stream, client_side=False)
    tasks: set[asyncio.Task[None]] = set()

    async def run(channel: _Channel) -> None:
        pseudo, headers = _split(channel.head or [])
        if ":authority" in pseudo:
            headers = [("host", pseudo[":authority"]), *(h for h in headers if h[0] != "host")]
        method, target = pseudo.get(":method", ""), pseudo.get(":path", "")
        try:
            with contextlib.suppress(OSError, Malformed):
                body = Relayed(channel)  # its reader may be done while the response is still sent
                request = Request(method=method, target=target, headers=headers, body=body)
                await answer(request, channel)
        finally:
            channel.close()

    def opened(channel: _Channel) -> None:
        channel.task = asyncio.create_task(run(channel))
        tasks.add(channel.task)
        channel.task.add_done_callback(tasks.discard)

    try:
        await peer.run(opened)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class Http2Link:
    def __init__(self, stream: Stream, scheme: str) -> None:
        self._peer = _Peer(stream, client_side=True)
        self._scheme = scheme
        self._reading = asyncio.create_task(self._peer.run(None))

    @property
    def ready(self) -> bool:
        h2 = self._peer.h2
        room = min(h2.remote_settings.max_concurrent_streams, 100)
        return not self._peer.over and h2.open_outbound_streams < room

    @property
    def closed(self) -> bool:
        return self._peer.over and not self._peer.channels

    async def ask(self, request: Request) -> Response:
        peer = self._peer
        head = [(":method", request.method), (":scheme", self._scheme)]
        head += [(":authority", request.get("host")), (":path", request.target)]
        for name, value in request.headers:
            if name.lower() != "host" and (name.lower() != "te" or value == "trailers"):
                head.append((name, value))
        with peer.acting():
            number = peer.h2.get_next_available_stream_id()
            peer.h2.send_headers(number, _encode(head), end_stream=request.body.done)
        channel = peer.channels[number] = _Channel(peer, number)
        if request.body.done:
            peer.finished.add(number)
        else:
            channel.task = asyncio.create_task(self._send(channel, request.body))
        try:
            while channel.head is None:
                await channel.wait()
            pseudo, headers = _split(channel.head)
            status = pseudo.get(":status", "")
            if not (len(status) == 3 and status.isascii() and status.isdigit()):
                raise Malformed("malformed HTTP/2: bad status")
        except BaseException:
            channel.close()
            raise
        return Response(status=int(status), headers=headers, body=channel)

    async def _send(self, channel: _Channel, body: Body) -> None:
        try:
            while data := await body.read():
                await channel.send(data)
            await channel.end(body.trailers)
        except (OSError, Malformed) as error:
            if channel.head is None:
                channel.error = channel.error or error
                channel.changed.set()

    def close(self) -> None:
        self._reading.cancel()
        self._peer.over = True
        self._peer.stream.close()


def _encode(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.lower().encode("latin-1"), value.encode("latin-1")) for name, value in headers]


def _decode(headers: Iterable[Any]) -> Headers:
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in headers]


def _split(head: Headers) -> tuple[dict[str, str], Headers]:
    pseudo = {name: value for name, value in head if name.startswith(":")}
    return pseudo, [header for header in head if header[0] not in pseudo]
