"""What the rules behind the findings share."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from itertools import islice

import polars as pl

from appalens.analysis.scope import Scope
from appalens.analysis.stats.shares import AffectedShare
from appalens.english import counted
from appalens.report.escape import for_terminal
from appalens.report.review.facts import Facts
from appalens.report.review.model import (
    UNKNOWN_SIZE,
    Evidence,
    Example,
    Exhibit,
    Finding,
    Report,
    Seen,
    Severity,
    Size,
)

MOST_EXAMPLES, MOST_REPORTS = 3, 2
HIGH_SHARE, MEDIUM_SHARE, MEDIUM_COUNT = 0.10, 0.02, 50


@dataclass(frozen=True)
class Trouble:
    """What would be a finding in some stretch of traffic, and whether it is bad enough there."""

    key: tuple[str | None, ...]  # tells it from the others of its kind, in every stretch
    finding: Finding
    is_notable: bool
    lingers: bool = True  # perhaps too little to raise a finding, but enough to keep one open


def severity_of(part: int | None, whole: int | None, *, at_most: Severity = "high") -> Severity:
    """By the share of conversations that are affected. One that is unknown cannot be dismissed."""
    if not part or not whole:
        return "medium"
    if part / whole >= HIGH_SHARE:
        return at_most
    return "medium" if part / whole >= MEDIUM_SHARE or part >= MEDIUM_COUNT else "low"


def sized(facts: Facts, affected: int | None, scope: Scope, *, cases: int | None = None) -> Size:
    """The size of what affected so many of the conversations in `scope`.

    Only `facts.now` is ever a denominator, so that the sizes in one list can be compared.
    """
    total, share = facts.command("denials", facts.now), share_of(facts, affected, scope)
    if affected is None:
        return Size(UNKNOWN_SIZE.words, cases=cases, command=total)
    if scope != facts.now or share is None:
        side = next((each for each in facts.earlier if each.scope == scope), None)
        return Size(counted(affected, "conversation") + facts.under(side), affected, None, cases, total)
    words = f"{affected:,} of {counted(share.among, 'conversation')}{facts.under(facts.later)}"
    return Size(words, affected, share, cases, total)


def share_of(facts: Facts, affected: int | None, scope: Scope) -> AffectedShare | None:
    among = facts.conversations(scope)
    if affected is None or not among or affected > among:
        return None
    return AffectedShare(affected, among, facts.period(scope).first)


def completed(facts: Facts, finding: Finding) -> Finding:
    """With what its share is of, so that one of a team's or a tool's conversations is never held against a
    share of all."""
    filters = facts.command.filters(replace(facts.scope, since=None, until=None, policies=None))
    words = "; ".join(f"{name} {values}" for name, values in sorted(filters.items()))
    commands = dict.fromkeys(filter(None, [*finding.more_commands, finding.size.command]))
    return replace(finding, population=for_terminal(words), more_commands=list(commands))


def seen_in(rows: pl.DataFrame, first: str = "first_time", last: str = "last_time") -> Seen:
    return Seen.over([*rows[first], *rows[last]])


def seen_on_days(facts: Facts, days: Iterable[date | None]) -> Seen:
    """For what metrics count by the day: those whole days, within the period.

    What a counter held before the files begin has no day.
    """
    known, period = sorted(day for day in days if day is not None), facts.period(facts.scope)
    if not known or period.first is None or period.last is None:
        return Seen()
    first, last = datetime.combine(known[0], time.min), datetime.combine(known[-1], time(23, 59, 59))
    return Seen(max(first, period.first), min(last, period.last))


def having(rows: pl.DataFrame, **values: object) -> pl.DataFrame:
    """The rows with these values, of which None matches NULL."""
    return rows.filter(pl.col(name).eq_missing(value) for name, value in values.items())


def evidence(
    facts: Facts,
    exhibit: Exhibit | None,
    conversations: Iterable[str | None] = (),
    tool: str | None = None,
    *,
    named: Iterable[str | None] = (),
    with_reports: bool = True,
) -> Evidence:
    """With the first of `conversations`, and what agents reported in them: just after `tool`, if given.

    The examples show the tools or calls that are `named`, and by default the finding's subject.
    """
    known = list(dict.fromkeys(filter(None, conversations)))
    said = []
    if with_reports and "appa" in facts.producers:
        related = facts.reports.filter(pl.col("conversation").is_in(known))
        if tool is not None:
            related = related.filter(last_denied_tool=tool)
        distinct = related.unique("untrusted_message", keep="first", maintain_order=True).head(MOST_REPORTS)
        said = [
            Report(*row) for row in distinct.select("report_id", "conversation", "untrusted_message").rows()
        ]
    first = dict.fromkeys([*(report.conversation for report in said), *known[:MOST_EXAMPLES]])
    examples = [
        Example(name, facts.command("timeline", None, name))
        for name in islice(filter(None, first), MOST_EXAMPLES)
    ]
    return Evidence(exhibit, examples, said, frozenset(filter(None, named)))
