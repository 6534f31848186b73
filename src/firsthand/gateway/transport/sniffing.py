"""Telling a protocol from its first bytes, and reading a TLS ClientHello. No I/O."""

import re
import struct
from typing import NamedTuple

from firsthand.gateway.transport.streams import Malformed

_H2 = b"PRI * HTTP/2.0\r\n"
_REQUEST = re.compile(rb"[\r\n]*[!-~]+ [^\n]* HTTP/\d")
_REQUEST_SO_FAR = re.compile(rb"[\r\n]*[A-Z-]{0,20}(?: [^\n]*)?")
_MAX_HELLO = 2**16
POSTGRES_TLS, POSTGRES_GSS, POSTGRES_CANCEL = 80877103, 80877104, 80877102


def protocol_of(data: bytes) -> str | None:
    """tls, http/1.1, h2, ssh, postgresql or tcp. None if more bytes could change the answer."""
    if data[:2] == b"\x16\x03":
        return "tls"
    if data.startswith(_H2):
        return "h2"
    if _H2.startswith(data) or (len(data) < 8 and b"\0\0".startswith(data[:2])):
        return None
    if data.startswith(b"SSH-"):
        return "ssh"
    if _REQUEST.match(data):
        return "http/1.1"
    if data[:2] == b"\0\0":
        length, code = struct.unpack_from("!II", data)
        if 8 <= length <= 10_000 and (code >> 16 == 3 or POSTGRES_CANCEL <= code <= POSTGRES_GSS):
            return "postgresql"
    return None if data == b"\x16" or _REQUEST_SO_FAR.fullmatch(data) else "tcp"


def is_http2_server(data: bytes) -> bool:
    """It opens with a SETTINGS frame, for which its client does not wait."""
    return data[:1] == b"\0" and data[3:9] == b"\4\0\0\0\0\0"


class Hello(NamedTuple):
    name: str
    protocols: tuple[str, ...]


def parse_hello(data: bytes) -> Hello | None:
    """None until the whole of it is there. It may be spread over several records."""
    message, at = bytearray(), 0
    while len(message) < 4 or len(message) < 4 + int.from_bytes(message[1:4]):
        if at > _MAX_HELLO or data[at : at + 1] not in (b"", b"\x16"):
            raise Malformed("malformed TLS: no ClientHello")
        size = int.from_bytes(data[at + 3 : at + 5])
        if len(data) < at + 5 + size:
            return None
        message += data[at + 5 : at + 5 + size]
        at += 5 + size
    if message[0] != 1:
        raise Malformed("malformed TLS: no ClientHello")
    rest = bytes(message[4 + 34 : 4 + int.from_bytes(message[1:4])])
    for width in (1, 2, 1):  # the session, the ciphers, the compression methods
        _, rest = _take(rest, width)
    extensions = _take(rest, 2)[0] if rest else b""
    found: dict[bytes, bytes] = {}
    while extensions:
        kind = extensions[:2]
        if kind in found:
            raise Malformed("malformed TLS: an extension is repeated")
        found[kind], extensions = _take(extensions[2:], 2)
    name, protocols = b"", []
    if b"\0\0" in found:
        name, others = _take(_take(found[b"\0\0"], 2)[0][1:], 2)
        if others:
            raise Malformed("malformed TLS: more than one server name")
    offered = _take(found[b"\0\x10"], 2)[0] if b"\0\x10" in found else b""
    while offered:
        protocol, offered = _take(offered, 1)
        if protocol and protocol.isascii():
            protocols.append(protocol.decode())
    return Hello(name.decode("latin-1"), tuple(protocols))


def _take(data: bytes, width: int) -> tuple[bytes, bytes]:
    """A field that starts with its length, and what follows it."""
    end = width + int.from_bytes(data[:width])
    if len(data) < end:
        raise Malformed("malformed TLS: the ClientHello is cut short")
    return data[width:end], data[end:]


def ssh_refusal(words: str) -> bytes:
    """A greeting and SSH_MSG_DISCONNECT, whose words the client prints."""
    said = words.encode()
    payload = struct.pack("!BII", 1, 1, len(said)) + said + bytes(4)
    padding = 4 + -(len(payload) + 9) % 8
    packet = struct.pack("!IB", 1 + len(payload) + padding, padding) + payload + bytes(padding)
    return b"SSH-2.0-firsthand\r\n" + packet
