"""What an agent's replies claim, and what the evidence says of each claim."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from firsthand.audit.claims.model import Claim
    from firsthand.audit.facts.case import Case
    from firsthand.audit.story.model import Finding


def claims(case: Case, findings: Iterable[Finding]) -> list[Claim]:
    """Each with its verdict. A run without replies loads none of what reads them."""
    if not any(step.text for step in case.story.steps):
        return []
    from firsthand.audit.claims import verdicts

    return verdicts.claims(case, findings)
