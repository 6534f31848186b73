import re

import pytest

from firsthand.errors import FirsthandError
from firsthand.study import design
from support.user import REPOSITORY

GOOD = "run: last\nstep: 2\noutcomes: {ok: {check: make}}\n"


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "e.yaml").write_bytes(text.encode(encoding))
    return design.load(str(tmp_path / "e.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    text = GOOD + "variants:\n  kurz:\n    say: |\n      Grüß\n      dich\n"
    assert load(tmp_path, text.replace("\n", "\r\n"), encoding) == load(tmp_path, text)


def test_ids_and_places_are_not_read_as_numbers(tmp_path):
    text = GOOD.replace("last", "0123e4") + "variants: {no: {drop_results: 1.10}}\ntokens: 50,000"
    read = load(tmp_path, text)
    assert (read.runs, read.variants["no"].drop_results) == (["0123e4"], ["1.10"])
    assert read.terms.tokens == 50_000


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (GOOD + "repeat: 3", "e.yaml:4:1.*Did you mean `repeats`"),
        (GOOD + "repeats: 0", "from 1 to 10,000"),
        (GOOD + "tokens: 50.000", "whole number"),
        (GOOD + "timeout: soon", "e.yaml:4.*not a duration"),
        (GOOD + "variants: {control: {say: hi}}", "the arm with no change"),
        (GOOD + "variants: {a: {set_files: {x: y.txt}}}", "from: a file"),
        (GOOD + "variants: {a: {set_files: {x: {from: y.txt}}}}", "can't read"),
        (GOOD + "design: variance", "several snapshots"),
        (GOOD + "prompt: hi", "design: variance"),
        (GOOD.replace("check: make", "finding: secret-send"), "Did you mean `secret-sent`"),
        (GOOD.replace("make", "make, access: read"), "`access` is not a key"),
        ("", "names no run"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_a_remedy(tmp_path, text, words):
    with pytest.raises(FirsthandError, match=re.compile(words, re.DOTALL)):
        load(tmp_path, text)


def test_every_kind_of_finding_in_the_manual_can_be_an_outcome(tmp_path):
    manual = (REPOSITORY / "docs/reference/findings.md").read_text()
    kinds = re.findall(r"^\| `([a-z-]+)`", manual, re.MULTILINE)
    assert len(kinds) > 15
    for kind in kinds:
        read = load(tmp_path, GOOD.replace("check: make", f"finding: {kind}"))
        assert read.outcomes["ok"].value == kind
