"""Recovers an exponential histogram's scale and indexes from formats that give only the buckets' edges."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from appalens.ingest.records.model import Point

_MAX_BUCKETS = 10_000


class _Magnitudes(NamedTuple):
    """A bucket on either side of zero, by the distance of its edges from zero."""

    is_negative: bool
    inner: float
    outer: float
    observations: int


def set_buckets(point: Point, buckets: Sequence[tuple[float, float, int]], *, rounding: float = 0) -> bool:
    """Give `point` these (low, high, count) buckets, whose edges are off by `rounding` at most.

    False, with the point left as it was, where the edges do not settle which buckets they are.
    """
    zero = [(high, n) for low, high, n in buckets if low <= 0 <= high]
    sided = [_Magnitudes(False, low, high, n) for low, high, n in buckets if n and low > 0]
    sided += [_Magnitudes(True, -high, -low, n) for low, high, n in buckets if n and high < 0]
    if any(not 4 * rounding < bucket.outer - bucket.inner < math.inf for bucket in sided):
        return False
    scale = 0
    if sided:
        widest = max(sided, key=lambda bucket: bucket.outer)
        scale = round(-math.log2(math.log2(widest.outer / widest.inner)))
    positive: dict[int, int] = {}
    negative: dict[int, int] = {}
    for bucket in sided:
        index = round(math.log2(bucket.outer) * 2.0**scale) - 1
        inner_fits = math.isclose(bucket.inner, _lower_edge(index, scale), abs_tol=rounding)
        outer_fits = math.isclose(bucket.outer, _lower_edge(index + 1, scale), abs_tol=rounding)
        if not (inner_fits and outer_fits):
            return False
        side = negative if bucket.is_negative else positive
        side[index] = bucket.observations
    if any(side and max(side) - min(side) > _MAX_BUCKETS for side in (positive, negative)):
        return False
    point.scale, point.zero_count = scale, sum(n for _, n in zero)
    point.zero_threshold = max((high for high, _ in zero), default=0)
    point.positive_offset, point.positive_counts = _dense(positive)
    point.negative_offset, point.negative_counts = _dense(negative)
    return True


def _lower_edge(index: int, scale: int) -> float:
    return math.pow(2, index / 2.0**scale)


def _dense(counts: dict[int, int]) -> tuple[int, list[int]]:
    first, last = min(counts, default=0), max(counts, default=-1)
    return first, [counts.get(index, 0) for index in range(first, last + 1)]
