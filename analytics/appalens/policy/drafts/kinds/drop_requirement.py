"""The tool no longer requires what blocked it."""

from __future__ import annotations

from collections.abc import Iterator

from appalens.policy.drafts import contracts
from appalens.policy.drafts.blocks import Blocks
from appalens.policy.drafts.draft import Draft, Kind
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.model.policy import Policy
from appalens.policy.wording import needs


def drafts(bench: Workbench, blocks: Blocks, policy: Policy) -> Iterator[Draft]:
    if blocks.unmet:
        gaps, rule = blocks.to_lift, blocks.unmet[0].rule
        yield Draft(
            id=blocks.id_of(KIND.name),
            change=f"let {blocks.subject} run without requiring {needs(gaps)}",
            caution=contracts.runs_without(gaps),
            edits=contracts.changes(rule, contracts.without(rule, gaps)),
            evidence=blocks.failed_on(rule),
            drastic="it drops a requirement",
        )


KIND = Kind("drop_requirement", Blocks, drafts)
