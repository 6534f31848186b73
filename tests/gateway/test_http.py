"""HTTP passes unchanged, from programs that know of no proxy, and is recorded."""

import gzip
import hashlib
import random
import shutil
import subprocess
import threading

import brotli
import pytest
import zstandard
from websockets.sync.server import serve

from support.curl import BROKEN_OFF, CURL
from support.namespaces import REMOTE
from support.servers import Certificates, Web
from support.user import SYSTEM_PATH, need

ALLOW = ("--allow-host", "example.test")
TEXT = b"a line that compresses well\n" * 1000


@pytest.mark.root
@pytest.mark.parametrize("isolation", ["namespaces", "none"])
def test_a_request_is_recorded_with_its_host_address_bytes_and_process(
    user, site, record, isolation
):
    web = site("example.test")
    script = "env | grep -i _proxy; curl -sS -d question 'https://example.test/path?x=1'"
    assert user.sh(script, *ALLOW, "--isolation", isolation).stdout == "hello\n"
    assert [(r.method, r.target, r.body) for r in web.received] == [
        ("POST", "/path?x=1", b"question")
    ]
    (request,), (response,), (connection,) = map(record, ("request", "response", "connection"))
    assert (request.host, request.method, request.target) == ("example.test", "POST", "/path?x=1")
    assert (record.body(request), record.body(response)) == (b"question", b"hello\n")
    assert ("content-length", "6") in response.headers
    assert (connection.host, connection.address, connection.port) == ("example.test", REMOTE, 443)
    assert (connection.protocol, connection.tls, connection.error) == ("http/1.1", True, "")
    assert connection.sent > 500 and connection.received > 500
    assert connection.started_ns < request.time_ns < response.time_ns <= connection.time_ns
    assert {record.program(event) for event in (request, response, connection)} == {"curl"}


def test_a_lookup_and_a_connect_name_the_host_and_the_process(user, site, record):
    site("example.test")
    user.sh("getent ahostsv4 example.test && curl -sS https://example.test", *ALLOW)
    asked = [(record.program(e), e.host, e.denied) for e in record("lookup") if e.record == "A"]
    assert asked == [("getent", "example.test", ""), ("curl", "example.test", "")]
    connects = [e for e in record("connect") if e.protocol == "tcp"]
    assert [(e.host, e.port, e.denied) for e in connects] == [("example.test", 443, "")]


def test_programs_trust_the_run_even_with_an_empty_environment(user, site):
    site("example.test")
    url = "https://example.test"
    python = f"import urllib.request as u; print(u.urlopen('{url}').read().decode(), end='')"
    node = f"fetch('{url}').then(r => r.text()).then(t => process.stdout.write(t))"
    need("node")
    script = f'env -i curl -sS {url}; python3 -c "{python}"; node -e "{node}"'
    assert user.sh(script, *ALLOW).stdout == "hello\n" * 3


def test_java_trusts_the_run(user, site):
    if not shutil.which("javac", path=SYSTEM_PATH):
        pytest.skip("no JDK is installed")
    site("example.test")
    fetch = 'new java.net.URL("https://example.test").openStream().transferTo(System.out);'
    main = "public static void main(String[] arguments) throws Exception"
    user.write({"A.java": f"class A {{ {main} {{ {fetch} }} }}"})
    assert user.sh("java A.java", *ALLOW).stdout == "hello\n"


