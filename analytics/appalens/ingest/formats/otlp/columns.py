"""Builds span and log tables a column at a time, for the plain records that make up nearly all of the data.

Touching each attribute from Python is what makes ingest slow. So both encodings decode once whatever
repeats, and hand over the attributes as arrays.
The result equals what `documents.py` gives record by record, which is where `NotPlain` sends a message.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from appalens.ingest.files import limits
from appalens.ingest.records import identity
from appalens.ingest.records.model import Origin
from appalens.ingest.records.producer import may_hold_content
from appalens.ingest.records.rows import Rows
from appalens.ingest.records.tables import EVENT, EVENT_COLUMNS, SCHEMAS, SPAN_COLUMNS, TEXT

Columns = dict[str, Any]
ABSENT = -1  # in place of an index


class NotPlain(Exception):
    """The message needs to be read record by record."""


class Entries(NamedTuple):
    """The attributes of many records."""

    counts: NDArray[Any]  # how many entries each record has
    keys: pa.Array  # the distinct ones
    key_codes: NDArray[Any]  # each entry's index in `keys`
    texts: pa.Array
    text_codes: NDArray[Any]  # each entry's index in `texts`


def spans(columns: Columns, attributes: Entries, events: Columns, in_events: Entries, counts: Any) -> Columns:
    """The columns of `SCHEMAS["spans"]`. `counts` is the number of events of each span."""
    _require_ids(columns)
    events = _emptied(events) | _spread(in_events, EVENT_COLUMNS)
    flat = pa.StructArray.from_arrays([events[field.name] for field in EVENT], fields=list(EVENT))
    size = len(attributes.counts)
    return (
        _emptied(columns)
        | _spread(attributes, SPAN_COLUMNS)
        | {"events": pa.ListArray.from_arrays(_offsets(counts), flat), "identity": pa.repeat("", size)}
    )


def logs(columns: Columns, attributes: Entries) -> Columns:
    """The columns of `SCHEMAS["logs"]`, for APPA's logs only: others are identified by their content."""
    _require_ids(columns)
    columns = _emptied(columns) | _spread(attributes, EVENT_COLUMNS)
    event = columns["event"]
    if event.null_count or not pc.all(pc.starts_with(event, "appa.")).as_py():
        raise NotPlain
    several = pc.invert(pc.is_in(event, pa.array(identity.ONE_PER_SPAN)))
    rare = zip(
        event.filter(several).to_pylist(),
        pc.map_lookup(columns["other"].filter(several), identity.CHUNK_INDEX, "last").to_pylist(),
        pc.coalesce(columns["time_ns"], columns["observed_ns"]).filter(several).to_pylist(),
        strict=True,
    )
    same = pa.array([identity.appa_log(*parts) for parts in rare], TEXT)
    return columns | {"identity": pc.replace_with_mask(event, several, same)}


def table(signal: str, columns: Columns, origins: Sequence[Origin], counts: Any, out: Rows) -> pa.Table:
    """`counts` is the number of records of each origin. Columns that are not given are NULL."""
    if signal == "spans":
        names = [name or "" for name in columns["name"].unique().to_pylist()]
        keys = columns["other"].keys.unique().to_pylist()
        distinct = list({msgspec.msgpack.encode(origin): origin for origin in origins}.values())
        if may_hold_content(out.producers, names, keys, distinct):
            raise NotPlain  # content is set apart record by record
    ids = np.repeat(np.array([out.origin(origin) for origin in origins], np.uint64), counts)
    columns = columns | {"origin_id": ids, "fidelity": np.full(len(ids), out.stored_fidelity, np.uint8)}
    schema = SCHEMAS[signal]
    arrays = [columns[f.name] if f.name in columns else pa.nulls(len(ids), f.type) for f in schema]
    return pa.Table.from_arrays(arrays, schema=schema)


def require_small(size: int) -> None:
    """Only the record-by-record path enforces the limits on text, so anything that large is sent there."""
    if size > limits.RECORD_TEXT:
        raise NotPlain


