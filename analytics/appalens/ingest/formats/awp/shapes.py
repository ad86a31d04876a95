"""The kinds of record that AWP writes, and the fields of each that are structure rather than content.

AWP has several names for one thing, which are stored under one. Kinds and stored names are part of the
store format; `queries/model/awp/10_records.sql` reads them.
"""

from __future__ import annotations

import re
from typing import Any

from appalens.ingest.formats.awp.places import FilePlace
from appalens.ingest.formats.awp.structure import (
    Shape,
    code,
    count,
    failure,
    flag,
    length,
    name,
    number,
    word,
)


def _numbers(*fields: str) -> Shape:
    return dict.fromkeys(fields, number)


def _scores(value: Any) -> dict[str, float] | None:
    """Numbers by name, from an object or from a list of {name, score}."""
    if isinstance(value, list):
        value = {word(item.get("name")): item.get("score") for item in value if isinstance(item, dict)}
    if not isinstance(value, dict):
        return None
    return {key: score for key, score in value.items() if word(key) and number(score) is not None}


_WHO: Shape = {
    "iteration": count,
    "worker": name,
    "worker_id": ("worker", name),
    "agent_id": ("worker", name),
}
_SNAPSHOT: Shape = {
    "loops.used": ("loops_used", number),
    "loops.max": ("max_loops", number),
    "workers.spawned": ("workers_used", number),
    "workers.max": ("max_workers", number),
    "tokens.consumed": ("tokens_used", number),
    "tokens.max": ("max_tokens", number),
    "tool_calls.used": ("tool_calls_used", number),
    "tool_calls.max": ("max_tool_calls", number),
    "wall_time.elapsed_s": ("wall_time_s", number),
    "wall_time.max_s": ("max_wall_time_s", number),
    "budget_remaining_pct": number,
    "phase": word,
}
_USED: Shape = _numbers("tokens_used", "loops_used", "workers_used", "tool_calls_used", "wall_time_s")
_TOOL_CALL: Shape = _WHO | {
    "tool": name,
    "tool_name": ("tool", name),
    "ok": flag,
    "success": ("ok", flag),
    "duration_ms": number,
    "latency_ms": ("duration_ms", number),
    "error": ("failure", failure),
}
_GATE: Shape = {
    **_WHO,
    "gate": name,
    "mean_score": ("score", number),
    **dict.fromkeys(("triggered", "passed"), flag),
    **dict.fromkeys(("verdict", "gate_fired", "l0_check", "transition", "source"), word),
    **dict.fromkeys(("defects", "missing", "empty", "findings", "pending_subtasks"), length),
    **_numbers("score", "threshold", "n_critiques", "rejection_count", "rejected_completions", "violations"),
    **_numbers("dispatched", "deferred", "requested", "cap", "pre_progress_plans", "sim", "attempt"),
}
_DECISION: Shape = {"iteration": count, "decision": word, "confidence": number, "delegations": length}
_EVALUATION: Shape = {"score": number, "action": word, "hook": word, "metric_scores": _scores}
_EVENTS: dict[str, Shape] = {
    "run": {"manager_model": name, "worker_model": name},
    "manager": _DECISION,
    "worker": _numbers("confidence", "critique_score") | {"error": ("failure", failure)},
    "submanager": {"error": ("failure", failure)},
    "tool": _TOOL_CALL,
    "critique": _numbers("score", "defects", "critical"),
    "budget": _USED | {"workers_spawned": ("workers_used", number)},
    "gate": _GATE,
    "completion": {
        "status": word,
        "total_iterations": ("loops_used", number),
        "tokens": ("tokens_used", number),
        "workers": ("workers_used", number),
        "wall_time_s": number,
    },
}

