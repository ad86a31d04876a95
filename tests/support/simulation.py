"""Simulated pairs of sides with known truth, run through the inference of `compare`.

Conversation lengths and durations are heavy-tailed, some agents retry a blocked call stubbornly, blocks
grow more likely and checks slower with depth, and each conversation has a risk and a speed of its own.

`python tests/simulation.py [RUNS]` prints the table in docs/method.md.
"""

import sys
from collections import Counter

import numpy as np
import polars as pl

from appalens.analysis.comparison.decisions import Decisions
from appalens.analysis.comparison.rows import LATENCY_MARGIN, MARGIN, judged

TOOLS = np.array(["read", "search", "write", "deploy"])
RISKS = np.array([0.005, 0.02, 0.1, 0.2])

# How the after side differs from the before side.
SCENARIOS = {
    "no change": {},
    "no change, 20 conversations after": {"conversations": 20},
    "traffic mix": {"mix": (0.25, 0.25, 0.25, 0.25)},
    "younger, all cut at 10": {"cut": (10, 10)},
    "younger, cut between 1 and 25": {"cut": (1, 25)},
    "true change": {"risk": 0.3, "speed": 0.25},
}


def side(rng, number, *, conversations=150, mix=(0.45, 0.35, 0.15, 0.05), cut=None, risk=1.0, speed=1.0):
    """The rows that queries/compare/decisions.sql would give for one side."""
    calls = np.ceil(rng.lognormal(2.7, 0.8, conversations)).astype(int)
    conversation = np.repeat(np.arange(conversations), calls)
    tool = rng.choice(len(TOOLS), len(conversation), p=mix)
    chance = risk * RISKS[tool] * rng.gamma(2, 0.5, conversations)[conversation]
    blocked = rng.random(len(tool)) < chance * np.minimum(0.5 + _depths(conversation) / 20, 2)
    patience = np.where(rng.random(conversations) < 0.1, 0.15, 0.7)
    tries = np.where(blocked, rng.geometric(patience[conversation]), 1)
    conversation, tool, blocked = (np.repeat(column, tries) for column in (conversation, tool, blocked))
    depth = _depths(conversation)
    seconds = speed * 1e-3 * (1 + depth / 20) ** 1.3 * rng.lognormal(0, 0.3, conversations)[conversation]
    rows = pl.DataFrame({
        "conversation": conversation + number * 10**6, "tool": TOOLS[tool], "depth": depth,
        "blocked": blocked, "duration_s": seconds * rng.lognormal(0, 0.7, len(depth)),
    })  # fmt: skip
    if cut:
        rows = rows.filter(depth <= rng.integers(cut[0], cut[1] + 1, conversations)[conversation])
    return rows.with_columns(
        pl.col("conversation").cast(pl.String),
        side=pl.lit(number), chosen=True, has_span=True, error=False, narrowing=False,
        allowed=~pl.col("blocked"), denied="blocked", obstructed="blocked",
        stuck=pl.col("blocked").last().over("conversation", "tool") & pl.col("blocked"),
    )  # fmt: skip


def _depths(conversation):
    return np.arange(len(conversation)) - np.searchsorted(conversation, conversation) + 1


def alarms(scenario, runs):
    """The share of runs in which each metric, and "any tool" for the block rate, went up or down."""
    rng, raised = np.random.default_rng(list(SCENARIOS).index(scenario)), Counter()
    for _ in range(runs):
        decisions = Decisions(pl.concat([side(rng, 0), side(rng, 1, **SCENARIOS[scenario])]))
        figures = [figure for family in decisions.families() for figure in family]
        moved = [row for row in judged(figures, MARGIN, LATENCY_MARGIN) if row["verdict"] in ("up", "down")]
        raised.update(row["metric"] for row in moved if row["tool"] is None)
        raised["any tool"] += any(row["tool"] and row["metric"] == "block_rate" for row in moved)
    return Counter({metric: count / runs for metric, count in raised.items()})


if __name__ == "__main__":
    shown = ["stuck_rate", "stuck_rate_depth_adjusted", "block_rate", "block_rate_mix_adjusted"]
    shown += ["block_rate_from_mix", "any tool", "p95_s", "p95_depth_adjusted_s"]
    results = {name: alarms(name, int(sys.argv[1]) if sys.argv[1:] else 2000) for name in SCENARIOS}
    print("| | " + " | ".join(results) + " |\n|---|" + "---:|" * len(results))
    for metric in shown:
        print(f"| `{metric}` | " + " | ".join(f"{found[metric]:.1%}" for found in results.values()) + " |")
