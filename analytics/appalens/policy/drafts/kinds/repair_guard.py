"""The ways to make a guard hold. Each is drafted with narrow new rules, and by changing rules in place."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from typing import ClassVar, NamedTuple

from appalens.policy.checks.refusals import releases_that_load
from appalens.policy.config import Guard
from appalens.policy.drafts import contracts
from appalens.policy.drafts.applying import Edit, NewAuthority, PermitChange, PersonAnswers
from appalens.policy.drafts.draft import Draft, Kind, Need
from appalens.policy.drafts.guarded_calls import in_place_of_annotator, selectors_for
from appalens.policy.drafts.option import Option
from appalens.policy.drafts.placing import Duty, Placing, Reliances
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.finding_ids import BROKEN_GUARD, guard_id
from appalens.policy.guards.kinds import CallKind, example_arguments, examples_of
from appalens.policy.guards.patterns import Pattern, Role, patterns_of, tools_of
from appalens.policy.guards.verify import Judgement, Verdict, open_rules, verify
from appalens.policy.model.answers import YES
from appalens.policy.model.audiences import EVERYONE, placeholders
from appalens.policy.model.names import is_canonical
from appalens.policy.model.policy import PERSON, Policy, Rule
from appalens.policy.model.selectors import Selector
from appalens.policy.wording import listed

_SOURCES = (Role.AFTER, Role.ALSO_AFTER)


@dataclass(frozen=True, kw_only=True)
class Repair(Draft):
    is_broad: bool  # it stops all that a narrow one stops, so it is judged only if none of those will do


class UnprovedGuard(Need):
    absences: ClassVar = {BROKEN_GUARD: "no guard with this id is broken under this policy"}
    rests_on_the_record = False
    guard: Guard

    def __init__(self, bench: Workbench, judgement: Judgement) -> None:
        self.guard, self.subject = judgement.guard, judgement.guard.name
        self.finding, self.id = guard_id(BROKEN_GUARD, self.subject), guard_id(KIND.name, self.subject)
        patterns = [
            each for role in (Role.NEVER, *_SOURCES) for each in patterns_of(self.guard).get(role, ())
        ]
        self.tools = list(dict.fromkeys(tool for each in patterns for tool in _tools_named(bench, each)))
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
        is_proved = judgement.verdict is Verdict.HOLDS
        return (
            None
            if is_proved
            else f"The guard is then no longer broken, but not proved: it {judgement.reason}."
        )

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
            made_up = example_arguments(tool, [], narrowing, lambda arguments: True)
            for arguments in made_up[:1]:
                rule = policy.select(tool, arguments, policy.release)[0].rule
                if rule and not rule.annotator:
                    return next(iter(examples_of(policy, CallKind(tool, rule, patterns=narrowing))), None)
        return None

    def in_order(self, options: Iterable[Option]) -> Iterator[Option]:
        """Those after which the guard holds come first, and among them the cheapest."""

        def cost(option: Option) -> tuple[object, ...]:
            return not self.is_met_by(option), *option.price.cost, len(option.toml)

        others, useless = list[Option](), list[Option]()
        for _, group in groupby(options, lambda each: isinstance(each.draft, Repair) and each.draft.is_broad):
            useful: list[Option] = []
            for option in group:
                (useless if option.fault or self.shortfall(option) else useful).append(option)
            for option in sorted(useful, key=cost):
                if self.is_met_by(option) and not option.drastic:
                    yield option
                else:
                    others.append(option)
        yield from sorted(others, key=cost) or useless[:1]

    def affords(self, option: Option, tolerance: float) -> bool:
        return True


def _tools_named(bench: Workbench, pattern: Pattern) -> list[str]:
    """Those that can be given a rule: the known ones, and any other that the pattern spells out."""
    spelt_out = pattern.glob if len(pattern.glob) == 1 else ()
    by_short_name = [tool for tool in tools_of([bench.policy], [pattern]) if bench.policy.named(tool)]
    tools = dict.fromkeys([*bench.tools, *spelt_out, *by_short_name])
    return [tool for tool in tools if is_canonical(tool) and pattern.names(tool)]


class _Way(NamedTuple):
    name: str  # in the id
    change: str  # in words, with a place for the sinks
    caution: str
    on_sink: Callable[[Rule], Rule]
    role: Role | None = None  # of the sources whose results it tells apart
    on_source: Callable[[Rule], Rule] = lambda rule: rule
    by_label: bool = False  # an annotator can do the same, and from 0.44 a floor can stand beside one
    edits: Sequence[Edit] = ()  # that let a person approve
    is_broad: bool = False
    mention: str | None = None


def drafts(bench: Workbench, need: UnprovedGuard, policy: Policy) -> Iterator[Repair]:
    guard, planner = need.guard, _Planner(bench, policy, need.guard)
    ways = list(_ways(planner))
    plans = [(way, False) for way in ways if not way.is_broad]
    plans += [(way, True) for way, _ in plans]
    plans += [(way, False) for way in ways if way.is_broad]
    drafted = []
    for way, in_place in plans:
        plan = planner.plan(way, in_place=in_place)
        if not plan.edits or plan.edits in drafted:
            continue
        drafted.append(plan.edits)
        name = f"{guard_id(KIND.name, guard.name)}:{way.name}"
        change = way.change.replace("{sinks}", listed(plan.sinks, most=3) or "the guard's calls")
        cautions = [way.caution, *plan.given_up]
        if way.by_label and plan.sources:
            cautions.insert(1, f"The results of {listed(plan.sources, most=3)} get that label too.")
        if plan.loses_labels and not way.is_broad:
            cautions.append(f"To keep those labels and change each of the rules, take {name}_in_place.")
        yield Repair(
            id=f"{name}_in_place" if in_place else name,
            change=f"{change}, by changing every rule that may decide them" if in_place else change,
            caution=" ".join(cautions),
            edits=[*plan.edits, *way.edits],
            drastic="it is an outright ban, and the guard asks for less" if way.mention else None,
            mention=way.mention,
            is_broad=in_place or way.is_broad,
        )


def _ways(planner: _Planner) -> Iterator[_Way]:
    policy, guard, name = planner.policy, planner.guard, planner.name

    def requiring(kind: str, *need: str) -> Callable[[Rule], Rule]:
        return lambda rule: contracts.requiring(policy, rule, kind, frozenset(need))

    for role in (role for role in _SOURCES if role in patterns_of(guard)):
        suffix = "" if role is Role.AFTER else "_also"
        yield from (way._replace(name=way.name + suffix) for way in _by_label(planner, role, requiring))
        sources = listed((each.text for each in patterns_of(guard)[role]), "or", most=3)
        verb = "ask a person for" if guard.unless_person else "block"
        yield _Way(
            f"effect{suffix}",
            f"{verb} {{sinks}} once {sources} has run",
            "That is recorded as an effect, which subagents share and no sanitizer takes away.",
            requiring("no_prior", name),
            role,
            lambda rule: replace(rule, effects=rule.effects | {name}),
            edits=_person_for(policy, "effects_containing", name) if guard.unless_person else (),
        )
    if guard.unless_person:
        yield _Way(
            "approval",
            "let {sinks} run only when a person approves",
            "Every such call then waits for a person.",
            requiring("attention", name),
            edits=_person_for(policy, "attention", name),
            is_broad=bool(guard.after),
        )
    asks_for_less = bool(guard.after or guard.unless_person)
    yield _Way(
        "ban",
        "block {sinks} outright",
        "No such call can run any more, not even on approval.",
        partial(contracts.banned, policy),
        is_broad=asks_for_less,
        mention="block the calls outright" if asks_for_less else None,
    )


def _by_label(
    planner: _Planner, role: Role, requiring: Callable[..., Callable[[Rule], Rule]]
) -> Iterator[_Way]:
    """Where a source has a label already, the sinks can refuse it. The other sources then get it too."""
    policy, rules = planner.policy, planner.usual_rules(role)
    lowest, highest = policy.trust_chain[0], policy.trust_chain[-1]
    is_labelled_on_trust = any(rule.annotator in planner.guard.trusting for rule in rules)

    def untrusted(rule: Rule) -> Rule:
        has_it = rule.delta.trust not in (None, highest)
        return rule if has_it else replace(rule, delta=replace(rule.delta, trust=lowest))

    def private(rule: Rule) -> Rule:
        has_it = rule.delta.audience not in (None, EVERYONE)
        return rule if has_it else replace(rule, delta=replace(rule.delta, audience=audiences[0]))

    if is_labelled_on_trust or any(untrusted(rule) is rule for rule in rules):
        change, caution = f"make {{sinks}} require {highest}", "That applies after any untrusted content."
        yield _Way(
            "trust", change, caution, requiring("trust_floor", highest), role, untrusted, by_label=True
        )
    audiences = [rule.delta.audience for rule in rules if rule.delta.audience not in (None, EVERYONE)]
    if audiences or is_labelled_on_trust:
        audiences = [*(each for each in audiences if not placeholders(each)), frozenset({"self"})]
        change, caution = (
            "make {sinks} require data that may reach public",
            "That applies after any private data.",
        )
        yield _Way(
            "audience", change, caution, requiring("includes", *EVERYONE), role, private, by_label=True
        )


def _person_for(policy: Policy, key: str, name: str) -> list[Edit]:
    """Lets a person approve over the new effect or mark. Nothing else has that name, so no more opens."""
    people = [each for each in policy.authorities.values() if policy.builtin("authorities", each) == PERSON]
    if key == "attention" and any(each.grants(name) for each in people):
        return []
    for person in people:
        if person.place.file == policy.root and not (
            person.tags or person.except_tags or person.unattended_only
        ):
            return [PermitChange(person, key, [*person.raw["permits"].get(key, ()), name])]
    return [NewAuthority({"name": name, "permits": {key: [name]}}), PersonAnswers(name)]


class _Plan(NamedTuple):
    edits: list[Edit]
    sources: list[str]  # the guard's calls whose rules it changes
    sinks: list[str]
    given_up: list[str]  # in sentences
    loses_labels: bool


class _Planner:
    def __init__(self, bench: Workbench, policy: Policy, guard: Guard) -> None:
        self.bench, self.policy, self.guard = bench, policy, guard
        self.name = contracts.unused_name(policy, guard.name[:40])  # of its effect or mark
        self._open = open_rules(policy, guard)
        others = [each for each in bench.guards if each != guard and each not in bench.about_to_repair]
        self._other_unproved = [
            each.guard for each in verify(policy, others) if each.verdict is not Verdict.HOLDS
        ]

    def plan(self, way: _Way, *, in_place: bool) -> _Plan:
        placings: dict[str, Placing] = {}
        sources, sinks = dict[str, None](), dict[str, None]()
        for role in filter(None, (way.role, Role.NEVER)):
            for pattern, tool, selector in self._calls(self.guard, role, whole_classes=in_place):
                if tool not in placings:
                    placings[tool] = self._placing(tool)
                duty = self._duty(
                    way, role, replaces_annotators=in_place or not (pattern.call_class and selector)
                )
                if placings[tool].cover(selector, duty, in_place=in_place):
                    (sinks if role is Role.NEVER else sources)[f"{tool}{pattern.selector}"] = None
        return _Plan(
            edits=[edit for each in placings.values() for edit in each.edits()],
            sources=list(sources),
            sinks=list(sinks),
            given_up=[sentence for each in placings.values() for sentence in each.given_up],
            loses_labels=any(each.loses_labels for each in placings.values()),
        )

    def usual_rules(self, role: Role) -> list[Rule]:
        rules = (
            self._placing(tool).usual_rule(selector) for _, tool, selector in self._calls(self.guard, role)
        )
        return list(filter(None, rules))

    def _calls(
        self, guard: Guard, role: Role, *, of: str | None = None, whole_classes: bool = False
    ) -> Iterator[tuple[Pattern, str, Selector]]:
        for pattern in patterns_of(guard).get(role, ()):
            for tool in filter(pattern.names, [of]) if of else _tools_named(self.bench, pattern):
                is_whole = whole_classes and pattern.call_class
                for selector in (
                    [Selector()] if is_whole else selectors_for(self.bench, self.policy, tool, pattern)
                ):
                    yield pattern, tool, selector

    def _duty(self, way: _Way, role: Role, *, replaces_annotators: bool) -> Duty:
        def is_owed(rule: Rule) -> bool:
            if rule.annotator and not replaces_annotators:
                return False
            if role is Role.NEVER:
                return rule.subject in self._open
            return not (way.by_label and rule.annotator in self.guard.trusting)

        if role is not Role.NEVER:
            return Duty(way.on_source, is_owed)
        loads_a_floor = all(release.loads_later_keys for release in releases_that_load(self.bench.policy))
        return Duty(way.on_sink, is_owed, keeps_annotator=way.by_label and loads_a_floor)

    def _placing(self, tool: str) -> Placing:
        bench = self.bench
        sources = [
            each
            for guard in bench.guards
            for role in _SOURCES
            for *_, each in self._calls(guard, role, of=tool)
        ]
        sinks = {
            selector: partial(self._as_strict_as, guard)
            for guard in self._other_unproved
            for *_, selector in self._calls(guard, Role.NEVER, of=tool)
        }
        reliances = Reliances(sources, sinks, [each.arguments for each in bench.recorded(tool)])
        return Placing(self.policy, tool, reliances, partial(in_place_of_annotator, bench, tool))

    def _as_strict_as(self, guard: Guard, rule: Rule) -> Rule:
        """So strict that the rule is no way past that guard."""
        if guard.unless_person and not _person_for(self.policy, "attention", self.name):
            return contracts.requiring(self.policy, rule, "attention", frozenset({self.name}))
        return contracts.banned(self.policy, rule)


KIND = Kind("repair_guard", UnprovedGuard, drafts)
