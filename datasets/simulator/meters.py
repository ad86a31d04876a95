"""The cumulative metrics of one runtime, which begin again whenever it restarts."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from typing import Any

from .encodings import json_attribute
from .records import HOUR, SECOND, Attributes, Measurement

_BOUNDS = [0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1.0, 5.0, 30.0]
_INTERVAL = 6 * HOUR  # APPA's default is a minute, which would make the metrics the largest file


@dataclass(slots=True)
class _Stream:
    count: int = 0
    total: float = 0
    least: float = inf
    most: float = 0
    buckets: list[int] = field(default_factory=lambda: [0] * (len(_BOUNDS) + 1))

    def histogram(self) -> dict[str, Any]:
        spread = {"explicitBounds": _BOUNDS, "bucketCounts": list(map(str, self.buckets))}
        return {"count": str(self.count), "sum": self.total, "min": self.least, "max": self.most, **spread}


class Meter:
    def __init__(
        self, start: int, restarts: list[int], export: Callable[[list[dict[str, Any]]], None]
    ) -> None:
        self._restarts, self._export = restarts, export
        self._begin(start)

    def record(self, time: int, measurements: list[Measurement]) -> None:
        """Count what happened at `time`, which never goes back."""
        while self._due < time:
            self.flush()
        for instrument, labels, seconds in measurements:
            stream = self._streams[instrument][labels]
            stream.count += 1
            if seconds is not None:
                stream.total += seconds
                stream.least, stream.most = min(stream.least, seconds), max(stream.most, seconds)
                stream.buckets[bisect_left(_BOUNDS, seconds)] += 1

    def flush(self) -> None:
        """Make the export that is due next."""
        uptime = {"timeUnixNano": str(self._due), "asInt": str((self._due - self._start) // SECOND)}
        metrics = [self._metric(name, streams) for name, streams in self._streams.items()]
        self._export(
            [*metrics, {"name": "appa.runtime.uptime", "unit": "s", "gauge": {"dataPoints": [uptime]}}]
        )
        if self._due in self._restarts:
            self._begin(self._due + 1000)
        else:
            self._schedule(self._due)

    def _begin(self, start: int) -> None:
        self._start = start
        self._streams: dict[str, dict[Attributes, _Stream]] = defaultdict(lambda: defaultdict(_Stream))
        self._schedule(start)

    def _schedule(self, now: int) -> None:
        self._due = min([now + _INTERVAL, *(restart for restart in self._restarts if restart > now)])

    def _metric(self, name: str, streams: dict[Attributes, _Stream]) -> dict[str, Any]:
        is_histogram = name.endswith(".duration")
        points = [
            {
                "attributes": list(map(json_attribute, labels)),
                "startTimeUnixNano": str(self._start),
                "timeUnixNano": str(self._due),
                **(stream.histogram() if is_histogram else {"asInt": str(stream.count)}),
            }
            for labels, stream in streams.items()
        ]
        cumulative = {"dataPoints": points, "aggregationTemporality": 2}
        if is_histogram:
            return {"name": name, "unit": "s", "histogram": cumulative}
        return {"name": name, "sum": {**cumulative, "isMonotonic": True}}
