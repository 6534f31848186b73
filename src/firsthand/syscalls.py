"""Linux's calls that Python lacks, or that some builds of it do.

conda's and uv's are built against a C library older than most of these, and so leave them out of
`os` and `signal` whatever the machine has. There they are made by number.
"""

import os
import select
import signal

# On x86-64, and on Arm.
_NUMBERS = {
    "prctl": (157, 167),
    "bpf": (321, 280),
    "syncfs": (306, 267),
    "memfd_create": (319, 279),
    "copy_file_range": (326, 285),
    "pidfd_send_signal": (424, 424),
    "pidfd_open": (434, 434),
}
_MFD_CLOEXEC = 1


def memfd_create(name: str) -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create(name)
    return _call("memfd_create", name.encode(), _MFD_CLOEXEC)


def copy_file_range(source: int, target: int, count: int, offset: int) -> int:
    """From this offset in the one to the same in the other."""
    if hasattr(os, "copy_file_range"):
        return os.copy_file_range(source, target, count, offset, offset)
    # The kernel writes the new offsets back, so each needs memory of its own.
    offsets = [bytearray(offset.to_bytes(8, "little")) for _ in range(2)]
    return _call("copy_file_range", source, offsets[0], target, offsets[1], count, 0)


def pidfd_open(pid: int) -> int:
    return os.pidfd_open(pid) if hasattr(os, "pidfd_open") else _call("pidfd_open", pid, 0)


def pidfd_send_signal(process: int, number: int) -> None:
    if hasattr(signal, "pidfd_send_signal"):
        signal.pidfd_send_signal(process, number)
    else:
        _call("pidfd_send_signal", process, number, 0, 0)


def syncfs(descriptor: int) -> None:
    _call("syncfs", descriptor)


def prctl(option: int, value: int) -> None:
    _call("prctl", option, value, 0, 0, 0)


def bpf(command: int, request: bytearray) -> None:
    _call("bpf", command, request, len(request))


def write_all(sink: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(sink, data) :]
        except BlockingIOError:
            select.select([], [sink], [])


def _call(name: str, *arguments: int | bytes | bytearray) -> int:
    import ctypes

    def word(value: int | bytes | bytearray) -> object:
        if isinstance(value, bytearray):
            return (ctypes.c_char * len(value)).from_buffer(value)
        return ctypes.c_long(value) if isinstance(value, int) else value

    call = ctypes.CDLL(None, use_errno=True).syscall
    call.restype = ctypes.c_long
    number = _NUMBERS[name][os.uname().machine == "aarch64"]
    result: int = call(*map(word, (number, *arguments)))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
