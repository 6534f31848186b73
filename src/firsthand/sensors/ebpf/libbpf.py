"""Loads the objects that were built from native/**/*.bpf.c, through the system's libbpf."""

import contextlib
import ctypes
import errno
import functools
import itertools
import os
from collections.abc import Callable, Collection, Mapping
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

from firsthand import text
from firsthand.errors import FirsthandError

OTHERWISE = "`--sensor supervisor` needs none of this."
_LOG_BYTES = 1 << 20
_SAMPLE = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t)
_SIGNATURES: dict[str, tuple[type | None, ...]] = {  # the result, then the arguments
    "libbpf_set_print": (c_void_p, c_void_p),
    "bpf_object__open_file": (c_void_p, c_char_p, c_void_p),
    "bpf_object__load": (c_int, c_void_p),
    "bpf_object__close": (None, c_void_p),
    "bpf_object__find_map_by_name": (c_void_p, c_void_p, c_char_p),
    "bpf_object__find_program_by_name": (c_void_p, c_void_p, c_char_p),
    "bpf_object__next_program": (c_void_p, c_void_p, c_void_p),
    "bpf_prog_test_run_opts": (c_int, c_int, c_void_p),
    "bpf_map__fd": (c_int, c_void_p),
    "bpf_map__value_size": (c_uint32, c_void_p),
    "bpf_map__reuse_fd": (c_int, c_void_p, c_int),
    "bpf_map__set_max_entries": (c_int, c_void_p, c_uint32),
    "bpf_map_update_elem": (c_int, c_int, c_char_p, c_char_p, c_uint64),
    "bpf_map_lookup_elem": (c_int, c_int, c_char_p, c_void_p),
    "bpf_map_delete_elem": (c_int, c_int, c_char_p),
    "bpf_program__fd": (c_int, c_void_p),
    "bpf_program__set_autoload": (c_int, c_void_p, c_bool),
    "bpf_program__set_expected_attach_type": (c_int, c_void_p, c_int),
    "bpf_program__attach": (c_void_p, c_void_p),
    "bpf_program__attach_cgroup": (c_void_p, c_void_p, c_int),
    "bpf_program__attach_uprobe_opts": (c_void_p, c_void_p, c_int, c_char_p, c_size_t, c_void_p),
    "bpf_link__fd": (c_int, c_void_p),
    "bpf_link__destroy": (c_int, c_void_p),
    "ring_buffer__new": (c_void_p, c_int, c_void_p, c_void_p, c_void_p),
    "ring_buffer__poll": (c_int, c_void_p, c_int),
    "ring_buffer__consume": (c_int, c_void_p),
    "ring_buffer__free": (None, c_void_p),
}
# The others keep the interpreter's lock, since to get it back can take far longer than they do.
_SLOW = {"bpf_object__load", "bpf_prog_test_run_opts", "bpf_program__attach_uprobe_opts"}
_SLOW |= {"bpf_link__destroy", "ring_buffer__poll"}


class _OpenOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("unused", c_uint64 * 6),
        ("kernel_log", c_void_p),
        ("kernel_log_size", c_size_t),
    )


class _UprobeOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("unused", c_uint64 * 2),
        ("returning", c_bool),
        ("symbol", c_char_p),
    )


class _RunOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("unused", c_uint64 * 3),
        ("context", c_void_p),
        ("context_out", c_void_p),
        ("context_size", c_uint32),
        ("context_size_out", c_uint32),
        ("result", c_int),
    )


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.PyDLL("libbpf.so.1", use_errno=True)
        unlocked = ctypes.CDLL("libbpf.so.1", use_errno=True)
    except OSError as error:
        raise FirsthandError(
            "libbpf 1.0 or later is not installed, and the eBPF sensor is loaded with it",
            f"Install it: `sudo apt install libbpf1`, or `libbpf` with dnf or pacman. {OTHERWISE}",
        ) from error
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(unlocked if name in _SLOW else library, name)
        setattr(library, name, function)
        function.restype, function.argtypes = result, arguments
    library.libbpf_set_print(None)  # stderr is the command's
    return library


