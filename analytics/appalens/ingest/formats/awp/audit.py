"""Reads an audit trail: its entries, and the verdict on its hash chain."""

from __future__ import annotations

import re
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TextIO

from appalens.errors import CutShort
from appalens.ingest.files import json_text
from appalens.ingest.formats.awp import chain
from appalens.ingest.formats.awp.places import place_of, plain_name
from appalens.ingest.formats.awp.recorder import RunDocuments
from appalens.ingest.formats.awp.shapes import SHAPES
from appalens.ingest.formats.awp.structure import (
    Record,
    code,
    failure,
    name,
    nanoseconds,
    opened,
    split,
    word,
)
from appalens.ingest.formats.readers import TextReader

_DOCUMENTED = re.compile(r"(workflow|agent|tool)\.\w+|state\.change|memory\.write|security\.event")
_CODED_REASON = ("workflow.complete", "workflow.budget_exceeded", "agent.skipped", "phase.complete")
# The first entry holds the task, so it may be longer than the part of a file that readers are shown.
_FIRST_ENTRY = re.compile(r'\s*\{"seq": ?\d+, ?"timestamp": ?"[^"]*", ?"event_type": ?"[^"]*", ?"agent_id"')


def _is_entry(entry: Record) -> bool:
    event = chain.event_of(entry)
    if not event or "timestamp" not in entry:
        return False
    if {"hash", "prev_hash"} <= entry.keys() and entry.keys() & {"agent_id", "run_id"}:
        return True
    return "run_id" in entry and bool(_DOCUMENTED.fullmatch(event))


class AuditReader(TextReader):
    format = "awp"

    @staticmethod
    def recognises(head: str, path: Path) -> bool:
        place = place_of(path)
        if place.area in ("output", "run"):
            return False
        if (place.area == "audit" and place.names_a_run) or _FIRST_ENTRY.match(head):
            return True
        if '"timestamp"' not in head:  # which saves parsing the first lines of most other files
            return False
        lines = islice(chain.read_lines(head.split("\n")), 5)
        return any(line.entry and _is_entry(line.entry) for line in lines)

    def read(self, text: TextIO) -> None:
        recorder = RunDocuments(self.out)
        lines, run = list(chain.read_lines(text)), recorder.place.run
        runs: dict[str | None, None] = {}
        for line in lines:
            self.out.line = line.number
            if line.entry is None:
                self.out.reject(CutShort("not a JSON object with distinct keys, or cut short"), line.text)
                continue
            with self.out.record(line.text):
                entry = json_text.loads(
                    line.text
                )  # `line.entry` is as it was hashed, and may not be storable
                run = _run_stated(entry) or run
                runs[run] = None
                _add_entry(recorder, run, entry, line.hash_ok)

        verdict, file_name = chain.judge(lines), name(plain_name(self.out.path))
        self.out.line = None
        for named in runs or [run]:
            data = asdict(verdict) | {"name": file_name}
            recorder.add("chain", named, [named, file_name, [line.text for line in lines]], None, data, {})
        if verdict.valid is False:
            self.out.warn(f"the hash chain is broken at line {verdict.first_bad_line}: {verdict.reason}")


def _run_stated(entry: Record) -> str | None:
    is_start = chain.event_of(entry) == "workflow.start"
    return name((opened(entry, "details") if is_start else entry).get("run_id"))


def _add_entry(recorder: RunDocuments, run: str | None, entry: Record, hash_ok: bool) -> None:
    event, record = chain.event_of(entry), dict(entry)
    record.pop(chain.event_key(entry) or "", None)
    time_ns, stated = nanoseconds(record.pop("timestamp", None)), chain.hex_digest(record.pop("hash", None))
    record = opened(record, "details")
    shape = SHAPES["audit"]
    if event in _CODED_REASON:
        shape = shape | {"reason": code}
    if event == "security.event":
        shape = shape | {"event_type": ("security_type", word)}
    data, content = split({k: v for k, v in record.items() if k not in ("prev_hash", "run_id")}, shape)
    if event == "tool.result" and failure(data.get("status")) == "denied":
        data["failure"] = "denied"
    data |= {"event": event, "hash": stated, "hash_ok": hash_ok}
    recorder.add("audit", run, entry, time_ns, data, content)
