"""Fuzzing: each parser reads what was written, in any pieces, and fails only as it says it may.

GATEWAY_FUZZ=50000 runs that many cases of each instead of a few hundred.
"""

import contextlib
import gzip
import os
import ssl
import struct
import zlib

import brotli
import h11
import pytest
import zstandard
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from firsthand.gateway.credentials.placeholders import Scrubber, Secrets
from firsthand.gateway.http import bodies
from firsthand.gateway.http.http1 import Http1Responder
from firsthand.gateway.transport import dns, postgres, sniffing
from firsthand.gateway.transport.certificates import Authority
from firsthand.gateway.transport.streams import Malformed, Stream
from firsthand.model import hosts

fuzz = settings(
    max_examples=int(os.environ.get("GATEWAY_FUZZ", 200)), suppress_health_check=list(HealthCheck)
)
cuts = st.lists(st.integers(1, 40), min_size=1, max_size=6)
edits = st.lists(
    st.tuples(st.integers(0, 999), st.integers(0, 3), st.binary(max_size=3)), max_size=4
)


def pieces(data, sizes):
    found = []
    while data:
        size = sizes[len(found) % len(sizes)]
        found.append(data[:size])
        data = data[size:]
    return found


def damaged(data, changes):
    for at, removed, added in changes:
        at %= len(data) + 1
        data = data[:at] + added + data[at + removed :]
    return data


class Given(Stream):
    def __init__(self, given):
        super().__init__()
        self._given = iter(given)

    async def _receive(self):
        return next(self._given, b"")


def requests_in(given):
    """The requests that the gateway reads before the bytes end or stop making sense."""
    stream, found = Given(given), []

    async def read():
        while request := await Http1Responder(stream).read():
            found.append((request.method, request.target, await request.body.whole(10_000)))

    with contextlib.suppress(StopIteration, Malformed, ConnectionResetError):
        reading = read()
        while True:
            reading.send(None)
    return found


@st.composite
def pipelines(draw):
    wire, meant = b"", []
    for chunks in draw(st.lists(st.lists(st.binary(min_size=1, max_size=20)), max_size=3)):
        body = b"".join(chunks)
        wire += b"POST /path HTTP/1.1\r\nHost: a\r\n"
        if draw(st.booleans()):
            wire += b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
        else:
            wire += b"Transfer-Encoding: chunked\r\n\r\n"
            wire += b"".join(b"%X;a=b\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks)
            wire += draw(st.sampled_from([b"0\r\n\r\n", b"00\r\nTrailer: x\r\n\r\n"]))
        meant.append(("POST", "/path", body))
    return wire, meant


@pytest.mark.slow
@fuzz
@given(pipelines(), cuts)
def test_http_requests_are_read_alike_whole_and_in_pieces(pipeline, sizes):
    wire, meant = pipeline
    assert requests_in([wire]) == requests_in(pieces(wire + b"POST /unfin", sizes)) == meant


@pytest.mark.slow
@fuzz
@given(pipelines(), edits, cuts)
def test_damaged_http_is_refused_or_read_as_h11_reads_it(pipeline, changes, sizes):
    wire = damaged(pipeline[0], changes)
    ours = requests_in(pieces(wire, sizes))
    assert ours == requests_in([wire])
    peer, body = h11.Connection(h11.SERVER), b""
    peer.receive_data(wire)
    with contextlib.suppress(h11.RemoteProtocolError):
        while ours and (event := peer.next_event()) is not h11.NEED_DATA:
            if isinstance(event, h11.EndOfMessage):
                assert body == ours[0][2]
                break
            body += getattr(event, "data", b"")


@pytest.mark.parametrize(
    "framing",
    [
        b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        b"Content-Length: +1\r\n\r\na",
        b"Content-Length : 1\r\n\r\na",
        b"Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
        b"Transfer-Encoding: chunked\r\n\r\n0x1\r\na\r\n0\r\n\r\n",
        b"Transfer-Encoding: chunked\r\n\r\n1\na\r\n0\r\n\r\n",
        b"Transfer-Encoding: chunked\r\n\r\n1\r\nab\r\n0\r\n\r\n",
        b"Name: value\nContent-Length: 1\r\n\r\na",
    ],
)
def test_framing_that_servers_disagree_on_is_refused(framing):
    assert requests_in([b"POST / HTTP/1.1\r\nHost: a\r\n" + framing]) == []


def client_hello():
    context, written = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.set_alpn_protocols(["h2", "http/1.1"])
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), written, server_hostname="example.test").do_handshake()
    return written.read()


HELLO = client_hello()


@pytest.mark.slow
@fuzz
@given(cuts, st.integers(0, 4000))
def test_a_client_hello_is_read_across_records_and_awaited_until_whole(sizes, length):
    records = [b"\x16\x03\x01" + len(one).to_bytes(2) + one for one in pieces(HELLO[5:], sizes)]
    wire = b"".join(records)
    assert sniffing.parse_hello(wire + b"\x17more") == ("example.test", ("h2", "http/1.1"))
    assert sniffing.parse_hello(wire[: length % len(wire)]) is None


@pytest.mark.slow
@fuzz
@given(edits)
def test_a_damaged_client_hello_is_read_or_called_malformed(changes):
    with contextlib.suppress(Malformed):
        hello = sniffing.parse_hello(wire := damaged(HELLO, changes))
        assert hello is None or hello.name.encode("latin-1") in wire


