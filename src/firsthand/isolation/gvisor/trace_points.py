"""gVisor's trace points, as its remote sink sends them. No I/O.

The wire format is in pkg/sentry/seccheck/sinks/remote/wire, and the messages in
pkg/sentry/seccheck/points. Only fields that releases from 20240729 to 20260817 share are read.
"""

import errno
import socket
import struct

from firsthand import text
from firsthand.model.events import Event
from firsthand.model.events.kernel import Sighting
from firsthand.model.events.run import Gap

HANDSHAKE = b"\x08\x01"  # version 1
SOURCE = "second witness"

_HEADER = struct.Struct("<HHI")  # its own size, the message's type, the count of all drops so far
_CLONE, _EXEC, _CONNECT = 2, 3, 10
_POINTS = ("sentry/clone", "sentry/execve", "syscall/connect/exit")
_RELAY = 1  # which connects to the servers that --publish names
_MAPPED = bytes(10) + b"\xff\xff"


def session(endpoint: str) -> dict[str, object]:
    """For --pod-init-config.

    A message with a string that is not UTF-8 vanishes uncounted, so no field of text is asked for.
    With that many retries the workload waits for a slow reader.
    """
    points = [{"name": name, "context_fields": ["time", "group_id"]} for name in _POINTS]
    sink = {"name": "remote", "config": {"endpoint": endpoint, "retries": 10**9}}
    return {"trace_session": {"name": "Default", "points": points, "sinks": [sink]}}


class Decoder:
    def __init__(self) -> None:
        self._dropped = 0

    def decode(self, message: bytes) -> list[Event]:
        events: list[Event] = []
        try:
            size, kind, dropped = _HEADER.unpack_from(message)
            # Two threads can send in the other order than that in which they read the count.
            if 0 < (count := (dropped - self._dropped) % 2**32) < 2**31:
                self._dropped = dropped
                events.append(Gap(source=SOURCE, count=count, reason="gVisor could not send them"))
            if sighting := _sighting(kind, _Message(message[size:])):
                events.append(sighting)
        except (struct.error, IndexError, ValueError):
            events.append(Gap(source=SOURCE, count=1, reason="a trace point was not understood"))
        return events


class _Message:
    """A protocol buffer. A field that is absent has its default."""

    def __init__(self, data: bytes) -> None:
        self.numbers: dict[int, int] = {}
        self.strings: dict[int, bytes] = {}
        at = 0
        while at < len(data):
            tag, at = _varint(data, at)
            if tag & 7 == 0:
                self.numbers[tag >> 3], at = _varint(data, at)
                continue
            if tag & 7 not in (1, 2, 5):
                raise ValueError("no such wire type")
            size, at = _varint(data, at) if tag & 7 == 2 else (8 if tag & 7 == 1 else 4, at)
            self.strings[tag >> 3], at = data[at : at + size], at + size
        if at > len(data):
            raise ValueError("cut short")

    def number(self, field: int) -> int:
        return self.numbers.get(field, 0) % 2**63

    def string(self, field: int) -> bytes:
        return self.strings.get(field, b"")


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        value |= (data[at] & 0x7F) << shift
        at += 1
        if data[at - 1] < 0x80:
            return value, at
    raise ValueError("a number is too long")


def _sighting(kind: int, message: _Message) -> Sighting | None:
    context = _Message(message.string(1))
    time_ns, pid = context.number(1), context.number(4)
    if kind == _CLONE and message.number(3) == (child := message.number(4)):  # not a thread
        return Sighting(time_ns=time_ns, act="process", outer=child, creator=pid)
    if kind == _EXEC:
        program = text.from_bytes(message.string(2))
        return Sighting(time_ns=time_ns, act="exec", outer=pid, program=program)
    if kind != _CONNECT or pid == _RELAY:
        return None
    error, name = _Message(message.string(2)).number(2), message.string(6).ljust(24, b"\0")
    family = int.from_bytes(name[:2], "little")
    if error not in (0, errno.EINPROGRESS) or family == socket.AF_UNSPEC:  # which disconnects
        return None
    sighting = Sighting(time_ns=time_ns, act="connect", outer=pid)
    if family in (socket.AF_INET, socket.AF_INET6):
        packed = name[4:8] if family == socket.AF_INET else name[8:24].removeprefix(_MAPPED)
        family = socket.AF_INET if len(packed) == 4 else socket.AF_INET6
        sighting.address = socket.inet_ntop(family, packed)
        sighting.port = int.from_bytes(name[2:4])
    return sighting
