"""The earlier tools lose the label or the effect that caused the blocks."""

from __future__ import annotations

from collections.abc import Iterator

from appalens.english import counted, listed
from appalens.policy.drafts import contracts
from appalens.policy.drafts.blocks import Blocks
from appalens.policy.drafts.draft import Draft
from appalens.policy.model.policy import Policy, Rule
from appalens.policy.wording import places


def relabel_source(blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    for causes in sorted(blocks.main_causes, key=len) if blocks.unmet else ():
        sources = sorted(causes)
        pairs = list(filter(None, (_relabelled(blocks, source) for source in sources)))
        if not pairs or len(pairs) < len(sources):
            continue
        checks = sum(count.checks for each, count in blocks.causes.items() if each and each <= causes)
        share = f"{checks:,} of {counted(blocks.count.checks, 'block')}"
        yield Draft(
            id=blocks.id_of("relabel_source", *sources),
            change=listed(
                words for old, new in pairs for words in contracts.relabelling(old.subject, old, new)
            ),
            caution="This bears on every tool that runs afterwards. Right only if the old label was wrong.",
            edits=[edit for old, new in pairs for edit in contracts.changes(old, new)],
            evidence=f"{share} had no certain cause but {listed(sources)} "
            f"({places(old for old, _ in pairs)}).",
            sources=sources,
            drastic="it drops a label on which other tools rely",
        )


def _relabelled(blocks: Blocks, source: str) -> tuple[Rule, Rule] | None:
    """The source's rule before and after. None unless just one of its rules can have raised the gaps."""
    evaluator, rules = blocks.bench.evaluator, blocks.bench.policy.candidates(source)
    offending = [rule for rule in rules if any(contracts.raised_by(evaluator, rule, blocks.to_lift))]
    if len(offending) == 1 and (new := contracts.relabelled(evaluator, offending[0], blocks.to_lift)):
        return offending[0], new
    return None
