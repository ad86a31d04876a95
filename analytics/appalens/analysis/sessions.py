"""acp-runtime's sessions: turns, tool calls, permission requests, latency, tokens and cost."""

from __future__ import annotations

import polars as pl

from appalens.analysis.grouping import Grouping
from appalens.analysis.request_advice import possible_rule
from appalens.analysis.scope import Scope
from appalens.errors import check_choice
from appalens.ingest.privacy.secrets import mask_secrets
from appalens.notes import Note
from appalens.questions.acp.sessions import SESSION_VIEWS
from appalens.questions.dimensions import COHORTS, PERIODS, is_resource_attribute
from appalens.store.database import Database
from appalens.table import Table

_HOW_COSTS_ARE_JUDGED = (
    "A session is held against the median of its agent's sessions, and an agent against the other agents. "
    "Sessions whose turns cost nothing, or whose turns' own cost is unknown, are not judged."
)

_DETAILS = ("turn", "tool", "permission", "request", "latency", "open")
VIEWS = ("session", "agent", "total", "usage", "cost", *_DETAILS, *PERIODS, *COHORTS)

_TIMES = ("p50_s", "p95_s", "without_wait_p50_s", "without_wait_p95_s")
# For each view by outcome: the item, what its count is called, and its times.
_OUTCOMES = {
    "turn": ("turn", "turns", _TIMES),
    "tool": ("tool_call", "tool_calls", _TIMES),
    "permission": ("permission", "requests", ("wait_p50_s", "wait_p95_s")),
}
# By the count in queries/acp/gaps.sql that calls for each.
_GAP_NOTES = {
    "without_start": "The start of {without_start} of {turns} turns was not loaded, as with an .errors.jsonl "
    "file alone. Their times are unknown, and the counts may lean towards failures and denials.",
    "without_session": "Tool calls and requests whose turn was not loaded belong to no session: "
    "{without_session}.",
}
_USAGE_NOTES = {
    "without_usage": "Token counts leave out {without_usage} of {turns} turns, for which the files hold no "
    "usage.",
    "token_totals": "Sessions whose token counts keep rising, and are read as session totals and not added "
    "up: {token_totals}.",
    "tokens_unclear": "Sessions whose tokens are unknown, because their counts may be session totals: "
    "{tokens_unclear}. They rise from turn to turn, but too few turns show it. If they are per turn, they "
    "add up to {unclear_sum:,}. More sessions of that agent would tell.",
    "unassigned": "Turns whose cost or tokens cannot be told from those of earlier turns: {unassigned}. They "
    "count for the session, but in no figure per turn. What is from before a resume is in no period.",
    "cost_per_turn": "Sessions whose cost is summed, as the agent reports no running total: {cost_per_turn}.",
    "cost_restarted": "Sessions whose running cost fell and is read as restarted, so that its parts are "
    "added: {cost_restarted}.",
}


def sessions(db: Database, scope: Scope, *, by: str | None = None) -> Table:
    """One row per session, or the view that `by` names."""
    by = "session" if by is None else by
    if not is_resource_attribute(by):
        check_choice("by", by, VIEWS)
    view = SESSION_VIEWS.get(by, SESSION_VIEWS["total"])
    opens = db.query("acp/opens", scope=scope.value)
    if by == "open":
        frame = opens
    elif by == "latency":
        frame = db.query("acp/latency", scope=scope.value)
    elif by == "request":
        frame = _requests(db, scope)
    elif by == "cost":
        frame = _costs(db, scope)
    elif by in _OUTCOMES:
        item, counted, times = _OUTCOMES[by]
        frame = db.query("acp/outcomes", scope=scope.value, item=item)
        frame = frame.select(*view.keys, pl.col("items").alias(counted), "sessions", *times)
    else:
        frame = _summary(db, scope, by)
    notes = _gaps(db, scope, by) + (_failed_opens(opens) if by not in _DETAILS else [])
    if by == "request":
        notes += _notes_on_requests(frame)
    if by == "cost":
        notes.append(_HOW_COSTS_ARE_JUDGED)
    if opens.is_empty() and frame.is_empty():
        notes.append(
            Note(
                "Nothing from acp-runtime matches.",
                terminal="`appalens ingest ~/.acp-runtime/logs` loads its logs.",
            )
        )
    return Table.of(frame, *notes).declared_as(view)


def _requests(db: Database, scope: Scope) -> pl.DataFrame:
    rows = db.query("acp/requests", scope=scope.value)
    shown = [request and mask_secrets(request) for request in rows["request"]]
    rules = map(possible_rule, rows["tool_kind"], shown)
    return rows.with_columns(
        request=pl.Series(shown, dtype=pl.String),
        possible_rule=pl.Series([rule and rule.value for rule in rules], dtype=pl.String),
    )