def test_one_connection_carries_many_requests_of_every_framing(user, site, record):
    def closing(request):
        request.wfile.write(b"HTTP/1.0 200 OK\n\nuntil the close\n")
        request.close_connection = True

    routes = {
        "/sized": b"sized\n",
        "/chunked": lambda request: request.stream([b"chun", b"ked\n"]),
        "/empty": lambda request: request.reply(status=204),
        "/closing": closing,
    }
    web = site("example.test", routes=routes)
    user.write({"upload": TEXT * 100})
    url = "https://example.test"
    done = user.sh(
        f"curl -sS {url}/sized {url}/chunked {url}/empty {url}/closing {url}/sized "
        f"--next -I -o /dev/null {url}/sized --next -T - {url}/sized < upload",
        *ALLOW,
    )
    assert done.stdout == "sized\nchunked\nuntil the close\nsized\nsized\n"
    assert web.received[-1].body == TEXT * 100
    assert len(record("connection")) == 1 and web.connections == 2
    assert [e.status for e in record("response")] == [200, 200, 204, 200, 200, 200, 200]


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [("gzip", gzip.compress), ("br", brotli.compress), ("zstd", zstandard.compress)],
)
def test_an_encoded_body_passes_as_it_is_and_is_stored_decoded(user, site, record, encoding, pack):
    packed = pack(TEXT)
    web = site("example.test", routes={"*": lambda r: r.reply(packed, Content_Encoding=encoding)})
    user.write({"sent": packed})
    header = f"-H 'Content-Encoding: {encoding}'"
    user.sh(f"curl -sS {header} --data-binary @sent -o got https://example.test", *ALLOW)
    assert web.received[0].body == (user.workspace / "got").read_bytes() == packed
    for event in (*record("request"), *record("response")):
        assert record.body(event) == TEXT
        assert (event.length, event.sha256) == (len(TEXT), hashlib.sha256(TEXT).hexdigest())


def test_a_long_body_is_capped_and_keeps_its_full_length_and_hash(user, site, record):
    body = TEXT * 200
    site("example.test", routes={"*": body})
    digest = hashlib.sha256(body).hexdigest()
    assert digest in user.sh("curl -sS https://example.test | sha256sum", *ALLOW).stdout
    (response,) = record("response")
    assert (response.length, response.sha256) == (len(body), digest)
    assert record.body(response) == body[: 2**20]


def test_each_event_of_a_stream_arrives_before_the_next_is_sent(user, site, record):
    heard = threading.Event()

    def events():
        yield b"data: one\n\n"
        yield b"data: two\n\n" if heard.wait(60) else b"data: too late\n\n"

    site("example.test", routes={"*": lambda r: r.stream(events())})
    with user.start("run", *ALLOW, "--", "curl", "-sSN", "https://example.test") as run:
        assert run.stdout.readline() == "data: one\n"
        heard.set()
        assert run.stdout.read() == "\ndata: two\n\n"
    assert record.body(record("response")[0]) == b"data: one\n\ndata: two\n\n"


def test_a_response_that_breaks_off_is_seen_to_break_off(user, site, record):
    def cut(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n")
        request.close_connection = True

    site("example.test", routes={"*": cut})
    done = user.sh("curl -sS https://example.test", *ALLOW, status=None)
    assert done.stdout == "half" and done.returncode != 0
    assert "closed in the middle" in record("response")[0].error


H2_SERVER = """
const [pem, address] = process.argv.slice(1), file = require('fs').readFileSync(pem), h2 = require('http2');
const answer = (stream, head) => {
  stream.on('error', () => {});
  if (head[':path'] == '/bare') return stream.respond({':status': 200, 'grpc-status': '5'}, {endStream: true});
  stream.respond({':status': 200}, {waitForTrailers: true});
  stream.on('wantTrailers', () => stream.sendTrailers({'grpc-status': '0'}));
  head[':method'] == 'POST' ? stream.pipe(stream) : stream.end(head[':path'] + '\\n');
};
h2.createServer().on('stream', answer).listen(8080, address);
h2.createSecureServer({key: file, cert: file}).on('stream', answer).listen(8443, address, () => console.log('up'));
"""  # noqa: E501

H2_CLIENT = """
const session = require('http2').connect('https://example.test:8443');
const talk = session.request({':method': 'POST', ':path': '/talk'});
talk.write('1');
talk.on('data', said => { console.log('' + said); said < 3 ? talk.write(`${+said + 1}`) : talk.end() });
talk.on('trailers', trailers => {
  console.log('status', trailers['grpc-status']);
  session.request({':path': '/bare'}).on('response', (head, flags) => {
    console.log('status', head['grpc-status'], 'ended', flags & 1);
    session.close();
  }).resume();
});
"""  # noqa: E501


@pytest.fixture
def h2_site(authority, resolve):
    """On high ports: a child of the test has no right to the low ones."""
    resolve("example.test")
    command = [need("node"), "-e", H2_SERVER, authority.issue("example.test"), REMOTE]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env={}) as server:
        try:
            assert server.stdout.readline() == b"up\n"
            yield
        finally:
            server.kill()


