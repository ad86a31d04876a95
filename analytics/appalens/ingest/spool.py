"""The Arrow streams in which decoded rows wait for the store. The files of one task share them."""

from __future__ import annotations

import uuid
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from appalens.ingest.records.rows import BATCH_ROWS, MALFORMED
from appalens.ingest.records.tables import SCHEMAS

_OPTIONS = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_SMALL_TABLE_ROWS, _JOINED_BYTES = 1_000, 2**20


class RowRange(NamedTuple):
    """Rows `start` to `end` of the stream at `path`."""

    table: str
    path: Path
    start: int
    end: int


class Misfit(Exception):
    """A held row does not fit its table. The files are read again without holding, which rejects that row."""


class RowSpool:
    """Building a table takes far longer than reading one record, so small files share tables (`hold`)."""

    def __init__(self, folder: Path, open_files: ExitStack, *, holds_rows: bool) -> None:
        self.holds_rows = holds_rows
        self._folder, self._open_files = folder, open_files
        self._name = uuid.uuid4().hex  # a task may be run twice
        self._writers: dict[str, pa.ipc.RecordBatchStreamWriter] = {}
        self._held: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        self._small_tables: defaultdict[str, list[pa.Table]] = defaultdict(list)
        self._small_bytes: Counter[str] = Counter()
        self._lengths: Counter[str] = Counter()

    def write(self, name: str, table: pa.Table) -> RowRange:
        self._write_held(name)
        self._add_table(name, table)
        return self._next_range(name, table.num_rows)

    def hold(self, name: str, rows: list[dict[str, Any]]) -> RowRange:
        self._held[name] += rows
        if len(self._held[name]) >= BATCH_ROWS:
            self._write_held(name)
        return self._next_range(name, len(rows))

    def flush(self) -> None:
        for name in list(self._held):
            self._write_held(name)
        for name in list(self._small_tables):
            self._write_small_tables(name)

    def _write_held(self, name: str) -> None:
        if rows := self._held.pop(name, None):
            try:
                table = pa.Table.from_pylist(rows, SCHEMAS[name])
            except (pa.ArrowException, *MALFORMED):
                raise Misfit from None
            self._add_table(name, table)

    def _add_table(self, name: str, table: pa.Table) -> None:
        """Each batch has a fixed cost here and in the store, so small tables are written together."""
        if table.num_rows >= _SMALL_TABLE_ROWS:
            self._write_small_tables(name)
            self._writer(name).write_table(table)
            return
        self._small_tables[name].append(table)
        self._small_bytes[name] += table.get_total_buffer_size()
        if self._small_bytes[name] >= _JOINED_BYTES:
            self._write_small_tables(name)

    def _write_small_tables(self, name: str) -> None:
        if tables := self._small_tables.pop(name, None):
            self._writer(name).write_table(pa.concat_tables(tables).combine_chunks())
            del self._small_bytes[name]

    def _next_range(self, name: str, length: int) -> RowRange:
        start = self._lengths[name]
        self._lengths[name] += length
        return RowRange(name, self._path(name), start, start + length)

    def _path(self, name: str) -> Path:
        return self._folder / f"{self._name}-{name}.arrows"

    def _writer(self, name: str) -> pa.ipc.RecordBatchStreamWriter:
        if name not in self._writers:
            file = self._open_files.enter_context(pa.OSFile(str(self._path(name)), "wb"))
            stream = pa.ipc.new_stream(file, SCHEMAS[name], options=_OPTIONS)
            self._writers[name] = self._open_files.enter_context(stream)
        return self._writers[name]
