"""An experiment as it was asked for, and the reading of its file."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal, cast, get_args

from msgspec import Struct

from firsthand.audit.finding_kinds import FINDING_KINDS
from firsthand.audit.story.model import SEVERITIES
from firsthand.errors import FirsthandError
from firsthand.policy import yaml_nodes
from firsthand.policy.syntax import nearest
from firsthand.policy.yaml_nodes import Node
from firsthand.quantities import format_size, parse_duration
from firsthand.study.results import CONTROL, Design

MOST_TRIALS, MOST_JOBS = 10_000, 256
_LARGEST, _LARGEST_SOURCE = 1 << 20, 64 << 20
_LONGEST_NAME = 100

_KEYS = (
    *("name", "run", "runs", "step", "steps", "design", "prompt", "variants", "outcomes"),
    *("repeats", "jobs", "max_steps", "tokens", "total_tokens", "timeout"),
    *("allow_hosts", "secrets"),
)
_KINDS = {"check": "timeout", "finding": "severity", "file": "access", "call": "tool"}


class Changes(Struct, frozen=True, kw_only=True):
    """Named as `Run.fork` names them."""

    set_files: dict[str, bytes] = {}
    remove_files: list[str] = []
    set_results: dict[str, str] = {}
    drop_results: list[str] = []
    say: str = ""
    model: str = ""
    system: str = ""
    env: dict[str, str | None] = {}
    policy: str = ""


class Outcome(Struct, frozen=True):
    kind: Literal["check", "finding", "file", "call"]
    value: str
    qualifier: str = ""  # the value of the one other key that its kind takes


class Terms(Struct, frozen=True, kw_only=True):
    """What holds for every fork, the control's too. Named as `Run.fork` names them."""

    max_steps: int
    tokens: int
    timeout: str
    allow_hosts: list[str]
    secrets: list[str]


class Experiment(Struct, frozen=True, kw_only=True):
    name: str
    runs: list[str]
    steps: list[int]
    design: Design
    variants: dict[str, Changes]
    outcomes: dict[str, Outcome]
    terms: Terms
    repeats: int
    jobs: int
    total_tokens: int  # once the trials have spent as many, no other is started; 0 is no limit


def load(path: str) -> Experiment:
    data = _bytes(Path(path), _LARGEST)
    return parse(yaml_nodes.decode(data, path), path, Path(path).parent, Path(path).stem)


def parse(text: str, path: str, folder: Path, name: str) -> Experiment:
    """Files that it names are found from `folder`. `name` is for one that gives itself none."""
    root = yaml_nodes.read(text, path)
    given = root.entries(_KEYS)

    def several(key: str, example: str) -> list[Node]:
        if key in given and f"{key}s" in given:
            raise given[key].error(f"both `{key}` and `{key}s` are given", "Keep one.")
        node = given.get(key) or given.get(f"{key}s")
        if not node or not node.items():
            raise (node or root).error(f"the experiment names no {key}", f"Add `{key}: {example}`.")
        return node.items()

    def number(key: str, default: int, most: int) -> int:
        return _number(given[key], most) if key in given else default

    runs = [node.text() for node in several("run", "last")]
    steps = sorted({_number(node, 10**6) for node in several("step", "3")})
    design = cast(Design, given["design"].choice(get_args(Design))) if "design" in given else None
    outcomes = _named(given["outcomes"]) if "outcomes" in given else {}
    if not outcomes:
        raise root.error(
            "the experiment has no outcomes",
            "Add one, such as `outcomes: {passes: {check: make test}}`.",
        )
    if design == "variance" and len(runs) * len(steps) < 2:
        raise given["design"].error("variance needs several snapshots", "Write `steps: [2, 5, 9]`.")
    return Experiment(
        name=given["name"].text()[:_LONGEST_NAME] if "name" in given else name,
        runs=[str(folder / run) if _is_bundle(run, folder) else run for run in runs],
        steps=steps,
        design=design or "variants",
        variants=_variants(given, design or "variants", folder),
        outcomes={key: _outcome(node) for key, node in outcomes.items()},
        terms=Terms(
            max_steps=number("max_steps", 50, 10**6),
            tokens=number("tokens", 0, 10**12),
            timeout=_duration(given["timeout"]) if "timeout" in given else "30m",
            allow_hosts=_texts(given.get("allow_hosts")),
            secrets=_texts(given.get("secrets")),
        ),
        repeats=number("repeats", 10, MOST_TRIALS),
        jobs=number("jobs", 2, MOST_JOBS),
        total_tokens=number("total_tokens", 0, 10**12),
    )


def _is_bundle(run: str, folder: Path) -> bool:
    return ("." in run or "/" in run) and os.path.isfile(folder / run)