def test_http2_is_spoken_when_the_server_speaks_it(user, h2_site, record):
    user.write({"upload": TEXT * 200})
    url = "https://example.test:8443"
    done = user.sh(
        f"curl -sSZ --no-progress-meter '{url}/[1-20]' | sort -u | wc -l; "
        f"curl -sS -w '%{{http_version}}\\n' --data-binary @upload -o echoed {url}; "
        "curl -sS --http2-prior-knowledge http://example.test:8080/plain",
        *ALLOW,
    )
    assert done.stdout == "20\n2\n/plain\n"
    assert (user.workspace / "echoed").read_bytes() == TEXT * 200
    assert {e.protocol for e in record("connection")} == {"h2"}
    assert [e.error for e in record("response")] == [""] * 22
    (upload,) = [e for e in record("request") if e.method == "POST"]
    assert upload.sha256 == hashlib.sha256(TEXT * 200).hexdigest()


def test_plain_http2_is_read_though_the_server_speaks_first(user, h2_site, record):
    late = """
const link = require("net").connect(8080, "example.test", () => setTimeout(() => {
  const session = require("http2").connect("http://example.test:8080", {createConnection: () => link});
  session.request({":path": "/late"}).on("end", () => session.close()).pipe(process.stdout);
}, 200));
"""  # noqa: E501
    assert user.firsthand("run", *ALLOW, "--", "node", "-e", late).stdout == "/late\n"
    assert [each.target for each in record("request")] == ["/late"]


def test_http2_streams_both_ways_at_once_with_trailers_as_grpc_needs(user, h2_site, record):
    done = user.firsthand("run", *ALLOW, "--", "node", "-e", H2_CLIENT)
    assert done.stdout == "1\n2\n3\nstatus 0\nstatus 5 ended 1\n"
    assert record.body(record("request")[0]) == record.body(record("response")[0]) == b"123"


