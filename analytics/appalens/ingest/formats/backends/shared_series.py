"""Finds counters that several processes write to, which Prometheus shows as one series."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

SHARED_SERIES = (
    "several processes seem to share one series, which jumps between their counts, so no total can be told "
    "and none of that target's series was loaded; give each process a service.instance.id, or load OTLP"
)
_NEAR_SAMPLES = 4
_NEAR_SECONDS = 180


def is_shared(times: Sequence[float], values: Sequence[float]) -> bool:
    """Whether the counter falls twice in quick succession, each time from and to a count that has grown.

    A process that restarts takes long to regain its count. Two that take turns are back at once.
    """
    falls = [index for index in range(1, len(values)) if 0 < values[index] < values[index - 1]]
    for first, second in pairwise(falls):
        is_near = second - first <= _NEAR_SAMPLES or times[second] - times[first] <= _NEAR_SECONDS
        if is_near and values[second - 1] >= values[first - 1] and values[second] >= values[first]:
            return True
    return False
