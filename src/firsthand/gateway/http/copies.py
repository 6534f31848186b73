"""Copies of HTTP traffic that has already passed, for a recorder that only listens. No I/O."""

from pathlib import Path

import msgspec

Headers = list[tuple[str, str]]  # names in lower case, credentials left out


class _Copy(msgspec.Struct, tag=True, kw_only=True):
    time_ns: int
    exchange: int  # its source's number for it


class Asked(_Copy):
    """A whole request, or one message that was sent on the WebSocket which it opened."""

    host: str
    port: int
    tls: bool
    method: str
    target: str
    headers: Headers
    body: bytes  # this and Answered's have their content encoding undone
    pid: int = 0  # of the sender, or else
    ports: tuple[int, int] = (0, 0)  # the gateway's port, and the sender's


class Status(_Copy):
    status: int
    headers: Headers


class Answered(_Copy):
    """A piece of the response, or one WebSocket message."""

    data: bytes


class Ended(_Copy):
    error: str = ""


Copy = Asked | Status | Answered | Ended

_encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Copy).decode


def frame(copy: Copy) -> bytes:
    data = _encode(copy)
    return len(data).to_bytes(4) + data


def folder(store: Path) -> Path:
    """Each stand-alone gateway has a socket here, named for its port, that gives out its copies."""
    return store / "gateways"
