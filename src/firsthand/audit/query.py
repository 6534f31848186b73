"""Picks events out of a run, each with its step and owner."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import translate

import msgspec

from firsthand.audit.story.model import Owner, Story
from firsthand.errors import FirsthandError
from firsthand.model import path_patterns
from firsthand.model.events import KINDS, Event


class Query(msgspec.Struct, frozen=True, kw_only=True):
    """An event must pass every field that is set, by any one of that field's values."""

    kinds: tuple[str, ...] = ()
    step: int | None = None
    call: str | None = None
    process: int | None = None
    paths: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    owner: str | None = None
    denied: bool = False

    def __post_init__(self) -> None:
        for kind in self.kinds:
            if kind not in KINDS:
                raise FirsthandError(
                    f"there is no kind of event called {kind!r}",
                    f"The kinds are {', '.join(sorted(KINDS))}.",
                )


class Selector:
    def __init__(self, query: Query, story: Story) -> None:
        self._query, self._story = query, story
        self._paths = path_pattern(query.paths, story) if query.paths else None
        self._hosts = host_pattern(query.hosts) if query.hosts else None

    def select(self, events: Iterable[Event]) -> Iterator[tuple[Event, int, Owner | None]]:
        query, story = self._query, self._story
        for event in events:
            if event.seq >= story.events:
                return  # a live run has gone on since its story was told
            if not self._passes(event):
                continue
            owner, step = story.owner(event), story.step_of(event)
            if (
                query.step in (None, step)
                and query.call in (None, owner and owner.call)
                and query.owner in (None, owner and owner.kind)
            ):
                yield event, step, owner

    def _passes(self, event: Event) -> bool:
        query = self._query
        if (query.kinds and event.kind not in query.kinds) or (query.denied and not event.denied):
            return False
        if query.process not in (None, event.process):
            return False
        if self._paths and not any(map(self._paths.fullmatch, paths_of(event))):
            return False
        return not self._hosts or any(map(self._hosts.fullmatch, hosts_of(event)))


def paths_of(event: Event) -> list[str]:
    found = (getattr(event, name, "") for name in ("path", "to", "exe", "script"))
    # That a file holds a secret is no act upon it.
    return [path for path in found if path and event.kind != "secret"]


def hosts_of(event: Event) -> list[str]:
    names = [name for field in ("host", "address") if (name := getattr(event, field, ""))]
    port = getattr(event, "port", 0)
    with_port = [f"[{name}]:{port}" if ":" in name else f"{name}:{port}" for name in names if port]
    return names + with_port


def path_pattern(patterns: Iterable[str], story: Story) -> re.Pattern[str]:
    return path_patterns.matcher(patterns, story.start.workspace, story.start.home)


def host_pattern(globs: Iterable[str]) -> re.Pattern[str]:
    names = [re.sub(r"^\w+://|/.*", "", glob).rstrip(".") for glob in globs]
    patterns = [pattern for name in names for pattern in (translate(name), re.escape(name))]
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns), re.IGNORECASE)
