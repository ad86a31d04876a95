"""One metric as measured on both sides, with the reason for whatever it lacks."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from appalens.analysis.stats.changes import Difference
from appalens.analysis.stats.rates import Floats

# Records without a conversation count as one more conversation, as long as they are this rare.
MOST_UNPLACED = 0.05
UNPLACED = "conversations are unknown, and checks are not independent, so there is no interval"
NO_KINDS = "needs the kinds of denials, which only OpenAPPA's spans hold"
YOUNGER = "conversations are shorter on one side, and the change does not hold at equal depth"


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
    is_partial: bool = False  # it rests on a sample, or on too many unended runs, so no gate may pass on it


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


def guarded(figure: Figure, at_equal_depth: Difference) -> Figure:
    """Widen the interval to hold the change at equal depth: within the common depths, one side's
    conversations can still end sooner."""
    return widened(figure, figure.change.covering(at_equal_depth), YOUNGER)


def widened(figure: Figure, change: Difference, reason: str) -> Figure:
    """`figure` with the wider interval of `change`, and with `reason` if that costs it its verdict."""
    if figure.change.verdict(0) in ("up", "down") and change.verdict(0) == "inconclusive":
        return replace(figure, change=change, reason=reason)
    return replace(figure, change=change)


def _where_lacking(size_before: float, size_after: float) -> str:
    if size_after:
        return "before"
    return "after" if size_before else "on both sides"