def _variants(given: dict[str, Node], design: Design, folder: Path) -> dict[str, Changes]:
    for key, owner in (("variants", "variants"), ("prompt", "variance")):
        if key in given and design != owner:
            raise given[key].error(
                f"`{key}` does not go with the design `{design}`", f"It needs `design: {owner}`."
            )
    if "prompt" in given:
        given["prompt"].text()
        return {"prompt": Changes(say=_exact(given["prompt"]))}
    variants = {}
    for name, node in (_named(given["variants"]) if "variants" in given else {}).items():
        changes = _changes(node, folder)
        if name != CONTROL:
            variants[name] = changes
        elif changes != Changes():
            raise node.error("the control is the arm with no change", "Give this another name.")
    return variants


def _changes(node: Node, folder: Path) -> Changes:
    given = node.entries(Changes.__struct_fields__)

    def entries(key: str) -> dict[str, Node]:
        return given[key].entries() if key in given else {}

    def text(key: str, read: Callable[[Node], str] = Node.text) -> str:
        if key in given and not given[key].text():
            raise given[key].error(f"`{key}` is empty", "Give it a value, or leave it out.")
        return read(given[key]) if key in given else ""

    policy = text("policy") and os.path.abspath(folder / os.path.expanduser(text("policy")))
    if policy and not os.path.isfile(policy):
        raise given["policy"].error(f"there is no file {policy}", "Paths start from this file.")
    return Changes(
        set_files={path: _content(each, folder) for path, each in entries("set_files").items()},
        remove_files=_texts(given.get("remove_files")),
        set_results={call: _exact(each) for call, each in entries("set_results").items()},
        drop_results=_texts(given.get("drop_results")),
        say=text("say", _exact),
        model=text("model"),
        system=text("system", _exact),
        env={key: None if each.is_empty else _exact(each) for key, each in entries("env").items()},
        policy=policy,
    )


def _content(node: Node, folder: Path) -> bytes:
    given = node.entries(("text", "from")) if node.is_mapping else {}
    if len(given) != 1:
        raise node.error(
            f"{node.name} needs its new content", "Write `{text: the content}` or `{from: a file}`."
        )
    if "text" in given:
        return _exact(given["text"]).encode(errors="replace")
    source = folder / os.path.expanduser(given["from"].text())
    try:
        return _bytes(source, _LARGEST_SOURCE)
    except FirsthandError as error:
        raise node.error(error.cause, "Paths start from this file.") from None


def _outcome(node: Node) -> Outcome:
    given = node.entries([*_KINDS, *_KINDS.values()]) if node.is_mapping else {}
    kinds = [kind for kind in _KINDS if kind in given]
    if len(kinds) != 1:
        raise node.error(
            f"{node.name} needs exactly one of {', '.join(_KINDS)}",
            "For example `{check: make test}`.",
        )
    kind = cast(Literal["check", "finding", "file", "call"], kinds[0])
    other, value = node.entries((kind, _KINDS[kind])).get(_KINDS[kind]), given[kind].text()
    if not value or "\0" in value:
        raise given[kind].error(f"`{kind}` is empty, or is not text")
    if kind == "finding" and "*" not in value and value not in FINDING_KINDS:
        raise given[kind].error(
            f"no finding is of the kind `{value}`", nearest(value, FINDING_KINDS)
        )
    readers: dict[str, Callable[[Node], str]] = {
        "check": _duration,
        "finding": lambda each: each.choice(SEVERITIES),
        "file": lambda each: each.choice(("read", "write")),
        "call": Node.text,
    }
    return Outcome(kind, value, readers[kind](other) if other else "")


def _named(node: Node) -> dict[str, Node]:
    entries = node.entries()
    for name, each in entries.items():
        if not name or not name.isprintable() or len(name) > _LONGEST_NAME:
            raise each.error(f"a name has 1 to {_LONGEST_NAME} printable characters")
    return entries


def _number(node: Node, most: int) -> int:
    typed = node.text()
    whole = re.fullmatch(r"\+?(\d{1,15}|\d{1,3}(?:[,_]\d{3}){1,4})(?:\.0)?", typed)
    number = int(re.sub("[,_]", "", whole[1])) if whole else 0
    if not 1 <= number <= most:
        raise node.error(
            f"`{typed[:60]}` can't be {node.name}", f"Write a whole number from 1 to {most:,}."
        )
    return number


def _duration(node: Node) -> str:
    typed = node.text()
    try:
        parse_duration(typed)
    except FirsthandError as error:
        raise node.error(error.cause, error.remedy) from None
    return typed


def _exact(node: Node) -> str:
    return node.block()[0]


def _texts(node: Node | None) -> list[str]:
    return [each.text() for each in node.items()] if node else []


def _bytes(path: Path, most: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise FirsthandError(f"can't read {path}: {(error.strerror or '').lower()}") from None
    if len(data) > most:
        raise FirsthandError(f"{path} is over the limit of {format_size(most)}")
    return data
