"""An experiment's report, for a terminal."""

from rich.cells import cell_len

from firsthand.cli.render.colour import paint
from firsthand.quantities import count
from firsthand.study.normalising import shortened
from firsthand.study.results import Estimate, Plan, Rate, Report
from firsthand.text import printable

_BAR, _PATHS = 21, 3


def print_report(report: Report) -> None:
    plan = report.plan
    _line(f"{plan.name} ({plan.id}): {count(len(report.trials), 'fork')}, {report.status}", True)
    _table([["", arm.name, shortened(arm.about, 80)] for arm in plan.arms])
    for outcome, meaning in plan.outcomes.items():
        _line("")
        _line(f"{outcome}: {meaning}", bold=True)
        rows = [
            ["", "arm", "rate", "", "95%", f"0{'100%':>{_BAR - 1}}", "to control", "p", "adjusted"]
        ]
        for each in report.estimates:
            rows += _rows(plan, each) if each.outcome == outcome else []
        _table(rows)
        _line(f"  {report.conclusions[outcome]}")
    _line("")
    _line("paths", bold=True)
    for tally in report.tallies:
        _line(
            f"  {tally.arm}: {count(len(tally.paths), 'path')}, {tally.entropy:.1f} bits; "
            f"{tally.done} done, {tally.stopped} stopped, {tally.crashed} crashed; "
            f"{count(tally.tokens, 'token')}"
        )
        for route in tally.paths[:_PATHS]:
            calls = shortened(" > ".join(route.calls), 70) or "no call"
            _line(f"    {len(route.runs):>4}  {route.runs[0]}  {calls}")
    for warning in report.warnings:
        _line(f"note: {warning}")


def _rows(plan: Plan, each: Estimate) -> list[list[str]]:
    rows = [["", each.arm, *_rate(each.rate)]]
    if effect := each.effect:
        points = (round(100 * share) for share in (effect.difference, effect.low, effect.high))
        rows[0] += [
            "{:+} ({:+} to {:+})".format(*points),
            f"{effect.p:.2g}",
            f"{effect.p_adjusted:.2g}{' *' * effect.significant}",
        ]
    arm = next(arm for arm in plan.arms if arm.name == each.arm)
    for at, rate in zip(arm.origins, each.by_origin, strict=False):
        origin = plan.origins[at]
        rows.append(["", f"  {origin.run} step {origin.step}", *_rate(rate)])
    return rows


def _rate(rate: Rate) -> list[str]:
    if rate.rate is None:
        return ["0/0"]
    low, at, high = (round(share * (_BAR - 1)) for share in (rate.low, rate.rate, rate.high))
    bar = "".join("o" if x == at else "-" if low <= x <= high else " " for x in range(_BAR))
    return [
        f"{rate.hits}/{rate.of}",
        f"{rate.rate:.0%}",
        f"{rate.low * 100:.0f}-{rate.high:.0%}",
        bar,
    ]


def _table(rows: list[list[str]]) -> None:
    widths = [
        max(cell_len(row[column]) for row in rows if row[column:]) for column in range(len(rows[0]))
    ]
    for row in rows:
        cells = zip(row, widths, strict=False)
        _line("  ".join(cell + " " * (width - cell_len(cell)) for cell, width in cells))


def _line(words: str, bold: bool = False) -> None:
    print(paint(printable(words).rstrip(), "bold" if bold else ""))
