"""Tells a plain edit of a file, as by `sed -i`, from one that may spell a secret in another form.

An edit is plain if, once masked, it has no word but those that the file had before the run and
those that were typed in a command.
"""

from bisect import bisect_right
from collections import defaultdict

from firsthand import regex
from firsthand.export.withheld_output import WithheldOutput
from firsthand.ledger import Reader
from firsthand.model.events.base import BlobId
from firsthand.model.events.files import Change
from firsthand.secrets import Redactor, files

_WORD = regex.lazy(r"[^\W_]+")
_MARK = regex.lazy(r"\[redacted ([\w.-]*) [0-9a-f]{8}\]")
_SPELT_OUT = regex.lazy(r"(?<![^\W_])(?:[^\W_]{1,2}[\W_]++){6}")


class Edits:
    def __init__(self, reader: Reader, redactor: Redactor, withheld: WithheldOutput) -> None:
        self._blobs, self._redactor, self._withheld = reader.blobs, redactor, withheld
        self._originals: dict[str, BlobId | None] = {}
        self._changes: dict[str, list[tuple[int, int, BlobId | None]]] = defaultdict(list)
        self._judged: dict[tuple[str, BlobId | None], bool] = {}

    def survey(self, change: Change) -> None:
        """Takes each change, ahead of the events."""
        if self._originals.setdefault(change.path, change.before):
            self._changes[change.path].append((change.seq, change.process, change.after))

    def is_plain(self, path: str, written: int, writer: int | None, now: int) -> bool:
        """Of the file at event `now`, which was last opened for writing at event `written`.
        `writer` did that, and is None if it may write the file again before the next snapshot."""
        changes = self._changes.get(path, [])
        at = bisect_right(changes, now, key=lambda change: change[0])
        is_recorded = at > 0 and changes[at - 1][0] > written
        if not is_recorded and (at == len(changes) or changes[at][1] != writer):
            return False
        version = changes[at - is_recorded][2]
        if (path, version) not in self._judged:
            self._judged[path, version] = self._judge(path, version)
        return self._judged[path, version]

    def _judge(self, path: str, version: BlobId | None) -> bool:
        before, after = self._masked(path, self._originals[path]), self._masked(path, version)
        if before is None or after is None:
            return False
        kept = set(before.split("\n"))
        added = "".join(f"{line}\n" for line in after.split("\n") if line not in kept)
        words = set(_WORD.findall(added)).difference(_WORD.findall(before))
        return all(map(self._withheld.was_typed, words)) and not _SPELT_OUT.search(added)

    def _masked(self, path: str, blob: BlobId | None) -> str | None:
        if not blob or not self._blobs.packed(blob) or self._blobs.size(blob) > files.LARGEST:
            return None
        data = self._blobs.get(blob)
        if b"\0" in data:
            return None
        if files.is_secret_file(path):
            self._redactor.learn_file(path, data)
        return _MARK.sub(r" \1 ", self._redactor.text(data.decode(errors="replace")))
