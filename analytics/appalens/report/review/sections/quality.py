"""What was loaded, and what went missing on the way."""

from __future__ import annotations

from appalens.report.review.facts import Facts
from appalens.report.review.model import Exhibit, Section

# Sections of `status`, with their titles and columns.
_PARTS = {
    "lost": ("Do spans, logs and metrics agree?", "name count detail"),
    "rejected": ("Records that could not be read", "file line offset count detail"),
    "lower_trust": ("Records of lower trust", "name count detail"),
    "warnings": ("Warnings from loading", "file detail"),
    "records": ("Records, without repeats", "name count first_time last_time"),
}


def section(facts: Facts) -> Section:
    files = facts.status.filter(section="sources").height
    lead = f"The whole store, whatever the filters. Files read: {files:,}."
    parts = [part for part in _PARTS if part != "lost" or "appa" in facts.producers]
    return Section(
        "quality", "Data quality", lead, [e for part in parts if (e := quality_exhibit(facts, part))]
    )


def quality_exhibit(facts: Facts, part: str) -> Exhibit | None:
    title, columns = _PARTS[part]
    rows, notes = facts.status.filter(section=part), facts.status.notes if part == "lost" else ()
    return (
        Exhibit.of(part, title, rows, columns, facts.command("status"), notes=notes) if rows.height else None
    )
