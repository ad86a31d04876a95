"""The exporter's tables as Parquet."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from appalens.errors import CutShort
from appalens.ingest.files import limits
from appalens.ingest.formats.backends.clickhouse import columns
from appalens.ingest.formats.backends.clickhouse.table_rows import ExporterTable
from appalens.ingest.formats.readers import FileReader, OverLimit, Unrecognised

_MAGIC = b"PAR1"
_BATCH_ROWS = 2_000
_BATCH_BYTES = 16 * limits.MIB  # decoded, and so about what is held as Python objects at a time
_COLUMN_CHUNK_BYTES = 2 * limits.MESSAGE_BYTES
_BYTES_PER_VALUE = 8  # what even an empty value takes
_DAMAGED = CutShort("the Parquet file is damaged or cut short")


class ClickHouseParquet(ExporterTable, FileReader):
    format = "clickhouse-parquet"

    @staticmethod
    def recognises(head: bytes, path: Path) -> bool:
        return head.startswith(_MAGIC)  # the columns are named at the file's end

    def read(self, file: Path | bytes) -> None:
        import pyarrow.parquet as pq  # only here, as it is slow to import

        size = file.stat().st_size if isinstance(file, Path) else len(file)
        source = file if isinstance(file, Path) else pa.BufferReader(file)
        try:
            metadata = pq.read_metadata(source)
            names = metadata.schema.to_arrow_schema().names
        except (pa.ArrowException, OSError):
            self.out.reject(_DAMAGED)
            return
        if not columns.are_of_a_table(names):
            raise Unrecognised(
                "it is a Parquet file, but not of ClickHouse's otel_traces or otel_logs; "
                "export those with SELECT *"
            )
        self._allowance = max(limits.EXPANDED_BYTES, limits.EXPANSION * size)
        self._check_declared_sizes(metadata)
        wanted = [name for name in names if name in columns.KNOWN_COLUMNS.values()]
        # Texts are read as dictionaries, so that their full size is known before it is allocated.
        leaves = [metadata.schema.column(index) for index in range(metadata.num_columns)]
        texts = [index for index, leaf in enumerate(leaves) if leaf.physical_type == "BYTE_ARRAY"]
        with pq.ParquetFile(
            source,
            read_dictionary=texts,
            buffer_size=limits.MIB,
            pre_buffer=False,
            arrow_extensions_enabled=False,
        ) as table:
            for group in range(metadata.num_row_groups):
                try:
                    for batch in table.iter_batches(_BATCH_ROWS, [group], wanted, use_threads=False):
                        self._read_batch(batch)
                except (pa.ArrowException, OSError):
                    self.out.reject(f"{_DAMAGED} in row group {group + 1}, whose later rows are lost")

    def _check_declared_sizes(self, metadata: Any) -> None:
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                self._spend(chunk.num_values * _BYTES_PER_VALUE)
                size = max(chunk.total_uncompressed_size, chunk.num_values * _BYTES_PER_VALUE)
                if size > _COLUMN_CHUNK_BYTES:
                    raise OverLimit(
                        f"a column of a row group is over the limit of {_COLUMN_CHUNK_BYTES // limits.MIB} "
                        "MiB; lower output_format_parquet_row_group_size"
                    )

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise OverLimit(
                f"it grows more than {limits.EXPANSION} times when it is decoded; export it as JSONEachRow"
            )

    def _read_batch(self, batch: pa.RecordBatch) -> None:
        size = sum(map(_text_bytes, batch.columns))
        if size > _BATCH_BYTES and batch.num_rows > 1:
            half = batch.num_rows // 2
            self._read_batch(batch.take(list(range(half))))
            self._read_batch(batch.take(list(range(half, batch.num_rows))))
            return
        self._spend(size)
        if size > limits.MESSAGE_BYTES:
            raise OverLimit(limits.TOO_LARGE)
        plain = batch.cast(
            pa.schema([field.with_type(_plain(field.type)) for field in batch.schema]), safe=False
        )
        self._read_rows(plain)

    def _read_rows(self, batch: pa.RecordBatch) -> None:
        try:
            rows = batch.to_pylist()
        except UnicodeDecodeError:  # ClickHouse's strings may hold any bytes
            if batch.num_rows > 1:
                for index in range(batch.num_rows):
                    self._read_rows(batch.slice(index, 1))
                return
            rows = [None]
        for row in rows:
            self.out.line = (self.out.line or 0) + 1
            with self.out.record(row):
                if row is None:
                    raise ValueError("the row holds text that is not UTF-8")
                self.add(row)


def _text_bytes(array: pa.Array) -> int:
    """The size of the texts in `array`, with each repeat counted."""
    if pa.types.is_dictionary(array.type):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    if pa.types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    if pa.types.is_nested(array.type):
        return _text_bytes(array.values)
    return int(array.nbytes)


def _plain(type: pa.DataType) -> pa.DataType:
    """Times as numbers, since `datetime` has no nanoseconds, and all texts as strings."""
    if pa.types.is_timestamp(type):
        return pa.int64()
    if pa.types.is_dictionary(type) or pa.types.is_binary(type):
        return pa.string()
    if pa.types.is_map(type):
        return pa.map_(_plain(type.key_type), _plain(type.item_type))
    if pa.types.is_list(type) or pa.types.is_large_list(type):
        return pa.list_(_plain(type.value_type))
    if pa.types.is_struct(type):
        return pa.struct([(field.name, _plain(field.type)) for field in type])
    return type
