"""Host rules: how they are written, what they match, and which addresses are closed. No I/O.

A rule is `[METHODS ]HOST[:PORT][/PATH]`, or the name of a preset. HOST is a name, a glob, an
address or a CIDR range.
"""

import functools
import ipaddress
import re
from fnmatch import fnmatchcase
from urllib.parse import unquote

import msgspec

from firsthand import regex
from firsthand.errors import FirsthandError

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Range = ipaddress.IPv4Network | ipaddress.IPv6Network

_READ = "GET,HEAD"
PRESETS: dict[str, tuple[str, ...]] = {
    "apt": (
        f"{_READ} deb.debian.org",
        f"{_READ} security.debian.org",
        f"{_READ} archive.ubuntu.com",
        f"{_READ} *.archive.ubuntu.com",
        f"{_READ} security.ubuntu.com",
        f"{_READ} ports.ubuntu.com",
    ),
    "cargo": (
        f"{_READ} index.crates.io:443",
        f"{_READ} static.crates.io:443",
        f"{_READ} crates.io:443/api/v1/crates/**",
        f"{_READ} static.rust-lang.org:443",
    ),
    "conda": (f"{_READ} conda.anaconda.org:443", f"{_READ} repo.anaconda.com:443"),
    "github": (
        f"{_READ} github.com:443",
        "POST github.com:443/*/*/git-upload-pack",
        f"{_READ} codeload.github.com:443",
        f"{_READ} raw.githubusercontent.com:443",
        f"{_READ} objects.githubusercontent.com:443",
        f"{_READ} release-assets.githubusercontent.com:443",
    ),
    "go": (
        f"{_READ} proxy.golang.org:443",
        f"{_READ} sum.golang.org:443",
        f"{_READ} storage.googleapis.com:443/proxy-golang-org-prod/**",
    ),
    "maven": (
        f"{_READ} repo.maven.apache.org:443",
        f"{_READ} repo1.maven.org:443",
        f"{_READ} plugins.gradle.org:443",
        f"{_READ} plugins-artifacts.gradle.org:443",
    ),
    "npm": (
        f"{_READ} registry.npmjs.org:443",
        "POST registry.npmjs.org:443/-/npm/v1/security/**",
        f"{_READ} registry.yarnpkg.com:443",
    ),
    "nuget": (f"{_READ} api.nuget.org:443",),
    "pypi": (f"{_READ} pypi.org:443", f"{_READ} files.pythonhosted.org:443"),
    "rubygems": (f"{_READ} rubygems.org:443", f"{_READ} index.rubygems.org:443"),
}

# The first that holds an address names its class.
_CLOSED: dict[str, tuple[str, ...]] = {
    "cloud metadata": (
        *("169.254.169.254", "169.254.170.2", "169.254.170.23", "100.100.100.200"),
        *("168.63.129.16", "192.0.0.192", "fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254"),
    ),
    "loopback": ("127.0.0.0/8", "::1"),
    "link-local": ("169.254.0.0/16", "fe80::/10"),
    "private": (
        *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"),
        *("fc00::/7", "fec0::/10", "64:ff9b:1::/48"),
    ),
    "reserved": ("0.0.0.0/8", "192.0.0.0/24", "224.0.0.0/3", "::/96", "ff00::/8", "2001::/32"),
}

