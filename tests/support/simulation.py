"""Simulated pairs of sides with known truth, run through the inference of `compare`.

Conversation lengths and durations are heavy-tailed, some agents retry a blocked call stubbornly, blocks
grow more likely and checks slower with depth, and each conversation has a risk and a speed of its own.

In the scenarios with tasks, each conversation is of one kind, with its own tools and length. There the same
tool is safe in one kind and risky in another, as it is under a policy: `write` is blocked after `search`.

`python tests/support/simulation.py [RUNS]` prints the table in docs/method.md.
"""

import sys
from collections import Counter

import numpy as np
import polars as pl

from appalens.analysis.comparison.decisions import Decisions
from appalens.analysis.comparison.rows import FAMILIES, judged

TOOLS = np.array(["read", "search", "write", "deploy", "report"])
READ, SEARCH, WRITE, DEPLOY, REPORT = range(5)
RISKS = np.array([0.005, 0.02, 0.1, 0.2, 0])
USUAL_MIX = (0.45, 0.35, 0.15, 0.05, 0)

# The kinds of task: editing, research and releases.
TASK_MIXES = np.array([(0.7, 0, 0.3, 0, 0), (0.25, 0.5, 0.25, 0, 0), (0.55, 0, 0.2, 0.25, 0)])
TASK_LENGTHS = np.array([2.5, 2.8, 2.7])
USUAL_TASKS = {"tasks": (0.6, 0.25, 0.15)}
OTHER_TASKS = {"tasks": (0.25, 0.5, 0.25)}

# The side before, and the side after.
SCENARIOS = {
    "no change": ({}, {}),
    "no change, 20 conversations after": ({}, {"conversations": 20}),
    "traffic mix": ({}, {"mix": (0.25, 0.25, 0.25, 0.25, 0)}),
    "younger, all cut at 10": ({}, {"cut": (10, 10)}),
    "younger, cut between 1 and 25": ({}, {"cut": (1, 25)}),
    "true change": ({}, {"risk": 0.3, "speed": 0.25}),
    "task mix": (USUAL_TASKS, OTHER_TASKS),
    "task mix and younger": (OTHER_TASKS, USUAL_TASKS | {"cut": (1, 25)}),
    "true change, agents give up": ({"risk": 0.3, "gives_up": True}, {"gives_up": True}),
}


def side(rng, number, *, conversations=150, mix=USUAL_MIX, tasks=None, cut=None, risk=1.0, speed=1.0,
         gives_up=False):  # fmt: skip
    """The rows that queries/compare/decisions.sql would give for one side."""
    if tasks:
        conversation, tool, chance = _calls_of_tasks(rng, conversations, tasks)
    else:
        calls = np.ceil(rng.lognormal(2.7, 0.8, conversations)).astype(int)
        conversation = np.repeat(np.arange(conversations), calls)
        tool = rng.choice(len(TOOLS), len(conversation), p=mix)
        chance = RISKS[tool]
    chance = risk * chance * rng.gamma(2, 0.5, conversations)[conversation]
    blocked = rng.random(len(tool)) < chance * np.minimum(0.5 + _depths(conversation) / 20, 2)
    if gives_up:
        conversation, tool, blocked = _giving_up(conversation, tool, blocked)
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
    return as_decisions(rows, number)


def as_decisions(rows, number):
    """From `conversation tool depth blocked duration_s`, in order of depth."""
    last_allowed = pl.col("depth").filter(~pl.col("blocked")).max().over("conversation", "tool").fill_null(0)
    return rows.with_columns(
        pl.col("conversation").cast(pl.String),
        side=pl.lit(number), chosen=True, has_span=True, error=False, narrowing=False,
        allowed=~pl.col("blocked"), denied="blocked", obstructed="blocked",
        stuck=pl.col("blocked") & (pl.col("depth") > last_allowed),
    )  # fmt: skip


def _calls_of_tasks(rng, conversations, tasks):
    task = rng.choice(len(tasks), conversations, p=tasks)
    conversation = np.repeat(
        np.arange(conversations), np.ceil(rng.lognormal(TASK_LENGTHS[task], 0.8)).astype(int)
    )
    tool = (rng.random((len(conversation), 1)) > TASK_MIXES.cumsum(axis=1)[task[conversation], :-1]).sum(
        axis=1
    )
    has_searched = _so_far(conversation, tool == SEARCH) > 0
    chance = np.where(tool == WRITE, np.where(has_searched, 0.25, 0.02), RISKS[tool])
    return conversation, tool, chance


def _giving_up(conversation, tool, blocked):
    """Each agent stops at its first block, and reports it with a tool that it calls for nothing else."""
    earlier_blocks = _so_far(conversation, blocked) - blocked
    reports = np.roll(blocked, 1) & (_depths(conversation) > 1) & (np.roll(earlier_blocks, 1) == 0)
    kept = (earlier_blocks == 0) | reports
    return conversation[kept], np.where(reports, REPORT, tool)[kept], (blocked & ~reports)[kept]


def _so_far(conversation, flags):
    running = np.cumsum(flags)
    return running - (running - flags)[np.searchsorted(conversation, conversation)]


def _depths(conversation):
    return np.arange(len(conversation)) - np.searchsorted(conversation, conversation) + 1


def verdicts(rows, families=FAMILIES):
    """The rows that `compare` gives for these decisions."""
    decisions = Decisions(rows)
    return list(judged([figure for family in families for figure in family(decisions)]))


def alarms(scenario, runs, families=FAMILIES):
    """The share of runs in which each metric, and "any tool" for the block rate, went up or down."""
    rng, raised = np.random.default_rng(list(SCENARIOS).index(scenario)), Counter()
    before, after = SCENARIOS[scenario]
    for _ in range(runs):
        rows = verdicts(pl.concat([side(rng, 0, **before), side(rng, 1, **after)]), families)
        moved = [row for row in rows if row["verdict"] in ("up", "down")]
        raised.update(row["metric"] for row in moved if row["tool"] is None)
        raised["any tool"] += any(row["tool"] and row["metric"] == "block_rate" for row in moved)
    return Counter({metric: count / runs for metric, count in raised.items()})


if __name__ == "__main__":
    shown = ["stuck_rate", "stuck_rate_depth_adjusted", "stuck_rate_adjusted", "block_rate"]
    shown += ["block_rate_mix_adjusted", "block_rate_from_mix", "any tool", "p95_s", "p95_depth_adjusted_s"]
    results = {name: alarms(name, int(sys.argv[1]) if sys.argv[1:] else 1000) for name in SCENARIOS}
    print("| | " + " | ".join(results) + " |\n|---|" + "---:|" * len(results))
    for metric in shown:
        print(f"| `{metric}` | " + " | ".join(f"{found[metric]:.1%}" for found in results.values()) + " |")