SHAPES: dict[str, Shape] = {
    **{f"event.{category}": _WHO | {"level": word} | shape for category, shape in _EVENTS.items()},
    "metric.budget": {"iteration": count}
    | _USED
    | _numbers("max_tokens", "max_loops", "max_workers", "max_tool_calls", "max_wall_time_s")
    | _numbers("tokens_rate_per_iter", "budget_remaining_pct"),
    "metric.confidence": {"iteration": count, "mean": ("confidence", number)},
    "metric.critique": {
        "iteration": count,
        "defect_count": ("defects", number),
        "defects_by_category": _scores,
        **_numbers("score", "pattern_count", "worker_count"),
    },
    "metric.eval": _WHO | _EVALUATION,
    "metric.gate": _GATE,
    "metric.tool_call": _TOOL_CALL,
    "tool_call": _TOOL_CALL,
    "gate": _GATE,
    "manifest": {
        "models.manager": ("manager_model", name),
        "models.worker": ("worker_model", name),
        "max_total_tokens": ("max_tokens", number),
        "max_total_workers": ("max_workers", number),
        "max_wall_time": ("max_wall_time_s", number),
    }
    | _numbers("max_loops", "max_tool_calls", "max_depth", "max_workers_per_iteration")
    | _numbers("max_rejected_completions", "max_parallel_workers", "min_loops_per_subtask")
    | _numbers("max_concurrent_submanagers", "max_total_submanagers_per_run"),
    "completion": {
        **_SNAPSHOT,
        "status": word,
        "reason": code,
        "total_iterations": ("iterations", count),
        "orphan_finalized": flag,
        "parent_run_id": ("refines", name),  # links a re-run to the run it refines, not a sub-run
    },
    "budget_snapshot": _SNAPSHOT,
    "scorecard": {"status": word, "verified": flag} | _numbers("deliverables_total", "deliverables_verified"),
    "llm_call": {
        "model": name,
        "finish_reason": word,
        "streaming": flag,
        "temperature": number,
        "latency_ms": ("duration_ms", number),
        **dict.fromkeys(("seq", "prompt_tokens", "completion_tokens", "total_tokens"), count),
    },
    # A model wrote the next four, so their own idea of the iteration or the worker is not taken.
    "decision": {"decision": word, "confidence": number, "delegations": length},
    "envelope": {"as_submanager": flag},
    "result": {
        "delegation_loop.confidence": ("confidence", number),  # a submanager's outer one is a constant
        "confidence": number,
        "error": ("failure", failure),
        "_critique_score": ("critique_score", number),
        "_critique_repairs": ("repairs", length),
        "_eval_score": ("score", number),
        "_eval_action": ("action", word),
        "_submanager_run_id": ("sub_run_id", name),
    },
    "critique": {"score": number, "defects": length, "critical_count": ("critical", number)},
    "validation": {"worker_id": ("worker", name), "deterministic.passed": ("passed", flag)},
    "evaluation": {
        "final_score": ("score", number),
        "final_action": ("action", word),
        "final_result.metric_scores": ("metric_scores", _scores),
        "retries_used": count,
    },
    "evaluation_step": _EVALUATION | {"agent_id": ("worker", name), "iteration": ("step", count)},
    "checkpoint": {"agent_id": ("worker", name)},
    "final_state": {"state._run_budget.exceeded": ("reason", code)},
    "agent_state": {"confidence": number, "error": ("failure", failure)},
    "audit": {
        "seq": count,
        "agent_id": ("worker", name),
        "workflow_name": ("workflow", name),
        "workflow_version": name,
        "tool_name": ("tool", name),
        "error": ("failure", failure),
        "error_message": ("failure", failure),
        "duration": ("duration_s", number),
        "latency_ms": ("duration_ms", number),
        "fields_changed": length,
        "iteration": ("pass", count),
        **_numbers("duration_s", "duration_ms", "confidence", "attempt", "max"),
        **dict.fromkeys(("status", "error_type", "scheduler", "phase_id", "tier"), word),
    },
}
OTHER: Shape = _WHO | {"level": word}  # for an event or metric of a kind that is not listed

# Objects whose fields are read as if they were the record's own.
CONTAINERS = {
    "manifest": "budget",
    "completion": "final_budget",
    "llm_call": "usage",
    "evaluation_step": "result",
}

# Fields that together mark a kind, wherever its file lies.
_MARKS = {
    "tool_call": {"ts", "worker_id", "tool", "ok"},
    "manifest": {"run_id", "started", "models"},
    "completion": {"run_id", "status", "completed"},
    "scorecard": {"run_id", "deliverables_total"},
    "llm_call": {"model", "messages_in"},
    "gate": {"gate", "passed", "iteration"},
    "budget_snapshot": {"loops", "workers", "tokens", "wall_time"},
    "evaluation": {"run_id", "final_score", "step_records"},
    "checkpoint": {"agent_id", "timestamp", "state"},
    "metrics": {"run_id", "counters", "histograms"},
    "span": {"span_id", "parent_id", "name", "start_time", "duration_ms"},
    "log": {"timestamp", "level", "message", "ctx"},
}
_BY_NAME = {
    r"run_manifest\.json": "manifest",
    r"run_completion\.json": "completion",
    r"deliverable_scorecard\.json": "scorecard",
    r"gates/.*\.json": "gate",
    r"iterations/\d+/manager_decision\.json": "decision",
    r"iterations/\d+/budget_snapshot\.json": "budget_snapshot",
    r"iterations/\d+/validation\.json": "validation",
    r"iterations/.*_trace/call_\d+\.json": "llm_call",
    r"iterations/\d+/delegations/[^/]+/envelope\.json": "envelope",
    r"iterations/\d+/delegations/[^/]+/result\.json": "result",
    r"iterations/\d+/delegations/[^/]+/critique\.json": "critique",
}


def kind_at(place: FilePlace) -> str | None:
    """The kind of the one document in a file of a run's folder, by the file's name."""
    names = _BY_NAME if place.area == "run" else {}
    return next((kind for pattern, kind in names.items() if re.fullmatch(pattern, place.name)), None)


def kind_of(record: Any) -> str | None:
    """The kind of a record by its fields, or None if it is not AWP's."""
    if not isinstance(record, dict):
        return None
    keys = record.keys()
    if "ts" in keys and (kind := word(record.get("kind"))) and kind.startswith("metric."):
        return kind
    if keys >= {"ts", "category", "fields"} and (category := word(record["category"])):
        return f"event.{category}"
    if record.get("type") == "gate" and keys >= {"gate", "triggered"}:
        return "event.gate"
    if keys == {"timestamp", "state"}:
        return "final_state"
    return next((kind for kind, marks in _MARKS.items() if keys >= marks), None)
