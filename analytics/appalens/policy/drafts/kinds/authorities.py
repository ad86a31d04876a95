"""A person may approve the calls that were blocked."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from appalens.policy.drafts import contracts
from appalens.policy.drafts.applying import Edit, NewAuthority, PersonAnswers
from appalens.policy.drafts.blocks import Blocks
from appalens.policy.drafts.draft import Draft
from appalens.policy.model.audiences import EVERYONE, placeholders
from appalens.policy.model.policy import Policy

_PERMITS = {"no_prior": "effects_containing", "prior": "prior_effects_containing", "attention": "attention"}


def add_authority(blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    """A new authority for single calls. A new tag limits it to the one rule."""
    gaps = blocks.unapprovable
    kinds = {gap.kind for gap in gaps}
    if not gaps or "cap" in kinds or ("prior" in kinds and not policy.release.waives_prior):
        return
    rule, name = gaps[0].rule, contracts.reviewer_of(blocks.bench.policy, blocks.subject)
    permits: dict[str, Any] = {}
    for gap in gaps:
        if gap.kind == "trust_floor":
            permits["trust_below"] = min(gap.need)
        elif gap.kind == "includes":
            permits["audience_missing"] = sorted(EVERYONE if placeholders(gap.need) else gap.need)
        else:
            permits.setdefault(_PERMITS[gap.kind], []).append(min(gap.need))
    edits: list[Edit] = [NewAuthority({"name": name, "permits": permits})]
    if kinds != {"attention"}:  # tags do not bear on marks
        tagged = contracts.changes(rule, replace(rule, tags=rule.tags | {name}))
        edits = [*tagged, NewAuthority({"name": name, "tags": [name], "permits": permits})]
    caution = "Each approval waits for a person, who must judge the call."
    if "attention" in kinds:
        caution += " Every tool that has the mark can then be approved."
    yield Draft(
        id=blocks.id_of("add_authority"),
        change=f"let a person approve single calls of {blocks.subject}",
        caution=caution,
        edits=edits,
        evidence=blocks.failed_on(rule),
    )


def bind_authority(blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    """An authority is offered, but the policy names nobody who answers for it."""
    offered = {authority: gap.rule for gap in blocks.unmet for authority in blocks.approvers(gap)}
    for authority, rule in offered.items():
        if not authority.builtin:
            yield Draft(
                id=blocks.id_of("bind_authority", authority.name),
                change=f"let a person answer for the authority {authority.name}",
                caution="Today nobody answers for it. Once bound, it serves every tool in its scope.",
                edits=[PersonAnswers(authority.name)],
                evidence=blocks.failed_on(rule),
            )
