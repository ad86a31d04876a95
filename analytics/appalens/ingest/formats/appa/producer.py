"""OpenAPPA as a producer. Its spans and logs hold no content."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appalens.ingest.records.identity import EVENT_NAME
from appalens.ingest.records.producer import Marks, Producer

if TYPE_CHECKING:
    from appalens.ingest.formats.readers import Reader


def _readers() -> list[type[Reader]]:
    from appalens.ingest.formats.appa.eventlog.database import DatabaseCompanion, EventLogDatabase
    from appalens.ingest.formats.appa.eventlog.postgres import PsqlExport, TableDump
    from appalens.ingest.formats.appa.stderr import StderrLog
    from appalens.ingest.formats.appa.yell import YellReport

    return [EventLogDatabase, DatabaseCompanion, StderrLog, PsqlExport, TableDump, YellReport]


def _is_named_in(marks: Marks) -> bool:
    return marks.name.startswith("appa.") or EVENT_NAME in marks.keys


APPA = Producer(
    name="appa",
    label="APPA",
    readers=_readers,
    is_named_in=_is_named_in,
    has_policies=True,
    has_denial_kinds=True,
    has_decision_metrics=True,
    has_runtime_events=True,
)
