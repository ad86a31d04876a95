"""Simulated pairs of sides with known truth, run through the inference of `compare`.

Conversation lengths and durations are heavy-tailed, some agents retry a blocked call stubbornly, blocks
grow more likely and checks slower with depth, and each conversation has a risk and a speed of its own.

In the scenarios with tasks, each conversation is of one kind, with its own tools and length. There the same
tool is safe in one kind and risky in another, as it is under a policy: `write` is blocked after `search`.

Conversations begin between 9 and 18 local time on the days of their side. Where the calendar matters, blocks
are three times as likely and checks twice as slow at the times that the scenario names.

`python tests/support/simulation.py [RUNS]` prints the table in docs/method.md.
"""

import sys
from collections import Counter

import numpy as np
import polars as pl

from appalens.analysis.comparison.decisions import Decisions
from appalens.analysis.comparison.rows import FAMILIES, within_calendar
from appalens.analysis.comparison.verdicts import judged

TOOLS = np.array(["read", "search", "write", "deploy", "report"])
READ, SEARCH, WRITE, DEPLOY, REPORT = range(5)
RISKS = np.array([0.005, 0.02, 0.1, 0.2, 0])
USUAL_MIX = (0.45, 0.35, 0.15, 0.05, 0)

# The kinds of task: editing, research and releases.
TASK_MIXES = np.array([(0.7, 0, 0.3, 0, 0), (0.25, 0.5, 0.25, 0, 0), (0.55, 0, 0.2, 0.25, 0)])
TASK_LENGTHS = np.array([2.5, 2.8, 2.7])
USUAL_TASKS = {"tasks": (0.6, 0.25, 0.15)}
OTHER_TASKS = {"tasks": (0.25, 0.5, 0.25)}

WEEKEND, WEDNESDAY = {"worse_days": (5, 6)}, {"worse_days": (2,)}
SYDNEY_WEEKEND = WEEKEND | {"utc_offset": 10}
AFTERNOONS = {"worse_hours": (15, 16, 17)}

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
    "true change, and task mix": (USUAL_TASKS | {"risk": 0.3, "speed": 0.25}, OTHER_TASKS),
    "a week, then Friday to Sunday in Sydney": (SYDNEY_WEEKEND, SYDNEY_WEEKEND | {"days": (4, 5, 6)}),
    "a week, then Tuesday and a bad Wednesday": (WEDNESDAY, WEDNESDAY | {"days": (1, 2)}),
    "whole days, then afternoons": (AFTERNOONS, AFTERNOONS | {"hours": (13, 18)}),
    "working days, then a weekend": (WEEKEND | {"days": range(5)}, WEEKEND | {"days": (5, 6)}),
    "true change, a week then two days": (WEEKEND, WEEKEND | {"days": (0, 1), "risk": 3, "speed": 2}),
}


def side(rng, number, *, conversations=150, mix=USUAL_MIX, tasks=None, cut=None, risk=1.0, speed=1.0,
         gives_up=False, days=range(7), hours=(9, 18), utc_offset=0, worse_days=(),
         worse_hours=()):  # fmt: skip
    """The rows that queries/compare/decisions.sql would give for one side."""
    if tasks:
        conversation, tool, chance = _calls_of_tasks(rng, conversations, tasks)
    else:
        calls = np.ceil(rng.lognormal(2.7, 0.8, conversations)).astype(int)
        conversation = np.repeat(np.arange(conversations), calls)
        tool = rng.choice(len(TOOLS), len(conversation), p=mix)
        chance = RISKS[tool]
    day, hour = rng.choice(days, conversations), rng.integers(*hours, conversations)
    is_worse = np.isin(day, worse_days) | np.isin(hour, worse_hours)
    chance = (
        risk
        * chance
        * np.where(is_worse, 3, 1)[conversation]
        * rng.gamma(2, 0.5, conversations)[conversation]
    )
    blocked = rng.random(len(tool)) < chance * np.minimum(0.5 + _depths(conversation) / 20, 2)
    if gives_up:
        conversation, tool, blocked = _giving_up(conversation, tool, blocked)
    patience = np.where(rng.random(conversations) < 0.1, 0.15, 0.7)
    tries = np.where(blocked, rng.geometric(patience[conversation]), 1)
    conversation, tool, blocked = (np.repeat(column, tries) for column in (conversation, tool, blocked))
    depth = _depths(conversation)
    seconds = speed * 1e-3 * (1 + depth / 20) ** 1.3 * rng.lognormal(0, 0.3, conversations)[conversation]
    seconds *= np.where(is_worse, 2, 1)[conversation]
    rows = pl.DataFrame({
        "hour": ((24 * day + hour - utc_offset) % 168)[conversation],
        "conversation": conversation + number * 10**6, "tool": TOOLS[tool], "depth": depth,
        "blocked": blocked, "duration_s": seconds * rng.lognormal(0, 0.7, len(depth)),
    })  # fmt: skip
    if cut:
        rows = rows.filter(depth <= rng.integers(cut[0], cut[1] + 1, conversations)[conversation])
    return as_decisions(rows, number)


def as_decisions(rows, number):
    """From `hour conversation tool depth blocked duration_s`, in order of depth."""
    next_allowed = pl.when(~pl.col("blocked")).then("depth").backward_fill().over("conversation", "tool")
    return rows.with_columns(
        pl.col("conversation").cast(pl.String),
        side=pl.lit(number), chosen=True, has_span=True, error=False, narrowing=False,
        allowed=~pl.col("blocked"), denied="blocked", obstructed="blocked",
        rule=pl.lit(None, pl.String),
        stuck=pl.col("blocked") & next_allowed.is_null(), cleared_depth=next_allowed,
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


def verdicts(rows):
    """The rows that `compare` gives for these decisions."""
    decisions = Decisions(rows)
    figures = [figure for family in FAMILIES for figure in family(decisions)]
    return judged([within_calendar(figure, decisions.calendar) for figure in figures]).to_dicts()


def alarms(scenario, runs):
    """The share of runs in which each metric, and "any tool" for the block rate, went up or down."""
    rng, raised = np.random.default_rng(list(SCENARIOS).index(scenario)), Counter()
    before, after = SCENARIOS[scenario]
    for _ in range(runs):
        rows = verdicts(pl.concat([side(rng, 0, **before), side(rng, 1, **after)]))
        moved = [row for row in rows if row["verdict"] in ("up", "down")]
        raised.update(row["metric"] for row in moved if row["tool"] is None)
        raised["any tool"] += any(row["tool"] and row["metric"] == "block_rate" for row in moved)
    return Counter({metric: count / runs for metric, count in raised.items()})


if __name__ == "__main__":
    shown = ["stuck_rate", "stuck_rate_adjusted", "block_rate", "block_rate_mix_adjusted", "any tool"]
    shown += ["p95_s", "p95_depth_adjusted_s"]
    print("| | " + " | ".join(f"`{metric}`" for metric in shown) + " |\n|---|" + "---:|" * len(shown))
    for name in SCENARIOS:
        found = alarms(name, int(sys.argv[1]) if sys.argv[1:] else 1000)
        print(f"| {name} | " + " | ".join(f"{found[metric]:.1%}" for metric in shown) + " |", flush=True)
