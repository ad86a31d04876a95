"""Which hours of the week two sides can be compared in.

Approvers go home and batch jobs run at night, so traffic at one time is no measure for traffic at another.
The week is cut into parts wherever the sides clearly cover it differently, and each part is compared with
itself. The cuts depend only on when conversations ran, never on how they went.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache

import numpy as np
from scipy.special import xlogy

from appalens.analysis.stats.arrays import Flags, Floats, Integers, sums_by_side

DAY, WEEK = 24, 168  # in hours. The hour WEEK stands for an unknown time.
HOURS = np.arange(WEEK)

# The G statistic from which a cut is made. The more cuts of a kind there are to try, the higher it is.
CLEAR_FOR_KINDS_OF_DAY, CLEAR_FOR_DAILY_HOURS, CLEAR_FOR_WEEKLY_HOURS = 3, 10, 18
ENOUGH_SHARED, FEWEST_SHARED = 20, 5  # conversations of each side in the parts that both cover
NEARBY_HOURS = 4  # sides whose typical hours are this close ran in the same part of the day
MIDDAY = 13  # the local hour around which a working day's traffic lies
CLEAR_RHYTHM = 0.2  # from 0 for even traffic around the clock to 1 for traffic in a single hour

OTHER_DAYS = "the sides cover different kinds of day, such as a weekend and working days"
OTHER_HOURS = "the sides cover different hours of the day"


@dataclass(frozen=True)
class Calendar:
    # For each hour of the week, and then for an unknown time, the number of its part.
    part: Integers = field(default_factory=lambda: np.zeros(WEEK + 1, np.intp))
    compares_other_weekdays: bool = False  # then one working day stands in for another
    obstacle: str | None = None  # why the sides cannot be compared at all

    @property
    def parts(self) -> int:
        return int(self.part.max()) + 1


@dataclass(frozen=True)
class _Cuts:
    """Ways to cut the week in two. `inside` has a row for each, which marks the hours on one side of it."""

    inside: Flags
    threshold: float


def calendar_of(side: Integers, conversation: Integers, hour: Integers) -> Calendar:
    """The arguments have one entry per record. Conversation 0 holds the records that name none."""
    stint = conversation * 2 + side
    share_of_conversation = 1 / np.bincount(stint)[stint]
    counts = sums_by_side(side, hour, share_of_conversation, WEEK + 1)
    counts, undated = counts[:, :WEEK], counts[:, WEEK]
    if (undated >= counts.sum(axis=1)).any():
        return Calendar()

    kinds = _Cuts(_kinds_of_day(counts.sum(axis=0)), CLEAR_FOR_KINDS_OF_DAY)
    daily, weekly = _Cuts(_spans(DAY), CLEAR_FOR_DAILY_HOURS), _Cuts(_spans(WEEK), CLEAR_FOR_WEEKLY_HOURS)
    by_weekday = _parts(counts, [kinds, daily, weekly])
    if _is_enough(counts, by_weekday):
        return Calendar(by_weekday, compares_other_weekdays=_shared(counts, HOURS // DAY) == 0)
    by_hour, by_kind = _parts(counts, [kinds, daily]), _parts(counts, [kinds])
    if _is_enough(counts, by_hour):
        return Calendar(by_hour, compares_other_weekdays=True)
    hours_apart = abs(np.angle(_rhythm(counts[0]) * np.conj(_rhythm(counts[1])))) / (2 * np.pi) * DAY
    if _is_enough(counts, by_kind) and hours_apart <= NEARBY_HOURS:
        return Calendar(by_kind, compares_other_weekdays=True)
    if _shared(counts, by_hour) >= FEWEST_SHARED:
        return Calendar(by_hour, compares_other_weekdays=True)
    obstacle = OTHER_HOURS if _is_enough(counts, by_kind) else OTHER_DAYS
    return Calendar(obstacle=f"{obstacle}, which could explain a change")


def _rhythm(counts: Floats) -> complex:
    """The mean of the traffic on a 24-hour dial. Its angle is the typical hour, and its length says how
    closely the traffic keeps to that hour."""
    return complex(np.average(np.exp(2j * np.pi * (HOURS + 0.5) / DAY), weights=counts))


def _kinds_of_day(counts: Floats) -> Flags:
    """Records have no time zone, so the local weekend is placed by when in the day the traffic runs. Where
    that does not show, the hours that are a weekend in only some time zones are kinds of their own."""
    rhythm = _rhythm(counts)
    if abs(rhythm) >= CLEAR_RHYTHM:
        typical_hour = np.angle(rhythm) / (2 * np.pi) * DAY % DAY
        return _weekend(round(MIDDAY - typical_hour))[None]
    far_east, far_west = _weekend(13), _weekend(-11)
    return np.array([far_east | far_west, far_east, far_west])


def _weekend(hours_ahead_of_utc: int) -> Flags:
    return (HOURS + hours_ahead_of_utc) % WEEK >= 5 * DAY


@cache
def _spans(period: int) -> Flags:
    """Every span of up to half a period, as it recurs in the week. The longer ones are their complements."""
    since_start = (HOURS - np.arange(period)[:, None]) % period
    return np.asarray(since_start < np.arange(1, period // 2 + 1)[:, None, None]).reshape(-1, WEEK)


def _parts(counts: Floats, cuts: list[_Cuts]) -> Integers:
    """Makes the clearest cut, and again in each half, until the sides cover each part alike."""
    inside = np.concatenate([each.inside for each in cuts]).astype(float)
    thresholds = np.concatenate([np.full(len(each.inside), each.threshold) for each in cuts])
    part = np.zeros(WEEK + 1, np.intp)
    pending = [np.ones(WEEK, bool)]
    while pending:
        hours = pending.pop()
        own = counts * hours
        whole, within = own.sum(axis=1, keepdims=True), own @ inside.T
        clarity = 2 * (_log_likelihood(within) + _log_likelihood(whole - within) - _log_likelihood(whole))
        best = np.argmax(clarity - thresholds)
        if clarity[best] > thresholds[best]:
            cut_off = hours & (inside[best] > 0)
            part[:WEEK][cut_off] = part.max() + 1
            pending += [cut_off, hours & ~cut_off]
    return part


def _log_likelihood(counts: Floats) -> Floats:
    """Of the sides on which the conversations of each column lie, at that column's own shares."""
    counts = np.maximum(counts, 0)
    totals = counts.sum(axis=0)
    return np.asarray(xlogy(counts, counts).sum(axis=0) - xlogy(totals, totals))


def _by_part(counts: Floats, part: Integers) -> Floats:
    return np.array([np.bincount(part[:WEEK], row) for row in counts], float)


def _shared(counts: Floats, part: Integers) -> float:
    """How many conversations have a counterpart on the other side."""
    return float(_by_part(counts, part).min(axis=0).sum())


def _is_enough(counts: Floats, part: Integers) -> bool:
    """Whether the parts that both sides cover hold half of one side, and enough of the other."""
    by_part, sizes = _by_part(counts, part), counts.sum(axis=1)
    covered = by_part[:, by_part.min(axis=0) >= 1].sum(axis=1) / sizes
    is_one_part = not part.any()
    return is_one_part or (
        covered.max() >= 0.5 and _shared(counts, part) >= min(ENOUGH_SHARED, sizes.min() / 2)
    )
