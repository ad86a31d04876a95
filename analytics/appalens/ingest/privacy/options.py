"""What the user lets into the store: how much content, and what to redact."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from appalens.errors import UsageError, check_choice
from appalens.ingest.privacy.field_roles import FieldRole, role
from appalens.ingest.privacy.redaction import Redactor
from appalens.ingest.records.model import Document, Origin, text_of

LEVELS = ("none", "summary", "full")
SUMMARY_LENGTH = 240


@dataclass(frozen=True)
class ContentRules:
    level: str = "none"
    patterns: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_choice("content", self.level, LEVELS)
        if not all((*self.patterns, *self.fields)):
            raise UsageError("--redact and --redact-field cannot be empty, as that would hide nothing")
        for pattern in self.patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise UsageError(f"--redact {pattern!r} is not a regular expression: {error}") from None
        for field in self.fields:
            is_own = field.lower().startswith(("appa.", "acp."))
            if is_own and role(field) in (FieldRole.WORD, FieldRole.FIGURE):
                raise UsageError(
                    f"--redact-field {field!r} holds no free text, and figures need it; leave it out"
                )

    @property
    def redacts(self) -> bool:
        return bool(self.patterns or self.fields)

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor(self.patterns, self.fields)

    def redact_origin(self, origin: Origin) -> Origin:
        return replace(
            origin,
            resource=self.redactor.members(origin.resource),
            scope_name=self.redactor.name(origin.scope_name),
            scope_attributes=self.redactor.members(origin.scope_attributes),
        )

    def redact_document(self, document: Document, subject_field: str) -> Document:
        hide = self.redactor.structure
        return replace(document, subject=hide(document.subject, subject_field), data=hide(document.data))

    def redact_text(self, text: str) -> str:
        """Free text, such as the reason for a rejection, as it may be stored."""
        return str(self.redactor.content(text)) if self.redacts else text

    def keep(self, field: str, value: Any) -> str | None:
        """The text to store for one content field, or None to store nothing."""
        text = None if self.level == "none" else text_of(value)
        if not text:
            return None
        if self.redacts:  # first, or a secret could be cut to a stub that no longer matches
            text = str(self.redactor.content(text, field))
        if self.level == "summary" and len(text) > SUMMARY_LENGTH:
            text = text[: SUMMARY_LENGTH - 1] + "…"
        return text

    @property
    def needs_arguments(self) -> bool:
        """Whether readers must call `keep_arguments`."""
        return self.level == "full" or self.redacts

    def keep_arguments(self, text: str) -> tuple[str | None, bool]:
        """What to store of a call's arguments, and whether redaction hides any of them.

        The second answer is stored, so that no later command reads such arguments from the file.
        """
        hidden = str(self.redactor.content(text, "arguments")) if self.redacts else text
        return hidden if self.level == "full" else None, hidden != text

    @property
    def arguments_fidelity(self) -> int:
        """Of two copies of a call, a redacted one outranks any other, and then one with its arguments."""
        return (2 if self.redacts else 0) + (1 if self.level == "full" else 0)
