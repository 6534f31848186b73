"""The one list of finding kinds, which mypy holds the rules to, is the one that users read."""

import re
from pathlib import Path

from firsthand.audit.finding_kinds import FINDING_KINDS

MANUAL = Path(__file__).parents[2] / "docs" / "reference" / "findings.md"


def test_the_manual_names_every_kind_of_finding():
    text = MANUAL.read_text()
    named = set(re.findall(r"`([a-z-]+)`", text))
    # As in: `unaccounted-process`, `-write`, `-host`
    for first, endings in re.findall(r"`([a-z]+)-[a-z]+`((?:, `-[a-z]+`)+)", text):
        named |= {first + ending for ending in re.findall("-[a-z]+", endings)}
    assert set(FINDING_KINDS) - named == set()
