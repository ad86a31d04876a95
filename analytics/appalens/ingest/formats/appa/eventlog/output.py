"""Collects the rows that the runtime's own records give, on their way to the store."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import lru_cache

from msgspec import Struct

from appalens.ingest.records.rows import BATCH_ROWS, Rows
from appalens.ingest.records.runtime_tables import table_of


class Output:
    """Collects rows in batches, and knows what the user lets into the store."""

    def __init__(self, out: Rows) -> None:
        self._out, self._rules = out, out.rules
        self.needs_arguments, self.keep_arguments = out.rules.needs_arguments, out.rules.keep_arguments
        self.only_calls_to = out.context.only_calls_to
        self.fidelity = out.rules.arguments_fidelity
        self._waiting: defaultdict[type, list[Struct]] = defaultdict(list)
        self._waiting_count = 0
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

    def add(self, row: Struct) -> None:
        self._waiting[type(row)].append(row)
        self._waiting_count += 1

    def flush_if_full(self) -> None:
        if self._waiting_count >= 2 * BATCH_ROWS:
            self.flush()

    def finish(self) -> None:
        self.flush()
        self._out.tally.formats.add(self._out.format)
        if self.unknown_kinds:
            named = ", ".join(f"{kind} ({count:,})" for kind, count in sorted(self.unknown_kinds.items()))
            self.warn(f"facts of unknown kinds were passed over: {named}")

    def flush(self) -> None:
        self._waiting_count = 0
        while self._waiting:
            self._out.table(*table_of(self._waiting.popitem()[1]))


def _unchanged(attribute: str, value: str) -> str:
    return value
