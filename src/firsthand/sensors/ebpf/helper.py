"""The recorder's end of native/helper, which alone has root's rights. requests.c has its verbs."""

import contextlib
import errno
import os
import socket
import subprocess
import threading
from typing import NamedTuple, Protocol

from firsthand import text
from firsthand.errors import FirsthandError
from firsthand.sensors.ebpf import installation
from firsthand.sensors.ebpf.installation import OTHERWISE

# The descriptors that answer `start` and `watch`, by the names in spec.c.
FOR_COLLECTOR = ("ring", "settings", "followed", "helper", "execs", "cgroup")
_ROOT = "They need root, outside any user namespace."
_KERNEL = "They need Linux 6.1 or later, built with CONFIG_DEBUG_INFO_BTF."
_REMEDIES = {
    "make a cgroup": "It needs cgroups v2 mounted, and in a container a writable cgroup.",
    "become root": "A setuid program gains nothing in a user namespace or under no_new_privs.",
}


class Reply(NamedTuple):
    words: list[str]
    fds: list[int]  # the asker's to close


class Asked(Protocol):
    """A helper, here or in a microVM."""

    def ask(self, *words: object, fd: int | None = None) -> Reply: ...


class Helper:
    """All that it has put in the kernel lasts until `close`."""

    def __init__(self) -> None:
        program = str(installation.find())
        self.by_root = not os.geteuid()
        self._link, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            try:
                self.process = subprocess.Popen(
                    [program],
                    env={},
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            except OSError as error:
                self._link.close()
                raise FirsthandError(f"can't start {program}: {error.strerror}") from error

    def ask(self, *words: object, fd: int | None = None) -> Reply:
        self.send(*words, fd=fd)
        return self.receive()

    def send(self, *words: object, fd: int | None = None) -> None:
        request = " ".join(map(str, words)).encode()
        with contextlib.suppress(ConnectionError):  # it has left its reason
            socket.send_fds(self._link, [request], [] if fd is None else [fd])

    def receive(self) -> Reply:
        """The reply to the oldest request that has had none."""
        try:
            data, fds, _, _ = socket.recv_fds(self._link, 4096, len(FOR_COLLECTOR))
        except ConnectionResetError:  # it ended with our request unread; its last word follows
            return self.receive()
        for fd in fds:
            os.set_inheritable(fd, False)
        return reply_of(data, fds)

    def close(self) -> None:
        """Returns once the run's cgroup is gone. The kernel takes longer to detach the programs."""
        if self._link.fileno() < 0:
            return
        with self._link, contextlib.suppress(OSError):
            self._link.shutdown(socket.SHUT_WR)
            while self._link.recv(4096):
                pass
        threading.Thread(target=self.process.wait, name="helper", daemon=True).start()


def reply_of(data: bytes, fds: list[int]) -> Reply:
    if not data:
        raise FirsthandError("the eBPF helper was killed", OTHERWISE)
    number, _, rest = text.from_bytes(data).partition(" ")
    if number != "0":
        raise _refusal(int(number) & 0xFFF, text.printable(rest, keep="\n"))
    return Reply(rest.split(), fds)


def _refusal(number: int, said: str) -> FirsthandError:
    action, _, log = said.partition("\n")
    remedy = _REMEDIES.get(action, "")
    cause = f"the eBPF helper can't {action} ({os.strerror(number)})"
    if action == "load the programs":
        cause = f"the kernel refused the eBPF programs ({os.strerror(number)})"
        remedy = _ROOT if number == errno.EPERM else _KERNEL
    if tail := text.printable("\n".join(log.splitlines()[-12:]), keep="\n"):
        cause += f":\n{tail}"
    return FirsthandError(cause, f"{remedy} {OTHERWISE}".strip())


_lent: list[Helper] = []  # by root, before this process became the user who ran sudo
_ahead: list[Helper] = []  # asked to `start`


def lend(uid: int, gid: int) -> None:
    """Root calls this before it becomes that user, who then needs no installed helper."""
    _lent.append(helper := Helper())
    helper.send("for", uid, gid)


def is_at_hand() -> bool:
    return bool(_lent or _ahead) or not os.geteuid() or installation.is_for(os.getuid())


def is_roots() -> bool:
    """Only a helper that root has started puts rules in the kernel."""
    return not os.geteuid() or any(each.by_root for each in (*_lent, *_ahead))


def _begin() -> Helper:
    if _lent:
        (helper := _lent.pop()).receive()
    else:
        helper = Helper()
    helper.send("start")
    return helper


def start_ahead() -> None:
    """Has the kernel verify the programs for the next run, while the rest of it is prepared."""
    if not _ahead:
        _ahead.append(_begin())


def for_run() -> Helper:
    """Its reply to `start` is yet to be received."""
    try:
        return _ahead.pop()  # in one step, since runs may start side by side
    except IndexError:
        return _begin()


def dismiss() -> None:
    """The run has no use for a helper after all."""
    for helpers in (_lent, _ahead):
        with contextlib.suppress(IndexError):
            threading.Thread(target=helpers.pop().close, name="helper", daemon=True).start()
