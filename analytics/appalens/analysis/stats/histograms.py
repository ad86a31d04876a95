"""Quantiles estimated from histogram buckets, by Prometheus's rules."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple


class BucketQuantile(NamedTuple):
    """An estimate, and the bounds of the bucket that holds the true value. An open end is None."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


def explicit_quantile(q: float, bounds: Sequence[float], counts: Sequence[float]) -> BucketQuantile:
    """`counts` are per bucket and one longer than `bounds`, as the last bucket is open."""
    running = list(accumulate(accumulate(counts), max))
    if not bounds or running[-1] <= 0:
        return BucketQuantile()
    rank = q * running[-1]
    index = next(i for i, total in enumerate(running) if total >= rank)
    if index == len(bounds):
        return BucketQuantile(bounds[-1], bounds[-1], None)
    high = bounds[index]
    if index == 0 and high <= 0:
        return BucketQuantile(high, None, high)
    low, below = (bounds[index - 1], running[index - 1]) if index else (0.0, 0.0)
    if running[index] == below:
        return BucketQuantile()
    return BucketQuantile(low + (high - low) * (rank - below) / (running[index] - below), low, high)


def exponential_quantile(
    q: float, counts: Mapping[tuple[int, int, int], float], zero_threshold: float = 0.0
) -> BucketQuantile:
    """`counts` is keyed by (sign, scale, index), with sign 0 for the zero bucket.

    Buckets are merged at the coarsest scale, so the counts of an earlier point may be given as negative.
    """
    scale = min((own for sign, own, _ in counts if sign), default=0)
    merged: dict[tuple[int, int], float] = defaultdict(float)
    for (sign, own, index), count in counts.items():
        merged[sign, index >> (own - scale) if sign else 0] += count
    filled = sorted((key for key in merged if merged[key]), key=lambda key: (key[0], key[0] * key[1]))
    if not filled or min(merged.values()) < 0:
        return BucketQuantile()
    running = list(accumulate(merged[key] for key in filled))
    rank = q * running[-1]
    (sign, index), reached = next(pair for pair in zip(filled, running, strict=True) if pair[1] >= rank)
    fraction = 1 - (reached - rank) / merged[sign, index]
    if sign == 0:
        low = -zero_threshold if filled[0][0] < 0 or len(filled) == 1 else 0.0
        high = zero_threshold if filled[-1][0] > 0 or len(filled) == 1 else 0.0
        return BucketQuantile(low + (high - low) * fraction, low, high)
    steps = (fraction, 0, 1) if sign > 0 else (1 - fraction, 1, 0)
    try:
        return BucketQuantile(*(sign * math.exp2(math.ldexp(index + step, -scale)) for step in steps))
    except OverflowError:
        return BucketQuantile()
