"""Sockets in the sandbox's network, made for the gateway outside it."""

import os
import socket
import struct
import subprocess
import threading

from firsthand.errors import FirsthandError


class Doorway:
    def __init__(self, program: str, pid: int) -> None:
        self._link, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._turn = threading.Lock()
        with theirs:
            self._process = subprocess.Popen(
                [program, str(pid)], stdin=theirs.fileno(), env={}, start_new_session=True
            )

    def open(self, family: int, kind: int) -> socket.socket:
        with self._turn:
            self._link.send(struct.pack("ii", family, kind))
            reply, made, _, _ = socket.recv_fds(self._link, 4, 1)
        if made:
            os.set_inheritable(made[0], False)
            return socket.socket(fileno=made[0])
        if not reply:
            raise FirsthandError("the helper that opens sockets in the sandbox's network has ended")
        (error,) = struct.unpack("i", reply)
        raise OSError(error, f"can't make a socket in the sandbox's network: {os.strerror(error)}")

    def close(self) -> None:
        self._link.close()
        self._process.wait()
