"""Turns Prometheus samples back into metric points: names, units and resources, and whole histograms."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from appalens.ingest.formats.backends.exponential import set_buckets
from appalens.ingest.formats.backends.names import dotted, flattened, split_resource
from appalens.ingest.formats.readers import NotTelemetry
from appalens.ingest.records.model import Attributes, Fidelity, Origin, Point
from appalens.ingest.records.rows import Rows

Labels = dict[str, str]


class _SeriesKey(NamedTuple):
    name: str
    labels: frozenset[tuple[str, str]]


class _Instrument(NamedTuple):
    name: str
    kind: str
    unit: str | None


class _NumberSample(NamedTuple):
    key: _SeriesKey
    time_ns: int | None
    value: float
    line: int | None


def _instruments(names: str, kind: str, unit: str | None, suffix: str) -> dict[str, _Instrument]:
    """By their names in Prometheus, where an exporter may or may not add `suffix`."""
    return {
        flattened(name) + ending: _Instrument(name, kind, unit)
        for name in names.split()
        for ending in ("", suffix)
    }


_COUNTERS = """appa.policy.decisions appa.external.calls appa.remedy.attempts appa.yell.reports
    appa.runtime.failures awp.agent.token_usage awp.agent.tool_calls awp.agent.errors awp.memory.operations
    awp.bus.messages"""
_DURATIONS = """appa.policy.check.duration appa.external.call.duration appa.remedy.duration
    awp.agent.execution_time awp.workflow.duration"""
_KNOWN = (
    _instruments(_COUNTERS, "counter", None, "_total")
    | _instruments(_DURATIONS, "histogram", "s", "_seconds")
    | _instruments("appa.runtime.uptime", "gauge", "s", "_seconds")
    | _instruments("awp.workflow.agent_count awp.workflow.evaluation_score", "gauge", None, "")
)
_EXPORTED = "exported_"
_SCRAPED_FROM = "scraped.instance"
NOT_A_COUNTER = (
    "this is the result of a function such as rate() or sum(), whose values are estimates and not the "
    "counter's own; query the raw samples, as in appa_policy_decisions_total[7d]"
)


@dataclass
class _DistributionSamples:
    """The samples that make up one point of a histogram or summary."""

    line: int | None
    totals: dict[str, float] = field(default_factory=dict)  # sum and count
    marks: dict[float, float] = field(default_factory=dict)  # buckets by `le`, or values by `quantile`


def is_known(name: str) -> bool:
    return flattened(name) in _KNOWN or flattened(name.rpartition("_")[0]) in _KNOWN


class PrometheusSeries:
    """Collects the samples of one result or scrape. Fill `types` with the families' types, where known."""

    def __init__(self, out: Rows) -> None:
        self.out, self.samples = out, 0
        self.has_unplaced = False  # whether one of APPA's or AWP's series names no resource
        self.types: dict[str, str] = {}
        self.targets: dict[tuple[str | None, str | None], Labels] = {}
        self._names: set[_SeriesKey] = set()
        self._points_before = out.tally.read["metric_points"]
        self._numbers: list[_NumberSample] = []
        self._scraped_from: dict[str | None, set[str]] = {}  # by job, where the series name no process
        self._parts: dict[_SeriesKey, dict[int | None, list[_DistributionSamples]]] = {}

    def add(self, name: str, labels: Labels, time_ns: int | None, value: float) -> None:
        labels = self._count(name, labels)
        family, _, suffix = name.rpartition("_")
        # APPA counts in whole numbers. Some servers keep a series' name through rate().
        is_appa_count = name.startswith("appa") and suffix in ("total", "bucket", "count") and is_known(name)
        if is_appa_count and value % 1 > 0:
            raise NotTelemetry(NOT_A_COUNTER)
        if suffix == "bucket" and "le" in labels:
            self.types[family] = "histogram"
            self._add_part(family, labels, float(labels.pop("le")), time_ns, value)
        elif suffix in ("sum", "count") and self._kind(family) in ("histogram", "summary"):
            self._add_part(family, labels, suffix, time_ns, value)
        elif self._kind(name) == "summary" and "quantile" in labels:
            self._add_part(name, labels, float(labels.pop("quantile")), time_ns, value)
        elif suffix != "created" or not (family in self.types or f"{family}_total" in self.types):
            self._numbers.append(_NumberSample(_key(name, labels), time_ns, value, self.out.line))

    def add_target(self, labels: Labels) -> None:
        """Take the labels of a `target_info` sample as the resource of its target's series."""
        labels = self._count("target_info", labels)
        self.targets[labels.get("job"), labels.get("instance")] = labels

    def add_native(self, name: str, labels: Labels, time_ns: int, histogram: dict[str, Any]) -> None:
        point = self._point(_key(name, self._count(name, labels)), time_ns, "exponential_histogram")
        point.count, point.sum = _whole(float(histogram["count"])), float(histogram["sum"])
        buckets = [
            (float(lo), float(hi), _whole(float(n))) for _, lo, hi, n in histogram.get("buckets") or ()
        ]
        if not set_buckets(point, buckets):
            self.out.warn("some native histograms have custom buckets, so only their count and sum are kept")
        self.out.point(point)

    def finish(self) -> None:
        """Write the points. They wait until now, as a target or a bucket may come last."""
        for key, time_ns, value, line in self._numbers:
            self.out.line = line
            with self.out.record((key.name, sorted(key.labels), time_ns)):
                point = self._point(key, time_ns, "sum" if self._kind(key.name) == "counter" else "gauge")
                point.value = value
                self.out.point(point)
        for key, by_time in self._parts.items():
            snapshots = [(time_ns, parts) for time_ns, copies in by_time.items() for parts in copies]
            widest = max((parts.marks.keys() for _, parts in snapshots), key=len)
            for time_ns, parts in snapshots:
                self.out.line = parts.line
                with self.out.record((key.name, sorted(key.labels), time_ns)):
                    if parts.marks and parts.marks.keys() < widest:  # that would look like a restart
                        raise ValueError("some buckets of this histogram are missing")
                    self._write_distribution(key, time_ns, parts)
        self.out.fidelity = Fidelity.TEXT
        if any(len(collectors) > 1 for collectors in self._scraped_from.values()):
            self.out.warn(
                "one job was scraped from several Collectors, whose totals are added; a runtime that two of "
                "them relayed counts twice unless it has a service.instance.id"
            )
        points = self.out.tally.read["metric_points"] - self._points_before
        self.out.tally.remarks.append(
            f"read {self.samples} samples of {len(self._names)} series as {points} metric points"
        )

    def _count(self, name: str, labels: Labels) -> Labels:
        """Count a sample, and give its labels without the empty ones, which Prometheus takes for absent."""
        labels = {key: value for key, value in labels.items() if value != "" and not key.startswith("__")}
        self._names.add(_key(name, labels))
        labels = _as_exported(labels)
        if _SCRAPED_FROM in labels and is_known(name):
            self._scraped_from.setdefault(labels.get("job"), set()).add(labels[_SCRAPED_FROM])
        self.samples += 1
        return labels

    def _kind(self, name: str) -> str:
        if known := _KNOWN.get(flattened(name)):
            return known.kind
        # A colon marks a recording rule, whose result is no counter whatever its name ends in.
        by_name = "counter" if name.endswith("_total") and ":" not in name else "gauge"
        declared = self.types.get(name, "untyped")
        return by_name if declared in ("untyped", "unknown") else declared

    def _add_part(
        self, family: str, labels: Labels, part: str | float, time_ns: int | None, value: float
    ) -> None:
        """`part` is "sum", "count" or a mark. With no time, a repeated part begins a new scrape."""
        scrapes = self._parts.setdefault(_key(family, labels), {}).setdefault(time_ns, [])
        if not scrapes or (time_ns is None and (part in scrapes[-1].marks or part in scrapes[-1].totals)):
            scrapes.append(_DistributionSamples(self.out.line))
        values: dict[Any, float] = scrapes[-1].totals if isinstance(part, str) else scrapes[-1].marks
        # One bucket can be two series, with `le` spelt 1 and 1.0. The lower count is the outdated one.
        values[part] = max(value, values.get(part, value))

    def _write_distribution(self, key: _SeriesKey, time_ns: int | None, parts: _DistributionSamples) -> None:
        point = self._point(key, time_ns, "summary" if self._kind(key.name) == "summary" else "histogram")
        marks, count = dict(sorted(parts.marks.items())), parts.totals.get("count")
        if point.type == "summary":
            point.quantiles, point.quantile_values = list(marks), list(marks.values())
        elif marks:
            if count is not None:
                marks.setdefault(math.inf, count)
            if math.inf not in marks:
                raise ValueError("the histogram has no +Inf bucket; query all its buckets")
            # A scrape is not atomic, so a running total can be below the one before it.
            running = list(accumulate(map(_whole, marks.values()), max))
            point.bounds, count = list(marks)[:-1], running[-1]
            point.bucket_counts = [high - low for low, high in pairwise([0, *running])]
        point.count, point.sum = None if count is None else _whole(count), parts.totals.get("sum")
        # _bucket, _count and _sum are often queried apart. The copy that tells most is kept.
        self.out.fidelity = Fidelity.TEXT
        if not marks:
            self.out.fidelity -= 4
        if point.count is None:
            self.out.fidelity -= 4
        if point.sum is None:
            self.out.fidelity -= 2
        self.out.point(point)

    def _point(self, key: _SeriesKey, time_ns: int | None, type: str) -> Point:
        name, _, unit = _KNOWN.get(flattened(key.name), _Instrument(key.name, type, None))
        labels = dict(key.labels)
        target = self.targets.get((labels.get("job"), labels.get("instance")), {})
        resource, own = split_resource({dotted(label): value for label, value in labels.items()})
        resource = {dotted(label): value for label, value in target.items()} | resource
        _name_target(resource, own.pop("job", None), own.pop("instance", None))
        if _SCRAPED_FROM in own:
            resource[_SCRAPED_FROM] = own.pop(_SCRAPED_FROM)
        if not resource and is_known(key.name):
            self.has_unplaced = True
        own.pop("otel_scope_schema_url", None)
        scope, version = own.pop("otel_scope_name", None), own.pop("otel_scope_version", None)
        return Point(
            name=name,
            type=type,
            unit=unit,
            temporality=None if type in ("gauge", "summary") else "cumulative",
            monotonic=type == "sum",
            time_ns=time_ns,
            attributes=own,
            origin=Origin(resource=resource, scope_name=scope, scope_version=version),
        )


