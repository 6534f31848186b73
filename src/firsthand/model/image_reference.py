"""The name of an OCI image, as Docker takes it: [HOST[:PORT]/]NAME[:TAG][@DIGEST]."""

from typing import NamedTuple

from firsthand import regex
from firsthand.errors import FirsthandError

LONGEST = 512
DIGEST = "sha256:[0-9a-f]{64}"
_HOST = r"(?:[A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9a-fA-F:]+\])(?::[0-9]{1,5})?"
_WORD = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_WHOLE = regex.lazy(
    rf"(?a)((?:{_HOST}/)?{_WORD}(?:/{_WORD})*)(?::(\w[\w.-]{{0,127}}))?(?:@({DIGEST}))?"
)
_LOOPBACK = regex.lazy(r"(?:localhost|127(?:\.[0-9]{1,3}){3}|\[::1\])(?::[0-9]+)?/")


class Reference(NamedTuple):
    name: str
    tag: str
    digest: str

    def __str__(self) -> str:
        return self.name + f":{self.tag}" * bool(self.tag) + f"@{self.digest}" * bool(self.digest)

    @property
    def is_on_loopback(self) -> bool:
        return bool(_LOOPBACK.match(self.name))


def parse(typed: str) -> Reference:
    found = _WHOLE.fullmatch(typed) if len(typed) <= LONGEST else None
    if not found:  # what was typed is not repeated: it may have a password in it
        raise FirsthandError(
            "that is not the name of an image",
            "Write NAME[:TAG][@sha256:DIGEST], as in debian:12 or registry.example/team/box:1, "
            f"with NAME in lower case and at most {LONGEST} characters.\n"
            "A folder goes with --rootfs, and a password with `skopeo login`.",
        )
    name, tag, digest = found.groups("")
    return Reference(name, tag or "latest" * (not digest), digest)
