"""Finds what a first snapshot lacks and the run could destroy, so that the run does not start."""

import os
import stat

from firsthand import text
from firsthand.errors import FirsthandError
from firsthand.snapshots import index, trees
from firsthand.snapshots.index import Node

_MOST_NAMED = 10


def refuse(node: Node, source: str, path: str, hash_only: frozenset[str]) -> None:
    """`node` is the index of the host's folder `source`, which the command sees at `path`."""
    found = []
    for lacked, _, why in index.lacking(node, None, path):
        rest = trees.below(lacked, path) or ""
        chosen = hash_only.intersection(rest.split("/")) or any(
            trees.below(lacked, named) is not None for named in hash_only
        )
        if chosen:
            continue
        if why == "deep":
            top = trees.join(path, rest.partition("/")[0])
            found.append(f"{top}: it holds folders more than {trees.MAX_DEPTH} deep")
        elif _can_destroy(os.path.join(source, text.to_os(rest))):
            found.append(f"{lacked}: you can't read it")
    if found:
        named = [text.printable(line) for line in sorted(set(found))]
        if more := named[_MOST_NAMED:]:
            named[_MOST_NAMED:] = [f"and {len(more):,} more"]
        raise FirsthandError(
            "some files can't be saved, and the run could destroy them",
            "\n".join(named) + "\nMove them or make them readable, or accept the risk with "
            "--hash-only PATH. Nothing was run.",
        )


def _can_destroy(path: str) -> bool:
    """A folder of someone else's that can't be entered can't be emptied either."""
    try:
        status, above = os.lstat(path), os.lstat(os.path.dirname(path))
    except OSError:
        return False
    me = os.geteuid()
    if stat.S_ISDIR(status.st_mode):
        return status.st_uid == me or os.access(path, os.W_OK | os.X_OK)
    removable = os.access(os.path.dirname(path), os.W_OK) and not above.st_mode & stat.S_ISVTX
    return me in (status.st_uid, above.st_uid) or removable or os.access(path, os.W_OK)
