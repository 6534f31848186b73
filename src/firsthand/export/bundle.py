"""Writing a bundle. docs/reference/evidence.md gives the format."""

import stat
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import IO

import msgspec
import zstandard

from firsthand import text
from firsthand.audit import Audit, summary
from firsthand.errors import FirsthandError
from firsthand.export import Request
from firsthand.export.contents import Contents
from firsthand.export.redacted_run import redacted_finding
from firsthand.export.withholding import Withholder
from firsthand.ledger import Blobs, Reader, archive, lines, merkle, references, statement
from firsthand.ledger.blobs import CHUNK
from firsthand.ledger.bundle import MAX_RATIO, REASONS, SLACK, BlobEntry, Bundle
from firsthand.ledger.faults import Altered
from firsthand.ledger.keys import Checkpoint, SigningKey
from firsthand.ledger.reader import BATCH_BYTES, BATCH_EVENTS
from firsthand.ledger.runfile import RunFile
from firsthand.ledger.statement import Part, Predicate, Subject, Withholding
from firsthand.ledger.verification import verify
from firsthand.model.events import fork
from firsthand.model.events.base import BlobId
from firsthand.quantities import count

_MAX_EXCLUDED = 1000


def write(reader: Reader, path: Path, request: Request) -> list[str]:
    note = reader.checkpoint()  # a live run is exported as far as this
    claim = Checkpoint.read(note)
    key = signing_key(reader, request)
    verify(reader, ())  # or the statement would vouch for whatever the store now holds
    is_restated = request.withhold == "nothing" and reader.stated_findings() is not None
    audit = Audit(reader) if request.withhold == "secrets" or is_restated else None
    withholder = Withholder(
        reader, request.withhold, claim.size, story=audit.story if audit else None
    )
    contents = withholder.contents

    with zipfile.ZipFile(path, "w") as out, tempfile.TemporaryFile() as marks:
        _add(out, archive.LABEL, [archive.LABEL_TEXT])
        parts, counts = _add_events(out, islice(reader.lines(), claim.size), withholder, marks)
        marks.seek(0)
        index: list[BlobEntry] = []
        files = {
            archive.MARKS: _add(out, archive.MARKS, _pieces(marks)),
            archive.BLOB_DATA: _add(out, archive.BLOB_DATA, _frames(reader.blobs, contents, index)),
        }
        for image in reader.events([fork.Checkpoint]) if request.checkpoints else ():
            if image.seq < claim.size and (file := _image(reader, request, image.step)):
                with file:
                    name = archive.image_name(image.step)
                    files[name] = _add(out, name, _pieces(file))
        listing = msgspec.json.Encoder().encode_lines(index)
        files[archive.BLOB_INDEX] = _add_text(out, archive.BLOB_INDEX, listing)
        absent = sum(bool(entry.withheld) for entry in index)
        withheld = Withholding(request.withhold, counts["fields"], counts["events"], absent)
        subjects = [
            Subject(f"firsthand/{claim.run}", {"sha256": claim.root.hex()}),
            *(_tree_subject(reader.blobs, contents, *tree) for tree in contents.trees.items()),
        ]
        predicate = Predicate(claim.run, str(reader.key), note, withheld, parts, files)
        if audit:  # some rest on what is withheld
            found = [each for each in audit.findings if max(each.events, default=0) < claim.size]
            shown = [redacted_finding(each, request.withhold, contents) for each in found]
            predicate.findings = msgspec.to_builtins(shown)
        _add_text(out, archive.STATEMENT, statement.sign(subjects, predicate, key))
        out.comment = bytes(archive.COMMENT_SIZE)
    comment = archive.comment_for(path)
    with path.open("r+b") as file:
        file.seek(-len(comment), 2)
        file.write(comment)
    _check_limits(path)

    notes = [withheld.describe(), *_reasons(index)]
    if request.withhold == "nothing":
        notes.append("It holds the run's secrets in the clear.")
    if request.checkpoints:
        images = count(sum(name.startswith(archive.IMAGES) for name in files), "checkpoint")
        notes.append(f"It holds {images}, with all that was in the sandbox's memory.")
    if not claim.sealed:
        notes.append("The run has no seal, so `verify` will call the bundle cut short.")
    if key.public != reader.key:
        notes.append(
            f"The run was signed by another key. Whoever verifies needs both: {reader.key}"
        )
    return notes + [summary.hearsay(reader.start)] * reader.start.hearsay


def _reasons(index: list[BlobEntry]) -> list[str]:
    counts = Counter(entry.withheld for entry in index if entry.withheld in REASONS)
    return [f"  {number:,} because {REASONS[reason]}" for reason, number in counts.most_common()]


def _image(reader: Reader, request: Request, step: int) -> IO[bytes] | None:
    if isinstance(reader, Bundle):
        return reader.image(step)
    path = request.store.image(reader.start.run, step)
    return path.open("rb") if path.exists() else None


