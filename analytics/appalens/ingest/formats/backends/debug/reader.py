"""Builds spans, logs and metric points from the blocks of detailed debug text."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TextIO

from msgspec.structs import replace

from appalens.errors import CutShort
from appalens.ingest.formats.backends.debug.blocks import Batch, Splitter, is_collector_log, unwrap
from appalens.ingest.formats.backends.debug.labelled_values import Fields, imitations, read_fields
from appalens.ingest.formats.backends.exponential import set_buckets
from appalens.ingest.formats.backends.values import iso_ns
from appalens.ingest.formats.readers import NotTelemetry, TextReader
from appalens.ingest.records.model import Fidelity, Log, Origin, Point, Span, SpanEvent, id_of

_KINDS = ("Unspecified", "Internal", "Server", "Client", "Producer", "Consumer")
_STATUS_CODES = ("Unset", "Ok", "Error")
_TYPES = {"Gauge": "gauge", "Sum": "sum", "Histogram": "histogram", "Summary": "summary",
          "ExponentialHistogram": "exponential_histogram"}  # fmt: skip
_BOUND = re.compile(r"ExplicitBounds #\d++: (\S++)")
_BUCKET = re.compile(r"Buckets #\d++, Count: (\d++)")
_EDGES = re.compile(r"Bucket [\[(]([^,]++), ([^\])]++)[\])], Count: (\d++)")
_QUANTILE = re.compile(r"QuantileValue #\d++: Quantile ([^,]++), Value (\S++)")
_SIX_DECIMALS = 1e-6
_WITHOUT_VALUE = re.compile(r"\s++-> [\w.]++:\s*+")
_WRAPPED = (
    "its lines were wrapped at the width of a console, so values such as policy ids are lost or broken; "
    "save it again with `cmd /c` or `Out-File -Width 100000`, or use the file exporter"
)
_OTLP_LINES = ('{"resourceSpans"', '{"resourceLogs"', '{"resourceMetrics"')


class DebugText(TextReader):
    format = "collector-debug-text"
    fidelity = Fidelity.FORGEABLE

    @staticmethod
    def recognises(head: str, path: Path) -> bool:
        return is_collector_log(head)

    def read(self, text: TextIO) -> None:
        splitter = Splitter()
        records = 0
        for line in unwrap(text):
            if line.text.startswith(_OTLP_LINES):
                self.out.warn("its lines of OTLP/JSON were not read; put them in a file of their own")
                self.out.line = line.number
                self.out.passed_over(line.text)
            if batch := splitter.feed(line):
                records += self._read_batch(batch)
        records += self._read_batch(splitter.close())
        if not records:
            raise NotTelemetry(
                "this Collector log holds no full record; set `verbosity: detailed` on the debug exporter "
                "or, better, use the file exporter"
            )

    def _read_batch(self, batch: Batch) -> int:
        self.out.new_request()
        origin, metric, records = Origin(), Fields("Metric"), 0
        for index, (block, lines) in enumerate(batch.parts()):
            self.out.line, texts = lines[0].number, [line.stamp + line.text for line in lines[1:]]
            records += block.is_record
            if any(_WITHOUT_VALUE.fullmatch(text) for text in texts):
                self.out.warn(_WRAPPED)
            if imitations(texts):
                self.out.warn("some text in it imitates the exporter's records, and was kept as text")
            # Nothing of the last resource or metric may pass to the next, should that be unreadable.
            if len(block.numbers) == 1:
                origin = Origin()
            elif block.kind == "Metric":
                metric = Fields("Metric")
            with self.out.record(texts):
                fields = read_fields(block.kind, texts)
                if block.kind.startswith("Resource"):
                    origin = Origin(resource=fields.attributes)
                elif block.kind.startswith("Scope"):
                    origin = _scoped(origin, fields)
                elif block.kind == "Metric":
                    metric = fields
                elif batch.doubtful_from is not None and index >= batch.doubtful_from:
                    raise ValueError("the batch has more records than announced, and this one may be forged")
                elif batch.is_cut and block is batch.blocks[-1] and block.kind != "LogRecord":
                    # A log needs no such guess, as it always ends with the line `Flags`.
                    raise ValueError(CutShort("the record is cut short"))
                elif block.kind == "Span":
                    self.out.span(_span(fields, origin))
                elif block.kind == "LogRecord":
                    self.out.log(_log(fields, origin))
                else:
                    self.out.point(self._point(fields, metric, origin))
        if records and batch.blocks[0].numbers != (0,):
            self.out.warn("it begins in the middle of a batch, whose records have lost their resource")
        if records and batch.announced not in (None, records):
            self.out.warn(
                f"the batch at line {batch.lines[0].number} has {records} records where its summary "
                f"announces {batch.announced}; the file exporter loses none and lets none be forged"
            )
        return records

    def _point(self, fields: Fields, metric: Fields, origin: Origin) -> Point:
        own, descriptor = fields.labelled, metric.labelled
        temporality = descriptor.get("AggregationTemporality", "").lower()
        point = Point(
            name=descriptor["Name"],
            type=_TYPES[descriptor["DataType"]],
            unit=descriptor.get("Unit"),
            temporality=temporality if temporality in ("delta", "cumulative") else None,
            monotonic=descriptor.get("IsMonotonic") == "true",
            start_ns=_time(own["StartTimestamp"]),
            time_ns=_time(own["Timestamp"]),
            count=None if fields.kind == "NumberDataPoints" else int(own["Count"]),
            attributes=fields.attributes,
            origin=origin,
        )
        point.value, point.sum, point.min, point.max = (
            float(own[label]) if label in own else None for label in ("Value", "Sum", "Min", "Max")
        )
        point.bounds = [float(bound) for (bound,) in _all(_BOUND, fields)]
        point.bucket_counts = [int(n) for (n,) in _all(_BUCKET, fields)]
        if point.bounds and len(point.bucket_counts) != len(point.bounds) + 1:
            raise ValueError("some buckets of this histogram are missing")
        point.quantiles = [float(quantile) for quantile, _ in _all(_QUANTILE, fields)]
        point.quantile_values = [float(value) for _, value in _all(_QUANTILE, fields)]
        edges = [(float(low), float(high), int(n)) for low, high, n in _all(_EDGES, fields)]
        if edges and not set_buckets(point, edges, rounding=_SIX_DECIMALS):
            self.out.warn(
                "some exponential buckets are too narrow for six decimals; only count and sum are kept"
            )
        return point


def _all(pattern: re.Pattern[str], fields: Fields) -> list[tuple[str, ...]]:
    return [match.groups() for line in fields.lines if (match := pattern.match(line))]


def _time(text: str) -> int | None:
    """From Go's `2026-09-21 14:13:20.127456789 +0000 UTC`."""
    if len(words := text.split()) < 3:
        raise ValueError(CutShort("a time is cut short"))
    day, clock, offset, *_ = words
    return iso_ns(f"{day}T{clock}{offset}") % 2**64 or None  # Go prints the unsigned time as a signed one


