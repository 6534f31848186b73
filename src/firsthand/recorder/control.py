"""The channel to a live run from outside it: a Unix socket in the store, which no run can see.

A request is one line of JSON with a `verb`. So is the reply, with an `error` if it failed.
"""

import contextlib
import json
import os
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from firsthand.errors import FirsthandError
from firsthand.ledger import Store
from firsthand.recorder.part import Part

LONGEST_MESSAGE = 64 << 20

Controls = Mapping[str, Callable[[dict[str, Any]], dict[str, Any]]]


def ask(store: Store, run_id: str, verb: str, request: dict[str, Any]) -> dict[str, Any]:
    try:
        with socket.socket(socket.AF_UNIX) as link, _address(store.scratch(run_id)) as address:
            link.connect(address)
            link.sendall(json.dumps({"verb": verb, "request": request}).encode() + b"\n")
            reply = _receive(link)
    except (OSError, ValueError, AttributeError):
        raise FirsthandError(
            f"run {run_id} is not running", "`firsthand list` shows which runs are."
        ) from None
    if "error" in reply:
        raise FirsthandError(*reply["error"])
    answer: dict[str, Any] = reply["reply"]
    return answer


class Control(Part):
    def __init__(self, scratch: Path, controls: Controls) -> None:
        """`controls` are what can be asked, by verb. Each runs on a thread of its own."""
        self._scratch, self._controls = scratch, controls
        self._listener: socket.socket | None = None

    def start(self) -> None:
        self._listener = socket.socket(socket.AF_UNIX)
        with _address(self._scratch) as address:
            self._listener.bind(address)
        self._listener.listen()
        threading.Thread(target=self._accept, args=[self._listener], daemon=True).start()

    def finish(self) -> None:
        self.close()

    def close(self) -> None:
        if listener := self._listener:
            self._listener = None
            with listener, contextlib.suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                link, _ = listener.accept()
                threading.Thread(target=self._answer, args=[link], daemon=True).start()

    def _answer(self, link: socket.socket) -> None:
        with link, contextlib.suppress(OSError, ValueError):
            message = _receive(link)
            try:
                control = self._controls.get(message["verb"])
                if not control:
                    raise FirsthandError(f"this run can't be asked to {message['verb']}")
                reply: dict[str, Any] = {"reply": control(message["request"])}
            except FirsthandError as error:
                reply = {"error": [error.cause, error.remedy]}
            link.sendall(json.dumps(reply).encode() + b"\n")


@contextlib.contextmanager
def _address(folder: Path) -> Iterator[str]:
    """A socket's path may have 107 bytes, and the store's may be longer."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{descriptor}/control"
    finally:
        os.close(descriptor)


def _receive(link: socket.socket) -> dict[str, Any]:
    with link.makefile("rb") as lines:
        message: dict[str, Any] = json.loads(lines.readline(LONGEST_MESSAGE))
    return message
