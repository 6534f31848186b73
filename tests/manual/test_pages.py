"""What the manual says to type works, and where it points there is something."""

import ast
import inspect
import os
import re
import subprocess
import sys

import click
import pytest

from firsthand import demo
from manual import pages
from support.user import FIRSTHAND, REPOSITORY


def name(page):
    return str(page.relative_to(REPOSITORY))


def faults(script, is_whole):
    for words in pages.invocations(script):
        try:
            pages.check(words, is_whole)
        except click.UsageError as error:
            yield f"firsthand {' '.join(words)}: {error.format_message()}"


@pytest.mark.parametrize(
    "line",
    [
        "firsthand shew last",
        "firsthand policy chek",
        "true && firsthand show last --steps 3",
        "firsthand key | firsthand export last --format pdf -o x",
        "firsthand fork last",
        "firsthand steps last and more",
    ],
)
def test_a_wrong_command_would_be_noticed(line):
    assert len(list(faults(line, True))) == 1


@pytest.mark.parametrize("page", pages.PAGES, ids=name)
def test_every_command_parses(page):
    found = [f for code in pages.inline(page, "code_inline") for f in faults(code.content, False)]
    known = {path[0] for path, _ in pages.commands()}
    for block in pages.blocks(page):
        if block.language == "python":
            ast.parse(block.text)
        elif block.language:
            found += faults(block.text, block.language == "sh")
        else:  # output, in which a sentence may begin with the product's name
            for line in re.findall(r"^firsthand \w+.*", block.text, re.MULTILINE):
                found += faults(line.split("  ")[0], False) if line.split()[1] in known else []
    assert found == []


@pytest.mark.parametrize("page", pages.PAGES, ids=name)
def test_every_link_leads_somewhere(page):
    links = [each.attrs["href"] for each in pages.inline(page, "link_open")]
    links += [each.attrs["src"] for each in pages.inline(page, "image")]
    broken = []
    for link in (each for each in links if "://" not in each):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in pages.anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    links = {each.attrs["href"] for each in pages.inline(pages.PAGES[0], "link_open")}
    assert {name(page) for page in REPOSITORY.glob("docs/**/*.md")} - links == set()


def test_every_command_has_an_example_in_its_help_and_a_row_in_the_reference():
    reference = (REPOSITORY / "docs/reference/commands.md").read_text()
    found = []
    for path, command in pages.commands():
        said = inspect.cleandoc(command.help).replace('sudo "$(command -v firsthand)"', "firsthand")
        examples = "\n".join(re.findall(r"(?m)^ +firsthand .*", said))
        if not any(tuple(words[: len(path)]) == path for words in pages.invocations(examples)):
            found.append(f"{' '.join(path)}: no example")
        if not command.hidden and f"`{' '.join(path)}" not in reference:
            found.append(f"{' '.join(path)}: no row in docs/reference/commands.md")
        found += faults(examples, True)
    assert found == []


RUNNABLE = [
    page
    for page in pages.PAGES
    if page != pages.TUTORIAL  # test_tutorial.py runs that one, with a real agent
    and any(each.is_run for each in pages.blocks(page))
]


@pytest.mark.parametrize("page", RUNNABLE, ids=name)
def test_the_examples_run_in_order(user, page):
    """In the demo's project, recorded as `demo`. Its toy agent stands in for claude."""
    stand_in = f'#!/bin/sh\nexec demo-agent "{demo.TASK}"\n'
    user.write(demo.files() | {"bin/claude": stand_in})
    user.env["PATH"] = f"{user.workspace}/bin:{user.env['PATH']}:{os.path.dirname(FIRSTHAND)}"
    with demo.scripted_model() as access:
        user.env |= access
        user.firsthand("run", "--name", "demo", "--", *demo.COMMAND)
        for block in (each for each in pages.blocks(page) if each.is_run):
            shell = ["bash", "-exo", "pipefail"] if block.language == "sh" else [sys.executable]
            done = subprocess.run(
                [*shell, "-c", block.text],
                cwd=user.workspace,
                env=user.env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
            )
            assert done.returncode == 0, f"{block.text}\n{done.stderr.decode()[-3000:]}"
