"""The sockets at which the gateway is reached, and the files that lead programs to them."""

import contextlib
import errno
import fcntl
import socket
import struct
from collections.abc import Callable, Iterable

from firsthand.errors import FirsthandError
from firsthand.gateway.config import GatewaySocket
from firsthand.model import hosts
from firsthand.model.hosts import HostRule

Make = Callable[[int, int], socket.socket]
RESOLVER = "127.0.0.53"
RESOLV_CONF = f"nameserver {RESOLVER}\noptions timeout:10\n".encode()
_SIOCSIFADDR = 0x8916


def listener(make: Make, address: str, port: int) -> socket.socket:
    made = make(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_STREAM)
    try:
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.bind((address, port))
        made.listen(4096)
    except OSError:
        made.close()
        raise
    return made


def resolver(make: Make) -> list[GatewaySocket]:
    udp = make(socket.AF_INET, socket.SOCK_DGRAM)
    # With AI_ADDRCONFIG, glibc finds no IPv4 name unless the host has some address but 127.0.0.1.
    if udp.family == socket.AF_INET:  # else it stands for one of gVisor's, and the relay does this
        alias = struct.pack("16sH2x4s16x", b"lo:dns", socket.AF_INET, socket.inet_aton(RESOLVER))
        with contextlib.suppress(OSError):
            fcntl.ioctl(udp, _SIOCSIFADDR, alias)
    udp.bind((RESOLVER, 53))
    return [GatewaySocket(udp, "dns"), GatewaySocket(listener(make, RESOLVER, 53), "dns")]


def published(port: int) -> GatewaySocket:
    if not 0 < port < 65536:
        raise FirsthandError(f"--publish {port} is not a port", "Ports run from 1 to 65535.")
    try:
        return GatewaySocket(listener(socket.socket, "127.0.0.1", port), "published")
    except OSError as error:
        raise FirsthandError(
            f"can't publish port {port}: {error.strerror}",
            "Choose another port, or stop what is using this one.",
        ) from None


def loopback_places(rules: Iterable[HostRule]) -> dict[tuple[str, int], str]:
    """The addresses and ports of the host's loopback that rules name, each with its host."""
    places: dict[tuple[str, int], str] = {}
    for rule in rules:
        for named in hosts.ranges(rule.host):
            if named.is_loopback and named.num_addresses == 1 and not rule.deny:
                if not rule.port:
                    raise FirsthandError(
                        f"{rule.host} is this machine's loopback, which is opened port by port",
                        f"Name the port, as in {hosts.join(rule.host, 5432)}.",
                    )
                places.setdefault((str(named[0]), rule.port), rule.host)
    return places


def to_loopback(make: Make, address: str, port: int) -> GatewaySocket | None:
    """None for an IPv6 address on a machine without IPv6."""
    try:
        return GatewaySocket(listener(make, address, port), "outbound")
    except OSError as error:
        if error.errno in (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL):
            return None
        raise FirsthandError(
            f"can't open {hosts.join(address, port)} inside the run: {error.strerror}",
            "A server inside has that port. Stop it, or move the one outside to another port.",
        ) from None
