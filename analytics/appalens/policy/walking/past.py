"""The recorded calls together with the policy that they ran under."""

from __future__ import annotations

from functools import cache, cached_property

from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.model.policy import Policy
from appalens.policy.walking.blame import Blamer
from appalens.policy.walking.history import History, HistoryWalker
from appalens.policy.walking.traffic import Traffic, Walk


class Past:
    """Every candidate that is compared with the policy shares the work that this takes."""

    def __init__(self, traffic: Traffic, policy: Policy) -> None:
        self.traffic, self.old = traffic.knowing(policy), Evaluator(policy)
        self.walker = HistoryWalker(self.old)
        blamer = Blamer(self.walker.own)
        self.blame, self.state = cache(blamer.blame), blamer.state

    @cached_property
    def histories(self) -> Walk[History]:
        return self.traffic.walk(self.walker)

    def histories_for(self, candidate: Policy) -> Walk[History]:
        """The same, where the calls also answer whatever more the candidate asks of their arguments."""
        traffic = self.traffic.knowing(candidate)
        return self.histories if traffic is self.traffic else traffic.walk(self.walker)
