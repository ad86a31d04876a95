"""An agent whose calls can fail or overlap, and whose subagents may give no answer."""

from ..rules import Call, Policy
from ..runtime import Runtime
from ..steps import Proposed
from ..story import SPAWN
from . import story

_FAILS, _OVERLAPS, _NO_ANSWER = 0.1, 0.1, 0.3
_DEEPEST = 2  # a subagent may have subagents of its own, which may not


class Agent:
    def __init__(self, runtime: Runtime, *, orderly: bool) -> None:
        self.runtime, self.random, self.orderly = runtime, runtime.random, orderly

    def converse(self, *, reload: Policy | None) -> None:
        """`reload` is a revision that starts to serve halfway."""
        self.runtime.hook("session_start")
        self.runtime.hook("prompt")
        self._work(self.random.randint(2, 14), depth=0)
        self.runtime.policy = reload or self.runtime.policy
        self._work(self.random.randint(2, 14), depth=0)
        self.runtime.hook("turn_end")

    def _work(self, calls: int, depth: int) -> None:
        for _ in range(calls):
            release = self._pursue(story.next_call(self.random, may_spawn=depth < _DEEPEST))
            if release is None:
                continue
            if release.call.tool == SPAWN:
                fork = self.runtime.fork(release)
                self._work(self.random.randint(1, 6), depth + 1)
                self.runtime.join(fork, answers=self.random.random() >= _NO_ANSWER)
                continue
            if self._mishap(_OVERLAPS) and (
                other := self._pursue(story.next_call(self.random, may_spawn=False))
            ):
                self._finish(other)
            self._finish(release)

    def _pursue(self, call: Call) -> Proposed | None:
        """Propose a call, and take the remedy if there is one. Gives the release."""
        self.runtime.wait(5)
        proposed = self.runtime.check(call)
        if proposed.check.offers and self.runtime.remedy(proposed) == "executed":
            self.runtime.wait(2)
            proposed = self.runtime.check(call, retries=proposed)
        return proposed if proposed.check.outcome == "allowed" else None

    def _finish(self, release: Proposed) -> None:
        self.runtime.wait(0.4)
        self.runtime.finish(release, failed=self._mishap(_FAILS))

    def _mishap(self, chance: float) -> bool:
        return not self.orderly and self.random.random() < chance
