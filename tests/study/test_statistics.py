import itertools
import random
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from firsthand.study import formats, statistics
from firsthand.study.analysis import analyse
from firsthand.study.results import Arm, Origin, Plan, Trial
from firsthand.study.statistics import rate


def report(chances, repeats, seed=0, crashes=lambda arm, origin, repeat: False):
    """`chances` has, for each arm, the outcome's chance at each origin."""
    origins, chance = list(range(len(chances["control"]))), random.Random(seed)
    plan = Plan(
        id="e",
        name="e",
        design="drop-each-result",
        origins=[Origin("r", step + 1) for step in origins],
        arms=[Arm(name=name, about=name, origins=origins) for name in chances],
        outcomes={"it": "it happens"},
        repeats=repeats,
        started_ns=0,
    )
    trials = []
    for number, (arm, at, repeat) in enumerate(itertools.product(chances, origins, range(repeats))):
        ending = {"status": "done", "outcomes": {"it": chance.random() < chances[arm][at]}}
        ending = {} if crashes(arm, at, repeat) else ending
        trials.append(Trial(number=number, arm=arm, origin=at, repeat=repeat, **ending))
    return analyse(plan, trials)


def causes(found):
    return [each.arm for each in found.estimates if each.effect and each.effect.significant]


def test_the_exact_test_gives_fishers_values():
    assert statistics.exact_p([(rate(3, 4), rate(1, 4))]) == pytest.approx(34 / 70)
    assert statistics.exact_p([(rate(1, 12), rate(9, 12))]) == pytest.approx(0.0027595, rel=1e-4)
    assert statistics.exact_p([(rate(0, 9), rate(0, 9))]) == 1
    assert statistics.exact_p([(rate(1, 1), rate(0, 1))] * 6) == pytest.approx(2 / 2**6)


def test_intervals_are_wilsons_and_newcombes():
    assert (rate(81, 263).low, rate(81, 263).high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    gap = statistics.difference([(rate(56, 70), rate(48, 80))])
    assert gap == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


def test_holms_adjustment_keeps_the_order():
    assert statistics.holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


@pytest.mark.slow
def test_a_cause_is_seldom_named_where_there_is_none_and_nearly_always_where_there_is():
    idle = {name: [0.7] for name in ["control", *"abcdefgh"]}
    assert sum(bool(causes(report(idle, 20, seed))) for seed in range(200)) <= 10
    found = [report(idle | {"e": [0]}, 20, seed) for seed in range(200)]
    assert sum(causes(each) == ["e"] for each in found) >= 180
    assert all(each.estimates[1].arm == "e" for each in found)


def test_crashes_that_fall_on_one_origin_make_no_difference_appear():
    def crashes(arm, origin, repeat):
        return repeat > 1 and origin == (arm == "a")

    found = report({"control": [1, 0], "a": [1, 0]}, 30, crashes=crashes)
    assert [each.rate.hits for each in found.estimates] == [2, 30]
    assert (found.estimates[1].effect.difference, found.estimates[1].effect.p) == (0, 1)
    assert [tally.crashed for tally in found.tallies] == [28, 28]


def test_variance_is_split_between_snapshots_and_within():
    apart = statistics.variance([rate(10, 10), rate(0, 10)])
    alike = statistics.variance([rate(5, 10), rate(5, 10)])
    assert (apart.total, apart.between, alike.between, alike.p) == (0.25, 0.25, 0, 1)
    assert apart.p < 0.01


def test_too_few_repeats_are_pointed_out():
    assert "takes 4" in report({"control": [1], "a": [0]}, 3).warnings[0]
    assert not report({"control": [1], "a": [0]}, 4).warnings


def test_names_stay_text_in_the_plot_and_the_table():
    found = report({"control": [1], "=<script>\x1b": [0]}, 4)
    plot = ElementTree.fromstring(formats.as_svg(found))
    assert any("<script>\\x1b" in text for text in plot.itertext())
    assert ",'=<script>\\x1b," in formats.as_csv(found)


def test_a_check_that_never_succeeds_and_what_forks_lost_are_pointed_out():
    found = report({"control": [0]}, 2)
    trials = [replace(each, checks={"it": "abc"}, lost=["a job"]) for each in found.trials]
    assert analyse(found.plan, trials).warnings == [
        "the check it never passed: see `firsthand show abc`",
        "not carried over into 2 forks: a job",
    ]
