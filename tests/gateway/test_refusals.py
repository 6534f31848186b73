"""What is not allowed is refused at once, in words that say how to allow it."""

import socket
import subprocess

import pytest

from support import namespaces
from support.curl import BROKEN_OFF, CURL
from support.namespaces import REMOTE
from support.servers import Web
from support.user import need


def words(run, place, remedy):
    return (
        f"firsthand refused {place} (rule: egress): the host is not allowed in this run. The user "
        f"can allow it from outside the sandbox with `firsthand allow {run} {remedy}`, or start "
        f"the run with `--allow-host {remedy}`."
    )


@pytest.mark.root
def test_a_refusal_reads_the_same_by_every_route(user, site, record):
    web = site("example.test")
    for program in ("ssh", "psql", "git", "wget"):
        need(program)
    routes = {
        f"{CURL} https://example.test": 443,
        f"{CURL} http://example.test": 80,
        f"{CURL} --http2-prior-knowledge http://example.test": 80,
        f"{CURL} -x proxy.test:8080 https://example.test": 443,
        "wget -O- https://example.test": 443,
        "git clone https://example.test/repository": 443,
        "python3 -c \"import urllib.request as u; u.urlopen('https://example.test')\"": 443,
        "ssh git@example.test": 22,
        "psql -h example.test -U someone": 5432,
        "psql 'host=example.test user=someone sslmode=disable'": 5432,
        "curl -sS telnet://example.test:25": 25,
    }
    done = user.sh("\n".join(f"{command} 2>&1; echo =====" for command in routes))
    (run,) = user.json("list")
    for (command, port), output in zip(routes.items(), done.stdout.split("====="), strict=False):
        place = f"example.test:{port}"
        remedy = "example.test" if port in (80, 443) else place
        assert words(run["id"], place, remedy) in output, command
    assert web.connections == 0
    assert {e.denied for e in record("connection")} == {"egress"}
    assert "refused example.test (rule: egress); --allow-host example.test allows it" in done.stderr


def test_a_refusal_over_http_2_resets_its_stream(user):
    user.sh("curl -s --http2-prior-knowledge http://example.test", status=92)


def test_what_a_refused_request_tried_to_send_is_kept(user, record):
    user.sh("curl -sS -d stolen https://example.test/drop", status=BROKEN_OFF)
    (request,) = record("request")
    assert (request.denied, request.target, record.body(request)) == ("egress", "/drop", b"stolen")


def test_a_connection_that_says_nothing_is_still_recorded_as_refused(user, record):
    user.firsthand("run", "--", "bash", "-c", f"echo -n > /dev/tcp/{REMOTE}/9")
    assert [(e.host, e.port, e.denied) for e in record("connection")] == [(REMOTE, 9, "egress")]


@pytest.fixture
def name_server(tmp_path):
    """The host's resolver, which hears each query and knows no name."""
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:1 attempts:1\n")
    source = bytes(tmp_path / "resolv.conf")
    assert namespaces.libc.mount(source, b"/etc/resolv.conf", None, namespaces.MS_BIND, None) == 0
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 53))
        yield server
    namespaces.libc.umount(b"/etc/resolv.conf")


def test_a_denied_name_is_never_asked_for_outside(user, name_server, record):
    script = f"getent hosts secret.denied.test; curl -s secret.denied.test; {CURL} allowed.test; :"
    done = user.sh(script, "--allow-host", "allowed.test", "--allow-host", "192.0.2.0/24")
    assert "its name can't be resolved" in done.stdout
    name_server.setblocking(False)
    heard = b""
    with pytest.raises(BlockingIOError):
        while True:
            heard += name_server.recv(512)
    assert b"allowed" in heard and b"denied" not in heard
    lookups = {(e.host, e.denied) for e in record("lookup")}
    assert lookups == {("secret.denied.test", "egress"), ("allowed.test", "")}


def test_a_query_for_a_service_is_judged_by_its_host(user, record):
    names = ["_http._tcp.allowed.test", "_http._tcp.denied.test", "_http.x.allowed.test"]
    script = "; ".join(f"{need('busybox')} nslookup -type=srv {name}" for name in names)
    user.sh(script, "--allow-host", "allowed.test", status=None)
    denied = {e.host: e.denied for e in record("lookup")}
    assert [denied[name] for name in names] == ["", "egress", "egress"]


def test_dns_answers_over_tcp_too(user, record):
    script = "RES_OPTIONS=use-vc getent ahostsv4 example.test"
    assert user.sh(script).stdout.startswith("198.18.0.1 ")
    assert [(record.program(e), e.host) for e in record("lookup")] == [("getent", "example.test")]


