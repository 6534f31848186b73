"""Passwords that a command is given by a flag that does not say so, as in `mysql -pSECRET`.

The command may be a line for a shell, or a list in JSON, YAML or code.
"""

import re
from collections.abc import Iterator

from firsthand import regex
from firsthand.secrets import assignments

_GAP = r"""(?:[\s"',]|\\["'n\n]|(?<=\s)- ){1,40}+"""
_VALUE = r"""((?<=")[^"\\\n]{6,256}+(?=\\?")|(?<=')[^'\n]{6,256}+(?=')|[^\s"'\\]{6,256}+)"""
_LOGIN = r"""[\w.@+\\-]{0,64}+[:%]([^\s"'\\]{6,256}+)"""
# Each program, and its flag up to the password.
_FLAGS = {
    ("mysql", "mariadb"): rf"""-p["']?{_VALUE}""",
    ("sshpass", "mongo", "login "): rf"-p(?:{_GAP})?{_VALUE}",
    ("redis-cli", "valkey-cli"): rf"-a{_GAP}{_VALUE}",
    ("sqlcmd", "mosquitto_"): rf"-P{_GAP}{_VALUE}",
    ("ldap",): rf"-w{_GAP}{_VALUE}",
    ("curl", "smbclient"): rf"-[A-Za-z]{{0,6}}[uU](?:{_GAP})?{_LOGIN}",
    ("--user", "--proxy-user", "--auth"): rf"(?:{_GAP}|=[\"']?){_LOGIN}",
}
PROGRAMS = "|".join(program for programs in _FLAGS for program in programs)
_PROGRAM = regex.lazy(PROGRAMS)
_FLAG_OF = {program: flag for programs, flag in _FLAGS.items() for program in programs}
_END = regex.lazy(r"(?<![\\,\[])\n(?!\s*- )|&&|; | \| ")
_LONGEST = 2048  # characters of a command


def passwords(text: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and name of each."""
    searched: dict[str, int] = {}
    for program in _PROGRAM.finditer(text):
        flag, at = _FLAG_OF[program[0]], program.end()
        if program[0].startswith("--"):
            found = list(filter(None, [re.compile(flag).match(text, at)]))
        elif at >= searched.get(flag, 0):
            ending = _END.search(text, at, at + _LONGEST)
            searched[flag] = end = ending.start() if ending else at + _LONGEST
            found = list(re.compile(rf"""[\s"']{flag}""").finditer(text, at - 1, end + 1))
        else:
            continue
        for each in found:
            if not re.match(r"\$[({a-z_]+\W*$|[\d:.]+$", each[1]) and _is_password(each[1]):
                ends_command = each[1].endswith(";") and text[each.end() : each.end() + 1].isspace()
                yield each.start(1), each.end(1) - ends_command, "password"


def _is_password(value: str) -> bool:
    return not value.startswith("-") and assignments.is_given("--password", value)
