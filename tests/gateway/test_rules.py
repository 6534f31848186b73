"""Host rules and address classes, judged without making any connection."""

import ipaddress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firsthand.errors import FirsthandError
from firsthand.gateway.access import Access
from firsthand.gateway.transport.proxies import Proxies
from firsthand.model import hosts
from firsthand.model.hosts import HostRule

CLOSED = {
    "169.254.169.254": "cloud metadata",
    "::ffff:169.254.169.254": "cloud metadata",
    "64:ff9b::a9fe:a9fe": "cloud metadata",
    "2002:a9fe:a9fe::": "cloud metadata",
    "fd00:ec2::254": "cloud metadata",
    "100.100.100.200": "cloud metadata",
    "168.63.129.16": "cloud metadata",
    "169.254.1.1": "link-local",
    "fe80::1": "link-local",
    "127.8.9.10": "loopback",
    "::1": "loopback",
    "10.1.2.3": "private",
    "172.31.255.255": "private",
    "192.168.0.1": "private",
    "100.64.0.1": "private",
    "fd12::1": "private",
    "0.0.0.0": "reserved",
    "::": "reserved",
    "224.0.0.1": "reserved",
    "255.255.255.255": "reserved",
}


def access(*texts, endpoints=()):
    made = Access("run", endpoints, ())
    made.add(rule for text in texts for rule in hosts.parse(text))
    return made


@pytest.mark.parametrize(("address", "kind"), CLOSED.items())
def test_a_closed_address_is_opened_only_by_naming_it(address, kind):
    ip = ipaddress.ip_address(address)
    wide = ("*", "0.0.0.0/0", "::/0", "example.test")
    assert access(*wide).connection(hosts.normal(address), 80)
    refusal = access(*wide).address("example.test", ip, 80)
    assert f"a {kind} address" in refusal.words
    assert not access(*wide, refusal.remedy).address("example.test", ip, 80)
    assert access(*wide, refusal.remedy).address("example.test", ip, 81)


def test_a_range_opens_private_addresses_but_not_the_metadata_service_in_it():
    rules = access("10.0.0.0/8", "169.254.0.0/16", "100.64.0.0/10")
    assert not rules.connection("10.1.2.3", 5432) and not rules.connection("169.254.1.1", 80)
    assert rules.connection("169.254.169.254", 80) and rules.connection("100.100.100.200", 80)


@pytest.mark.parametrize("address", ["192.0.2.1", "172.32.0.1", "2001:db8::1", "64:ff9b::c000:201"])
def test_other_addresses_are_public(address):
    assert hosts.closed(ipaddress.ip_address(address)) == ""


@pytest.mark.parametrize("spelling", ["2130706433", "0x7f.1", "127.1", "0177.0.0.1", "a b", "a\nb"])
def test_what_a_resolver_would_read_as_an_address_is_no_name(spelling):
    assert hosts.normal(spelling) == ""


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (" Example.COM. ", "example.com"),
        ("https://example.com/", "example.com:443"),
        ("bücher.example", "xn--bcher-kva.example"),
        ("::1", "::1"),
        ("[2001:DB8::1]:80", "[2001:db8::1]:80"),
        ("10.1.2.3/8:5432", "10.0.0.0/8:5432"),
        ("get, post *.example.com/a/", "GET,POST *.example.com/a/**"),
    ],
)
def test_rules_are_read_as_people_type_them(typed, meant):
    assert list(map(str, hosts.parse(typed))) == [meant]


def test_a_glob_covers_names_below_it_and_no_look_alike():
    (rule,) = hosts.parse("*.example.com")
    names = ["a.example.com", "a.b.example.com", "example.com", "badexample.com", "a.example.com.x"]
    assert [rule.covers(name, 443) for name in names] == [True, True, False, False, False]


@pytest.mark.parametrize("preset", hosts.PRESETS)
def test_no_preset_lets_anything_be_published(preset):
    rules = access(preset)
    for rule in rules.rules:
        host = rule.host.replace("*", "a")
        assert rules.opaque(host, 443)
        for method in ("POST", "PUT", "PATCH", "DELETE"):
            for target in ("/", "/a/b/git-receive-pack", "/-/npm/v1/security/../../../name"):
                assert rules.request(host, 443, method, target).rule == preset


def test_a_rule_that_denies_wins_however_the_path_is_spelled():
    rules = access("example.test")
    rules.add([HostRule(host="example.test", path="/admin/**", deny=True, name="no-admin")])
    for target in ("/admin", "//admin/x", "/%61dmin/x", "/x/../admin", "/x/%252e%252e/admin"):
        assert rules.request("example.test", 443, "GET", target).rule == "no-admin"
    assert not rules.request("example.test", 443, "GET", "/administer")
    assert rules.opaque("example.test", 443).rule == "no-admin"


def test_the_model_endpoint_is_open_to_http_alone_and_on_its_port():
    rules = access(endpoints=["https://model.test/v1"])
    assert not rules.request("model.test", 443, "GET", "/v1/responses", upgrade=True)
    assert rules.opaque("model.test", 443) and rules.connection("model.test", 22)


_PIECES = [
    "GET ",
    "*",
    "a",
    ".",
    ":",
    "/",
    "[",
    "]",
    "1",
    "10.0.0.0",
    "::",
    "%",
    "é",
    " ",
    ",",
    "8",
]


@given(st.lists(st.sampled_from(_PIECES), max_size=8).map("".join) | st.text(max_size=30))
def test_any_text_is_a_rule_that_reads_back_or_gets_an_error_with_a_remedy(typed):
    try:
        rules = hosts.parse(typed)
    except FirsthandError as error:
        assert error.remedy
    else:
        assert [hosts.parse(str(rule))[0].host for rule in rules] == [rule.host for rule in rules]


def test_no_proxy_is_read_as_curl_reads_it():
    listed = "a.test, .b.test,*.c.test d.test:8443,10.0.0.0/8,<local>"
    proxies = Proxies({"https_proxy": "proxy.test:3128", "no_proxy": listed})
    direct = ["a.test", "x.a.test", "b.test", "x.c.test", "10.1.1.1", "localhost"]
    assert not any(proxies.choose(host, 443, True) for host in direct)
    assert all(proxies.choose(host, 443, True) for host in ("aa.test", "d.test", "192.0.2.1"))
    assert not proxies.choose("d.test", 8443, True) and not proxies.choose("e.test", 80, False)
