"""Proposals that respect what the maintainer has decided."""

from __future__ import annotations

from collections.abc import Mapping

from appalens.analysis.scope import Scope
from appalens.policy import finding_ids
from appalens.policy.drafts.options import Problem
from appalens.policy.drafts.propose import Proposals, propose
from appalens.policy.model.policy import Policy
from appalens.policy.traffic.recorded import Traffic
from appalens.policy.traffic.steps import UNDECLARED
from appalens.store.database import Database


def propose_undecided(
    db: Database,
    scope: Scope,
    policy: Policy,
    settled: Mapping[str, str],
    *,
    top: int,
    traffic: Traffic | None = None,
) -> Proposals:
    """`propose`, without the findings in `settled`, which gives the decision on each id in words.

    They take none of the `top` places, and their blocks still count in the effects of other options.
    """
    skipped: list[Problem] = []
    while True:
        reach = top + len(skipped)
        found = propose(db, scope, policy, top=reach, traffic=traffic)
        skipped = [each for each in found.problems if finding_of(each) in settled]
        if top + len(skipped) == reach:
            break
    notes = dict.fromkeys(
        f"Nothing is drafted for {each.tool}, which was decided as {settled[finding_of(each)]}."
        for each in skipped
    )
    problems = [each for each in found.problems if finding_of(each) not in settled]
    return found._replace(problems=problems, notes=[*notes, *found.notes])


def finding_of(problem: Problem) -> str:
    """The id under which a review reports it."""
    family = finding_ids.UNDECLARED if UNDECLARED in problem.gaps else finding_ids.STUCK
    return finding_ids.finding_id(family, problem.tool)
