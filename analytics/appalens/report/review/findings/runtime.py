"""What goes wrong around the checks, seldom by the policy's doing."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace

import polars as pl

from appalens.analysis.latency import latency, slowest_checks
from appalens.analysis.scope import Scope
from appalens.english import counted
from appalens.report.review.facts import Facts
from appalens.report.review.findings import externals, failures, remedies
from appalens.report.review.findings.common import Trouble, evidence, share_of
from appalens.report.review.findings.dating import from_earlier
from appalens.report.review.model import Finding, Kind, Size
from appalens.report.review.sections.appa import depth_exhibit
from appalens.report.values import duration

SLOWER_WITH_DEPTH = Kind("latency_with_depth")

NOTICEABLE_CHECK_S, SLOW_CHECK_S = 0.05, 0.1
DEPTH_GROWTH, ENOUGH_CHECKS = 3.0, 10


def around_checks(facts: Facts) -> Iterator[Finding]:
    """Judged on the whole period and, after a change, also on the later side."""
    whole = _troubles(facts, facts.scope)
    later = _troubles(facts, facts.now) if facts.earlier else whole
    for key, trouble in whole.items():
        recent = later.get(key)
        if trouble.is_notable and facts.earlier:
            finding = _with_later_size(facts, trouble.finding, recent)
            yield finding if recent and recent.lingers else from_earlier(facts, finding, facts.earlier[0])
        elif recent and recent.is_notable:
            yield recent.finding


def _troubles(facts: Facts, scope: Scope) -> dict[Hashable, Trouble]:
    subjects = (externals.troubles, remedies.troubles, failures.troubles)
    return {(each.finding.kind, each.key): each for troubles in subjects for each in troubles(facts, scope)}


def _with_later_size(facts: Facts, finding: Finding, recent: Trouble | None) -> Finding:
    """A finding about the whole period, which also says how many of the later conversations it affected."""
    share = recent.finding.size.share if recent else share_of(facts, 0, facts.now)
    if share is None or finding.size.conversations is None:
        return finding
    words = f"{finding.size.words} in all, {share.affected:,} of {share.among:,}{facts.under(facts.later)}"
    return replace(
        finding,
        size=replace(finding.size, words=words, share=share),
        more_commands=[recent.finding.command] if recent else [],
    )


def slower_with_depth(facts: Facts) -> Iterator[Finding]:
    bands = facts.ask(latency, by="depth_band").filter(
        pl.col("timed") >= ENOUGH_CHECKS, pl.col("conversations") > 0, pl.col("depth_band") > 0
    )
    bands = bands.with_columns(median=pl.coalesce("own_p50_s", "p50_s")).filter(pl.col("median") > 0)
    if bands.height < 2:
        return
    first, last = bands.row(0, named=True), bands.row(-1, named=True)
    if last["median"] < max(DEPTH_GROWTH * first["median"], NOTICEABLE_CHECK_S):
        return
    is_slow, affected = last["median"] >= SLOW_CHECK_S, last["conversations"]
    check = "check" if last["own_p50_s"] is None else "check without its externals"
    step = "Split long tasks into several conversations." if is_slow else "None yet; watch the longest ones."
    yield Finding(
        kind=SLOWER_WITH_DEPTH,
        severity="medium" if is_slow else "low",
        title=f"Checks get {last['median'] / first['median']:,.0f} times slower as a conversation grows",
        # No share: the deepest band differs from one review to the next.
        size=Size(f"{counted(affected, 'conversation')} reached {last['depth_band']:,} checks", affected),
        seen=facts.period(facts.scope),
        meaning=frozenset({"slow checks"}) if is_slow else frozenset(),
        detail=f"The median {check} takes {duration(first['median'])} early in a conversation, and "
        f"{duration(last['median'])} from check number {last['depth_band']:,} on.",
        next_step=step,
        command=facts.command("latency --by depth_band", facts.scope),
        gather=lambda: evidence(facts, depth_exhibit(facts), facts.ask(slowest_checks)["conversation"]),
    )
