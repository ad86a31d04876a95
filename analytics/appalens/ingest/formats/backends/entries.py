"""Turns the entries of Loki and SigNoz back into log records, whichever tool exported them.

An entry's line is the record's body or, as the Collector's Loki exporter writes it, the whole record as JSON.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from appalens.errors import CutShort
from appalens.ingest.files import json_text
from appalens.ingest.formats.backends.names import dotted, flattened, split_resource, typed
from appalens.ingest.formats.backends.values import RowLimit, epoch_ns, flat_attributes
from appalens.ingest.formats.otlp.documents import OtlpJson, read_request
from appalens.ingest.formats.readers import Reader
from appalens.ingest.privacy.redaction import CHUNK
from appalens.ingest.records import mentions
from appalens.ingest.records.identity import CHUNK_INDEX, EVENT_NAME
from appalens.ingest.records.model import Attributes, Fidelity, Log, Origin, text_of
from appalens.ingest.records.rows import Rows

_DECISION, _FAILURE, _SNAPSHOT = "appa.policy.decision", "appa.runtime.failure", "appa.yell.snapshot"
_EXTERNAL, _REMEDY = "appa.external.completed", "appa.remedy.completed"
_HOOK, _REPORT = "appa.hook.completed", "appa.yell.report"

# What the fixed body of an APPA log tells.
_BODIES = {
    "policy check completed": {EVENT_NAME: _DECISION},
    "runtime flow refused": {EVENT_NAME: _FAILURE, "appa.component": "policy_check"},
    "store operation failed": {EVENT_NAME: _FAILURE, "appa.component": "store"},
    "external call completed": {EVENT_NAME: _EXTERNAL},
    "remedy completed": {EVENT_NAME: _REMEDY},
    "hook completed": {EVENT_NAME: _HOOK},
    "agent report prepared": {EVENT_NAME: _REPORT},
    "agent report diagnostic snapshot": {EVENT_NAME: _SNAPSHOT},
}
# Attributes that one event alone has.
_MARKS = {
    "appa.offer.ids": _DECISION,
    "appa.duration.seconds": _DECISION,
    "appa.component": _FAILURE,
    "appa.external.role": _EXTERNAL,
    "appa.offer.id": _REMEDY,
    "appa.hook.event": _HOOK,
    "appa.report.message": _REPORT,
    CHUNK: _SNAPSHOT,
    CHUNK_INDEX: _SNAPSHOT,
}
# What APPA never leaves empty. If one is absent, the export dropped it.
_ALWAYS = ("service.name", "trace_id", "span_id")
_EXPECTED = {
    _DECISION: ("appa.tool.name", "appa.outcome", "appa.offer.ids", "appa.duration.seconds"),
    _FAILURE: ("appa.component", "appa.error.type"),
    _EXTERNAL: ("appa.external.name", "appa.external.role", "appa.outcome", "appa.duration.ms"),
    _REMEDY: ("appa.offer.id", "appa.outcome", "appa.duration.ms"),
    _HOOK: ("appa.hook.event", "appa.outcome"),
    _REPORT: ("appa.report.id", "appa.report.message"),
    _SNAPSHOT: ("appa.report.id", CHUNK, CHUNK_INDEX, "appa.report.chunk.count", "appa.report.bytes"),
}
_MILLISECOND_NS, _SECOND_NS = 10**6, 10**9
_LOKI_OWN = ("detected_level", "flags", "scope_dropped_attributes_count")

# The fields of the record itself, as the exporter names them, and as Loki's OTLP endpoint would.
_RECORD_FIELDS = {
    "traceid": "trace_id",
    "spanid": "span_id",
    "severity": "severity_text",
    "instrumentation_scope_name": "scope_name",
    "instrumentation_scope_version": "scope_version",
}
_EXPORTER_LABELS = ("exporter", "level", "job", "instance")  # they repeat what the record says
_ATTRIBUTE_PREFIX, _RESOURCE_PREFIX = "attributes_", "resources_"
_EXTRACTED = (f"{_ATTRIBUTE_PREFIX}appa_", f"{_RESOURCE_PREFIX}service_")  # how labels from `| json` begin


@dataclass
class LogEntry:
    """An entry as Loki's OTLP endpoint would have stored it."""

    body: Any
    labels: dict[str, Any]
    resource: Attributes = field(default_factory=dict)  # what is known to be of the resource


