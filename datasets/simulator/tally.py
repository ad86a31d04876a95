"""The true figures of a run, counted as it happens and never read back from its files."""

from array import array
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from .runtime import Runtime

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
        wanted: set[str] = set()  # tools that were refused and have not run since
        for check in conversation.checks:
            self._seconds.append(check.seconds)
            counts["errors" if check.error else check.outcome] += 1
            if check.outcome == "allowed":
                wanted.discard(check.tool)
            elif check.error:
                by["errors_by_type"][check.error] += 1
            else:
                counts[check.denial_kind] += 1
                counts["denials_with_offers"] += bool(check.offers)
                by["denied_by_tool"][check.tool] += 1
                by["denied_by_gap"].update(check.gaps)
            if check.gaps or check.error == "undeclared_tool":
                wanted.add(check.tool)
        by["remedies"].update(conversation.remedies)
        by["external_calls"].update(conversation.externals)
        spans = [span for trace in conversation.traces for span in trace.spans]
        counts.update(
            checks=len(conversation.checks),
            conversations=1,
            stuck_conversations=int(bool(wanted)),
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
