"""`firsthand gateway`, and the reading of traffic that is only overheard."""

import gzip
import http.client
import itertools
import os
import socket

import pytest

from firsthand.elsewhere.from_gateway import FromGateway, running
from firsthand.elsewhere.from_openssl import is_endangered
from firsthand.elsewhere.plaintext import Session
from firsthand.gateway.http.copies import Answered, Asked, Ended, Status
from firsthand.model.events.run import Gap
from support.elsewhere import gateway
from support.namespaces import REMOTE
from support.screen import wait_for
from support.servers import Certificates, Web


def ask(url, method="POST", target="/v1/messages", body=b"asked", **headers):
    link = http.client.HTTPConnection(url.removeprefix("http://"))
    link.request(method, target, body, {"X-Api-Key": "made-up-key", **headers})
    with link.getresponse() as response:
        answer = (
            response.status,
            b"" if response.getheader("X-Firsthand-Error") else response.read(),
        )
    link.close()
    return answer


def test_it_passes_requests_to_its_upstream_alone_and_copies_them_without_keys(
    user, tmp_path, resolve
):
    resolve("api.example.com")
    certificates = Certificates(tmp_path)
    user.env["SSL_CERT_FILE"] = str(certificates.path)
    with Web({"*": b"answer"}, tls=certificates.context("api.example.com")) as api, Web() as other:
        host, elsewhere = f"api.example.com:{api.port}", f"{other.server_address[0]}:{other.port}"
        with gateway(user, f"https://{host}/base/") as way:
            assert ask(way.url) == (200, b"answer")  # with nobody attached
            [port] = running(user.store)
            source, copies = FromGateway(user.store, port), []
            wait_for(lambda: ask(way.url, Host=elsewhere) and source.read(last=False))
            ask(way.url, body=b"the last")
            assert ask(way.url, "CONNECT", elsewhere, None)[0] == 400
            assert ask(way.url, "GET", f"http://{elsewhere}/", None)[0] == 400
        wait_for(lambda: copies.extend(source.read(last=False)) or Gap in map(type, copies))
        source.close()
    assert (other.connections, running(user.store)) == (0, [])
    seen = {(each.target, each.headers["Host"], each.headers["X-Api-Key"]) for each in api.received}
    assert seen == {("/base/v1/messages", host, "made-up-key")}
    asked, status, answered, ended, _ = copies[-5:]
    assert (asked.body, status.status, answered.data) == (b"the last", 200, b"answer")
    assert ended.error == "" and "made-up-key" not in str(copies)


def test_it_never_waits_for_a_recorder(user):
    with Web({"*": b"answer"}) as api, socket.socket(socket.AF_UNIX) as stuck:
        with gateway(user, f"http://{api.server_address[0]}:{api.port}") as way:
            folder = os.open(user.store / "gateways", os.O_PATH)
            stuck.connect(f"/proc/self/fd/{folder}/{way.url.rpartition(':')[2]}")
            os.close(folder)
            assert {ask(way.url, body=bytes(1 << 20)) for _ in range(8)} == {(200, b"answer")}
        assert stuck.recv(1)


def test_it_lets_go_of_recorders_that_leave_while_nothing_passes(user):
    with Web({"*": b"answer"}) as api, gateway(user, f"http://{REMOTE}:{api.port}") as way:
        assert ask(way.url) == (200, b"answer")
        before = len(os.listdir(f"/proc/{way.pid}/fd"))
        assert all(running(user.store) for _ in range(20))  # each connects, and leaves
        assert ask(way.url, "CONNECT", f"{REMOTE}:1", None)[0] == 400  # so all were accepted
        wait_for(lambda: len(os.listdir(f"/proc/{way.pid}/fd")) <= before)


@pytest.mark.parametrize(
    ("upstream", "listen", "cause"),
    [
        ("api.example.com", "0", "is not a URL"),
        ("https://me:secret@api.example.com", "0", "no login"),
        ("https://api.example.com", "port", "not a port"),
        ("http://127.0.0.1:8790", "8790", "this gateway itself"),
        (f"http://{REMOTE}:8790", f"{REMOTE}:8790", "this gateway itself"),
        (f"http://{REMOTE}:8790", "0.0.0.0:8790", "this gateway itself"),
    ],
)
def test_a_bad_address_is_refused(user, upstream, listen, cause):
    assert cause in user.firsthand("gateway", upstream, "--listen", listen, status=1).stderr


def test_it_can_have_its_upstreams_port_on_another_address(user):
    with socket.create_server(("127.0.0.1", 0)) as model:
        port = model.getsockname()[1]
        with gateway(user, f"http://127.0.0.1:{port}", f"{REMOTE}:{port}") as way:
            assert ask(way.url, "CONNECT", f"{REMOTE}:1", None)[0] == 400


BODY = gzip.compress(b"data: one\n\ndata: two\n\n")
RESPONSE = (
    b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n"
    b"%x\r\n%b\r\n0\r\n\r\n" % (len(BODY), BODY)
)
LINE = b"POST /v1/messages HTTP/1.1\r\n"
REST = b"Host: api.example.com\r\nAuthorization: Bearer made-up\r\nContent-Length: 2\r\n\r\n{}"


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_an_overheard_session_is_taken_up_at_its_next_request(size):
    def pieces(data):
        return [data[at : at + size] for at in range(0, len(data), size)]

    session, copies = Session(1, itertools.count(1).__next__), []
    assert list(session.read(b"the end of an earlier response", 0)) == []
    for _ in range(2):
        copies += [copy for data in (LINE, *pieces(REST)) for copy in session.wrote(data, 0)]
        copies += session.read(b"HTTP/1.1 100 Continue\r\n\r\n", 0)
        copies += [copy for data in pieces(RESPONSE) for copy in session.read(data, 0)]
    kinds = [kind for kind, _ in itertools.groupby(map(type, copies))]
    assert (kinds, session.unread) == ([Asked, Status, Answered, Ended] * 2, "")
    assert (copies[0].host, copies[0].port, copies[0].body) == ("api.example.com", 443, b"{}")
    assert "made-up" not in str(copies)
    answered = [each.data for each in copies if type(each) is Answered and each.exchange == 2]
    assert b"".join(answered) == gzip.decompress(BODY)


@pytest.mark.parametrize(
    "data",
    [
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        b"GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
        LINE + b"no header\r\n\r\n",
        LINE + b"Long: " + b"x" * 200_000,
    ],
    ids=["http2", "websocket", "malformed", "endless"],
)
def test_a_session_that_can_not_be_read_says_so(data):
    session = Session(1, itertools.count(1).__next__)
    assert list(session.wrote(data, 0)) == [] and session.unread


def test_no_probe_is_set_where_its_return_would_kill_a_filtered_process():
    releases = ["6.1.0-18-amd64", "6.10.9", "6.11.0-9-generic", "6.13.2", "6.14.0", "6.110.0"]
    assert [each for each in releases if is_endangered("2", each)] == releases[2:4]
    assert not is_endangered("0", "6.11.0")


@pytest.mark.skipif(os.geteuid() == 0, reason="it needs an ordinary user")
def test_attach_without_root_names_the_other_ways(user):
    said = user.firsthand("attach", "--pid", os.getpid(), status=1).stderr
    assert "needs root" in said and "firsthand import" in said