STARTUP = struct.pack("!II", 26, 3 << 16) + b"user\0u\0database\0d\0"


@pytest.mark.parametrize(
    ("greeting", "protocol"),
    [
        (HELLO, "tls"),
        (b"GET / HTTP/1.1\r\n", "http/1.1"),
        (b"PRI * HTTP/2.0\r\n", "h2"),
        (b"SSH-2.0-x\r\n", "ssh"),
        (STARTUP, "postgresql"),
        (b"GET key\r\n", "tcp"),
    ],
)
def test_a_protocol_is_told_the_same_however_its_greeting_is_cut(greeting, protocol):
    told = {sniffing.protocol_of(greeting[:size]) for size in range(1, len(greeting) + 1)}
    assert told - {None} == {protocol}


@pytest.mark.slow
@fuzz
@given(st.lists(st.binary(min_size=1, max_size=8), max_size=4), edits)
def test_any_dns_packet_is_ignored_or_gets_its_own_question_back(labels, changes):
    question = b"".join(bytes([len(label)]) + label for label in labels) + b"\0\0\x01\0\x01"
    whole = struct.pack("!6H", 7, 0x100, 1, 0, 0, 0) + question
    assert dns.parse_query(whole).question == question
    if query := dns.parse_query(packet := damaged(whole, changes)):
        assert query.host == hosts.normal(query.host)
        answer = dns.reply(query)
        assert answer[:2] == packet[:2] and packet[12:].startswith(answer[12:])


def message(kind, body):
    return kind + struct.pack("!I", len(body) + 4) + body


SESSION = b"".join(
    [
        struct.pack("!II", 8, sniffing.POSTGRES_TLS) + STARTUP,
        message(b"p", b"password\0"),
        message(b"Q", b"SELECT 1\0"),
        message(b"P", b"name\0SELECT $1, $2\0\0\0"),
        message(b"B", b"\0name\0" + struct.pack("!HHHi2siH", 1, 1, 2, 2, b"\0\x07", -1, 0)),
        message(b"E", bytes(5)),
    ]
)


@pytest.mark.slow
@fuzz
@given(edits, cuts)
def test_postgresql_is_read_alike_in_any_pieces_and_damage_only_marks_it_unread(changes, sizes):
    def read(given):
        reader = postgres.Reader()
        return [said for piece in given for said in reader.feed(piece)]

    assert read(pieces(SESSION, sizes)) == [
        postgres.Statement("SELECT 1"),
        postgres.Statement("SELECT $1, $2", ("\\x0007", None)),
    ]
    wire = damaged(SESSION, changes)
    assert read(pieces(wire, sizes)) == read([wire])


def raw_deflate(data):
    return zlib.compress(data, wbits=-15)


PACKERS = [
    ("gzip", lambda data: gzip.compress(data[:5]) + gzip.compress(data[5:])),
    ("deflate", zlib.compress),
    ("deflate", raw_deflate),
    ("br", lambda data: brotli.compress(data, quality=1)),
    ("zstd", zstandard.compress),
]


@pytest.mark.slow
@fuzz
@given(st.sampled_from(PACKERS), st.binary(), st.sampled_from([1, 20_000]), edits, cuts)
def test_an_encoded_body_is_decoded_in_any_pieces_or_kept_as_sent(
    packer, data, times, changes, sizes
):
    def capture(wire):
        made = bodies.Capture(encoding, bodies.WHOLE)
        return b"".join(out for piece in pieces(wire, sizes) for out in made.feed(piece)), made

    (encoding, pack), data = packer, data * times
    decoded, whole = capture(pack(data))
    assert decoded == whole.kept.data == data
    decoded, hurt = capture(wire := damaged(pack(data), changes))
    assert hurt.kept.data == (wire if hurt.failure else decoded)


@pytest.mark.slow
@fuzz
@given(st.lists(st.sampled_from([b"abab-ke1", b"abab", b"ab", b"-ke1", b"\n", b"other-ke1"])), cuts)
def test_no_key_survives_in_a_stream_however_it_is_cut(words, sizes):
    secrets, data = Secrets(), b"".join(words) + b"\n"
    secrets.hold("abab-ke1")
    secrets.hold("other-ke1")
    scrubber = Scrubber(secrets)
    passed = b"".join(map(scrubber.feed, pieces(data, sizes)))
    assert passed == data.replace(b"abab-ke1", b"*" * 8).replace(b"other-ke1", b"*" * 9)


def test_a_plain_word_given_as_a_key_is_not_masked_in_replies():
    secrets = Secrets()
    for word in ("anything", "lm-studio", "12345678"):
        secrets.hold(word)
    assert secrets.scrub(b"anything lm-studio 12345678") == b"anything lm-studio 12345678"


@pytest.mark.parametrize(
    "host", ["example.test", "192.0.2.1", "2001:db8::1", "long." * 40 + "test"]
)
def test_certificates_pass_a_strict_verifier_for_their_own_run_only(host):
    def verify(trusted):
        ip = hosts.address(host)
        roots = Store([x509.load_pem_x509_certificate(trusted.pem)])
        subject = x509.IPAddress(ip) if ip else x509.DNSName(host)
        return PolicyBuilder().store(roots).build_server_verifier(subject).verify(leaf, [])

    authority = Authority("run")
    leaf = x509.load_pem_x509_certificate(authority.issue(host))
    assert len(verify(authority)) == 2
    with pytest.raises(x509.verification.VerificationError):
        verify(Authority("run"))
