"""The report files that `appa yell` writes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from appalens.ingest.formats.backends.values import iso_ns
from appalens.ingest.formats.readers import DocumentReader, NotTelemetry
from appalens.ingest.records.model import Document

SCHEMA = "openappa.yell.v1"


class YellReport(DocumentReader):
    """A report repeats its conversation's history, so it stays one document and adds no check."""

    format = "appa-yell-report"

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        match document:
            case {"schema": str(schema)}:
                return schema.startswith("openappa.yell.")
        return False

    def read(self, document: Any) -> None:
        if document["schema"] != SCHEMA:
            raise NotTelemetry(f"this report's schema is not {SCHEMA}; a later appalens may read it")
        report_id, created = document["report_id"], document.get("created_at")
        if not report_id or not isinstance(report_id, str):
            raise ValueError("the report has no id")
        self.out.document(
            Document(
                producer="appa",
                kind="yell_report",
                identity=report_id,
                subject=report_id,
                time_ns=iso_ns(created) if created else None,
                data=document,
            )
        )
