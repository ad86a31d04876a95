"""The recorded calls together with the policy that they ran under, or that is tried on them."""

from __future__ import annotations

from functools import cache, cached_property, partial

from appalens.policy.calls import PolicyDecision
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.model.policy import Policy
from appalens.policy.walking.blame import Blamer
from appalens.policy.walking.history import History, HistoryWalker
from appalens.policy.walking.traffic import CallTest, Traffic, Walk
from appalens.policy.walking.trial import NOT_KNOWABLE, Trial, Tried, as_decided


class Past:
    """Every candidate that is compared with the policy shares the work that this takes.

    In `traffic` the policy has decided the calls that none had, and `trial` says how.
    """

    def __init__(self, traffic: Traffic, policy: Policy) -> None:
        self.traffic, self.old = traffic.knowing(policy), Evaluator(policy)
        self.walker = HistoryWalker(self.old)
        self.blamer = Blamer(self.walker.own)
        self.blame, self.state = cache(self.blamer.blame), self.blamer.state

        self.trial: Walk[Tried] | None = None
        if traffic.is_unchecked or any(call.decision is PolicyDecision.UNEXPLAINED for call in traffic.calls):
            walk = self.traffic.walk(Trial(self.walker.own))
            self.traffic = self.traffic.revised(walk, partial(as_decided, self.old))
            if traffic.is_unchecked:
                self.trial = walk
                self.traffic.notes += (NOT_KNOWABLE,)

    @cached_property
    def histories(self) -> Walk[History]:
        return self.traffic.walk(self.walker)

    def histories_for(self, candidate: Policy) -> Walk[History]:
        """The same, where the calls also answer whatever more the candidate asks of their arguments."""
        traffic = self.traffic.knowing(candidate)
        return self.histories if traffic is self.traffic else traffic.walk(self.walker)

    def with_kinds(self, traffic: Traffic, keep: CallTest) -> Traffic:
        """`traffic`, in which such calls have their kind, and so has every call that may cause a block."""
        return traffic.with_kinds(lambda call: keep(call) or self.walker.may_leave_something(call))
