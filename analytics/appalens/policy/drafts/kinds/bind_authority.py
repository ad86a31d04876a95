"""An authority is offered, but the policy names nobody who answers for it."""

from __future__ import annotations

from collections.abc import Iterator

from appalens.policy.drafts.applying import PersonAnswers
from appalens.policy.drafts.blocks import Blocks
from appalens.policy.drafts.draft import Draft, Kind
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.model.policy import Policy


def drafts(bench: Workbench, blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    offered = {authority: gap.rule for gap in blocks.unmet for authority in blocks.approvers(gap)}
    for authority, rule in offered.items():
        if not authority.builtin:
            yield Draft(
                id=blocks.id_of(KIND.name),
                change=f"let a person answer for the authority {authority.name}",
                caution="Today nobody answers for it. Once bound, it serves every tool in its scope.",
                edits=[PersonAnswers(authority.name)],
                evidence=blocks.failed_on(rule),
            )


KIND = Kind("bind_authority", Blocks, drafts)
