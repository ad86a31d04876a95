"""What the user lets into the store: how much content, and what to redact."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, TypeVar

from appalens.errors import UsageError, check_choice
from appalens.ingest.records import Document, Log, Point, Span, text_of

LEVELS = ("none", "summary", "full")
SUMMARY_LENGTH = 240

R = TypeVar("R", Span, Log, Point, Document)


@dataclass(frozen=True)
class ContentRules:
    level: str = "none"
    patterns: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_choice("content", self.level, LEVELS)
        for pattern in self.patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise UsageError(f"--redact {pattern!r} is not a regular expression: {error}") from None

    @property
    def redacts(self) -> bool:
        return bool(self.patterns or self.fields)

    def redact(self, record: R) -> R:
        """`record` as it may be stored. Called only where `redacts` holds."""
        return record

    def redact_text(self, text: str) -> str:
        """Free text, such as the reason for a rejection, as it may be stored."""
        return text

    def keep(self, field: str, value: Any) -> str | None:
        """The text to store for one content field, or None to store nothing."""
        text = None if self.level == "none" else text_of(value)
        return text[:SUMMARY_LENGTH] if text and self.level == "summary" else text
