"""How an agent works through its plan, and what it does when it is refused."""

from . import story
from .records import SECOND, Check
from .reports import Reporter
from .runtime import Runtime


class Agent:
    def __init__(self, runtime: Runtime, reporter: Reporter) -> None:
        self.runtime, self.reporter, self.random = runtime, reporter, runtime.random
        self.patience = story.patience(self.random)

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
        retries = self.patience
        while (check := self._propose(tool)).outcome != "allowed":
            if check.offers:
                remedy = "ignored" if self.random.random() < 0.03 else self._take_offer(check)
                if remedy == "executed":
                    return self._propose(tool, cleared=True).outcome == "allowed"
                if remedy in ("ignored", "declined"):
                    return False
            elif check.gaps == ("attention", "prior"):
                self._pursue(story.MATCH)
                continue
            elif check.error == "storage":
                continue
            if (retries := retries - 1) < 0:
                return False
        return True

    def _propose(self, tool: str, *, cleared: bool = False) -> Check:
        self._wait(5)
        check = self.runtime.check(tool, cleared=cleared)
        if check.outcome == "allowed":
            self._wait(0.4)
            if tool == story.SPAWN:
                self._run_subagent()
            else:
                self.runtime.admit(tool)
        return check

    def _take_offer(self, denial: Check) -> str:
        self._wait(3)
        return self.runtime.remedy(denial)

    def _run_subagent(self) -> None:
        self.runtime.trajectory = f"{self.runtime.root}:{self.random.randbytes(8).hex()}"
        self.runtime.hook("child_start")
        for tool in [story.SQL, *story.errands(self.random, 5)]:
            self._pursue(tool)
        self.runtime.hook("child_end")
        self.runtime.trajectory = self.runtime.root
        self.runtime.hook("spawn_result")

    def _wait(self, seconds: float) -> None:
        self.runtime.now += int(seconds * SECOND * (0.2 + self.random.expovariate(1.25)))
