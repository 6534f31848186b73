"""Passes a run's output on to the job's log, with its secrets masked. The log may be public."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from firsthand import text
from firsthand.action import runner
from firsthand.errors import FirsthandError
from firsthand.ledger import Store
from firsthand.secrets import Redactor

# Output is held this long. By then the recorder has stored what it learnt from a secret file that
# was opened, and the later lines of a private key have come.
_HOLDING_SECONDS = 1.0
_LONGEST_LINE = 1 << 20
_MOST_HELD = 16 << 20  # characters, past which the run waits


def relay(output: IO[bytes], store: Store, find_run: Callable[[], str | None]) -> None:
    lines: queue.Queue[bytes] = queue.Queue(64)

    def read() -> None:
        while line := output.readline(_LONGEST_LINE):
            lines.put(line)
        lines.put(b"")

    threading.Thread(target=read, daemon=True).start()
    redactor, after = Redactor(store.secret("fingerprint")), -1
    held, is_over = "", False
    while not is_over:
        fresh, is_over = _gather(lines)
        with suppress(FirsthandError):  # its first event may not be stored yet
            if run := find_run():
                with store.open_id(run) as reader:
                    events = list(reader.events(("start", "secret"), after))
                redactor.learn(events)
                after = events[-1].seq if events else after
        whole = held + fresh
        due = len(whole) if is_over else len(held)
        for found in reversed(redactor.find(whole)):
            if found.start < due < found.end:
                due = whole.rfind("\n", 0, found.start) + 1
        if due:
            for line in redactor.text(whole[:due]).removesuffix("\n").split("\n"):
                runner.log(line)
        held = whole[due:]


def _gather(lines: queue.Queue[bytes]) -> tuple[str, bool]:
    """What comes within the holding time, and whether that was the last."""
    until, size = time.monotonic() + _HOLDING_SECONDS, 0
    gathered: list[str] = []
    with suppress(queue.Empty):
        while size < _MOST_HELD and (left := until - time.monotonic()) > 0:
            if not (line := lines.get(timeout=left)):
                return "".join(gathered), True
            gathered.append(text.from_bytes(line))
            size += len(line)
    time.sleep(max(until - time.monotonic(), 0))
    return "".join(gathered), False
