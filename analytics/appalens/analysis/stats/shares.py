"""How many of some conversations met a trouble, and whether that differs from another count."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

import numpy as np
from scipy.special import gammaln

from appalens.analysis.stats.arrays import Floats, Integers
from appalens.analysis.stats.changes import Difference, rate_change


@dataclass(frozen=True)
class AffectedShare:
    affected: int
    among: int
    since: datetime | None = None  # when the traffic that was counted begins

    @property
    def share(self) -> float:
        return self.affected / self.among

    def log_chance_against(self, others: AffectedShare) -> float:
        """Fisher's one-sided exact test: the log of the chance that this many or more of all the affected
        would be among these."""
        affected = self.affected + others.affected
        inside = np.arange(self.affected, min(self.among, affected) + 1)
        ways = _log_choose(self.among, inside) + _log_choose(others.among, affected - inside)
        return float(np.logaddexp.reduce(ways) - _log_choose(self.among + others.among, affected))


def _log_choose(n: int, k: Integers | int) -> Floats:
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


def share_change(earlier: AffectedShare, later: AffectedShare) -> Difference:
    """With the interval that `compare` gives a rate of conversations.

    Two countings that begin at the same time are of one store that has grown, so the earlier one is
    compared with what was added to it. Any other overlap only makes the interval wider than it need be.
    """
    if earlier.since is not None and earlier.since == later.since:
        later = AffectedShare(later.affected - earlier.affected, later.among - earlier.among)
    if not all(0 <= each.affected <= each.among and each.among > 0 for each in (earlier, later)):
        return Difference()
    trials = np.zeros((2, earlier.among + later.among))
    trials[0, : earlier.among] = 1
    trials[1, earlier.among :] = 1
    events = np.zeros_like(trials)
    events[0, : earlier.affected] = 1
    events[1, earlier.among : earlier.among + later.affected] = 1
    return rate_change(events, trials)
