"""Turns one way of protecting a guard's calls into a draft."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from enum import StrEnum
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from appalens.english import listed
from appalens.policy.checks.refusals import releases_that_load
from appalens.policy.config import Guard
from appalens.policy.drafts import contracts
from appalens.policy.drafts.applying import Edit, NewAuthority, PermitChange
from appalens.policy.drafts.draft import Draft
from appalens.policy.drafts.edit import value_at
from appalens.policy.drafts.guarded_calls import selectors_for
from appalens.policy.drafts.placing import Duty, Placing, Reliances
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.guards.patterns import Pattern, Role, patterns_of, tools_of
from appalens.policy.guards.verify import Verdict, open_rules, verify
from appalens.policy.model.names import is_canonical
from appalens.policy.model.policy import PERSON, Policy, Requires, Rule
from appalens.policy.model.selectors import Selector

SOURCES = (Role.AFTER, Role.ALSO_AFTER)


class Way(NamedTuple):
    """What the forbidden calls are to require, and what the guard's sources are to leave for that."""

    name: str  # in the id
    change: str  # in words, with a place for the sinks
    caution: str
    requires: Requires
    role: Role | None = None  # of those sources
    on_source: Callable[[Rule], Rule] = lambda rule: rule
    by_label: bool = False  # an annotator can do the same, and from 0.44 a floor can stand beside one
    edits: Sequence[Edit] = ()  # that let a person approve
    is_broad: bool = False
    mention: str | None = None


class Extent(StrEnum):
    """Which rules a repair changes. The value is the end of its id."""

    NEW_RULES = ""  # it adds narrow ones where it can
    IN_PLACE = "_in_place"  # every one that may decide the calls
    STATIC_ONLY = "_static_only"  # the same, but annotators keep their calls, so the guard depends on them


_EXTENTS = {
    Extent.NEW_RULES: "",
    Extent.IN_PLACE: ", by changing every rule that may decide them",
    Extent.STATIC_ONLY: ", wherever no annotator decides them",
}


class Planner:
    def __init__(self, bench: Workbench, policy: Policy, guard: Guard) -> None:
        self.bench, self.policy, self.guard = bench, policy, guard
        self.name = contracts.unused_name(policy, guard.name[:40])  # of its effect or mark
        self._open = open_rules(policy, guard)
        others = verify(
            policy, [each for each in bench.guards if each not in (guard, *bench.about_to_repair)]
        )
        self._other_unproved = [each.guard for each in others if each.verdict is not Verdict.HOLDS]
        self._selectors = cache(partial(selectors_for, bench, policy))
        self._reliances = cache(self._relied_on)

    def draft(self, id: str, way: Way, extent: Extent) -> Draft | None:
        """None if no rule would change. The way and the extent are added to `id`."""
        placings, changed = self._place(way, extent)
        edits = [edit for each in placings for edit in each.edits()]
        if not edits:
            return None
        cautions = [way.caution]
        if way.by_label and way.role and changed[way.role]:
            sources = listed(changed[way.role], most=3)
            cautions.append(f"The results of {sources} now count as such.")
        cautions += [sentence for each in placings for sentence in each.given_up]
        sinks = listed(changed[Role.NEVER], most=3) or "the guard's calls"
        # No sanitizer takes an effect away, so one would also stop what the guard's author trusts.
        uses_effect = way.role is not None and not way.by_label
        overrides_trust = uses_effect and any(each in self.policy.sanitizers for each in self.guard.trusting)
        return Draft(
            id=f"{id}:{way.name}{extent}",
            change=way.change.replace("{sinks}", sinks) + _EXTENTS[extent],
            caution=" ".join(cautions),
            edits=[*edits, *way.edits],
            drastic="it is an outright ban, and the guard asks for less" if way.mention else None,
            mention=way.mention,
            is_broad=way.is_broad or extent is not Extent.NEW_RULES,
            drawbacks=(extent is Extent.STATIC_ONLY, overrides_trust),
        )

    def usual_rules(self, role: Role) -> Iterator[Rule]:
        """Those that decide the plainest calls on one of the guard's lists."""
        for _, tool, selector in self._calls(role, Extent.NEW_RULES):
            rules, release = self.policy.candidates(tool), self.policy.release
            yield from islice((rule for rule in rules if rule.selector.covers(selector, release=release)), 1)

    def _place(self, way: Way, extent: Extent) -> tuple[list[Placing], Mapping[Role, Collection[str]]]:
        """The rules of each tool as they are to be, and the guard's calls whose rules change."""
        placings: dict[str, Placing] = {}
        changed: dict[Role, dict[str, None]] = {role: {} for role in Role}
        for role in filter(None, (way.role, Role.NEVER)):
            duty = self._duty(way, role, extent)
            for pattern, tool, selector in self._calls(role, extent):
                if tool not in placings:
                    placings[tool] = Placing(self.bench, self.policy, tool, self._reliances(tool))
                is_narrow = extent is Extent.NEW_RULES or (
                    pattern.call_class and extent is Extent.STATIC_ONLY
                )
                if placings[tool].cover(selector, duty, in_place=not is_narrow):
                    is_a_part = pattern.call_class and selector
                    name = f"some calls of {tool}" if is_a_part else f"{tool}{pattern.selector}"
                    changed[role][name] = None
        return list(placings.values()), changed

    def _calls(self, role: Role, extent: Extent) -> Iterator[tuple[Pattern, str, Selector]]:
        for pattern in patterns_of(self.guard)[role]:
            for tool in tools_named(self.bench, pattern):
                selectors = self._selectors(tool, pattern, static_only=extent is Extent.STATIC_ONLY)
                if pattern.call_class and extent is Extent.IN_PLACE:
                    selectors = [Selector()]
                yield from ((pattern, tool, selector) for selector in selectors)

    def _duty(self, way: Way, role: Role, extent: Extent) -> Duty:
        def is_owed(rule: Rule) -> bool:
            if rule.annotator and extent is Extent.STATIC_ONLY:
                return False
            if role is Role.NEVER:
                return rule.subject in self._open
            return not (way.by_label and rule.annotator in self.guard.trusting)

        if role is not Role.NEVER:
            return Duty(way.on_source, is_owed)
        loads_a_floor = all(release.loads_later_keys for release in releases_that_load(self.bench.policy))
        on_sink = partial(contracts.requiring, self.policy, more=way.requires)
        return Duty(on_sink, is_owed, keeps_annotator=way.by_label and loads_a_floor, is_broad=way.by_label)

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
        return Reliances(sources, sinks)

    def _as_strict_as(self, guard: Guard, rule: Rule) -> Rule:
        """So strict that the rule is no way past that guard."""
        if guard.unless_person and not person_for(self.policy, "attention", self.name):
            return contracts.requiring(self.policy, rule, Requires(attention=frozenset({self.name})))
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
            return [PermitChange(person, key, [*(value_at(person.raw, ("permits", key)) or ()), name])]
    return [NewAuthority({"name": name, "permits": {key: [name]}})]
