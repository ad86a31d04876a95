"""The metrics that a comparison has, and one of them as measured."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from appalens.analysis.stats.changes import Change
from appalens.analysis.stats.rates import Floats

# In the order of the output, each with the verdict that fails a gate.
BAD_DIRECTIONS = {
    "stuck_rate": "up",
    "stuck_rate_depth_adjusted": "up",
    "denial_rate": "up",
    "denial_rate_mix_adjusted": "up",
    "denial_rate_from_mix": "up",
    "block_rate": "up",
    "block_rate_mix_adjusted": "up",
    "block_rate_from_mix": "up",
    "narrowing_rate": "up",
    "error_rate": "up",
    "remedy_success_rate": "down",
    "remedy_executed_share": "down",
    "remedy_declined_share": "up",
    "remedy_no_answer_share": "up",
    "remedy_refused_share": "up",
    "external_no_answer_rate": "up",
    "store_failure_rate": "up",
    "hook_refusal_rate": "up",
    "p95_s": "up",
    "p95_depth_adjusted_s": "up",
}

REMEDY_OUTCOMES = {
    "remedy_success_rate": "executed",
    **{f"remedy_{outcome}_share": outcome for outcome in ("executed", "declined", "no_answer", "refused")},
}

# Records without a conversation count as one more conversation, as long as they are this rare.
MOST_UNPLACED = 0.05
UNPLACED = "conversations are unknown, and checks are not independent, so there is no interval"


@dataclass(frozen=True)
class Figure:
    """One metric on both sides. `sizes` are its denominators. `reason` says what limits it."""

    metric: str
    change: Change = Change()  # noqa: RUF009 (a tuple)
    conversations: tuple[int | None, ...] = (None, None)
    sizes: tuple[int | None, ...] = (None, None)
    reason: str | None = None
    tool: str | None = None
    presence: str | None = None  # "new" or "gone"


def measured(metric: str, change: Change, trials: Floats, unit: str) -> Figure:
    """A figure over `trials` of `unit`, given by side and conversation. Column 0 holds the unplaced."""
    sizes, unplaced = trials.sum(axis=1), trials[:, 0]
    conversations = np.count_nonzero(trials[:, 1:], axis=1)
    return explained(metric, change, conversations, sizes, unplaced, unit)


def explained(
    metric: str, change: Change, conversations: Floats, sizes: Floats, unplaced: Floats, unit: str
) -> Figure:
    """A figure with the reason for what it lacks. The arrays have one entry per side."""
    counted = tuple(int(n) if n or not size else None for n, size in zip(conversations, sizes, strict=True))
    figure = Figure(metric, change, counted, tuple(round(size) for size in sizes))
    if change.change is None:
        sides = "before" if sizes[1] else "after" if sizes[0] else "on both sides"
        return replace(figure, reason=f"needs {unit} {sides}")
    if (unplaced > MOST_UNPLACED * sizes).any():
        return replace(figure, change=change.without_interval(), reason=UNPLACED)
    if change.low is None:
        return replace(figure, reason="too little data for an interval")
    return figure
