"""Enforces a run's policy with the programs of native/lsm."""

import contextlib
import functools
import ipaddress
import os
import threading
from pathlib import Path

from firsthand import text
from firsthand.errors import FirsthandError
from firsthand.model import hosts
from firsthand.policy import guard_messages
from firsthand.policy.kernel import Layout
from firsthand.sensors.ebpf.evaluator import Call, Evaluator, Kind
from firsthand.sensors.ebpf.helper import Asked, Helper, is_roots
from firsthand.sensors.ebpf.kernels import Kernel
from firsthand.sensors.protocols import Enforcer

CALLED = ("told", "relayed")
_ALWAYS = """process_forked process_exited bprm_check_security bprm_committed_creds task_alloc
    sb_mount move_mount sb_pivotroot ptrace_access_check ptrace_traceme"""
_ON_FILES = """file_open path_mknod path_mkdir path_symlink path_unlink path_rmdir path_chmod
    path_truncate path_link path_rename listed"""
_ON_ENDPOINTS = "socket_create socket_connect socket_sendmsg tcp_connecting"
_ON_LABELS = """file_permission mmap_file finish_reading socket_recvmsg sk_alloc_security
    sk_free_security"""
_SMALL = ("carriers", "writable", "reading", "supposed", "ends", "peers")  # with no labels


def absence() -> str:
    """Why this machine has no BPF LSM, found by trying; empty if it has."""
    if not is_roots():
        return "BPF LSM needs root, or `sudo firsthand run`"
    if not os.geteuid() and not _takes_lsm():  # under sudo, the run's own programs are the trial
        return "this kernel refuses BPF LSM programs"
    # They load, and are never called, if the module is built in and not switched on.
    try:
        active = Path("/sys/kernel/security/lsm").read_text(encoding="ascii").strip().split(",")
    except OSError:
        return "securityfs is not mounted at /sys/kernel/security, so BPF LSM can't be confirmed"
    return "" if "bpf" in active else "`bpf` is not in this kernel's `lsm=` boot parameter"


@functools.cache
def _takes_lsm() -> bool:
    try:
        with contextlib.closing(Helper()) as helper:
            helper.ask("load", "trial")
    except FirsthandError:
        return False
    return True


def obstacle(tables: bytes) -> str:
    """Why the kernel can't enforce this policy here; empty if it can."""
    return Layout(tables).obstacle() or absence()


def programs_for(layout: Layout | None, kernel: Kernel) -> list[str]:
    """Each hook taxes every process of the machine, so a policy gets only those that it needs."""
    labels = not layout or layout.has_labels
    files = labels or bool(layout and layout.names_files)
    endpoints = labels or bool(layout and layout.names_endpoints)
    hooks = [_ALWAYS, _ON_FILES * files, _ON_ENDPOINTS * endpoints, _ON_LABELS * labels]
    hooks.append("inode_free_security" * (files or endpoints))
    if files and kernel.has_function("bpf_lsm_file_truncate"):
        hooks.append("file_truncate")
    return [*CALLED, *" ".join(hooks).split()]


class KernelEnforcer:
    """While the helper lives, every process that the sensor follows is under the policy."""

    caveat = (
        "The rules were enforced in the kernel. It judges a write when it starts, so a second "
        "thread could have put labelled data in the buffer of one that was waiting."
    )

    def __init__(self, tables: bytes, helper: Asked, collector: Enforcer, kernel: Kernel) -> None:
        self._collector, self._kernel = collector, kernel
        self._layout = layout = Layout(tables)
        sizes = {} if layout.has_labels else dict.fromkeys(_SMALL, 1024)
        self._evaluator = Evaluator(helper, programs_for(layout, kernel), sizes, kernel)
        self._programs = self._evaluator.programs
        self._lock = threading.Lock()  # the gateway may still ask while the run ends
        self._closed = False
        try:
            self._evaluator.set_policy(layout)
            # Later the helper may owe the sensor a reply, which would be taken for one of these.
            for name in ("told", "stand_ins"):
                self._programs.descriptor(name)
            helper.ask("enforce")
        except BaseException:
            self.close()
            raise

    def descriptors(self) -> dict[str, int]:
        """What the collector is given, by the names in spec.c."""
        names = ["notes", *["relayed"] * self._layout.has_labels]
        names += ["listed"] * self._layout.names_files
        return {name: self._programs.descriptor(name) for name in names}

    def enter(self) -> None:
        """Before the command starts: paths are told from its root."""
        with contextlib.suppress(FileNotFoundError):  # the run was ended
            self._evaluator.call(Call(Kind.ROOT), place=b"/")

    def tell(self, message: bytes) -> bytes:
        with self._lock:
            reply = None if self._closed else self._take(guard_messages.read(message))
        return self._collector.tell(message) if reply is None else reply

    def answer(self, question: int, yes: bool) -> None:
        self._collector.answer(question, yes)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._programs.close()

    def _take(self, told: guard_messages.Told) -> bytes | None:
        """None for a message that is the collector's."""
        match told.kind:
            case guard_messages.Kind.NAME:
                self._programs.update("stand_ins", told.address, told.words[:255])
            case guard_messages.Kind.ADMIT:
                return self._admit(told)
            case guard_messages.Kind.ALIAS:
                call = Call(Kind.ALIAS)
                call.file.path.size = len(told.words)
                with contextlib.suppress(FileNotFoundError):
                    self._evaluator.call(call, told.words, told.place)
            case guard_messages.Kind.FILE_LABELS:
                labels = int.from_bytes(told.address[:8], "little")
                with contextlib.suppress(FileNotFoundError):
                    self._evaluator.call(Call(Kind.SEED_FILE, labels=labels), place=told.place)
            case guard_messages.Kind.AGENT_LABELS:
                self._evaluator.call(Call(Kind.SEED_AGENT, labels=told.number))
            case guard_messages.Kind.GATE:
                self._evaluator.call(Call(Kind.SEED_GATE, number=told.number))
            case _:
                return None
        return b""

    def _admit(self, told: guard_messages.Told) -> bytes:
        call = Call(Kind.ADMIT, number=told.local_port)
        call.endpoint.name = told.words[:255]
        call.endpoint.address[:] = list(told.address)
        self._evaluator.call(call)
        if not call.effect:
            return b""
        address = ipaddress.IPv6Address(told.address)
        host = text.from_bytes(told.words) or str(address.ipv4_mapped or address)
        rule, effect, operation = self._layout.clause(call.clause)
        if effect == "kill" and call.result:
            with contextlib.suppress(ProcessLookupError):
                self._kernel.kill(call.result)
        return guard_messages.refusal(effect, rule, operation, hosts.join(host, told.port))
