"""Lets a fork's gateway take over the connection on which the restored agent awaits the model.

The agent sent its request before the checkpoint, and must not be able to tell. So the request is
kept, and read again in the fork. `ssl` can't hand over a session, but TLS 1.3 needs only a secret
and a count for each way, and `Session` goes on from those. HTTP/2 and older TLS are not taken
over: there the connection closes, and the agent asks again.
"""

import hmac
import ssl
from typing import TYPE_CHECKING

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305
from wsproto.frame_protocol import FrameProtocol

from firsthand.gateway.callers import Caller
from firsthand.gateway.config import Keys, Suspended
from firsthand.gateway.http.messages import without
from firsthand.gateway.transport.streams import Layer, Socket, Stream, Tls

if TYPE_CHECKING:
    from firsthand.gateway.http.exchange import Exchange

_ALERT, _DATA = 21, 23
_RECORD = 1 << 14
_HANDSHAKE_RECORDS = 64  # at most, before the first that the traffic secret protects
_FRAMING = {"content-length", "transfer-encoding", "expect"}


class _Records:
    """Counts the TLS records that go one way, and keeps the last."""

    def __init__(self) -> None:
        self.count, self.last, self.rest = 0, b"", b""

    def feed(self, data: bytes) -> None:
        data, at = self.rest + data, 0
        while len(data) >= (end := at + 5 + int.from_bytes(data[at + 3 : at + 5])):
            self.count, self.last, at = self.count + 1, data[at:end], end
        self.rest = data[at:]

    def keys(self, secret: bytes) -> Keys | None:
        """By trial, since `ssl` tells neither the count nor where the handshake ended."""
        for cipher in () if self.rest or not secret else ("aes", "chacha"):
            way = _Way(Keys(cipher, secret, 0))
            for way.count in range(max(self.count - _HANDSHAKE_RECORDS, 0), self.count):
                if way.open(self.last) is not None:
                    return way.keys()
        return None


class Counted(Layer):
    """Lies under the TLS of a connection that may have to be taken over."""

    def __init__(self, inner: Stream) -> None:
        super().__init__(inner)
        self.random = inner.held[11:43]  # the client's, by which the key log knows the session
        self.received, self.sent = _Records(), _Records()

    async def _receive(self) -> bytes:
        self.received.feed(data := await self.inner.read())
        return data

    def send(self, data: bytes) -> None:
        self.sent.feed(data)
        self.inner.send(data)


class _Way:
    """One direction of the record protocol: RFC 8446, sections 5.2, 5.3 and 7.3."""

    def __init__(self, keys: Keys) -> None:
        self._keys, self.count = keys, keys.count
        digest = "sha384" if len(keys.secret) == 48 else "sha256"

        def expand(label: bytes, size: int) -> bytes:
            info = size.to_bytes(2) + bytes([6 + len(label)]) + b"tls13 " + label + b"\0\1"
            return hmac.digest(keys.secret, info, digest)[:size]

        self._iv = int.from_bytes(expand(b"iv", 12))
        self._cipher: AESGCM | ChaCha20Poly1305 = (
            AESGCM(expand(b"key", 32 if digest == "sha384" else 16))
            if keys.cipher == "aes"
            else ChaCha20Poly1305(expand(b"key", 32))
        )

    def keys(self) -> Keys:
        return Keys(self._keys.cipher, self._keys.secret, self.count)

    def open(self, record: bytes) -> bytes | None:
        try:
            return self._cipher.decrypt(self._nonce(), record[5:], record[:5]).rstrip(b"\0")
        except InvalidTag:
            return None

    def seal(self, data: bytes, kind: int) -> bytes:
        head = bytes([_DATA, 3, 3]) + (len(data) + 17).to_bytes(2)
        return head + self._cipher.encrypt(self._nonce(), data + bytes([kind]), head)

    def _nonce(self) -> bytes:
        self.count += 1
        return (self._iv ^ self.count - 1).to_bytes(12)


class Session(Layer):
    """The server's end of a TLS 1.3 session that another process began.

    Each fork of one checkpoint seals other bytes under the same key and counts. They pass only
    between that fork's recorder and its own sandbox, which has the key anyway.
    """

    def __init__(self, inner: Stream, received: Keys, sent: Keys) -> None:
        super().__init__(inner)
        self.received, self.sent = _Way(received), _Way(sent)
        self._ended = self._said_end = False

    async def _receive(self) -> bytes:
        inner = self.inner
        while not self._ended:
            while len(inner.held) < (size := 5 + int.from_bytes(inner.held[3:5])):
                if not await inner.more():
                    return b""
            content = self.received.open(await inner.some(size))
            if not content or content[-1] not in (_ALERT, _DATA):
                raise ssl.SSLError("the session can't go on after the restore")
            self._ended = content[-1] == _ALERT
            if content[:-1] and not self._ended:
                return content[:-1]
        return b""

    def send(self, data: bytes) -> None:
        pieces = (data[at : at + _RECORD] for at in range(0, len(data), _RECORD))
        self.inner.send(b"".join(self.sent.seal(piece, _DATA) for piece in pieces))

    def end(self) -> None:
        if not (self._said_end or self.base.transport.is_closing()):
            self._said_end = True
            self.inner.send(self.sent.seal(b"\1\0", _ALERT))


class _Upgraded(Layer):
    """Drops the answer to a WebSocket's handshake, which the agent has had."""

    _answered = False

    def send(self, data: bytes) -> None:
        if not self._answered:
            self._answered, (head, _, data) = True, data.partition(b"\r\n\r\n")
            if not head.startswith(b"HTTP/1.1 101"):
                raise BrokenPipeError("the server refused the WebSocket this time")
        self.inner.send(data)


def suspend(exchange: "Exchange", client: Stream, caller: Caller) -> Suspended | None:
    """While the exchange's listener holds a request, and nothing of the answer has been sent."""
    route, request = exchange.route, exchange.request
    if client.held or not client.base.quiet:
        return None
    client = client.inner if isinstance(client, _Upgraded) else client
    keys: list[Keys | None] = []
    if isinstance(client, Session):
        keys = [None] if client.inner.held else [client.received.keys(), client.sent.keys()]
    elif isinstance(client, Tls):
        below, secret = client.inner, exchange.config.authority.traffic_secret
        if not isinstance(below, Counted):
            return None
        keys = [
            below.received.keys(secret("CLIENT", below.random)),
            below.sent.keys(secret("SERVER", below.random)),
        ]
    if None in keys:
        return None
    headers, body = without(request.headers, _FRAMING), exchange.asked
    if request.upgrade:
        frames = FrameProtocol(client=True, extensions=[])
        body = bytes(frames.send_data(body.decode(errors="replace")))
    else:
        headers.append(("Content-Length", str(len(body))))
    lines = [f"{request.method} {request.target} HTTP/1.1", *(f"{a}: {b}" for a, b in headers)]
    return Suspended(
        caller=caller._replace(host=route.host, port=route.port),
        tls=route.tls,
        server_name=route.server_name,
        keys=[each for each in keys if each],
        upgraded=bool(request.upgrade),
        request="\r\n".join([*lines, "", ""]).encode("latin-1") + body,
    )


def resume(socket: Socket, suspended: Suspended) -> Stream:
    """The connection as it was just before the request was read."""
    client: Stream = Session(socket, *suspended.keys) if suspended.keys else socket
    client = _Upgraded(client) if suspended.upgraded else client
    client.unread(suspended.request)
    return client
