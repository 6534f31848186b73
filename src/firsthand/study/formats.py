"""A report as JSON, as CSV with a row for each trial, and as a plot."""

import csv
import io
from collections.abc import Callable
from html import escape

import msgspec

from firsthand.study.normalising import shortened
from firsthand.study.results import Estimate, Report
from firsthand.text import printable

_LEFT, _SCALE, _WIDTH, _ROW = 330, 320, 900, 24


def as_json(report: Report) -> str:
    return msgspec.json.format(msgspec.json.encode(report)).decode() + "\n"


def as_csv(report: Report) -> str:
    out, plan = io.StringIO(), report.plan
    rows = csv.writer(out, lineterminator="\n")
    fields = ("arm", "repeat", "run", "status", "path", "steps", "tokens", "seconds", "detail")
    rows.writerow(["trial", "parent", "step", *fields, *(f"outcome:{n}" for n in plan.outcomes)])
    for trial in report.trials:
        origin = plan.origins[trial.origin]
        cells = [origin.run, origin.step, *(getattr(trial, field) for field in fields)]
        outcomes = [int(trial.outcomes[name]) if trial.outcomes else "" for name in plan.outcomes]
        rows.writerow([trial.number, *map(_inert, cells), *outcomes])
    return out.getvalue()


def _inert(cell: object) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    words = printable(str(cell))
    return f"'{words}" if words.startswith(("=", "+", "-", "@")) else words


def as_svg(report: Report) -> str:
    """Each arm's rate and interval, with a dashed line at the control's rate."""
    about = {arm.name: f"{arm.name}: {arm.about}" for arm in report.plan.arms}
    parts, y = [], 0
    for outcome, meaning in report.plan.outcomes.items():
        estimates = [each for each in report.estimates if each.outcome == outcome]
        parts.append(
            _text(12, y + 26, shortened(f"{outcome}: {meaning}", 100), 'font-weight="600"')
        )
        top = y + 38
        y = top + _ROW * len(estimates)
        for tick in (0, 0.25, 0.5, 0.75, 1):
            parts.append(f'<path d="M{_x(tick)} {top}V{y}" stroke="#ddd"/>')
            parts.append(_text(_x(tick), y + 16, f"{tick:.0%}", 'text-anchor="middle" fill="#666"'))
        if (base := estimates[0].rate.rate) is not None:
            parts.append(f'<path d="M{_x(base)} {top}V{y}" stroke="#666" stroke-dasharray="3"/>')
        for index, each in enumerate(estimates):
            parts += _row(each, shortened(about[each.arm], 46), top + _ROW * index + _ROW // 2)
        y += 28
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y}" role="img" '
        f'viewBox="0 0 {_WIDTH} {y}" font-family="sans-serif" font-size="13">\n'
        "<title>Each arm's rate, with its 95% interval</title>\n"
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def _row(each: Estimate, label: str, y: int) -> list[str]:
    rate, effect = each.rate, each.effect
    figures = f"{rate.hits}/{rate.of}" + (
        f", adjusted p = {effect.p_adjusted:.2g}" if effect else ""
    )
    parts = [_text(12, y + 4, label), _text(_x(1) + 20, y + 4, figures)]
    if rate.rate is not None:
        colour = "#c2410c" if effect and effect.significant else "#334155"
        parts += [
            f'<path d="M{_x(rate.low)} {y}H{_x(rate.high)}" stroke="{colour}" stroke-width="2"/>',
            f'<circle cx="{_x(rate.rate)}" cy="{y}" r="4.5" fill="{colour}"/>',
        ]
    return parts


def _x(rate: float) -> float:
    return round(_LEFT + _SCALE * rate, 1)


def _text(x: float, y: float, words: str, attributes: str = "") -> str:
    shown = escape(printable(words)).replace("\ufffe", "").replace("\uffff", "")  # not in XML
    return f'<text x="{x}" y="{y}" {attributes}>{shown}</text>'


BY_SUFFIX: dict[str, Callable[[Report], str]] = {".csv": as_csv, ".json": as_json, ".svg": as_svg}
