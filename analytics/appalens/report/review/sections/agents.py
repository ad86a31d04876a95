"""acp-runtime's sessions and AWP's runs. No view that they read holds prompts, replies or arguments."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from appalens.analysis import awp
from appalens.analysis.sessions import sessions
from appalens.policy.wording import counted
from appalens.report.review.facts import Facts
from appalens.report.review.model import Exhibit, Section
from appalens.report.values import dollars


@dataclass(frozen=True)
class _View:
    title: str
    columns: str
    has_chart: bool = True


_SESSIONS = {
    "agent": _View(
        "By agent",
        "agent_type sessions turns turns_failed tool_calls denied turn_p95_s total_tokens cost_usd "
        "cost_per_turn_usd",
        has_chart=False,
    ),
    "turn": _View("Turns, by outcome", "outcome error_type turns sessions p50_s p95_s without_wait_p95_s"),
    "permission": _View(
        "Permission requests", "kind tool_kind outcome requests sessions wait_p50_s wait_p95_s"
    ),
    "tool": _View("Tool calls", "kind outcome tool_calls sessions p50_s p95_s without_wait_p95_s"),
    "open": _View(
        "Attempts to open a session", "agent_type action outcome cause opens last_time", has_chart=False
    ),
}
_RUNS = {
    "workflow": _View(
        "Workflows",
        "workflow runs run_success_rate tokens tokens_per_run failed_run_tokens run_time_s",
    ),
    "status": _View("Runs, by status", "engine status reason runs sub_runs budget_tokens"),
    "budget": _View("Budget use", "run_id resource used allowed used_share exceeded"),
    "model": _View("Tokens, by model", "model runs calls prompt_tokens completion_tokens total_tokens"),
    "tool": _View("Tool calls", "tool runs calls ok failed refused causes"),
    "gate": _View(
        "Gates", "gate rejected passed runs_rejected iterations_after tokens_after", has_chart=False
    ),
    "agent": _View(
        "Agents, from metrics", "agent executions errors tool_calls tool_failures", has_chart=False
    ),
}


def sessions_exhibit(facts: Facts, by: str) -> Exhibit:
    view, rows = _SESSIONS[by], facts.ask(sessions, facts.of("acp"), by=by)
    command = facts.command(f"sessions --by {by} --wide", facts.scope)
    exhibit = Exhibit.of(f"sessions_by_{by}", view.title, rows, view.columns, command)
    if view.has_chart:
        return replace(exhibit, draw=lambda charts: charts.chart_for("sessions", rows))
    return exhibit


def runs_exhibit(facts: Facts, by: str) -> Exhibit:
    view, rows = _RUNS[by], facts.ask(awp.runs, facts.of("awp"), by=by)
    shown: pl.DataFrame = rows
    if by == "budget":
        shown = rows.sort("used_share", descending=True, nulls_last=True, maintain_order=True)
    command = facts.command(f"runs --by {by} --wide", facts.scope)
    exhibit = Exhibit.of(f"runs_by_{by}", view.title, shown, view.columns, command, notes=rows.notes)
    if view.has_chart:
        return replace(exhibit, draw=lambda charts: charts.chart_for("runs", rows))
    return exhibit


def acp_sections(facts: Facts) -> Iterator[Section]:
    lead = "No session was opened."
    for total in facts.ask(sessions, facts.of("acp"), by="total").to_dicts():
        lead = (
            f"{counted(total['sessions'] or 0, 'session')} with {counted(total['turns'], 'turn')}. "
            f"Denied: {total['denied']:,} of {counted(total['permission_requests'], 'permission request')}."
        )
        if total["cost_usd"] is not None:
            lead += f" They cost {dollars(total['cost_usd'])}."
    yield Section("acp", "ACP sessions", lead, [sessions_exhibit(facts, by) for by in _SESSIONS])


def awp_sections(facts: Facts) -> Iterator[Section]:
    runs = facts.ask(awp.runs, facts.of("awp"), by=None)
    sub_runs, verdicts = runs["parent_run_id"].count(), runs["chain_valid"]
    lead = f"{counted(runs.height - sub_runs, 'run')} and {counted(sub_runs, 'sub-run')}."
    if verdicts.count():
        lead += f" Audit chains that hold: {verdicts.sum():,} of {verdicts.count():,} that can be checked."
    yield Section("awp", "AWP runs", lead, [runs_exhibit(facts, by) for by in _RUNS])
