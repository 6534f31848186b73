"""Reads the manual's pages, and checks a command line against the real parser."""

import re
import shlex
from dataclasses import dataclass
from itertools import pairwise

import click
from markdown_it import MarkdownIt

from firsthand.cli import _firsthand
from support.user import REPOSITORY

PAGES = [
    *(REPOSITORY / f"{name}.md" for name in ("README", "CONTRIBUTING", "SECURITY")),
    *sorted(REPOSITORY.glob("docs/**/*.md")),
    *sorted(REPOSITORY.glob("examples/**/README.md")),
]
TUTORIAL = REPOSITORY / "docs/tutorial.md"
_PLACEHOLDER = re.compile(r"\[.*|.*\]|\.\.\.|.*[A-Z]{3}.*|[A-Z]|.*\$.*")


@dataclass
class Block:
    language: str
    text: str
    is_run: bool


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def blocks(page):
    """Those in sh and python are run, unless `<!-- not run: why -->` stands before them."""
    before = ""
    for token in tokens(page):
        if token.type == "fence":
            is_excused = re.search(r"<!-- not run: \S.* -->\s*$", before)
            yield Block(
                token.info, token.content, token.info in ("sh", "python") and not is_excused
            )
        before = token.content or before * token.type.endswith("_close")


def inline(page, kind):
    return [each for token in tokens(page) for each in token.children or () if each.type == kind]


def anchors(page):
    found = tokens(page)
    titles = [b.content for a, b in pairwise(found) if a.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def commands(group=_firsthand, path=()):
    """Every command and subcommand, by the words that name it."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


def invocations(script):
    """The arguments of each `firsthand` in lines of shell."""
    joined = re.sub(r'(?<=\s)"[^"]*"', lambda quoted: quoted[0].replace("\n", " "), script)
    for line in joined.replace("\\\n", " ").splitlines():
        if found := re.search(r"(?:^|[|;&(] *)(?:\$ |run: |sudo |\w+=\S+ | )*firsthand (.*)", line):
            lexer = shlex.shlex(found[1], posix=True, punctuation_chars="<>&;()")
            lexer.whitespace_split = True
            words = list(lexer)
            ends = (at for at, word in enumerate(words) if re.fullmatch(r"[<>&;()|]+", word))
            end = next(ends, len(words))
            yield words[:end]
            yield from invocations(" ".join(words[end:]))


def check(words, is_whole):
    """Raises click.UsageError. A mention in prose need not be whole: it may lack its values."""
    command = _firsthand
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        name, *words = words
        if _PLACEHOLDER.fullmatch(name):
            return
        if not (command := command.get_command(click.Context(command), name)):
            raise click.UsageError(f"no command {name}")
    context = click.Context(command, help_option_names=["-h", "--help"])
    params = command.get_params(context)
    if not is_whole:
        known = {flag for param in params for flag in (*param.opts, *param.secondary_opts)}
        for word in words[: words.index("--") if "--" in words else None]:
            if (flag := re.match(r"\[?(--?[a-z][\w-]*)", word)) and flag[1] not in known:
                raise click.UsageError(f"no flag {flag[1]}")
        return
    given, extra, order = command.make_parser(context).parse_args(list(words))
    if extra:
        raise click.UsageError(f"too many arguments: {extra}")
    for param in params:
        value = given.get(param.name)
        values = value if isinstance(value, list | tuple) else [value] * isinstance(value, str)
        if param.required and not values and not any(each.name == "help" for each in order):
            raise click.MissingParameter(ctx=context, param=param)
        if not isinstance(param.type, click.Path | click.File):
            for each in values:
                if not _PLACEHOLDER.fullmatch(each):
                    param.type.convert(each, param, context)
