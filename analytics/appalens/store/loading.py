"""Appends decoded files to the raw tables, all in one transaction."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from appalens.ingest.decoding import Decoded, LoadedPart
from appalens.ingest.files.sources import Source
from appalens.ingest.records import keyed
from appalens.ingest.records.tables import SCHEMAS
from appalens.store import forgetting, formats, settling
from appalens.store.database import Database

COUNTED = ("spans", "logs", "metric_points", "documents")


class _Owned(NamedTuple):
    """Rows `start` to `end` of a stream, which came from one file."""

    start: int
    end: int
    source_id: int


class Loaded(NamedTuple):
    not_new: dict[Source, int]  # repeats, and records of forgotten conversations
    resumed: int = 0  # conversations that were forgotten for their age, and are back
    has_old_text: bool = False  # redacted copies replaced earlier ones, whose text is still in the file


def loaded_sources(db: Database) -> dict[str, dict[str, dict[str, Any]]]:
    """The newest reading of each file, by its signature and name. An archive's members share a signature."""
    cursor = db.execute("store/sources")
    columns = [column[0] for column in cursor.description][2:]
    readings: dict[str, dict[str, dict[str, Any]]] = {}
    for signature, name, *facts in cursor.fetchall():
        readings.setdefault(signature, {})[name] = dict(zip(columns, facts, strict=True))
    return readings


def loaded_parts(db: Database) -> dict[str, LoadedPart]:
    return {digest: LoadedPart(*facts) for digest, *facts in db.rows("store/parts")}


def log_cursors(db: Database) -> pa.Table:
    return db.query("store/log_cursors").to_arrow()


def machine_mask(machine: str | None) -> int:
    """Equal resources on two machines are two origins: an `origin_id` is stored xor this number."""
    return 0 if machine is None else xxh3_64_intdigest(machine.encode())


def with_origins_masked(batch: pa.RecordBatch, masks: np.ndarray | int) -> pa.RecordBatch:
    """Applies one `machine_mask`, or one for each row. Applied again, it gives the original ids back."""
    if "origin_id" not in batch.schema.names:
        return batch
    masked = pc.bit_wise_xor(batch["origin_id"], np.full(len(batch), masks, np.uint64))
    return batch.set_column(batch.schema.get_field_index("origin_id"), "origin_id", masked)


def describe(file: Decoded) -> dict[str, Any]:
    """A file's row in `raw_sources`, as far as its content decides it."""
    tally = file.tally
    return {
        "format": "+".join(sorted(tally.formats)) or None,
        **{name: tally.read[name] for name in COUNTED},
        "rejected": tally.rejected,
        "warnings": tally.warnings,
        "skipped": tally.skipped,
    }


def load(db: Database, files: Sequence[Decoded], options: dict[str, Any]) -> Loaded:
    """Add the files and update the model. `options` are the columns of `raw_sources` that they share."""
    ((first,),) = db.rows("store/next_source")
    numbered = list(enumerate(files, first))
    streams = _streams(numbered)
    added = [name for name in SCHEMAS if name in streams]
    masks = np.array([machine_mask(file.tally.machine) for file in files], np.uint64)
    formats.define_keying(db)

    def rows_of(name: str) -> pa.RecordBatchReader:
        schema = SCHEMAS[name].append(pa.field("source_id", pa.int32()))
        batches = (
            with_origins_masked(batch, masks[batch["source_id"].to_numpy() - first])
            for batch in _batches(streams.get(name, {}))
        )
        return pa.RecordBatchReader.from_batches(schema, batches)

    def append() -> None:
        _add_sources(db, numbered, options)
        for name in added:
            with db.using(incoming=rows_of(name)):
                db.execute(f"store/add_{name}")

    def finish() -> None:
        if added:
            settling.mark(db, first)

    def append_and_finish() -> None:
        with db.transaction():
            append()
            finish()

    resumed = 0
    if forgetting.anything_forgotten(db):
        left_out, resumed = forgetting.admit(db, rows_of, append, finish)
        for number, file in numbered:
            file.forgotten = left_out.get(number, 0)
    else:
        db.with_enough_memory(append_and_finish)
    repeats = settling.settle(db)
    if 5 * sum(repeats.values()) > sum(file.tally.read.total() for file in files):
        db.execute("store/allow_vacuum")
    not_new = {f.source: repeats.get(n, 0) + f.tally.already_loaded + f.forgotten for n, f in numbered}
    return Loaded(not_new, resumed, bool(dict(db.rows("store/meta")).get(settling.HAS_OLD_TEXT)))


def _add_sources(db: Database, numbered: list[tuple[int, Decoded]], options: dict[str, Any]) -> None:
    now = datetime.now(UTC).replace(tzinfo=None)
    tables = {
        "sources": [
            describe(file)
            | {"source_id": number, "path": file.source.name, "signature": file.source.signature}
            | {"bytes": file.source.size, "loaded_at": now}
            | {"machine": file.tally.machine}
            | options
            for number, file in numbered
        ],
        "rejects": [
            {"source_id": number, "line": each.line, "offset": each.offset, "reason": each.reason}
            | {"digest": f"{keyed.number(each.digest):016x}"}  # the record may hold content
            for number, file in numbered
            for each in file.tally.rejects
        ],
        "parts": [
            asdict(known) | {"digest": key} for _, f in numbered for key, known in f.clean_parts.items()
        ],
    }
    for name, rows in tables.items():
        if rows:
            with db.using(incoming=pa.Table.from_pylist(rows)):
                db.execute(f"store/add_{name}")


def _streams(numbered: list[tuple[int, Decoded]]) -> dict[str, dict[Path, list[_Owned]]]:
    """By table, the streams that hold these files' rows."""
    streams: dict[str, dict[Path, list[_Owned]]] = {}
    for number, file in numbered:
        for table, path, start, end in file.row_ranges:
            if start < end:
                streams.setdefault(table, {}).setdefault(path, []).append(_Owned(start, end, number))
    return streams


def _batches(streams: dict[Path, list[_Owned]]) -> Iterator[pa.RecordBatch]:
    """The rows with their `source_id`. Those that no file owns are of a file that was refused halfway."""
    options = pa.ipc.IpcReadOptions(use_threads=False)
    for path, row_ranges in streams.items():
        starts, ends, source_ids = np.array(sorted(row_ranges)).T
        passed = 0
        with pa.OSFile(str(path)) as stream:
            for batch in pa.ipc.open_stream(stream, options=options):
                rows = np.arange(passed, passed + len(batch))
                passed += len(batch)
                nearest = np.searchsorted(starts, rows, side="right") - 1
                is_owned = (nearest >= 0) & (rows < ends[nearest])
                labelled = batch.append_column("source_id", pa.array(source_ids[nearest], pa.int32()))
                yield labelled if is_owned.all() else labelled.filter(is_owned)
