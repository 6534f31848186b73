"""Decides which of a run's blobs may leave the store."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from firsthand.audit.story.fold import Fold
from firsthand.audit.story.model import Story
from firsthand.audit.story.output import spelt_out
from firsthand.errors import FirsthandError
from firsthand.export import Level
from firsthand.export.edits import Edits
from firsthand.export.exposure import Exposure
from firsthand.export.secret_files import SecretFiles
from firsthand.export.secret_lines import SecretLines
from firsthand.export.touched_files import Touched
from firsthand.export.withheld_output import WithheldOutput
from firsthand.ledger import Reader, lines, references
from firsthand.model.events.alerts import Secret
from firsthand.model.events.base import BlobId
from firsthand.model.events.files import Change
from firsthand.model.events.kernel import Output
from firsthand.secrets import Redactor, is_secret_file, redactor_of

MAX_ENTRIES = 20_000_000
OVERLAP = 32 << 10  # of pieces that are searched apart: more than any secret's longest spelling
_MAX_INFLATED = 16 << 20


@dataclass(slots=True)
class Use:
    """All the ways in which a run refers to one blob."""

    is_tree: bool = False
    is_body: bool = False
    is_output: bool = False
    path: str = ""  # the first that it has, if it is a file's content
    secret_path: str = ""


class Contents:
    def __init__(
        self,
        reader: Reader,
        level: Level,
        size: int,
        story: Story | None = None,
        leaves: bool = True,
    ) -> None:
        """`story` saves telling it again, and must cover every event that is taken in. Without
        `leaves`, it is for the store's own reader, for whom masking is enough."""
        self.uses: dict[BlobId, Use] = {}  # in the order of first use
        self.trees: dict[str, BlobId] = {}  # of the last snapshot
        self._blobs, self._level = reader.blobs, level
        self._leaves = leaves and level != "nothing"
        self._reasons: dict[BlobId, str] = {}
        self._seen: set[tuple[str, BlobId]] = set()
        self._entries = 0
        self._clean_body = b""
        self._reader, self._surveyed = reader, 0
        self._unread: list[BlobId] = []  # secret files
        self.redactor: Redactor = redactor_of(reader)
        self.secret_lines = SecretLines(self.redactor)
        self._fold, self._followed = Fold(), 0
        if story is None:
            self._fold.feed([reader.start])
        self._story, self._is_told = story or self._fold.story, story is not None
        self._touched = Touched(reader, self._story)
        self._secret_files = SecretFiles(reader, self._touched, self.redactor)
        withheld_output = WithheldOutput(self.redactor)
        self._edits = Edits(reader, self.redactor, withheld_output)
        self.exposure = Exposure(
            self._story,
            self._touched,
            self._secret_files,
            self.redactor,
            withheld_output,
            self._edits,
            self.secret_lines,
        )
        self.extend(size)

    def extend(self, size: int) -> None:
        """Take in the run's first `size` events. A live run is surveyed as it grows."""
        for batch in self._reader.batches(self._surveyed - 1):
            if batch.first >= size:
                break
            self._survey(batch.first, batch.data)
            if "secret" in batch.kinds:
                secrets = lines.decode(batch.data, ["secret"])
                self.redactor.learn(secrets)
                self._take_in([s for s in secrets if isinstance(s, Secret) and s.path])
            self._surveyed = batch.first + batch.size
        for id in self._unread:
            if self._blobs.packed(id):
                start = next(self._blobs.stream(id), b"")
                self.secret_lines.learn_file(self.uses[id].secret_path, start)
        self._unread.clear()
        if self._leaves:
            self._follow(size)

    def _take_in(self, secrets: list[Secret]) -> None:
        links = {secret.path: secret.link for secret in secrets if secret.link}
        self._touched.links |= links
        self._secret_files.record(secret.path for secret in secrets)
        for path in links:  # its versions may have been surveyed already
            for id in self._versions(path):
                self._use(id, path)

    def _versions(self, path: str) -> set[BlobId]:
        folder, _, name = path.rpartition("/")
        trees = (tree for at, tree in self._seen if at == folder and self._blobs.packed(tree))
        entries = (each for tree in trees for each in references.entries(self._blobs, tree))
        changed = {id for id, use in self.uses.items() if use.path == path}
        return changed | {each.blob for each in entries if each.name == name and each.blob}

    def _follow(self, size: int) -> None:
        """The story goes first, since later events tell whose the earlier ones were."""
        if not self._is_told:
            untold = self._reader.events(after=self._story.events - 1)
            self._fold.feed(islice(untold, max(size - self._story.events, 0)))
        fresh = self._reader.events(after=self._followed - 1)
        for event in islice(fresh, max(size - self._followed, 0)):
            self._touched.see(event)
            self.exposure.see(spelt_out(event, self._blobs) if type(event) is Output else event)
        self._followed = max(size, self._followed)

    def reason(self, id: BlobId) -> str:
        """Why the blob is withheld; empty if it is not."""
        if id not in self._reasons:
            self._reasons[id] = self._blobs.withheld(id) or self._judge(id, self.uses[id])
        return self._reasons[id]

    def may_hash(self, id: BlobId) -> bool:
        """Whether it may count in a plain hash over a whole folder."""
        if self.reason(id) != "untouched" or not self._blobs.packed(id):
            return not self.reason(id)
        return not self._holds_secret(self._blobs.stream(id), False)

    def is_shown(self, sha256: str) -> bool | None:
        """Whether content with this plain hash leaves the store. None if the run has no such."""
        id = self._by_digest.get(sha256)
        return None if id is None else not self.reason(id)

    @cached_property
    def _by_digest(self) -> dict[str, BlobId]:
        return {packed.digest.hex(): id for id in self.uses if (packed := self._blobs.packed(id))}

    def _survey(self, first: int, data: bytes) -> None:
        headers = references.headers_with_blobs(data)
        found = data.split(b"\n") if headers else []
        for header in headers:
            [event] = lines.decode(found[header.seq - first])
            if type(event) is Change:
                self._edits.survey(event)
            for id in header.blobs:
                use = self._use(id, getattr(event, "path", ""))
                use.is_body |= hasattr(event, "exchange")
                use.is_output |= type(event) is Output
            self.trees = header.trees or self.trees
            self._walk(list((header.trees or {}).items()))

    def _walk(self, pending: list[tuple[str, BlobId]]) -> None:
        """By path and not only by id, since the path says whether a file is secret."""
        while pending:
            folder, tree = place = pending.pop()
            if place in self._seen:
                continue
            self._seen.add(place)
            self._use(tree, "").is_tree = True
            entries = references.entries(self._blobs, tree) if self._blobs.packed(tree) else []
            self._touched.survey(folder, entries)
            self._entries += len(entries) + len(folder) // 64
            if self._entries > MAX_ENTRIES:
                raise FirsthandError(f"the run's snapshots hold over {MAX_ENTRIES:,} entries")
            for entry in entries:
                if entry.tree:
                    pending.append((f"{folder}/{entry.name}", entry.tree))
                elif entry.blob:
                    self._use(entry.blob, f"{folder}/{entry.name}")

    def _use(self, id: BlobId, path: str) -> Use:
        use = self.uses.get(id) or self.uses.setdefault(id, Use())
        use.path = use.path or path
        path = self._touched.links.get(path, path)
        if path and not use.secret_path and is_secret_file(path):
            use.secret_path = path
            self._unread.append(id)
        return use

    def _judge(self, id: BlobId, use: Use) -> str:
        if self._level == "nothing" or not self._blobs.size(id):
            return ""
        if use.secret_path:
            return "secret-file"
        if use.is_body and self._level != "secrets":
            return "body"
        if self._level == "contents" and not use.is_tree:
            return "content"
        if use.is_output and not (use.path or use.is_tree or use.is_body):
            return "derived"  # it is often compressed, so no search could clear it
        if use.path and not (use.is_tree or use.is_body or id in self._touched.blobs):
            return self._touched.place(use.path) or "untouched"
        if use.is_body and self._blobs.size(id) <= _MAX_INFLATED:
            holds_secret = self._body_holds_secret(self._blobs.get(id))
        else:
            holds_secret = self._holds_secret(self._blobs.stream(id), use.is_body)
        return "secret" if holds_secret else self.exposure.reason(id)

    def _body_holds_secret(self, body: bytes) -> bool:
        """Each request repeats the conversation, so only what is new in it is searched."""
        before = self._clean_body
        start = max(_shared_start(before, body) - OVERLAP, 0)
        end = len(body) - max(_shared_start(before[::-1], body[::-1]) - OVERLAP, 0)
        if self._holds_secret([body[min(start, end) : max(start, end)]], True):
            return True
        if 2 * len(body) > len(before):
            self._clean_body = body
        return False

    def _holds_secret(self, pieces: Iterable[bytes], by_line: bool) -> bool:
        tail = b""
        for piece in pieces:
            for data, is_inflated in _readings(tail + piece, is_start=not tail):
                text = data.decode("utf-8", "replace")
                if self.redactor.find(text):
                    return True
                if (by_line or is_inflated) and any(line in text for line, _ in self.secret_lines):
                    return True
            tail = piece[-OVERLAP:]
        return False


def _readings(data: bytes, is_start: bool) -> Iterator[tuple[bytes, bool]]:
    """Also what it inflates to, if it is gzip or zlib, as git's loose objects are."""
    yield data, False
    if is_start and data.startswith((b"\x1f\x8b", b"\x78")):
        try:
            yield zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(data, _MAX_INFLATED), True
        except zlib.error:
            return


def _shared_start(one: bytes, other: bytes) -> int:
    """To the nearest 4 KiB below."""
    at, end = 0, min(len(one), len(other)) - 4096
    while at <= end and one[at : at + 4096] == other[at : at + 4096]:
        at += 4096
    return at