def _key(name: str, labels: Labels) -> _SeriesKey:
    return _SeriesKey(name, frozenset(labels.items()))


def _as_exported(labels: Labels) -> Labels:
    """A scrape without honor_labels puts the target's labels first, and renames the series' own."""
    own = dict(labels)
    if "exported_job" in own and "instance" in own:
        collector = own.pop("instance")
        if "exported_instance" not in own:  # then only their Collectors tell processes apart
            own[_SCRAPED_FROM] = collector
    # Each further scrape, as in federation, adds the prefix again, so the longest name is the first given.
    for name in sorted(labels, key=len):
        original = name
        while original.startswith(_EXPORTED):
            original = original.removeprefix(_EXPORTED)
        if original != name and (original in labels or original in ("job", "instance")):
            own[original] = own.pop(name)
    return own


def _name_target(resource: Attributes, job: str | None, instance: str | None) -> None:
    """`job` is [namespace/]service and `instance` its id. One that says something else is kept as it is."""
    resource.pop("job", None)
    resource.pop("instance", None)
    namespace, _, service = (job or "").rpartition("/")
    if namespace:
        resource.setdefault("service.namespace", namespace)
    if job and resource.setdefault("service.name", service) != service:
        resource["job"] = job
    if instance and resource.setdefault("service.instance.id", instance) != instance:
        resource["instance"] = instance


def _whole(count: float) -> int:
    if not (count >= 0 and count % 1 == 0):
        raise ValueError("a count of this histogram is not a whole number")
    return int(count)
