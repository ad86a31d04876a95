"""AWP's runs. No view that they read holds prompts, replies or arguments."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from appalens.analysis import awp
from appalens.policy.wording import counted
from appalens.report.review.facts import Facts
from appalens.report.review.model import Exhibit, Section
from appalens.report.review.producers.views import View

_RUNS = {
    "workflow": View(
        "Workflows",
        "workflow runs run_success_rate tokens tokens_per_run failed_run_tokens run_time_s",
    ),
    "status": View("Runs, by status", "engine status reason runs sub_runs budget_tokens"),
    "budget": View("Budget use", "run_id resource used allowed used_share exceeded"),
    "model": View("Tokens, by model", "model runs calls prompt_tokens completion_tokens total_tokens"),
    "tool": View("Tool calls", "tool runs calls ok failed refused causes"),
    "gate": View(
        "Gates", "gate rejected passed runs_rejected iterations_after tokens_after", has_chart=False
    ),
    "agent": View(
        "Agents, from metrics", "agent executions errors tool_calls tool_failures", has_chart=False
    ),
}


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


def sections(facts: Facts) -> Iterator[Section]:
    runs = facts.ask(awp.runs, facts.of("awp"), by=None)
    sub_runs, verdicts = runs["parent_run_id"].count(), runs["chain_valid"]
    lead = f"{counted(runs.height - sub_runs, 'run')} and {counted(sub_runs, 'sub-run')}."
    if verdicts.count():
        lead += f" Audit chains that hold: {verdicts.sum():,} of {verdicts.count():,} that can be checked."
    yield Section("awp", "AWP runs", lead, [runs_exhibit(facts, by) for by in _RUNS])
