"""Makes the events of a run from copies of its HTTP traffic, as its own gateway would have."""

import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from firsthand.agents import Profile
from firsthand.dialects import Malformed, dialect_of
from firsthand.gateway.http import bodies
from firsthand.gateway.http.copies import Answered, Asked, Copy, Ended, Status
from firsthand.ledger.blobstore import BlobStore
from firsthand.model.events import Event, kernel, network
from firsthand.recorder.conversation import Conversation, Turns

_REMEMBERED = 65536
_MOST_OPEN = 1024


@dataclass
class _Exchange:
    response: network.Response
    kept: bodies.Kept
    turns: Turns


class CopiedTraffic:
    def __init__(self, profile: Profile, blobs: BlobStore) -> None:
        self.strangers = 0  # requests to the gateway that the target did not make
        self._conversation, self._blobs = Conversation(profile), blobs
        self._numbers = itertools.count(1)
        self._open: dict[int, _Exchange] = {}
        self._callers: dict[int | tuple[int, int], int] = {}  # by pid, and by a connection's ports
        self._latest: str | None = None

    def see(self, event: Event) -> None:
        """Gets the kernel's events, to know whose each request is."""
        if isinstance(event, kernel.Connect) and event.protocol == "tcp":
            self._remember((event.port, event.local_port), event.process)
        elif isinstance(event, kernel.Exec) and not event.errno:
            self._remember(event.pid, event.process)

    def take(self, copy: Copy) -> list[Event]:
        if isinstance(copy, Asked):
            events = list(self._asked(copy))
        elif exchange := self._open.get(copy.exchange):
            events = list(self._answered(exchange, copy))
        else:
            return []
        for event in events:
            event.time_ns = copy.time_ns
        return events

    def end(self, time_ns: int) -> list[Event]:
        words = "the recording ended first"
        ends = [Ended(time_ns=time_ns, exchange=each, error=words) for each in self._open]
        return [event for each in ends for event in self.take(each)]

    def _remember(self, key: int | tuple[int, int], process: int) -> None:
        self._callers.pop(key, None)
        self._callers[key] = process
        if len(self._callers) > _REMEMBERED:
            del self._callers[next(iter(self._callers))]

    def _asked(self, asked: Asked) -> Iterator[Event]:
        exchange, dialect = self._open.get(asked.exchange), dialect_of(asked.target)
        if exchange is None:
            if (process := self._callers.get(asked.pid or asked.ports)) is None:
                self.strangers += 1
                return
            if len(self._open) >= _MOST_OPEN:
                oldest, words = next(iter(self._open)), "too many exchanges were open at once"
                yield from self.take(Ended(time_ns=asked.time_ns, exchange=oldest, error=words))
            number, cap = next(self._numbers), bodies.MODEL_CAP if dialect else bodies.CAP
            turns = Turns(self._conversation, number, process, dict(asked.headers))
            status = 101 if turns.is_socket else 0
            response = network.Response(process=process, exchange=number, status=status)
            exchange = self._open[asked.exchange] = _Exchange(response, bodies.Kept(cap), turns)
            yield self._request(asked, exchange, cap, bool(dialect or not asked.pid))
        turns = exchange.turns
        if turns.is_socket:
            yield self._frame(exchange, asked.body, sent=True)
        if dialect and (turns.is_socket or asked.method == "POST") and turns.is_request(asked.body):
            try:
                turn, events = turns.ask(turns.parse(dialect, asked.target, asked.body))
            except Malformed as error:
                yield turns.give_up(error)
            else:
                turns.sent(turn)
                yield from events

    def _request(self, asked: Asked, exchange: _Exchange, cap: int, model: bool) -> Event:
        body = b"" if exchange.turns.is_socket else asked.body
        return network.Request(
            process=exchange.response.process,
            exchange=exchange.response.exchange,
            connection=0,
            host=asked.host,
            port=asked.port,
            method=asked.method,
            target=asked.target,
            headers=asked.headers,
            body=self._put(body[:cap]),
            length=len(body),
            sha256=hashlib.sha256(body).hexdigest() if body else "",
            model=model,
            tls=asked.tls,
        )

    def _answered(self, exchange: _Exchange, copy: Status | Answered | Ended) -> Iterator[Event]:
        response, turns, kept = exchange.response, exchange.turns, exchange.kept
        if isinstance(copy, Status):
            response.status, response.headers = copy.status, copy.headers
            turns.status(copy.status)
        elif isinstance(copy, Answered):
            if exchange.turns.is_socket:
                yield self._frame(exchange, copy.data, sent=False)
            else:
                kept.add(copy.data)
            yield from turns.reply(copy.data)
        else:
            del self._open[copy.exchange]
            yield from turns.end(copy.error)
            response.error, response.length = copy.error, kept.length
            if kept.length:
                response.body, response.sha256 = self._blobs.put(kept.data), kept.sha256
            yield response

    def _frame(self, exchange: _Exchange, data: bytes, sent: bool) -> Event:
        kept = data[: bodies.MODEL_CAP]
        return network.Frame(
            process=exchange.response.process,
            exchange=exchange.response.exchange,
            sent=sent,
            body=self._put(kept) if sent else self._blobs.put(kept),
            length=len(data),
            sha256=hashlib.sha256(data).hexdigest(),
        )

    def _put(self, body: bytes) -> str | None:
        """Each request repeats the one before it."""
        if body:
            self._latest = self._blobs.put(body, like=self._latest)
        return self._latest if body else None
