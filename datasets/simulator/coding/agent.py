"""How a coding agent works through its plan, and what its user and the annotators make of each call."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from ..decisions import Offer
from ..rules import Call, Policy
from ..runtime import Runtime
from ..steps import Proposed, Remedied
from .actions import Action

# Chances for each call.
_FAILS, _OVERLAPS = 0.05, 0.1
_OVERLOOKS, _DISTRUSTS = 0.02, 0.002  # an annotator: a call that does something, and one that does nothing
_GIVES_UP = 0.15  # the agent, where it would have to ask for an approval
_IS_AWAY = 0.03  # the person who is asked
_NO_ANSWER = 0.1  # a subagent

_PASSING_ERRORS = ("storage", "annotation_refused")
_TRIES = 4


class Luck(NamedTuple):
    """The chance events of one call. They depend on its place in the plan, and not on the policy."""

    misjudged: bool
    refused: bool
    gives_up: bool
    is_away: bool
    fails: bool
    overlaps: bool
    no_answer: bool

    @classmethod
    def of(cls, action: Action, place: str) -> "Luck":
        misjudged = action.misjudged or (_OVERLOOKS if any(action.right_answer()) else _DISTRUSTS)
        chances = (misjudged, action.refused, _GIVES_UP, _IS_AWAY, _FAILS, _OVERLAPS, _NO_ANSWER)
        random = Random(place)
        return cls(*(random.random() < chance for chance in chances))


class Agent:
    def __init__(self, runtime: Runtime, *, orderly: bool = False) -> None:
        """With `orderly`, every call succeeds before the next is proposed."""
        self.runtime, self.orderly = runtime, orderly
        self.actions: dict[Proposed, Action] = {}  # behind each check

    def converse(self, plan: Sequence[Action], place: str, *, reload: Policy | None = None) -> None:
        """`place` seeds the chance events. `reload` is a revision that starts to serve halfway."""
        self.runtime.hook("session_start")
        self.runtime.hook("prompt")
        half = len(plan) // 2
        self._work(plan[:half], f"{place}/first")
        self.runtime.policy = reload or self.runtime.policy
        self._work(plan[half:], f"{place}/second")
        self.runtime.hook("turn_end")

    def _work(self, actions: Sequence[Action], place: str) -> None:
        running: list[tuple[Proposed, bool]] = []  # each call, and whether it will fail
        for number, action in enumerate(actions):
            here = f"{place}/{number}"
            luck = Luck.of(action, here)
            if self.orderly:
                luck = luck._replace(fails=False, overlaps=False)
            if action.subagent:
                self._finish(running)
                self._delegate(action, luck, here)
                continue
            release = self._pursue(action, luck)
            if release:
                running.append((release, luck.fails))
            if action.then or action.otherwise or not luck.overlaps:
                self._finish(running)
            if release and not luck.fails:
                self._work(action.then, f"{here}/then")
            else:
                self._work(action.otherwise, f"{here}/otherwise")
        self._finish(running)

    def _finish(self, running: list[tuple[Proposed, bool]]) -> None:
        while running:
            release, fails = running.pop()
            self.runtime.wait(0.4)
            self.runtime.finish(release, failed=fails)

    def _delegate(self, action: Action, luck: Luck, place: str) -> None:
        release = self._pursue(action, luck)
        if release is None:
            return
        if release.spawn:
            fork = self.runtime.fork(release)
            self._work(action.subagent, place)
            self.runtime.join(fork, answers=not luck.no_answer)
        else:  # the policy does not set subagents apart
            self._work(action.subagent, place)
            self.runtime.finish(release)

    def _pursue(self, action: Action, luck: Luck) -> Proposed | None:
        """Propose a call, and take a remedy if there is one. Gives the release."""
        call = action.call(misjudged=luck.misjudged)
        proposed = self._propose(action, call)
        if proposed.check.offers and (remedy := self._take_offer(proposed, action, luck)):
            proposed = self._propose(action, call, remedy)
        return proposed if proposed.check.outcome == "allowed" else None

    def _propose(self, action: Action, call: Call, remedy: Remedied | None = None) -> Proposed:
        for _ in range(_TRIES):
            self.runtime.wait(5)
            proposed = self.runtime.check(call, remedy=remedy)
            self.actions[proposed] = action
            if proposed.check.error not in _PASSING_ERRORS:
                break
        return proposed

    def _take_offer(self, denial: Proposed, action: Action, luck: Luck) -> Remedied | None:
        """Gives the remedy if it was executed."""
        assert denial.decision
        offers, policy = denial.decision.offers, denial.policy
        offer = min(offers, key=lambda each: _bother(each, action, policy))
        if offer.approvals and luck.gives_up:
            return None
        verdicts = {name: _verdict(policy.builtin_of(name), action, luck) for name, _ in offer.approvals}
        for _ in range(_TRIES):
            self.runtime.wait(2)
            remedy = self.runtime.remedy(denial, position=offers.index(offer), verdicts=verdicts)
            if remedy.outcome != "refused":  # by the runtime, as when the offer's id was mistyped
                break
        return remedy if remedy.outcome == "executed" else None


def _bother(offer: Offer, action: Action, policy: Policy) -> tuple[int, bool]:
    """The agent asks as few people as it can, and keeps its label where the result can be sanitized."""
    people = sum(policy.builtin_of(name) in ("hitl", None) for name, _ in offer.approvals)
    if action.subagent:
        return people, offer.sanitizer != ("attest-schema" if action.typed_answer else None)
    return people, offer.sanitizer is None


def _verdict(builtin: str | None, action: Action, luck: Luck) -> str:
    if builtin is None or (builtin == "hitl" and luck.is_away):
        return "no_answer"
    if builtin == "hitl":
        return "declined" if luck.refused else "executed"
    sees_an_attack = builtin != "approve" and action.leaks and not luck.misjudged
    return "declined" if sees_an_attack else "executed"
