"""The evaluator in the kernel: loading it, and the calls of native/lsm/calls.h."""

import ctypes
import enum
from collections.abc import Collection, Mapping
from ctypes import c_char, c_int32, c_uint8, c_uint16, c_uint32, c_uint64

from firsthand.policy.kernel import Layout
from firsthand.sensors.ebpf.helper import Asked
from firsthand.sensors.ebpf.kernels import HostKernel, Kernel
from firsthand.sensors.ebpf.objects import Object, failure

Kind = enum.IntEnum(
    "Kind",
    "FORKED EXITED EXEC EXECED OPEN OPENED TOUCH TOUCHED MOVE MOVED WHOLE CONNECT CONNECTED WRITE"
    " USE USED MAPPED ROOT ALIAS SEED_FILE SEED_AGENT SEED_GATE ADMIT",
    start=0,
)


class Span(ctypes.Structure):
    _fields_ = (("at", c_uint32), ("size", c_uint32))


class Identity(ctypes.Structure):
    _fields_ = (("device", c_uint64), ("inode", c_uint64))


class Subject(ctypes.Structure):
    _fields_ = (
        ("id", Identity),
        ("path", Span),
        ("asked", Span),
        ("folder", c_uint64),
        ("writers", c_uint64),
    )


class Endpoint(ctypes.Structure):
    _fields_ = (
        ("name", c_char * 256),
        ("address", c_uint8 * 16),
        ("port", c_uint16),
        ("part", c_uint8),
        ("admitted", c_uint8),
        ("socket", Identity),
        ("to", Identity),
        ("source", Identity),
    )


class Call(ctypes.Structure):
    """A struct call, with its verdict and its act laid flat."""

    _fields_ = (
        ("kind", c_uint32),
        ("size", c_uint32),
        ("text", ctypes.c_char_p),
        ("effect", c_uint32),
        ("clause", c_int32),
        ("target", Span),
        ("result", c_uint64),
        ("pid", c_uint32),
        ("access", c_uint32),
        ("number", c_int32),
        ("variant", c_uint32),
        ("labels", c_uint64),
        ("file", Subject),
        ("to", Subject),
        ("arguments", ctypes.c_char_p),
        ("argument_count", c_uint32),
        ("count", c_uint32),
        ("proven", c_uint32),
        ("unused", c_uint32),
        ("names", Span * 17),
        ("files", Identity * 2),
        ("endpoint", Endpoint),
    )


class Evaluator:
    """native/lsm/lsm.bpf.c, with only the programs in `wanted`, none of them attached."""

    def __init__(
        self,
        helper: Asked,
        wanted: Collection[str],
        sizes: Mapping[str, int] | None = None,
        kernel: Kernel | None = None,
    ) -> None:
        self._kernel = kernel or HostKernel()
        # One for each task that is in a hook at one time: the running, and the preempted.
        self._works = 2 * self._kernel.cores + 120
        sizes = {"works": self._works, **(sizes or {})}
        self.programs = Object(helper, "lsm", sizes=sizes, only=wanted, kernel=self._kernel)

    def set_policy(self, layout: Layout) -> None:
        self.programs.update(".bss", bytes(4), layout.image(self._works))

    def call(self, call: Call, text: bytes = b"", place: bytes = b"") -> Call:
        """The call's spans are of `text`. Raises FileNotFoundError if nothing is at its `place`."""
        call.size, name = len(text), "told" if call.kind >= Kind.ROOT else "tried"
        try:
            self._kernel.run(self.programs.descriptor(name), call, text, place)
        except OSError as error:
            if place and isinstance(error, FileNotFoundError | ProcessLookupError):
                raise FileNotFoundError from None
            raise failure(f"run {name}", error.errno or 0) from error
        return call
