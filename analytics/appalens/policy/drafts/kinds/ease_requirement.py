"""A lower rank or fewer readers: just as far as the commonest causes need, and short of nothing at all."""

from __future__ import annotations

from collections.abc import Iterator

from appalens.policy.drafts import contracts
from appalens.policy.drafts.blocks import Blocks
from appalens.policy.drafts.draft import Draft, Kind
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.model.audiences import describe, placeholders
from appalens.policy.model.policy import Policy
from appalens.policy.wording import listed, needs


def drafts(bench: Workbench, blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    if not (blocks.unmet and blocks.main_causes):
        return
    evaluator, gaps, rule = bench.evaluator, blocks.to_lift, blocks.unmet[0].rule
    state = evaluator.start
    for source in sorted(blocks.main_causes[0]):
        state = evaluator.lattice.meet(state, evaluator.result(source))
    rank, audience = policy.trust_chain[state.worst.trust], state.worst.audience
    readers = min(audience) if len(audience) == 1 else None

    eased, words, cautions, dropped = contracts.without(rule, gaps), [], [], []
    for gap in gaps:
        if gap.kind == "trust_floor" and state.worst.trust:
            eased = contracts.requiring(policy, eased, gap.kind, frozenset({rank}))
            words.append(f"the rank {rank}")
            cautions.append("It then runs after any source of that rank.")
        elif gap.kind == "includes" and readers and not placeholders(readers | gap.need):
            eased = contracts.requiring(policy, eased, gap.kind, readers)
            words.append(f"data that {describe(readers)} may see")
            cautions.append(f"Right only if nobody but {describe(readers)} can see what it sends.")
        else:
            dropped.append(gap)
    if words:
        yield Draft(
            id=blocks.id_of(KIND.name),
            change=f"require only {listed(words)} for {blocks.subject}, in place of {needs(gaps)}",
            caution=" ".join([*cautions, *([contracts.runs_without(dropped)] if dropped else [])]),
            edits=contracts.changes(rule, eased),
            evidence=blocks.failed_on(rule),
            drastic="it lowers a requirement",
        )


KIND = Kind("ease_requirement", Blocks, drafts)
