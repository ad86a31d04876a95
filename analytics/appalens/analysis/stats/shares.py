"""How many of some conversations met a trouble, and whether that differs from another count."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from appalens.analysis.stats.arrays import Floats, Integers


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
    from scipy.special import gammaln  # slow to import, and the policy commands need only the class above

    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))
