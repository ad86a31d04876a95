"""How often `compare` says up or down on simulated traffic whose truth is known."""

import pytest
from simulation import alarms

from appalens.analysis.comparison.stuck import stuck_figures

RUNS = 200
AT_MOST = 0.09  # a true 5% stays below this in 99 of 100 sets of 200 runs

PLAIN = ["stuck_rate", "block_rate", "p95_s"]
ADJUSTED = [
    "stuck_rate_adjusted",
    "stuck_rate_depth_adjusted",
    "block_rate_mix_adjusted",
    "any tool",
    "p95_depth_adjusted_s",
]


def too_often(raised, metrics):
    return {metric: raised[metric] for metric in metrics if raised[metric] > AT_MOST}


def test_no_true_change():
    raised = alarms("no change", RUNS)
    assert too_often(raised, [*PLAIN, *ADJUSTED, "block_rate_from_mix"]) == {}
    assert sum(raised[metric] for metric in PLAIN) / 3 > 0.02  # nor are the intervals far too wide


def test_only_a_shift_in_traffic_mix():
    raised = alarms("traffic mix", RUNS)
    assert too_often(raised, ["stuck_rate_adjusted", "block_rate_mix_adjusted", "any tool"]) == {}
    assert min(raised["block_rate"], raised["block_rate_from_mix"]) > 0.8


@pytest.mark.parametrize("scenario", ["younger, all cut at 10", "younger, cut between 1 and 25"])
def test_only_younger_conversations(scenario):
    raised = alarms(scenario, RUNS)
    assert too_often(raised, ADJUSTED) == {}
    assert min(raised[metric] for metric in PLAIN) > 0.3


def test_only_a_shift_in_the_mix_of_tasks():
    raised = alarms("task mix", RUNS, [stuck_figures])
    assert raised["stuck_rate_adjusted"] <= AT_MOST < 0.4 < raised["stuck_rate_depth_adjusted"]


def test_agents_that_give_up_do_not_hide_a_true_change():
    assert alarms("true change, agents give up", 40, [stuck_figures])["stuck_rate_adjusted"] > 0.85


def test_a_true_change_is_found():
    raised = alarms("true change", 60)
    assert min(raised[metric] for metric in PLAIN + ADJUSTED) > 0.7
