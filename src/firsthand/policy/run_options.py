"""Joins what the layers and the flags say of the options in `run_keys`."""

import os
import posixpath
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from firsthand.model.events.policy import Layer
from firsthand.model.options import Options
from firsthand.policy.run_keys import ALL, COMMANDS, SYSTEMS
from firsthand.policy.syntax import Entry, Place

# Whether a layer may make a change that widens: given the key, its sections, the entry and trust.
MayWiden = Callable[[str, tuple[str, ...], Entry, bool], bool]

FLAGS = Layer("flags", "", "", True)
_DEFAULTS = Options(command=(), workspace="")
_OWN_LAYERS = ("organisation", "user", FLAGS.layer)


@dataclass
class RunOptions:
    workspace: str
    home: str
    words: dict[str, str] = field(default_factory=dict)
    lists: dict[str, list[str]] = field(default_factory=dict)
    refused: list[str] = field(default_factory=list)  # what only the user's own files may say
    for_every_project: set[str] = field(default_factory=set)  # of the patterns to hide
    env_of_others: set[str] = field(default_factory=set)  # from a workspace's file or --policy

    def add(self, name: str, entry: Entry, layer: Layer, may_widen: MayWiden) -> bool:
        """Whether it took effect."""
        key, value = ALL[name], entry.value
        shown = Entry(_shown(name, value), entry.place)
        is_unisolated = (name, value) == ("isolation", "none")
        if (is_unisolated or name in (COMMANDS, "signing_key")) and layer.layer not in _OWN_LAYERS:
            what = f"the command for {shown.value}" if name == COMMANDS else f"{name}: {value}"
            self.refused.append(f"{entry.place}: ignored {what}")
            return False
        if layer is not FLAGS and name in ("rootfs", "signing_key"):
            folder = self.workspace if name == "rootfs" else os.path.dirname(layer.path)
            typed = self.home + value[1:] if value.startswith("~/") else value
            value = os.path.normpath(os.path.join(folder, typed))
        if key.many:
            is_wider = not key.narrows and value not in self.lists.get(name, ())
            if name == "hide" and not layer.trusted:
                # Outside the workspace, what it hid could be a hook or a setting that guards.
                value, is_wider = _in_workspace(value) or value, not _in_workspace(value)
        else:
            is_wider = key.widens(self.words.get(name, _word(getattr(_DEFAULTS, name))), value)
        sections = ("hosts", "mounts") if is_unisolated else key.sections
        if is_wider and not may_widen(name, sections, shown, layer.trusted):
            return False
        if name == "hide" and layer.layer in ("organisation", "user"):
            self.for_every_project.add(value)
        if name == "env" and layer.layer not in _OWN_LAYERS:
            self.env_of_others.add(value)
        for other in SYSTEMS if name in SYSTEMS and value else ():
            self.words.pop(other, None)
        if key.many:
            self.lists[name] = list(dict.fromkeys([*self.lists.get(name, ()), value]))
        else:
            self.words[name] = value
        return True

    def add_flags(self, flags: Options, may_widen: MayWiden) -> None:
        for name, key in ALL.items():
            given = getattr(flags, name)
            if key.many:
                values = list(map(str, given))
            else:
                is_said = given != getattr(_DEFAULTS, name) or name in flags.explicit
                values = [_word(given)] * is_said
            for value in values:
                self.add(name, Entry(value, Place()), FLAGS, may_widen)

    def fields(self) -> dict[str, Any]:
        """For `Options`."""
        words = {name: bool(x) if ALL[name].is_switch else x for name, x in self.words.items()}
        ports = [int(port) for port in self.lists.get("publish", ())]
        return words | self.lists | {"publish": list(dict.fromkeys(ports))}

    def described(self) -> dict[str, list[str]]:
        values = {name: [word] for name, word in self.words.items()} | self.lists
        return {name: [_shown(name, each) for each in values[name]] for name in values}


def _word(value: object) -> str:
    return "true" * value if isinstance(value, bool) else str(value)


def _shown(name: str, value: str) -> str:
    if name == COMMANDS:
        return value.partition("=")[0]
    return value or ("false" if ALL[name].is_switch else "none")


def _in_workspace(pattern: str) -> str:
    """The pattern, for the workspace's files alone. Empty if it is about others."""
    if pattern.startswith(("/", "~")) or ".." in pattern.split("/"):
        return ""
    is_name = "/" not in pattern.rstrip("/") and posixpath.normpath(pattern) != "."
    return "./" + "**/" * is_name + pattern.removeprefix("./")
