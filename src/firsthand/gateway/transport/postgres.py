"""Reads the statements in what a client sends to PostgreSQL. No I/O, and it changes nothing."""

import struct
from typing import NamedTuple

from firsthand import text
from firsthand.gateway.transport.sniffing import POSTGRES_CANCEL, POSTGRES_GSS

_CAP = 2**20  # of one message
_REMEMBERED = 2**26  # of all prepared statements and portals together


class Statement(NamedTuple):
    text: str
    parameters: tuple[str | None, ...] = ()
    unread: bool = False


class Reader:
    def __init__(self) -> None:
        self.user = self.database = ""
        self.unread = False  # from some point on: encrypted, or not understood
        self.tls = False
        self._buffer = bytearray()
        self._started = False
        self._skip = 0
        self._prepared: dict[bytes, Statement] = {}
        self._portals: dict[bytes, Statement] = {}
        self._remembered = 0

    def feed(self, data: bytes) -> list[Statement]:
        if self.unread:
            return []
        buffer = self._buffer
        said: list[Statement] = []
        buffer += data
        try:
            while True:
                skipped = min(self._skip, len(buffer))
                del buffer[:skipped]
                self._skip -= skipped
                at = int(self._started)  # the first messages have no type
                if len(buffer) < at + 4:
                    return said
                size = int.from_bytes(buffer[at : at + 4])
                if size < 4 or (not self._started and size > 10_000):
                    self.tls = not self._started and buffer[0] == 0x16
                    raise ValueError
                kind = bytes(buffer[:at])
                # Passwords and copied rows are passed over.
                wanted = min(size, _CAP) if kind in b"QPBEF" else 4
                if len(buffer) < at + wanted:
                    return said
                self._skip = at + size
                if found := self._message(kind, bytes(buffer[at + 4 : at + wanted]), size > _CAP):
                    said.append(found)
        except (ValueError, struct.error):
            self.unread = True
            buffer.clear()
            return [*said, Statement("", unread=True)]

    def _message(self, kind: bytes, body: bytes, cut: bool) -> Statement | None:
        if not kind:
            self._startup(body)
        elif kind == b"Q":
            return Statement(text.from_bytes(body.partition(b"\0")[0]), unread=cut)
        elif kind == b"P":
            name, query, *_ = body.split(b"\0", 2)
            self._remember(self._prepared, name, Statement(text.from_bytes(query), unread=cut))
        elif kind == b"B":
            portal, name, rest = body.split(b"\0", 2)
            # One that was prepared in SQL was recorded then, under this name.
            prepared = self._prepared.get(name) or Statement(f"EXECUTE {text.from_bytes(name)}")
            parameters = () if cut else _parameters(rest)
            self._remember(
                self._portals, portal, Statement(prepared.text, parameters, prepared.unread or cut)
            )
        elif kind == b"E":
            return self._portals.get(body.partition(b"\0")[0], Statement("", unread=True))
        elif kind == b"F":
            return Statement("", unread=True)  # a function called by its number
        return None

    def _startup(self, body: bytes) -> None:
        (code,) = struct.unpack_from("!I", body)
        if POSTGRES_CANCEL <= code <= POSTGRES_GSS:
            return
        if code >> 16 != 3:
            raise ValueError
        words = [text.from_bytes(word) for word in body[4:].split(b"\0")]
        settings = dict(zip(words[::2], words[1::2], strict=False))
        self.user = settings.get("user", "")
        self.database = settings.get("database", self.user)
        self._started = True

    def _remember(self, table: dict[bytes, Statement], name: bytes, said: Statement) -> None:
        self._remembered += _size(name, said) - (_size(name, table[name]) if name in table else 0)
        if self._remembered > _REMEMBERED:
            raise ValueError
        table[name] = said


def _size(name: bytes, said: Statement) -> int:
    return 200 + len(name) + len(said.text) + sum(50 + len(one or "") for one in said.parameters)


def _parameters(data: bytes) -> tuple[str | None, ...]:
    (count,) = struct.unpack_from("!H", data)
    formats = struct.unpack_from(f"!{count}H", data, 2)
    at = 2 + 2 * count
    (count,) = struct.unpack_from("!H", data, at)
    at += 2
    values: list[str | None] = []
    for number in range(count):
        (size,) = struct.unpack_from("!i", data, at)
        value = data[at + 4 : at + 4 + max(size, 0)]
        at += 4 + len(value)
        binary = formats and formats[min(number, len(formats) - 1)]
        shown = f"\\x{value.hex()}" if binary else text.from_bytes(value)
        values.append(None if size < 0 else shown)
    return tuple(values)


def refusal(words: str) -> bytes:
    """An ErrorResponse, of the class "invalid authorization"."""
    fields = b"SFATAL\0VFATAL\0C28000\0M" + words.encode() + b"\0\0"
    return b"E" + struct.pack("!I", 4 + len(fields)) + fields