def _code(names: tuple[str, ...], name: str) -> int:
    if name not in names:
        raise ValueError(f"a kind or status is none of {', '.join(names)}")
    return names.index(name)


def _scoped(origin: Origin, fields: Fields) -> Origin:
    line = next((line for line in fields.lines if line.startswith("InstrumentationScope ")), "")
    name, space, version = line.removeprefix("InstrumentationScope ").rpartition(" ")
    if not space:  # an editor removed the space before an empty version
        name, version = version, ""
    return replace(origin, scope_name=name.strip(), scope_version=version, scope_attributes=fields.attributes)


def _span(fields: Fields, origin: Origin) -> Span:
    own = fields.labelled
    return Span(
        trace_id=own["Trace ID"],
        span_id=own["ID"],
        parent_span_id=own["Parent ID"],
        name=own["Name"],
        kind=_code(_KINDS, own["Kind"]),
        start_ns=_time(own["Start time"]),
        end_ns=_time(own["End time"]),
        status_code=_code(_STATUS_CODES, own["Status code"]),
        status_message=own["Status message"],
        attributes=fields.attributes,
        events=[
            SpanEvent(
                time_ns=_time(part.labelled["Timestamp"]),
                name=part.labelled["Name"],
                attributes=part.attributes,
            )
            for part in fields.parts
            if part.kind == "SpanEvent"
        ],
        links=[
            {
                "trace_id": id_of(part.labelled["Trace ID"], 16),
                "span_id": id_of(part.labelled["ID"], 8),
                "attributes": part.attributes,
            }
            for part in fields.parts
            if part.kind == "SpanLink"
        ],
        origin=origin,
    )


def _log(fields: Fields, origin: Origin) -> Log:
    own = fields.labelled
    if "Flags" not in own:
        raise ValueError(CutShort("the record is cut short"))
    return Log(
        trace_id=own["Trace ID"],
        span_id=own["Span ID"],
        time_ns=_time(own["Timestamp"]),
        observed_ns=_time(own["ObservedTimestamp"]),
        event_name=own.get("EventName"),
        severity_number=int(own["SeverityNumber"].rpartition("(")[2].rstrip(")")),
        severity_text=own.get("SeverityText"),
        body=fields.body,
        attributes=fields.attributes,
        origin=origin,
    )
