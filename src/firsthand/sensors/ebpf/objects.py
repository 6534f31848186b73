"""Uses the maps and programs of an object that root's helper has loaded."""

import mmap
import os
import struct
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from firsthand.errors import FirsthandError
from firsthand.sensors.ebpf import kernels
from firsthand.sensors.ebpf.helper import Asked
from firsthand.sensors.ebpf.installation import OTHERWISE

_BUSY, _DISCARDED = 1 << 31, 1 << 30


class _Part(NamedTuple):
    fd: int
    value_size: int
    entries: int


class Object:
    """It shares the sensor's scope, if the helper has loaded the sensor. Nothing is attached."""

    def __init__(
        self,
        helper: Asked,
        name: str,
        *,
        only: Collection[str] = (),
        sizes: Mapping[str, int] | None = None,
        kernel: kernels.Kernel | None = None,
    ) -> None:
        """`only` names the programs to load, and `sizes` maps' entries if the source's won't do."""
        self._helper, self._name = helper, name
        self._kernel = kernel or kernels.HostKernel()
        self._parts: dict[str, _Part] = {}
        helper.ask("load", name, *only, *(f"{key}={size}" for key, size in (sizes or {}).items()))

    def descriptor(self, name: str) -> int:
        """Of a map or a program. It stays this object's."""
        return self._part(name).fd

    def update(self, name: str, key: bytes, value: bytes) -> None:
        fd, size, _ = self._part(name)
        try:
            self._kernel.update(fd, key, value.ljust(size, b"\0"))
        except OSError as error:
            raise failure(f"add to {name}", error.errno or 0) from error

    def lookup(self, name: str, key: bytes) -> bytes | None:
        """Not for a map that has a value for each processor."""
        fd, size, _ = self._part(name)
        try:
            return kernels.lookup(fd, key, size)
        except FileNotFoundError:
            return None

    def probe(self, name: str, file: int, offset: int, pid: int) -> None:
        """Attaches a program to the code at that place in a file, in that process alone."""
        self._helper.ask("probe", self._name, name, pid, offset, fd=file)

    def ring(self, name: str) -> "Ring":
        return Ring(self.descriptor(name), self._part(name).entries)

    def close(self) -> None:
        while self._parts:
            self._kernel.release(self._parts.popitem()[1].fd)

    def _part(self, name: str) -> _Part:
        if name not in self._parts:
            words, (fd,) = self._helper.ask("get", self._name, name)
            self._parts[name] = _Part(fd, *(min(int(word), 1 << 28) for word in words))
        return self._parts[name]


class Ring:
    """A page for our position, one for the kernel's, and the data twice in a row."""

    def __init__(self, fd: int, size: int) -> None:
        page = mmap.PAGESIZE
        theirs = memoryview(mmap.mmap(fd, page + 2 * size, prot=mmap.PROT_READ, offset=page))
        self._consumed = memoryview(mmap.mmap(fd, page)).cast("Q")
        self._produced, self._data, self._size = theirs[:8].cast("Q"), theirs[page:], size

    def records(self) -> Iterator[bytes]:
        """Those that are whole by now."""
        end = self._produced[0]
        while (position := self._consumed[0]) < end:
            at = position % self._size
            (header,) = struct.unpack_from("I", self._data, at)
            if header & _BUSY:
                return
            length = header & ~_DISCARDED
            if not header & _DISCARDED:
                yield bytes(self._data[at + 8 : at + 8 + length])
            self._consumed[0] = position + (length + 15 & ~7)


def failure(action: str, number: int) -> FirsthandError:
    return FirsthandError(f"eBPF: can't {action} ({os.strerror(number)})", OTHERWISE)
