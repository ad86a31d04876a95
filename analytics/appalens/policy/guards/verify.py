"""Decides guards over all sequences of calls: `verify` for one policy, `shifts` for an edit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from enum import StrEnum
from functools import cache, lru_cache
from typing import NamedTuple

from appalens.policy.config import Guard
from appalens.policy.evaluation.decisions import Passage
from appalens.policy.guards import telling
from appalens.policy.guards.kinds import CallKind, examples_of, kinds_of_calls
from appalens.policy.guards.patterns import Pattern, Role, all_patterns, patterns_of, tools_of
from appalens.policy.guards.runs import Run, Runner
from appalens.policy.guards.search import MOST_POSITIONS, Search, TooManyPositionsError, relevant
from appalens.policy.loading.readings import ReadingPair, paired_readings
from appalens.policy.model.answers import MAYBE, NO, YES
from appalens.policy.model.audiences import EVERYONE, LEVELS
from appalens.policy.model.places import Place, PolicyError
from appalens.policy.model.policy import Delta, Policy
from appalens.policy.model.releases import Release, versions
from appalens.policy.wording import listed


class Verdict(StrEnum):
    """From the strongest to the weakest."""

    HOLDS = "holds"
    DEPENDS = "depends"
    BROKEN = "broken"

    @property
    def weakness(self) -> int:
        return list(Verdict).index(self)


class Runtime(NamedTuple):
    release: Release
    host: str | None


@dataclass(frozen=True)
class Judgement:
    guard: Guard
    verdict: Verdict
    runs: tuple[Run, ...] = ()  # a shortest sequence that breaks the guard, or that may
    rests_on: tuple[str, ...] = ()  # for `depends`
    only_under: str | None = None  # the runtimes that give this verdict, where others give a stronger one
    by_runtime: Mapping[Runtime, Verdict] = field(default_factory=dict)
    rules: frozenset[tuple[Role, Place]] = frozenset()  # those that may decide a call on each of its lists
    warnings: tuple[str, ...] = ()

    @property
    def steps(self) -> list[str]:
        """The tools of `runs`, after those that start its subagents."""
        spawns = [run.subagent.spawn for run in self.runs if run.subagent and run.subagent.spawn]
        return [*spawns, *(run.call.tool for run in self.runs)]

    @property
    def reason(self) -> str | None:
        parts = []
        if self.verdict is Verdict.BROKEN:
            parts.append(telling.story(self.runs))
        elif self.verdict is Verdict.DEPENDS:
            parts.append(f"rests on {listed(self.rests_on)}")
        if self.guard.trusting and self.verdict is not Verdict.BROKEN:
            parts.append(f"trusting {listed(self.guard.trusting)}")
        if self.only_under:
            parts.append(f"only under {self.only_under}")
        return "; ".join(parts) or None

    def doubting(self, doubts: Sequence[str]) -> Judgement:
        """A guard holds only if nothing is in doubt."""
        if not doubts or self.verdict is not Verdict.HOLDS:
            return self
        return replace(self, verdict=Verdict.DEPENDS, rests_on=tuple(doubts))


class Shift(NamedTuple):
    """One guard before and after an edit."""

    before: Judgement
    after: Judgement

    @property
    def has_fallen(self) -> bool:
        """Whether its verdict got weaker, as a whole or under one runtime that may read both policies."""
        old, new = self.before.by_runtime, self.after.by_runtime
        pairs = [(self.before.verdict, self.after.verdict), *((old[k], new[k]) for k in old if k in new)]
        return any(now.weakness > was.weakness for was, now in pairs)


class Verified(NamedTuple):
    judgements: list[Judgement]
    unusable: dict[Guard, PolicyError]


def verify(policy: Policy, guards: Sequence[Guard]) -> list[Judgement]:
    """A judgement for each guard. Raises `PolicyError` for a guard that names what the policy lacks."""
    judgements, unusable = verify_usable(policy, guards)
    for error in unusable.values():
        raise error
    return judgements


def verify_usable(policy: Policy, guards: Sequence[Guard]) -> Verified:
    """`verify`, for a report that must go on when one guard has a mistake."""
    found = Verified([], {})
    for guard in guards:
        try:
            _, prover = _provers(policy, policy, guard)
            _refuse_unknown_names(guard, prover)
        except PolicyError as error:
            found.unusable[guard] = error
        else:
            found.judgements.append(prover.judge(guard))
    return found


def refuse_unknown_names(policy: Policy, guard: Guard) -> None:
    """Raise `PolicyError` for a pattern that matches no tool, or a trusted component that does not exist."""
    _refuse_unknown_names(guard, _provers(policy, policy, guard)[1])


def shifts(old: Policy, new: Policy, guards: Sequence[Guard]) -> list[Shift]:
    """Each guard under both policies. A pattern needs a tool in one of them: an edit may add or drop it."""
    found = []
    for guard in guards:
        before, after = _provers(old, new, guard)
        _refuse_unknown_names(guard, after, before)
        judgement = after.judge(guard)
        idle = [pattern.text for pattern in all_patterns(guard) if not after.tools(pattern)]
        if after.ruled_tools() - before.ruled_tools():  # the edit may have given those tools other names
            judgement = judgement.doubting(
                [f"whether a newly declared tool took the place of {text}" for text in idle]
            )
        warnings = [f"guard {guard.name!r}: {text} matches no tool of the new policy" for text in idle]
        found.append(
            Shift(before.judge(guard), replace(judgement, warnings=(*judgement.warnings, *warnings)))
        )
    return found


def readings_for(old: Policy, new: Policy, guard: Guard) -> Sequence[ReadingPair]:
    """The tools that a guard names can prove the host, as those of a rule do."""
    ids = frozenset("*".join(pattern.glob) for pattern in all_patterns(guard))
    return _readings(old, new, frozenset(tool for tool in ids if tool.startswith(("host/", "agent/"))))


@lru_cache(maxsize=16)
def _readings(old: Policy, new: Policy, tools: frozenset[str]) -> Sequence[ReadingPair]:
    return paired_readings(old, new, tools=tools)


runner_of = lru_cache(maxsize=32)(Runner)


def least_passage(guard: Guard) -> Passage:
    """How easily the forbidden call must run to break the guard."""
    return Passage.PROGRAM if guard.unless_person else Passage.PERSON


def with_trusted_annotator(policy: Policy, guard: Guard, call: CallKind) -> CallKind:
    """The call as an annotator that the guard trusts judges it: as strictly as its bounds allow.

    It labels a source, and asks for trusted and public data before the forbidden call. It sees the call and
    not the conversation, so it is taken to ask for its marks only where the guard always forbids the call.
    """
    rule = call.rule
    if not call.roles or rule.annotator not in guard.trusting or not policy.asks_annotator(rule):
        return call
    bounds = policy.bounds[rule.annotator]
    if Role.NEVER in call.roles:
        floors = [*bounds.ranks, *filter(None, [rule.requires.trust])]
        requires = replace(
            rule.requires,
            trust=max(floors, key=policy.rank, default=None),
            contains=EVERYONE,
            attention=rule.requires.attention if guard.after else bounds.marks,
        )
        return replace(call, rule=replace(rule, requires=requires))
    audiences = set(LEVELS if bounds.audiences is None else bounds.audiences) - EVERYONE
    narrowest = [level for level in LEVELS if level in audiences] or sorted(audiences)
    ranks = [*bounds.ranks, *filter(None, [rule.delta.trust])]
    delta = Delta(min(ranks, key=policy.rank, default=None), frozenset(narrowest[:1]) or None)
    return replace(call, rule=replace(rule, delta=delta))


def _provers(old: Policy, new: Policy, guard: Guard) -> tuple[_Prover, _Prover]:
    pairs = readings_for(old, new, guard)
    runtimes = [[Runtime(release, pair.new.host) for release in pair.new.releases] for pair in pairs]
    return (
        _Prover(dict(zip((pair.old for pair in pairs), runtimes, strict=True))),
        _Prover(dict(zip((pair.new for pair in pairs), runtimes, strict=True))),
    )


class _Prover:
    """Judges a guard under every runtime that may read one policy. The weakest verdict counts."""

    def __init__(self, readings: Mapping[Policy, Sequence[Runtime]]) -> None:
        self.readings = readings
        self.tools = cache(self._tools)

    def _tools(self, pattern: Pattern, *, with_own_rule: bool = False) -> list[str]:
        one_for_each_host = {policy.host: policy for policy in self.readings}.values()
        return [
            tool
            for policy in one_for_each_host
            for tool in tools_of([policy], [pattern])
            if pattern.names(tool) and (policy.named(tool) or not with_own_rule)
        ]

    def ruled_tools(self) -> set[str]:
        return {rule.tool for policy in self.readings for rule in policy.rules}

    def judge(self, guard: Guard) -> Judgement:
        found = {policy: _judge_reading(policy, guard) for policy in self.readings}
        weakest = max(found.values(), key=lambda each: (each.verdict.weakness, -len(each.steps)))
        by_runtime = {
            runtime: found[policy].verdict
            for policy, runtimes in self.readings.items()
            for runtime in runtimes
        }
        # Under "*" every id is a tool, a misspelt one too.
        unruled = [
            pattern.text
            for pattern in all_patterns(guard)
            if not pattern.call_class and self.tools(pattern) and not self.tools(pattern, with_own_rule=True)
        ]
        warnings = [
            f'guard {guard.name!r}: only the "*" rule covers {text}; check its spelling' for text in unruled
        ]
        judgement = replace(
            weakest,
            guard=guard,
            by_runtime=by_runtime,
            only_under=_only_under(weakest.verdict, by_runtime),
            rules=frozenset(rule for each in found.values() for rule in each.rules),
            warnings=(*weakest.warnings, *warnings),
        )
        unknown_keys = next(iter(self.readings)).unknown_keys
        return judgement.doubting(
            [
                *(f"the spelling of {text}" for text in unruled),
                *(f"the unknown key {key} at {place}" for key, place in unknown_keys.items()),
            ]
        )


def open_rules(policy: Policy, guard: Guard) -> set[str]:
    """The subjects of the rules under which a call that the guard forbids may run."""
    found = set()
    for reading, _ in readings_for(policy, policy, guard):
        search, kinds = _search_for_any_way(reading, guard)
        try:
            found |= {path.runs[-1].call.rule.subject for path in search.paths()}
        except TooManyPositionsError:
            found |= {kind.rule.subject for kind in kinds if Role.NEVER in kind.roles}
    return found


def _search_for_any_way(policy: Policy, guard: Guard) -> tuple[Search, dict[CallKind, CallKind]]:
    """With each call that the guard names, by the form in which the search takes it."""
    runner, patterns = runner_of(policy), patterns_of(guard)
    kinds = kinds_of_calls(policy, tools_of([policy], all_patterns(guard)), patterns)
    named, others = [kind for kind in kinds if kind.roles], [kind for kind in kinds if not kind.roles]
    as_trusted = {with_trusted_annotator(policy, guard, kind): kind for kind in named}
    possible = Search(
        runner,
        relevant(runner, list(as_trusted), lambda: others),
        sources=frozenset(patterns) - {Role.NEVER},
        at_least=MAYBE,
        with_subagents=runner.spawns is not NO,
        least_passage=least_passage(guard),
        trusted=frozenset(guard.trusting),
    )
    return possible, as_trusted


@lru_cache(maxsize=128)
def _judge_reading(policy: Policy, guard: Guard) -> Judgement:
    possible, as_trusted = _search_for_any_way(policy, guard)
    rules = frozenset((role, kind.rule.place) for kind in as_trusted for role in kind.roles)
    holds = Judgement(guard, Verdict.HOLDS, rules=rules)
    try:
        suspected = possible.shortest()
        if suspected is None:
            return holds
        real_calls = [
            example
            for kind in possible.relevant.calls
            for example in examples_of(policy, as_trusted.get(kind, kind))
        ]
        certain = replace(possible, relevant=possible.relevant._replace(calls=real_calls), at_least=YES)
        # A sequence with no subagent comes first, as only that can be written as a test.
        runs = replace(certain, with_subagents=False).shortest()
        if runs is None and certain.with_subagents:
            runs = certain.shortest()
    except TooManyPositionsError:
        limit = f"states beyond the {MOST_POSITIONS:,} that were searched"
        warning = f"guard {guard.name!r} was not decided: it rests on {limit}"
        return replace(holds.doubting([limit]), warnings=(warning,))
    if runs is not None:
        return replace(holds, verdict=Verdict.BROKEN, runs=runs)
    suspected = tuple(run._replace(call=as_trusted.get(run.call, run.call)) for run in suspected)
    return replace(holds.doubting(telling.doubts(policy, suspected)), runs=suspected)


def _only_under(verdict: Verdict, by_runtime: Mapping[Runtime, Verdict]) -> str | None:
    alike = [runtime for runtime, each in by_runtime.items() if each is verdict]
    if len(alike) == len(by_runtime):
        return None
    releases = {runtime.release for runtime in alike}
    hosts = sorted({str(runtime.host) for runtime in alike})
    limits = []
    if len(releases) < len({runtime.release for runtime in by_runtime}):
        limits.append(versions(releases))
    if len(hosts) < len({runtime.host for runtime in by_runtime}):
        limits.append(f"the host {listed(hosts, 'or')}")
    return listed(limits) or "some runtimes"


def _refuse_unknown_names(guard: Guard, *provers: _Prover) -> None:
    for pattern in all_patterns(guard):
        if not pattern.call_class and not any(prover.tools(pattern) for prover in provers):
            known = sorted(tool for prover in provers for tool in prover.ruled_tools())
            written = "*".join(pattern.glob)
            close = [tool for tool in known if tool.endswith(f"/{written}")]
            close += get_close_matches(written, known, n=1)
            advice = (
                f"did you mean {close[0]}?" if close else "write family/namespace/tool, with * for any text"
            )
            detail = f"guard {guard.name!r}: {pattern.text!r} matches no tool of the policy; {advice}"
            raise PolicyError(guard.place, detail)
    policies = [policy for prover in provers for policy in prover.readings]
    components = sorted({name for policy in policies for name in (*policy.annotators, *policy.sanitizers)})
    for name in guard.trusting:
        if name not in components:
            detail = f"guard {guard.name!r} is trusting {name!r}, which is no annotator or sanitizer"
            raise PolicyError(guard.place, f"{detail}; the policy has {listed(components) or 'none'}")