def taken(texts: pa.Array, indexes: NDArray[Any]) -> pa.Array:
    """The texts at these indexes, and NULL for ABSENT."""
    is_present = indexes != ABSENT
    if not is_present.any():
        return pa.nulls(len(indexes), TEXT)
    buffers = [pa.py_buffer(np.packbits(is_present, bitorder="little")), pa.py_buffer(indexes)]
    return texts.take(pa.Array.from_buffers(pa.from_numpy_dtype(indexes.dtype), len(indexes), buffers))


def joined(ids: pa.Array, size: int) -> pa.Buffer:
    fixed = ids.cast(pa.binary(size))  # raises on an id of another size
    return fixed.buffers()[1].slice(fixed.offset * size, len(fixed) * size)


def trace_ids(data: bytes | pa.Buffer) -> pa.Array:
    if not np.frombuffer(data, np.uint64).reshape(-1, 2).any(axis=1).all():
        raise NotPlain
    return pa.Array.from_buffers(pa.binary(16), len(data) // 16, [None, pa.py_buffer(data)])


def span_ids(data: bytes | pa.Buffer) -> pa.Array:
    numbers = np.frombuffer(data, ">u8").astype(np.uint64)
    return pa.array(numbers, mask=numbers == 0)


def _require_ids(columns: Columns) -> None:
    if columns["span"].null_count:
        raise NotPlain


def _require_short(entries: Entries, names: dict[str, str]) -> None:
    is_long = pc.binary_length(entries.texts).fill_null(0).to_numpy() > limits.NAME_LENGTH
    if not is_long.any():
        return
    keys_of_long = entries.keys.take(entries.key_codes[is_long[entries.text_codes]])
    if any(key in names for key in keys_of_long.to_pylist()):
        raise NotPlain  # to be rejected with its place


def _emptied(columns: Columns) -> Columns:
    """With NULL for the times of 0 and the empty texts, which OTLP does not tell from absent ones."""
    emptied = dict(columns)
    for name, column in columns.items():
        if name.endswith("_ns") and (pc.max(column).as_py() or 0) >= limits.LATEST_NS:
            raise NotPlain  # to be rejected with its place
        if name.endswith("_ns") or column.type == TEXT:
            empty = pc.equal(column, pa.scalar("" if column.type == TEXT else 0, column.type))
            if empty.true_count:
                emptied[name] = pc.if_else(empty, pa.scalar(None, column.type), column)
    return emptied


def _offsets(counts: Any) -> pa.Array:
    return pa.array(np.concatenate([[0], np.cumsum(counts)]).astype(np.int32))


def _spread(entries: Entries, names: dict[str, str]) -> Columns:
    """A column for each of `names`, and the map `other`. Of a key that repeats, the last value counts."""
    _require_short(entries, names)
    size, key, codes = len(entries.counts), entries.key_codes, entries.text_codes
    row = np.repeat(np.arange(size), entries.counts)
    place = pc.index_in(entries.keys, pa.array(list(names))).fill_null(len(names)).to_numpy()[key]
    chosen = np.full((len(names) + 1, size), ABSENT, np.int32)
    chosen.ravel()[place * np.int64(size) + row] = codes  # NumPy keeps the last value for an index
    columns = {
        name: taken(entries.texts, picked) for name, picked in zip(names.values(), chosen, strict=False)
    }
    rest = np.flatnonzero(place == len(names))
    cell = row[rest] * len(entries.keys) + key[rest]
    if not np.diff(np.sort(cell)).all():
        rest = rest[np.sort(len(cell) - 1 - np.unique(cell[::-1], return_index=True)[1])]
    offsets = _offsets(np.bincount(row[rest], minlength=size))
    other = pa.MapArray.from_arrays(offsets, entries.keys.take(key[rest]), entries.texts.take(codes[rest]))
    return columns | {"other": other}
