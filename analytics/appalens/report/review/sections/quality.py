"""What was loaded, and what went missing on the way."""

from __future__ import annotations

import polars as pl

from appalens.english import counted
from appalens.notes import Note
from appalens.report.review.facts import Facts
from appalens.report.review.model import Exhibit, Section

# Sections of `status`, with their titles and columns.
_PARTS = {
    "lost": ("Do spans, logs and metrics agree?", "name count detail"),
    "evaluator": ("Does appalens decide as the runtime did?", "name count conversations detail"),
    "rejected": ("Records that could not be read", "file line offset count detail"),
    "lower_trust": ("Records of lower trust", "name count detail"),
    "warnings": ("Warnings from loading", "file detail"),
    "records": ("Records, without repeats", "name count first_time last_time"),
}


def section(facts: Facts) -> Section:
    files = facts.status.filter(section="sources").height
    lead = f"The whole store, whatever the filters. Files read: {files:,}."
    if agreement := evaluator_sentence(facts):
        lead += f" {agreement}"
    parts = [part for part in _PARTS if part != "lost" or "appa" in facts.producers]
    return Section(
        "quality", "Data quality", lead, [e for part in parts if (e := quality_exhibit(facts, part))]
    )


def evaluator_sentence(facts: Facts) -> Note | None:
    """How many of the event log's decisions appalens arrives at too. None without an event log."""
    rows = facts.status.filter(pl.col("name") != "reproduction", section="evaluator")
    counts: dict[str, int] = dict(rows.select("name", "count").rows())
    total = sum(counts.values())
    if not total:
        return None
    if counts.get("not_replayable") == total:
        return Note.warning("The event log holds no readable policy, so its decisions could not be checked.")
    decisions = counted(total, "recorded decision")
    sentence = f"From the policy's text, appalens arrives at {counts['reproduced']:,} of {decisions}"
    if wrong := counts["contradicted"]:
        return Note.warning(f"{sentence}, and contradicts {wrong:,}. There the figures follow the record.")
    return Note(f"{sentence}, and contradicts none.")


def quality_exhibit(facts: Facts, part: str) -> Exhibit | None:
    title, columns = _PARTS[part]
    rows, notes = facts.status.filter(section=part), facts.status.notes if part == "lost" else ()
    return (
        Exhibit.of(part, title, rows, columns, facts.command("status"), notes=notes) if rows.height else None
    )
