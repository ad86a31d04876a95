"""Plans the edits by which one way of protecting a guard's calls would be written into a policy."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import cache, partial
from typing import NamedTuple

from appalens.policy.checks.refusals import releases_that_load
from appalens.policy.config import Guard
from appalens.policy.drafts import contracts
from appalens.policy.drafts.applying import Edit, NewAuthority, PermitChange, PersonAnswers
from appalens.policy.drafts.guarded_calls import in_place_of_annotator, selectors_for
from appalens.policy.drafts.placing import Duty, Placing, Reliances
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.guards.patterns import Pattern, Role, patterns_of, tools_of
from appalens.policy.guards.verify import Verdict, open_rules, verify
from appalens.policy.model.names import is_canonical
from appalens.policy.model.policy import PERSON, Policy, Rule
from appalens.policy.model.selectors import Selector

SOURCES = (Role.AFTER, Role.ALSO_AFTER)


class Protection(NamedTuple):
    """What the forbidden calls are to require, and what the guard's sources are to leave for that."""

    on_sink: Callable[[Rule], Rule]
    role: Role | None = None  # of those sources
    on_source: Callable[[Rule], Rule] = lambda rule: rule
    by_label: bool = False  # an annotator can do the same, and from 0.44 a floor can stand beside one


class Extent(StrEnum):
    """Which rules a repair changes. The value is the end of its id."""

    NEW_RULES = ""  # it adds narrow ones where it can
    IN_PLACE = "_in_place"  # every one that may decide the calls
    STATIC_ONLY = "_static_only"  # the same, but annotators keep their calls, so the guard depends on them


class Plan(NamedTuple):
    edits: list[Edit]
    sources: list[str]  # the guard's calls whose rules it changes
    sinks: list[str]
    given_up: list[str]  # in sentences
    loses_labels: bool


class Planner:
    def __init__(self, bench: Workbench, policy: Policy, guard: Guard) -> None:
        self.bench, self.policy, self.guard = bench, policy, guard
        self.name = contracts.unused_name(policy, guard.name[:40])  # of its effect or mark
        self._open = open_rules(policy, guard)
        others = verify(
            policy, [each for each in bench.guards if each not in (guard, *bench.about_to_repair)]
        )
        self._other_unproved = [each.guard for each in others if each.verdict is not Verdict.HOLDS]
        self._selectors, self._reliances = (
            cache(partial(selectors_for, bench, policy)),
            cache(self._relied_on),
        )

    def plan(self, protection: Protection, extent: Extent) -> Plan:
        placings: dict[str, Placing] = {}
        sources, sinks = dict[str, None](), dict[str, None]()
        for role in filter(None, (protection.role, Role.NEVER)):
            duty = self._duty(protection, role, extent)
            for pattern, tool, selector in self._calls(role, extent):
                if tool not in placings:
                    placings[tool] = self._placing(tool)
                is_narrow = extent is Extent.NEW_RULES or (
                    pattern.call_class and extent is Extent.STATIC_ONLY
                )
                if placings[tool].cover(selector, duty, in_place=not is_narrow):
                    is_a_part = pattern.call_class and selector
                    name = f"some calls of {tool}" if is_a_part else f"{tool}{pattern.selector}"
                    (sinks if role is Role.NEVER else sources)[name] = None
        return Plan(
            edits=[edit for each in placings.values() for edit in each.edits()],
            sources=list(sources),
            sinks=list(sinks),
            given_up=[sentence for each in placings.values() for sentence in each.given_up],
            loses_labels=any(each.loses_labels for each in placings.values()),
        )

    def usual_rules(self, role: Role) -> list[Rule]:
        """Those that decide the plainest calls on one of the guard's lists."""
        calls = self._calls(role, Extent.NEW_RULES)
        return list(filter(None, (self._placing(tool).usual_rule(selector) for _, tool, selector in calls)))

    def _calls(self, role: Role, extent: Extent) -> Iterator[tuple[Pattern, str, Selector]]:
        for pattern in patterns_of(self.guard)[role]:
            for tool in tools_named(self.bench, pattern):
                selectors = self._selectors(tool, pattern, static_only=extent is Extent.STATIC_ONLY)
                if pattern.call_class and extent is Extent.IN_PLACE:
                    selectors = [Selector()]
                yield from ((pattern, tool, selector) for selector in selectors)

    def _duty(self, protection: Protection, role: Role, extent: Extent) -> Duty:
        def is_owed(rule: Rule) -> bool:
            if rule.annotator and extent is Extent.STATIC_ONLY:
                return False
            if role is Role.NEVER:
                return rule.subject in self._open
            return not (protection.by_label and rule.annotator in self.guard.trusting)

        if role is not Role.NEVER:
            return Duty(protection.on_source, is_owed)
        loads_a_floor = all(release.loads_later_keys for release in releases_that_load(self.bench.policy))
        by_label = protection.by_label
        return Duty(
            protection.on_sink, is_owed, keeps_annotator=by_label and loads_a_floor, is_broad=by_label
        )

    def _placing(self, tool: str) -> Placing:
        return Placing(
            self.policy, tool, self._reliances(tool), partial(in_place_of_annotator, self.bench, tool)
        )

    def _relied_on(self, tool: str) -> Reliances:
        def selectors(guard: Guard, *roles: Role) -> Iterator[Selector]:
            for pattern in (each for role in roles for each in patterns_of(guard).get(role, ())):
                yield from self._selectors(tool, pattern, static_only=False) if pattern.names(tool) else ()

        sources = [each for guard in self.bench.guards for each in selectors(guard, *SOURCES)]
        sinks: dict[Selector, Callable[[Rule], Rule]] = {
            each: partial(self._as_strict_as, guard)
            for guard in self._other_unproved
            for each in selectors(guard, Role.NEVER)
        }
        return Reliances(sources, sinks, [each.arguments for each in self.bench.recorded(tool)])

    def _as_strict_as(self, guard: Guard, rule: Rule) -> Rule:
        """So strict that the rule is no way past that guard."""
        if guard.unless_person and not person_for(self.policy, "attention", self.name):
            return contracts.requiring(self.policy, rule, "attention", frozenset({self.name}))
        return contracts.banned(self.policy, rule)


def tools_named(bench: Workbench, pattern: Pattern) -> list[str]:
    """Those that can be given a rule: the known ones, and any other that the pattern spells out."""
    spelt_out = pattern.glob if len(pattern.glob) == 1 else ()
    by_short_name = [tool for tool in tools_of([bench.policy], [pattern]) if bench.policy.named(tool)]
    tools = dict.fromkeys([*bench.tools, *spelt_out, *by_short_name])
    return [tool for tool in tools if is_canonical(tool) and pattern.names(tool)]


def person_for(policy: Policy, key: str, name: str) -> list[Edit]:
    """Lets a person approve over the new effect or mark. Nothing else has that name, so no more opens."""
    people = [each for each in policy.authorities.values() if each.builtin == PERSON]
    if key == "attention" and any(each.grants(name) for each in people):
        return []
    for person in people:
        if person.place.file == policy.root and not (
            person.tags or person.except_tags or person.unattended_only
        ):
            return [PermitChange(person, key, [*person.raw["permits"].get(key, ()), name])]
    return [NewAuthority({"name": name, "permits": {key: [name]}}), PersonAnswers(name)]
