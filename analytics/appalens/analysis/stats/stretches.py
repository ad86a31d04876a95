"""Finds the stretches of time in which far more conversations than usual met some trouble.

A visit is one conversation's activity within a few minutes. Visits only propose stretches: each stretch is
then tested on its distinct conversations, so one agent that fails all night proves nothing.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, logsumexp

from appalens.analysis.stats.depth import Flags, Integers
from appalens.analysis.stats.rates import Floats

FALSE_ALARMS = 0.05  # shared among all series, and all the places at which a stretch could begin
ODDS_RATIOS = (3, 10, 100, 1000)  # how much likelier a hit may be within a stretch
LEAST_RATIO, LEAST_RISE = 2, 0.05  # of the share of conversations that are hit
ENOUGH_BEFORE = 30  # conversations, to know the usual level from the past alone
LONGEST_WITHOUT_PAST = 0.2  # of the visits; a longer opening stretch is itself the usual level
MOST_ROUNDS = 12
WIDEST_MARGIN_S = 1800


@dataclass(frozen=True)
class Visits:
    """In order of `first`. A hit's times are those of its first and last event, in seconds."""

    conversation: Integers
    first: Floats
    last: Floats
    hit: Flags


@dataclass(frozen=True)
class Stretch:
    start: float
    end: float
    during: Integers  # positions in `Visits`
    usual: Integers  # those that it was compared with
    log_p: float


def stretches(visits: Visits, *, series: int = 1) -> list[Stretch]:
    """The clearest first. `series` is the number of series that are searched, this one among them."""
    threshold = np.log(FALSE_ALARMS / (series * len(np.unique(visits.conversation))))
    found: list[Stretch] = []
    unexplained = np.arange(len(visits.hit))  # outside every stretch that was found
    unsearched = unexplained
    for _ in range(MOST_ROUNDS):
        tested = [_tested(visits, during, unexplained) for during in _proposals(visits, unsearched)]
        if not tested:
            break
        best = min(tested, key=lambda stretch: stretch.log_p)
        if best.log_p < threshold:
            found.append(best)
            unexplained = np.setdiff1d(unexplained, best.during, assume_unique=True)
        unsearched = np.setdiff1d(unsearched, best.during, assume_unique=True)
    return found


def log_chance(hit: int, among: int, other_hit: int, others: int) -> float:
    """Fisher's one-sided exact test: the log of the chance that `hit` or more of all hits fall `among`."""
    hits = hit + other_hit
    inside = np.arange(hit, min(among, hits) + 1)
    ways = _log_choose(among, inside) + _log_choose(others, hits - inside)
    return float(logsumexp(ways) - _log_choose(among + others, hits))


def _log_choose(n: int, k: Integers | int) -> Floats:
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


def _proposals(visits: Visits, positions: Integers) -> Iterator[Integers]:
    """For each odds ratio, the unbroken run of `positions` with the greatest likelihood ratio."""
    hit = visits.hit[positions]
    if hit.all() or not hit.any():
        return
    usual = hit.mean()
    opens_run = np.diff(positions, prepend=positions[0]) > 1
    proposed = set()
    for ratio in ODDS_RATIOS:
        raised = ratio * usual / (1 - usual + ratio * usual)
        scores = np.where(hit, np.log(raised / usual), np.log((1 - raised) / (1 - usual)))
        # No run may bridge a stretch that was taken out, so crossing one costs more than any run gains.
        barriers = np.cumsum(np.where(opens_run, np.abs(scores).sum(), 0))
        after = np.cumsum(scores) - barriers
        before = after - scores
        last = int(np.argmax(after - np.minimum.accumulate(before)))
        proposed.add((int(np.argmin(before[: last + 1])), last))
    for first, last in sorted(proposed):
        yield positions[first : last + 1]


def _tested(visits: Visits, during: Integers, unexplained: Integers) -> Stretch:
    usual = unexplained[unexplained < during[0]]
    has_past = len(np.unique(visits.conversation[usual])) >= ENOUGH_BEFORE
    if not has_past and len(during) <= LONGEST_WITHOUT_PAST * len(visits.hit):
        usual = np.setdiff1d(unexplained, during, assume_unique=True)
    (hit, among), (other_hit, others) = _conversations(visits, during), _conversations(visits, usual)
    log_p = 0.0
    if others and hit / among >= max(LEAST_RATIO * other_hit / others, other_hit / others + LEAST_RISE):
        log_p = log_chance(hit, among, other_hit, others)
    return Stretch(*_ends(visits, during), during, usual, log_p)


def _conversations(visits: Visits, positions: Integers) -> tuple[int, int]:
    """How many were hit, and how many there were."""
    conversation = visits.conversation[positions]
    return len(np.unique(conversation[visits.hit[positions]])), len(np.unique(conversation))


def _ends(visits: Visits, during: Integers) -> tuple[float, float]:
    """Trouble began between the last quiet visit and the first hit, so each end lies halfway to the next."""
    start, end = visits.first[during[0]], visits.last[during[visits.hit[during]]].max(initial=0)
    if during[0] > 0:
        start -= np.clip((start - visits.last[during[0] - 1]) / 2, 0, WIDEST_MARGIN_S)
    if during[-1] + 1 < len(visits.hit):
        end += np.clip((visits.first[during[-1] + 1] - end) / 2, 0, WIDEST_MARGIN_S)
    return float(start), float(end)
