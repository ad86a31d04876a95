"""Finds the stretches of time in which far more conversations than usual met some trouble.

A visit is one conversation's activity within one slot of time. Visits only propose stretches: each stretch
is then tested on its distinct conversations, so one agent that fails all night proves nothing.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from math import log

import numpy as np

from appalens.analysis.stats.counts import AffectedCount
from appalens.analysis.stats.depth import Flags, Integers, first_of
from appalens.analysis.stats.rates import Floats

SLOT = timedelta(minutes=10)
SLOTS_A_DAY = timedelta(days=1) // SLOT
SHORT_PAUSE = timedelta(hours=1) // SLOT  # stretches with no more between them are one

FALSE_ALARMS = 0.03  # shared among all series, and all the slots at which a stretch could begin
ODDS_RATIOS = (3, 10, 100, 1000)  # how much likelier a hit may be within a stretch
LEAST_RATIO, LEAST_RISE = 2, 0.05  # of the share of conversations that are hit
CLEARLY_WORSE_PART = log(0.001)
CLEAR_OUTPOST = log(0.005)  # hits beyond a pause as long as the rest of a stretch need evidence of their own
SURE_SHARES = (0.001, 0.98)  # no share of events is taken to be nearer to 0 or 1
ENOUGH_BEFORE = 30  # conversations, to know the usual level from the past alone
LONGEST_WITHOUT_PAST = 0.2  # of the visits; a longer opening stretch is itself the usual level
DAYS_OF_A_HABIT = 3
MOST_STRETCHES = 8  # of one series; the clearest are found first
MOST_IN_VAIN = 3  # rounds of the search that find nothing


@dataclass(frozen=True)
class Visits:
    """In order of `slot`, which counts slots from a midnight. Conversations are numbered from 0."""

    conversation: Integers
    slot: Integers
    events: Integers
    trials: Integers


@dataclass(frozen=True)
class Stretch:
    first_slot: int
    last_slot: int
    usual_slots: Integers  # those that it was compared with
    has_past: bool  # they all lie before it
    log_p: float


def stretches(visits: Visits, *, series: int = 1) -> list[Stretch]:
    """In order of time. `series` is the number of series that are searched, this one among them."""
    joined: list[Stretch] = []
    for stretch in sorted(_Search(visits, series).run(), key=lambda each: each.first_slot):
        if joined and stretch.first_slot - joined[-1].last_slot - 1 <= SHORT_PAUSE:
            joined[-1] = replace(joined[-1], last_slot=stretch.last_slot)
        else:
            joined.append(stretch)
    return joined


@dataclass(frozen=True)
class _Candidate:
    during: Flags  # by slot, as is `usual`
    usual: Flags
    has_past: bool
    hit: Flags  # by visit
    count: AffectedCount  # of the conversations during it
    log_p: float


class _Search:
    """Slots without a visit do not exist here, so a quiet night neither opens nor closes a stretch."""

    def __init__(self, visits: Visits, series: int) -> None:
        self._conversation, self._events, self._trials = visits.conversation, visits.events, visits.trials
        opens_slot = first_of(visits.slot)
        self._slots, self._place = visits.slot[opens_slot], np.cumsum(opens_slot) - 1
        self._visits = np.bincount(self._place)
        # Where some trouble is usual, an outage stands out by the visits in which most trials fail.
        self._hits = (visits.events > 0, 2 * visits.events > visits.trials)
        self._threshold = log(FALSE_ALARMS / (series * len(self._slots)))
        self._unexplained = np.ones(len(self._slots), bool)  # outside every stretch that was found

    def run(self) -> Iterator[Stretch]:
        unsearched, in_vain = self._unexplained.copy(), 0
        found: list[_Candidate] = []
        while in_vain < MOST_IN_VAIN and len(found) < MOST_STRETCHES:
            candidates = [
                self._tested(during, hit) for hit in self._hits for during in self._proposed(hit, unsearched)
            ]
            if not candidates:
                break
            best = self._core(candidates)
            unsearched &= ~best.during
            if best.log_p < self._threshold and not self._is_habit(best):
                best = replace(best, during=self._with_sharp_ends(best))
                best = replace(best, during=self._without_outposts(best))
                self._unexplained &= ~best.during
                found.append(best)
            else:
                in_vain += 1
        for each in found:
            slots, usual = self._slots[each.during], each.usual & self._unexplained
            usual_slots = self._slots[usual if usual.any() else each.usual]
            yield Stretch(int(slots[0]), int(slots[-1]), usual_slots, each.has_past, each.log_p)

    def _proposed(self, hit: Flags, unsearched: Flags) -> Iterator[Flags]:
        """For each odds ratio, the unbroken run of unsearched slots with the greatest likelihood ratio."""
        hits = np.bincount(self._place, hit).astype(float)
        if not 0 < hits[unsearched].sum() < self._visits[unsearched].sum():
            return
        usual = hits[unsearched].sum() / self._visits[unsearched].sum()
        runs = set()
        for ratio in ODDS_RATIOS:
            raised = ratio * usual / (1 - usual + ratio * usual)
            first, last, gain = _best_run(_log_ratio(hits, self._visits - hits, raised, usual), unsearched)
            if gain > -self._threshold / 4:  # a weaker run is not worth its test
                runs.add((first, last))
        for first, last in sorted(runs):
            yield self._run(first, last)

    def _tested(self, during: Flags, hit: Flags) -> _Candidate:
        usual = self._unexplained & (self._slots < self._slots[during][0])
        count, others = self._count(during, hit), self._count(usual, hit)
        has_past = True
        is_short = self._visits[during].sum() <= LONGEST_WITHOUT_PAST * self._visits.sum()
        if others.among < ENOUGH_BEFORE and is_short and self._is_above_its_surroundings(during, hit):
            has_past, usual = False, self._unexplained & ~during
            others = self._count(usual, hit)
        log_p = count.log_chance_against(others) if _is_far_above(count, others) else 0.0
        return _Candidate(during, usual, has_past, hit, count, log_p)

    def _is_above_its_surroundings(self, during: Flags, hit: Flags) -> bool:
        """Otherwise it is only a piece of a long opening stretch."""
        visits_so_far = np.cumsum(self._visits)
        reach = visits_so_far[during][-1] + max(ENOUGH_BEFORE, self._visits[during].sum())
        near = self._unexplained & ~during & (visits_so_far <= reach)
        return _is_far_above(self._count(during, hit), self._count(near, hit))

    def _core(self, candidates: list[_Candidate]) -> _Candidate:
        """The clearest candidate or, if a part of it is clearly worse than its rest, that part. Two
        outages a day apart are together clearer than either."""
        best, *others = sorted(candidates, key=lambda each: each.log_p)
        for part in others:
            if part.log_p < self._threshold and best.during[part.during].all():
                rest = self._count(best.during & ~part.during, part.hit)
                if (
                    _is_far_above(part.count, rest)
                    and part.count.log_chance_against(rest) < CLEARLY_WORSE_PART
                ):
                    best = part
        return best

    def _with_sharp_ends(self, found: _Candidate) -> Flags:
        """Without the slots at either end whose share of events is more like the usual one than its own."""
        inside, outside = found.during[self._place], found.usual[self._place]
        shares = self._events / self._trials
        raised = np.clip(np.median(shares[inside & found.hit]) * found.hit[inside].mean(), *SURE_SHARES)
        usual = np.clip(shares[outside].mean(), *SURE_SHARES)
        if raised <= usual:
            return found.during
        # The trials of one visit are not independent, so they count as the root of their number.
        scores = _log_ratio(shares, 1 - shares, raised, usual) * np.sqrt(self._trials)
        first, last, _ = _best_run(np.bincount(self._place, scores).astype(float), found.during)
        sharp = self._run(first, last)
        return sharp if found.hit[sharp[self._place]].any() else found.during

    def _run(self, first: int, last: int) -> Flags:
        places = np.arange(len(self._slots))
        return (places >= first) & (places <= last)

    def _without_outposts(self, found: _Candidate) -> Flags:
        """In thin traffic, a run reaches out for hours to a hit or two that chance explains."""
        hit_slots = self._slots[self._place[found.hit & found.during[self._place]]]  # one for each visit
        usual, pauses, middle = (
            self._count(found.usual, found.hit),
            np.diff(hit_slots) - 1,
            len(hit_slots) // 2,
        )

        def is_chance(outside: Flags) -> bool:
            return self._count(found.during & outside, found.hit).log_chance_against(usual) > CLEAR_OUTPOST

        first, last = hit_slots[0], hit_slots[-1]
        for place in np.flatnonzero(pauses > 0):
            ended, resumed = hit_slots[place], hit_slots[place + 1]
            is_early = place + 1 < middle
            length = last - resumed + 1 if is_early else ended - first + 1
            if pauses[place] <= length:
                continue
            if is_early and is_chance(self._slots < resumed):
                first = resumed
            elif place >= middle and is_chance(self._slots > ended):
                last = ended
                break
        return np.asarray((self._slots >= first) & (self._slots <= last))

    def _is_habit(self, found: _Candidate) -> bool:
        """Whether those hours are much the same on other days, as when approvers sleep or a batch runs."""
        slots = self._slots[found.during]
        if slots[-1] - slots[0] >= SLOTS_A_DAY:
            return False
        day, time_of_day = np.divmod(self._slots - slots[0], SLOTS_A_DAY)
        same_hours = (time_of_day <= slots[-1] - slots[0]) & ~found.during
        days_hit = np.unique(day[self._place[found.hit & same_hours[self._place]]])
        if len(days_hit) < DAYS_OF_A_HABIT:
            return False
        return not _is_far_above(found.count, self._count(same_hours, found.hit))

    def _count(self, slots: Flags, hit: Flags) -> AffectedCount:
        """The distinct conversations that were hit in `slots`, among those that were there."""
        within = slots[self._place]
        affected, among = (np.bincount(self._conversation[rows]) for rows in (within & hit, within))
        return AffectedCount(int(np.count_nonzero(affected)), int(np.count_nonzero(among)))


def _log_ratio(hits: Floats, misses: Floats, raised: float, usual: float) -> Floats:
    """How much better a raised chance of a hit explains each entry than the usual chance does."""
    return hits * log(raised / usual) + misses * log((1 - raised) / (1 - usual))


def _best_run(scores: Floats, allowed: Flags) -> tuple[int, int, float]:
    """The first and last place of the unbroken run of allowed places with the greatest sum, and that sum."""
    scores = np.where(allowed, scores, -np.abs(scores).sum())  # more than any run gains
    after = np.cumsum(scores)
    before = after - scores
    gains = after - np.minimum.accumulate(before)
    last = int(np.argmax(gains))
    return int(np.argmin(before[: last + 1])), last, float(gains[last])


def _is_far_above(count: AffectedCount, others: AffectedCount) -> bool:
    if not others.among:
        return False
    return count.share >= max(LEAST_RATIO * others.share, others.share + LEAST_RISE)
