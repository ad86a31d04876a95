"""APPA's traffic: denials, latency, remedies, externals, reports and annotators."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from appalens.analysis.denials import denials
from appalens.analysis.latency import latency, latency_distribution
from appalens.analysis.log_only import NO_TIMES, log_only
from appalens.analysis.runtime import annotators, externals, failures, hooks, remedies, remedy_funnel
from appalens.analysis.scope import Scope
from appalens.english import counted, listed
from appalens.questions.appa import DENIAL_KINDS
from appalens.report.review.facts import Facts, Row
from appalens.report.review.model import Exhibit, Section
from appalens.report.review.sections.views import view
from appalens.report.values import duration, percent

_DENIALS = "checks conversations stuck_conversations denied blocked narrowing errors"
_RATES = "denial_rate denial_rate_low denial_rate_high"
_EXTERNALS = "name role calls conversations no_answer no_answer_rate p50_s p95_s error_types"
_FAILURES = "component error_type operation failures conversations failed_checks last_time"
_KIND_WORDS = {
    "blocked": "blocked",
    "narrowing": "routine warnings",
    "spawn": "at the start of a subagent",
    "unexplained": "unexplained",
    "kind_unknown": "of unknown kind",
}


def sections(facts: Facts) -> Iterator[Section]:
    if facts.row(denials)["checks"]:
        yield _denials(facts)
        yield _latency(facts)
    yield from _remedies(facts)
    yield from _runtime(facts)
    if facts.reports.height:
        title, command = "What agents and people reported", facts.command("reports --wide", facts.scope)
        columns = "time conversation untrusted_message recent_denials snapshot"
        lead = f"{counted(facts.reports.height, 'report')}, newest first."
        yield Section(
            "reports", "Reports", lead, [Exhibit.of("reports", title, facts.reports, columns, command)]
        )
    if (answers := facts.ask(annotators)).height:
        calls, unrestricted = int(answers["calls"].sum()), int(answers["unrestricted"].sum())
        lead = f"Annotators answered {counted(calls, 'call')}, and left {unrestricted:,} unrestricted."
        yield Section("annotators", "Annotators", lead, [annotators_exhibit(facts, facts.scope)])


def annotators_exhibit(facts: Facts, scope: Scope) -> Exhibit:
    columns = "annotator tool calls unrestricted inconsistent answers time_s p95_s"
    return view(facts, annotators, None, "Answers, by annotator and tool", columns, scope=scope, chart=False)


def _denials_lead(total: Row) -> str:
    """The section's first sentence. As in `denials`, a check that ended in an error is no decision."""
    sentences = []
    if total["decisions"]:
        sentences.append(
            f"Denied: {total['denied']:,} of {counted(total['decisions'], 'decision')} "
            f"({percent(total['denial_rate'])}) over the whole period."
        )
    if total["denied"] and total["blocked"] is None:
        sentences.append("How many of those were routine warnings is unknown.")
    elif total["denied"]:
        kinds = [f"{total[kind]:,} {words}" for kind, words in _KIND_WORDS.items() if total[kind]]
        sentences.append(f"By kind: {listed(kinds)}.")
    if total["narrowing"]:
        sentences.append("A routine warning stops nothing: the agent accepts it and goes on.")
    if total["errors"]:
        sentences.append(f"Ended in an error: {total['errors']:,} of {counted(total['checks'], 'call')}.")
    return " ".join(sentences)


def _denials(facts: Facts) -> Section:
    total, days = facts.row(denials), facts.ask(denials, by="day")
    if not total["denied"] and not total["errors"]:
        kinds = ["allowed", "denied"]
    elif total["blocked"] is None:
        kinds = ["denied", "errors"]
    else:
        kinds = [*DENIAL_KINDS, "kind_unknown", "errors"]
    exhibits = []
    if has_times := days["day"].count():  # the event log alone has none
        title = "Denials and errors, by day" if "errors" in kinds else "Checks, by day"
        columns = f"day {_DENIALS} {_RATES}"
        exhibits.append(
            view(
                facts,
                denials,
                "day",
                title,
                columns,
                chart=lambda charts: charts.daily(days, kinds, "checks", facts.policies),
            )
        )
    if "errors" in kinds or not has_times:
        exhibits.append(view(facts, denials, "tool", "By tool", f"tool {_DENIALS} {_RATES}"))
        columns = "tool gap denied conversations stuck_conversations"
        exhibits.append(view(facts, denials, "tool,gap", "Blocks by tool and reason", columns))
    return Section("denials", "Denials", _denials_lead(total), exhibits)


