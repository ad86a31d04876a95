"""False alarms of the interval for mean amounts, on simulated amounts whose truth is known.

`python tests/support/heavy_tails.py 2000` prints the tables of docs/method.md.
"""

import sys

import numpy as np
from scipy.special import stdtrit

from appalens.analysis.stats.means import high_amounts, is_high_group, mean_change

SIZES = [(5, 5), (10, 10), (30, 30), (100, 8), (100, 100)]
WORKFLOW_TOKENS = np.array([5_000, 40_000, 400_000])


def per_run(draw):
    return lambda random, n: (draw(random, n), np.ones(n))


def sessions(random, n):
    """Lengths vary, each session has a level of its own, and a turn costs more the later it comes."""
    turns = np.ceil(random.lognormal(1.5, 0.9, n))
    levels = random.lognormal(0, 0.7, n)
    amounts = [
        level * (random.lognormal(0, 1, int(count)) * np.sqrt(np.arange(1, count + 1))).sum()
        for level, count in zip(levels, turns, strict=True)
    ]
    return np.array(amounts), turns


SHAPES = {
    "log-normal, σ = 0.5": per_run(lambda random, n: random.lognormal(0, 0.5, n)),
    "log-normal, σ = 1": per_run(lambda random, n: random.lognormal(0, 1, n)),
    "log-normal, σ = 2": per_run(lambda random, n: random.lognormal(0, 2, n)),
    "Pareto, α = 1.5": per_run(lambda random, n: 1 + random.pareto(1.5, n)),
    "one run in 20 takes 30 times as much": per_run(
        lambda random, n: random.lognormal(0, 0.3, n) * np.where(random.random(n) < 0.05, 30, 1)
    ),
    "turns of sessions": sessions,
    "rare counts, 0.3 a run": per_run(lambda random, n: random.negative_binomial(0.5, 0.625, n)),
    "scores, one in ten poor": per_run(
        lambda random, n: np.where(random.random(n) < 0.1, random.beta(2, 6, n), random.beta(30, 3, n))
    ),
}


def side_by_side(before, after):
    """A row per side and a column per conversation."""
    return np.array([np.r_[before, np.zeros(len(after))], np.r_[np.zeros(len(before)), after]])


def ours(before, after):
    amounts, trials = (side_by_side(before[part], after[part]) for part in (0, 1))
    return mean_change(amounts, trials).verdict(0) in ("up", "down")


def welch(before, after):
    """The textbook interval on each conversation's own mean, for comparison."""
    sides = [amounts / trials for amounts, trials in (before, after)]
    variances = np.array([side.var(ddof=1) / len(side) for side in sides])
    if not variances.any():
        return False
    freedom = variances.sum() ** 2 / sum(v**2 / (len(s) - 1) for v, s in zip(variances, sides, strict=True))
    return abs(sides[1].mean() - sides[0].mean()) > stdtrit(freedom, 0.975) * np.sqrt(variances.sum())


def alarms(shape, sizes, runs, *, factor=1, test=ours):
    """The share of comparisons with the verdict up or down, where after is `factor` times before."""
    random, raised = np.random.default_rng(1), 0
    for _ in range(runs):
        before, (amounts, trials) = (SHAPES[shape](random, n) for n in sizes)
        raised += test(before, (amounts * factor, trials))
    return raised / runs


def alarms_with_other_mix(sizes, runs, *, factor=1):
    """The same for the plain and the adjusted mean, where the costliest workflow triples its share."""
    random, raised = np.random.default_rng(1), np.zeros(2)
    for _ in range(runs):
        mixes = ([0.55, 0.3, 0.15], [0.25, 0.3, 0.45])
        groups = [random.choice(3, n, p=mix) for n, mix in zip(sizes, mixes, strict=True)]
        before, after = (WORKFLOW_TOKENS[each] * random.lognormal(0, 0.7, len(each)) for each in groups)
        amounts = side_by_side(before, after * factor)
        changes = (mean_change(amounts, np.sign(amounts), by) for by in (None, np.concatenate(groups)))
        raised += [change.verdict(0) in ("up", "down") for change in changes]
    return raised / runs


def standouts(sessions, runs, *, spread, factor=1):
    """How often a session, and how often one of two agents, stands out. The first session, or agent, costs
    `factor` times as much."""
    random, raised = np.random.default_rng(1), np.zeros(2)
    for _ in range(runs):
        own, others = random.lognormal(0, spread, (2, sessions))
        dearer = is_high_group(own * factor, others, groups=2) or is_high_group(
            others, own * factor, groups=2
        )
        raised += [high_amounts(np.r_[own[0] * factor, own[1:]]).any(), dearer]
    return raised / runs


def main(runs):
    def row(name, shares):
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)

    print("No change; the last column is Welch's interval at 100 and 8", SIZES)
    for shape in SHAPES:
        row(shape, [*(alarms(shape, n, runs) for n in SIZES), alarms(shape, (100, 8), runs, test=welch)])
    plain, adjusted = np.transpose([alarms_with_other_mix(sizes, runs) for sizes in SIZES])
    row("other mix, plain", plain)
    row("other mix, adjusted", adjusted)
    print("Doubled")
    for shape in ("log-normal, σ = 0.5", "log-normal, σ = 1", "log-normal, σ = 2", "turns of sessions"):
        row(shape, [alarms(shape, sizes, runs, factor=2) for sizes in SIZES])
    row("other mix, adjusted", [alarms_with_other_mix(sizes, runs, factor=2)[1] for sizes in SIZES])
    print("A session, and an agent, that stands out; of 10, 30 and 100 sessions each")
    for spread, factor in ((0.5, 1), (1, 1), (0.5, 3), (0.5, 20), (1, 20)):
        shares = np.transpose([standouts(n, runs, spread=spread, factor=factor) for n in (10, 30, 100)])
        row(f"σ = {spread}, {factor} times", shares.ravel())


if __name__ == "__main__":
    main(int(sys.argv[1]))
