"""The rows that an event log gives, on their way to the tables that `queries/schema/` explains."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import pyarrow as pa
from msgspec import Struct
from msgspec.structs import astuple

from appalens.ingest.records.rows import BATCH_ROWS, Rows
from appalens.ingest.records.tables import SCHEMAS


class Proposal(Struct, kw_only=True, gc=False):
    root: str
    history: int = 0
    step: int
    trajectory: str
    batch: int
    follows: int | None
    root_place: int | None
    archived_ms: int | None
    installation: str | None
    tool: str
    call: int
    call_id: str | None = None
    policy_id: str | None
    policy_key: str | None
    principal: str | None = None
    spawn: bool
    dispatch: int | None = None
    label: str | None = None
    effects: tuple[str, ...]
    reserved_effects: tuple[str, ...]
    held: str | None = None
    annotator: str | None = None
    annotation: str | None = None
    unrestricted: bool | None = None
    evidence: str | None = None
    denial_kind: str | None = None
    gaps: tuple[str, ...] | None = ()
    narrowing: bool | None = None
    offers: tuple[str, ...] = ()
    plans: str | None = None
    retry_of: str | None = None
    remedy: str | None = None
    rule: str | None = None
    rule_index: int | None = None
    agreement: str | None = None
    detail: str | None = None
    reproduction: str | None = None
    arguments: str | None = None
    arguments_redacted: bool | None = None


class Fact(Struct, gc=False):
    root: str
    history: int
    step: int
    trajectory: str | None
    kind: str
    follows: int | None
    dispatch: int | None = None
    batch: int | None = None
    offer: str | None = None
    outcome: str | None = None
    other: str | None = None
    effects: tuple[str, ...] | None = None
    label: str | None = None
    label_before: str | None = None
    label_after: str | None = None
    lowered: bool | None = None
    softened: bool | None = None


class Cursor(Struct):
    root_key: str
    history: int
    reading: str
    next_seq: int
    tail_seq: int
    tail: int
    follows: int | None
    lasting: list[int]
    records: int


class RecordedText(Struct):
    policy_id: str
    key: str
    text: str
    published_ns: int | None


class Receipt(Struct):
    root: str
    call_id: str
    time_ns: int
    outcome: str


class Unenforced(Struct):
    kind: str
    identity: int
    time_ns: int


class Output:
    """Collects rows in batches, and knows what the user lets into the store."""

    def __init__(self, out: Rows) -> None:
        self._out, self._rules = out, out.rules
        self.needs_arguments, self.keep_arguments = out.rules.needs_arguments, out.rules.keep_arguments
        self.only_calls_to = out.context.only_calls_to
        self.proposals: list[Proposal] = []
        self.facts: list[Fact] = []
        self.cursors: list[Cursor] = []
        self.policy_texts: list[RecordedText] = []
        self.receipts: list[Receipt] = []
        self.unenforced: list[Unenforced] = []
        self.unknown_kinds: Counter[str] = Counter()
        self.warn = out.warn
        self.name = lru_cache(maxsize=4096)(self._redacted_name) if out.rules.redacts else _unchanged

    def _redacted_name(self, attribute: str, value: str) -> str:
        """A name as it is stored when telemetry has it under `attribute`, so that the two still join."""
        return str(self._rules.redactor.structure(value, attribute))

    def redacts(self, text: str) -> bool:
        return self._rules.redact_text(text) != text

    def text(self, text: str | None) -> str | None:
        return text and self._rules.redact_text(text)

    def lose(self, root: str, seq: int, fault: str, rows: int) -> None:
        """Report an unreadable row. Its root's later rows go with it: their labels would be guesses."""
        self._out.reject(f"row {seq} of {root[:200]} {fault}; rows left out: {rows:,}", (root, seq, fault))
        self.warn(f"where a row {fault}, its conversation was read only up to that row")

    def flush_if_full(self) -> None:
        if len(self.proposals) + len(self.facts) + len(self.receipts) >= 2 * BATCH_ROWS:
            self._flush()

    def finish(self) -> None:
        self._flush()
        self._out.tally.formats.add(self._out.format)
        if self.unknown_kinds:
            named = ", ".join(f"{kind} ({count:,})" for kind, count in sorted(self.unknown_kinds.items()))
            self.warn(f"facts of unknown kinds were passed over: {named}")

    def _flush(self) -> None:
        fidelity = self._rules.arguments_fidelity
        batches: dict[str, list[Any]] = {
            "proposals": self.proposals,
            "facts": self.facts,
            "log_cursors": self.cursors,
            "policy_texts": self.policy_texts,
            "receipts": self.receipts,
            "unenforced": self.unenforced,
        }
        for name, rows in batches.items():
            if rows:
                self._out.table(name, table_of(name, rows, fidelity=[fidelity] * len(rows)))
                rows.clear()


def table_of(name: str, rows: Sequence[Struct], **more: list[Any]) -> pa.Table:
    """The rows in the shape of `SCHEMAS[name]`. `more` has columns that they may lack."""
    columns = more | dict(zip(rows[0].__struct_fields__, zip(*map(astuple, rows), strict=True), strict=True))
    return pa.Table.from_pydict(columns, SCHEMAS[name])


def _unchanged(attribute: str, value: str) -> str:
    return value
