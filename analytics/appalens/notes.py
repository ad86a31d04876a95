"""What a reader must know to use an answer."""

from __future__ import annotations

from enum import StrEnum


class Level(StrEnum):
    NOTE = "note"  # how to read the figures
    WARNING = "warning"  # something was lost, refused or is in doubt


class Note(str):
    """A sentence that suits any reader, with a level.

    What to do about it depends on where it is read, so that stands apart: `terminal` may name commands
    and options, `python` methods and arguments. A page shows neither.
    """

    level: Level
    terminal: str
    python: str

    def __new__(cls, text: str, level: Level = Level.NOTE, *, terminal: str = "", python: str = "") -> Note:
        note = super().__new__(cls, text)
        note.level = level
        note.terminal = terminal
        note.python = python
        return note

    @classmethod
    def of(cls, text: str) -> Note:
        return text if isinstance(text, Note) else cls(text)

    @classmethod
    def warning(cls, text: str, *, terminal: str = "", python: str = "") -> Note:
        """`text` as a warning. One that is a note already keeps its advice."""
        given = cls.of(text)
        return cls(text, Level.WARNING, terminal=terminal or given.terminal, python=python or given.python)

    def for_terminal(self) -> str:
        return f"{self.level}: {self} {self.terminal}".rstrip()

    def for_python(self) -> str:
        return f"{self} {self.python}".rstrip()


def nothing_matches(what: str) -> Note:
    return Note(
        f"No {what} match, so there is nothing to measure.",
        terminal="`appalens status` shows what the store holds.",
        python="`status()` shows what the store holds.",
    )
