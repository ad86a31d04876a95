"""How an agent works through its plan, and what it does when it is refused."""

from itertools import count

from . import story
from .reports import Reporter
from .rules import Call
from .runtime import Runtime
from .steps import Proposed, Remedied


class Agent:
    def __init__(self, runtime: Runtime, reporter: Reporter) -> None:
        self.runtime, self.reporter, self.random = runtime, reporter, runtime.random
        self.patience = story.patience(self.random)
        self._requests = count(1)

    def converse(self) -> None:
        self.runtime.hook("session_start")
        self.runtime.hook("prompt")
        for tool in story.plan(self.random):
            if self._pursue(tool) or tool not in story.COMPLAINTS:
                continue
            if self.patience > 2 and self.random.random() < 0.5 and self._pursue(story.YELL):
                self.reporter.report(self.runtime, story.COMPLAINTS[tool])
        self.runtime.hook("turn_end")

    def _pursue(self, tool: str) -> bool:
        """Propose a call until it runs or patience ends, and say whether it ran."""
        call = Call(tool, f'{{"request":{next(self._requests)}}}')
        retries = self.patience
        while (proposed := self._propose(call)).check.outcome != "allowed":
            check = proposed.check
            if check.offers:
                if self.random.random() < 0.03:  # the agent ignores the offers
                    return False
                remedy = self._take_offer(proposed)
                if remedy.outcome == "executed":
                    return self._propose(call, remedy=remedy).check.outcome == "allowed"
                if remedy.outcome == "declined":
                    return False
            elif check.gaps == ("attention", "prior"):
                self._pursue(story.MATCH)
                continue
            elif check.error == "storage":
                continue
            if (retries := retries - 1) < 0:
                return False
        return True

    def _propose(self, call: Call, *, remedy: Remedied | None = None) -> Proposed:
        self.runtime.wait(5)
        proposed = self.runtime.check(call, remedy=remedy)
        if proposed.check.outcome == "allowed":
            self.runtime.wait(0.4)
            if call.tool == story.SPAWN:
                self._run_subagent(proposed)
            else:
                self.runtime.finish(proposed)
        return proposed

    def _take_offer(self, denial: Proposed) -> Remedied:
        self.runtime.wait(3)
        return self.runtime.remedy(denial)

    def _run_subagent(self, spawn: Proposed) -> None:
        fork = self.runtime.fork(spawn)
        for tool in [story.SQL, *story.errands(self.random, 5)]:
            self._pursue(tool)
        self.runtime.join(fork)
