"""AWP's runs, and what in them calls for attention."""

from __future__ import annotations

import polars as pl

from appalens.analysis.grouping import Grouping
from appalens.analysis.scope import Scope
from appalens.analysis.streams import Stream, grouped, one_source, read_streams
from appalens.errors import UsageError, check_choice
from appalens.ingest.files import limits
from appalens.notes import Note
from appalens.questions.awp.runs import RUN_VIEWS, RUNS
from appalens.questions.dimensions import COHORTS, PERIODS, is_resource_attribute
from appalens.store.database import Database
from appalens.table import Table

_TOKENS = (
    "Traced tokens and budget tokens overlap and each misses some calls, so never add them. "
    "A budget includes the sub-runs; every other figure is the run's own."
)
_NO_TOOLS = "The DAG engine records no tool calls, model calls or gates."

# Each view of `runs`, with what a reader of it must know.
VIEWS = {
    "workflow": "Top-level runs, each with its sub-runs. Tokens are those of the final budget or, without "
    "one, the traced. A run with no recorded end was killed or is still going. It counts only in runs and "
    "runs_without_end.",
    "status": "The DAG engine records no status; it is derived from the audit trail and the state files.",
    "model": "Only traced calls count. Critics, judges and validators are never traced, so more was spent.",
    "budget": "A run's use includes its sub-runs. Where is_final is false, used is a lower bound.",
    "tool": f"failed includes refused, which is empty where a failure's cause is unknown. {_NO_TOOLS}",
    "gate": "Most gates record only passes or only rejections, so these counts give no pass rate. "
    "What follows a rejection counts for each gate that had rejected, so the rows do not add up.",
    "iteration": "Scores are means over the iteration's workers, and empty where none was recorded.",
    "worker": "critique_score is from before any repair. A score is empty where none was recorded. "
    "traced_tokens includes the last repair, and leaves out a submanager's sub-run.",
    "spender": "Only traced calls count. Critics, judges and validators are never traced, so more was spent.",
    "plateau": "Loops that went on for 3 or more scored iterations after their score had "
    "come within 0.05 of its best.",
    "limit": "Top-level runs that have ended. The DAG engine records only the limit that stopped a run.",
    "finding": "Broken or rewritten audit chains, security events, and sub-runs over their budget.",
    "agent": "From metrics, which overlap with the other views. A figure is empty without its instrument.",
}

# Each figure of the view `agent`: the instruments that give it, best first, with the labels to count.
_COUNTERS: dict[str, dict[str, dict[str, tuple[str, ...]]]] = {
    "executions": {"awp.agent.execution_time": {}, "agent.executions": {}},
    "errors": {"awp.agent.errors": {}, "agent.executions": {"status": ("error",)}},
    "tool_calls": {"awp.agent.tool_calls": {}},
    "tool_failures": {"awp.agent.tool_calls": {"status": ("error", "failed", "denied")}},
    "input_tokens": {"awp.agent.token_usage": {"direction": ("input", "in", "prompt")}},
    "output_tokens": {"awp.agent.token_usage": {"direction": ("output", "out", "completion")}},
}


def runs(
    db: Database, scope: Scope, *, by: str | None = None, run: str | None = None, workflow: str | None = None
) -> Table:
    """One row per run, each followed by its sub-runs, or one of `VIEWS`."""
    split = Grouping(())
    if by is not None and (by in PERIODS or is_resource_attribute(by)):
        split, by = Grouping((by,)), "status"
    if by is not None:
        check_choice("by", by, (*VIEWS, *PERIODS, *COHORTS))
    if by == "agent":
        if run is not None or workflow is not None:
            raise UsageError("the view agent comes from metrics, which name no run or workflow; use worker")
        return _agents(db, scope).declared_as(RUN_VIEWS[by])
    run_id = None if run is None else _run_id(db, run)
    query = f"awp/by_{by}" if by else "awp/runs"
    frame = split.rows(db, query, scope, run=run_id, workflow=workflow)
    notes: list[str] = [VIEWS[by]] if by else [_TOKENS]
    if by == "workflow" and frame.height > 1:
        failed, unended, every = frame.select("failed_runs", "runs_without_end", "runs").sum().row(0)
        notes.append(f"In all, {failed:,} of {every:,} runs failed, and {unended:,} have no recorded end.")
    if by is None and "dag" in frame["engine"]:
        notes.append(f"{_NO_TOOLS} Its status is derived.")
    if by is None and "no_completion_file" in frame["status"]:
        notes.append("A run with no completion file was killed or is still running; the files look the same.")
    if by is None and (broken := frame.filter(chain_valid=False)["run_id"].to_list()):
        notes.append(
            Note.warning(
                f"The audit trail of {', '.join(broken)} is broken.",
                terminal="`appalens audit verify` says where.",
            )
        )
    if frame.is_empty() and db.query("awp/runs", scope=scope.value, run=run_id, workflow=workflow).is_empty():
        notes = [
            Note(
                "No AWP record in the store matches.", terminal="`appalens ingest` loads a workflow's folder."
            )
        ]
        if not _agents(db, scope).is_empty():
            notes.append(Note("The store has AWP's metrics.", terminal="`runs --by agent` shows them."))
    if unplaced := db.rows("awp/unplaced")[0][0]:
        notes.append(f"{unplaced} records came from files outside their folder and belong to no known run.")
    return Table.of(frame, *notes).declared_as(RUN_VIEWS[by] if by else RUNS)


def findings(db: Database, scope: Scope) -> Table:
    """Broken or rewritten audit chains, security events, and sub-runs over their budget."""
    return Table.of(db.query("awp/by_finding", scope=scope.value, run=None, workflow=None))


def _agents(db: Database, scope: Scope) -> Table:
    names = {name for instruments in _COUNTERS.values() for name in instruments}
    streams, notes = [], [VIEWS["agent"]]
    for copies in grouped(read_streams(db, scope, names), lambda stream: stream.name).values():
        kept, caveats = one_source(copies)
        streams += kept
        notes += caveats
    agents = grouped(
        streams, lambda stream: stream.attributes.get("agent_id") or stream.attributes.get("agent")
    )
    rows = [(agent, *(_total(own, figure) for figure in _COUNTERS)) for agent, own in agents.items()]
    frame = pl.DataFrame(rows, {"agent": pl.String} | dict.fromkeys(_COUNTERS, pl.Int64), orient="row")
    return Table.of(frame.sort("agent", nulls_last=True), *notes)


def _total(streams: list[Stream], figure: str) -> int | None:
    for name, labels in _COUNTERS[figure].items():
        if own := [stream for stream in streams if stream.name == name]:
            counted = (s for s in own if all(s.attributes.get(key) in labels[key] for key in labels))
            total = sum(stream.amount for stream in counted)
            # Ingest checks only the instruments that are named after a producer.
            return round(total) if 0 <= total <= limits.LARGEST_COUNT else None
    return None


def _run_id(db: Database, text: str) -> str:
    matches = [str(run_id) for (run_id,) in db.rows("awp/run_ids", text=text)]
    if not matches or not text:
        raise UsageError(f"no run in the store matches {text!r}; `appalens runs` lists them")
    if len(matches) > 1 and matches[0] != text:
        raise UsageError(f"{text!r} matches {len(matches)} runs; give more of the id")
    return matches[0]
