"""Output that is not text. It goes from the sensor to a blob as bytes, and is never searched."""

from collections.abc import Callable

from firsthand.model.events import Event
from firsthand.model.events.base import BlobId
from firsthand.model.events.kernel import Act, Output


class BinaryOutput(Act, tag="binary", kw_only=True):
    """No ledger holds one: `stored` makes an Output of it."""

    fd: int
    content: bytes


def stored(events: list[Event], put: Callable[[bytes], BlobId]) -> list[Event]:
    if BinaryOutput not in map(type, events):
        return events
    return [_output(each, put) if type(each) is BinaryOutput else each for each in events]


def _output(event: BinaryOutput, put: Callable[[bytes], BlobId]) -> Output:
    act = {name: getattr(event, name) for name in Act.__struct_fields__}
    return Output(fd=event.fd, binary=put(event.content), length=len(event.content), **act)
