"""How often `compare` says up or down on simulated traffic whose truth is known."""

import pytest
from simulation import alarms

RUNS = 100
AT_MOST = 0.11  # a true 5% stays below this in 99 of 100 sets of 100 runs

GATED = [
    *("stuck_rate", "stuck_rate_adjusted", "stuck_rate_depth_adjusted"),
    *("block_rate", "block_rate_mix_adjusted", "any tool", "p95_s", "p95_depth_adjusted_s"),
]


@pytest.mark.parametrize(
    "scenario",
    [
        "no change",
        "traffic mix",
        "task mix",
        "younger, cut between 1 and 25",
        "a week, then Tuesday and a bad Wednesday",
    ],
)
def test_other_traffic_under_the_same_rules_seldom_moves_a_verdict(scenario):
    raised = alarms(scenario, RUNS)
    assert {metric: raised[metric] for metric in GATED if raised[metric] > AT_MOST} == {}
    if scenario == "traffic mix":
        assert raised["block_rate_from_mix"] > 0.8


def test_agents_that_give_up_do_not_hide_a_true_change():
    assert alarms("true change, agents give up", 30)["stuck_rate_adjusted"] > 0.85


def test_a_true_change_is_found():
    raised = alarms("true change", 40)
    assert min(raised[metric] for metric in GATED) > 0.65
