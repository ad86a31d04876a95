"""Redacts a table of spans or logs as `ContentRules.redact` would its records, each distinct text once."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from appalens.ingest.privacy.redaction import Redactor
from appalens.ingest.privacy.snapshots import CHUNK
from appalens.ingest.records.tables import EVENT_COLUMNS, SPAN_COLUMNS, TEXT

Columns = dict[str, pa.Array]


class NeedsRecords(Exception):
    """The table cannot be redacted column by column."""


def redacted(signal: str, table: pa.Table, redactor: Redactor) -> pa.Table:
    """A log's snapshot chunk is left as it is: it cannot be judged alone, so the caller must take it out."""
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    redact = _ColumnRedactor(redactor)
    try:
        columns |= redact.spans(columns) if signal == "spans" else redact.logs(columns)
    except (RecursionError, UnicodeError):  # from JSON in a text; that record alone is then at fault
        raise NeedsRecords from None
    columns["fidelity"] = pc.add(columns["fidelity"], pa.scalar(1, pa.uint8()))  # it outranks a plain copy
    return pa.Table.from_pydict(columns, table.schema)


def holds_chunk(table: pa.Table) -> pa.ChunkedArray:
    """For each row, whether it holds a chunk of a snapshot."""
    return pc.is_valid(pc.map_lookup(table["other"], CHUNK, "all"))


class _ColumnRedactor:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor

    def spans(self, columns: Columns) -> Columns:
        events = columns["events"]
        fields = dict(zip(events.type.value_type.names, events.values.flatten(), strict=True))
        if _has_key(columns["other"], CHUNK) or _has_key(fields["other"], CHUNK):
            raise NeedsRecords
        fields |= self._attributes(fields, EVENT_COLUMNS) | {"name": self._names(fields["name"])}
        flat = pa.StructArray.from_arrays(list(fields.values()), fields=list(events.type.value_type))
        return self._attributes(columns, SPAN_COLUMNS) | {
            "name": self._names(columns["name"]),
            "status_message": self._values(columns["status_message"], "status_message"),
            "events": pa.ListArray.from_arrays(events.offsets, flat),
        }

    def logs(self, columns: Columns) -> Columns:
        return self._attributes(columns, EVENT_COLUMNS) | {
            "event_name": self._names(columns["event_name"]),
            "body": self._values(columns["body"], "body"),
        }

    def _attributes(self, columns: Columns, in_columns: Mapping[str, str]) -> Columns:
        own = {column: self._values(columns[column], key) for key, column in in_columns.items()}
        return own | {"other": self._others(columns["other"])}

    def _others(self, other: pa.MapArray) -> pa.MapArray:
        if _has_key(other, "value"):  # its meaning depends on the attribute `name` or `key` beside it
            raise NeedsRecords
        keys, texts = other.keys, other.items
        named = [key for key in keys.unique().to_pylist() if self._redactor.names(key)]
        chosen = pc.or_(pc.is_in(keys, pa.array(named, TEXT)), self._may_change(texts))
        chosen = pc.and_(chosen, pc.not_equal(keys, CHUNK))
        hide = cache(self._redactor.structure)
        hidden = map(hide, texts.filter(chosen).to_pylist(), keys.filter(chosen).to_pylist())
        texts = pc.replace_with_mask(texts, chosen, pa.array(list(hidden), TEXT))
        return pa.MapArray.from_arrays(other.offsets, _mapped(keys, self._redactor.key), texts)

    def _names(self, names: pa.Array) -> pa.Array:
        return _mapped(names, self._redactor.name)

    def _values(self, texts: pa.Array, field: str) -> pa.Array:
        hide = partial(self._redactor.structure, field=field)
        if self._redactor.names(field):
            return _mapped(texts, hide)
        chosen = self._may_change(texts)
        if not chosen.true_count:
            return texts
        return pc.replace_with_mask(texts, chosen, _mapped(texts.filter(chosen), hide))

    def _may_change(self, texts: pa.Array) -> pa.Array:
        encoded = texts.dictionary_encode()
        answers = self._redactor.may_change(encoded.dictionary.to_pylist())
        return pa.array(np.asarray(answers, bool)).take(encoded.indices).fill_null(False)


def _mapped(texts: pa.Array, change: Callable[[str], str | None]) -> pa.Array:
    encoded = texts.dictionary_encode()
    return pa.array(list(map(change, encoded.dictionary.to_pylist())), TEXT).take(encoded.indices)


def _has_key(maps: pa.MapArray, key: str) -> bool:
    return bool(pc.equal(maps.keys, key).true_count)