def _notes_on_requests(rows: pl.DataFrame) -> list[str]:
    notes: list[str] = []
    if unnamed := rows.filter(has_content=False)["requests"].sum():
        notes.append(
            Note(
                f"{unnamed:,} of {rows['requests'].sum():,} requests are grouped by kind, as their "
                "content is not loaded. With it, `git status` is told from `rm -rf build`.",
                terminal="Ingest the logs again with `--content summary`.",
            )
        )
    if alike := rows.filter("has_content", pl.col("request").is_null())["requests"].sum():
        notes.append(
            f"{alike:,} requests cannot be told apart, and are grouped by kind: the agent sent a general "
            "title, and no command, path or URL."
        )
    if timed_out := rows["timed_out"].sum():
        notes.append(
            f"{timed_out:,} refusals are probably timeouts: many came after exactly the same wait, as from "
            "a host that refuses when nobody answers."
        )
    if rows["request"].count():
        notes.append(
            "possible_rule goes by the text alone. exact: a command that reads or checks, which a rule could "
            "allow if it matches the whole command, with no wildcard. never: keep asking. "
            "unknown: judge it yourself."
        )
    return notes


def _summary(db: Database, scope: Scope, by: str) -> pl.DataFrame:
    if by in ("session", "usage"):
        frame = Grouping(("session",)).query(db, "acp/summary", scope)
        frame = frame.rename({"session": "session_id"}).drop("sessions")
        usage = ("session_id", "agent_type", "turns", "turns_with_usage", "^.*_tokens$", "^cost.*$")
        return frame.select(*usage, "tokens_reported_as", "tokens_per_turn") if by == "usage" else frame
    grouping = Grouping(() if by == "total" else (by,))
    frame = grouping.query(db, "acp/summary", scope)
    frame = frame.drop("agent_type", "cost_reported_as", "tokens_reported_as", "last_outcome")
    return grouping.arrange(db, frame).rename({"agent": "agent_type"}, strict=False)


def _gaps(db: Database, scope: Scope, by: str) -> list[str]:
    gaps = db.query("acp/gaps", scope=scope.value).row(0, named=True)
    notes = _notes_that_apply(_GAP_NOTES, gaps)
    if by not in _DETAILS:
        notes += _notes_that_apply(_USAGE_NOTES, gaps)
        if costs := db.rows("acp/other_currencies", scope=scope.value):
            amounts = ", ".join(f"{cost:,.10g} {currency}" for currency, cost in costs)
            notes.append(f"Cost in other currencies is never added to dollars: {amounts}.")
    if by in ("latency", "request", *_OUTCOMES):
        notes.append(
            "Times leave out what has no recorded start or end, and requests that were never answered."
        )
    return notes


def _notes_that_apply(notes: dict[str, str], counts: dict[str, int]) -> list[str]:
    return [text.format_map(counts) for name, text in notes.items() if counts[name]]


def _failed_opens(opens: pl.DataFrame) -> list[str]:
    failed = opens.filter(outcome="failed").select("opens", "action", "agent_type", "cause").rows()
    causes = [
        f"{n} × {action} of {agent} ({cause or 'no cause given'})" for n, action, agent, cause in failed
    ]
    return [f"Failed to open a session: {'; '.join(causes)}."] if causes else []


def _costs(db: Database, scope: Scope) -> pl.DataFrame:
    """One row per session with a cost in dollars, the dearest per turn first."""
    from appalens.analysis.stats.means import high_amounts, is_high_group  # SciPy is slow to import

    rows = db.query("acp/costs", scope=scope.value)
    judged = rows.filter("is_judged")
    agents = judged["agent_type"].unique().to_list()
    sessions: list[str] = []
    dear_agents = []
    for agent in agents:
        is_own = pl.col("agent_type").eq_missing(agent)
        own, others = judged.filter(is_own), judged.filter(~is_own)
        own_costs, other_costs = own["cost_per_turn_usd"].to_numpy(), others["cost_per_turn_usd"].to_numpy()
        sessions += own.filter(high_amounts(own_costs))["session_id"].to_list()
        if agent is not None and is_high_group(own_costs, other_costs, groups=len(agents)):
            dear_agents.append(agent)
    return rows.with_columns(
        stands_out=pl.when("is_judged").then(pl.col("session_id").is_in(sessions)),
        agent_stands_out=pl.col("agent_type").is_in(dear_agents),
    ).drop("is_judged")
