"""What a review says. HTML, Markdown, JSON and the terminal all render this, and add nothing to it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from types import ModuleType
from typing import Any, Literal

import polars as pl

MOST_ROWS = 50
CAUTION = "A finding is a pattern to investigate, never proof of an attack or a defect."

Severity = Literal["high", "medium", "low"]
# Is handed `appalens.report.charts`, so that a format without charts never imports Altair.
Draw = Callable[[ModuleType], Any]


@dataclass(frozen=True)
class Exhibit:
    """A table, perhaps a chart of it, and the command that gives all its rows."""

    id: str
    title: str
    rows: pl.DataFrame  # the first MOST_ROWS
    total_rows: int
    notes: tuple[str, ...] = ()
    command: str | None = None
    draw: Draw | None = None
    implied: tuple[str, ...] = ()  # columns whose one value is in the title

    @classmethod
    def of(
        cls,
        id: str,
        title: str,
        rows: pl.DataFrame,
        columns: str,
        command: str | None,
        draw: Draw | None = None,
        *,
        notes: Sequence[str] | None = None,
    ) -> Exhibit:
        """The named `columns` of `rows`, with their notes unless `notes` replaces them."""
        notes = getattr(rows, "notes", ()) if notes is None else notes
        shown = pl.DataFrame(rows.select(columns.split()).head(MOST_ROWS).get_columns())
        return cls(id, title, shown, rows.height, tuple(notes), command, draw)


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    lead: str
    exhibits: Sequence[Exhibit] = ()


@dataclass(frozen=True)
class Example:
    conversation: str
    command: str


@dataclass(frozen=True)
class Report:
    """What an agent said. A manipulated agent can say anything."""

    report_id: str | None
    conversation: str | None
    untrusted_message: str | None


@dataclass(frozen=True)
class Evidence:
    exhibit: Exhibit | None = None
    examples: Sequence[Example] = ()
    reports: Sequence[Report] = ()


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: Severity
    title: str
    size: str  # `conversations` in words, or what is known in its place
    conversations: int | None
    detail: str
    next_step: str
    command: str  # reproduces the figures
    subject: str | None = None  # the tool, external, metric or run
    cause: str | None = None  # where the policy's text tells
    next_command: str | None = None
    status: Literal["open", "gone"] = "open"
    # Only the top findings show evidence, so it is gathered once they are ranked.
    gather: Callable[[], Evidence] = field(default=Evidence, repr=False, compare=False)
    evidence: Evidence = field(default_factory=Evidence)


@dataclass(frozen=True)
class Headline:
    """A figure at the top of the review: of the later side, if there is a comparison."""

    metric: str
    label: str
    value: float | None
    before: float | None = None
    verdict: str | None = None
    worse: bool | None = None
    remark: str | None = None


@dataclass(frozen=True)
class Content:
    summary: str
    first_time: datetime | None
    last_time: datetime | None
    holds: Sequence[str]  # a phrase for each producer
    producers: Sequence[str]
    filters: dict[str, str]
    sides: tuple[str, str] | None
    headlines: Sequence[Headline]
    findings: Sequence[Finding]
    more_findings: Sequence[Finding]
    unlisted_findings: int
    sections: Sequence[Section]
    notes: Sequence[str]
