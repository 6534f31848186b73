"""The process of a fork that the Python API starts."""

from typing import Any

import msgspec

from firsthand.fork.record import record_fork
from firsthand.fork.request import Request
from firsthand.ledger import Store
from firsthand.recorder.recording import say
from firsthand.recorder.spawn import serve


def _fork(message: dict[str, Any]) -> str:
    with Store.default().open(message["parent"]) as parent:
        ending = record_fork(parent, msgspec.convert(message["request"], Request))
    say(*ending.lines)
    return ending.run


serve(_fork)
