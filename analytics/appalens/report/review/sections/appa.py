"""APPA's traffic: denials, latency, remedies, externals and reports."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import polars as pl

from appalens.analysis.denials import denials
from appalens.analysis.latency import latency, latency_distribution
from appalens.analysis.log_only import NO_TIMES, log_only
from appalens.analysis.runtime import externals, failures, hooks, remedies, remedy_funnel
from appalens.policy.wording import counted, listed
from appalens.questions.appa import DENIAL_KINDS
from appalens.report.review.facts import Facts, Row
from appalens.report.review.model import Draw, Exhibit, Section
from appalens.report.values import duration, percent
from appalens.table import Table

_DENIALS = "checks conversations stuck_conversations denied blocked narrowing errors"
_RATES = "denial_rate denial_rate_low denial_rate_high"
# The commands that need options to print a table's figures.
_COMMANDS: dict[Callable[..., Table], str] = {denials: "denials --wide", remedy_funnel: "remedies --funnel"}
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
        yield Section(
            "reports",
            "Reports",
            f"{counted(facts.reports.height, 'report')}, newest first.",
            [
                Exhibit.of(
                    "reports",
                    "What agents and people reported",
                    facts.reports,
                    "time conversation untrusted_message recent_denials snapshot",
                    facts.command("reports --wide", facts.scope),
                )
            ],
        )


def _exhibit(
    facts: Facts,
    question: Callable[..., Table],
    by: str | None,
    title: str,
    columns: str,
    draw: Draw | None = None,
) -> Exhibit:
    """The answer to `question`, drawn as `Result.chart` would unless `draw` is given."""
    name = question.__name__
    rows = facts.ask(question, by=by) if by else facts.ask(question)
    command = _COMMANDS.get(question, name)
    if by:
        command += f" --by {by}"
    return Exhibit.of(
        f"{name}_by_{by.replace(',', '_and_')}" if by else name,
        title,
        rows,
        columns,
        facts.command(command, facts.scope),
        draw or (lambda charts: charts.chart_for(name, rows)),
    )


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
    exhibits = [
        _exhibit(
            facts,
            denials,
            "day",
            "Denials and errors, by day" if "errors" in kinds else "Checks, by day",
            f"day {_DENIALS} {_RATES}",
            lambda charts: charts.daily(days, kinds, "checks", facts.policies),
        ),
        _exhibit(facts, denials, "tool", "By tool", f"tool {_DENIALS} {_RATES}"),
        _exhibit(
            facts,
            denials,
            "tool,gap",
            "Blocks by tool and reason",
            "tool gap denied conversations stuck_conversations",
        ),
    ]
    if not days["day"].count():  # the event log alone has no times
        exhibits = exhibits[1:]
    elif "errors" not in kinds:
        exhibits = exhibits[:1]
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
        return Section("latency", "Latency", lead, [_exhibit(facts, latency, "day", "By day", columns)])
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
    return _exhibit(facts, latency, "depth_band", "Check time, by how far a conversation has come", columns)


def _remedies(facts: Facts) -> Iterator[Section]:
    total, denied = facts.row(remedies), facts.row(remedy_funnel)["denied"]
    if not (total["attempts"] or denied):
        return
    lead = "No remedy was attempted." if total["attempts"] == 0 else "The files do not show the attempts."
    if total["attempts"]:
        lead = f"Carried out: {total['executed']:,} of {counted(total['attempts'], 'attempt')}."
    columns = "attempts conversations executed declined no_answer refused success_rate wait_p50_s wait_p95_s"
    exhibits = [
        _exhibit(facts, remedies, None, "Attempts", columns)
        if total["source"] == "metrics"
        else _exhibit(facts, remedies, "tool", "Attempts, by tool", f"tool {columns}")
    ]
    if denied:
        steps = "denied offered attempted executed allowed"
        exhibits.insert(0, _exhibit(facts, remedy_funnel, None, "From a denial to an allowed call", steps))
    yield Section(
        "remedies", "Remedies", f"A remedy is a way past a denial, such as an approval. {lead}", exhibits
    )


def _runtime(facts: Facts) -> Iterator[Section]:
    calls, faults = facts.ask(externals)["calls"].sum(), facts.ask(failures)
    timed = facts.ask(externals).drop_nulls("p95_s")
    lead = f"{counted(int(calls), 'call')} went to authorities, annotators and other externals."
    if not calls:
        lead = "The files hold no external call."
    exhibits = [
        _exhibit(
            facts,
            externals,
            None,
            "External calls",
            "name role calls conversations no_answer no_answer_rate p50_s p95_s error_types",
        ),
        Exhibit.of(
            "external_times",
            "Time that externals take",
            timed,
            "name role calls p50_s p95_s max_s",
            facts.command("externals --wide", facts.scope),
            lambda charts: charts.quantiles(timed, ["name", "role"], ["p50_s", "p95_s"], "time"),
        ),
        Exhibit.of(
            "failures",
            "Runtime failures",
            faults,
            "component error_type operation failures conversations failed_checks last_time",
            facts.command("failures", facts.scope),
        ),
    ]
    if facts.scope.tool is None:
        stopped = facts.ask(hooks).filter(pl.sum_horizontal("refused", "withheld", "unreadable") > 0)
        columns, command = "event hooks refused withheld unreadable", facts.command("hooks", facts.scope)
        exhibits.append(Exhibit.of("hooks", "Refused hooks and withheld results", stopped, columns, command))
    if any(exhibit.total_rows for exhibit in exhibits):
        yield Section("externals", "Externals", lead, exhibits)
