"""Finds where functions lie in a program's file. The file is the target's, and may be anything."""

import os
import struct
from collections.abc import Collection

MOST_TABLE_BYTES = 256 << 20
_HEADER = struct.Struct("<6s34xQ12xH")  # the magic; the sections' offset, and their number
_SECTION = struct.Struct("<4xI8xQQQI20x")  # type, address, offset, size, link
_SYMBOL = struct.Struct("<IBxHQ8x")  # name, kind, section, address
_TABLES, _FUNCTION = (11, 2), 2  # SHT_DYNSYM, which is the smaller, and SHT_SYMTAB


def offsets(file: int, names: Collection[str]) -> dict[str, int]:
    """Of those that it has."""

    def read(at: int, size: int) -> bytes:
        return os.pread(file, min(size, MOST_TABLE_BYTES), at)

    try:
        magic, at, count = _HEADER.unpack(read(0, _HEADER.size))
        if magic != b"\x7fELF\2\1":
            return {}
        sections = list(_SECTION.iter_unpack(read(at, count * _SECTION.size)))
        for _, _, at, size, link in (one for kind in _TABLES for one in sections if one[0] == kind):
            strings, found = read(*sections[link][2:4]), {}
            wanted = tuple(name.encode() + b"\0" for name in names)
            for start, kind, home, address in _SYMBOL.iter_unpack(read(at, size)):
                if home and kind & 15 == _FUNCTION and strings.startswith(wanted, start):
                    name = strings[start : strings.index(0, start)].decode()
                    found[name] = address - sections[home][1] + sections[home][2]
            if found:
                return found
    except (struct.error, IndexError, OverflowError, OSError):
        pass
    return {}
