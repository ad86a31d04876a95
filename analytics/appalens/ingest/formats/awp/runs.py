"""Reads the files of a workflow's folder, other than its audit trails."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, TextIO

from appalens.errors import CutShort
from appalens.ingest.files import json_text
from appalens.ingest.formats.awp import signals
from appalens.ingest.formats.awp.places import lies_in_a_run, place_of
from appalens.ingest.formats.awp.recorder import AwpReader
from appalens.ingest.formats.awp.shapes import CONTAINERS, OTHER, SHAPES, kind_at, kind_of
from appalens.ingest.formats.awp.structure import Record, name, nanoseconds, opened, split
from appalens.ingest.formats.readers import DocumentReader, TextReader
from appalens.ingest.records.rows import Rows

_TIMES = ("ts", "timestamp", "started", "completed", "generated_at")
# A model wrote these, and they may hold any field. So no field of theirs is taken for a time or an id.
_BY_MODEL = ("decision", "envelope", "result", "critique")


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
            return kind_at(place) is not None or place.names_a_run or lies_in_a_run(path, place)
        return place.area in ("output", "blackboard") or head.startswith("==== RunLogger")

    def read(self, text: TextIO) -> None:
        records = RunRecordReader(self.out)
        kind = kind_at(records.place)
        if kind is None:
            deliverable = records.place.area == "output"
            self.out.skip("an AWP deliverable" if deliverable else "adds nothing to the run's other files")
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
            self.out.log(signals.log_of(document, self.run))
        elif kind == "metrics":
            self._stated = name(document["run_id"])
            for point in signals.points_of(document, self.run):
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
                self.out.span(signals.span_of(record, self.run))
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
