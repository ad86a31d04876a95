"""Reasons to doubt the figures: records that are missing, sampled, misdated, unreadable or forgeable."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import polars as pl

from appalens.analysis.clocks import strays
from appalens.analysis.denials import denials
from appalens.analysis.forgetting import unchecked
from appalens.analysis.sampling import sample_of
from appalens.analysis.scope import Scope
from appalens.analysis.streams import SHARED_SERIES
from appalens.english import counted, listed
from appalens.report.review.facts import Facts
from appalens.report.review.findings.common import evidence, seen_in
from appalens.report.review.model import Evidence, Finding, Kind, Rank, Seen, Size
from appalens.report.review.sections.quality import quality_exhibit

MISSING = Kind("missing_telemetry", Rank.DOUBTS_ABOUT_THE_DATA)
REJECTED = Kind("rejected_records", Rank.DOUBTS_ABOUT_THE_DATA)
LOWER_TRUST = Kind("lower_trust", Rank.DOUBTS_ABOUT_THE_DATA)
SAMPLED = Kind("sampled_telemetry", Rank.DOUBTS_ABOUT_THE_DATA)
STRAY_CLOCK = Kind("stray_clock", Rank.DOUBTS_ABOUT_THE_DATA)
FORGOTTEN_WENT_ON = Kind("forgotten_went_on", Rank.DOUBTS_ABOUT_THE_DATA)

NOTABLE_LOSS = 0.01


def doubts(facts: Facts) -> Iterator[Finding]:
    if "appa" in facts.producers:
        yield from _missing(facts)
        yield from _samples(facts)
    yield from _badly_read(facts)
    yield from _wrong_clocks(facts)
    yield from _forgotten_that_went_on(facts)


def _missing(facts: Facts) -> Iterator[Finding]:
    checks = facts.row(denials)
    if checks["checks"] is None:
        yield Finding(
            kind=MISSING,
            severity="medium",
            title="There are only metrics, and they cannot be added up",
            size=Size("all checks"),
            seen=facts.period(facts.scope),
            meaning=frozenset({"shared series"}),
            detail=SHARED_SERIES,
            next_step="Export APPA's traces too, and ingest them.",
            command=facts.command("denials", facts.scope),
        )
    elif checks["checks"] and not facts.extent["spans"]:
        signal = "metrics" if checks["source"] == "metrics" else "logs"
        yield Finding(
            kind=MISSING,
            severity="medium",
            title=f"There are only {signal}, which cannot show where agents get stuck",
            size=Size(counted(checks["checks"], "check"), cases=checks["checks"]),
            seen=facts.period(facts.scope),
            meaning=frozenset({f"only {signal}"}),
            detail="Only spans say whether a denial was a block or a routine warning, and under which "
            "policy.",
            next_step="Export APPA's traces too, and ingest them.",
            command=facts.command("status"),
            more_commands=[facts.command("denials", facts.scope)],
            gather=partial(_status_evidence, facts, "lost"),
        )
    elif (lost := _counted_in_status(facts, "lost")).height:
        # A span carries a copy of its decision log, so a missing log costs nothing.
        costly = int(lost.filter(pl.col("name") != "checks without a log")["count"].sum())
        is_notable = costly > 0 and costly >= NOTABLE_LOSS * (facts.row(denials, Scope())["checks"] or 0)
        words = listed(f"{count:,} {name}" for name, count in lost.select("name", "count").rows())
        yield Finding(
            kind=MISSING,
            severity="medium" if is_notable else "low",
            title="Some of APPA's telemetry is missing",
            size=Size(words, cases=costly),
            seen=_whole_store(facts),
            meaning=frozenset(lost["name"]),
            detail="Counts may be low, and rates may lean either way. These figures are of the whole store.",
            next_step="Check that every file was loaded, and whether the Collector samples or drops records.",
            command=facts.command("status"),
            gather=partial(_status_evidence, facts, "lost"),
        )


def _badly_read(facts: Facts) -> Iterator[Finding]:
    if count := int(_counted_in_status(facts, "rejected")["count"].sum()):
        yield Finding(
            kind=REJECTED,
            severity="medium",
            title=f"{counted(count, 'record')} could not be read",
            size=Size("conversations unknown", cases=count),
            seen=_whole_store(facts),
            detail="A record can be a whole batch of spans or logs, and is in no figure here.",
            next_step="Export those files again, and ingest them: what is already loaded is not counted "
            "twice.",
            command=facts.command("status"),
            gather=partial(_status_evidence, facts, "rejected"),
        )
    if count := int(_counted_in_status(facts, "lower_trust")["count"].sum()):
        yield Finding(
            kind=LOWER_TRUST,
            severity="medium",
            title="Some records come from the Collector's debug text, which can be forged",
            size=Size(counted(count, "record"), cases=count),
            seen=_whole_store(facts),
            detail="In that text, a value with a line break can pose as a record of its own.",
            next_step="Before loosening a rule on these figures, load the same traffic as OTLP.",
            command=facts.command("status"),
            gather=partial(_status_evidence, facts, "lower_trust"),
        )


def _samples(facts: Facts) -> Iterator[Finding]:
    sample = sample_of(facts.db, facts.scope)
    coverage = sample.spans if sample.spans.is_partial else sample.checks
    if coverage.is_partial:
        yield Finding(
            kind=SAMPLED,
            severity="medium",
            title=f"APPA's {coverage.records} are a sample, which cannot show where agents get stuck",
            seen=facts.period(facts.scope),
            meaning=frozenset({"biased" if coverage.bias else "fair"}),
            detail=f"{coverage.describe().capitalize()}. Figures that this would distort are left out.",
            next_step="Keep every span and log of APPA: unset OTEL_TRACES_SAMPLER, and exempt its service "
            "from the Collector's samplers.",
            command=facts.command("denials", facts.scope),
        )


def _forgotten_that_went_on(facts: Facts) -> Iterator[Finding]:
    if notes := unchecked(facts.db):
        yield Finding(
            kind=FORGOTTEN_WENT_ON,
            severity="medium",
            title="Forgotten conversations went on, and no guard can be checked on them",
            meaning=frozenset(notes),
            detail=" ".join(notes),
            next_step="Review all the files in a new store, to see whether they broke a guard.",
            command=facts.command("status"),
        )


def _wrong_clocks(facts: Facts) -> Iterator[Finding]:
    for found in strays(facts.db):
        if found.producer in facts.producers:
            yield Finding(
                kind=STRAY_CLOCK,
                subject=found.producer,
                severity="low",
                title=f"A wrong clock seems to have dated {counted(found.count, 'check')}",
                size=Size(
                    counted(found.conversations, "conversation"), found.conversations, cases=found.count
                ),
                seen=facts.period(facts.scope),
                detail=found.describe(),
                next_step="Set the clock of that host. --since and --until leave such checks out.",
                command=facts.command("status"),
                gather=partial(evidence, facts, None, [found.example]),
            )


def _counted_in_status(facts: Facts, section: str) -> pl.DataFrame:
    return facts.status.filter(pl.col("count") > 0, section=section)


def _whole_store(facts: Facts) -> Seen:
    """A record that is missing or unreadable has no time of its own."""
    return seen_in(facts.status.filter(section="records"))


def _status_evidence(facts: Facts, section: str) -> Evidence:
    return Evidence(quality_exhibit(facts, section))
