"""The tables of AWP's runs. None of them holds prompts, replies or arguments."""

from appalens.analysis import awp
from appalens.report.review.facts import Facts
from appalens.report.review.model import Exhibit
from appalens.report.review.sections.views import view

# The title and the columns of each.
VIEWS = {
    "workflow": (
        "Workflows",
        "workflow runs run_success_rate tokens tokens_per_run failed_run_tokens run_time_s",
    ),
    "status": ("Runs, by status", "engine status reason runs sub_runs budget_tokens"),
    "budget": ("Budget use", "run_id resource used allowed used_share exceeded"),
    "model": ("Tokens, by model", "model runs calls prompt_tokens completion_tokens total_tokens"),
    "tool": ("Tool calls", "tool runs calls ok failed refused causes"),
    "gate": ("Gates", "gate rejected passed runs_rejected iterations_after tokens_after"),
    "agent": ("Agents, from metrics", "agent executions errors tool_calls tool_failures"),
}


def runs_exhibit(facts: Facts, by: str) -> Exhibit:
    has_chart, largest = by not in ("gate", "agent"), "used_share" if by == "budget" else None
    return view(facts, awp.runs, by, *VIEWS[by], scope=facts.of("awp"), largest=largest, chart=has_chart)
