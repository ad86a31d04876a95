"""The DAG engine's spans and metrics, and AWP's JSON logs, as the records that every producer shares."""

from __future__ import annotations

import re
from collections.abc import Iterator

from appalens.ingest.formats.awp.structure import Record, name, nanoseconds, word
from appalens.ingest.records.identity import digest
from appalens.ingest.records.model import Log, Origin, Point, Span, id_of

SCOPE = "awp"
_SEVERITIES = {"DEBUG": 5, "INFO": 9, "WARNING": 13, "WARN": 13, "ERROR": 17, "CRITICAL": 21}


def _origin(run: str | None) -> Origin:
    return Origin(resource={"awp.run.id": run} if run else {}, scope_name=SCOPE)


def span_of(record: Record, run: str | None) -> Span:
    """AWP writes no trace id. A run is one trace, so the id is derived from the run's."""
    return Span(
        trace_id=digest("awp", run) if run else None,
        span_id=record["span_id"],
        parent_span_id=id_of(record["parent_id"], 8),
        name=name(record["name"]),
        start_ns=nanoseconds(record["start_time"]),
        end_ns=nanoseconds(record.get("end_time")),
        status_code={"ok": 1, "error": 2}.get(record.get("status", ""), 0),
        attributes=dict(record.get("attributes") or {}),
        origin=_origin(run),
    )


def points_of(record: Record, run: str | None) -> Iterator[Point]:
    """A run's counters start at zero and are written once, so each is a delta."""

    def point(key: str, type: str) -> Point:
        instrument, _, labels = key.removesuffix("}").partition("{")
        pairs = (pair.partition("=") for pair in re.split(r",(?=\w+=)", labels) if pair)
        return Point(
            name=instrument,
            type=type,
            unit="s" if instrument.endswith("_s") else None,
            temporality="delta",
            time_ns=nanoseconds(record.get("timestamp")),
            attributes={label: value for label, _, value in pairs},
            origin=_origin(run),
        )

    for key, value in record["counters"].items():
        counter = point(key, "sum")
        counter.monotonic, counter.value = True, float(value)
        yield counter
    for key, summary in record["histograms"].items():
        histogram = point(key, "histogram")
        histogram.count, histogram.bucket_counts = summary["count"], [summary["count"]]
        histogram.sum, histogram.min, histogram.max = (summary.get(part) for part in ("sum", "min", "max"))
        yield histogram


def log_of(record: Record, run: str | None) -> Log:
    context = record["ctx"] if isinstance(record["ctx"], dict) else {"ctx": record["ctx"]}
    fields = context | {k: v for k, v in record.items() if k not in ("timestamp", "level", "message", "ctx")}
    level = word(record["level"])
    return Log(
        trace_id=fields.pop("trace_id", None),
        span_id=fields.pop("span_id", None),
        time_ns=nanoseconds(record["timestamp"]),
        severity_number=_SEVERITIES.get((level or "").upper(), 0),
        severity_text=level,
        body=record["message"],
        attributes=fields,
        origin=_origin(name(fields.get("run_id") or fields.get("awp.run.id")) or run),
    )