def _latency(facts: Facts) -> Section:
    total = facts.row(latency)
    lead = "No check has a recorded duration."
    if total["timed"] == 0:
        reason = [NO_TIMES] if facts.ask(log_only).log_only else []
        return Section("latency", "Latency", " ".join([lead, *reason]))
    if total["p95_s"] is not None:
        lead = f"The median check took {duration(total['p50_s'])}, and the p95 is {duration(total['p95_s'])}."
    if total["source"] == "metrics":
        lead += " These are estimates from histogram buckets."
        columns = "day checks p50_s p95_s p95_low_s p95_high_s"
        return Section("latency", "Latency", lead, [view(facts, latency, "day", "By day", columns)])
    if total["external_share"]:
        lead += f" Externals took {percent(total['external_share'])} of all check time."
    bins = facts.ask(latency_distribution)
    spread = Exhibit.of(
        "latency_distribution",
        "Distribution of check time",
        bins,
        "from_s to_s checks",
        facts.command("latency --distribution", facts.scope),
        lambda charts: charts.histogram(bins, {"p50": total["p50_s"], "p95": total["p95_s"]}),
        notes=facts.ask(latency).notes,
    )
    by_depth = depth_exhibit(facts)
    return Section("latency", "Latency", lead, [spread, by_depth] if by_depth.total_rows > 1 else [spread])


def depth_exhibit(facts: Facts) -> Exhibit:
    columns = "depth_band checks conversations p50_s p95_s own_p50_s own_p95_s"
    return view(facts, latency, "depth_band", "Check time, by how far a conversation has come", columns)


def _remedies(facts: Facts) -> Iterator[Section]:
    total, denied = facts.row(remedies), facts.row(remedy_funnel)["denied"]
    if not (total["attempts"] or denied):
        return
    lead = "No remedy was attempted." if total["attempts"] == 0 else "The files do not show the attempts."
    if total["attempts"]:
        lead = f"Carried out: {total['executed']:,} of {counted(total['attempts'], 'attempt')}."
    columns = "attempts conversations executed declined no_answer refused success_rate wait_p50_s wait_p95_s"
    exhibits = [
        view(facts, remedies, None, "Attempts", columns)
        if total["source"] == "metrics"
        else view(facts, remedies, "tool", "Attempts, by tool", f"tool {columns}")
    ]
    if denied:
        steps = "denied offered attempted executed allowed"
        exhibits.insert(0, view(facts, remedy_funnel, None, "From a denial to an allowed call", steps))
    yield Section(
        "remedies", "Remedies", f"A remedy is a way past a denial, such as an approval. {lead}", exhibits
    )


def _runtime(facts: Facts) -> Iterator[Section]:
    calls = facts.ask(externals)["calls"].sum()
    timed = facts.ask(externals).drop_nulls("p95_s")
    lead = f"{counted(int(calls), 'call')} went to authorities, annotators and other externals."
    if not calls:
        lead = "The files hold no external call."
    exhibits = [
        view(facts, externals, None, "External calls", _EXTERNALS),
        Exhibit.of(
            "external_times",
            "Time that externals take",
            timed,
            "name role calls p50_s p95_s max_s",
            facts.command("externals --wide", facts.scope),
            lambda charts: charts.quantiles(timed, ["name", "role"], ["p50_s", "p95_s"], "time"),
        ),
        view(facts, failures, None, "Runtime failures", _FAILURES, chart=False),
    ]
    if facts.scope.tool is None:
        stopped = facts.ask(hooks).filter(pl.sum_horizontal("refused", "withheld", "unreadable") > 0)
        columns, command = "event hooks refused withheld unreadable", facts.command("hooks", facts.scope)
        exhibits.append(Exhibit.of("hooks", "Refused hooks and withheld results", stopped, columns, command))
    if any(exhibit.total_rows for exhibit in exhibits):
        yield Section("externals", "Externals", lead, exhibits)
