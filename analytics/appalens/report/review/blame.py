"""Tells a move that the change caused from one that came with other traffic."""

from __future__ import annotations

from appalens.questions.compared import METRICS
from appalens.report.review.facts import Row
from appalens.report.review.policies import Policies

MOVED = ("up", "down")
SAME_MEANING = "the two policies mean the same"
# What a policy's rules decide. Times and faults can move with a deployment whose rules are the same.
_DECIDED_BY_RULES = ("stuck_rate", "block_rate", "denial_rate")


def traffic_changed(rows: dict[str, Row], metric: str, policies: Policies) -> str | None:
    """Why the move of the plain `metric` is the traffic's doing, if it is. `rows` are by metric."""
    adjusted = rows.get(METRICS[metric].adjusted or "")
    verdicts = [row["verdict"] for row in (rows[metric], adjusted) if row]
    if any(verdict in MOVED for verdict in verdicts) and rules_cannot_explain(metric, policies):
        return SAME_MEANING
    if not adjusted or adjusted["low"] is None:
        return None
    if rows[metric]["verdict"] in MOVED and adjusted["verdict"] not in MOVED:
        return f"there is no clear change at {basis_of(adjusted['metric'])}"
    return None


def rules_cannot_explain(metric: str, policies: Policies) -> bool:
    has_two_sides = bool(policies.old and policies.old.scope and policies.new and policies.new.scope)
    if metric not in _DECIDED_BY_RULES or not has_two_sides or policies.diff is None:
        return False
    return policies.diff.is_empty()


def basis_of(adjusted: str) -> str:
    """What an adjusted metric holds equal, such as "equal depth"."""
    return METRICS[adjusted].label.partition(" at ")[2]
