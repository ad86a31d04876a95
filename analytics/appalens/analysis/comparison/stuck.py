"""The stuck rates of two sides: plain, at equal depth, and at one mix of tasks too."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from appalens.analysis.comparison.decisions import Decisions
from appalens.analysis.comparison.figures import NO_KINDS, Figure, guarded, measured, widened
from appalens.analysis.stats.changes import rate_change
from appalens.analysis.stats.depth import Flags, stuck_steps
from appalens.analysis.stats.rates import Floats
from appalens.analysis.stats.stuck import adjusted_stuck

LOST = "lost records could hide enough stuck conversations to explain the change"
UNMATCHED = "conversations got stuck after the change on work that the side before has nothing like"


def stuck_figures(decisions: Decisions) -> Iterator[Figure]:
    placed = decisions.conversation > 0

    def conversations_with(flags: Flags) -> Floats:
        return np.sign(decisions.by_conversation(placed & flags))

    present = conversations_with(placed)
    stuck = conversations_with(decisions.flags("stuck"))
    perhaps_stuck = conversations_with(decisions.flags("stuck", unknown=True))
    known = decisions.sides_with(decisions.flags("has_span")) & (
        stuck.any(axis=1) | ~perhaps_stuck.any(axis=1)
    )
    change = rate_change(stuck, np.where(known[:, None], present, 0))
    plain = measured("stuck_rate", change, present, "conversations")
    if not known.all():
        yield replace(plain, reason=NO_KINDS)
        yield Figure("stuck_rate_adjusted", reason=NO_KINDS)
        yield Figure("stuck_rate_depth_adjusted", reason=NO_KINDS)
        return
    unseen = (perhaps_stuck - stuck).sum(axis=1) / np.maximum(present.sum(axis=1), 1)
    for figure in (plain, _adjusted(decisions, plain, present), _at_equal_depth(decisions)):
        yield _allowing_for(figure, before=unseen[0], after=unseen[1], reason=LOST)


def _adjusted(decisions: Decisions, plain: Figure, present: Floats) -> Figure:
    if plain.change.change is None:
        return Figure("stuck_rate_adjusted", reason=plain.reason)
    found = adjusted_stuck(decisions.in_order())
    if found.change.change is None:
        return Figure("stuck_rate_adjusted", reason="needs a tool that both sides used")
    figure = measured("stuck_rate_adjusted", found.change, present, "conversations")
    return _allowing_for(figure, before=0, after=found.unmatched, reason=UNMATCHED)


def _at_equal_depth(decisions: Decisions) -> Figure:
    counted = (decisions.conversation > 0) & decisions.common
    obstructed, allowed = decisions.flags("obstructed") & counted, decisions.allowed & counted
    steps = stuck_steps(decisions.stint, decisions.tool, decisions.depth, obstructed, allowed)
    shallowest = np.full(2 * decisions.conversations, decisions.depth.max())
    np.minimum.at(shallowest, decisions.stint[counted], decisions.depth[counted])
    is_entry = counted & (decisions.depth == shallowest[decisions.stint])
    entries, turns = decisions.by_conversation(is_entry), steps != 0
    plain = rate_change(decisions.by_conversation(turns, steps), entries)
    level = rate_change(
        decisions.by_conversation(turns, steps * decisions.level),
        decisions.by_conversation(is_entry, decisions.level),
    )
    return guarded(measured("stuck_rate_depth_adjusted", plain, entries, "conversations"), level)


def _allowing_for(figure: Figure, *, before: float, after: float, reason: str) -> Figure:
    """Widen the interval by the share of each side's conversations that may be stuck and are not counted."""
    change = figure.change
    if change.low is None or change.high is None:
        return figure
    low, high = max(change.low - float(before), -1), min(change.high + float(after), 1)
    figure = widened(figure, change._replace(low=low, high=high), reason)
    uncounted_alone_would_show = after > change.high - change.low
    if uncounted_alone_would_show and figure.change.verdict(0) == "inconclusive":
        return replace(figure, reason=reason)
    return figure
