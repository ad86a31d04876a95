"""A required effect that no rule records is probably a misspelling of one that is."""

from __future__ import annotations

import difflib
from collections.abc import Iterator

from appalens.policy.drafts import contracts
from appalens.policy.drafts.blocks import Blocks
from appalens.policy.drafts.draft import Draft, Kind
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.model.policy import Policy


def drafts(bench: Workbench, blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    recorded = sorted({effect for rule in policy.rules for effect in rule.effects})
    for gap in blocks.unapprovable:
        if gap.kind != "prior" or not gap.need.isdisjoint(recorded):
            continue
        (effect,), rule = gap.need, gap.rule
        for near in difflib.get_close_matches(effect, recorded, n=1, cutoff=0.75):
            corrected = contracts.requiring(
                policy, contracts.without(rule, [gap]), "prior", frozenset({near})
            )
            yield Draft(
                id=blocks.id_of(KIND.name),
                change=f"require the effect {near} in place of {effect}, which no rule records",
                caution="Right only if the two names mean the same.",
                edits=contracts.changes(rule, corrected),
                evidence=blocks.failed_on(rule),
                corrects_a_mistake=True,
            )


KIND = Kind("correct_effect", Blocks, drafts)
