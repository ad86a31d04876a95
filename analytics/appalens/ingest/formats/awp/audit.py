"""Reads audit trails: into the store, or only to verify their hash chains."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TextIO

from appalens.errors import CutShort, InputError, UsageError
from appalens.ingest.files import json_text, sources
from appalens.ingest.files.unwrapping import Unwrapped, head_text, text_from
from appalens.ingest.formats import agents_files
from appalens.ingest.formats.awp import chain
from appalens.ingest.formats.awp.places import place_of, plain_name
from appalens.ingest.formats.awp.recorder import AwpReader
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
from appalens.ingest.formats.readers import NotTelemetry, TextReader, Unread
from appalens.ingest.privacy.options import ContentRules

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


class AuditReader(AwpReader, TextReader):
    @staticmethod
    def recognises(head: str, path: Path) -> bool:
        place = place_of(path)
        if place.area == "run":
            return False
        if (place.area == "audit" and place.names_a_run) or _FIRST_ENTRY.match(head):
            return True
        if '"timestamp"' not in head:  # which saves parsing the first lines of most other files
            return False
        lines = islice(chain.read_lines(head.split("\n")), 5)
        return any(line.entry and _is_entry(line.entry) for line in lines)

    def read(self, text: TextIO) -> None:
        lines, run = list(chain.read_lines(text)), self.place.run
        runs: dict[str | None, None] = {}
        for line in lines:
            self.out.line = line.number
            if line.entry is None:
                self.out.reject(CutShort("not a JSON object with distinct keys, or cut short"), line.text)
                continue
            with self.out.record(line.text):
                # `line.entry` is as it was hashed, and may hold half characters that cannot be stored.
                entry = json_text.loads(line.text)
                run = _run_stated(entry) or run
                runs[run] = None
                _add_entry(self, run, entry, line.hash_ok)

        verdict, file_name = chain.judge(lines), name(plain_name(self.out.path))
        self.out.line = None
        for named in runs or [run]:
            data = asdict(verdict) | {"name": file_name}
            self.store("chain", named, [named, file_name, [line.text for line in lines]], None, data, {})
        if verdict.valid is False:
            self.out.warn(f"the hash chain is broken at line {verdict.first_bad_line}: {verdict.reason}")


def _run_stated(entry: Record) -> str | None:
    is_start = chain.event_of(entry) == "workflow.start"
    return name((opened(entry, "details") if is_start else entry).get("run_id"))


def _add_entry(reader: AwpReader, run: str | None, entry: Record, hash_ok: bool) -> None:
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
    reader.store("audit", run, entry, time_ns, data, content)


def verify(paths: list[str], expect_head: str | None = None) -> list[tuple[str, chain.ChainVerdict]]:
    """The verdict on each trail that is named, or found in a folder that is named."""
    if not paths:
        raise UsageError("give an audit trail, or a folder that holds some")
    if expect_head is not None:
        expect_head = expect_head.strip().lower()
        if len(chain.hex_digest(expect_head) or "") not in chain.ALGORITHMS:
            raise UsageError("the expected head must be a whole hash: 64, 96 or 128 hex digits")
    verdicts = [(file, chain.judge(lines, expect_head)) for file, lines in _trails(paths)]
    if not verdicts:
        raise InputError(f"no audit trail in {', '.join(paths)}; only AWP's DAG engine writes them")
    if expect_head and len(verdicts) > 1:
        raise UsageError(f"an expected head belongs to one trail, but there are {len(verdicts)}; name one")
    return verdicts


def _trails(paths: list[str]) -> Iterator[tuple[str, list[chain.AuditLine]]]:
    for source in sources.find(paths, ContentRules()):
        try:
            yield source.name, _lines(source)
        except NotTelemetry as error:
            if source.named or isinstance(error, Unread):
                raise InputError(f"{source.name}: {error}") from None


def _lines(source: sources.Source) -> list[chain.AuditLine]:
    if reason := agents_files.reason_to_skip(source.path.as_posix()):
        raise NotTelemetry(f"not an AWP audit trail ({reason})")
    with source.open() as file:
        unwrapped = Unwrapped.of_file(file)
        head = head_text(unwrapped.stream)
        is_emptied = source.named and not head.strip() and not unwrapped.damage
        if not (is_emptied or AuditReader.recognises(head, source.path)):
            raise NotTelemetry(unwrapped.damage or "not an AWP audit trail; a workflow's are in data/audit/")
        lines = list(chain.read_lines(text_from(unwrapped.stream)))
    if unwrapped.damage:
        raise InputError(f"{source.name}: {unwrapped.damage}, so its chain cannot be judged")
    return lines
