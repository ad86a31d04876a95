"""The decisions that `policy propose` must respect."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from appalens.analysis.scope import Scope
from appalens.policy.config import DecidedAs, Decision
from appalens.policy.finding_ids import STUCK, UNDECLARED
from appalens.report.review.commands import Commands
from appalens.report.review.facts import Facts
from appalens.report.review.findings import blocks
from appalens.report.review.findings.common import with_population
from appalens.report.review.memory.decisions import with_decisions
from appalens.report.review.memory.previous import SavedReview
from appalens.report.review.producers import has_records
from appalens.store.database import Database


def settled_in(db: Database, scope: Scope, decisions: Sequence[Decision]) -> dict[str, str]:
    """Like `settled`, for a caller that is not building a review."""
    if not decisions:
        return {}
    commands = Commands(Path(), dict(db.rows("scope/policies")))
    return settled(Facts(db, scope, commands, "appa", (None, None), has_records), decisions)


def settled(
    facts: Facts, decisions: Sequence[Decision], previous: SavedReview | None = None
) -> dict[str, str]:
    """The ids that are intended or for later and have not come back, each with its verdict and place."""
    standing = [each for each in decisions if each.verdict is not DecidedAs.FIX and not each.has_expired]
    back = set()
    if any(each.finding.startswith((STUCK, UNDECLARED)) for each in standing):
        if facts.scope.tools:  # a decision measured a share of all conversations, not of one tool's callers
            facts = facts.within(replace(facts.scope, tool=None))
        found = [with_population(facts, each) for each in blocks.by_tool(facts, None)]
        back = {each.id for each in with_decisions(found, standing, previous) if each.came_back}
    return {each.finding: f"{each.verdict} ({each.place})" for each in standing if each.finding not in back}
