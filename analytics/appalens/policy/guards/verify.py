"""Decides guards over all sequences of calls: `verify` for one policy, `shift` for an edit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from appalens.english import listed
from appalens.policy.config import Guard
from appalens.policy.guards import telling
from appalens.policy.guards.kinds import CallKind, examples_of, kinds_of_calls
from appalens.policy.guards.limits import Limits, with_trusted_annotator
from appalens.policy.guards.patterns import Pattern, Role, all_patterns, patterns_of, tools_of
from appalens.policy.guards.runs import Run, runner_of
from appalens.policy.guards.search import MOST_POSITIONS, Search, TooManyPositionsError, relevant
from appalens.policy.loading.readings import ReadingPair, paired_readings
from appalens.policy.model.answers import MAYBE, YES, Answer
from appalens.policy.model.places import Place, PolicyError
from appalens.policy.model.policy import Policy
from appalens.policy.model.releases import versions


class Verdict(StrEnum):
    """From the strongest to the weakest."""

    HOLDS = "holds"
    DEPENDS = "depends"
    BROKEN = "broken"

    @property
    def weakness(self) -> int:
        return list(Verdict).index(self)


@dataclass(frozen=True)
class Judgement:
    guard: Guard
    verdict: Verdict
    runs: tuple[Run, ...] = ()  # a shortest sequence that breaks the guard, or that may
    rests_on: tuple[str, ...] = ()  # for `depends`
    only_under: str | None = None  # the runtimes that give this verdict, where others give a stronger one
    varies_with: frozenset[str] = frozenset()  # what tells those runtimes apart: "generation", "host" or both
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
    has_fallen: bool  # its verdict got weaker, as a whole or under one runtime that may read both policies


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
            refuse_unknown_names(policy, guard)
        except PolicyError as error:
            found.unusable[guard] = error
        else:
            found.judgements.append(_judge([pair.new for pair in readings_for(policy, policy, guard)], guard))
    return found


def shift(old: Policy, new: Policy, guard: Guard) -> Shift:
    """The guard under both policies. A pattern needs a tool in one of them: an edit may add or drop it."""
    refuse_unknown_names(new, guard, old)
    pairs = readings_for(old, new, guard)
    olds, news = [pair.old for pair in pairs], [pair.new for pair in pairs]
    before, after = _judge(olds, guard), _judge(news, guard)
    idle = [pattern.text for pattern in all_patterns(guard) if not _has_rule(news, pattern)]
    if idle and _ruled_tools(news) - _ruled_tools(olds):  # the edit may have given those tools other names
        after = after.doubting([f"whether a newly declared tool took the place of {text}" for text in idle])
    warnings = [f"guard {guard.name!r}: {text} matches no tool of the new policy" for text in idle]
    compared = [(before, after)]
    compared += [(_judge_reading(pair.old, guard), _judge_reading(pair.new, guard)) for pair in pairs]
    has_fallen = any(now.verdict.weakness > was.verdict.weakness for was, now in compared)
    return Shift(before, replace(after, warnings=(*after.warnings, *warnings)), has_fallen)


def readings_for(old: Policy, new: Policy, guard: Guard) -> Sequence[ReadingPair]:
    """The tools that a guard names can prove the host, as those of a rule do."""
    ids = frozenset("*".join(pattern.glob) for pattern in all_patterns(guard))
    return paired_readings(old, new, frozenset(tool for tool in ids if tool.startswith(("host/", "agent/"))))


def _judge(readings: Sequence[Policy], guard: Guard) -> Judgement:
    """Under every runtime that may read one policy. The weakest verdict counts."""
    found = {policy: _judge_reading(policy, guard) for policy in readings}
    weakest = max(found.values(), key=lambda each: (each.verdict.weakness, -len(each.steps)))
    alike = [policy for policy, each in found.items() if each.verdict is weakest.verdict]
    if len(alike) < len(found):
        weakest = _only_under(weakest, alike, readings)
    # Under "*" every id is a tool, a misspelt one too.
    by_name = [pattern for pattern in all_patterns(guard) if not pattern.call_class]
    unruled = [pattern.text for pattern in by_name if _has_rule(readings, pattern) is MAYBE]
    warnings = [
        f'guard {guard.name!r}: only the "*" rule covers {text}; check its spelling' for text in unruled
    ]
    judgement = replace(
        weakest,
        guard=guard,
        rules=frozenset(rule for each in found.values() for rule in each.rules),
        warnings=(*weakest.warnings, *warnings),
    )
    doubts = [f"the spelling of {text}" for text in unruled]
    doubts += [f"the unknown key {key} at {place}" for key, place in readings[0].unknown_keys.items()]
    return judgement.doubting(doubts)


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
    others = [kind for kind in kinds if not kind.roles]
    as_trusted = {
        with_trusted_annotator(policy, guard, kind, as_source=Role.NEVER not in kind.roles): kind
        for kind in kinds
        if kind.roles
    }
    calls = relevant(runner, list(as_trusted), lambda: others)
    return Search(runner, calls, frozenset(patterns) - {Role.NEVER}, Limits.of(guard)), as_trusted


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
        real_calls = _plainest_sources_first(real_calls)
        certain = replace(possible, relevant=possible.relevant._replace(calls=real_calls), at_least=YES)
        # A sequence with no subagent comes first, as only that can be written as a test.
        runs = replace(certain, with_subagents=False).shortest()
        if runs is None and certain.runner.spawns:
            runs = certain.shortest()
    except TooManyPositionsError:
        limit = f"states beyond the {MOST_POSITIONS:,} that were searched"
        warning = f"guard {guard.name!r} was not decided: it rests on {limit}"
        return replace(holds.doubting([limit]), warnings=(warning,))
    if runs is not None:
        return replace(holds, verdict=Verdict.BROKEN, runs=runs)
    suspected = tuple(run._replace(call=as_trusted.get(run.call, run.call)) for run in suspected)
    return replace(holds.doubting(telling.doubts(policy, suspected)), runs=suspected)


def _plainest_sources_first(calls: Sequence[CallKind]) -> list[CallKind]:
    """Among those of one tool. A read of `~/.ssh/id` makes a better example than one of `~/.ssh/a/.env`."""
    tools = list(dict.fromkeys(call.tool for call in calls))

    def order(call: CallKind) -> tuple[int, bool, int]:
        if Role.NEVER in call.roles:
            return tools.index(call.tool), False, 0
        return tools.index(call.tool), bool(call.rule.annotator), len(str(call.arguments))

    return sorted(calls, key=order)


def _only_under(judgement: Judgement, alike: Sequence[Policy], readings: Sequence[Policy]) -> Judgement:
    """With the words for the readings that give its verdict."""
    releases = {release for policy in alike for release in policy.releases}
    hosts = sorted({str(policy.host) for policy in alike})
    limits = {}
    if any(not releases.issuperset(policy.releases) for policy in readings):
        limits["generation"] = versions(releases)
    if any(str(policy.host) not in hosts for policy in readings):
        limits["host"] = f"the host {listed(hosts, 'or')}"
    words = listed(limits.values()) or "some runtimes"
    return replace(judgement, only_under=words, varies_with=frozenset(limits or ("generation", "host")))


def refuse_unknown_names(policy: Policy, guard: Guard, old: Policy | None = None) -> None:
    """Raise `PolicyError` for a tool or a trusted component that is neither in `policy` nor in `old`."""
    pairs = readings_for(old or policy, policy, guard)
    olds, news = [pair.old for pair in pairs], [pair.new for pair in pairs]
    for pattern in all_patterns(guard):
        if not (pattern.call_class or _has_rule(news, pattern) or _has_rule(olds, pattern)):
            known = sorted(_ruled_tools([*olds, *news]))
            written = "*".join(pattern.glob)
            close = [tool for tool in known if tool.endswith(f"/{written}")]
            close += get_close_matches(written, known, n=1)
            advice = (
                f"did you mean {close[0]}?" if close else "write family/namespace/tool, with * for any text"
            )
            detail = f"guard {guard.name!r}: {pattern.text!r} matches no tool of the policy; {advice}"
            raise PolicyError(guard.place, detail)
    components = sorted({name for each in pairs[0] for name in (*each.annotators, *each.sanitizers)})
    for name in guard.trusting:
        if name not in components:
            detail = f"guard {guard.name!r} is trusting {name!r}, which is no annotator or sanitizer"
            raise PolicyError(guard.place, f"{detail}; the policy has {listed(components) or 'none'}")


def _has_rule(readings: Sequence[Policy], pattern: Pattern) -> Answer:
    """Whether a rule names a tool of the pattern. `MAYBE` if only "*" covers one."""
    one_for_each_host = {policy.host: policy for policy in readings}.values()
    has_own_rule = [
        bool(policy.named(tool))
        for policy in one_for_each_host
        for tool in tools_of([policy], [pattern])
        if pattern.names(tool)
    ]
    return Answer.of(certain=any(has_own_rule), possible=has_own_rule)


def _ruled_tools(readings: Sequence[Policy]) -> set[str]:
    return {rule.tool for policy in readings for rule in policy.rules}
