"""What the rules behind the findings share."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from enum import Enum, auto
from itertools import islice

import polars as pl

from appalens.analysis.scope import Scope
from appalens.analysis.stats.shares import AffectedShare
from appalens.policy.wording import counted
from appalens.report.escape import for_terminal
from appalens.report.review.facts import Facts
from appalens.report.review.model import Evidence, Example, Exhibit, Finding, Report, Seen, Severity, Size

MOST_EXAMPLES, MOST_REPORTS = 3, 2
HIGH_SHARE, MEDIUM_SHARE, MEDIUM_COUNT = 0.10, 0.02, 50


class TroubleLevel(Enum):
    NONE = auto()
    LINGERING = auto()  # too little to raise a finding, but enough to keep one open
    NOTABLE = auto()

    @classmethod
    def of_time(cls, seconds: float, limit: float) -> TroubleLevel:
        if seconds >= limit:
            return cls.NOTABLE
        return cls.LINGERING if seconds >= limit / 2 else cls.NONE


@dataclass(frozen=True)
class Trouble:
    """What would be a finding in some stretch of traffic, and whether it is bad enough there."""

    key: tuple[str | None, ...]  # the same in every stretch
    level: TroubleLevel
    finding: Finding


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
    if affected is None:
        return Size("conversations unknown", cases=cases)
    share = share_of(facts, affected, scope)
    if scope != facts.now:
        side = next((each for each in facts.earlier if each.scope == scope), None)
        return Size(counted(affected, "conversation") + facts.under(side), affected, cases=cases)
    if share is None:
        return Size(counted(affected, "conversation"), affected, cases=cases)
    words = f"{affected:,} of {counted(share.among, 'conversation')}{facts.under(facts.later)}"
    return Size(words, affected, share, cases)


def share_of(facts: Facts, affected: int | None, scope: Scope) -> AffectedShare | None:
    among = facts.conversations(scope)
    if affected is None or not among or affected > among:
        return None
    return AffectedShare(affected, among, facts.period(scope).first)


def with_population(facts: Facts, finding: Finding) -> Finding:
    """So that a share of one team's or one tool's conversations is never held against a share of all."""
    filters = facts.command.filters(replace(facts.scope, since=None, until=None, policies=None))
    words = "; ".join(f"{name} {values}" for name, values in sorted(filters.items()))
    return replace(finding, population=for_terminal(words))


def total_command(facts: Facts) -> str:
    """Prints the number of conversations that sizes are a share of."""
    return facts.command("denials", facts.now)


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
    facts: Facts, exhibit: Exhibit | None, conversations: Iterable[str | None] = (), tool: str | None = None
) -> Evidence:
    """With the first of `conversations`, and what agents reported in them: just after `tool`, if given."""
    known = list(dict.fromkeys(filter(None, conversations)))
    said = []
    if "appa" in facts.producers:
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
    return Evidence(exhibit, examples, said)
