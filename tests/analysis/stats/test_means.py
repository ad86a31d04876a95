"""The interval for heavy-tailed means, and the amounts that stand out."""

import numpy as np
import pytest
from heavy_tails import alarms, alarms_with_other_mix, side_by_side, standouts
from scipy.stats import permutation_test

from appalens.analysis.stats.means import mean_change


def change_of(before, after, group=None):
    trials = side_by_side(np.ones(len(before)), np.ones(len(after)))
    return mean_change(side_by_side(before, after), trials, group)


@pytest.mark.parametrize("shape", ["log-normal, σ = 2", "one run in 20 takes 30 times as much"])
def test_heavy_tails_raise_few_false_alarms(shape):
    assert alarms(shape, (10, 10), 300) < 0.085


def test_another_mix_of_workflows_fools_only_the_plain_mean():
    plain, adjusted = alarms_with_other_mix((30, 30), 100)
    assert plain > 0.3
    assert adjusted < 0.1


def test_a_doubling_is_found():
    assert alarms("log-normal, σ = 0.5", (30, 30), 30, factor=2) > 0.9


def test_no_verdict_goes_against_an_exact_permutation_test():
    random, moved = np.random.default_rng(2), 0
    for _ in range(40):
        before, after = random.lognormal(0, 1, 5), random.lognormal(1.2, 1, 5)
        if change_of(before, after).verdict(0) in ("up", "down"):
            moved += 1
            assert permutation_test((before, after), lambda a, b: b.mean() - a.mean()).pvalue < 0.07
    assert moved > 5


def test_each_group_weighs_the_mean_of_its_two_shares():
    groups = np.array([0, 0, 0, 1, 2, 0, 1, 1, 1])  # the last four are after, and group 2 is gone
    change = change_of([10, 10, 10, 100, 999], [20, 100, 100, 100], groups)
    assert (change.before, change.after) == pytest.approx((55, 60))


@pytest.mark.parametrize("before, after", [([1, 2], [90, 91, 92]), ([0, 0, 0, 0], [0, 0, 0, 0])])
def test_two_runs_or_nothing_but_zeros_give_no_interval(before, after):
    assert change_of(before, after).low is None


def test_only_what_is_far_out_stands_out():
    assert (standouts(30, 400, spread=1) < 0.08).all()
    assert (standouts(30, 50, spread=0.5, factor=20) > 0.9).all()
