"""Why a call was denied. The log has no list of gaps, so this follows from the evaluator or the offers."""

from __future__ import annotations

from typing import NamedTuple

from appalens.ingest.records.check_values import Plan
from appalens.ingest.records.judging import CallJudgement


class Denial(NamedTuple):
    kind: str
    gaps: tuple[str, ...] | None
    narrowing: bool | None


def denial_of(plans: tuple[Plan, ...], judgement: CallJudgement | None) -> Denial:
    """The record wins wherever the evaluator contradicts it or is in doubt."""
    narrows = any(plan.accepts or plan.output_sanitizer or plan.withholds for plan in plans)
    if any(not plan.authorities and not plan.input_sanitizer for plan in plans):
        # The agent could go on by itself, so no requirement was unmet.
        return Denial("narrowing" if narrows else "spawn", (), narrows)
    if judgement and judgement.agreement != "contradicted":
        narrowing = True if narrows else judgement.narrowing
        if judgement.gaps:
            return Denial("blocked", judgement.gaps, narrowing)
        if judgement.gaps is not None and narrowing:
            return Denial("narrowing", (), True)
    for plan in plans:
        if plan.covers and not plan.input_sanitizer:  # such a plan rules on every gap
            return Denial("blocked", tuple(sorted({need.kind for need in plan.covers})), narrows)
    return Denial("blocked", None, True if narrows else None)