_RULE = regex.lazy(
    r"(?:(?P<methods>[A-Za-z-]+(?:\s*,\s*[A-Za-z-]+)*)\s+)?(?:(?P<scheme>https?)://)?"
    r"(?P<host>\[[^\]]+\](?:/\d{1,3})?|[\d.]+/\d{1,3}(?=:|$)|[^\s:/\[\]]+)"
    r"(?::(?P<port>[0-9]{1,5}|\*))?(?P<path>/\S*)?"
)
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "QUERY"}
_METHODS |= {"PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT"}
_NAME = regex.lazy(r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*")
_NUMERIC = regex.lazy(r"(?:^|\.)(?:\d+|0x[0-9a-f]*)$")
_HOW = (
    "Write it as example.com, '*.example.com:443', 10.0.0.0/8, 127.0.0.1:5432 or "
    "'GET example.com/docs/**',\nor name a preset: " + ", ".join(PRESETS) + "."
)


class HostRule(msgspec.Struct, frozen=True, kw_only=True):
    host: str  # a name or glob in lower case, an address, or a CIDR range
    port: int = 0  # 0 for any
    methods: tuple[str, ...] = ()  # none for any
    path: str = ""  # a glob: * stays within a segment, ** crosses them; empty for any
    deny: bool = False  # a rule that denies wins over all that allow
    name: str = ""  # what a refusal calls the rule
    reason: str = ""  # told to the program that a denying rule refuses

    @property
    def whole(self) -> bool:
        """It speaks of the host as a whole, and so also of protocols other than HTTP."""
        return not self.methods and not self.path

    def covers(self, host: str, port: int | None) -> bool:
        """`host` is as `normal` gives it. A port of None stands for any."""
        if self.port and port is not None and port != self.port:
            return False
        if self.host in ("*", host):
            return True
        if found := ranges(self.host):
            return any(asked[0] in named for asked in ranges(host) for named in found)
        return address(host) is None and fnmatchcase(host, self.host)

    def covers_request(self, method: str, target: str) -> bool:
        if self.methods and method.upper() not in self.methods:
            return False
        if not self.path:
            return True
        found = segments(target)
        if found is None:
            return self.deny
        return _glob([part for part in self.path.split("/") if part], found)

    def opens(self, ip: Address, port: int) -> bool:
        """Whether it names a closed address. A range that reaches beyond the closed one doesn't."""
        closed = _closed_range(ip)
        if closed is None or self.deny or self.port not in (0, port):
            return False
        return any(
            unwrap(ip) in named and named.prefixlen >= closed[1].prefixlen
            for named in ranges(self.host)
        )

    def __str__(self) -> str:
        place = join(self.host, self.port) if self.port or self.path else self.host
        return f"{','.join(self.methods)} {place}{self.path}".strip()


def parse(text: str) -> list[HostRule]:
    """The rules that one `--allow-host` value stands for."""
    typed = text.strip()
    return list(_preset(typed.lower())) if typed.lower() in PRESETS else [_parse(typed)]


def preset_of(host: str) -> str:
    """The preset that a host belongs to, if any."""
    return next((name for name in PRESETS if any(r.covers(host, None) for r in _preset(name))), "")


@functools.cache
def _preset(name: str) -> tuple[HostRule, ...]:
    return tuple(msgspec.structs.replace(_parse(line), name=name) for line in PRESETS[name])


def _parse(text: str) -> HostRule:
    if text.count(":") > 1 and ranges(text.lower()):
        text = f"[{text}]"
    found = _RULE.fullmatch(text) if len(text) < 2000 else None
    if not found:
        raise FirsthandError(f"{text[:200]!r} is not a host", _HOW)
    host = found["host"].replace("[", "").replace("]", "").lower()
    if "/" in host and ranges(host):
        named = ranges(host)[0]
        host = str(named[0] if named.num_addresses == 1 else named)
    elif "*" in host and normal(host.replace("*", "x")) and host.isascii():
        host = host.rstrip(".")
        if re.fullmatch(r"\d[\d.*]*", host):
            raise FirsthandError(f"{text!r} is not a host", "Write a range as CIDR: 10.1.0.0/16.")
    elif not (host := normal(host)):
        raise FirsthandError(f"{text!r} is not a host", _HOW)
    port = {"http": 80, "https": 443}.get(found["scheme"], 0)
    if found["port"]:
        port = 0 if found["port"] == "*" else int(found["port"])
        if found["port"] != "*" and not 0 < port < 65536:
            raise FirsthandError(f"{text!r} has no valid port", "Ports run from 1 to 65535.")
    methods = tuple(re.findall(r"[A-Z-]+", (found["methods"] or "").upper()))
    if unknown := [method for method in methods if method not in _METHODS]:
        raise FirsthandError(f"{unknown[0]} in {text!r} is not an HTTP method", _HOW)
    path = found["path"] or ""
    if "?" in path or segments(path or "/") is None:
        raise FirsthandError(f"{text!r} has no valid path", "Leave out the query and any `..`.")
    path = "" if path in ("/", "/**") else unquote(path) + ("**" if path.endswith("/") else "")
    return HostRule(host=host, port=port, methods=methods, path=path)


def normal(host: str) -> str:
    """The one spelling of a name or an address, or "" if it is neither."""
    return _normal(host) if len(host) < 256 else ""


@functools.lru_cache(4096)
def _normal(host: str) -> str:
    host = host.lower().removesuffix(".")
    if (ip := address(host.removeprefix("[").removesuffix("]"))) is not None:
        return str(getattr(ip, "ipv4_mapped", None) or ip)
    if not host.isascii():
        try:
            host = host.encode("idna").decode()
        except UnicodeError:
            return ""
    # The resolver would read 2130706433 and 0x7f.1 as addresses.
    return host if len(host) <= 253 and _NAME.fullmatch(host) and not _NUMERIC.search(host) else ""


def join(host: str, port: int) -> str:
    host = f"[{host}]" if ":" in host else host
    return f"{host}:{port}" if port else host


def split(authority: str, default_port: int) -> tuple[str, int]:
    """The host and port of a Host header or a URL. The host is "" if it is malformed."""
    host, colon, port = authority.rpartition(":")
    if not colon or authority.endswith("]"):
        return normal(authority), default_port
    if not re.fullmatch(r"[0-9]{1,5}", port) or not 0 < int(port) < 65536:
        return "", default_port
    return normal(host), int(port)


@functools.lru_cache(4096)
def address(host: str) -> Address | None:
    try:
        return None if "%" in host else ipaddress.ip_address(host)
    except ValueError:
        return None


@functools.lru_cache(4096)
def ranges(host: str) -> tuple[Range, ...]:
    """The addresses that a rule's host spells out. Empty for a name."""
    if host == "localhost":
        return ranges("127.0.0.1") + ranges("::1")
    try:
        return () if "%" in host else (ipaddress.ip_network(host, strict=False),)
    except ValueError:
        return ()


def is_loopback(host: str) -> bool:
    return any(named.is_loopback for named in ranges(host))


def closed(ip: Address) -> str:
    """The class of an address that stays closed unless it is named, or "" for a public one."""
    found = _closed_range(ip)
    return found[0] if found else ""


def unwrap(ip: Address) -> Address:
    """The IPv4 address that a mapped, NAT64 or 6to4 address leads to."""
    if isinstance(ip, ipaddress.IPv4Address):
        return ip
    if ip in ranges("64:ff9b::/96")[0]:
        return ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF)
    return ip.ipv4_mapped or ip.sixtofour or ip


def segments(target: str) -> list[str] | None:
    """A request's path as a server will read it, or None if servers would disagree."""
    path = unquote(target.partition("?")[0])
    parts = [part for part in path.split("/") if part]
    if not path.startswith("/") or re.search(r"[\\\x00-\x1f#]|%(2e|2f|5c)", path, re.IGNORECASE):
        return None
    return None if any(part.partition(";")[0] in (".", "..") for part in parts) else parts


@functools.lru_cache(4096)
def _closed_range(ip: Address) -> tuple[str, Range] | None:
    ip = unwrap(ip)
    for kind, texts in _CLOSED.items():
        for text in texts:
            if ip in (found := ranges(text)[0]):
                return kind, found
    return None


def _glob(pattern: list[str], parts: list[str]) -> bool:
    reached = {0}
    for piece in pattern:
        if piece == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            literal = piece.replace("[", "[[]")
            reached = {n + 1 for n in reached if n < len(parts) and fnmatchcase(parts[n], literal)}
        if not reached:
            return False
    return len(parts) in reached
