"""Traffic as the target hands it to OpenSSL, and gets it back, seen by uprobes."""

import itertools
import os
import re
import struct
import time

from firsthand import text
from firsthand.elsewhere import elf_symbols
from firsthand.elsewhere.plaintext import Session
from firsthand.elsewhere.source import Source
from firsthand.elsewhere.target import Process, Target
from firsthand.errors import FirsthandError
from firsthand.gateway.http.copies import Copy
from firsthand.model.events import Event
from firsthand.model.events.run import Gap
from firsthand.sensors.ebpf.helper import Helper
from firsthand.sensors.ebpf.objects import Object

MOST_PROCESSES = 16
_MOST_SESSIONS = 4096
_PIECE = struct.Struct("QQIIII")  # as in native/ebpf/programs/openssl.bpf.c
_WROTE, _READ = 0, 1
_FUNCTIONS = ("SSL_write", "SSL_read", "SSL_write_ex", "SSL_read_ex", "SSL_free")
_LIBRARY = r"(?m)^0*(\w+)-0*(\w+) r-xp .*/libssl[^/]*\.so[^/\n]*$"


class FromOpenssl(Source):
    lag_ns = 100_000_000

    def __init__(self, target: Target) -> None:
        self._target = target
        self._probes: Object | None = None
        self._sessions: dict[tuple[int, int], Session] = {}
        self._numbers = itertools.count(1)
        self._lost = 0

    def start(self, helper: Helper) -> None:
        self._probes = probes = Object(helper, "openssl")
        self._pieces = probes.ring("pieces")
        probes.descriptor("lost")  # the last reading comes after the helper has gone
        able = (each for each in self._target.processes if _probe(probes, each))
        probed = list(itertools.islice(able, MOST_PROCESSES))
        if not probed:
            raise FirsthandError(
                f"nothing in {self._target.words} has an OpenSSL that can be probed",
                "Point the agent's base URL to `firsthand gateway`.",
            )
        names = ", ".join(
            f"{text.from_os(os.path.basename(each.link('exe')))} (pid {each.pid})"
            for each in probed
        )
        self.words = (
            f"Model traffic is from probes on OpenSSL in {names}. Only HTTP/1.1 is read, and only "
            "of those processes. A program that means to can avoid the probes, or mislead them."
        )

    def read(self, last: bool) -> list[Event | Copy]:
        assert self._probes
        lost = int.from_bytes(self._probes.lookup("lost", bytes(4)) or b"", "little")
        pieces = list(self._pieces.records())
        now = time.time_ns()
        epoch_ns, found = now - time.monotonic_ns(), list[Event | Copy]()
        for piece in pieces:
            time_ns, address, pid, way, length, lost_before = _PIECE.unpack_from(piece)
            time_ns, data = time_ns + epoch_ns, piece[_PIECE.size :][:length]
            found += self._lose(lost_before, time_ns)
            found += self._take((pid, address), way, data, time_ns)
        return found + self._lose(lost, now)

    def _take(
        self, key: tuple[int, int], way: int, data: bytes, time_ns: int
    ) -> list[Event | Copy]:
        session = self._sessions.pop(key, None) or Session(key[0], self._numbers.__next__)
        if way not in (_WROTE, _READ):
            return [*session.end(time_ns)]
        self._sessions[key] = session
        if len(self._sessions) > _MOST_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        was_read = not session.unread
        found: list[Event | Copy] = [
            *(session.wrote(data, time_ns) if way == _WROTE else session.read(data, time_ns))
        ]
        if was_read and session.unread:
            reason = f"a TLS connection was not read: {session.unread}"
            found.append(Gap(time_ns=time_ns, source="OpenSSL probes", count=1, reason=reason))
        return found

    def _lose(self, lost: int, time_ns: int) -> list[Event | Copy]:
        """Nothing says whose pieces they were, so every session starts afresh."""
        if lost <= self._lost:
            return []
        count, self._lost = lost - self._lost, lost
        reason = "traffic came faster than it could be read"
        cut = [copy for each in self._sessions.values() for copy in each.end(time_ns, reason)]
        self._sessions.clear()
        return [*cut, Gap(time_ns=time_ns, source="OpenSSL probes", count=count, reason=reason)]

    def close(self) -> None:
        if self._probes:
            self._probes.close()
            self._probes = None


def _probe(probes: Object, process: Process) -> bool:
    """A probe that is tied to a pid leaves the library's other users untouched."""
    if is_endangered(process.status.get("Seccomp", ["0"])[0], os.uname().release):
        return False
    mapped = re.search(_LIBRARY, process.read("maps"))
    # Node.js has OpenSSL within it, and exports it for its add-ons.
    file = f"map_files/{mapped[1]}-{mapped[2]}" if mapped else "exe"
    try:
        with open(f"/proc/{process.pid}/{file}", "rb") as code:
            found = elf_symbols.offsets(code.fileno(), _FUNCTIONS)
            if not found.keys() >= set(_FUNCTIONS[:2]):  # older releases have only these
                return False
            for name, offset in found.items():
                if name != "SSL_free":
                    probes.probe("returned", code.fileno(), offset, process.pid)
                probes.probe(name, code.fileno(), offset, process.pid)
    except (OSError, FirsthandError):
        return False
    return True


def is_endangered(seccomp: str, release: str) -> bool:
    """From Linux 6.11 a probe's return makes a system call, which seccomp judged until 6.14. A
    container's filter refuses it, and the process dies. So this one can't be found out by trying.
    """
    return seccomp != "0" and bool(re.match(r"6\.1[123]\b", release))
