"""The lines of secret files that are withheld whole wherever no value in them has a mark."""

import json
import re
from collections.abc import Iterator

from firsthand import regex
from firsthand.secrets import Redactor, files, names, urls, value_kinds

_SHORTEST, _LONGEST, _MOST = 8, 1024, 2000
_SETTING = regex.lazy(r"""(?:export |- )?["']?([\w.-]+)["']?\s*[=:]\s*(.*)""")
_NO_PASSWORD = regex.lazy(r"""["']?(?:\$\{\w+\}|true|false|null|[\[{]*)["']?,?""", re.I)
_FRAMING = regex.lazy(r"#.*|\[[\w .-]+\]|[\W_]{0,4}")


class SecretLines:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._files: dict[str, str] = {}  # by line
        self._harmless: set[str] = set()
        self._longest_first: list[tuple[str, str]] = []

    def __bool__(self) -> bool:
        return bool(self._files)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """Each line with its mark, and ahead of any line that is a part of it."""
        if len(self._longest_first) != len(self._files):
            lines = sorted(self._files, key=len, reverse=True)
            self._longest_first = [(x, f"[withheld line of {self._files[x]}]") for x in lines]
        return iter(self._longest_first)

    def learn_file(self, path: str, data: bytes) -> None:
        self._redactor.learn_file(path, data)
        for line in map(str.strip, data.decode("utf-8-sig", "replace").split("\n")):
            name, _, value = line.replace(":", "=").partition("=")
            if name and value.strip(" =\"'{[,") and len(self._files) < _MOST:
                self.add(path, line)

    def learn_part(self, path: str, lines: list[str]) -> bool:
        """Some lines of a version that the run may not have. Whether all can now be hidden."""
        self._redactor.learn_file(path, "\n".join(lines).encode(errors="replace"))
        hidden = [self.add(path, line.strip()) for line in lines]
        return all(hidden)

    def add(self, path: str, line: str) -> bool:
        """False if the line would be left with something in it that may be secret."""
        if line in self._files or line in self._harmless:
            return True
        if len(line) <= _LONGEST and self._is_harmless(line):
            self._harmless.add(line)
            return True
        if not _SHORTEST <= len(line) <= _LONGEST or len(self._files) >= _MOST:
            return len(line) < _SHORTEST or bool(self._redactor.find(line))
        # As it is, inside a JSON string, and inside JSON that is inside one.
        for _ in range(3):
            self._files[line] = path.rpartition("/")[2]
            line = json.dumps(line, ensure_ascii=False)[1:-1]
        return True

    def _is_harmless(self, line: str) -> bool:
        if _FRAMING.fullmatch(line):
            return True
        if not (setting := _SETTING.fullmatch(line)) or not value_kinds.is_words(setting[1]):
            return False
        if names.is_secret_name(setting[1]):  # a stand-in or a default may be the real password
            return bool(_NO_PASSWORD.fullmatch(setting[2]))
        if self._redactor.find(line) or files.secrets(".env", line.encode()):
            return False
        if names.is_plain_name(setting[1]):
            return True
        value = setting[2].strip("\"', ")
        if value.isdigit():  # a longer one may be a PIN
            return len(value) <= 2
        return urls.is_url(value) or not value_kinds.could_be_secret(value)
