"""Reasons to doubt the figures: records that are missing, unreadable or open to forgery."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from appalens.analysis.denials import denials
from appalens.analysis.scope import Scope
from appalens.policy.wording import counted, listed
from appalens.report.review.facts import Facts
from appalens.report.review.model import Evidence, Finding, Severity
from appalens.report.review.sections.quality import quality_exhibit

NOTABLE_LOSS = 0.01


def doubts(facts: Facts) -> Iterator[Finding]:
    def found(
        kind: str, severity: Severity, section: str, title: str, size: str, detail: str, step: str
    ) -> Finding:
        command, evidence = facts.command("status"), Evidence(quality_exhibit(facts, section))
        return Finding(kind, severity, title, size, None, detail, step, command, gather=lambda: evidence)

    def rows(section: str) -> pl.DataFrame:
        return facts.status.filter(pl.col("count") > 0, section=section)

    checks = facts.row(denials) if "appa" in facts.producers else {}
    if checks.get("checks") and not facts.extent["spans"]:
        signal = "metrics" if checks["source"] == "metrics" else "logs"
        yield found(
            "missing_telemetry",
            "medium",
            "lost",
            f"There are only {signal}, which cannot show where agents get stuck",
            counted(checks["checks"], "check"),
            "Only spans say whether a denial was a block or a routine narrowing, and under which policy.",
            "Export APPA's traces too, and ingest them.",
        )
    elif checks and (lost := rows("lost")).height:
        # A span carries a copy of its decision log, so a missing log costs nothing.
        costly = lost.filter(pl.col("name") != "checks without a log")["count"].sum()
        whole = facts.row(denials, Scope())["checks"]
        yield found(
            "missing_telemetry",
            "medium" if costly and costly >= NOTABLE_LOSS * whole else "low",
            "lost",
            "Some of APPA's telemetry is missing",
            listed(f"{count:,} {name}" for name, count in lost.select("name", "count").rows()),
            "Counts may be low, and rates may lean either way. These figures are of the whole store.",
            "Check that every file was loaded, and whether the Collector samples or drops records.",
        )
    if rejected := int(rows("rejected")["count"].sum()):
        yield found(
            "rejected_records",
            "medium",
            "rejected",
            f"{counted(rejected, 'record')} could not be read",
            "conversations unknown",
            "A record can be a whole batch of spans or logs, and is in no figure here.",
            "Export those files again, and ingest them: what is already loaded is not counted twice.",
        )
    if forgeable := int(rows("lower_trust")["count"].sum()):
        yield found(
            "lower_trust",
            "medium",
            "lower_trust",
            "Some records come from the Collector's debug text, which can be forged",
            counted(forgeable, "record"),
            "In that text, a value with a line break can pose as a record of its own.",
            "Before loosening a rule on these figures, load the same traffic as OTLP.",
        )
