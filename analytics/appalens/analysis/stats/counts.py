"""How many of some conversations met a trouble, and whether that is more than chance explains."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from appalens.analysis.stats.depth import Integers
from appalens.analysis.stats.rates import Floats


@dataclass(frozen=True)
class AffectedCount:
    affected: int
    among: int

    @property
    def share(self) -> float:
        return self.affected / self.among

    def log_chance_against(self, others: AffectedCount) -> float:
        """Fisher's one-sided exact test: the log of the chance that this many or more of all the affected
        would be among these."""
        affected = self.affected + others.affected
        inside = np.arange(self.affected, min(self.among, affected) + 1)
        ways = _log_choose(self.among, inside) + _log_choose(others.among, affected - inside)
        return float(np.logaddexp.reduce(ways) - _log_choose(self.among + others.among, affected))


def _log_choose(n: int, k: Integers | int) -> Floats:
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))
