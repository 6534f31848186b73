"""Secrets known by their shape.

Every pattern opens with a literal, which lets the engine skip ordinary text, and every repeat that
could fail is bounded or starts only at the edge of a word, which keeps the search linear.
"""

import re
from collections.abc import Iterator

from firsthand import regex
from firsthand.secrets import assignments, commands, names, public_rules, urls

_WORD = "[A-Za-z0-9]"
_TOKEN = "[A-Za-z0-9_-]"

# What the secret is called, how it opens, and how it goes on. Findings rest on these few, and the
# public rule set has the many others.
_ISSUED = [
    ("anthropic-key", "sk-ant-", rf"{_TOKEN}{{20,}}"),
    ("openai-key", "sk-", rf"(?:(?:proj|svcacct|admin|or)-{_TOKEN}{{20,}}|{_WORD}{{32,}})"),
    ("github-token", "gh", rf"[pousr]_{_WORD}{{30,}}"),
    ("github-token", "github_pat_", r"[A-Za-z0-9_]{40,}"),
    ("gitlab-token", "gl", rf"(?:pat|rt|dt|ptt)-{_TOKEN}{{20,}}"),
    ("aws-key-id", "AKIA", r"[A-Z0-9]{16}\b"),
    ("aws-key-id", "ASIA", r"[A-Z0-9]{16}\b"),
    ("google-key", "AIza", rf"{_TOKEN}{{35,}}"),
    ("google-token", "ya29.", rf"{_TOKEN}{{30,}}"),
    ("google-secret", "GOCSPX-", rf"{_TOKEN}{{20,}}"),
    ("slack-token", "xox", r"[abeoprs]-[0-9][A-Za-z0-9-]{15,}"),
    ("slack-webhook", "hooks.slack.com/services/", r"[A-Za-z0-9/]{30,}"),
    ("stripe-key", "sk_", rf"(?:live|test)_{_WORD}{{16,}}"),
    ("stripe-key", "rk_", rf"(?:live|test)_{_WORD}{{16,}}"),
    ("npm-token", "npm_", rf"{_WORD}{{36,}}"),
    ("pypi-token", "pypi-AgE", rf"{_TOKEN}{{40,}}"),
    ("huggingface-token", "hf_", rf"{_WORD}{{34,}}"),
    ("sendgrid-key", "SG.", rf"{_TOKEN}{{22}}\.{_TOKEN}{{43}}"),
    ("vault-token", "hvs.", rf"{_TOKEN}{{24,}}"),
    ("age-key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{50,}"),
    ("jwt", "eyJ", rf"{_TOKEN}{{8,}}+\.eyJ{_TOKEN}{{8,}}+\.{_TOKEN}{{8,}}"),
]
# Shapes that little else has. A JWT is mostly a session that the program was just given.
CERTAIN = frozenset({name for name, _, _ in _ISSUED} - {"jwt"} | {"private-key"})
# A letter before the opening makes it part of another word, unless it ends an escape such as \n.
_ISSUED_PATTERN = "|".join(
    rf"{re.escape(opening)}(?:(?<![A-Za-z0-9{'_-' if name == 'jwt' else ''}].{{{len(opening)}}})"
    rf"|(?<=\\[nrt].{{{len(opening)}}})|(?<=%[0-9A-F]{{2}}.{{{len(opening)}}})){rest}()"
    for name, opening, rest in _ISSUED
)

_MARGIN = r"(?:[\s0-9:|→+-]|\\[nrt])"
_PATTERNS = {
    "issued": _ISSUED_PATTERN,
    "key-begins": r"-----BEGIN [A-Z ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:\s|\\[nr]){1,8}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{1,80}){0,4}",
    # A line of base64, perhaps behind a diff's mark or a listing's line number.
    "key-line": rf"{_MARGIN}{{0,40}}?([A-Za-z0-9+/=]{{16,}}"
    rf"|[A-Za-z0-9+/=]{{1,15}}(?={_MARGIN}{{1,40}}?-----END))",
    "url": r"""://(?:[^\s"'`\\<>:]++|:(?!//)){1,64}+""",
    "credential": r"(?:Bearer|bearer|BEARER|Basic|basic|: [Tt]oken) ([A-Za-z0-9._~+/=-]{12,}+)",
    "cookies": r"""ookie\\?["']?[:=,] ?\\?["']?"""
    r"""((?:[\w.-]{1,64}+=[^\s;"'\\]{0,4096}+;? ?){1,64}+)""",
}
OPENINGS = "|".join(re.escape(opening) for _, opening, _ in _ISSUED)
_HINT = regex.lazy(
    rf"{OPENINGS}|{assignments.KEYWORDS}|{commands.PROGRAMS}"
    r"|-----BEGIN|://|earer |EARER |asic |ookie"
)


def find(text: str, certain: bool = False, public: bool = True) -> Iterator[tuple[int, int, str]]:
    """The start, end and name of each secret, in no order. They may overlap. With `certain`, only
    those that a finding may rest on. Without `public`, the public rule set is not loaded."""
    if public and not certain:
        yield from public_rules.find(text)
    if not certain and not _HINT.search(text):
        return
    # Compiled on first use, and then kept by `re`: `run` need not pay for them at its start.
    for found in re.finditer(_PATTERNS["issued"], text):
        if len(set(found[0][-16:])) > 3 and not found[0].endswith("EXAMPLE"):
            yield found.start(), found.end(), _ISSUED[(found.lastindex or 1) - 1][0]
    if "PRIVATE KEY" in text:
        yield from private_keys(text)
    if certain:
        return
    for found in re.finditer(_PATTERNS["url"], text):
        url = found[0][: names.LONGEST].rstrip(".,;)]")
        for start, end, name in urls.secrets(url, names.is_credential_header):
            yield found.start() + start, found.start() + end, name
    for found in re.finditer(_PATTERNS["credential"], text):
        if names.looks_random(found[1]) and names.could_be_secret(found[1]):
            yield *found.span(1), "credential"
    for found in re.finditer(_PATTERNS["cookies"], text):
        for cookie in re.compile(r"([\w.-]++)=([^\s;]++)").finditer(text, *found.span(1)):
            if names.looks_random(cookie[2]) and names.could_be_secret(cookie[2]):
                yield *cookie.span(2), cookie[1]
    yield from commands.passwords(text)
    yield from assignments.find(text)


def private_keys(text: str) -> Iterator[tuple[int, int, str]]:
    line = re.compile(_PATTERNS["key-line"])
    for header in re.finditer(_PATTERNS["key-begins"], text):
        start, end = 0, header.end()
        while found := line.match(text, end):
            start, end = start or found.start(1), found.end()
        if start:
            yield start, end, "private-key"
