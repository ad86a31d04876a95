"""A seeded simulator of OpenAPPA's telemetry around a change of policy. See datasets/README.md."""

import os
from contextlib import ExitStack
from datetime import UTC, date, datetime, time
from heapq import heappop, heappush
from itertools import count
from math import inf
from pathlib import Path
from random import Random
from typing import Any

from .agent import Agent
from .encodings import Json, Protobuf
from .files import Exporter
from .meters import Meter
from .records import DAY, HOUR, SECOND, Trace
from .reports import Reporter
from .rules import Policy
from .runtime import Runtime
from .tally import Tally

__all__ = ["simulate"]

DEMO_CHECKS, DEMO_SEED, DEMO_START, DEMO_DAYS = 5000, 1, date(2026, 9, 7), 14

# Two runtimes share the traffic. All of these are fractions of the whole period.
_ROLLOUT = (0.44, 0.56)  # when each gets the new policy
_RESTARTS = ((0.25, 0.82), (0.61,))
_OUTAGE = (0.80, 0.84)  # of the annotator


def simulate(
    *,
    json: str | os.PathLike[str] | None = None,
    protobuf: str | os.PathLike[str] | None = None,
    checks: int = DEMO_CHECKS,
    seed: int = DEMO_SEED,
    start: date = DEMO_START,
    days: int = DEMO_DAYS,
) -> dict[str, Any]:
    """Simulate whole conversations until there are `checks` checks, and return their true figures.

    The folders `json` and `protobuf` each get the same records, as `traces`, `logs` and `metrics` with the
    suffix `.jsonl` or `.pb`. Runs that differ in any other argument share no ids, so their counts add up.
    """
    random = Random(f"{seed}/{start}/{days}/{checks}")
    calendar = _Calendar(start, days)
    before, after = Policy("before"), Policy("after")
    tallies = {name: Tally() for name in ("all", "before", "after")}
    reporter = Reporter()
    outage = range(*map(calendar.at, _OUTAGE))
    with ExitStack() as stack:
        exporters = [
            stack.enter_context(Exporter(Path(folder), encoding))
            for folder, encoding in ((json, Json()), (protobuf, Protobuf()))
            if folder is not None
        ]
        fleet = _Fleet(exporters, calendar, random)
        while (progress := tallies["all"].counts["checks"] / checks) < 1:
            now, machine = calendar.at(progress), random.randrange(len(_ROLLOUT))
            fleet.export_until(now)
            runtime = Runtime(random, after if progress >= _ROLLOUT[machine] else before, now, outage)
            Agent(runtime, reporter).converse()
            tallies["all"].add(runtime)
            tallies[runtime.policy.name].add(runtime)
            fleet.add(machine, runtime.traces)
        fleet.shut_down()
    return {
        "policy_ids": {"before": before.id, "after": after.id},
        **{name: tally.figures() for name, tally in tallies.items()},
        "report_snapshots": dict(reporter.snapshots),
    }


class _Calendar:
    def __init__(self, start: date, days: int) -> None:
        self.midnight = int(datetime.combine(start, time(), UTC).timestamp()) * SECOND
        self.days = days

    def at(self, fraction: float) -> int:
        """The time by which that fraction of the working hours, 8:00 to 18:00 UTC, has passed."""
        day, part = divmod(fraction * self.days, 1)
        return self.midnight + int(day) * DAY + int((8 + 10 * part) * HOUR)


class _Fleet:
    """Exports the traces of overlapping conversations in the order of time, and counts them in metrics."""

    def __init__(self, exporters: list[Exporter], calendar: _Calendar, random: Random) -> None:
        self._exporters = exporters
        self._meters = [
            Meter(
                calendar.midnight + random.randrange(HOUR),
                list(map(calendar.at, restarts)),
                self._export_metrics,
            )
            for restarts in _RESTARTS
        ]
        self._pending: list[tuple[int, int, Meter, Trace]] = []
        self._order = count()

    def add(self, machine: int, traces: list[Trace]) -> None:
        for trace in traces:
            heappush(self._pending, (trace.spans[-1].end, next(self._order), self._meters[machine], trace))

    def export_until(self, now: float) -> None:
        while self._pending and self._pending[0][0] < now:
            end, _, meter, trace = heappop(self._pending)
            meter.record(end, trace.measurements)
            for exporter in self._exporters:
                exporter.spans(trace.spans)

    def shut_down(self) -> None:
        self.export_until(inf)
        for meter in self._meters:
            meter.flush()

    def _export_metrics(self, metrics: list[dict[str, Any]]) -> None:
        for exporter in self._exporters:
            exporter.metrics(metrics)
