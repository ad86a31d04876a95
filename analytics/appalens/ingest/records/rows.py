"""Collects one file's records: checks each, gives it its identity, removes its content, builds tables."""

from __future__ import annotations

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from msgspec.structs import asdict

from appalens.errors import CutShort
from appalens.ingest.files import limits
from appalens.ingest.privacy.options import LEVELS, ContentRules
from appalens.ingest.privacy.tables import TableRedactor
from appalens.ingest.records import identity, mentions
from appalens.ingest.records.context import Context, WorkerShare
from appalens.ingest.records.model import (
    Attributes,
    Document,
    Fidelity,
    Log,
    Origin,
    Point,
    Span,
    id_of,
    text_of,
)
from appalens.ingest.records.producer import Marks, Producer, owners
from appalens.ingest.records.runtime_tables import COUNTED_AS_LOGS
from appalens.ingest.records.tables import EVENT_COLUMNS, SCHEMAS, SPAN_COLUMNS
from appalens.ingest.records.tally import MAX_LISTED_REJECTS, Reject, Tally

BATCH_ROWS = 10_000
BATCH_TEXT = 32 * limits.MIB

# What reading a record of the wrong shape raises.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


class Rows:
    """The sink that readers write to. Full batches go to `emit` as (table name, Arrow table)."""

    def __init__(
        self,
        path: Path,
        rules: ContentRules,
        emit: Callable[[str, pa.Table], None],
        producers: Sequence[Producer],
    ) -> None:
        self.path, self.rules, self.tally = path, rules, Tally()
        self.format, self.fidelity = "", int(Fidelity.EXACT)
        self.line: int | None = None
        self.offset: int | None = None
        self.producers, self._emit = producers, emit
        self.context, self.share = Context(), WorkerShare()
        # Set for a small file. It takes the rows in place of `emit`, so that many files share one table.
        self.hold: Callable[[str, list[dict[str, Any]]], None] | None = None
        self.spend_text: Callable[[int], None] = lambda length: None  # raises past the file's limit
        self._rows: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        self._origins: set[int] = set()
        self._last_origin: tuple[Origin, str, int] | None = None
        self._seen: Counter[str] = Counter()
        self._position = self._waiting_events = self._waiting_text = 0
        self._redactor = TableRedactor(rules.redactor)

    @property
    def stored_fidelity(self) -> int:
        """A redacted copy outranks a plain one of the same format."""
        return self.fidelity + 1 if self.rules.redacts else self.fidelity

    def span(self, span: Span) -> None:
        _check_times(span.start_ns, span.end_ns, *(event.time_ns for event in span.events))
        span.trace_id, span.span_id = id_of(span.trace_id, 16), id_of(span.span_id, 8)
        span.attributes = _texts(span.attributes)
        _check_names(span.attributes, SPAN_COLUMNS)
        for event in span.events:
            event.attributes = _texts(event.attributes)
            _check_names(event.attributes, EVENT_COLUMNS)
        length = self._count_text(_text_length(span))
        same = "" if span.trace_id and span.span_id else self.occurrence(identity.span_content(span))
        self._set_content_apart("spans", span, same, length)
        row = asdict(span) | _ids(span) | _columns(span.attributes, SPAN_COLUMNS)
        row["parent"] = _number(id_of(span.parent_span_id, 8))
        row["events"] = [
            {"time_ns": e.time_ns or None, "name": e.name or None} | _columns(e.attributes, EVENT_COLUMNS)
            for e in span.events
        ]
        row["links"] = text_of(span.links) if span.links else None
        self._add("spans", row, same, span.origin)
        self._waiting_events += len(span.events)
        if self._waiting_events >= limits.SPAN_EVENTS:
            self.flush()

    def log(self, log: Log) -> None:
        log.trace_id, log.span_id = id_of(log.trace_id, 16), id_of(log.span_id, 8)
        log.attributes, log.body = _texts(log.attributes), text_of(log.body) or None
        self._check_log_times(log)
        _check_names(log.attributes, EVENT_COLUMNS)
        length = self._count_text(_text_length(log))
        log.event_name, position = log.event_name or None, None
        event = log.attributes.get(identity.EVENT_NAME)
        if event and log.trace_id and log.span_id:
            chunk = log.attributes.get(identity.CHUNK_INDEX)
            same = identity.appa_log(event, chunk, log.time_ns or log.observed_ns or None)
        else:
            log.origin = _canonical(log.origin)
            same, position = self.occurrence(identity.log_content(log)), self._position
            self._position += 1
        if not event and log.body and not owners(self.producers, Marks.of(log)):
            self.passed_over(log.body)  # a log shipper may have put one of APPA's records into it
        self._set_content_apart("logs", log, same, length)
        row = asdict(log) | _ids(log) | _columns(log.attributes, EVENT_COLUMNS) | {"position": position}
        self._add("logs", row, same, log.origin)

    def _check_log_times(self, log: Log) -> None:
        """An impossible time rejects a producer's log. Any other log only loses it, as no figure uses it."""
        is_undatable = _is_impossible_time(log.time_ns) and identity.EVENT_NAME not in log.attributes
        if is_undatable and not owners(self.producers, Marks.of(log)):
            log.time_ns = None
            self.warn("a log's time lies after April 2262, so the log is stored without it")
        _check_times(log.time_ns, log.observed_ns)

    def point(self, point: Point) -> None:
        _check_times(point.start_ns, point.time_ns)
        if any(point.name.startswith(f"{producer.name}.") for producer in self.producers):
            _check_counts(point)
        point.attributes, point.unit = _texts(point.attributes), point.unit or None
        _check_length(self._count_text(_text_length(point)), limits.RECORD_TEXT)
        point.origin = _canonical(point.origin)
        if self._last_origin and self._last_origin[0] == point.origin:
            point.origin = self._last_origin[0]  # whose id is known
        stream = identity.stream(point)
        same = f"{stream}:{point.start_ns or 0}:{point.time_ns or 0}"
        if not point.time_ns:  # a snapshot with no time is told from the next one by its values alone
            same += ":" + identity.digest(point.value, point.count, point.sum, point.bucket_counts)
        self._add("metric_points", asdict(point) | {"stream": stream}, same, point.origin)

    def document(self, document: Document, content: dict[str, Any] | None = None) -> None:
        """Add a document whose `data` holds no content; the content, by field, goes in `content`."""
        _check_times(document.time_ns)
        same = f"{document.producer}:{document.kind}:{document.identity}"
        if self.rules.redacts:
            field = next(p.subject_field for p in self.producers if p.name == document.producer)
            document = self.rules.redact_document(document, field)
        data = json.dumps(document.data, ensure_ascii=False)
        _check_length(self._count_text(len(data)), limits.DOCUMENT_TEXT)
        self._content("documents", same, content or {})
        self._add("documents", asdict(document) | {"data": data, "position": self.line}, same)

    def table(self, name: str, table: pa.Table) -> None:
        """Add rows that are already in the shape of `SCHEMAS[name]`."""
        self.tally.formats.add(self.format)
        self.tally.read["logs" if name in COUNTED_AS_LOGS else name] += table.num_rows
        self._redact_and_emit(name, table)

    def already_loaded(self, name: str, count: int) -> None:
        """Count records that the reader passes over because the store has them."""
        self.tally.read[name] += count
        self.tally.already_loaded += count

    def origin(self, origin: Origin) -> int:
        """The id under which `origin` is stored."""
        last = self._last_origin
        if last and last[0] is origin and last[1] == self.format:
            return last[2]
        stored = _canonical(origin)
        if self.rules.redacts:
            stored = _canonical(self.rules.redact_origin(stored))
        key = identity.origin_id(stored, self.format)
        if key not in self._origins:
            self._origins.add(key)
            self._rows["origins"].append(asdict(stored) | {"origin_id": key, "format": self.format})
            self._count_text(_text_length(Log(origin=stored)))
        self._last_origin = (origin, self.format, key)
        return key

    def occurrence(self, content_hash: str) -> str:
        """The hash with its count so far in this request or file: equal records can be separate events.

        The hash covers content, so the store keys it: `queries/store/keying.sql` finds it by this form.
        """
        self._seen[content_hash] += 1
        return f"{content_hash}:{self._seen[content_hash]}"

    def new_request(self) -> None:
        """Start counting occurrences anew, so that a request sent twice is recognised as a repeat."""
        self._seen.clear()

    @contextmanager
    def record(self, source: Any = None) -> Iterator[None]:
        """Reject the record being read, and go on, if its shape is wrong. `source` is that record."""
        try:
            yield
        except MALFORMED as error:
            self.reject(reason_of(error), source)

    def reject(self, reason: str, source: Any = None) -> None:
        """Count a record that cannot be read, at `line` and `offset`. `reason` must quote no content."""
        self.tally.rejected += 1
        if len(self.tally.rejects) < MAX_LISTED_REJECTS:
            try:
                data = source if isinstance(source, bytes) else ascii(source or (self.line, reason)).encode()
            except RecursionError:
                data = reason.encode()
            digest = hashlib.blake2b(data.strip(), digest_size=16).hexdigest()
            shown = self.rules.redact_text(reason)
            self.tally.rejects.append(
                Reject(self.line, self.offset, shown, digest, isinstance(reason, CutShort))
            )

    def passed_over(self, text: str) -> None:
        """Call this for text that a reader ignores. If it names one of APPA's records, it is rejected."""
        if mentions.names_a_record(text):
            self.reject(f"it names APPA's records but gives none; {mentions.EXPORT_INSTEAD}", text)

    def warn(self, text: str) -> None:
        """Tell the user something about this file that needs no record to be rejected."""
        if text not in self.tally.warnings:
            self.tally.warnings.append(text)

    def skip(self, reason: str) -> None:
        """Note that the file belongs with telemetry but has nothing to load. That alone is not an error."""
        self.tally.skipped = reason

    def flush(self) -> None:
        self._waiting_events = self._waiting_text = 0
        for name in list(self._rows):
            self._flush(name)

    def _flush(self, name: str) -> None:
        rows, schema = self._rows.pop(name), SCHEMAS[name]
        if self.hold and not self.rules.redacts:
            self.hold(name, rows)
            return
        try:
            table = pa.Table.from_pylist(rows, schema)
        except (pa.ArrowException, *MALFORMED):
            table = pa.Table.from_pylist([row for row in rows if self._fits(name, row)], schema)
        self._redact_and_emit(name, table)

    def _redact_and_emit(self, name: str, table: pa.Table) -> None:
        is_redacted = self.rules.redacts and name in TableRedactor.TABLES
        for each in self._redactor.redacted(name, table) if is_redacted else [table]:
            self._emit(name, each)

    def _fits(self, name: str, row: dict[str, Any]) -> bool:
        """Whether the row's values fit their columns; rejects it, at the place it was read, if not."""
        for column in SCHEMAS[name]:
            try:
                pa.scalar(row.get(column.name), column.type)
            except (pa.ArrowException, *MALFORMED):
                place, (self.line, self.offset) = (self.line, self.offset), row.get("place", (None, None))
                self.reject(f"{column.name} is of the wrong type or out of range", row.get("identity"))
                self.line, self.offset = place
                self.tally.read[name] -= 1
                return False
        return True

    def _count_text(self, length: int) -> int:
        self.spend_text(length)
        self._waiting_text += length
        if self._waiting_text >= BATCH_TEXT:
            self.flush()
        return length

    def _set_content_apart(self, signal: str, record: Span | Log, same: str, length: int) -> None:
        key = f"{record.trace_id or ''}:{record.span_id or ''}:{same}"
        content: dict[str, Any] = {}
        for producer in owners(self.producers, Marks.of(record)):
            if producer.take_content:
                content |= producer.take_content(record)
        if length > limits.RECORD_TEXT:  # it may be short enough now that its content is out
            _check_length(_text_length(record), limits.RECORD_TEXT)
        self._content(signal, key, content)

    def _content(self, signal: str, record: str, content: dict[str, Any]) -> None:
        for name, value in content.items():
            text = self.rules.keep(name, value)
            if text and len(text) > limits.RECORD_TEXT:
                self.warn(f"content of over {limits.RECORD_TEXT // limits.MIB} MiB was left out")
            elif text:
                row: dict[str, Any] = {"signal": signal, "record": record, "field": name, "text": text}
                row["fidelity"] = LEVELS.index(self.rules.level) + (len(LEVELS) if self.rules.redacts else 0)
                self._rows["content"].append(row)

    def _add(self, name: str, row: dict[str, Any], same: str, origin: Origin | None = None) -> None:
        for column in _EMPTY_IS_NULL.intersection(row):
            row[column] = row[column] or None
        row.update(identity=same, fidelity=self.stored_fidelity, place=(self.line, self.offset))
        if origin is not None:
            row["origin_id"] = self.origin(origin)
        self.tally.formats.add(self.format)
        self.tally.read[name] += 1
        self._rows[name].append(row)
        if len(self._rows[name]) >= BATCH_ROWS:
            self.flush()


