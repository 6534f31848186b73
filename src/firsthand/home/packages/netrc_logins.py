"""Carries the logins in ~/.netrc that are for the user's registries, and no others."""

import os
import re
from collections.abc import Sequence

from firsthand import syscalls
from firsthand.home.packages import logins, sources
from firsthand.home.packages.settings import Keep
from firsthand.home.packages.sources import Home
from firsthand.model.registries import Registry


def carry(home: Home, registries: Sequence[Registry], keep: Keep) -> str:
    path = home.expand("$NETRC") or home.expand("~/.netrc")
    if not os.path.isfile(path) or not home.is_own(path):
        return ""
    if not (own := [each for each in registries if not each.is_public]):
        return ""
    import netrc

    try:  # the library reads only files, and takes neither a BOM nor a comment in every place
        with open(syscalls.memfd_create("netrc"), "wb", buffering=0) as copy:
            copy.write(os.fsencode(re.sub(r"(?m)^[ \t]*#.*", "", sources.text_of(path))))
            entries = netrc.netrc(f"/proc/self/fd/{copy.fileno()}")
    except (netrc.NetrcParseError, UnicodeError):  # whose words may quote a password
        raise sources.refusal(path, "it is not a valid netrc file") from None
    lines = []
    for host in dict.fromkeys(each.host for each in own):
        if entry := entries.authenticators(host):
            places = [each for each in own if each.host == host]
            user, password = entry[0], entry[2]
            if user and (not password or logins.is_random(user)):
                user = keep(f"netrc login for {host}", user, places)
            password = password and keep(f"netrc login for {host}", password, places)
            words = {"machine": host, "login": user, "password": password}
            lines.append(" ".join(f"{word} {value}" for word, value in words.items() if value))
    return "".join(f"{line}\n" for line in lines)
