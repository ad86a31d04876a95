"""The policy, its recorded calls, and its guards and tests: all that drafts are made from and held to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeVar

from appalens.policy.calls import Call
from appalens.policy.checks.refusals import refusals, releases_that_load
from appalens.policy.checks.scripts import Step
from appalens.policy.checks.testing import run_without_guess
from appalens.policy.comparison.impact import Reevaluation
from appalens.policy.config import Guard
from appalens.policy.drafts.draft import Need
from appalens.policy.evaluation.known_calls import Questions
from appalens.policy.guards.breaches import Breaches
from appalens.policy.guards.verify import verify
from appalens.policy.loading.load import load_texts
from appalens.policy.model.answers import YES
from appalens.policy.model.names import is_canonical
from appalens.policy.model.policy import Policy, Rule
from appalens.policy.model.selectors import Selector
from appalens.policy.walking.past import Past
from appalens.policy.walking.traffic import NOTHING, Count, Traffic

N = TypeVar("N", bound=Need)


class Recorded(NamedTuple):
    """Distinct arguments of a tool, with the numbers of the conversations that gave them."""

    arguments: Mapping[str, Any]
    conversations: Sequence[int]


class Workbench:
    """Use it while the store is open. Raises `PolicyError` for a guard that names what the policy lacks."""

    def __init__(
        self,
        traffic: Traffic,
        policy: Policy,
        guards: Sequence[Guard] = (),
        tests: Mapping[str, Sequence[Step]] | None = None,
        *,
        is_version_stated: bool = False,
    ) -> None:
        """`is_version_stated` says that the user gave the version of OpenAPPA, and not the records."""
        self.policy = policy if is_version_stated else _on_any_release(policy)
        self.guards, self.tests = guards, tests or {}
        self.judgements = verify(self.policy, guards)
        # `policy change` lists here the guards whose turn is still to come. No draft is held to those.
        self.about_to_repair: set[Guard | None] = set()
        self.past = Past(traffic, policy)
        self.traffic, self.evaluator = self.past.traffic, self.past.old
        self._needs: dict[type[Need], Sequence[Any]] = {}
        self.recorded, self.answers = cache(self._recorded), cache(self._answers)
        self.refusals, self.failed_steps = cache(self._refusals), cache(self._failed_steps)

    def needs(self, sort: type[N]) -> Sequence[N]:
        if sort not in self._needs:
            self._needs[sort] = sort.find(self)
        return self._needs[sort]

    @cached_property
    def tools(self) -> list[str]:
        """Those that a rule or a test can name: the ones that were called, then the others with a rule."""
        return list(filter(is_canonical, dict.fromkeys([*self.traffic.tools, *self.policy.canonical_tools])))

    @cached_property
    def total(self) -> Count:
        return self.traffic.count(lambda call: ["all"]).get("all", NOTHING)

    @cached_property
    def as_it_is(self) -> Reevaluation:
        """The policy against its own record."""
        return Reevaluation(self.past, self.evaluator.policy)

    @cached_property
    def innocent(self) -> dict[int, int]:
        """The conversations that certainly broke no guard, as `Traffic.conversations_with` gives them."""
        found = self.traffic.conversations_with(lambda call: call.counted)
        for guard in self.guards:
            breaches = Breaches(self.traffic, self.policy, guard)
            walk = breaches.traffic.walk(breaches.walker)
            for number in breaches.traffic.conversations_with(breaches.broken, walk):
                found.pop(number, None)
        return found

    def _recorded(self, tool: str) -> list[Recorded]:
        def is_own(call: Call) -> bool:
            return call.tool == tool and not call.under_other_policy

        return [Recorded(*each) for each in self.traffic.arguments_of(is_own)]

    def _answers(self, tool: str, selector: Selector) -> dict[Rule, int]:
        """What annotators said of such calls, each answer as a static rule, and how often they did."""
        asked = Questions(frozenset({selector} if selector else ()))

        def answered(call: Call) -> list[Rule]:
            matches = call.known and call.known.fits(selector, self.policy.release) is YES
            if not (call.tool == tool and matches and call.is_annotated):
                return []
            rule = self.past.walker.own.as_recorded(call)[-1].rule
            return [rule] if rule and not rule.annotator else []

        traffic = self.traffic.asked(lambda each: asked if each == tool else Questions())
        return {rule: count.checks for rule, count in traffic.count(answered).items()}

    def _refusals(self, policy: Policy) -> set[str]:
        """Why a release that may be running would not load `policy`."""
        found = refusals(policy, releases_that_load(self.policy))
        return {f"{each.subject} {each.reason}" for each in found}

    def _failed_steps(self, policy: Policy) -> list[str]:
        results = (step for steps in self.tests.values() for step in run_without_guess(policy, steps))
        return [f"{step.file}:{step.line}" for step in results if step.outcome == "failed"]


def _on_any_release(policy: Policy) -> Policy:
    """The records tell what ran a policy. But a patch is for the file, and whatever reads it next."""
    if not policy.is_version_known:
        return policy
    releases = load_texts(policy.texts, policy.root, host=policy.host).releases
    if not set(policy.releases) <= set(releases):
        return policy
    return replace(policy, releases=releases, is_version_known=False)
