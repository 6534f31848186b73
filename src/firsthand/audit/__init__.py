"""Steps, attribution and findings: a pure function of the ledger, and so always rebuildable."""

from firsthand.audit.cache import Audit, remember
from firsthand.audit.story.fold import Fold

__all__ = ["Audit", "Fold", "remember"]
