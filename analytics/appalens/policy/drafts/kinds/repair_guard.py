"""The ways to make a guard hold: by a label, by an effect, by a person's approval, or by a ban."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import ClassVar

from appalens.english import listed
from appalens.policy.config import Guard
from appalens.policy.drafts import contracts
from appalens.policy.drafts.draft import Draft, Need
from appalens.policy.drafts.option import Option
from appalens.policy.drafts.planning import SOURCES, Extent, Planner, Way, person_for, tools_named
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.finding_ids import BROKEN_GUARD, guard_id
from appalens.policy.guards.kinds import CallKind, example_arguments, examples_of
from appalens.policy.guards.patterns import Pattern, Role, patterns_of
from appalens.policy.guards.verify import Judgement, Verdict, verify
from appalens.policy.model.answers import YES
from appalens.policy.model.audiences import EVERYONE, placeholders
from appalens.policy.model.policy import ATTEST_SCHEMA, Policy, Requires, Rule


class UnprovedGuard(Need):
    absences: ClassVar = {BROKEN_GUARD: "no guard with this id is broken under this policy"}
    guard: Guard
    id: str

    def __init__(self, bench: Workbench, judgement: Judgement) -> None:
        self.bench, self.guard, self.subject = bench, judgement.guard, judgement.guard.name
        self.finding = guard_id(BROKEN_GUARD, self.subject)
        self.id = guard_id("repair_guard", self.subject)
        patterns = [each for role in (Role.NEVER, *SOURCES) for each in patterns_of(self.guard).get(role, ())]
        self.tools = list(dict.fromkeys(tool for each in patterns for tool in tools_named(bench, each)))
        self._under = cache(lambda policy: verify(policy, [self.guard])[0])
        self.advice = f"no repair could be drafted, where {judgement.reason}"

    @classmethod
    def find(cls, bench: Workbench) -> list[UnprovedGuard]:
        """A guard that forbids a call outright comes first, as its rule stands above all others."""
        unproved = [each for each in bench.judgements if each.verdict is not Verdict.HOLDS]
        unproved.sort(key=lambda each: bool(each.guard.after or each.guard.unless_person))
        return [cls(bench, each) for each in unproved]

    def is_met_by(self, option: Option) -> bool:
        return self._under(option.policy).verdict is Verdict.HOLDS

    def shortfall(self, option: Option) -> str | None:
        before, after = self._under(option.before), self._under(option.policy)
        if after.verdict.weakness < before.verdict.weakness:
            return None
        return f"the guard would still {'be broken' if after.verdict is Verdict.BROKEN else 'not be proved'}"

    def remark(self, option: Option) -> str | None:
        judgement = self._under(option.policy)
        if judgement.verdict is Verdict.HOLDS:
            return None
        return f"The guard is then no longer broken, but not proved: it {judgement.reason}."

    def examples(self, policy: Policy) -> Iterator[tuple[CallKind, ...]]:
        """Each forbidden call after the first sources, and the first of them after each other source."""
        calls = {
            role: [call for pattern in patterns if (call := self._example(policy, pattern))]
            for role, patterns in patterns_of(self.guard).items()
        }
        if not all(calls.values()):
            return
        first = {role: each[0] for role, each in calls.items()}
        for role, each in reversed(calls.items()):
            yield from (tuple({**first, role: call}.values()) for call in each)

    def _example(self, policy: Policy, pattern: Pattern) -> CallKind | None:
        """A plain call that matches the pattern, and that a test can decide."""
        for tool in filter(pattern.names, self.tools):
            narrowing = () if pattern.matches(tool, None) is YES else (pattern,)
            made_up = example_arguments(tool, [], narrowing)
            for arguments in made_up[:1]:
                rule = policy.select(tool, arguments, policy.release)[0].rule
                if rule and not rule.annotator:
                    return next(iter(examples_of(policy, CallKind(tool, rule, patterns=narrowing))), None)
        return None

    def in_order(self, options: Iterable[Option]) -> Iterator[Option]:
        """Those after which the guard holds come first, and among them the cheapest. A ban comes last."""

        def cost(option: Option) -> tuple[object, ...]:
            return not self.is_met_by(option), option.draft.drawbacks, option.price.cost, len(option.toml)

        others, useless, bans = list[Option](), list[Option](), list[Option]()
        for _, group in groupby(options, lambda each: each.draft.is_broad):
            useful = []
            for option in group:
                if option.fault or self.shortfall(option):
                    useless.append(option)
                elif option.draft.mention:
                    bans.append(option)
                else:
                    useful.append(option)
            for option in sorted(useful, key=cost):
                if self.is_met_by(option) and not option.drastic:
                    yield option
                else:
                    others.append(option)
        yield from sorted(others, key=cost) or useless[:1]
        yield from bans


def repair_guard(need: UnprovedGuard, policy: Policy) -> Iterator[Draft]:
    planner = Planner(need.bench, policy, need.guard)
    ways = list(_ways(planner))
    narrow, broad = ([way for way in ways if way.is_broad is each] for each in (False, True))
    plans = [(way, Extent.NEW_RULES) for way in (*narrow, *broad)]
    plans += [(way, extent) for extent in (Extent.IN_PLACE, Extent.STATIC_ONLY) for way in narrow]
    drafted = []
    for way, extent in plans:
        draft = planner.draft(need.id, way, extent)
        if draft and draft.edits not in drafted:
            drafted.append(draft.edits)
            yield draft


def _ways(planner: Planner) -> Iterator[Way]:
    policy, guard, name = planner.policy, planner.guard, planner.name
    for role in (role for role in SOURCES if role in patterns_of(guard)):
        suffix = "" if role is Role.AFTER else "_also"
        ways = (*_by_label(planner, role), _by_effect(planner, role))
        yield from (way._replace(name=way.name + suffix) for way in ways)
    if guard.unless_person:
        yield Way(
            "approval",
            "let {sinks} run only when a person approves",
            "Every such call then waits for a person.",
            Requires(attention=frozenset({name})),
            edits=person_for(policy, "attention", name),
            is_broad=bool(guard.after),
        )
    asks_for_less = bool(guard.after or guard.unless_person)
    yield Way(
        "ban",
        "block {sinks} outright",
        "No such call can run any more, not even on approval.",
        contracts.BAN,
        is_broad=asks_for_less,
        mention="block the calls outright" if asks_for_less else None,
    )


def _by_label(planner: Planner, role: Role) -> Iterator[Way]:
    """Where a source has a label already, the sinks can refuse it. The other sources then get it too."""
    policy, rules = planner.policy, list(planner.usual_rules(role))
    lowest, highest = policy.trust_chain[0], policy.trust_chain[-1]
    is_labelled_on_trust = any(rule.annotator in planner.guard.trusting for rule in rules)
    audiences = [rule.delta.audience for rule in rules if rule.delta.audience not in (None, EVERYONE)]
    readers = next((each for each in audiences if not placeholders(each)), frozenset({"self"}))

    def untrusted(rule: Rule) -> Rule:
        has_it = rule.delta.trust not in (None, highest)
        return rule if has_it else replace(rule, delta=replace(rule.delta, trust=lowest))

    def private(rule: Rule) -> Rule:
        has_it = rule.delta.audience not in (None, EVERYONE)
        return rule if has_it else replace(rule, delta=replace(rule.delta, audience=readers))

    if is_labelled_on_trust or any(untrusted(rule) is rule for rule in rules):
        yield Way(
            "trust",
            f"make {{sinks}} require {highest} data",
            "The requirement applies once a conversation has read any untrusted content.",
            Requires(trust=highest),
            role,
            untrusted,
            by_label=True,
        )
    if is_labelled_on_trust or audiences:
        yield Way(
            "audience",
            "make {sinks} require data that anyone may see",
            "The requirement applies once a conversation has read any private data.",
            Requires(contains=EVERYONE),
            role,
            private,
            by_label=True,
        )


def _by_effect(planner: Planner, role: Role) -> Way:
    policy, guard, effect = planner.policy, planner.guard, planner.name
    sources = listed((each.text for each in patterns_of(guard)[role]), "or", most=3)
    caution = "That is recorded as an effect, so a subagent's call counts too."
    if ATTEST_SCHEMA in policy.sanitizers and ATTEST_SCHEMA not in guard.trusting:
        caution += (
            f" If you trust answers that {ATTEST_SCHEMA} has checked, list it in the guard's `trusting`."
        )
    return Way(
        "effect",
        f"{'ask a person for' if guard.unless_person else 'block'} {{sinks}} once {sources} has run",
        caution,
        Requires(no_prior=frozenset({effect})),
        role,
        lambda rule: replace(rule, effects=rule.effects | {effect}),
        edits=person_for(policy, "effects_containing", effect) if guard.unless_person else (),
    )
