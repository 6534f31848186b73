"""An event's canonical bytes, and the two kinds of line that carry them.

Every line is a JSON object that decodes as the event. JSON allows a tab between members and
nowhere in a string, so tabs mark where a line is cut for hashing, and nothing is ever re-encoded:

    stored   {PUBLIC}  or  {PUBLIC <tab> ,PRIVATE}     the salts are derived from the run's seed
    shared   {PUBLIC <tab> ,PROOF <tab> ,PRIVATE}      the salts, or hashes for what is withheld

    leaf hash     sha256(0x00, salt, {PUBLIC}, private hash if there is one)
    private hash  sha256(private salt, ",PRIVATE}") in hex
"""

import re
from binascii import hexlify
from collections.abc import Callable, Collection
from functools import cache
from hashlib import sha256, shake_128
from itertools import accumulate
from typing import Any, Union

import msgspec

from firsthand import regex, text
from firsthand.errors import FirsthandError
from firsthand.ledger.faults import Altered
from firsthand.model.events import KINDS, Event
from firsthand.model.events.run import Note

MAX_LINE = 16 << 20
MAX_DEPTH = 200
MAX_VALUES = 500_000
# What a decoder raises on bytes that are not the JSON that it expects.
MALFORMED = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_SALT_BLOCK = 256
_PROOF = regex.lazy(
    rb',"salt":"([0-9a-f]{32})"'
    rb'(?:,"private_salt":"([0-9a-f]{32})"|,"private_hash":"([0-9a-f]{64})","withheld":true)?'
    rb'|,"leaf_hash":"([0-9a-f]{64})","withheld":true'
)
_TAB = ord("\t")
_new_leaf = sha256(b"\0").copy  # quicker than a new hash, which OpenSSL 3 looks up by name
_PRIVATE_HASH = regex.lazy(rb'\t,"salt":"[0-9a-f]{32}","private_hash":')
_SURROGATE = regex.lazy("[\ud800-\udfff]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_json = msgspec.json.Encoder().encode


class Header(msgspec.Struct, gc=False):
    """What can be read from an event of any kind, known or not."""

    kind: str
    seq: int = 0
    time_ns: int = 0
    private: tuple[str, ...] = ()
    blobs: tuple[str, ...] = ()
    trees: dict[str, str] | None = None


headers: Callable[[bytes], list[Header]] = msgspec.json.Decoder(Header).decode_lines
header: Callable[[bytes], Header] = msgspec.json.Decoder(Header).decode


def encode(event: Event) -> bytes:
    """The stored line."""
    try:
        return _encoder(type(event))(event)
    except UnicodeEncodeError:
        mended = text.map_strings(msgspec.to_builtins(event), _mend, keys=True)
        return _encoder(type(event))(msgspec.convert(mended, type(event)))


def too_complex(data: bytes, most_values: int = MAX_VALUES) -> bool:
    """Whether decoding it could exhaust a reader's stack or memory."""
    if len(data) <= most_values and data.count(b"[") + data.count(b"{") <= MAX_DEPTH:
        return False
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') > 4 * most_values:
        return True
    outside_strings = b"".join(unescaped.split(b'"')[::2])
    if sum(map(outside_strings.count, (b",", b"[", b"{"))) > most_values:
        return True
    steps = (1 if each in b"[{" else -1 for each in outside_strings.translate(None, _NOT_BRACKETS))
    return max(accumulate(steps), default=0) > MAX_DEPTH


def encode_all(events: list[Event]) -> tuple[list[bytes], int]:
    """Stored lines within the limits, and how many lost their private fields to be so."""
    try:
        encoded = [encode(each) if each.PRIVATE or each.BLOBS else _json(each) for each in events]
        if all(_fits(line) for line in encoded if len(line) > 2 * MAX_DEPTH):
            return encoded, 0
    except (UnicodeEncodeError, RecursionError):
        pass
    whole = list(map(_within_limits, events))
    return [line or _shortened(e) for line, e in zip(whole, events, strict=True)], whole.count(b"")


def _fits(line: bytes) -> bool:
    return len(line) <= MAX_LINE and not too_complex(line)


def _within_limits(event: Event) -> bytes:
    try:
        return line if _fits(line := encode(event)) else b""
    except RecursionError:
        return b""


def _shortened(event: Event) -> bytes:
    if line := _within_limits(msgspec.structs.replace(event, **_defaults(type(event)))):
        return line
    raise FirsthandError(f"an event of kind {event.kind} is too large to record")


@cache
def _defaults(kind: type[Event]) -> dict[str, Any]:
    return {
        field.name: field.default_factory() if callable(field.default_factory) else field.default
        for field in msgspec.structs.fields(kind)
        if field.name in kind.PRIVATE
    }


@cache
def _encoder(kind: type[Event]) -> Callable[[Event], bytes]:
    if not kind.PRIVATE and not kind.BLOBS:
        return _json
    defaults, replace = _defaults(kind), msgspec.structs.replace
    names = b',"private":' + _json(kind.PRIVATE) + b"\t,"

    def split(event: Event) -> bytes:
        line = _json(replace(event, **defaults))[:-1]
        if kind.BLOBS and (
            blobs := [blob for name in kind.BLOBS if (blob := getattr(event, name))]
        ):
            line += b',"blobs":' + _json(blobs)
        if not defaults:
            return line + b"}"
        return line + names + _json({name: getattr(event, name) for name in defaults})[1:]

    return split


def _mend(value: str) -> str:
    """JSON from outside may hold half a surrogate pair, which UTF-8 can't. Its bytes are kept."""
    return _SURROGATE.sub(lambda s: text.from_bytes(s[0].encode(errors="surrogatepass")), value)


def decode(data: bytes, kinds: Collection[str] | None = None, select: bool = True) -> list[Event]:
    """The events in some lines. One that this version can't read becomes a note that says so.

    `select` may be off if the lines are known to hold no other kinds.
    """
    if kinds is not None and select:
        data = b"".join(_selector(frozenset(kinds)).findall(b"\n" + data))
    try:
        return _decoder().decode_lines(data)
    except MALFORMED:
        events = map(_decode_one, filter(None, data.split(b"\n")))
        return [event for event in events if kinds is None or event.kind in kinds]


def _decode_one(line: bytes) -> Event:
    try:
        return _decoder().decode(line)
    except MALFORMED:
        pass
    try:
        found = header(line)
    except MALFORMED:
        raise Altered("the ledger holds a line that is not an event") from None
    words = f"This version of firsthand can't read an event of kind {found.kind[:80]!r}."
    return Note(seq=found.seq, time_ns=found.time_ns, topic="unknown", text=words)


@cache
def _decoder() -> "msgspec.json.Decoder[Event]":
    return msgspec.json.Decoder(Union[tuple(KINDS.values())])  # noqa: UP007


@cache
def _selector(kinds: frozenset[str]) -> re.Pattern[bytes]:
    return re.compile(rb'\n\{"kind":"(?:%s)".*' % "|".join(map(re.escape, kinds)).encode())


def raw_salts(seed: bytes, first: int, count: int) -> bytes:
    """16 bytes for each event, which depend on its number and not on its batch."""
    blocks = range(first // _SALT_BLOCK, (first + count - 1) // _SALT_BLOCK + 1)
    stream = b"".join(shake_128(seed + n.to_bytes(8)).digest(16 * _SALT_BLOCK) for n in blocks)
    start = first % _SALT_BLOCK * 16
    return stream[start : start + count * 16]


def _salts(seed: bytes, first: int, count: int) -> list[bytes]:
    return hexlify(raw_salts(seed, first, count), b" ", 16).split(b" ")


def _private_salt(seed: bytes, salt: bytes) -> bytes:
    return hexlify(sha256(seed + salt).digest()[:16])


def stored_hashes(seed: bytes, first: int, lines: list[bytes]) -> list[bytes]:
    hashes = []
    for line, salt in zip(lines, _salts(seed, first, len(lines)), strict=True):
        if _TAB in line:
            public, _, private = line.partition(b"\t")
            line = public + b"}" + hexlify(sha256(_private_salt(seed, salt) + private).digest())
        leaf = _new_leaf()
        leaf.update(salt + line)
        hashes.append(leaf.digest())
    return hashes


def share(seed: bytes, first: int, lines: list[bytes]) -> list[bytes]:
    """Stored lines as shared lines that withhold nothing."""
    shared = []
    for line, salt in zip(lines, _salts(seed, first, len(lines)), strict=True):
        if _TAB in line:
            proof = b'\t,"salt":"%s","private_salt":"%s"\t' % (salt, _private_salt(seed, salt))
            shared.append(line.replace(b"\t", proof, 1))
        else:
            shared.append(b'%s\t,"salt":"%s"\t}' % (line[:-1], salt))
    return shared


def shared_hash(line: bytes) -> bytes:
    public, salt, private_hash, leaf_hash = _parts(line)
    if leaf_hash:
        return bytes.fromhex(leaf_hash.decode())
    return sha256(b"\0" + salt + public + b"}" + private_hash).digest()


def shared_hashes(first: int, lines: list[bytes]) -> list[bytes]:
    hashes = []
    for line in lines:
        # Most lines have the first form, and their salt a fixed distance from the end.
        if line[-3:] == b'"\t}' and line[-45:-35] == b'\t,"salt":"':
            leaf = _new_leaf()
            leaf.update(line[-35:-3] + line[:-45] + b"}")
            hashes.append(leaf.digest())
            continue
        try:
            hashes.append(shared_hash(line))
        except Altered as error:
            raise Altered(f"event {first + len(hashes)} was changed: {error.cause}") from None
    return hashes


def count_withheld(data: bytes) -> dict[str, int]:
    """Of shared lines, how many withhold their private fields, and how many their whole event."""
    if b'_hash":"' not in data:
        return {"fields": 0, "events": 0}
    events = data.count(b'\t,"leaf_hash":')
    return {"fields": len(_PRIVATE_HASH.findall(data)), "events": events}


def has_rendition(line: bytes) -> bool:
    """Whether a shared line says anything that its leaf hash does not cover."""
    counts = count_withheld(line)
    return bool(counts["events"] or (counts["fields"] and not line.endswith(b"\t}")))


def withhold_private(line: bytes, rendition: dict[str, Any]) -> bytes:
    """A shared line with the same leaf hash, and `rendition` in place of its private fields."""
    public, salt, private_hash, leaf_hash = _parts(line)
    if leaf_hash:
        return withhold_event(line, msgspec.json.decode(public + b"}") | rendition)
    proof = b',"salt":"%s","private_hash":"%s","withheld":true' % (salt, private_hash)
    return b"\t".join((public, proof, b"," + _json(rendition)[1:] if rendition else b"}"))


def withhold_event(line: bytes, rendition: dict[str, Any]) -> bytes:
    """A shared line with the same leaf hash, and `rendition` in place of the whole event."""
    names = rendition.get("private", ())
    public = _json({key: value for key, value in rendition.items() if key not in names})[:-1]
    private = {key: value for key, value in rendition.items() if key in names}
    proof = b',"leaf_hash":"%s","withheld":true' % hexlify(shared_hash(line))
    return b"\t".join((public, proof, b"," + _json(private)[1:] if private else b"}"))


_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def _parts(line: bytes) -> tuple[bytes, bytes, bytes, bytes]:
    """The public part, salt, private hash and leaf hash of a shared line; empty where absent."""
    sections = line.split(b"\t", 3)
    proof = _PROOF.fullmatch(sections[1]) if len(sections) == 3 else None
    if not proof:
        raise Altered("its line is malformed")
    public, _, private = sections
    salt, private_salt, private_hash, leaf_hash = proof.groups(b"")
    if private_salt:
        private_hash = hexlify(sha256(private_salt + private).digest())
    elif private != b"}" and not leaf_hash:
        # No hash covers a rendition, so it must not be able to speak for a public field.
        try:
            stray = _members(b"{" + private[1:]).keys() - header(public + b"}").private
        except MALFORMED:
            raise Altered("its line is malformed") from None
        if stray or not private_hash:
            raise Altered("it has a field that its recorder did not sign")
    return public, salt, private_hash, leaf_hash
