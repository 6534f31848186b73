"""Finds where a large folder differs from its index, so that a scan need look nowhere else.

The program `native/rescan` does the walking: on several cores, and while Python does other things.
"""

import os
import select
import struct
import subprocess
from collections.abc import Callable

from firsthand import syscalls, text
from firsthand.errors import FirsthandError
from firsthand.sensors import programs
from firsthand.snapshots import index, trees
from firsthand.snapshots.folders import Hidden
from firsthand.snapshots.index import Marks, Node

FEWEST = 400  # entries. Fewer are scanned in the time that the program takes to start
_LARGEST_HASHED = 64 << 20
_REPORT = struct.Struct("=IiqqQq64s")
_DIFFERS, _UNOPENED = -1, -2


def rescan(
    top: int, node: Node, hidden: Hidden, tick: Callable[[], None], in_background: bool = False
) -> Marks | None:
    """Where to look. None if everywhere: the folder is small, or the program can't be run.

    `in_background` it takes one core, and reads no file.
    """
    known = list(index.folders(node))
    if sum(index.count(each) for _, each in known) < FEWEST:
        return None
    words = [top, 1, 0] if in_background else [top, len(os.sched_getaffinity(0)), _LARGEST_HASHED]
    words += [word for inode in hidden for device in hidden[inode] for word in (device, inode)]
    if (reports := _run(words, known, tick)) is None:
        return None
    found = Marks()
    for path, each in known:
        if each.unread:
            found.at(path).whole = True
        elif each.lacks:
            found.at(path).listed = True
    hashed: dict[int, list[tuple[int, int, int, int, int, int, bytes]]] = {}
    for report in _REPORT.iter_unpack(reports):
        if report[1] == _DIFFERS:
            found.at(known[report[0]][0]).listed = True
        elif report[1] == _UNOPENED:
            found.at(known[report[0]][0]).whole = True
        else:
            hashed.setdefault(report[0], []).append(report)
    for number, files in hashed.items():
        path, each = known[number]
        marks = found.at(path)
        rows, contents = index.unpack_rows(each.rows), index.unpack_contents(each.contents)
        for _, at, mtime, ctime, inode, read_ns, sha256 in files:
            name, mode, size, *_ = rows[at]
            if contents[at][1:] == (sha256.decode(), "") and mtime >= -trees.MAX_TIME_NS:
                marks.alike[name] = (name, mode, size, mtime, index.settled(ctime, read_ns), inode)
            else:
                marks.children.setdefault(name, Marks())
    return found


def _run(words: list[int], known: list[tuple[str, Node]], tick: Callable[[], None]) -> bytes | None:
    try:
        argv = [str(programs.find("rescan")), *map(str, words)]
        with open(syscalls.memfd_create("index"), "wb", 1 << 18) as file:
            file.write(index.pack(len(known)))
            for path, each in known:
                file.write(index.pack(text.to_bytes(path)) + index.pack(each.rows))
            file.flush()
            process = subprocess.Popen(
                argv, stdin=file, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env={},
                pass_fds=words[:1],
            )  # fmt: skip
    except (OSError, FirsthandError):
        return None
    with process:
        assert process.stdout
        pieces, output = list[bytes](), select.poll()
        output.register(process.stdout, select.POLLIN)
        try:
            while pieces[-1:] != [b""]:
                tick()
                if output.poll(100):
                    pieces.append(os.read(process.stdout.fileno(), 1 << 16))
        except BaseException:
            process.kill()
            raise
    return None if process.returncode else b"".join(pieces)
