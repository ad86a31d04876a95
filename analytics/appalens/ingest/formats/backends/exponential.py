"""Recovers an exponential histogram's scale and indexes from formats that give only the buckets' edges."""

from __future__ import annotations

import math
from collections.abc import Sequence

from appalens.ingest.records.model import Point

_MAX_BUCKETS = 10_000


def set_buckets(point: Point, buckets: Sequence[tuple[float, float, int]], *, rounding: float = 0) -> bool:
    """Give `point` these (low, high, count) buckets, whose edges are off by `rounding` at most.

    False, with the point left as it was, where the edges do not settle which buckets they are.
    """
    zero = [(high, n) for low, high, n in buckets if low <= 0 <= high]
    # By magnitude, as (is negative, inner edge, outer edge, count).
    sided = [(False, low, high, n) for low, high, n in buckets if n and low > 0]
    sided += [(True, -high, -low, n) for low, high, n in buckets if n and high < 0]
    if any(not 4 * rounding < outer - inner < math.inf for _, inner, outer, _ in sided):
        return False
    scale = 0
    if sided:
        _, inner, outer, _ = max(sided, key=lambda bucket: bucket[2])
        scale = round(-math.log2(math.log2(outer / inner)))
    sides: tuple[dict[int, int], dict[int, int]] = ({}, {})
    for negative, inner, outer, n in sided:
        index = round(math.log2(outer) * 2.0**scale) - 1
        edges = zip((inner, outer), (index, index + 1), strict=True)
        if not all(math.isclose(edge, 2 ** (k / 2.0**scale), abs_tol=rounding) for edge, k in edges):
            return False
        sides[negative][index] = n
    if any(side and max(side) - min(side) > _MAX_BUCKETS for side in sides):
        return False
    point.scale, point.zero_count = scale, sum(n for _, n in zero)
    point.zero_threshold = max((high for high, _ in zero), default=0)
    point.positive_offset, point.positive_counts = _dense(sides[False])
    point.negative_offset, point.negative_counts = _dense(sides[True])
    return True


def _dense(counts: dict[int, int]) -> tuple[int, list[int]]:
    first, last = min(counts, default=0), max(counts, default=-1)
    return first, [counts.get(index, 0) for index in range(first, last + 1)]
