"""Which hours of the week two sides can be compared in.

Approvers go home and batch jobs run at night, so traffic at one time is no measure for traffic at another.
The week is cut into parts wherever the sides clearly cover it differently, and each part is compared with
itself. The cuts depend only on when conversations ran, never on how they went.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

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


class _Cut(NamedTuple):
    clarity: float  # by how much its G statistic exceeds the threshold for its kind
    inside: Flags  # the hours on one side of it


# Gives the clearest cut of one kind, from the conversations by side and hour.
_Cutter = Callable[[Floats], _Cut]


def calendar_of(side: Integers, hour: Integers, share_of_conversation: Floats) -> Calendar:
    """The arguments have one entry per record. The shares of one conversation on one side add up to 1."""
    counts = sums_by_side(side, hour, share_of_conversation, WEEK + 1)
    counts, undated = counts[:, :WEEK], counts[:, WEEK]
    if (undated >= counts.sum(axis=1)).any():
        return Calendar()

    kinds = partial(_cut_by_kind, _kinds_of_day(counts.sum(axis=0)))
    daily = partial(_cut_by_span, DAY, CLEAR_FOR_DAILY_HOURS)
    weekly = partial(_cut_by_span, WEEK, CLEAR_FOR_WEEKLY_HOURS)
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


def _cut_by_kind(kinds: Flags, counts: Floats) -> _Cut:
    clarity = _g_statistic((counts[:, None] * kinds).sum(axis=2), counts)
    return _Cut(float(clarity.max()) - CLEAR_FOR_KINDS_OF_DAY, kinds[np.argmax(clarity)])


def _cut_by_span(period: int, threshold: float, counts: Floats) -> _Cut:
    """Tries every span of up to half a period, as it recurs in the week. A longer one is what they leave."""
    by_hour = counts.reshape(2, -1, period).sum(axis=1)
    so_far = np.cumsum(np.hstack([np.zeros((2, 1)), by_hour, by_hour]), axis=1)
    length, start = np.divmod(np.arange(period, period * (period // 2 + 1)), period)
    clarity = _g_statistic(so_far[:, start + length] - so_far[:, start], counts)
    best = np.argmax(clarity)
    return _Cut(float(clarity[best]) - threshold, (HOURS - start[best]) % period < length[best])


def _parts(counts: Floats, cutters: list[_Cutter]) -> Integers:
    """Makes the clearest cut, and again in each half, until the sides cover each part alike."""
    part = np.zeros(WEEK + 1, np.intp)
    pending = [np.ones(WEEK, bool)]
    while pending:
        hours = pending.pop()
        clarity, inside = max((cut(counts * hours) for cut in cutters), key=lambda each: each.clarity)
        if clarity > 0:
            cut_off = hours & inside
            part[:WEEK][cut_off] = part.max() + 1
            pending += [cut_off, hours & ~cut_off]
    return part


def _g_statistic(inside: Floats, counts: Floats) -> Floats:
    """For each column of `inside`, how clearly the two sides differ in their share of it."""

    def log_likelihood(cells: Floats) -> Floats:
        cells = np.maximum(cells, 0)  # rounding can leave a little less
        return np.asarray(xlogy(cells, cells).sum(axis=0) - xlogy(cells.sum(axis=0), cells.sum(axis=0)))

    whole = counts.sum(axis=1, keepdims=True)
    return 2 * (log_likelihood(inside) + log_likelihood(whole - inside) - log_likelihood(whole))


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
