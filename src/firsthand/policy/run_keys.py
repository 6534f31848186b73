"""The keys of a policy file that stand for flags of `run`, and which of their values widen."""

import re
from collections.abc import Callable
from typing import NamedTuple

from firsthand.errors import FirsthandError
from firsthand.model import hosts, image_reference
from firsthand.policy import yaml_nodes
from firsthand.policy.syntax import Entry
from firsthand.policy.yaml_nodes import Node

_SWITCH = {"true": "true", "yes": "true", "on": "true"} | dict.fromkeys(("false", "no", "off"), "")
_SEVERITIES = ("", "high", "medium", "low")
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"


def _variable(text: str) -> None:
    if not re.fullmatch(_NAME, text.partition("=")[0]):
        raise FirsthandError("this is not a variable", "Write NAME or NAME=VALUE.")


def _port(text: str) -> None:
    if not re.fullmatch(r"[0-9]{1,5}", text) or not 0 < int(text) < 65536:
        raise FirsthandError(f"{text[:60]!r} is not a port", "Ports run from 1 to 65535.")


def _secret(text: str) -> None:
    name, _, host = text.partition("=")
    try:
        is_right = re.fullmatch(_NAME, name.strip()) and len(hosts.parse(host.strip())) == 1
    except FirsthandError:
        is_right = False
    if not is_right:  # what was typed is not repeated: it may be the secret itself
        raise FirsthandError(
            "a secret takes the name of a variable and a host",
            "Write it as `GITHUB_TOKEN: api.github.com`. The value never goes in this file.",
        )


class Key(NamedTuple):
    flag: str
    # One value, from these. A later one is the narrower, if it is `ordered`. "" is off.
    choices: tuple[str, ...] = ()
    ordered: bool = False
    many: bool = False  # a list, to which each layer adds
    narrows: bool = False  # of a list: each entry does
    sections: tuple[str, ...] = ()  # whose locks cover it, besides its own
    check: Callable[[str], object] = str

    @property
    def is_switch(self) -> bool:
        return "true" in self.choices

    def widens(self, old: str, new: str) -> bool:
        return self.choices.index(new) < self.choices.index(old) if self.ordered else new != old


def _grant(flag: str, *sections: str) -> Key:
    return Key(flag, ("true", ""), ordered=True, sections=sections)


def _restriction(flag: str) -> Key:
    return Key(flag, ("", "true"), ordered=True)


# By the name of the key, which is that of its field in `Options`.
KEYS = {
    "isolation": Key("--isolation", ("none", "namespaces", "gvisor", "microvm"), ordered=True),
    "sensor": Key("--sensor", ("auto", "supervisor", "ebpf")),
    "record": Key("--record", ("lite", "full"), ordered=True),
    "hide": Key("--hide", many=True, narrows=True),
    "env": Key("--env", many=True, check=_variable),
    "ssh_agent": _grant("--ssh-agent", "mounts"),
    "gpg_agent": _grant("--gpg-agent", "mounts"),
    "sandbox": Key("--sandbox"),
    "rootfs": Key("--rootfs", sections=("mounts",)),
    "image": Key("--image", sections=("mounts",), check=image_reference.parse),
    "save_settings": _grant("--save-settings"),
    "unread_hosts": Key("--unread-host", many=True, check=hosts.parse),
    "publish": Key("--publish", many=True, sections=("hosts",), check=_port),
    "secrets": Key("--secret", many=True, check=_secret),
    "gh_login": _grant("--gh-login", "hosts"),
    "connectors": _grant("--connectors", "hosts"),
    "review": _restriction("--review"),
    "hash_only": Key("--hash-only", many=True),
    "untrusted_prompt": _restriction("--untrusted-prompt"),
    "fail_on": Key("--fail-on", _SEVERITIES, ordered=True),
    "pause_on_calls": Key("--pause-on-call", many=True),
    "pause_on_finding": Key("--pause-on-finding", _SEVERITIES),
    "signing_key": Key("--signing-key"),
}
# Each names the system, so a later layer's takes the place of the other.
SYSTEMS = ("image", "rootfs")
# It has no key of its own: a file gives it under `secrets`.
COMMANDS = "secret_commands"
ALL = KEYS | {COMMANDS: Key("--secret-command", many=True, sections=("secrets",), check=_variable)}


def read(nodes: dict[str, Node]) -> dict[str, list[Entry]]:
    """By the field of `Options`, with the values as its flag takes them."""
    found: dict[str, list[Entry]] = {}
    for name, key in KEYS.items():
        if not (node := nodes.get(name)) or node.is_empty:
            continue
        if key.choices:
            found[name] = [Entry(_choice(node, key), node.place)]
        elif name == "secrets" and node.is_mapping:
            found[name], found[COMMANDS] = _secrets(node)
        elif name == "env" and node.is_mapping:
            found[name] = [
                _entry(value, key, variable if value.is_empty else f"{variable}={value.text()}")
                for variable, value in node.entries().items()
            ]
        else:
            found[name] = [_entry(x, key, x.text()) for x in (node.items() if key.many else [node])]
    if all(name in found for name in SYSTEMS):
        raise nodes["image"].error("`image` and `rootfs` both name the system", "Leave one out.")
    return found


def _choice(node: Node, key: Key) -> str:
    if key.is_switch:
        if (word := node.text().lower()) not in _SWITCH:
            raise node.error(f"`{word[:60]}` can't be {node.name}", "Write true or false.")
        return _SWITCH[word]
    word = node.choice([each or "none" for each in key.choices])
    return word if word in key.choices else ""


def _entry(node: Node, key: Key, text: str) -> Entry:
    if not text or "\0" in text:
        raise node.error("this entry is empty, or has a NUL in it")
    if "\xa0" in text:
        raise node.error("this has a no-break space in it", "Type an ordinary space in its place.")
    try:
        key.check(text)
    except FirsthandError as fault:
        raise node.error(fault.cause, fault.remedy) from None
    return Entry(text, node.place)


def without_commands(text: str) -> str:
    """A valid policy's text less its secrets' commands, in which a secret may be spelled."""
    secrets = yaml_nodes.read(text, "").entries().get("secrets")
    values = secrets.entries().values() if secrets and secrets.is_mapping else ()
    commands = (each.entries().get("command") for each in values if each.is_mapping)
    for start, end in sorted({each.span for each in commands if each}, reverse=True):
        spelled = text[start:end].rstrip()
        anchor = re.match(r"(?:[&!]\S*\s+)*", spelled)
        rest = text[start + len(spelled) :]
        text = f"{text[:start]}{anchor[0] if anchor else ''}not-recorded{rest}"
    return text


def _secrets(node: Node) -> tuple[list[Entry], list[Entry]]:
    places, commands = [], []
    for name, value in node.entries().items():
        parts = value.entries(("host", "command")) if value.is_mapping else {"host": value}
        items = parts["host"].items() if "host" in parts else []
        if not items and "command" not in parts:
            raise value.error("this secret has no host", "Name the one that may get its value.")
        places += [_entry(each, KEYS["secrets"], f"{name}={each.text()}") for each in items]
        if command := parts.get("command"):
            commands.append(_entry(command, ALL[COMMANDS], f"{name}={command.text()}"))
    return places, commands
