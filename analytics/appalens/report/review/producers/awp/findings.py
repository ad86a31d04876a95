"""Findings in AWP's runs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import polars as pl

from appalens.analysis import awp
from appalens.analysis.stats.shares import AffectedShare
from appalens.english import counted, listed
from appalens.report.review.facts import Facts, Row
from appalens.report.review.findings.common import HIGH_SHARE, evidence, seen_in
from appalens.report.review.model import Evidence, Exhibit, Finding, Kind, Rank, Seen, Severity, Size
from appalens.report.review.producers.awp.settings import endings
from appalens.report.review.producers.awp.spending import failures_told
from appalens.report.review.producers.awp.views import runs_exhibit
from appalens.report.review.producers.reasons import in_words

BROKEN_CHAIN = Kind("broken_chain", Rank.AUDIT_CHAINS, is_security=True)
REWRITTEN_CHAIN = Kind("rewritten_chain", Rank.AUDIT_CHAINS, is_security=True)
SECURITY_EVENT = Kind("security_event", Rank.OTHER_SECURITY, is_security=True)
OVER_BUDGET = Kind("sub_run_over_budget")
UNFINISHED = Kind("unfinished_runs")


@dataclass(frozen=True)
class _Wording:
    """How to report one of the kinds that `awp.findings` lists."""

    kind: Kind
    severity: Severity
    title: str
    explanation: str
    next_step: str
    meaning_column: str  # a new value in it brings a decided finding back


_AN_EDIT = "An edit looks like this, and so can a faulty writer or copy."
_KEEP_THE_FILE = "Keep the file as it is, and compare it with a copy or a head hash from an earlier day."
_WORDINGS = (
    _Wording(
        kind=BROKEN_CHAIN,
        severity="high",
        title="An audit chain is broken",
        explanation=_AN_EDIT,
        next_step=_KEEP_THE_FILE,
        meaning_column="run_id",
    ),
    _Wording(
        kind=REWRITTEN_CHAIN,
        severity="high",
        title="An audit trail changed between two imports",
        explanation=_AN_EDIT,
        next_step=_KEEP_THE_FILE,
        meaning_column="run_id",
    ),
    _Wording(
        kind=SECURITY_EVENT,
        severity="medium",
        title="AWP recorded a security event",
        explanation="The runtime may have stopped exactly what it should.",
        next_step="Read the run, and see why the agent tried this.",
        meaning_column="detail",
    ),
    _Wording(
        kind=OVER_BUDGET,
        severity="medium",
        title="A sub-run went over its budget",
        explanation="Its use counts against the run that started it.",
        next_step="Give the sub-run a smaller task or a larger budget.",
        meaning_column="subject",
    ),
)


def in_runs(facts: Facts) -> Iterator[Finding]:
    for wording in _WORDINGS:
        cases = facts.ask(awp.findings, facts.of("awp")).filter(finding=wording.kind.name)
        if cases.height:
            yield _of_cases(facts, wording, cases)


def _of_cases(facts: Facts, wording: _Wording, cases: pl.DataFrame) -> Finding:
    run_ids = cases["run_id"].drop_nulls().unique(maintain_order=True).to_list()
    runs = _runs(facts).filter(pl.col("run_id").is_in(run_ids))
    command = facts.command("runs --by finding", facts.of("awp"))
    exhibit = Exhibit.of(wording.kind.name, "Each case", cases, "run_id subject count detail", command)
    verify = None
    if wording.kind is BROKEN_CHAIN:
        verify = facts.command.storeless("audit verify", None, cases["subject"][0])
    size = Size("run unknown", cases=cases.height)
    if run_ids:
        size = Size(counted(len(run_ids), "run"), len(run_ids), _share(facts, runs), cases.height)
    return Finding(
        kind=wording.kind,
        about=wording.kind.name,
        subject=run_ids[0] if len(run_ids) == 1 else None,
        severity=wording.severity,
        title=f"{wording.title} ({cases.height:,} cases)" if cases.height > 1 else wording.title,
        size=size,
        seen=_during(runs),
        meaning=frozenset(cases[wording.meaning_column].fill_null(cases["subject"]).drop_nulls()),
        detail=f"{_case(cases.row(0, named=True))} {wording.explanation}",
        next_step=wording.next_step,
        next_command=verify,
        command=command,
        gather=partial(_run_evidence, facts, exhibit, run_ids),
    )


def unfinished(facts: Facts) -> Iterator[Finding]:
    """One finding on all runs that failed or have no recorded end. Minor if other findings cover them."""
    top_level = facts.query("top_runs", facts.of("awp"))
    unclean = top_level.filter(~pl.col("succeeded") | ~pl.col("has_ended"))["run_id"].to_list()
    runs = _runs(facts).filter(pl.col("run_id").is_in(unclean))
    if runs.is_empty():
        return
    untold = runs.height - failures_told(facts)
    statuses = runs["status"].value_counts().sort("count", "status", descending=[True, False])
    each_status = [f"“{status}” for {count:,}" for status, count in statuses.rows()]
    yield Finding(
        kind=UNFINISHED,
        severity="medium" if untold >= HIGH_SHARE * top_level.height else "low",
        title="Some AWP runs failed or have no recorded end",
        size=Size(f"{runs.height:,} of {counted(top_level.height, 'run')}", runs.height, _share(facts, runs)),
        seen=_during(runs),
        meaning=frozenset(statuses["status"]),
        detail=f"The status is {listed(each_status, most=len(each_status))}.",
        cause=in_words(endings(runs), "run"),
        next_step="Read each run's reason, and which budget ran out.",
        command=facts.command("runs --by workflow", facts.of("awp")),
        more_commands=[facts.command("runs", facts.of("awp"))],
        gather=lambda: _run_evidence(facts, runs_exhibit(facts, "status"), runs["run_id"].to_list()),
    )


def _runs(facts: Facts) -> pl.DataFrame:
    return facts.ask(awp.runs, facts.of("awp"), by=None)


def _during(runs: pl.DataFrame) -> Seen:
    return seen_in(runs, "start_time", "end_time")


def _share(facts: Facts, runs: pl.DataFrame) -> AffectedShare | None:
    """The affected share of the top-level runs, which are AWP's conversations."""
    if runs.is_empty():
        return None
    every = _runs(facts)
    return AffectedShare(
        runs["root_run_id"].n_unique(), every["root_run_id"].n_unique(), _during(every).first
    )


def _case(row: Row) -> str:
    place = ", ".join(filter(None, [row["run_id"] and f"Run {row['run_id']}", row["subject"]]))
    return f"{place or 'An unknown run'}: {row['detail'].rstrip('.')}."


def _run_evidence(facts: Facts, exhibit: Exhibit, run_ids: list[str]) -> Evidence:
    roots = dict(_runs(facts).select("run_id", "root_run_id").rows())
    return evidence(facts, exhibit, map(roots.get, run_ids))
