"""Merges a repository's settings by key, since git adds every new section at the end."""

import os

from firsthand.inplace import lines
from firsthand.inplace.git.workbench import GitError, Workbench
from firsthand.inplace.plan import Plan

_COPY = "../settings"  # from where git runs. It is only ever named with --file, as data


def merge(bench: Workbench, plan: Plan, base: bytes, mine: bytes, goal: bytes) -> bytes | None:
    if (merged := lines.merge(base, mine, goal)) is not None:
        return merged
    try:
        old, new, own = (_values(bench, plan, data) for data in (base, goal, mine))
        for key in sorted(old.keys() | new.keys()):
            if new.get(key) in (old.get(key), own.get(key)):
                continue
            if own.get(key) != old.get(key):
                return None
            if key in own:
                bench.git("config", "--file", _COPY, "--unset-all", "--", key)
            for value in new.get(key, ()):
                bench.git("config", "--file", _COPY, "--add", "--", key, value)
    except GitError:
        return None
    return bench.read("settings")


def _values(bench: Workbench, plan: Plan, data: bytes) -> dict[str, list[str]]:
    bench.lend("settings", plan.file(data))
    found: dict[str, list[str]] = {}
    listed = bench.git("config", "--file", _COPY, "--no-includes", "--list", "-z")
    for row in os.fsdecode(listed).split("\0")[:-1]:
        key, has_value, value = row.partition("\n")
        found.setdefault(key, []).append(value if has_value else "true")
    return found