def signing_key(reader: Reader, request: Request) -> SigningKey:
    """The run's own key, if it is still where it was, so that a verifier needs only one."""
    if not request.signing_key and isinstance(reader, RunFile) and reader.key_path.is_file():
        with suppress(FirsthandError):
            if (key := SigningKey(reader.key_path)).public == reader.key:
                return key
    return request.store.signing_key(request.signing_key)


def _check_limits(path: Path) -> None:
    try:
        with Bundle(path) as bundle:
            bundle.blobs.has("")
    except Altered as error:
        raise FirsthandError(
            f"no reader would open this bundle: {error.cause}", "Try `--withhold contents`."
        ) from None


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFREG | 0o600) << 16
    return member


def _add(out: zipfile.ZipFile, name: str, pieces: Iterable[bytes]) -> str:
    digest = sha256()
    with out.open(_member(name), "w", force_zip64=name.endswith(".zst")) as file:
        for piece in pieces:
            digest.update(piece)
            file.write(piece)
    return digest.hexdigest()


def _add_text(out: zipfile.ZipFile, name: str, data: bytes) -> str:
    out.writestr(_member(name), data, zipfile.ZIP_DEFLATED, compresslevel=2)
    return sha256(data).hexdigest()


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK), b"")


def _grouped(shared: Iterable[bytes]) -> Iterator[list[bytes]]:
    group, size = [], 0
    for line in shared:
        group.append(line)
        size += len(line)
        if size >= BATCH_BYTES or len(group) == BATCH_EVENTS:
            yield group
            group, size = [], 0
    if group:
        yield group


def _add_events(
    out: zipfile.ZipFile, shared: Iterable[bytes], withholder: Withholder, marks: IO[bytes]
) -> tuple[list[Part], Counter[str]]:
    parts: list[Part] = []
    counts: Counter[str] = Counter()
    first = 0
    for group in _grouped(line for exact in _grouped(shared) for line in withholder.apply(exact)):
        data = b"\n".join([*group, b""])
        kinds = sorted({header.kind for header in lines.headers(data)})
        parts.append(Part(len(group), kinds, _add_text(out, archive.events_name(first), data)))
        marks.write(merkle.marks(lines.shared_hashes(first, group)))
        counts.update(lines.count_withheld(data))
        first += len(group)
    return parts, counts


def _frames(blobs: Blobs, contents: Contents, index: list[BlobEntry]) -> Iterator[bytes]:
    """Each blob as it is stored, unless it is in parts or its base stays behind.

    Fills `index` on the way.
    """
    offset = unpacked = 0
    for id in contents.uses:
        if reason := contents.reason(id):
            index.append(BlobEntry(id, reason))
            continue
        packed = blobs.need(id)
        entry = BlobEntry(id, "", packed.salt.hex(), packed.digest.hex(), packed.size, offset)
        index.append(entry)
        unpacked += packed.size
        has_room = unpacked < (SLACK + MAX_RATIO * offset) // 2  # or no reader would open it
        with packed.open() as stored:
            pieces = _pieces(stored)
            if packed.base in contents.uses and not contents.reason(packed.base) and has_room:
                entry.base = packed.base
            elif not packed.is_whole:
                pieces = _compressed(blobs.stream(id))
            for piece in pieces:
                entry.length += len(piece)
                yield piece
        offset += entry.length


def _compressed(pieces: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zstandard.ZstdCompressor().compressobj()
    yield from map(compressor.compress, pieces)
    yield compressor.flush()


def _tree_subject(blobs: Blobs, contents: Contents, path: str, tree: BlobId) -> Subject:
    """With in-toto's dirHash too, which anyone can work out from a checkout. It is unsalted, so it
    leaves out what may hold a secret."""
    subject = Subject(path, {statement.TREE_DIGEST: tree})
    files: list[tuple[bytes, str]] = []
    excluded: list[str] = []
    pending = [("", tree)]
    while pending and len(excluded) <= _MAX_EXCLUDED and len(files) < 5_000_000:
        folder, id = pending.pop()
        if contents.reason(id):
            return subject
        for entry in references.entries(blobs, id):
            name = folder + entry.name
            if name == ".git" or "\n" in name:
                excluded.append(name)
            elif entry.tree:
                pending.append((f"{name}/", entry.tree))
            elif stat.S_ISREG(entry.mode & 0xFFFF):
                if entry.blob and contents.may_hash(entry.blob):
                    files.append((text.to_bytes(name), blobs.sha256(entry.blob)))
                else:
                    excluded.append(name)
    if not pending and len(excluded) <= _MAX_EXCLUDED:
        listing = b"".join(b"%s  %s\n" % (digest.encode(), name) for name, digest in sorted(files))
        subject.digest["dirHash"] = sha256(listing).hexdigest()
        subject.annotations = {"excluded": sorted(excluded)}
    return subject
