"""DNS for the sandbox. No I/O.

Every name, allowed or not, is answered with a stand-in address that is its own for the run. No
query leaves, a refusal can be read at the connection, and an address tells the name that was meant.
"""

import ipaddress
import re
import struct
from typing import NamedTuple

from firsthand import text
from firsthand.model import hosts

# Set aside for benchmarks (RFC 2544), so it is no real host's.
_FIRST, _COUNT = int(ipaddress.IPv4Address("198.18.0.1")), 2**17 - 2
_TYPES = {1: "A", 2: "NS", 5: "CNAME", 6: "SOA", 12: "PTR", 15: "MX", 16: "TXT", 28: "AAAA"}
_TYPES |= {33: "SRV", 64: "SVCB", 65: "HTTPS", 255: "ANY"}
SERVER_FAILURE, NO_SUCH_NAME = 2, 3


class Query(NamedTuple):
    id: int
    name: str  # as asked, in lower case
    host: str  # the same, or "" if it is no host's name
    record: str
    question: bytes

    @property
    def subject(self) -> str:
        """The host that it is about. apt asks for `_http._tcp.HOST` before it asks for HOST."""
        is_service = self.record == "SRV"
        return re.sub(r"^_[\w-]{1,15}\._(tcp|udp)\.", "", self.host) if is_service else self.host


def parse_query(packet: bytes) -> Query | None:
    """None for all but a standard query with one question."""
    if len(packet) < 17:
        return None
    number, flags, questions = struct.unpack_from("!HHH", packet)
    if flags & 0xF800 or questions != 1:
        return None
    at, labels = 12, []
    while size := packet[at]:
        labels.append(packet[at + 1 : at + 1 + size])
        at += 1 + size
        if size > 63 or at > 12 + 255 or at >= len(packet):
            return None
    if len(packet) < at + 5:
        return None
    (kind,) = struct.unpack_from("!H", packet, at + 1)
    name = text.from_bytes(b".".join(labels).lower())
    plain = name.isascii() and not any(b"." in label for label in labels)
    host = name if plain and hosts.normal(name) == name and not hosts.address(name) else ""
    return Query(number, name, host, _TYPES.get(kind, f"TYPE{kind}"), packet[12 : at + 5])


def reply(query: Query, address: str = "", code: int = 0) -> bytes:
    packet = struct.pack("!6H", query.id, 0x8180 | code, 1, bool(address), 0, 0) + query.question
    if address:
        packet += struct.pack("!HHHIH", 0xC00C, 1, 1, 3600, 4)
        packet += ipaddress.IPv4Address(address).packed
    return packet


class StandIns:
    def __init__(self) -> None:
        self._addresses: dict[str, str] = {}
        self._names: dict[str, str] = {}

    def address(self, name: str) -> str:
        """Empty when all are given out."""
        if name == "localhost" or name.endswith(".localhost"):
            return "127.0.0.1"
        if name not in self._addresses and len(self._addresses) < _COUNT:
            address = str(ipaddress.IPv4Address(_FIRST + len(self._addresses)))
            self._names[address] = name
            self._addresses[name] = address
        return self._addresses.get(name, "")

    def names(self) -> list[str]:
        return list(self._addresses)

    def name(self, address: str) -> str:
        """The name that an address stands for, or else the address in its normal spelling."""
        address = hosts.normal(address.partition("%")[0]) or address
        return self._names.get(address, address)
