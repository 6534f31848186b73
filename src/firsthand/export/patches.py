"""Picks the lines of secret files out of the patches that git prints."""

import re
from collections import defaultdict
from collections.abc import Mapping

from firsthand import regex
from firsthand.secrets import is_secret_file

_COLOUR = regex.lazy(r"\x1b\[[\d;]*m")
_HEADER = regex.lazy(r"([|\\/ ]*)diff --(?:git|cc|combined) (.{1,4096})")
_HUNK = regex.lazy(r"(@@+) [-+\d, ]+ @@+ ?(.*)")
_LONGEST_LINE = 8192


class Patch:
    """One stream of output, as it is written."""

    def __init__(self, links: Mapping[str, str]) -> None:
        self._links = links
        self.shown = ""  # the latest secret file that it had
        self._path = ""  # of the secret file whose part this is
        self._margin = 0  # of `--graph`
        self._columns = 0  # of signs before each line; none until the first hunk
        self._rest = ""

    def feed(self, data: str) -> dict[str, list[str]]:
        """By secret file, its lines that this write ends."""
        found: dict[str, list[str]] = defaultdict(list)
        *lines, rest = (self._rest + data).split("\n")
        self._rest = rest[:_LONGEST_LINE]
        for line in (each for each in lines if self._path or "diff --" in each):
            line = _COLOUR.sub("", line).rstrip("\r")
            if header := _HEADER.fullmatch(line):
                named = re.findall(r'[^\s"]+', header[2])[::-1]
                self._path = next(filter(None, map(self._secret_file, named)), "")
                self._margin, self._columns = len(header[1]), 0
                self.shown = self._path or self.shown
            elif self._path and (content := self._content(line[self._margin :])):
                found[self._path].append(content)
        return found

    def unfinished(self) -> str:
        """As much of a secret file's line as has been written."""
        is_inside = self._path and self._columns and not self._rest.startswith(("diff", "@@"))
        return _COLOUR.sub("", self._rest)[self._margin + self._columns :] if is_inside else ""

    def _secret_file(self, named: str) -> str:
        path = re.sub(r"^[abciow]/", "", named)
        linked = (link for file, link in self._links.items() if file.endswith(f"/{path}"))
        return path if is_secret_file(path) else next(linked, "")

    def _content(self, line: str) -> str:
        if hunk := _HUNK.fullmatch(line):
            self._columns = len(hunk[1]) - 1
            return hunk[2]  # git repeats an earlier line here
        if not self._columns or line.startswith("\\"):
            return ""
        if line[:1] not in "+- ":
            self._path = ""
            return ""
        return line[self._columns :].lstrip("\ufeff")