# OTLP leaves out 0 and "", so absent and empty must be stored alike.
_EMPTY_IS_NULL = {"name", "start_ns", "end_ns", "time_ns", "observed_ns", "status_message", "severity_text"}


def _ids(record: Span | Log) -> dict[str, Any]:
    return {"trace": record.trace_id and bytes.fromhex(record.trace_id), "span": _number(record.span_id)}


def _number(span_id: str | None) -> int | None:
    return int(span_id, 16) if span_id else None


def _texts(attributes: Attributes) -> Attributes:
    return {key: value if type(value) is str else text_of(value) for key, value in attributes.items()}


def _canonical(origin: Origin) -> Origin:
    return Origin(
        resource=dict(sorted(_texts(origin.resource).items())),
        scope_name=origin.scope_name or None,
        scope_version=origin.scope_version or None,
        scope_attributes=dict(sorted(_texts(origin.scope_attributes).items())),
    )


def _columns(attributes: Attributes, columns: dict[str, str]) -> dict[str, Any]:
    other = _texts(attributes)
    return {column: other.pop(key, None) for key, column in columns.items()} | {"other": other}


def reason_of(error: Exception) -> str:
    """Why a record is malformed. Python's own messages can quote content, so only ours are passed on."""
    if isinstance(error, KeyError):
        return f"the field {error} is missing"
    if isinstance(error, RecursionError):
        return "nested too deeply"
    if error.args and isinstance(error.args[0], CutShort):
        return error.args[0]
    if type(error) is ValueError and not any(quote in str(error) for quote in "'\""):
        return str(error)
    return "a field has the wrong type or an unreadable value"


