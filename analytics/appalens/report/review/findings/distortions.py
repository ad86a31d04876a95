"""Records that would mislead if they were taken as they are: samples, wrong clocks and forgotten starts."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from appalens.analysis.clocks import strays
from appalens.analysis.forgetting import unchecked
from appalens.analysis.sampling import sample_of
from appalens.policy.wording import counted
from appalens.report.review.facts import Facts
from appalens.report.review.findings.common import evidence
from appalens.report.review.model import Finding, Kind, Rank, Size

SAMPLED = Kind("sampled_telemetry", Rank.DOUBTS_ABOUT_THE_DATA)
STRAY_CLOCK = Kind("stray_clock", Rank.DOUBTS_ABOUT_THE_DATA)
FORGOTTEN_WENT_ON = Kind("forgotten_went_on", Rank.DOUBTS_ABOUT_THE_DATA)


def samples(facts: Facts) -> Iterator[Finding]:
    sample = sample_of(facts.db, facts.scope)
    coverage = sample.spans if sample.spans.is_partial else sample.checks
    if coverage.is_partial:
        yield Finding(
            kind=SAMPLED,
            severity="medium",
            title=f"APPA's {coverage.records} are a sample, which cannot show where agents get stuck",
            size=Size("conversations unknown"),
            seen=facts.period(facts.scope),
            meaning=frozenset({"biased" if coverage.bias else "fair"}),
            detail=f"{coverage.describe().capitalize()}. Figures that this would distort are left out.",
            next_step="Keep every span and log of APPA: unset OTEL_TRACES_SAMPLER, and exempt its service "
            "from the Collector's samplers.",
            command=facts.command("denials", facts.scope),
        )


def forgotten_that_went_on(facts: Facts) -> Iterator[Finding]:
    if notes := unchecked(facts.db):
        yield Finding(
            kind=FORGOTTEN_WENT_ON,
            severity="medium",
            title="Forgotten conversations went on, and no guard can be checked on them",
            size=Size("conversations unknown"),
            meaning=frozenset(notes),
            detail=" ".join(notes),
            next_step="Review all the files in a new store, to see whether they broke a guard.",
            command=facts.command("status"),
        )


def wrong_clocks(facts: Facts) -> Iterator[Finding]:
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
