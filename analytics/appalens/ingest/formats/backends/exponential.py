"""Recovers an exponential histogram's scale and indexes from formats that give only the buckets' edges."""

from __future__ import annotations

import math
from collections.abc import Sequence

from appalens.ingest.records.model import Point

Bucket = tuple[float, float, int]  # its lower edge, its upper edge and its count
_MAX_BUCKETS = 10_000


def set_buckets(point: Point, buckets: Sequence[Bucket], *, rounding: float = 0) -> bool:
    """Give `point` these buckets, whose edges are off by `rounding` at most.

    False, with the point left as it was, where the edges do not settle which buckets they are.
    """
    filled = [bucket for bucket in buckets if bucket[2]]
    positive = [(low, high, n) for low, high, n in filled if low > 0]
    negative = [(-high, -low, n) for low, high, n in filled if high < 0]  # by their distance from zero
    if any(not 4 * rounding < high - low < math.inf for low, high, _ in positive + negative):
        return False
    low, high, _ = max(positive + negative, key=lambda bucket: bucket[1], default=(1, 2, 0))
    scale = round(-math.log2(math.log2(high / low)))  # from the widest, which rounding changes least
    above, below = _side(positive, scale, rounding), _side(negative, scale, rounding)
    if above is None or below is None:
        return False
    zero = [(high, n) for low, high, n in buckets if low <= 0 <= high]
    point.scale, point.zero_count = scale, sum(n for _, n in zero)
    point.zero_threshold = max((high for high, _ in zero), default=0)
    point.positive_offset, point.positive_counts = above
    point.negative_offset, point.negative_counts = below
    return True


def _side(buckets: Sequence[Bucket], scale: int, rounding: float) -> tuple[int, list[int]] | None:
    """The first bucket's index, and the counts from there on. None if the edges are not of this scale."""
    counts = {}
    for low, high, n in buckets:
        index = round(math.log2(high) * 2.0**scale) - 1
        for edge, power in ((low, index), (high, index + 1)):
            if not math.isclose(edge, math.pow(2, power / 2.0**scale), abs_tol=rounding):
                return None
        counts[index] = n
    first, last = min(counts, default=0), max(counts, default=-1)
    if last - first > _MAX_BUCKETS:
        return None
    return first, [counts.get(index, 0) for index in range(first, last + 1)]