def _is_record(parsed: dict[str, Any]) -> bool:
    if "body" in parsed and isinstance(parsed.get("resources"), dict):
        return True
    groups = (parsed, parsed.get("attributes"))
    return any(isinstance(group, dict) and EVENT_NAME in flat_attributes(group) for group in groups)


def _from_line(parsed: dict[str, Any], labels: Mapping[str, Any]) -> LogEntry:
    """The exporter moves some attributes to labels, so labels count, but not those that `| json` added."""
    extracted = {flattened(name) for name in flat_attributes(parsed)}
    own = {
        name: value
        for name, value in labels.items()
        if name not in _EXPORTER_LABELS and name.lower().removesuffix("_extracted") not in extracted
    }
    rest = dict(parsed)
    body = rest.pop("body", None)
    attributes = rest.pop("attributes", None) or {}
    resource = rest.pop("resources", None) or rest.pop("resource", None) or {}
    for name, value in flat_attributes(rest).items():
        own[_RECORD_FIELDS.get(flattened(name), name)] = value
    if EVENT_NAME not in attributes and EVENT_NAME in flat_attributes(attributes):
        attributes = flat_attributes(attributes)  # a shipper nested the names at their dots
    return LogEntry(body, own | attributes, dict(resource))


def _from_extracted_labels(line: str | None, labels: Mapping[str, Any]) -> LogEntry:
    """After `| json | line_format`, only the labels hold the record."""
    entry = LogEntry(labels.get("body", line), {})
    for name, value in labels.items():
        if name.startswith(_RESOURCE_PREFIX):
            entry.resource[dotted(name.removeprefix(_RESOURCE_PREFIX))] = value
        elif name not in (*_EXPORTER_LABELS, "body"):
            entry.labels[_RECORD_FIELDS.get(name, name.removeprefix(_ATTRIBUTE_PREFIX))] = value
    return entry


class LogEntryReader(Reader):
    """The part of a reader that does not depend on the export's layout."""

    fidelity = Fidelity.TEXT
    all_labels: ClassVar[str]  # tells the user how to export the entries with all their labels
    limit: ClassVar[RowLimit | None] = None

    def __init__(self, out: Rows) -> None:
        super().__init__(out)
        self._begin_export()

    def _begin_export(self) -> None:
        self.count = self._previous_time = 0
        self._missing: set[str] = set()
        self._previous_values: Attributes = {}
        self.out.new_request()

    def add_loki(self, time_ns: int, line: str | None, labels: Mapping[str, Any]) -> None:
        """Add an entry whose line is the record's body, the whole record, or a line of a file exporter."""
        parsed = json_text.held_in(line)
        if OtlpJson.recognises(parsed, self.out.path):
            self.out.fidelity = Fidelity.RELAYED
            read_request(parsed, self.out)
            self.count += 1
        elif isinstance(parsed, dict) and _is_record(parsed):
            self.add(time_ns, _from_line(parsed, labels))
        elif any(name.startswith(_EXTRACTED) for name in labels):
            self.add(time_ns, _from_extracted_labels(line, labels))
        else:
            self.add(time_ns, LogEntry(line, dict(labels)))

    def add(self, time_ns: int, entry: LogEntry) -> None:
        self.count += 1
        values = _named_values(entry.labels) | entry.resource
        _restore_event(values, text_of(entry.body))
        if EVENT_NAME in values:
            _check_ids(values)
        elif "event_name" not in values and mentions.names_a_record(body := text_of(entry.body) or ""):
            self.out.passed_over(body)
            return
        if _is_next_chunk(values, self._previous_values) and abs(time_ns - self._previous_time) < _SECOND_NS:
            shared = {name: value for name, value in self._previous_values.items() if name != CHUNK}
            values = shared | values
        # Exports are in order of time, so an entry that comes again after another time is a second copy.
        if time_ns != self._previous_time:
            self.out.new_request()
        self._previous_time, self._previous_values = time_ns, dict(values)

        if EVENT_NAME in values:
            missing = {*_ALWAYS, *_EXPECTED.get(values[EVENT_NAME], ())} - values.keys()
            self._missing |= missing
        else:
            missing = {"service.name"} - values.keys()
        self.out.fidelity = _fidelity(len(missing), time_ns)
        self.out.log(_log(time_ns, entry, values))

    def finish(self) -> None:
        if self._missing:
            labels = ", ".join(sorted(name.replace(".", "_") for name in self._missing))
            self.out.warn(
                f"some entries lack {labels}, so what depends on that is unknown; {self.all_labels}"
            )
        if self.limit:
            self.limit.warn_if_reached(self.out, self.count)
        self._begin_export()


