"""What is asked of the kernel that holds the programs: the host's, or a microVM's."""

from __future__ import annotations

import ctypes
import os
import signal
import struct
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from firsthand import syscalls

if TYPE_CHECKING:
    from firsthand.sensors.ebpf.evaluator import Call

_LOOKUP, _UPDATE, _RUN = 1, 2, 10  # of `enum bpf_cmd`


class Kernel(Protocol):
    """Descriptors and pids are that kernel's. Each method may raise OSError."""

    cores: int

    def release(self, fd: int) -> None: ...

    def update(self, fd: int, key: bytes, value: bytes) -> None: ...

    def run(self, fd: int, call: Call, text: bytes, place: bytes) -> None:
        """Runs a program of the `syscall` type, which can write to `call`. That is given the text's
        address, and in `number` a handle on the run's file at `place`, if there is one."""

    def kill(self, pid: int) -> None: ...

    def has_function(self, name: str) -> bool: ...


class HostKernel:
    def __init__(self) -> None:
        self.cores = os.cpu_count() or 1
        self.root = ""  # where the run's files are seen from here

    def release(self, fd: int) -> None:
        os.close(fd)

    def update(self, fd: int, key: bytes, value: bytes) -> None:
        _element(_UPDATE, fd, key, value)

    def run(self, fd: int, call: Call, text: bytes, place: bytes) -> None:
        call.text = text
        request = bytearray(
            struct.pack("I36xI4xQ", fd, ctypes.sizeof(call), ctypes.addressof(call))
        )
        if place:
            call.number = os.open(os.fsencode(self.root) + place, os.O_PATH | os.O_NOFOLLOW)
        try:
            syscalls.bpf(_RUN, request)
        finally:
            if place:
                os.close(call.number)
        if (result := struct.unpack_from("4xi", request)[0]) < 0:
            raise OSError(-result, os.strerror(-result))

    def kill(self, pid: int) -> None:
        os.kill(pid, signal.SIGKILL)

    def has_function(self, name: str) -> bool:
        return b"\0%s\0" % name.encode() in Path("/sys/kernel/btf/vmlinux").read_bytes()


def lookup(fd: int, key: bytes, size: int) -> bytes:
    """In a map of the host's."""
    return _element(_LOOKUP, fd, key, bytes(size))


def _element(command: int, fd: int, key: bytes, value: bytes) -> bytes:
    both = ctypes.create_string_buffer(key + value, len(key) + len(value))
    at = ctypes.addressof(both)
    syscalls.bpf(command, bytearray(struct.pack("IQQ", fd, at, at + len(key))))
    return both.raw[len(key) :]
