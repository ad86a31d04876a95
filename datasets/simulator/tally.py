"""The true figures of a run, counted as it happens and never read back from its files."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from .runtime import Runtime
from .steps import Proposed, Step

_COUNTS = (
    *("checks", "conversations", "stuck_conversations", "allowed", "denied", "errors"),
    *("blocked", "narrowing", "spawn", "unexplained", "denials_with_offers", "store_faults", "spans", "logs"),
)
_BREAKDOWNS = ("remedies", "errors_by_type", "denied_by_tool", "denied_by_gap", "external_calls")


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._by: dict[str, Counter[str]] = defaultdict(Counter)
        self._seconds = array("d")

    def add(self, conversation: Runtime) -> None:
        counts, by = self.counts, self._by
        for check in conversation.checks:
            self._seconds.append(check.seconds)
            counts["errors" if check.error else check.outcome] += 1
            if check.error:
                by["errors_by_type"][check.error] += 1
            elif check.outcome == "denied":
                counts[check.denial_kind] += 1
                counts["denials_with_offers"] += bool(check.offers)
                by["denied_by_tool"][check.tool] += 1
                by["denied_by_gap"].update(check.gaps)
        by["remedies"].update(conversation.remedies)
        by["external_calls"].update(conversation.externals)
        spans = [span for trace in conversation.traces for span in trace.spans]
        counts.update(
            checks=len(conversation.checks),
            conversations=1,
            stuck_conversations=int(_is_stuck(conversation.steps)),
            store_faults=conversation.store_faults,
            spans=len(spans),
            logs=sum(len(span.logs) for span in spans),
        )

    def figures(self) -> dict[str, Any]:
        decisions = self.counts["allowed"] + self.counts["denied"]
        return {
            **{name: self.counts[name] for name in _COUNTS},
            "denial_rate": self.counts["denied"] / decisions if decisions else None,
            "block_rate": self.counts["blocked"] / decisions if decisions else None,
            "p95_s": float(np.quantile(self._seconds, 0.95)) if self._seconds else None,
            **{name: dict(sorted(self._by[name].items())) for name in _BREAKDOWNS},
        }


def _is_stuck(steps: Sequence[Step]) -> bool:
    """Whether a call was blocked or undeclared, and no later one met the same requirement."""
    blocks: list[Proposed] = []
    for step in steps:
        if not isinstance(step, Proposed):
            continue
        if step.check.outcome == "allowed":
            blocks = [block for block in blocks if not _ends(step, block)]
        elif step.check.gaps or step.check.error == "undeclared_tool":
            blocks.append(step)
    return bool(blocks)


def _ends(release: Proposed, block: Proposed) -> bool:
    if release.call.tool != block.call.tool:
        return False
    if release.call.arguments == block.call.arguments or block.contract is None or release.contract is None:
        return True
    met, unmet, gaps = release.contract, block.contract, block.check.gaps
    if met.rule != unmet.rule:
        return False
    has_floor = "trust_floor" not in gaps or met.floor == unmet.floor
    return has_floor and ("includes" not in gaps or met.readers == unmet.readers)