class Object:
    """Programs and maps in the kernel, until `close`. No program runs before it is attached."""

    def __init__(
        self,
        name: str,
        *,
        share: Mapping[str, int] | None = None,
        sizes: Mapping[str, int] | None = None,
        skip: Collection[str] = (),
        only: Collection[str] = (),
        hooks: Mapping[str, int] | None = None,
        opened: Callable[[], None] = lambda: None,
    ) -> None:
        """`share` has other objects' maps to use, and `sizes` their entries where the source's
        won't do. `skip` names programs to leave out, or `only` those to load. `hooks` gives a
        program's attach type. `opened` is called when only libbpf's own work is left."""
        self._lib = lib = _library()
        self._links: list[int] = []
        self._rings: list[tuple[int, object]] = []
        path = Path(__file__).resolve().parents[2] / "native" / f"{name}.bpf.o"
        log = c_void_p(_libc().calloc(1, _LOG_BYTES))  # its pages are touched only on a failure
        options = _OpenOptions(
            ctypes.sizeof(_OpenOptions), kernel_log=log, kernel_log_size=_LOG_BYTES
        )
        self._object = lib.bpf_object__open_file(bytes(path), ctypes.byref(options))
        try:
            if not self._object:
                raise FirsthandError(
                    f"this installation has no usable {path.name} for {os.uname().machine}",
                    f"Install firsthand again. {OTHERWISE}",
                )
            for each, fd in (share or {}).items():
                _check(lib.bpf_map__reuse_fd(self._map(each), fd), f"share the map {each}")
            for each, size in (sizes or {}).items():
                lib.bpf_map__set_max_entries(self._map(each), size)
            kept, program = set(map(self._program, only)), None
            while kept and (program := lib.bpf_object__next_program(self._object, program)):
                lib.bpf_program__set_autoload(program, program in kept)
            for each in skip:
                lib.bpf_program__set_autoload(self._program(each), False)
            for each, hook in (hooks or {}).items():
                lib.bpf_program__set_expected_attach_type(self._program(each), hook)
            opened()
            if failure := lib.bpf_object__load(self._object):
                raise _refusal(-failure, ctypes.string_at(log))
        except BaseException:
            self.close()
            raise
        finally:
            _libc().free(log)
            if hasattr(_libc(), "malloc_trim"):  # libbpf has just freed the kernel's types
                _libc().malloc_trim(0)

    def map(self, name: str) -> int:
        """Its descriptor, which stays this object's."""
        return int(self._lib.bpf_map__fd(self._map(name)))

    def program(self, name: str) -> int:
        return int(self._lib.bpf_program__fd(self._program(name)))

    def update(self, name: str, key: bytes, value: bytes) -> None:
        value = value.ljust(self._lib.bpf_map__value_size(self._map(name)), b"\0")
        _check(self._lib.bpf_map_update_elem(self.map(name), key, value, 0), f"add to {name}")

    def lookup(self, name: str, key: bytes) -> bytes | None:
        """Not for a map that has a value for each processor."""
        value = ctypes.create_string_buffer(self._lib.bpf_map__value_size(self._map(name)))
        return None if self._lib.bpf_map_lookup_elem(self.map(name), key, value) else value.raw

    def delete(self, name: str, key: bytes) -> None:
        self._lib.bpf_map_delete_elem(self.map(name), key)

    def run(self, name: str, context: ctypes.Structure) -> None:
        """Runs a program of the `syscall` type in this thread. It can write to `context`."""
        address, size = ctypes.addressof(context), ctypes.sizeof(context)
        options = _RunOptions(ctypes.sizeof(_RunOptions), context=address, context_size=size)
        failure = self._lib.bpf_prog_test_run_opts(self.program(name), ctypes.byref(options))
        _check(failure or options.result, f"run {name}")

    def attach(self, name: str) -> None:
        self._keep(self._lib.bpf_program__attach(self._program(name)), name)

    def attach_cgroup(self, name: str, cgroup: int) -> None:
        self._keep(self._lib.bpf_program__attach_cgroup(self._program(name), cgroup), name)

    def attach_uprobe(
        self, name: str, path: str, symbol: str, pid: int = -1, returning: bool = False
    ) -> None:
        size = ctypes.sizeof(_UprobeOptions)
        options = _UprobeOptions(size, returning=returning, symbol=symbol.encode())
        link = self._lib.bpf_program__attach_uprobe_opts(
            self._program(name), pid, os.fsencode(path), 0, ctypes.byref(options)
        )
        self._keep(link, name)

    def ring(self, name: str, take: Callable[[bytes], None]) -> Callable[[float], None]:
        """Returns a function that waits up to so many seconds, and gives each record to `take`."""

        def sample(context: int, data: int, size: int) -> int:
            take(ctypes.string_at(data, size))
            return 0

        callback = _SAMPLE(sample)
        if not (ring := self._lib.ring_buffer__new(self.map(name), callback, None, None)):
            _check(-ctypes.get_errno(), f"read {name}")
        self._rings.append((ring, callback))

        def poll(seconds: float) -> None:
            self._lib.ring_buffer__poll(ring, int(seconds * 1000))
            self._lib.ring_buffer__consume(ring)  # also what was sent without a wake-up

        return poll

    def close_later(self) -> None:
        """Whoever lets go of a security hook last waits for a grace period of the kernel's, and
        there are dozens. So a shell holds them a moment longer than we do."""
        waiting, go = os.pipe()
        with contextlib.suppress(OSError):  # then we wait
            held = [waiting, *map(self._lib.bpf_link__fd, self._links)]
            above = itertools.count(max(held) + 1)
            actions: list[tuple[int, ...]] = [(os.POSIX_SPAWN_DUP2, waiting, 0)]
            actions += [(os.POSIX_SPAWN_CLOSE, fd) for fd in (1, 2)]
            actions += [(os.POSIX_SPAWN_DUP2, fd, next(above)) for fd in held[1:]]
            os.posix_spawn("/bin/sh", ["sh", "-c", "read _"], {}, file_actions=actions, setsid=True)
        self.close()
        os.close(waiting)
        os.close(go)

    def close(self) -> None:
        while self._links:
            self._lib.bpf_link__destroy(self._links.pop())
        while self._rings:
            self._lib.ring_buffer__free(self._rings.pop()[0])
        self._lib.bpf_object__close(self._object)
        self._object = None

    def _map(self, name: str) -> int:
        found: int = self._lib.bpf_object__find_map_by_name(self._object, name.encode())
        assert found, name
        return found

    def _program(self, name: str) -> int:
        found: int = self._lib.bpf_object__find_program_by_name(self._object, name.encode())
        assert found, name
        return found

    def _keep(self, link: int | None, name: str) -> None:
        if not link:
            _check(-ctypes.get_errno(), f"attach {name}")
        self._links.append(link or 0)


@functools.cache
def _libc() -> ctypes.CDLL:
    library = ctypes.PyDLL(None)
    library.calloc.restype = c_void_p
    return library


def _check(result: int, action: str) -> None:
    if result < 0:
        raise FirsthandError(f"eBPF: can't {action} ({os.strerror(-result)})", OTHERWISE)


def _refusal(number: int, log: bytes) -> FirsthandError:
    cause = f"the kernel refused the eBPF programs ({os.strerror(number)})"
    if said := text.printable("\n".join(text.from_bytes(log).splitlines()[-12:]), keep="\n"):
        cause += f":\n{said}"
    if number == errno.EPERM:
        return FirsthandError(cause, f"They need root, outside any user namespace. {OTHERWISE}")
    return FirsthandError(
        cause, f"They need Linux 6.1 or later, built with CONFIG_DEBUG_INFO_BTF. {OTHERWISE}"
    )