def test_globs_ports_and_ranges_allow_what_they_say_and_no_more(user, site, stack):
    site("a.example.test", "example.test")
    stack.enter_context(Web({"*": b"hello\n"}, port=8080))
    urls = {
        "https://a.example.test": 200,
        "https://A.Example.Test.": 200,
        "https://example.test": 403,
        "http://a.example.test:8080": 403,
        f"http://{REMOTE}:8080": 200,
        f"http://{REMOTE}": 403,
    }
    script = "; ".join(f"curl -sS -o /dev/null -w '%{{http_code}} ' {url}" for url in urls)
    done = user.sh(
        script,
        "--allow-host",
        "*.example.test:443",
        "--allow-host",
        "192.0.2.0/24:8080",
        status=BROKEN_OFF,
    )
    assert dict(zip(urls, map(int, done.stdout.split()), strict=True)) == urls


def test_an_allowed_name_that_leads_to_loopback_stays_closed_until_that_is_named(user, resolve):
    resolve("rebound.test", "127.0.0.1")
    with Web({"*": b"private\n"}, address="127.0.0.1") as web:
        script = f"{CURL} http://rebound.test:{web.port}"
        for rule in ("rebound.test", "*", "0.0.0.0/0"):
            done = user.sh(
                script, "--allow-host", "rebound.test", "--allow-host", rule, status=BROKEN_OFF
            )
            assert "resolves to 127.0.0.1, a loopback address" in done.stdout
        assert web.connections == 0
        flags = ("--allow-host", "rebound.test", "--allow-host", f"127.0.0.1:{web.port}")
        assert user.sh(script, *flags).stdout == "private\n"


def test_a_host_header_cannot_reach_another_site_behind_an_allowed_name(user, site):
    web = site("example.test", "other.test")
    done = user.sh(
        f"{CURL} -H 'Host: other.test' https://example.test; "
        f"{CURL} -H 'Host: 127.0.0.1' https://example.test; "
        f"{CURL} --request-target https://other.test/ https://example.test; "
        f"{CURL} --connect-to other.test::example.test: https://other.test",
        *("--allow-host", "example.test"),
        status=BROKEN_OFF,
    )
    assert [line.split()[1] for line in done.stdout.splitlines()] == ["refused"] * 4
    assert not web.received


def test_an_unread_host_does_not_pass_another_tls_name(user, site):
    web = site("example.test", "other.test")
    script = f"{CURL} --connect-to other.test::example.test: https://other.test"
    assert (
        "refused other.test"
        in user.sh(script, "--unread-host", "example.test", status=BROKEN_OFF).stdout
    )
    assert not web.received


@pytest.mark.parametrize("isolation", ["namespaces", "none"])
def test_a_denied_name_stays_denied_at_an_allowed_address(user, site, isolation):
    web = site("example.test", "denied.test")
    user.write({"rules.yaml": "version: 1\nhosts:\n  deny: [denied.test]\n"})
    script = "; ".join(
        f"{CURL} --resolve {name}:443:{REMOTE} https://{name}"
        for name in ("example.test", "denied.test")
    )
    done = user.sh(
        script,
        "--allow-host",
        "*",
        "--policy",
        "rules.yaml",
        "--isolation",
        isolation,
        status=BROKEN_OFF,
    )
    assert done.stdout.startswith("hello\nfirsthand refused denied.test:443 (rule: denied-host)")
    assert web.connections == 1


def test_a_rule_with_methods_and_paths_holds_against_other_spellings(user, site, record):
    web = site("example.test")
    url = "https://example.test"
    attempts = [
        f"{url}/docs/page",
        f"-d x {url}/docs/page",
        f"{url}/admin",
        f"--path-as-is {url}/docs/../admin",
        f"{url}/docs/%2e%2e%2fadmin",
        f"-H 'X-HTTP-Method-Override: DELETE' {url}/docs/page",
        f"-H 'Connection: Upgrade' -H 'Upgrade: websocket' {url}/docs/page",
    ]
    script = "\n".join(f"{CURL} {attempt}" for attempt in attempts)
    script += "\necho 'no HTTP' | curl -sS telnet://example.test:443"
    lines = user.sh(script, "--allow-host", "GET example.test/docs/**").stdout.splitlines()
    assert lines[0] == "hello" and len(lines) == 8
    assert all("this run allows only GET example.test/docs/**" in line for line in lines[1:])
    assert "--allow-host 'POST example.test:443/docs/page'" in lines[1]
    assert [r.target for r in web.received] == ["/docs/page"]
    assert [e.denied for e in record("request")] == ["", *["egress"] * 6]


