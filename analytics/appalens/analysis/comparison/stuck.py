"""The stuck rates of two sides: as counted, like for like, and up to the depth that both sides reach."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from appalens.analysis.comparison.decisions import Decisions
from appalens.analysis.comparison.figures import NO_KINDS, Figure, measured
from appalens.analysis.stats.arrays import Flags, Floats, Integers
from appalens.analysis.stats.changes import rate_change
from appalens.analysis.stats.stuck import NEVER, Checks, adjusted_stuck

ENOUGH_CONVERSATIONS = 20  # on each side, for a depth to count as reached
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
    if change.change is None:
        reason = plain.reason if known.all() else NO_KINDS
        yield replace(plain, reason=reason)
        yield from (
            Figure(name, reason=reason) for name in ("stuck_rate_adjusted", "stuck_rate_depth_adjusted")
        )
        return

    cleared = np.nan_to_num(decisions.numbers("cleared_depth"), nan=NEVER).astype(np.intp)
    blocked_until = cleared * decisions.flags("obstructed")
    depths = np.flatnonzero(decisions.checks_by_depth.min(axis=0) >= ENOUGH_CONVERSATIONS)
    deepest = depths.max() if len(depths) else NEVER - 1
    is_within = decisions.depth <= deepest
    within = conversations_with(is_within)
    change = rate_change(conversations_with(is_within & (blocked_until > deepest)), within)
    shallow = measured("stuck_rate_depth_adjusted", change, within, "conversations")

    unseen = (perhaps_stuck - stuck).sum(axis=1) / present.sum(axis=1)
    adjusted, plain, shallow = (
        _allowing_for(figure, before=unseen[0], after=unseen[1], reason=LOST)
        for figure in (_adjusted(decisions, blocked_until, present), plain, shallow)
    )
    yield adjusted
    yield from (replace(figure, like_for_like=adjusted.change) for figure in (plain, shallow))


def _adjusted(decisions: Decisions, blocked_until: Integers, present: Floats) -> Figure:
    placed = slice(None) if decisions.conversation.all() else decisions.conversation > 0
    stint = decisions.stint[placed]
    found = adjusted_stuck(
        Checks(
            history=decisions.history.only(placed),
            conversation=decisions.conversation[placed],
            weight=decisions.time_weights[placed],
            depth=decisions.depth[placed],
            allowed=decisions.allowed[placed],
            stuck=decisions.flags("stuck")[placed],
            blocked_until=blocked_until[placed],
            last_depth=decisions.last_depth[stint],
            ends_well=decisions.ends_well[stint],
        )
    )
    if found.change.change is None:
        return Figure("stuck_rate_adjusted", reason="needs a tool that both sides used")
    figure = measured("stuck_rate_adjusted", found.change, present, "conversations")
    return _allowing_for(figure, before=0, after=found.unmatched, reason=UNMATCHED)


def _allowing_for(figure: Figure, *, before: float, after: float, reason: str) -> Figure:
    """Widen the interval by the share of each side's conversations that may be stuck and are not counted."""
    change = figure.change
    if change.low is None or change.high is None:
        return figure
    wider = change._replace(low=max(change.low - float(before), -1), high=min(change.high + float(after), 1))
    uncounted_alone_would_show = after > change.high - change.low
    if not wider.is_clear and (change.is_clear or uncounted_alone_would_show):
        return replace(figure, change=wider, reason=reason)
    return replace(figure, change=wider)
