"""Reads the files of a workflow's folder, other than its audit trails."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from appalens.errors import CutShort
from appalens.ingest.files import json_text
from appalens.ingest.formats.awp.places import place_of
from appalens.ingest.formats.awp.producer import SCOPE
from appalens.ingest.formats.awp.recorder import AwpReader
from appalens.ingest.formats.awp.shapes import CONTAINERS, OTHER, SHAPES, kind_at, kind_of
from appalens.ingest.formats.awp.structure import Record, name, nanoseconds, opened, split, word
from appalens.ingest.formats.readers import DocumentReader, TextReader
from appalens.ingest.records.identity import digest
from appalens.ingest.records.model import Log, Origin, Point, Span, id_of
from appalens.ingest.records.rows import Rows

_TIMES = ("ts", "timestamp", "started", "completed", "generated_at")
# A model wrote these, and they may hold any field. So no field of theirs is taken for a time or an id.
_BY_MODEL = ("decision", "envelope", "result", "critique")
_SEVERITIES = {"DEBUG": 5, "INFO": 9, "WARNING": 13, "WARN": 13, "ERROR": 17, "CRITICAL": 21}


class RunFileReader(TextReader):
    """Reads the files that are known by their path. Models write many of them, in any shape."""

    format = "awp"

    @staticmethod
    def recognises(head: str, path: Path) -> bool:
        place = place_of(path)
        if place.area == "logs":
            is_rendering = place.name.endswith(".log") and place.names_a_run
            return is_rendering or (place.names_a_run and not head.strip())
        if place.area == "run":
            if place.name == "metrics.jsonl":
                return not head.strip()
            # Other programs have a `workspace/runs/42/artifacts` too.
            return kind_at(place) is not None or place.names_a_run or place.iteration is not None
        return place.area == "blackboard" or head.startswith("==== RunLogger")

    def read(self, text: TextIO) -> None:
        records = RunRecordReader(self.out)
        kind = kind_at(records.place)
        if kind is None:
            self.out.skip("adds nothing to the run's other files")
            return
        self.out.line, source = 1, text.read()
        if not source.strip():
            self.out.skip("an empty file of an AWP run")
            return
        with self.out.record(source):
            try:
                document = json_text.loads(source)
            except json.JSONDecodeError as error:
                self.out.line = error.lineno
                raise ValueError(CutShort("not JSON, or cut short")) from None
            for record in document if kind == "validation" else [document]:
                records.add(kind, record)


class RunRecordReader(AwpReader, DocumentReader):
    """Reads the records that are known by their fields, wherever their file lies."""

    def __init__(self, out: Rows) -> None:
        super().__init__(out)
        self._stated: str | None = None
        self._spans: list[tuple[int | None, Record]] = []

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        return kind_of(document) is not None

    @property
    def run(self) -> str | None:
        """In a loop's folder, the folder names the run: AWP's web server can write another id into a file."""
        by_folder = self.place.area == "run" or (self.place.area == "logs" and self.place.names_a_run)
        return self.place.run if by_folder else self._stated or self.place.run

    def read(self, document: Any) -> None:
        kind = kind_of(document)
        if kind == "span":
            self._span(document)
        elif kind == "log":
            self.out.log(_log_of(document, self.run))
        elif kind == "metrics":
            self._stated = name(document["run_id"])
            for point in _points_of(document, self.run):
                self.out.point(point)
                self.note(self.run, point.attributes.get("workflow"))
        elif kind == "completion" and document.get("orphan_finalized") and not self.place.run:
            self.out.skip("written by AWP's web server, under an id that is no run's")
        elif kind:
            self.add(kind, document)

    def finish(self) -> None:
        spans, self._spans = self._spans, []
        for self.out.line, record in spans:
            with self.out.record(record):
                self.out.span(_span_of(record, self.run))
                self.note(self.run)

    def add(self, kind: str, source: Record) -> None:
        record = dict(opened(source, "fields" if kind.startswith("event.") else CONTAINERS.get(kind, "")))
        time_ns = None
        if kind not in _BY_MODEL:
            self._stated = name(record.pop("run_id", None)) or self._stated
            time_ns = nanoseconds(next((record.pop(key) for key in _TIMES if key in record), None))
            for label in ("kind", "category", "type"):
                record.pop(label, None)
        steps = record.pop("step_records") if kind == "evaluation" else ()
        data, content = split(record, SHAPES.get(kind, OTHER))
        if kind == "event.worker":
            data["stage"] = "spawn" if str(record.get("msg")).startswith("spawn") else "end"
            if str(record.get("msg")).startswith("FAIL"):
                data.setdefault("failure", "other")
        by_path = {"iteration": self.place.iteration, "worker": self.place.worker}
        data |= {key: value for key, value in by_path.items() if value is not None}
        self.store(kind, self.run, source, time_ns, data, content)
        for step in steps or ():
            self.add("evaluation_step", step)
        if kind in ("checkpoint", "final_state"):
            self._agents(record["state"], time_ns, data.get("worker"))

    def _agents(self, state: Record, time_ns: int | None, only: str | None) -> None:
        """How each agent ended. A checkpoint repeats the earlier agents, so only its own is taken."""
        for agent, result in state.items():
            is_agent = isinstance(result, dict) and not agent.startswith("_") and agent != "task"
            if is_agent and only in (None, agent) and result.keys() & {"confidence", "error"}:
                data = split(result, SHAPES["agent_state"])[0] | {"worker": name(agent)}
                self.store("agent_state", self.run, [agent, time_ns, result], time_ns, data, {})

    def _span(self, record: Record) -> None:
        """Only the root names the run, and it comes last, so the others wait for it."""
        self._spans.append((self.out.line, record))
        if not record["parent_id"]:
            attributes = record.get("attributes") or {}
            self._stated = name(attributes.get("run_id"))
            self.note(self.run, name(attributes.get("workflow.name")))
            self.finish()
            self._stated = None


# The DAG engine's spans and metrics, and AWP's JSON logs, become the records that every producer shares.


def _origin(run: str | None) -> Origin:
    return Origin(resource={"awp.run.id": run} if run else {}, scope_name=SCOPE)


def _span_of(record: Record, run: str | None) -> Span:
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


def _points_of(record: Record, run: str | None) -> Iterator[Point]:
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


def _log_of(record: Record, run: str | None) -> Log:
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