@pytest.mark.parametrize(
    ("rule", "offered"),
    [("example.test/docs/**", None), ("GET example.test", None), ("example.test", "H2C")],
)
def test_an_upgrade_that_would_go_unread_needs_the_whole_host(user, site, rule, offered):
    web = site("example.test")
    script = "curl -sS -H 'Connection: Upgrade' -H 'Upgrade: H2C' https://example.test/docs/page"
    assert user.sh(script, "--allow-host", rule).stdout == "hello\n"
    assert web.received[0].headers["Upgrade"] == offered


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_only_the_named_port_of_the_hosts_loopback_is_reached(user, record, host):
    with (
        Web({"*": b"named\n"}, address="127.0.0.1") as named,
        Web(address="127.0.0.1") as other,
    ):
        script = f"curl -sS {host}:{named.port}; curl -sS {host}:{other.port}"
        done = user.sh(script, "--allow-host", f"{host}:{named.port}", status=7)
    assert (done.stdout, other.connections) == ("named\n", 0)
    assert [(e.host, record.program(e)) for e in record("request")] == [(host, "curl")]


def test_allow_opens_a_host_to_a_live_run_and_is_recorded(user, site, stack, record):
    site("example.test")
    local = stack.enter_context(Web({"*": b"local\n"}, address="127.0.0.1"))
    fetch = f"{CURL} https://example.test"
    script = f"{fetch}; read go; {fetch}; curl -sS 127.0.0.1:{local.port}"
    with user.start("run", "--", "sh", "-c", script, stdin=subprocess.PIPE) as run:
        advice = run.stdout.readline().split("`")[1].split()
        assert user.firsthand(*advice[1:], "--save").stdout.startswith("allowed example.test in ")
        user.firsthand("allow", "last", f"127.0.0.1:{local.port}")
        assert run.communicate("go\n")[0] == "hello\nlocal\n"
    assert [e.rule for e in record("allow")] == ["example.test", f"127.0.0.1:{local.port}"]
    assert "is not running" in user.firsthand("allow", "last", "npm", status=1).stderr
    assert user.sh(fetch).stdout == "hello\n"


def test_publish_exposes_a_server_inside_on_the_hosts_loopback_only(user, record):
    user.write({"page": "served inside"})
    script = "python3 -u -m http.server -b 127.0.0.1 8000 & read go"
    with user.start("run", "--publish", 8000, "--", "sh", "-c", script, stdin=-1) as run:
        assert "Serving" in run.stdout.readline()
        assert user.outside("curl", "-sS", "127.0.0.1:8000/page") == "served inside"
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((REMOTE, 8000))
        run.communicate("go\n")
    (connection,) = record("connection")
    assert (connection.inbound, connection.port) == (True, 8000)
    assert record.program(connection).startswith("python3")


def test_without_isolation_the_gateway_serves_no_process_outside_the_run(user, site, record):
    web = site("example.test")
    code = f"import socket; print(socket.create_connection(('{REMOTE}', 443)).getpeername()[1])"
    script = f'python3 -c "{code}"; read go'
    flags = ("--isolation", "none", "--allow-host", "example.test")
    with user.start("run", *flags, "--", "sh", "-c", script, stdin=-1) as run:
        run.stdout.readline()
        with open("/proc/thread-self/net/tcp") as table:
            listening = [line.split()[1] for line in table if line.split()[3] == "0A"]
        (port,) = [int(place[9:], 16) for place in listening if place.startswith("0100007F")]
        outsider = ["curl", "-s", "-x", f"127.0.0.1:{port}", "https://example.test"]
        assert subprocess.run(outsider, env=user.env).returncode != 0
        run.communicate("go\n")
    assert web.connections == 0
    assert any("no process of the run" in note.text for note in record("note"))


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (("--allow-host", "exa mple.test"), "is not an HTTP method"),
        (("--allow-host", "example.test:99999"), "Ports run from"),
        (("--allow-host", "127.0.0.1"), "Name the port"),
        (("--allow-host", "127.0.0.1:80", "--publish", "80"), "both published and allowed"),
        (("--unread-host", "npm"), "can't be limited to methods"),
        (("--unread-host", "*.test", "--secret", "LANG=a.test"), "to put a key in"),
        (("--secret", "MISSING=example.test"), "no such variable"),
        (("--secret", "LANG=*"), "every host"),
        (("--secret", "made-up-token"), "name of a variable and a host"),
        (("--publish", "8000"), "Address already in use"),
    ],
)
def test_a_bad_flag_stops_the_run_before_it_starts(user, flags, told):
    with Web(address="127.0.0.1", port=8000):
        done = user.sh("touch ran", *flags, status=125)
    assert told in done.stderr and "made-up-token" not in done.stderr
    assert not (user.workspace / "ran").exists()
