"""Simulated fortnights with known truth, run through the search of `incidents`.

About 840 conversations begin, ten times as often by day as by night. They last a log-normal time, each has
a risk of its own, and one in fifty fails throughout. Each fortnight has 12 series, with usual levels from
0.5% to 20% of visits. An outage lasts four hours, at any time of day, and hits the 10 conversations in it.

`python tests/support/fortnights.py [RUNS]` prints the figures in docs/method.md.
"""

import sys

import numpy as np

from appalens.analysis.stats.stretches import Visits, stretches

HOUR, FORTNIGHT = 3600, 14 * 86400
LEVELS = (0.005, 0.02, 0.05, 0.2) * 3


def series(rng, level, outage=None):
    starts = rng.uniform(0, FORTNIGHT, 1530)
    starts = starts[rng.random(len(starts)) < np.where(starts % 86400 < 12 * HOUR, 1, 0.1)]
    if outage:
        others = starts[(starts < outage - HOUR / 2) | (starts > outage + 4 * HOUR)]
        starts = np.append(others, rng.uniform(outage, outage + 4 * HOUR, 10))
    slots = np.ceil(rng.lognormal(0, 0.7, len(starts))).astype(int)
    conversation = np.repeat(np.arange(len(starts)), slots)
    time = starts[conversation] + 600 * (
        np.arange(len(conversation)) - np.searchsorted(conversation, conversation)
    )
    risk = np.where(rng.random(len(starts)) < 0.02, 1, level * rng.gamma(2, 0.5, len(starts)))
    hit = rng.random(len(time)) < risk[conversation]
    if outage:
        hit |= (time >= outage) & (time < outage + 4 * HOUR)
    order = np.argsort(time)
    return Visits(conversation[order], time[order], time[order], hit[order])


def false_alarms(runs):
    """The share of quiet fortnights in which any series has a stretch."""
    rng = np.random.default_rng(1)
    raised = [any(stretches(series(rng, level), series=len(LEVELS)) for level in LEVELS) for _ in range(runs)]
    return np.mean(raised)


def outages(runs, level):
    """The shares of runs in which the outage is found, and in which both ends are right within an hour."""
    rng, found, dated = np.random.default_rng(2), [], []
    for _ in range(runs):
        start = rng.uniform(86400, FORTNIGHT - 86400)
        every = stretches(series(rng, level, start), series=len(LEVELS))
        near = [each for each in every if each.start < start + 4 * HOUR and each.end > start]
        found.append(bool(near))
        dated.append(
            any(max(abs(each.start - start), abs(each.end - start - 4 * HOUR)) <= HOUR for each in near)
        )
    return np.mean(found), np.mean(dated)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 300
    for usual in LEVELS[:4]:
        print(
            "usual level {:.1%}: found {:.1%}, dated {:.1%}".format(usual, *outages(count, usual)), flush=True
        )
    print(f"quiet fortnights with an incident: {false_alarms(count):.1%}")
