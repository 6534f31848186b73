"""From trials to a report. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from firsthand.quantities import count
from firsthand.study import statistics
from firsthand.study.results import (
    ALPHA,
    CONTROL,
    ArmSummary,
    Effect,
    Estimate,
    Plan,
    Rate,
    Report,
    Route,
    Trial,
)


def analyse(plan: Plan, trials: Sequence[Trial], running: bool = False) -> Report:
    by_arm: dict[str, list[Trial]] = {arm.name: [] for arm in plan.arms}
    for trial in trials:
        by_arm[trial.arm].append(trial)
    estimates = {outcome: _estimates(plan, outcome, by_arm) for outcome in plan.outcomes}
    status: Literal["running", "done", "interrupted"] = "running" if running else "interrupted"
    return Report(
        plan=plan,
        status="done" if len(trials) == plan.total else status,
        estimates=[each for some in estimates.values() for each in some],
        tallies=[_summary(arm, own) for arm, own in by_arm.items()],
        conclusions={outcome: _conclusion(plan, some) for outcome, some in estimates.items()},
        warnings=[*too_few(plan), *_warnings(plan, trials)],
        trials=sorted(trials, key=lambda trial: trial.number),
    )


def too_few(plan: Plan) -> Iterator[str]:
    """Says so if even all against none would not be significant."""

    def can_tell(repeats: int) -> bool:
        extreme = (statistics.rate(repeats, repeats), statistics.rate(0, repeats))
        origins = min(max(len(arm.origins) for arm in plan.arms[1:]), 20)
        return statistics.exact_p([extreme] * origins) * len(plan.arms[1:]) < ALPHA

    if plan.arms[1:] and not can_tell(min(plan.repeats, 20)):
        least = next(repeats for repeats in range(1, 21) if can_tell(repeats))
        yield (
            f"with {count(plan.repeats, 'repeat')} no difference can be significant; "
            f"even the largest possible one takes {least}"
        )


def _warnings(plan: Plan, trials: Sequence[Trial]) -> Iterator[str]:
    if len(trials) < plan.total:
        yield f"only {len(trials):,} of {count(plan.total, 'trial')} have been run"
    if crashed := [trial for trial in trials if trial.status == "crashed"]:
        yield f"{count(len(crashed), 'fork')} crashed, left out of all rates: {crashed[0].detail}"
    if stopped := [trial for trial in trials if trial.status == "stopped"]:
        forks = count(len(stopped), "fork")
        yield f"{forks} stopped early, and judged on the work so far: {stopped[0].detail}"
    for name in plan.outcomes:
        checked = [trial for trial in trials if name in trial.checks]
        if checked and not any(trial.outcomes[name] for trial in checked):
            yield f"the check {name} never passed: see `firsthand show {checked[0].checks[name]}`"
    lost = Counter(each for trial in trials for each in set(trial.lost))
    for what in sorted(lost, key=lambda each: (-lost[each], each))[:5]:
        yield f"not carried over into {count(lost[what], 'fork')}: {what}"


def _estimates(plan: Plan, outcome: str, by_arm: dict[str, list[Trial]]) -> list[Estimate]:
    rates: dict[str, dict[int, Rate]] = {}
    for arm in plan.arms:
        seen: dict[int, list[bool]] = {origin: [] for origin in arm.origins}
        for trial in by_arm[arm.name]:
            if trial.status != "crashed":
                seen[trial.origin].append(trial.outcomes[outcome])
        rates[arm.name] = {at: statistics.rate(sum(own), len(own)) for at, own in seen.items()}

    def estimate(arm: str) -> Estimate:
        own = list(rates[arm].values())
        return Estimate(
            outcome=outcome,
            arm=arm,
            rate=statistics.pooled(own),
            by_origin=own if own[1:] else [],
            variance=statistics.variance(own),
        )

    control, others = rates[CONTROL], [estimate(arm.name) for arm in plan.arms[1:]]
    strata = [
        [(own, control[at]) for at, own in rates[each.arm].items() if own.of and control[at].of]
        for each in others
    ]
    ps = [statistics.exact_p(pairs) for pairs in strata]
    for index, adjusted in enumerate(statistics.holm(ps)):
        if strata[index]:
            middle, low, high = statistics.difference(strata[index])
            effect = Effect(
                difference=middle,
                low=low,
                high=high,
                p=ps[index],
                p_adjusted=adjusted,
                significant=adjusted < ALPHA,
            )
            others[index] = replace(others[index], effect=effect)
    if plan.design == "drop-each-result":
        others.sort(
            key=lambda each: (each.effect.difference, each.effect.p) if each.effect else (2, 1)
        )
    return [estimate(CONTROL), *others]


def _conclusion(plan: Plan, estimates: list[Estimate]) -> str:
    about = {arm.name: arm.about for arm in plan.arms}
    if not estimates[0].rate.of:
        return "No trial of the control could be judged."
    said = [
        f"{each.arm} ({about[each.arm]}) {'raises' if effect.difference > 0 else 'lowers'} it by "
        f"{abs(effect.difference) * 100:.0f} points (adjusted p = {effect.p_adjusted:.2g})."
        for each in estimates
        if (effect := each.effect) and effect.significant
    ]
    if not said and any(each.effect for each in estimates):
        ranking = plan.design == "drop-each-result"
        said = [f"No {'cause was found' if ranking else 'arm differs from the control'} at 5%."]
    if plan.design == "variance" and (spread := estimates[-1].variance):
        said.append(
            f"{spread.between / spread.total:.0%} of its variance lies between snapshots "
            f"(p = {spread.p:.2g})."
            if spread.total
            else "It came out the same in every trial."
        )
    return " ".join(said) or "There is no other arm to compare with the control."


def _summary(arm: str, trials: list[Trial]) -> ArmSummary:
    taken: dict[str, list[Trial]] = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: trial.number):
        if trial.status != "crashed":
            taken[trial.path].append(trial)
    groups = sorted(taken.values(), key=len, reverse=True)
    statuses = [trial.status for trial in trials]
    return ArmSummary(
        arm=arm,
        done=statuses.count("done"),
        stopped=statuses.count("stopped"),
        crashed=statuses.count("crashed"),
        paths=[Route(group[0].calls, [trial.run for trial in group]) for group in groups],
        entropy=statistics.entropy([len(group) for group in groups]),
        tokens=sum(trial.tokens for trial in trials),
    )
