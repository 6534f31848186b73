"""Sends a sealed run to a bucket: its bundle, cut where contents begin and end, and its tables.

A piece is named by its hash, so one that is there is not sent again, whichever run or machine sent
it. The manifest goes last: until it is there, the run is not, and no state is kept here.
"""

import tempfile
import threading
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from firsthand.errors import FirsthandError
from firsthand.export import Request
from firsthand.export import bundle as bundling
from firsthand.export.redacted_run import RedactedRun
from firsthand.fleet import manifest, tables
from firsthand.fleet.bucket import Bucket, together
from firsthand.fleet.manifest import CONTENT, MAX_MANIFEST, MAX_PIECE, Manifest, Piece, Trust
from firsthand.ledger import Reader, archive
from firsthand.ledger.bundle import Bundle
from firsthand.ledger.keys import Checkpoint, PublicKey
from firsthand.ledger.store import is_made_id


class Pushed(NamedTuple):
    sent: int  # bytes
    size: int  # of all that the run takes in the bucket
    notes: list[str]


class Pusher:
    def __init__(self, bucket: Bucket, request: Request) -> None:
        self._bucket, self._request = bucket, request
        self._writer = tables.Writer()
        self._there: set[Piece] = set()
        self._lock = threading.Lock()
        self._objects = self._sent = 0
        self.progress: Callable[[int, int], None] = lambda objects, size: None

    def push(self, reader: Reader) -> Pushed:
        claim = Checkpoint.read(reader.checkpoint())
        if not claim.sealed:
            raise FirsthandError(
                "it is still running"
                if reader.is_live()
                else "it was interrupted, and has no seal",
                "Only a sealed run is pushed. `firsthand export` takes any.",
            )
        if not is_made_id(claim.run):
            raise FirsthandError("its id is not one that firsthand makes")
        key = bundling.signing_key(reader, self._request)
        before = self._earlier(claim, key.public)
        self._objects = self._sent = 0
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "bundle")
            notes = bundling.write(reader, path, self._request)
            shown = RedactedRun(reader, self._request.withhold, "bundle")
            files = {name: Path(folder, name) for name in tables.TABLES}
            for name, file in files.items():
                self._writer.write(shown, name, file)
            with Bundle(path) as bundle:
                listing = manifest.write_list(_cut(bundle))
                new = Manifest(
                    run=claim.run,
                    root=claim.root.hex(),
                    key=str(reader.key),
                    withheld=self._request.withhold,
                    day=_day(shown.info.started_ns),
                    pieces=Piece.of(listing),
                    tables={name: Piece.of(file) for name, file in files.items()},
                )
                new.check_limits()
                self._send_content(bundle, listing)
            size = path.stat().st_size + len(listing) + sum(t.size for t in new.tables.values())
            for name, file in files.items():
                where, table = new.table_name(name), new.tables[name]
                is_same = before and before.tables.get(name) == table
                if not is_same or self._bucket.size(where) != table.size:
                    self._send(where, file, table.size)
        if new != before:
            self._bucket.write(manifest.name_of(claim.run), new.sign(key))
        return Pushed(self._sent, size, notes)

    def _earlier(self, claim: Checkpoint, key: PublicKey) -> Manifest | None:
        """What is there is replaced only by the same run, from the same key, withheld alike."""
        name = manifest.name_of(claim.run)
        if not (data := self._bucket.read(name, MAX_MANIFEST)):
            return None
        there, signer = manifest.read(data, claim.run, Trust((), anyone=True))
        remedy = f"It was left as it is. To replace it, first delete {self._bucket.url}/{name}."
        if there.root != claim.root.hex():
            raise FirsthandError("the bucket has another run with this id", remedy)
        if signer != key:
            raise FirsthandError(f"it was pushed before, with another key: {signer}", remedy)
        if there.withheld != self._request.withhold:
            raise FirsthandError(
                f"it was pushed before, with --withhold {there.withheld}",
                f"{remedy}\nContent that was sent stays in the bucket even then.",
            )
        return there

    def _send_content(self, bundle: Bundle, listing: bytes) -> None:
        offsets: dict[Piece, int | None] = {p: at for at, p in manifest.read_list(listing)}
        offsets[Piece.of(listing)] = None
        wanted = [piece for piece in offsets if piece not in self._there]
        sizes = self._bucket.sizes(CONTENT, {piece.sha256 for piece in wanted})

        def send(piece: Piece) -> None:
            at = offsets[piece]
            data = listing if at is None else bundle.archive.read_at(at, piece.size)
            self._send(piece.name, data, piece.size)

        together(send, [piece for piece in wanted if sizes.get(piece.sha256) != piece.size])
        self._there.update(wanted)

    def _send(self, name: str, content: bytes | Path, size: int) -> None:
        self._bucket.write(name, content)
        with self._lock:
            self._objects += 1
            self._sent += size
            self.progress(self._objects, self._sent)


def _cut(bundle: Bundle) -> Iterator[Piece]:
    start = bundle.archive.offset(archive.BLOB_DATA)
    edges = {0, start, bundle.archive.size}
    edges.update(start + entry.offset + entry.length for entry in bundle.blobs.index.values())
    for begin, end in pairwise(sorted(edges)):
        for at in range(begin, end, MAX_PIECE):
            yield Piece.of(bundle.archive.read_at(at, min(MAX_PIECE, end - at)))


def _day(time_ns: int) -> str:
    return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time_ns // 10**9):%Y-%m-%d}"
