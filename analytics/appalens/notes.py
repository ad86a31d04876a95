"""What a reader must know to use an answer."""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum


class Level(StrEnum):
    NOTE = "note"  # how to read the figures
    WARNING = "warning"  # something was lost, refused or is in doubt


class Note(str):
    """A sentence about an answer, with a level.

    Advice that names a command or an option goes in `terminal`, as a page leaves it out. The API
    rewords both for Python.
    """

    level: Level
    terminal: str
    python: str  # the advice, reworded
    _as_written: str

    def __new__(cls, text: str, level: Level = Level.NOTE, *, terminal: str = "") -> Note:
        note = super().__new__(cls, text)
        note.level, note.terminal, note.python = level, terminal, ""
        note._as_written = text._as_written if isinstance(text, Note) else text
        return note

    @classmethod
    def of(cls, text: str) -> Note:
        return text if isinstance(text, Note) else cls(text)

    @classmethod
    def warning(cls, text: str, *, terminal: str = "") -> Note:
        """`text` as a warning. If it is already a note, it keeps its advice."""
        given = cls.of(text)
        return cls(text, Level.WARNING, terminal=terminal or given.terminal)

    def reworded(self, in_python: Callable[[str], str]) -> Note:
        """The same note in Python's terms. A command still prints it as it was written."""
        note = Note(in_python(self._as_written), self.level, terminal=self.terminal)
        note.python, note._as_written = in_python(self.terminal), self._as_written
        return note

    def for_terminal(self) -> str:
        return f"{self.level}: {self._as_written} {self.terminal}".rstrip()

    def for_python(self) -> str:
        return f"{self} {self.python}".rstrip()


def nothing_matches(what: str) -> Note:
    return Note(
        f"No {what} match, so there is nothing to measure.",
        terminal="`appalens status` shows what the store holds.",
    )
