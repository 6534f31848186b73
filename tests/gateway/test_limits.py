"""Bad, large, slow and numerous: each harms at most its own connection, in bounded memory."""

import gzip
import resource
import subprocess
import threading
import zlib
from pathlib import Path

import brotli
import pytest
import zstandard

from support.curl import CURL
from support.namespaces import REMOTE
from support.servers import Tcp, Web

ALLOW = ("--allow-host", "example.test")
MIB = 2**20


def peak(run):
    return int(Path(f"/proc/{run.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


@pytest.fixture
def growth(user):
    """Runs a script after one ordinary request. Returns its output, and the recorder's growth."""

    def measure(script, *flags):
        whole = f"curl -sS https://example.test/small; read go; {script}; echo; echo end; read go"
        with user.start("run", *flags, "--", "sh", "-c", whole, stdin=subprocess.PIPE) as run:
            assert run.stdout.readline() == "hello\n"
            before = peak(run)
            print(file=run.stdin, flush=True)
            output = "".join(iter(lambda: run.stdout.readline() or "end\n", "end\n"))
            grown = peak(run) - before
            run.communicate("\n")
        return output.strip(), grown

    return measure


def test_malformed_and_oversized_requests_get_a_400_and_others_go_on(user, stack, resolve, record):
    resolve("example.test")
    web = stack.enter_context(Web({"*": b"hello"}, port=80))
    code = r"""
import socket
def connect(data):
    link = socket.create_connection(("example.test", 80))
    link.sendall(data)
    return link
head = b"POST / HTTP/1.1\r\nHost: example.test\r\n"
good, stalled = connect(b""), [connect(head), connect(b"\x16\x03\x01\x10"), connect(b"")]
for bad in (
    head + b"Long: " + b"a" * 1_000_000,
    head + b"Many: a\r\n" * 100_000,
    head + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
    head + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n",
    head + b"Host: other.test\r\n\r\n",
    head + b"Nul: \0\r\n\r\n",
    b"GET / HTTP/1.1\nHost: example.test\n\n",
    b"GET / HTTP/9.9\r\n\r\n",
):
    print(connect(bad).recv(12).decode())
good.sendall(b"GET /good HTTP/1.0\r\n\r\n")
print(good.makefile().read()[-5:])
"""
    done = user.firsthand("run", *ALLOW, "--", "python3", "-c", code)
    assert done.stdout.splitlines() == [*["HTTP/1.1 400"] * 8, "hello"]
    assert web.received[-1].target == "/good" and not record("gap")


@pytest.mark.parametrize(
    "answer",
    [
        b"not HTTP at all\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nLong: " + b"a" * 200_000,
        b"",
    ],
    ids=["garbage", "length", "oversized", "nothing"],
)
def test_a_malformed_response_becomes_a_502(user, site, record, answer):
    def bad(request):
        request.wfile.write(answer)
        request.close_connection = True

    site("example.test", routes={"/bad": bad, "/": b"hello"})
    done = user.sh(f"{CURL} https://example.test/bad https://example.test/", *ALLOW)
    assert done.stdout.startswith("firsthand got no answer") and done.stdout.endswith("\nhello")
    assert [(e.status, bool(e.error)) for e in record("response")] == [(502, True), (200, False)]


def test_a_large_download_to_a_slow_reader_takes_no_more_memory(site, growth, record):
    routes = {"/small": b"hello\n", "/large": lambda r: r.stream([bytes(MIB)] * 300)}
    site("example.test", routes=routes)
    output, grown = growth("curl -sS https://example.test/large | (sleep 1; wc -c)", *ALLOW)
    assert int(output) == record("response")[1].length == 300 * MIB
    assert grown < 20 * MIB


def bomb(encoding):
    """512 MiB of zeros."""
    if encoding == "gzip":
        return zlib.compress(bytes(8 * MIB), wbits=31) * 64
    if encoding == "zstd":
        return zstandard.compress(bytes(8 * MIB)) * 64
    packer = brotli.Compressor(quality=2)
    return b"".join(packer.process(bytes(8 * MIB)) for _ in range(64)) + packer.finish()


@pytest.mark.parametrize("encoding", ["gzip", "br", "zstd"])
def test_a_compression_bomb_passes_and_is_stored_as_it_was_sent(site, growth, record, encoding):
    packed = bomb(encoding)
    routes = {"/small": b"hello\n", "/bomb": lambda r: r.reply(packed, Content_Encoding=encoding)}
    site("example.test", routes=routes)
    output, grown = growth("curl -sS https://example.test/bomb | wc -c", *ALLOW)
    response = record("response")[1]
    assert int(output) == response.length == len(packed) and response.encoded
    assert grown < 50 * MIB


def test_500_connections_are_open_at_once_and_each_has_its_process(user, stack, record):
    everyone = threading.Barrier(500)
    web = stack.enter_context(
        Web({"*": lambda r: (everyone.wait(200), r.reply(b"hello"))}, port=80)
    )
    code = f"""
import http.client
links = [http.client.HTTPConnection("{REMOTE}") for _ in range(500)]
for link in links:
    link.request("GET", "/")
print(sum(link.getresponse().read() == b"hello" for link in links))
"""
    # The usual soft limit, which two descriptors a connection would exceed.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    limited = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1000, hard))}
    done = user.firsthand("run", "--allow-host", REMOTE, "--", "python3", "-c", code, **limited)
    assert done.stdout == "500\n" and web.connections == 500
    connections = record("connection")
    assert len(connections) == 500 and len({e.process for e in connections}) == 1
    assert record.program(connections[0]).startswith("python3")


def test_malformed_http2_and_websocket_end_their_own_connection(user, stack, resolve, record):
    def upgrade(request):
        request.wfile.write(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
        request.rfile.read()

    resolve("example.test")
    stack.enter_context(Web({"/socket": upgrade, "/": b"hello"}, port=80))
    code = r"""
import socket, urllib.request
for greeting in (
    b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0",
    b"GET /socket HTTP/1.1\r\nHost: example.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
):
    link = socket.create_connection(("example.test", 80))
    link.sendall(greeting + b"\0\0\1\1\4\0\0\0\1\xff")
    link.makefile("rb").read()
print(urllib.request.urlopen("http://example.test").read())
"""  # noqa: E501
    assert user.firsthand("run", *ALLOW, "--", "python3", "-c", code).stdout == "b'hello'\n"
    errors = [e.error.partition(":")[0] for e in record("connection")]
    assert errors == ["malformed HTTP/2", "malformed WebSocket", ""] and not record("gap")


def test_stalled_model_requests_share_one_budget_and_a_small_one_still_passes(user, site, record):
    site("example.test")
    code = r"""
import gzip, http.client, select
packed = gzip.compress(bytes(60 * 2**20), 1)
links = [http.client.HTTPSConnection("example.test") for _ in range(6)]
for link in links:
    head = {"Content-Encoding": "gzip", "Content-Length": len(packed) + 1}
    link.request("POST", "/v1/messages", packed, head)
waiting = [link.sock for link in links]
while len(waiting) > 4:
    for ready in select.select(waiting, [], [])[0]:
        ready.setblocking(False)
        try:
            ready.recv(1)
        except http.client.ssl.SSLWantReadError:
            continue
        except OSError:
            pass
        waiting.remove(ready)
small = http.client.HTTPSConnection("example.test")
small.request("POST", "/v1/messages", b"{}")
print(small.getresponse().status)
"""
    assert user.firsthand("run", *ALLOW, "--", "python3", "-c", code).stdout == "200\n"
    assert sum("too many large messages" in e.error for e in record("response")) >= 2


def test_many_stalled_uploads_are_kept_shorter_and_all_pass(user, stack, resolve, record):
    resolve("example.test")
    heard = threading.Barrier(150)

    def take(link):
        data = b""
        while not data.endswith(packed):
            data += link.recv(65536) or packed
        heard.wait(120)
        link.sendall(b"HTTP/1.1 204 Fine\r\n\r\n")

    packed = gzip.compress(bytes(MIB))
    stack.enter_context(Tcp(take, port=80))
    user.write({"packed": packed})
    code = """
import http.client
packed = open("packed", "rb").read()
links = [http.client.HTTPConnection("example.test") for _ in range(150)]
for link in links:
    head = {"Content-Encoding": "gzip", "Content-Length": len(packed) + 1}
    link.request("PUT", "/", packed, head)
print({link.getresponse().status for link in links})
"""
    assert user.firsthand("run", *ALLOW, "--", "python3", "-c", code).stdout == "{204}\n"
    requests = record("request")
    assert {e.length for e in requests} == {MIB}
    kept = {len(record.body(e)) for e in {e.body: e for e in requests}.values()}
    assert kept == {2**16, MIB}
