"""Reads what `appalens export` writes, so that a team can build one store from its members' exports."""

from __future__ import annotations

from pathlib import Path

import msgspec
import pyarrow as pa

from appalens.ingest.formats.readers import FileReader, Unread
from appalens.ingest.records.rows import BATCH_ROWS
from appalens.ingest.records.tables import SCHEMAS

RECORDS_FOLDER = "_records"  # query engines pass over a folder whose name begins with an underscore
RECORDS_FILE = "appalens-records-{table}.parquet"
VIEW_FILE = "appalens-view-{i}"
LABEL_KEY = b"appalens"
VERSION = 1

# The raw tables that an export holds. `queries/export/records.sql` says what it leaves out of each.
TABLES = (
    *("origins", "spans", "logs", "metric_points", "documents", "transcript_calls"),
    *("proposals", "facts", "policy_texts", "receipts", "unenforced", "stderr_lines"),
)


class Label(msgspec.Struct):
    """What a file of records says of itself, in its Parquet metadata."""

    version: int
    table: str
    machine: str | None


class ExportFile(FileReader):
    format = "appalens-export"

    @staticmethod
    def recognises(head: bytes, path: Path) -> bool:
        return head.startswith(b"PAR1") and path.name.startswith(("appalens-records-", "appalens-view-"))

    def read(self, file: Path | bytes) -> None:
        if self.out.path.name.startswith("appalens-view-"):
            self.out.skip(f"it is a view from an export; ingest reads the export's folder {RECORDS_FOLDER}")
            return
        if self.out.rules.redacts:
            raise Unread("an export cannot be redacted; redact when loading the store that it is made from")
        import pyarrow.parquet as pq  # only here, as it is slow to import

        try:
            with pq.ParquetFile(file if isinstance(file, Path) else pa.BufferReader(file)) as opened:
                label = msgspec.json.decode(opened.metadata.metadata[LABEL_KEY], type=Label)
                if label.version > VERSION or label.table not in TABLES:
                    raise Unread("a later appalens exported it; upgrade appalens")
                self.out.tally.machine = self.out.tally.machine or label.machine
                for batch in opened.iter_batches(BATCH_ROWS):
                    self.out.table(label.table, in_shape(batch, label.table))
        except (pa.ArrowException, OSError, LookupError, TypeError, ValueError):
            raise Unread("this file of an export is damaged or cut short; copy it again") from None


def in_shape(rows: pa.RecordBatch, table: str) -> pa.Table:
    """Only the columns of the table's schema, in its types."""
    schema = SCHEMAS[table]
    return pa.Table.from_batches([rows]).select(schema.names).cast(schema)
