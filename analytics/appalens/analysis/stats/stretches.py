"""Finds the stretches of time in which far more conversations than usual met some trouble.

A visit is one conversation's activity within one slot of time. Visits only propose stretches: each stretch
is then tested on its distinct conversations, so one agent that fails all night proves nothing.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log
from typing import NamedTuple

import numpy as np

from appalens.analysis.stats.arrays import Flags, Integers, first_of
from appalens.analysis.stats.patterns import (
    HOUR,
    Hits,
    Pattern,
    best_run,
    find_pattern,
    is_far_above,
    log_ratio,
    pattern_like,
    raised_runs,
)
from appalens.analysis.stats.shares import AffectedShare

SHORT_PAUSE = HOUR  # stretches with no more between them are one

FALSE_ALARMS = 0.03  # shared among all series, and all the slots at which a stretch could begin
CLEARLY_WORSE_PART = log(0.001)
CLEAR_OUTPOST = log(0.005)  # hits beyond a pause as long as the rest of a stretch need evidence of their own
SURE_SHARES = (0.001, 0.98)  # no share of events is taken to be nearer to 0 or 1
ENOUGH_BEFORE = 30  # with this many earlier conversations, they alone give the usual level
LONGEST_WITHOUT_PAST = 0.2  # of the visits; a longer opening stretch is itself the usual level
MOST_IN_VAIN = 3  # rounds of the search that find nothing


class Visits(NamedTuple):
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
    patterns: tuple[Pattern, ...] = ()  # if it recurs; then it holds only their slots


def stretches(visits: Visits, *, series: int = 1) -> list[Stretch]:
    """In order of time, and then at most one for all that recurs. `series` is the number of series that are
    searched, this one among them."""
    threshold = log(FALSE_ALARMS / (series * np.count_nonzero(first_of(visits.slot))))
    found = sorted(_Search(visits, threshold).run(), key=lambda each: each.first_slot)
    joined: list[Stretch] = []
    for stretch in (each for each in found if not each.patterns):
        if joined and stretch.first_slot - joined[-1].last_slot - 1 <= SHORT_PAUSE:
            joined[-1] = replace(joined[-1], last_slot=stretch.last_slot)
        else:
            joined.append(stretch)
    return joined + [each for each in found if each.patterns]


@dataclass(frozen=True)
class _Candidate:
    during: Flags  # by slot, as is `usual`
    usual: Flags
    has_past: bool
    hit: Flags  # by visit
    count: AffectedShare  # of the conversations during it
    log_p: float


class _Search:
    """Slots without a visit do not exist here, so a quiet night neither opens nor closes a stretch."""

    def __init__(self, visits: Visits, threshold: float) -> None:
        self._all, self._threshold = visits, threshold
        opens_slot = first_of(visits.slot)
        self._slots, self._place = visits.slot[opens_slot], np.cumsum(opens_slot) - 1
        self._visits = np.bincount(self._place)
        # Where some trouble is usual, an outage stands out by the visits in which most trials fail.
        self._hits = (visits.events > 0, 2 * visits.events > visits.trials)
        self._unexplained = np.ones(len(self._slots), bool)  # outside every stretch that was found
        self._patterns: list[Pattern] = []

    def run(self) -> Iterator[Stretch]:
        unsearched, in_vain = self._unexplained.copy(), 0
        found: list[_Candidate] = []
        self._take_patterns()
        while in_vain < MOST_IN_VAIN:
            unsearched &= self._unexplained
            candidates = [
                self._tested(during, hit) for hit in self._hits for during in self._proposed(hit, unsearched)
            ]
            if not candidates:
                break
            best = self._core(candidates)
            if best.log_p >= self._threshold:
                in_vain += 1
                unsearched &= ~best.during
            elif pattern := pattern_like(self._rest(best.hit), *self._slots[best.during][[0, -1]]):
                self._take(pattern)
                unsearched &= ~best.during
            else:
                unsearched &= ~best.during
                best = replace(best, during=self._with_sharp_ends(best))
                best = replace(best, during=self._without_outposts(best))
                self._unexplained &= ~best.during
                found.append(best)
                self._take_patterns()  # which that stretch may have outshone
        for each in found:
            slots, usual = self._slots[each.during], each.usual & self._unexplained
            usual_slots = self._slots[usual if usual.any() else each.usual]
            yield Stretch(int(slots[0]), int(slots[-1]), usual_slots, each.has_past, each.log_p)
        if self._patterns:
            yield from self._recurring(tuple(self._patterns))

    def _take_patterns(self) -> None:
        for hit in self._hits:
            while pattern := find_pattern(self._rest(hit), self._threshold):
                self._take(pattern)

    def _take(self, pattern: Pattern) -> None:
        self._patterns.append(pattern)
        self._unexplained &= ~pattern.covers(self._slots)

    def _rest(self, hit: Flags) -> Hits:
        """The visits in the slots that nothing explains yet."""
        rest = self._unexplained[self._place]
        return Hits(self._all.slot[rest], self._all.conversation[rest], hit[rest])

    def _recurring(self, patterns: tuple[Pattern, ...]) -> Iterator[Stretch]:
        """The patterns as one stretch, and any of their times that was far worse than the others."""
        slot = self._all.slot
        covered = np.any([pattern.covers(slot) for pattern in patterns], axis=0)
        first, last = slot[covered][[0, -1]].tolist()
        hits = Hits(slot, self._all.conversation, self._hits[0])
        log_p = hits.count(covered).log_chance_against(hits.count(~covered))
        yield Stretch(first, last, self._slots[self._unexplained], True, log_p, patterns)
        within = Visits(*(column[covered] for column in self._all))
        yield from (each for each in _Search(within, self._threshold).run() if not each.patterns)

    def _proposed(self, hit: Flags, unsearched: Flags) -> Iterator[Flags]:
        runs = raised_runs(np.bincount(self._place, hit).astype(float), self._visits, unsearched)
        for (first, last), gain in sorted(runs.items()):
            if gain > -self._threshold / 4:  # a weaker run is not worth its test
                yield self._run(first, last)

    def _tested(self, during: Flags, hit: Flags) -> _Candidate:
        usual = self._unexplained & (self._slots < self._slots[during][0])
        count, others = self._count(during, hit), self._count(usual, hit)
        has_past = True
        is_short = self._visits[during].sum() <= LONGEST_WITHOUT_PAST * self._visits.sum()
        if others.among < ENOUGH_BEFORE and is_short and self._is_above_its_surroundings(during, hit):
            has_past, usual = False, self._unexplained & ~during
            others = self._count(usual, hit)
        log_p = count.log_chance_against(others) if is_far_above(count, others) else 0.0
        return _Candidate(during, usual, has_past, hit, count, log_p)

    def _is_above_its_surroundings(self, during: Flags, hit: Flags) -> bool:
        """Otherwise it is only a piece of a long opening stretch."""
        visits_so_far = np.cumsum(self._visits)
        reach = visits_so_far[during][-1] + max(ENOUGH_BEFORE, self._visits[during].sum())
        near = self._unexplained & ~during & (visits_so_far <= reach)
        return is_far_above(self._count(during, hit), self._count(near, hit))

    def _core(self, candidates: list[_Candidate]) -> _Candidate:
        """The clearest candidate or, if a part of it is clearly worse than its rest, that part. Two
        outages a day apart are together clearer than either."""
        best, *others = sorted(candidates, key=lambda each: each.log_p)
        for part in others:
            if part.log_p < self._threshold and best.during[part.during].all():
                rest = self._count(best.during & ~part.during, part.hit)
                if (
                    is_far_above(part.count, rest)
                    and part.count.log_chance_against(rest) < CLEARLY_WORSE_PART
                ):
                    best = part
        return best

    def _with_sharp_ends(self, found: _Candidate) -> Flags:
        """Without the slots at either end whose share of events is more like the usual one than its own."""
        inside, outside = found.during[self._place], found.usual[self._place]
        shares = self._all.events / self._all.trials
        raised = np.clip(np.median(shares[inside & found.hit]) * found.hit[inside].mean(), *SURE_SHARES)
        usual = np.clip(shares[outside].mean(), *SURE_SHARES)
        if raised <= usual:
            return found.during
        # The trials of one visit are not independent, so they count as the root of their number.
        scores = log_ratio(shares, 1 - shares, raised, usual) * np.sqrt(self._all.trials)
        first, last, _ = best_run(np.bincount(self._place, scores).astype(float), found.during)
        sharp = self._run(first, last)
        return sharp if found.hit[sharp[self._place]].any() else found.during

    def _run(self, first: int, last: int) -> Flags:
        places = np.arange(len(self._slots))
        return (places >= first) & (places <= last)

    def _without_outposts(self, found: _Candidate) -> Flags:
        """Trims the stretch. With little traffic it can reach for hours to one or two chance events."""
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

    def _count(self, slots: Flags, hit: Flags) -> AffectedShare:
        return Hits(self._all.slot, self._all.conversation, hit).count(slots[self._place])
