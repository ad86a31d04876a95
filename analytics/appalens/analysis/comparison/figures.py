"""One metric as measured on both sides, with the reason for whatever it lacks."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from appalens.analysis.stats.arrays import Floats
from appalens.analysis.stats.changes import Difference

# Records without a conversation count as one more conversation, as long as they are this rare.
MOST_UNPLACED = 0.05
UNPLACED = "conversations are unknown, and checks are not independent, so there is no interval"
NO_KINDS = "needs the kinds of denials, which only OpenAPPA's spans hold"


@dataclass(frozen=True)
class Figure:
    """One metric on both sides. `sizes` are its denominators. `reason` says what limits it."""

    metric: str
    change: Difference = Difference()  # noqa: RUF009 (a tuple)
    conversations: tuple[int | None, ...] = (None, None)
    sizes: tuple[int | None, ...] = (None, None)
    reason: str | None = None
    tool: str | None = None
    presence: str | None = None  # "new" or "gone"
    is_partial: bool = False  # no gate may pass on it: it rests on a sample, unended runs or forgeable text
    # For a figure as counted: the same change in like traffic, which has to bear out its verdict.
    like_for_like: Difference | None = None


def measured(metric: str, change: Difference, trials: Floats, unit: str) -> Figure:
    """A figure over `trials` of `unit`, given by side and conversation. Column 0 holds the unplaced."""
    sizes, unplaced = trials.sum(axis=1), trials[:, 0]
    conversations = np.count_nonzero(trials[:, 1:], axis=1)
    return explained(metric, change, conversations, sizes, unplaced, unit)


def explained(
    metric: str, change: Difference, conversations: Floats, sizes: Floats, unplaced: Floats, unit: str
) -> Figure:
    """A figure with the reason for what it lacks. The arrays have one entry per side."""
    counted = tuple(int(n) if n or not size else None for n, size in zip(conversations, sizes, strict=True))
    figure = Figure(metric, change, counted, tuple(round(size) for size in sizes))
    if change.change is None:
        return replace(figure, reason=f"needs {unit} {_where_lacking(*sizes)}")
    if (unplaced > MOST_UNPLACED * sizes).any():
        return replace(figure, change=change.without_interval(), reason=UNPLACED)
    if change.low is None:
        return replace(figure, reason="too little data for an interval")
    return figure


def _where_lacking(size_before: float, size_after: float) -> str:
    if size_after:
        return "before"
    return "after" if size_before else "on both sides"
