"""Redacts tables of spans, logs and metric points. Each distinct text of a column is redacted once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from appalens.ingest.files import json_text
from appalens.ingest.privacy.redaction import CHUNK, Redactor
from appalens.ingest.records.identity import CHUNK_INDEX
from appalens.ingest.records.model import text_of
from appalens.ingest.records.tables import EVENT_COLUMNS, MAP, SPAN_COLUMNS, TEXT

_CHUNK_COUNT, _SNAPSHOT_BYTES = "appa.report.chunk.count", "appa.report.bytes"

Columns = dict[str, pa.Array]
Row = dict[str, Any]


class TableRedactor:
    """Redacts the tables of one file.

    The snapshot of an APPA report arrives in chunks, which can cut a secret in two. So each chunk is first
    stored without its text. Once the file has shown them all, rows with the redacted text replace them.
    """

    TABLES = ("spans", "logs", "metric_points")

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._chunks: defaultdict[Any, dict[Any, tuple[str, Row]]] = defaultdict(dict)  # by report and index

    def redacted(self, name: str, table: pa.Table) -> Iterator[pa.Table]:
        """The redacted table, followed by the rows of any snapshots that it completes."""
        columns = {column: table[column].combine_chunks() for column in table.column_names}
        redact = {"spans": self._spans, "logs": self._logs, "metric_points": self._points}[name]
        hidden = pa.Table.from_pydict(columns | redact(columns), table.schema)
        yield hidden
        if name == "logs":
            is_chunk = pc.is_valid(pc.map_lookup(table["other"], CHUNK, "all"))
            originals, rows = table["other"].filter(is_chunk).to_pylist(), hidden.filter(is_chunk).to_pylist()
            pairs = zip(originals, rows, strict=True)
            if whole := [each for original, row in pairs for each in self._snapshot(dict(original), row)]:
                yield pa.Table.from_pylist(whole, table.schema)

    def _spans(self, columns: Columns) -> Columns:
        events = columns["events"]
        fields = dict(zip(events.type.value_type.names, events.values.flatten(), strict=True))
        fields |= self._attributes(fields, EVENT_COLUMNS) | {"name": self._names(fields["name"])}
        flat = pa.StructArray.from_arrays(list(fields.values()), fields=list(events.type.value_type))
        return self._attributes(columns, SPAN_COLUMNS) | {
            "name": self._names(columns["name"]),
            "status_message": self._values(columns["status_message"], "status_message"),
            "events": pa.ListArray.from_arrays(events.offsets, flat),
            "links": _mapped(columns["links"], self._links),
        }

    def _logs(self, columns: Columns) -> Columns:
        return self._attributes(columns, EVENT_COLUMNS) | {
            "event_name": self._names(columns["event_name"]),
            "body": self._values(columns["body"], "body"),
        }

    def _points(self, columns: Columns) -> Columns:
        return {"name": self._names(columns["name"]), "attributes": self._maps(columns["attributes"])}

    def _links(self, text: str) -> str | None:
        hide = self._redactor.structure
        return text_of(
            [link | {"attributes": hide(link.get("attributes"))} for link in json_text.loads(text)]
        )

    def _attributes(self, columns: Columns, in_columns: Mapping[str, str]) -> Columns:
        own = {column: self._values(columns[column], key) for key, column in in_columns.items()}
        return own | {"other": self._maps(columns["other"])}

    def _maps(self, maps: pa.MapArray) -> pa.MapArray:
        keys = maps.keys
        texts = pc.if_else(pc.equal(keys, CHUNK), pa.scalar(None, TEXT), maps.items)
        if pc.equal(keys, "value").true_count:  # what it holds depends on the attribute `name` beside it
            whole = pa.MapArray.from_arrays(maps.offsets, keys, texts).to_pylist()
            return pa.array([self._redactor.members(dict(entries)) for entries in whole], MAP)
        named = [key for key in keys.unique().to_pylist() if self._redactor.names(key)]
        chosen = pc.or_(pc.is_in(keys, pa.array(named, TEXT)), self._may_change(texts))
        hide = cache(self._redactor.structure)
        hidden = map(hide, texts.filter(chosen).to_pylist(), keys.filter(chosen).to_pylist())
        texts = pc.replace_with_mask(texts, chosen, pa.array(list(hidden), TEXT))
        return pa.MapArray.from_arrays(maps.offsets, _mapped(keys, self._redactor.key), texts)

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

    def _snapshot(self, original: dict[str, Any], row: Row) -> list[Row]:
        """Takes a chunk's attributes as read and its row as stored. Returns all rows once it has the last."""
        report = original.get("appa.report.id")
        seen = self._chunks[report]
        seen[original.get(CHUNK_INDEX)] = original[CHUNK] or "", row
        chunks = [seen[str(index)] for index in range(len(seen)) if str(index) in seen]
        if original.get(_CHUNK_COUNT) != str(len(chunks)):
            return []
        text = "".join(chunk for chunk, _ in chunks)
        if original.get(_SNAPSHOT_BYTES) != str(len(text.encode())):
            return []
        del self._chunks[report]
        text = self._redactor.document(text, CHUNK)
        size, rows = str(len(text.encode())), []
        for index, (_, stored) in enumerate(chunks):
            start, end = (len(text) * edge // len(chunks) for edge in (index, index + 1))
            other = dict(stored["other"]) | {CHUNK: text[start:end], _SNAPSHOT_BYTES: size}
            rows.append(stored | {"other": other, "fidelity": stored["fidelity"] + 1})
        return rows


def _mapped(texts: pa.Array, change: Callable[[str], str | None]) -> pa.Array:
    encoded = texts.dictionary_encode()
    return pa.array(list(map(change, encoded.dictionary.to_pylist())), TEXT).take(encoded.indices)