def _named_values(labels: Mapping[str, Any]) -> Attributes:
    values = {}
    for label, value in labels.items():
        is_lokis = dotted(label) in _LOKI_OWN or label.startswith("__")
        if value not in ("", None) and not is_lokis:
            values[dotted(label)] = value
    return typed(values)


def _check_ids(values: Attributes) -> None:
    """Padded with zeros, an id that was cut would name another check than the whole copy does."""
    for name, digits in (("trace_id", 32), ("span_id", 16)):
        if name in values and len(values[name]) < digits:
            raise ValueError(CutShort(f"{name} is cut short"))


def _fidelity(missing_labels: int, time_ns: int) -> int:
    """Of two copies, the one that lost less is kept. It falls in twos, since redaction adds one."""
    losses = missing_labels
    if time_ns % _MILLISECOND_NS == 0:
        losses += 1
    return max(Fidelity.PARTIAL, Fidelity.TEXT - 2 * losses)


def _restore_event(values: Attributes, line: str | None) -> None:
    """Put back what an export dropped from an APPA log, where the rest of the entry leaves no doubt."""
    marked = {_MARKS[name] for name in values.keys() & _MARKS.keys()}
    if len(marked) == 1:
        values.setdefault(EVENT_NAME, marked.pop())
    # Another service could write the same words.
    if "service.name" not in values or any(name.startswith("appa.") for name in values):
        told = _BODIES.get(line or "", {})
        if told and values.get(EVENT_NAME, told[EVENT_NAME]) == told[EVENT_NAME]:
            values.update(told | values)
    if values.get(EVENT_NAME) == _DECISION and values.get("appa.offer.ids", "[]") != "[]":
        values.setdefault("appa.outcome", "denied")  # only a denial has offers


def _is_next_chunk(values: Attributes, previous: Attributes) -> bool:
    """Whether a chunk that lost its report id continues the entry before it.

    logcli starts each page with the last entry of the page before, and drops only the labels that the
    whole page shares. So the dropped labels are that entry's.
    """
    if "appa.report.id" in values or CHUNK_INDEX not in values or CHUNK_INDEX not in previous:
        return False
    return bool(abs(values[CHUNK_INDEX] - previous[CHUNK_INDEX]) == 1)


def _log(time_ns: int, entry: LogEntry, values: Attributes) -> Log:
    resource, own = split_resource({k: v for k, v in values.items() if k not in entry.resource})
    observed = own.pop("observed_timestamp", None)
    return Log(
        trace_id=own.pop("trace_id", None),
        span_id=own.pop("span_id", None),
        time_ns=time_ns,
        observed_ns=epoch_ns(observed) if str(observed).isdecimal() else None,
        event_name=own.pop("event_name", None),
        severity_number=own.pop("severity_number", 0),
        severity_text=own.pop("severity_text", None),
        body=entry.body,
        origin=Origin(
            resource=resource | entry.resource,
            scope_name=own.pop("scope_name", None),
            scope_version=own.pop("scope_version", None),
        ),
        attributes=own,
    )