def test_websocket_messages_are_recorded_whole(user, authority, resolve, record, with_python):
    def echo(link):
        for message in link:
            link.send(message)

    resolve("example.test")
    client = """
from websockets.sync.client import connect
with connect("wss://example.test/echo", max_size=None) as link:
    link.send(["in ", "piéces"]); print(link.recv())
    assert link.ping().wait(60)
    link.send(bytes(3_000_000)); print(len(link.recv()))
print(link.close_code)
"""
    with serve(echo, REMOTE, 443, ssl=authority.context("example.test"), max_size=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert with_python(client, *ALLOW).stdout == "in piéces\n3000000\n1000\n"
    frames = record("frame")
    assert [(e.sent, e.binary, e.length) for e in frames] == [
        *((True, False, 10), (False, False, 10)),
        *((True, True, 3_000_000), (False, True, 3_000_000)),
    ]
    assert record.body(frames[0]).decode() == "in piéces"
    assert [e.status for e in record("response")] == [101]
    assert [(e.protocol, e.error) for e in record("connection")] == [("websocket", "")]


@pytest.mark.parametrize("wrong", ["authority", "name"])
def test_a_server_that_cannot_be_verified_gets_no_request(
    user, authority, resolve, tmp_path, wrong
):
    resolve("example.test")
    stranger = Certificates(tmp_path, "stranger").context("example.test")
    with Web(port=443, tls=authority.context("other.test") if wrong == "name" else stranger) as web:
        done = user.sh("curl -sik https://example.test", *ALLOW, status=BROKEN_OFF)
    assert done.stdout.startswith("HTTP/1.1 502 ")
    assert "certificate of example.test can't be verified" in done.stdout
    assert "SSL_CERT_FILE" in done.stderr
    assert not web.received


def test_a_program_that_pins_its_authority_works_with_an_unread_host(user, site, authority, record):
    site("example.test")
    user.write({"pinned.pem": authority.path.read_bytes()})
    script = "curl -sS --cacert pinned.pem https://example.test"
    assert "--unread-host example.test" in user.sh(script, *ALLOW, status=60).stderr
    both = f"{script} && curl -sS https://example.test"
    assert user.sh(both, "--unread-host", "example.test").stdout == "hello\n" * 2
    assert [(e.unread, e.protocol) for e in record("connection")] == [(True, "tls")] * 2
    assert not record("request")


def test_a_program_that_is_set_to_use_a_proxy_is_served_and_judged_by_its_target(
    user, site, stack, record
):
    site("example.test")
    stack.enter_context(Web({"*": b"plain\n"}, port=80))
    urls = "https://example.test http://example.test https://other.test http://other.test"
    done = user.sh(f"{CURL} -x proxy.test:3128 {urls}", *ALLOW, status=BROKEN_OFF)
    lines = done.stdout.splitlines()
    assert lines[:2] == ["hello", "plain"]
    assert [line.split(" (")[0] for line in lines[2:]] == [
        "firsthand refused other.test:443",
        "firsthand refused other.test:80",
    ]
    assert sorted((e.host, e.port, e.denied) for e in record("connection")) == [
        *(("example.test", 80, ""), ("example.test", 443, "")),
        *(("other.test", 80, "egress"), ("other.test", 443, "egress")),
    ]


def test_a_large_binary_body_passes_whole_and_is_recorded_by_its_hash(user, site, record):
    web = site("example.test")
    code = """
import http.client, random
link = http.client.HTTPSConnection("example.test")
for body in (random.Random(1).randbytes(32 * 2**20), [random.Random(2).randbytes(2**20)] * 3):
    link.request("PUT", "/upload", body)
    link.getresponse().read()
"""
    user.firsthand("run", *ALLOW, "--", "python3", "-c", code)
    bodies = [random.Random(1).randbytes(32 * 2**20), random.Random(2).randbytes(2**20) * 3]
    for body, received, event in zip(bodies, web.received, record("request"), strict=True):
        digest = hashlib.sha256(body).hexdigest()
        assert hashlib.sha256(received.body).hexdigest() == event.sha256 == digest
        assert event.length == len(body) and record.body(event) == body[: 2**20]


@pytest.mark.parametrize("more", ["os.urandom(2_000).hex().encode()", "os.urandom(4_000)"])
def test_history_that_every_request_repeats_is_stored_once(user, site, record, more):
    def size():
        files = [path for path in user.store.rglob("*") if path.is_file()]
        return sum(path.stat().st_size for path in files)

    site("example.test")
    client = f"""
import os, http.client
link, history = http.client.HTTPSConnection("example.test"), b""
for _ in range(50):
    history += {more}
    link.request("POST", "/talk", history)
    link.getresponse().read()
"""
    user.sh("true")
    before = size()
    user.firsthand("run", *ALLOW, "--", "python3", "-c", client)
    assert sum(e.length for e in record("request")) == 5_100_000
    assert size() - before < 1_000_000
    assert len(record.body(record("request")[-1])) == 200_000


def test_the_connect_event_has_its_documented_fields(user, site):
    site("example.test")
    user.sh("curl -sS https://example.test https://other.test", *ALLOW, status=BROKEN_OFF)
    events = [e for e in user.json("events", "last") if e["kind"] == "connect"]
    shown = [(e["host"], e.get("denied")) for e in events if e.get("port") == 443]
    assert shown == [("example.test", None), ("other.test", "egress")]
