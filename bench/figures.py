"""A median with its interval, and whether that settles an aim."""

import math
import statistics

FEWEST = 6  # with fewer values, even their range holds the median with under 95% confidence


def interval(values):
    """The order statistics that hold the median with 95% confidence, whatever the distribution."""
    values, n = sorted(values), len(values)
    tails = [sum(math.comb(n, k) for k in range(cut + 1)) / 2**n for cut in range(n)]
    cut = max((cut for cut, tail in enumerate(tails) if tail <= 0.025), default=0)
    return values[cut], values[-1 - cut]


def verdict(values, aim):
    low, high = interval(values)
    if len(values) < FEWEST or low <= aim < high:
        return "unsettled"
    return "met" if high <= aim else "missed"


def shown(values, unit, aim=None):
    digits = 0 if min(values) >= 30 else 2
    low, high = interval(values)
    spread = f" [{low:.{digits}f}, {high:.{digits}f}]" * (len(values) > 1)
    said = f"{statistics.median(values):.{digits}f}{unit}{spread} n={len(values)}"
    return f"{said}, {aim:g} {verdict(values, aim)}" if aim else said