# The checks below find values that no real record has. Each raises ValueError, which rejects the record.


def _check_times(*times_ns: int | None) -> None:
    if any(map(_is_impossible_time, times_ns)):
        raise ValueError("a time is impossible: it lies after April 2262")


def _is_impossible_time(time_ns: int | None) -> bool:
    return time_ns is not None and time_ns >= limits.LATEST_NS


def _check_counts(point: Point) -> None:
    counts: list[float | None] = [point.count, point.zero_count]
    counts += [*point.bucket_counts, *point.positive_counts, *point.negative_counts]
    if point.monotonic:
        counts.append(point.value)
    # NaN passes: it is how Prometheus marks a series that has ended.
    if any(count < 0 or count > limits.LARGEST_COUNT for count in counts if count):
        raise ValueError(f"a count is impossible: it is negative or above {limits.LARGEST_COUNT:,}")


def _check_length(length: int, limit: int) -> None:
    if length > limit:
        raise ValueError(f"a record holds more text than the limit of {limit // limits.MIB} MiB")


def _check_names(attributes: Attributes, keys: Iterable[str]) -> None:
    """The model copies, joins and sorts the values of `keys`, so a few huge ones take all its memory."""
    for key in keys:
        if key in attributes and len(str(attributes[key])) > limits.NAME_LENGTH:
            raise ValueError(f"{key} is longer than the limit of {limits.NAME_LENGTH:,} characters")


def _text_length(record: Span | Log | Point) -> int:
    """About how many characters the record holds, with its resource and scope."""
    origin = record.origin
    texts: list[object] = [origin.scope_name, origin.scope_version]
    maps = [record.attributes, origin.resource, origin.scope_attributes]
    if isinstance(record, Span):
        texts += [record.name, record.status_message, record.links or None]
        texts += [event.name for event in record.events]
        maps += [event.attributes for event in record.events]
    elif isinstance(record, Log):
        texts += [record.body, record.event_name, record.severity_text]
    else:
        texts += [record.name, record.unit]
    return sum(len(str(text)) for text in texts if text) + sum(map(_length, maps))


def _length(attributes: Attributes) -> int:
    return sum(map(len, attributes)) + sum(map(len, map(str, attributes.values())))
