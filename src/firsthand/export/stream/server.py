"""The records over WebSocket. Each consumer has a thread, and reads the store at its own pace."""

import hmac
import ipaddress
import logging
import os
import re
import socket
import ssl
import threading
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from urllib.parse import unquote

from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response
from websockets.sync.server import ServerConnection, serve

from firsthand.errors import FirsthandError
from firsthand.export import Level
from firsthand.export.stream import cursor, records
from firsthand.export.stream.following import Follower
from firsthand.ledger import Store, disk, keys
from firsthand.model import hosts

MOST_CONSUMERS = 64
_SHORTEST_TOKEN = 16
_LONGEST_CURSOR, _CURSOR_WAIT = 16 << 20, 30
_TARGET = re.compile(r"/runs(?:/?|/([^/?]+)(?:\?after=(-1|[0-9]{1,18}))?)")
_ADDRESS = re.compile(r"(?:\[?([^\[\]]+?)\]?:)?([0-9]{1,5})")


class Server:
    def __init__(self, store: Path, level: Level, address: str, certificate: Path | None) -> None:
        self._store, self._level = store, level
        self._room = threading.Semaphore(MOST_CONSUMERS)
        self.token_path = Store(store).key_path.with_name("stream-token")
        tls = _tls(certificate) if certificate else None
        listener = _listen(address, is_private=tls is not None)
        self._token = _token(self.token_path)
        host, port = listener.getsockname()[:2]
        self.url = f"{'wss' if tls else 'ws'}://{hosts.join(host, port)}/runs"
        logging.getLogger("websockets").addHandler(logging.NullHandler())
        self._server = serve(
            self._attend,
            sock=listener,
            ssl=tls,
            process_request=self._admit,
            max_size=_LONGEST_CURSOR,
            ping_timeout=None,  # a consumer that is far behind is slow to answer, not gone
            server_header=None,
        )

    def serve(self) -> None:
        """The consumers' threads must not keep the process alive once it is told to stop."""
        thread = threading.Thread(target=self._server.serve_forever, daemon=True)
        thread.start()
        thread.join()

    def _admit(self, connection: ServerConnection, request: Request) -> Response | None:
        scheme, _, given = ",".join(request.headers.get_all("Authorization")).partition(" ")
        offered = given.strip().encode(errors="replace")
        if scheme.lower() != "bearer" or not hmac.compare_digest(offered, self._token):
            refusal = connection.respond(HTTPStatus.UNAUTHORIZED, "Send the bearer token.\n")
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        if not (target := _TARGET.fullmatch(request.path)):
            return connection.respond(HTTPStatus.NOT_FOUND, "Ask for /runs or /runs/RUN?after=N.\n")
        try:
            if target[1]:
                Store(self._store).resolve(unquote(target[1]))
        except FirsthandError:
            return connection.respond(HTTPStatus.NOT_FOUND, "There is no such run.\n")
        return None

    def _attend(self, connection: ServerConnection) -> None:
        if not self._room.acquire(blocking=False):
            connection.close(CloseCode.TRY_AGAIN_LATER, f"there are {MOST_CONSUMERS} consumers")
            return
        store = Store(self._store)
        try:
            self._stream(connection, store)
        except ConnectionClosed:
            pass
        except TimeoutError:
            connection.close(CloseCode.POLICY_VIOLATION, "send a cursor first: {} for everything")
        except FirsthandError as error:
            reason = error.cause.encode(errors="replace")[:120].decode(errors="ignore")
            connection.close(CloseCode.POLICY_VIOLATION, reason)
        finally:
            store.blobs.close()
            self._room.release()

    def _stream(self, connection: ServerConnection, store: Store) -> None:
        def send(batch: list[bytes]) -> None:
            for record in batch:
                connection.send(record, text=True)

        def wait(seconds: float) -> None:
            with suppress(TimeoutError):
                connection.recv(seconds)  # raises once the consumer has gone

        target = _TARGET.fullmatch(connection.request.path if connection.request else "")
        ref, after = target.groups() if target else (None, None)
        at = cursor.Cursor()
        follower = Follower(at, lambda run: records.Records(run, self._level, at, send), wait)
        if ref:
            id = store.resolve(unquote(ref))  # never a bundle: that would open any path
            at.places[id] = int(after or -1)
            with store.open_id(id) as reader:
                follower.one(reader)
        else:
            at.places = cursor.parse(connection.recv(_CURSOR_WAIT), "the first message")
            follower.every(store, lambda run, why: send([records.unreadable(run, why)]))


def _listen(address: str, is_private: bool) -> socket.socket:
    if not (found := _ADDRESS.fullmatch(address.strip())) or int(found[2]) > 65535:
        raise FirsthandError(f"can't listen on {address!r}", "Give PORT or HOST:PORT.")
    try:
        options = socket.getaddrinfo(found[1] or "127.0.0.1", found[2], type=socket.SOCK_STREAM)
        family, *_, place = options[0]
        if not is_private and not ipaddress.ip_address(place[0]).is_loopback:
            raise FirsthandError(
                f"the token and the events would leave {address} in the clear",
                "Give --certificate, or listen on loopback behind a proxy that adds TLS.",
            )
        return socket.create_server(place, family=family)
    except (OSError, UnicodeError) as error:
        raise FirsthandError(
            f"can't listen on {address}: {getattr(error, 'strerror', error)}",
            "Give a free port, on an address of this machine.",
        ) from None


def _tls(certificate: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, password="")
    except OSError as error:
        raise FirsthandError(
            f"can't use the certificate {certificate}: {error.strerror}",
            "Give one PEM file with the private key, not encrypted, and the certificate chain.",
        ) from None
    return context


def _token(path: Path) -> bytes:
    if not path.exists():
        disk.create_once(path, os.urandom(32).hex().encode() + b"\n")
    if len(token := keys.read_text(path, "the token").strip()) < _SHORTEST_TOKEN:
        raise FirsthandError(
            f"the token in {path} is shorter than {_SHORTEST_TOKEN} characters",
            "Remove the file, and a new token is made.",
        )
    return token.encode()
