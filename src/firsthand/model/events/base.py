"""What all events share.

Strings are text as `firsthand.text` defines it. Paths are absolute, as the command saw them.
"""

from typing import ClassVar

import msgspec

# A salted hash that names content in the blob store. It tells nothing of content that is withheld.
BlobId = str


class Event(msgspec.Struct, tag_field="kind", kw_only=True, omit_defaults=True, gc=False):
    # Fields that may hold secrets. The ledger commits to them by a salted hash, so that they can
    # be withheld; they then read as their defaults, and `withheld` is set.
    PRIVATE: ClassVar[tuple[str, ...]] = ()
    # Fields that hold a BlobId, or None.
    BLOBS: ClassVar[tuple[str, ...]] = ()

    seq: int = 0  # the position in the ledger, which sets it
    time_ns: int = 0  # since the epoch; the ledger sets it if the source did not
    process: int = 0  # the program that acted, as numbered by its Exec; 0 if none did
    denied: str = ""  # the rule that refused the act
    withheld: bool = False
    # It rests on the agent's own account. On Start: the run has such events.
    hearsay: bool = False

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)
