"""Sorts the uses of one tool into like tasks, by what their conversations had done before."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from appalens.analysis.stats.depth import Flags, Integers
from appalens.analysis.stats.rates import Floats

NOTABLE_BIAS = 0.3  # in standard errors of the change
LEAST_KEPT = 0.2  # of a group's precision: a trait that all but names the side marks no task
FEWEST_ON_A_SIDE = 3
MOST_SPLITS = 8  # from the whole to any one group


@dataclass(frozen=True)
class Traits:
    """Yes-or-no facts about each use. `holds` has a row per use and a column per trait.

    A trait that `needs_both_sides` may not set uses apart that only one side has.
    """

    holds: Flags
    needs_both_sides: Flags


def like_tasks(traits: Traits, after: Flags, stuck: Flags) -> list[Integers]:
    """Groups of uses, by their row, within which no trait both differs between the sides and foretells
    getting stuck. Where the traffic did not change, that is usually one group."""
    groups, pending = [], [(np.arange(len(after)), 0)]
    while pending:
        rows, splits = pending.pop()
        trait = None
        if splits < MOST_SPLITS:
            trait = _most_misleading(traits.holds[rows], traits.needs_both_sides, after[rows], stuck[rows])
        if trait is None:
            groups.append(rows)
        else:
            holds = traits.holds[rows, trait]
            pending += [(rows[holds], splits + 1), (rows[~holds], splits + 1)]
    return groups


@np.errstate(divide="ignore", invalid="ignore")
def _most_misleading(holds: Flags, needs_both_sides: Flags, after: Flags, stuck: Flags) -> int | None:
    """The trait that would bias the change most if it were ignored, or None if none matters.

    The bias is the trait's shift between the sides times its effect within them, so a change that the
    policy made on the whole of one side is never put down to a trait.
    """
    sides = (~after, after)
    uses = np.array([[side.sum()] for side in sides], float)
    stuck_uses = np.array([[(side & stuck).sum()] for side in sides], float)
    spread = (stuck_uses * (1 - stuck_uses / uses)).sum() / uses.sum()
    if not spread > 0:
        return None
    with_trait = np.array([holds[side].sum(axis=0) for side in sides], float)
    stuck_with_trait = np.array([holds[side & stuck].sum(axis=0) for side in sides], float)
    share, without = with_trait / uses, uses - with_trait

    effect = (stuck_with_trait - share * stuck_uses).sum(axis=0) / (share * without).sum(axis=0)
    bias = np.abs((share[1] - share[0]) * effect) / np.sqrt(spread * (1 / uses).sum())
    kept = (precision(with_trait) + precision(without)) / precision(uses)
    on_both_sides = np.minimum(with_trait, without).min(axis=0) >= FEWEST_ON_A_SIDE
    usable = (kept >= LEAST_KEPT) & (on_both_sides | ~needs_both_sides) & (bias >= NOTABLE_BIAS)
    if not usable.any():
        return None
    return int(np.argmax(np.where(usable, bias, 0)))


@np.errstate(divide="ignore", invalid="ignore")
def precision(uses: Floats) -> Floats:
    """Mantel and Haenszel's weight of each column, from a row of counts for each side."""
    return np.asarray(np.nan_to_num(uses[0] * uses[1] / (uses[0] + uses[1])))
