"""The blocked tool requires something else, less, or nothing."""

from __future__ import annotations

import difflib
from collections.abc import Iterator

from appalens.english import listed
from appalens.policy.drafts import contracts
from appalens.policy.drafts.blocks import Blocks
from appalens.policy.drafts.draft import Draft
from appalens.policy.model.audiences import describe, placeholders
from appalens.policy.model.policy import Policy, Requires
from appalens.policy.wording import needs


def correct_effect(blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    """A required effect that no rule records is probably a misspelling of one that is."""
    recorded = sorted({effect for rule in policy.rules for effect in rule.effects})
    for gap in blocks.unapprovable:
        if gap.kind != "prior" or not gap.need.isdisjoint(recorded):
            continue
        (effect,), rule = gap.need, gap.rule
        for near in difflib.get_close_matches(effect, recorded, n=1, cutoff=0.75):
            corrected = contracts.requiring(
                policy, contracts.without(rule, [gap]), Requires(prior=frozenset({near}))
            )
            yield Draft(
                id=blocks.id_of("correct_effect"),
                change=f"require the effect {near} in place of {effect}, which no rule records",
                caution="Right only if the two names mean the same.",
                edits=contracts.changes(rule, corrected),
                evidence=blocks.failed_on(rule),
                corrects_a_mistake=True,
            )


def ease_requirement(blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    """A lower rank or fewer readers: as far as the commonest causes need, and short of nothing at all."""
    if not (blocks.unmet and blocks.main_causes):
        return
    evaluator, gaps, rule = blocks.bench.evaluator, blocks.to_lift, blocks.unmet[0].rule
    state = evaluator.start
    for source in sorted(blocks.main_causes[0]):
        state = evaluator.lattice.meet(state, evaluator.result(source))
    rank, audience = policy.trust_chain[state.worst.trust], state.worst.audience
    readers = min(audience) if len(audience) == 1 else None

    eased, words, cautions, dropped = contracts.without(rule, gaps), [], [], []
    for gap in gaps:
        if gap.kind == "trust_floor" and state.worst.trust:
            eased = contracts.requiring(policy, eased, Requires(trust=rank))
            words.append(f"the rank {rank}")
            cautions.append("It then runs after any source of that rank.")
        elif gap.kind == "includes" and readers and not placeholders(readers | gap.need):
            eased = contracts.requiring(policy, eased, Requires(contains=readers))
            words.append(f"data that {describe(readers)} may see")
            cautions.append(f"Right only if nobody but {describe(readers)} can see what it sends.")
        else:
            dropped.append(gap)
    if words:
        yield Draft(
            id=blocks.id_of("ease_requirement"),
            change=f"require only {listed(words)} for {blocks.subject}, in place of {needs(gaps)}",
            caution=" ".join([*cautions, *([contracts.runs_without(dropped)] if dropped else [])]),
            edits=contracts.changes(rule, eased),
            evidence=blocks.failed_on(rule),
            drastic="it lowers a requirement",
        )


def drop_requirement(blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    """The tool no longer requires what blocked it."""
    if blocks.unmet:
        gaps, rule = blocks.to_lift, blocks.unmet[0].rule
        yield Draft(
            id=blocks.id_of("drop_requirement"),
            change=f"let {blocks.subject} run without requiring {needs(gaps)}",
            caution=contracts.runs_without(gaps),
            edits=contracts.changes(rule, contracts.without(rule, gaps)),
            evidence=blocks.failed_on(rule),
            drastic="it drops a requirement",
        )
