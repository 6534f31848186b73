"""The evidence: append-only, hashed into a tree, signed. See docs/reference/evidence.md."""

from firsthand.ledger.blobs import Blobs, Stored, Withheld
from firsthand.ledger.garbage_collection import collect
from firsthand.ledger.reader import Reader, RunInfo
from firsthand.ledger.store import Store
from firsthand.ledger.writer import Writer

__all__ = ["Blobs", "Reader", "RunInfo", "Store", "Stored", "Withheld", "Writer", "collect"]
