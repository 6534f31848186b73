"""Which certificates are trusted: by the gateway toward servers, and by programs inside."""

import binascii
import contextlib
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from firsthand import agents

# Each is read by some family of programs. On the host, they name what the user trusts.
VARIABLES = (
    *("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("GIT_SSL_CAINFO", "PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT"),
    *("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "NIX_SSL_CERT_FILE"),
    *agents.of_all(lambda agent: agent.ca_variables),
)
_SYSTEM = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)


def system_bundles() -> list[str]:
    return list(dict.fromkeys(os.path.realpath(path) for path in _SYSTEM if os.path.isfile(path)))


def host_roots(environ: Mapping[str, str]) -> bytes:
    """What the user trusts, as PEM. As in OpenSSL, SSL_CERT_FILE replaces the system's roots.

    Read before the command starts: one of these files may lie where the command can write.
    """
    paths = [environ[name] for name in VARIABLES if environ.get(name)]
    if not environ.get("SSL_CERT_FILE"):
        paths += system_bundles()[:1]
    for folder in filter(None, environ.get("SSL_CERT_DIR", "").split(":")):
        paths += map(str, Path(folder).glob("*.[0-9]"))
    found = []
    for path in dict.fromkeys(paths):
        with contextlib.suppress(OSError):
            found += certificates(Path(path).read_bytes())
    return b"".join(dict.fromkeys(found))


def certificates(pem: bytes) -> list[bytes]:
    """The certificates alone: such a file may also hold a private key."""
    begin, end = b"-----BEGIN CERTIFICATE-----", b"-----END CERTIFICATE-----"
    blocks = (part.partition(end) for part in pem.split(begin)[1:])
    return [begin + body + end + b"\n" for body, ended, _ in blocks if ended]


def java_stores(environ: Mapping[str, str]) -> list[str]:
    """Java reads no variable and no PEM, but a key store of its own."""
    paths = ["/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"]
    if home := environ.get("JAVA_HOME"):
        paths.append(f"{home}/lib/security/cacerts")
    return list(dict.fromkeys(os.path.realpath(path) for path in paths if os.path.isfile(path)))


def java_store(pem: bytes) -> bytes:
    """In the JKS format, which every Java reads, with the customary password."""

    def sized(data: bytes, width: int) -> bytes:
        return len(data).to_bytes(width) + data

    entries = []
    for number, certificate in enumerate(certificates(pem)):
        with contextlib.suppress(ValueError):
            der = binascii.a2b_base64(certificate.split(b"-----")[2])
            head = (2).to_bytes(4) + sized(b"%d" % number, 2) + bytes(8)
            entries.append(head + sized(b"X.509", 2) + sized(der, 4))
    store = bytes.fromhex("feedfeed00000002") + len(entries).to_bytes(4) + b"".join(entries)
    keyed = "changeit".encode("utf-16-be") + b"Mighty Aphrodite" + store
    return store + hashlib.sha1(keyed, usedforsecurity=False).digest()
