"""Has the guest's process 1 do in its kernel what the recorder would do in the host's.

native/machine/errands.c is the other end. Its replies are the guest's word, and no more.
"""

import ctypes
import errno
import os
import struct
import threading
import time

from firsthand.errors import FirsthandError
from firsthand.isolation.microvm import ids
from firsthand.isolation.relay.link import Link
from firsthand.sensors.ebpf import helper
from firsthand.sensors.ebpf.evaluator import Call

_CLOCK, _HELPER, _GIVE, _UPDATE, _RUN, _KILL, _READ, _WRITE, _SEARCH = range(9)
_HEAD, _TIME = struct.Struct("<6q"), struct.Struct("<q")
_LONG_SECONDS = 900  # under emulation, the kernel can take minutes over a policy's programs


class Errands:
    """It is both the eBPF helper and the kernel that `sensors.ebpf` would use."""

    def __init__(self, link: Link, cores: int) -> None:
        self._link, self.cores = link, cores
        self._clock_lock, self._clock_error = threading.Lock(), 0

    def set_clock(self, seconds: int) -> bool:
        """Events are matched with the model's calls by time. Returns whether it was right."""
        with self._clock_lock:
            before = time.time_ns()
            reply = self._ask(_CLOCK, -self._clock_error, seconds=seconds)
            (theirs,) = _TIME.unpack(reply.ljust(_TIME.size)[: _TIME.size])
            self._clock_error = theirs - min(max(theirs, before), time.time_ns())
            return not self._clock_error

    def give(self, fd: int, number: int) -> None:
        """The supervisor will have that descriptor at this number."""
        self._ask(_GIVE, fd, number)

    def read(self, path: str) -> bytes:
        return self._ask(_READ, data=os.fsencode(path))

    def write(self, path: str, content: bytes) -> None:
        self._ask(_WRITE, data=os.fsencode(path) + b"\0" + content)

    def ask(self, *words: object, fd: int | None = None) -> helper.Reply:
        fds, _, said = self._ask(_HELPER, data=" ".join(map(str, words)).encode()).partition(b"\n")
        try:
            return helper.reply_of(said, list(map(int, fds.split())))
        except ValueError:
            raise FirsthandError("the microVM sent a malformed reply") from None

    def release(self, fd: int) -> None:
        """They go with the machine."""

    def update(self, fd: int, key: bytes, value: bytes) -> None:
        self._ask(_UPDATE, fd, len(key), data=key + value)

    def run(self, fd: int, call: Call, text: bytes, place: bytes) -> None:
        size, place = ctypes.sizeof(call), place and os.fsencode(ids.SYSTEM) + place
        numbers = fd, size, len(text), Call.text.offset, Call.number.offset
        reply = self._ask(_RUN, *numbers, data=bytes(call) + text + place)
        if len(reply) != size:
            raise OSError(errno.EPROTO, os.strerror(errno.EPROTO))
        ctypes.memmove(ctypes.addressof(call), reply, size)
        call.text = call.arguments = None  # they are addresses in the guest

    def kill(self, pid: int) -> None:
        self._ask(_KILL, pid & 0x7FFFFFFF)

    def has_function(self, name: str) -> bool:
        return self._ask(_SEARCH, data=b"/sys/kernel/btf/vmlinux\0\0%s\0" % name.encode()) == b"\1"

    def _ask(self, *numbers: int, data: bytes = b"", seconds: int = _LONG_SECONDS) -> bytes:
        head = _HEAD.pack(*numbers, *[0] * (6 - len(numbers)))
        return self._link.errand(head + data, seconds)
