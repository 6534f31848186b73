"""Undoing a content encoding in bounded steps, and keeping the record of a body. No I/O."""

import hashlib
import zlib
from collections.abc import Callable, Iterator

from firsthand.gateway.transport.streams import Malformed

CAP = 2**20  # of a stored body
MODEL_CAP = 2**23  # of a stored body of model traffic
WHOLE = 2**26  # of a model request or a WebSocket message, which are held whole
ALL_WHOLE = 2**28  # of all those at one time
ALL_KEPT = 2**27  # of the other bodies under way; past it, the largest is cut to LEAST
LEAST = 2**16
ENCODINGS = ("gzip", "x-gzip", "deflate", "br", "zstd")
_STEP = 2**18
# Past WHOLE, a body that has grown more than this many times is a bomb, and decoding stops.
_GROWTH = 200


class Undecodable(Malformed):
    pass


class Bomb(Undecodable):
    pass


class Decoder:
    def __init__(self, encoding: str) -> None:
        self._taken = self._given = 0
        self._decode = {"br": _brotli, "zstd": _zstd}.get(encoding, _zlib)()

    def feed(self, data: bytes) -> Iterator[bytes]:
        self._taken += len(data)
        for piece in self._decode(data):
            self._given += len(piece)
            if self._given > max(WHOLE, self._taken * _GROWTH):
                raise Bomb(f"the body grows more than {_GROWTH} times when decoded")
            if piece:
                yield piece


def encoding_of(header: str) -> str:
    return "" if (encoding := header.strip().lower()) == "identity" else encoding


def _zlib() -> Callable[[bytes], Iterator[bytes]]:
    state: zlib._Decompress | None = None

    def decode(data: bytes) -> Iterator[bytes]:
        nonlocal state
        full = False
        while data or full:
            if state is None or state.eof:
                # Some servers send "deflate" without its zlib wrapper.
                wrapped = state is not None or data[0] == 0x1F or data[0] & 0x8F == 8
                state = zlib.decompressobj(47 if wrapped else -15)
            try:
                piece = state.decompress(data, _STEP)
            except zlib.error as error:
                raise Undecodable(f"the body can't be decoded: {error}") from None
            data = state.unused_data if state.eof else state.unconsumed_tail
            full = len(piece) == _STEP and not state.eof
            yield piece

    return decode


def _brotli() -> Callable[[bytes], Iterator[bytes]]:
    import brotli

    state = brotli.Decompressor()

    def decode(data: bytes) -> Iterator[bytes]:
        try:
            while (piece := state.process(data, output_buffer_limit=_STEP)) or (
                not state.can_accept_more_data()
            ):
                data = b""
                yield piece
        except brotli.error as error:
            raise Undecodable(f"the body can't be decoded: {error}") from None

    return decode


def _zstd() -> Callable[[bytes], Iterator[bytes]]:
    import zstandard

    state = zstandard.ZstdDecompressor(max_window_size=2**25).decompressobj(read_across_frames=True)

    def decode(data: bytes) -> Iterator[bytes]:
        # It takes no limit on its output, and 4 bytes can stand for 128 KiB: so it gets little.
        pieces, size = [], 0
        for at in range(0, len(data), 256):
            try:
                pieces.append(state.decompress(data[at : at + 256]))
            except zstandard.ZstdError as error:
                raise Undecodable(f"the body can't be decoded: {error}") from None
            if (size := size + len(pieces[-1])) >= _STEP:
                yield b"".join(pieces)
                pieces, size = [], 0
        yield b"".join(pieces)

    return decode


class Kept:
    """The beginning of some bytes, with the length and hash of them all."""

    def __init__(self, cap: int) -> None:
        self._cap = cap
        self._pieces: list[bytes] = []
        self._hash = hashlib.sha256()
        self.length = 0

    def add(self, data: bytes) -> None:
        if self.length < self._cap:
            self._pieces.append(data[: self._cap - self.length])
        self.length += len(data)
        self._hash.update(data)

    @property
    def held(self) -> int:
        return min(self.length, self._cap)

    @property
    def data(self) -> bytes:
        return b"".join(self._pieces)

    def beginning(self, size: int) -> bytes:
        data = bytearray()
        for piece in self._pieces:
            data += piece[: size - len(data)]
        return bytes(data)

    def cut(self, cap: int) -> None:
        self._pieces, self._cap = [self.beginning(cap)], min(cap, self._cap)

    @property
    def sha256(self) -> str:
        return self._hash.hexdigest()


class Capture:
    """A body as it passes: decoded for the record, or as it was sent if that can't be done."""

    def __init__(self, encoding: str, cap: int) -> None:
        self._raw = self.kept = Kept(cap)
        self._decoder = None
        self.failure: Undecodable | None = None
        if encoding in ENCODINGS:
            self._decoder, self.kept = Decoder(encoding), Kept(cap)
        elif encoding:
            self.failure = Undecodable(f"the content encoding {encoding!r} is not known")

    @property
    def held(self) -> int:
        """Bytes in memory, as sent and decoded."""
        return self._raw.held + (0 if self.kept is self._raw else self.kept.held)

    def cut(self) -> None:
        for kept in {self._raw, self.kept}:
            kept.cut(LEAST)

    def feed(self, data: bytes) -> Iterator[bytes]:
        """Yields the decoded pieces, and nothing more once decoding has failed."""
        self._raw.add(data)
        if self.failure:
            return
        if not self._decoder:
            yield data
            return
        try:
            for piece in self._decoder.feed(data):
                self.kept.add(piece)
                yield piece
        except Undecodable as error:
            self.failure, self.kept = error, self._raw
