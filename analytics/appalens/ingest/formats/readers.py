"""What a format's reader must provide. One instance reads one file, so it may keep state."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, TextIO

from appalens.ingest.records.model import Fidelity
from appalens.ingest.records.rows import Rows


class NotTelemetry(Exception):
    """The file cannot be loaded. That is an error if the user named it; in a folder it is skipped."""


class Unrecognised(NotTelemetry):
    """No reader knows the file. In a folder that is normal: a README, a licence."""


class Unread(NotTelemetry):
    """The file may hold records that were not loaded. It gets a warning, and is an error under `--strict`."""


class OverLimit(Unread):
    """The file is past one of `files/limits.py`."""


class Reader:
    format: ClassVar[str]
    fidelity: ClassVar[Fidelity] = Fidelity.EXACT

    def __init__(self, out: Rows) -> None:
        self.out = out
        self.label_rows()

    def label_rows(self) -> None:
        """Mark the rows that follow as this format's."""
        self.out.format, self.out.fidelity = self.format, self.fidelity

    def finish(self) -> None:
        """Called after a file's last JSON document, or after each table of a CSV file."""


class DocumentReader(Reader, ABC):
    """Reads a JSON shape, one top-level value at a time. Readers are asked in turn about every value."""

    @staticmethod
    @abstractmethod
    def recognises(document: Any, path: Path) -> bool: ...

    @abstractmethod
    def read(self, document: Any) -> None:
        """Add the document's records to `self.out`. It runs inside `out.record()`."""


class TextReader(Reader, ABC):
    """Reads a whole file as text. Text readers are asked before a file is taken for JSON."""

    lines = 0  # how many it read; needed only where a file can be cut into parts

    @staticmethod
    @abstractmethod
    def recognises(head: str, path: Path) -> bool:
        """`head` is the start of the file, decompressed and decoded, and may end mid-line."""

    @abstractmethod
    def read(self, text: TextIO) -> None:
        """Add the file's records to `self.out`, keeping `out.line` current. Line ends are left as written."""


class FileReader(Reader, ABC):
    """Reads a binary format that needs a file to seek in. File readers are asked first of all."""

    @staticmethod
    @abstractmethod
    def recognises(head: bytes, path: Path) -> bool:
        """`head` is the start of the file, decompressed."""

    @abstractmethod
    def read(self, file: Path | bytes) -> None:
        """Add the records to `self.out`. `file` is `out.path`, or its bytes if it was packed or piped."""
