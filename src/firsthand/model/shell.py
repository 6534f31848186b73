"""Shell text as the simple commands in it, by bash's grammar. Nothing is expanded or run."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import msgspec

from firsthand import regex, text

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh", "ash"})
# Text handed to `eval` or `sh -c` is parsed in turn, this many levels deep.
MAX_NESTING = 4
MAX_LENGTH = 1 << 20

_EXPANSIONS = frozenset(
    {
        "simple_expansion",
        "expansion",
        "command_substitution",
        "process_substitution",
        "arithmetic_expansion",
    }
)
_BUILTIN_STATEMENTS = frozenset({"declaration_command", "unset_command"})
_ESCAPE = regex.lazy(r"\\(.)", re.DOTALL)
_QUOTED_ESCAPE = regex.lazy(r'\\([$`"\\\n])')
_ANSI_ESCAPE = regex.lazy(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", re.DOTALL)
_ANSI = dict(zip("abefnrtv", "\a\b\x1b\f\n\r\t\v", strict=True))
_COMMAND_FLAG = regex.lazy(r"-[a-zA-Z]*c[a-zA-Z]*")


class Command(msgspec.Struct, frozen=True):
    """Quotes are removed from its words. Expansions stay as they were typed: `$HOME/x`."""

    argv: tuple[str, ...]
    reads: tuple[str, ...] = ()  # files redirected in
    writes: tuple[str, ...] = ()  # files redirected out
    stdin: str = ""  # a here-document or here-string
    dynamic: bool = False  # a word holds an expansion, so its value is not known

    @property
    def program(self) -> str:
        return self.argv[0].rpartition("/")[2] if self.argv else ""


class Script(msgspec.Struct, frozen=True):
    commands: tuple[Command, ...]  # in the order of the text, nested ones included
    whole: bool = True  # all of the text was understood


@lru_cache(maxsize=512)
def parse(source: str) -> Script:
    return _parse(source, MAX_NESTING)


def handed(argv: Sequence[str]) -> str | None:
    """The text that a shell's arguments tell it to run, as in `bash -lc TEXT`."""
    if not argv or argv[0].rpartition("/")[2].lstrip("-") not in SHELLS:
        return None
    asked = False
    words = iter(argv[1:])
    for word in words:
        if word in ("-o", "+o", "-O", "+O", "--rcfile", "--init-file"):
            next(words, None)
        elif word.startswith(("-", "+")):
            asked = asked or bool(_COMMAND_FLAG.fullmatch(word))
        else:
            return word if asked else None
    return None


def script_in(argv: Sequence[str]) -> str | None:
    """What a shell is told to run, also where a launcher such as bubblewrap comes before it."""
    for index, word in enumerate(argv):
        if word.rpartition("/")[2] in SHELLS and (text := handed(argv[index:])):
            return text
    return None


@cache
def _parser() -> Parser:
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


def _parse(source: str, nesting: int) -> Script:
    tree = _parser().parse(text.to_bytes(source[:MAX_LENGTH]))
    whole = not tree.root_node.has_error and len(source) <= MAX_LENGTH
    commands: list[Command] = []
    pending: list[tuple[Node, list[Node]]] = [(tree.root_node, [])]
    while pending:
        node, redirects = pending.pop()
        children = node.named_children
        if node.type == "redirected_statement":
            body = node.child_by_field_name("body")
            own = [child for child in children if child != body]
            pending += [(child, []) for child in reversed(own)]
            if body is None:
                commands.append(_command([], redirects + own))
            else:
                pending.append((body, redirects + own))
        elif node.type == "command" or node.type in _BUILTIN_STATEMENTS:
            own = [child for child in children if child.type.endswith("_redirect")]
            if node.type == "command":
                words = node.children_by_field_name("name")
                words += node.children_by_field_name("argument")
            else:
                words = node.children
            command = _command(words, redirects + own)
            commands.append(command)
            inner = " ".join(command.argv[1:]) if command.program == "eval" else None
            if inner := inner or handed(command.argv):
                script = _parse(inner, nesting - 1) if nesting else Script((), False)
                commands += script.commands
                whole = whole and script.whole
            pending += [(child, []) for child in reversed(children)]
        else:
            # The grammar hangs the redirect of `a && b > f` on the whole list; it is b's.
            last_only = node.type in ("list", "pipeline")
            for index in reversed(range(len(children))):
                applies = not last_only or index == len(children) - 1
                pending.append((children[index], redirects if applies else []))
    return Script(tuple(commands), whole)


def _command(words: list[Node], redirects: list[Node]) -> Command:
    reads: list[str] = []
    writes: list[str] = []
    stdin = ""
    words, targets = list(words), []
    pending = list(redirects)
    while pending:
        redirect = pending.pop(0)
        if redirect.type == "heredoc_redirect":
            pending += [part for part in redirect.children if part.type == "file_redirect"]
            stdin = "".join(_text(p) for p in redirect.children if p.type == "heredoc_body")
        elif redirect.type == "herestring_redirect":
            stdin = "".join(map(_word, redirect.named_children[-1:]))
        elif places := redirect.children_by_field_name("destination"):
            # Words after the target, as in `echo > f a b`, are the command's.
            words += places[1:]
            operator = next((part.type for part in redirect.children if not part.is_named), "")
            place = _word(places[0])
            if not (operator.endswith("&") and (place.isdigit() or place == "-")):
                targets.append(places[0])
                (writes if ">" in operator else reads).append(place)
    dynamic = any(map(_expands, words + targets))
    return Command(tuple(map(_word, words)), tuple(reads), tuple(writes), stdin, dynamic)


def _expands(node: Node) -> bool:
    return node.type in _EXPANSIONS or any(map(_expands, node.named_children))


def _word(node: Node) -> str:
    typed = _text(node)
    match node.type:
        case "command_name" | "concatenation" | "variable_assignment":
            return "".join(map(_word, node.children))
        case "raw_string":
            return typed[1:-1]
        case "string":
            return _QUOTED_ESCAPE.sub(_unescape, typed[1:-1])
        case "ansi_c_string":
            return _ANSI_ESCAPE.sub(_ansi, typed[2:-1])
        case "word":
            return _ESCAPE.sub(_unescape, typed)
    return typed


def _unescape(found: re.Match[str]) -> str:
    return "" if found[1] == "\n" else found[1]


def _ansi(found: re.Match[str]) -> str:
    code = found[1]
    if code[0] == "x" and len(code) > 1:
        return chr(int(code[1:], 16))
    if code[0] in "01234567":
        return chr(int(code, 8))
    return _ANSI.get(code, code if code in "\\'\"" else found[0])


def _text(node: Node) -> str:
    return text.from_bytes(node.text or b"")
