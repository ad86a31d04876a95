"""One run of a command: it calls the method, and prints what that gives."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from appalens.api import Lens
from appalens.notes import Note
from appalens.report.escape import for_terminal

if TYPE_CHECKING:
    import polars as pl

    from appalens.report.terminal.screen import Screen

TERMINAL_ROWS = 100
Format = Literal["table", "json", "csv", "markdown"]


@dataclass
class Invocation:
    method: str  # of `Lens`
    arguments: dict[str, Any]  # for the method. Those that are None unless given are left out
    db: str | None = None
    format: Format = "table"
    limit: int | None = None
    wide: bool = False
    has_answer: bool = False  # the method has returned
    has_failed: bool = False  # a gate or a test did, so the exit status is 1
    _said: set[str] = field(default_factory=set)

    @property
    def lens(self) -> Lens:
        return Lens(None if self.db is None else Path(self.db))

    @property
    def is_laid_out(self) -> bool:
        """Whether a person gets the answer in its own layout, and not as plain rows."""
        return self.format == "table" and not self.wide

    def run(self, **changes: Any) -> Any:
        """Call the method with the user's arguments, and with `changes` in place of some."""
        method: Callable[..., Any] = getattr(self.lens, self.method)
        call = inspect.signature(method).bind_partial()
        call.arguments.update(self.arguments | changes)
        call.apply_defaults()
        result = method(*call.args, **call.kwargs)
        self.has_answer, self.has_failed = True, not getattr(result, "passed", True)
        return result

    def show(self, frame: pl.DataFrame) -> None:
        """Print rows to stdout and their notes to stderr."""
        from appalens.report.tables import write_table
        from appalens.table import Table

        rows = frame if isinstance(frame, Table) else Table.of(frame)
        screen = self.screen()
        if self.is_laid_out:
            screen.show(rows)
        else:
            write_table(screen.first_rows(rows), self.format, sys.stdout, rows.declaration)
        self.tell([*rows.notes, *screen.notes])

    def tell(self, notes: Iterable[str]) -> None:
        """Print notes to stderr, each once in a run."""
        for note in notes:
            if note not in self._said:
                self._said.add(note)
                say(Note.of(note).for_terminal())

    def screen(self) -> Screen:
        from appalens.report.terminal.screen import Screen

        if self.limit is None and self.format == "table" and sys.stdout.isatty():
            return Screen(sys.stdout, TERMINAL_ROWS)
        return Screen(sys.stdout, self.limit)


def say(text: str) -> None:
    """Print one line to stderr, with any control character made visible."""
    sys.stdout.flush()
    print(for_terminal(text), file=sys.stderr)
