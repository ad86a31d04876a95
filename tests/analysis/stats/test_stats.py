"""The statistics against statsmodels, SciPy and brute force."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from appalens.analysis.stats.changes import Difference, benjamini_hochberg, rate_change
from appalens.analysis.stats.histograms import explicit_quantile, exponential_quantile
from appalens.analysis.stats.quantiles import WeightedValues, quantile_change
from appalens.analysis.stats.rates import rate, rates
from appalens.analysis.stats.strata import ERROR_ALLOWANCE, Strata, level_weights


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def clustered(rng, shape, mean=0.3):
    trials = rng.integers(1, 30, shape)
    return rng.binomial(trials, rng.beta(2, 2 / mean - 2, shape)).astype(float), trials.astype(float)


def jackknife_error(statistic, count):
    """`statistic` is recomputed from scratch on each mask that leaves one conversation out."""
    values = np.array([statistic(np.arange(count) != left_out) for left_out in range(count)])
    return np.sqrt((count - 1) * values.var())


def test_a_rate_has_the_jackknife_interval(rng):
    events, trials = clustered(rng, 60)
    error = jackknife_error(lambda kept: events[kept].sum() / trials[kept].sum(), 60)
    value = events.sum() / trials.sum()
    assert rate(events, trials) == pytest.approx((value, *stats.t.interval(0.95, 59, value, error)))


def test_a_rare_rate_has_korn_graubard_bounds():
    events, trials = np.array([4, 1] + [0] * 38), np.array([10] * 40)
    error = jackknife_error(lambda kept: events[kept].sum() / trials[kept].sum(), 40)
    size = 5 / 400 * 395 / 400 / error**2 * (stats.t.ppf(0.975, 399) / stats.t.ppf(0.975, 39)) ** 2
    assert rate(events, trials)[1:] == pytest.approx(proportion_confint(size / 80, size, method="beta"))


@pytest.mark.parametrize("events", [0, 50])
def test_at_0_or_1_each_conversation_is_one_trial(events):
    expected = proportion_confint(30 * bool(events), 30, method="beta")
    assert rate([events] * 30, [50] * 30)[1:] == pytest.approx(expected)


def test_too_little_data_gives_no_figure():
    assert rate([], []) == rate([0, 0], [0, 0]) == (None, None, None)
    assert rate([30, 0], [100, 0]) == (0.3, None, None)


def test_groups_do_not_affect_each_other(rng):
    (events, trials), group = clustered(rng, 90), rng.integers(0, 3, 90)
    together = rates(group, events, trials, groups=4)
    for n in range(4):
        assert together.estimate(n) == pytest.approx(rate(events[group == n], trials[group == n]))


def test_a_conversation_on_both_sides_leaves_both_together(rng):
    events, trials = clustered(rng, 80)
    events, trials = (
        np.array([events, np.minimum(events + rng.integers(0, 2, 80), trials)]),
        np.array([trials] * 2),
    )

    def change(kept):
        return np.diff(events[:, kept].sum(axis=1) / trials[:, kept].sum(axis=1))[0]

    expected = stats.t.interval(0.95, 79, change(slice(None)), jackknife_error(change, 80))
    found = rate_change(events, trials)
    assert (found.low, found.high) == pytest.approx(expected)
    assert found.verdict(0.02) == "up"


def test_separate_sides_of_one_trial_each_give_welchs_test(rng):
    before, after = rng.random(200) < 0.4, rng.random(60) < 0.6
    on_side = np.array([np.arange(260) < 200, np.arange(260) >= 200], float)
    found = rate_change(on_side * np.concatenate([before, after]), on_side)
    welch = stats.ttest_ind(after * 1.0, before * 1.0, equal_var=False)
    assert (found.low, found.high, found.p) == pytest.approx((*welch.confidence_interval(), welch.pvalue))


def test_a_fall_to_zero_combines_the_exact_bounds():
    on_side = np.array([np.arange(80) < 40, np.arange(80) >= 40], float)
    found = rate_change(on_side * (np.arange(80) < 8), on_side)
    _, low, high = rate([1] * 8 + [0] * 32, [1] * 40)
    none_high = proportion_confint(0, 40, method="beta")[1]
    assert (found.low, found.high) == pytest.approx((-high, -0.2 + np.hypot(0.2 - low, none_high)))


def test_strata_give_mantel_and_haenszels_risk_ratio_and_the_error_of_its_difference(rng):
    side, group = rng.integers(0, 2, 4000), rng.integers(0, 3, 4000)
    group[(side == 1) & (rng.random(4000) < 0.5)] = 2
    events = rng.random(4000) < np.array([0.1, 0.3, 0.6])[group] + 0.05 * side
    found = Strata(side, group, np.ones(4000)).rate_change(np.arange(4000), events.astype(float))
    cells = [[events[(group == g) & (side == s)] for s in (1, 0)] for g in range(3)]
    tables = [[[cell.sum(), (~cell).sum()] for cell in pair] for pair in cells]
    assert found.after / found.before == pytest.approx(StratifiedTable(tables).riskratio_pooled)
    weights = np.array([len(a) * len(b) / (len(a) + len(b)) for a, b in cells])
    variances = [a.var() / len(a) + b.var() / len(b) for a, b in cells]
    error = np.sqrt(weights**2 @ variances) / weights.sum()
    assert found.high - found.change == pytest.approx(1.96 * ERROR_ALLOWANCE * error, rel=0.01)


def test_a_family_of_strata_weighs_the_mean_of_its_two_shares():
    side, group = np.array([0, 0, 1, 1, 1]), np.array([0, 1, 0, 1, 2])
    trials, events = np.array([90.0, 10, 50, 50, 7]), np.array([9.0, 5, 10, 40, 7])
    found = Strata(side, group, trials, family=np.arange(3)).rate_change(np.arange(5), events)
    assert found[:2] == pytest.approx((0.7 * 0.1 + 0.3 * 0.5, 0.7 * 0.2 + 0.3 * 0.8))


def sample(values, conversation):
    order = np.argsort(values)
    return WeightedValues(values[order], conversation[order], np.ones(len(values)))


def test_the_p95_has_woodruffs_interval_combined_by_mover(rng):
    conversation = np.repeat(np.arange(100), 20)
    values = rng.lognormal(0, 0.5, 100)[conversation] * rng.lognormal(0, 1, 2000)
    below = values <= np.quantile(values, 0.95)
    reach = stats.t.ppf(0.975, 99) * jackknife_error(lambda kept: below[kept[conversation]].mean(), 100)
    low, p95, high = np.quantile(values, [0.95 - reach, 0.95, 0.95 + reach])
    found = quantile_change(0.95, sample(values, conversation), sample(values / 4, conversation))
    down, up = np.hypot((p95 - low) / 4, high - p95), np.hypot((high - p95) / 4, p95 - low)
    assert found[:4] == pytest.approx((p95, p95 / 4, -0.75 * p95 - down, -0.75 * p95 + up))


def test_a_p95_of_few_conversations_has_no_interval():
    values, conversation = np.arange(101.0), np.arange(101) % 4
    assert quantile_change(
        0.95, sample(values, conversation), sample(values * 9, conversation)
    ) == Difference(95, 855)


def test_benjamini_hochberg_agrees_with_statsmodels(rng):
    p_values = list(rng.random(25) ** 3)
    found = benjamini_hochberg([None, *p_values])
    assert found[0] is None
    assert found[1:] == pytest.approx(multipletests(p_values, method="fdr_bh")[1])


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(0.001, 0.01, "up"), (-0.3, -0.1, "down"), (-0.02, 0.01, "same"), (0, 0.03, "inconclusive"),
     (None, None, "inconclusive")],
)  # fmt: skip
def test_verdicts(low, high, verdict):
    assert Difference(0.5, 0.5, low, high).verdict(0.02) == verdict


def test_depths_are_levelled_at_the_smaller_count():
    side = np.repeat([0, 0, 0, 1, 1], [40, 30, 25, 20, 10])
    depth = np.repeat([1, 2, 3, 1, 2], [40, 30, 25, 20, 10])
    weights = level_weights(side, depth, np.ones(len(side)))
    for n in (0, 1):
        totals = np.bincount(depth[side == n], weights[side == n], 4)
        assert totals / totals.sum() == pytest.approx([0, 2 / 3, 1 / 3, 0])


@pytest.mark.parametrize(
    ("bounds", "running_totals", "promtool"),
    [
        ([0.1, 0.5, 1], [2, 6, 9, 10], {0: 0, 0.1: 0.05, 0.2: 0.1, 0.5: 0.4, 0.9: 1, 0.95: 1, 1: 1}),
        ([0.1, 0.5], [0, 4, 4], {0: None, 1: 0.5}),
        ([-1, 1], [2, 4, 4], {0.25: -1, 0.75: 0}),
        ([0.1, 0.5, 1], [5, 3, 8, 8], {0.75: 2 / 3}),
        ([0.1], [0, 0], {0.5: None}),
    ],
)
def test_histogram_quantiles_agree_with_promtool(bounds, running_totals, promtool):
    counts = np.diff(running_totals, prepend=0).tolist()
    assert {q: explicit_quantile(q, bounds, counts).value for q in promtool} == pytest.approx(promtool)


def test_a_quantile_in_the_open_bucket_has_no_upper_bound():
    assert explicit_quantile(0.95, [1, 5], [1, 0, 9]) == (5, 5, None)


def test_exponential_buckets_are_interpolated_on_a_log_scale():
    counts = {(-1, 0, 1): 2, (0, 0, 0): 2, (1, 0, 2): 4}  # [-4, -2), zero, (4, 8]
    assert exponential_quantile(0.125, counts) == pytest.approx((-(8**0.5), -4, -2))
    assert exponential_quantile(0.375, counts, 0.1) == pytest.approx((0, -0.1, 0.1))
    assert exponential_quantile(0.75, counts) == pytest.approx((32**0.5, 4, 8))
