"""The gateway's loop: accepts at each socket, answers DNS, and winds down when the run ends."""

import asyncio
import contextlib
import socket
import time
from collections.abc import Coroutine
from typing import Any

from firsthand.gateway.callers import Caller
from firsthand.gateway.config import GatewayConfig, GatewaySocket, Suspended
from firsthand.gateway.credentials import accounts
from firsthand.gateway.journal import Journal
from firsthand.gateway.transport import dns
from firsthand.gateway.transport.connection import Connection
from firsthand.gateway.transport.route import RunState
from firsthand.gateway.transport.streams import Socket, explain, relay
from firsthand.gateway.transport.upstream import DialerState, connect
from firsthand.model.events import network
from firsthand.model.events.run import Gap, Note

MAX_CONNECTIONS = 4096  # at once; more wait their turn
_MAX_LOOKUPS = 1024  # beyond those
# After the run's end, how long connections have to pass on what its programs had sent.
_GRACE_SECONDS = 0.5


class Server:
    def __init__(self, config: GatewayConfig) -> None:
        self._config = config
        self._journal = Journal(config)
        self._shared = RunState(config, self._journal, DialerState(config.roots))
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(self._unexpected)
        self._sockets: list[GatewaySocket] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopped = asyncio.Event()
        for origin in list(config.origins):
            accounts.follow(config, origin)

    def run(self) -> None:
        try:
            self._loop.run_until_complete(self._serve())
        finally:
            self._journal.close()
            self._loop.close()

    def open(self, listening: GatewaySocket) -> None:
        """From any thread, as is `stop`."""
        self._loop.call_soon_threadsafe(self._open, listening)

    def stop(self) -> None:
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._stopped.set)

    async def _serve(self) -> None:
        await self._stopped.wait()
        for listening in self._sockets:
            self._ready(listening)  # what was sent in the run's last moment
            self._loop.remove_reader(listening.socket)
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_GRACE_SECONDS)
        unfinished = [*self._tasks, *self._shared.background]
        for task in unfinished:
            task.cancel()
        await asyncio.gather(*unfinished, return_exceptions=True)
        await asyncio.gather(*self._shared.refreshes, return_exceptions=True)
        await asyncio.sleep(0)

    def _open(self, listening: GatewaySocket) -> None:
        if listening.suspended:
            self._spawn(self._resumed(listening.socket, listening.suspended))
            return
        self._sockets.append(listening)
        listening.socket.setblocking(False)
        self._watch(listening)

    def _watch(self, listening: GatewaySocket) -> None:
        if not self._stopped.is_set():
            self._loop.add_reader(listening.socket, self._ready, listening)

    def _ready(self, listening: GatewaySocket) -> None:
        try:
            for _ in range(4096 if self._stopped.is_set() else 64):
                udp = listening.socket.type == socket.SOCK_DGRAM
                most = MAX_CONNECTIONS + _MAX_LOOKUPS * udp
                busy = self._journal.full or len(self._tasks) >= most
                if busy and not self._stopped.is_set():
                    break
                if udp:
                    self._spawn(self._datagram(listening.socket, *listening.socket.recvfrom(4096)))
                else:
                    accepted, peer = listening.socket.accept()
                    self._spawn(self._accepted(listening, accepted, peer[1]))
            else:
                return
        except (BlockingIOError, ConnectionError):
            return
        except OSError:
            pass  # out of descriptors
        self._loop.remove_reader(listening.socket)
        self._loop.call_later(0.05, self._watch, listening)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._done)

    def _done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, OSError):
            self._unexpected(self._loop, {"exception": error})

    def _unexpected(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """The terminal is the command's, so a fault goes to the record and the summary."""
        error = context.get("exception")
        if error and not isinstance(error, OSError):
            words = self._config.secrets.scrub_text(
                f"a connection failed in the gateway: {error!r}"
            )
            self._journal.add(Gap(source="gateway", count=1, reason=words))
            self._config.warn(words)

    async def _accepted(
        self, listening: GatewaySocket, accepted: socket.socket, peer_port: int
    ) -> None:
        port = listening.socket.getsockname()[1]
        client = await Socket.over(accepted)
        try:
            if listening.kind == "published":
                await self._published(client, port)
            elif not (caller := await self._caller((port, peer_port))):
                words = "a connection that no process of the run made was closed unanswered"
                self._journal.add(Note(topic="gateway", text=words))
            elif listening.kind == "dns":
                await self._lookups(client, caller.process)
            else:
                await Connection(self._shared, client, caller).serve()
        finally:
            client.close()

    async def _resumed(self, connected: socket.socket, suspended: Suspended) -> None:
        with contextlib.closing(await Socket.over(connected)) as client:
            await Connection(self._shared, client, suspended.caller).serve(suspended)

    async def _caller(self, ports: tuple[int, int]) -> Caller | None:
        told: asyncio.Future[Caller] = self._loop.create_future()

        def later(caller: Caller) -> None:
            with contextlib.suppress(RuntimeError):
                self._loop.call_soon_threadsafe(told.set_result, caller)

        if caller := self._config.callers.claim(ports, later):
            return caller
        try:
            if not (await asyncio.wait([told], timeout=0.02))[0]:
                await asyncio.to_thread(self._config.sync)
                await asyncio.wait([told], timeout=10)
            return told.result() if told.done() else None
        finally:
            if not told.done():
                self._config.callers.forget(ports)

    async def _datagram(self, resolver: socket.socket, packet: bytes, sender: Any) -> None:
        if answer := await self._lookup(packet, sender[1], None):
            resolver.sendto(answer, sender)

    async def _lookup(self, packet: bytes, port: int, process: int | None) -> bytes:
        if not (query := dns.parse_query(packet)):
            return b""
        address, code = "", 0
        if not query.host:
            code = dns.NO_SUCH_NAME
        elif query.record == "A" and not (address := self._config.stand_ins.address(query.host)):
            code = dns.SERVER_FAILURE
        local = query.record == "PTR" and query.name.endswith(".arpa")
        local = local or query.name.rpartition(".")[2] == "localhost"
        event = network.Lookup(
            process=process or 0,
            host=self._config.secrets.scrub_text(query.name),
            record=query.record,
            answers=[address] if address else [],
            denied="" if local else self._config.access.lookup(query.subject),
        )
        if event.denied and query.host:
            resolvers = self._config.callers.resolvers
            self._config.looked_up(query.subject, lambda: process or resolvers.get(port, 0))
        if process is None:
            self._journal.add_lookup(event, port)
        else:
            self._journal.add(event)
        for tell in self._config.on_name if address else ():
            await asyncio.to_thread(tell, query.host, address)
        return dns.reply(query, address, code)

    async def _lookups(self, client: Socket, process: int) -> None:
        """DNS over TCP: each packet follows its length."""
        while True:
            while len(client.held) < 2 + int.from_bytes(client.held[:2]):
                if not await client.more():
                    return
            packet = await client.some(2 + int.from_bytes(client.held[:2]))
            await self._journal.room()
            if not (answer := await self._lookup(packet[2:], 0, process)):
                return
            await client.write(len(answer).to_bytes(2) + answer)

    async def _published(self, client: Socket, port: int) -> None:
        record = network.Connection(
            connection=next(self._shared.connections),
            host="127.0.0.1",
            port=port,
            inbound=True,
            unread=True,
            started_ns=time.time_ns(),
        )
        try:
            if dial := self._config.dial_inside:
                server = await Socket.over(await asyncio.to_thread(dial, port))
            else:
                server = await connect(["127.0.0.1", "::1"], port, self._config.inside_socket)
            record.process = self._config.callers.servers.get(port, 0)
            with contextlib.closing(server):
                await relay(client, server)
        except OSError as error:
            record.error = explain(error)
        finally:
            record.sent, record.received = client.bytes_out, client.bytes_in
            self._journal.add(record)
