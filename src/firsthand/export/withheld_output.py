"""What stands in place of output that can't be masked, and of quotations from it."""

import re
from collections.abc import Callable, Iterator

from firsthand import regex
from firsthand.secrets import Redactor

QUOTED = "[withheld: may be a secret in another form]"

_MOST_TOKENS, _MOST_SECRET_TEXT = 500_000, 64 << 10
_MARK = r"\[(?:redacted|withheld)\b[^\]\n]{0,400}\]"
_TOKEN = regex.lazy(rf"{_MARK}|\\[nrt]|([A-Za-z0-9]+)")
_WORD = regex.lazy(
    r"(?:[A-Za-z][a-z]{2,}+(?:[A-Z][a-z]{2,}+)*+|[A-Z]{3,}+)(?:\d{1,3}(?:sum|url))?\d{0,3}"
    r"|\d{1,3}m?s"
)
_LONGEST_GAP = 8  # characters between two tokens of one quotation
_TALLY = (
    r"(?:\d{1,6} (?:passed|failed|skipped|deselected|xfailed|xpassed|errors?|warnings?|total"
    r"|todo|passing|failing|pending|ignored|measured|filtered out|examples?|failures?)[,;| ]*+)++"
)
_TIME = r"(?:finished )?(?:in )?\(?\d{1,6}(?:\.\d{1,3})? ?m?s\)?(?: \([\d:]{7}\))?"
# Lines with no room for a secret: marks, a test runner's totals, and an agent's framing.
_HARMLESS = regex.lazy(
    "|".join(
        (
            rf"""(?:(?:export )?[\w.-]{{1,64}}(?:=|: )["']?)?(?:{_MARK} ?)*{_MARK}["']?""",
            rf"=* ?(?:(?:Tests|Test Suites|Test Files):? +|test result: (?:ok|FAILED)\. )?"
            rf"{_TALLY}(?:{_TIME}|\(\d{{1,6}}\))? ?=*",
            rf"Ran \d{{1,6}} tests? {_TIME}|OK|PASS|FAIL",
            r"(?:OK|FAILED) \((?:(?:failures|errors|skipped)=\d{1,6}(?:, )?)+\)",
            r"[#\u2139] (?:tests|pass|fail|skipped) \d{1,6}",
            r"(?:Exit code:?|Process exited with code) \d{1,3}|Output:|",
        )
    )
)


def mark(source: str) -> str:
    name = re.sub(r"[\[\]\n]", "?", source[-200:])
    return f"[withheld: may hold a secret from {name} in a form that can't be masked]"


def harmless_lines(text: str, in_place: str) -> str:
    """The text itself if all its lines are harmless; otherwise those, after `in_place`."""
    lines = text.split("\n")
    kept = [line for line in lines if len(line) < 1000 and _HARMLESS.fullmatch(line.strip())]
    if len(kept) == len(lines):
        return text
    return "".join(f"{line}\n" for line in (in_place, *kept) if line.strip())


class WithheldOutput:
    """A model may quote what it was shown. Ordinary words tell nothing, so a quotation is known by
    its other tokens: hex, base64, single letters, and pieces of a secret, reversed or not."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._odd: dict[str, int] = {}  # with the seq of the withheld text that first had it
        self._typed: set[str] = set()  # in a command, before any withheld text had it
        self._secret_text = (0, "")

    def typed(self, text: str) -> None:
        if len(self._typed) < _MOST_TOKENS:
            self._typed.update(token for token in _TOKEN.findall(text) if token not in self._odd)

    def was_typed(self, token: str) -> bool:
        return token in self._typed

    def withheld(self, seq: int, text: str) -> None:
        self._refresh()
        for token in set(_TOKEN.findall(text)) if len(self._odd) < _MOST_TOKENS else ():
            if token and token not in self._odd and self._is_odd(token):
                self._odd[token] = seq

    def hide(self, seq: int, text: str) -> str:
        """`text` without its quotations of what was withheld before event `seq`."""
        odd = self._odd
        return _replaced(text, lambda token: odd.get(token, seq) < seq, 8, 24) if odd else text

    def hide_odd(self, text: str) -> str:
        """For the arguments and requests of a program that may pass a secret on."""
        self._refresh()
        return _replaced(text, self._is_odd, 4, 6)

    def _refresh(self) -> None:
        if len(known := self._redactor.known) != self._secret_text[0]:
            # In a bundle a value is its own mark, and a plain word is known with its name.
            bare = (re.sub(rf"{_MARK}|^[\w.-]+=(?=[^=])", "", each.value[:256]) for each in known)
            values = "\n".join(bare)[:_MOST_SECRET_TEXT]
            self._secret_text = len(known), f"{values}\n{values[::-1]}"

    def _is_odd(self, token: str) -> bool:
        if len(token) < 3:
            return True
        if token in self._typed:
            return False
        return not _WORD.fullmatch(token) or (len(token) > 4 and token in self._secret_text[1])


def _replaced(text: str, is_odd: Callable[[str], bool], least: int, least_loose: int) -> str:
    """Numbers and one or two letters are everywhere, so it takes more of them to count."""
    pieces, at = [], 0
    for run in _runs(text, is_odd):
        is_loose = all(token[1].isdigit() or len(token[1]) < 3 for token in run)
        if sum(len(token[1]) for token in run) >= (least_loose if is_loose else least):
            pieces += [text[at : run[0].start()], QUOTED]
            at = run[-1].end()
    return "".join([*pieces, text[at:]]) if pieces else text


def _runs(text: str, is_odd: Callable[[str], bool]) -> Iterator[list[re.Match[str]]]:
    run: list[re.Match[str]] = []
    for token in _TOKEN.finditer(text):
        if token[0].startswith("\\"):
            continue
        belongs = bool(token[1]) and is_odd(token[1])
        if run and (not belongs or token.start() - run[-1].end() > _LONGEST_GAP):
            yield run
            run = []
        if belongs:
            run.append(token)
    if run:
        yield run
