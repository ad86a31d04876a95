"""The calls that two policies can tell apart, each as the old one and as the new one sees it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from appalens.policy.comparison.sameness import annotation_inputs
from appalens.policy.evaluation.states import Arguments
from appalens.policy.examples import arguments_naming_audiences
from appalens.policy.guards.kinds import CallKind, example_arguments, may_decide
from appalens.policy.guards.patterns import Pattern
from appalens.policy.loading.readings import ReadingPair
from appalens.policy.model.audiences import EVERYONE, LEVELS, placeholders
from appalens.policy.model.policy import Delta, Policy, Requires, Rule
from appalens.policy.model.releases import Release
from appalens.policy.model.selector_index import SelectorIndex
from appalens.policy.model.selectors import Selector, globs_of


class Succession(NamedTuple):
    """An old and a new rule that may be the first match of one and the same call. None is no rule."""

    old: Rule | None
    new: Rule | None


class Case(NamedTuple):
    """One call under both policies. A side is None where that policy has no rule for it."""

    tool: str
    old: CallKind | None
    new: CallKind | None
    is_real: bool = True  # False if an annotator's answer is supposed, or no arguments could be made up


_PolicyAndRule = tuple[Policy, Rule | None]


def rules_in_order(policy: Policy, tool: str, release: Release) -> list[Rule | None]:
    return [rule for rule, _ in policy.select(tool, None, release)]


@lru_cache(maxsize=4096)
def successions(
    old: Policy, new: Policy, tool: str, old_release: Release, release: Release
) -> list[Succession]:
    before, after = rules_in_order(old, tool, old_release), rules_in_order(new, tool, release)
    if old_release.reads_alternatives != release.reads_alternatives:
        return [Succession(was, now) for was in before for now in after]
    olds, news = (SelectorIndex(list(map(selector_of, rules)), release) for rules in (before, after))
    # Where a selector is first covered on the other side, no later rule there gets any of its calls.
    last_old = [olds.first_covering(now) for now in news.selectors]
    found = []
    for i, was in enumerate(olds.selectors):
        for j, now in enumerate(news.selectors[: news.first_covering(was) + 1]):
            if i > last_old[j] or not was.overlaps(now, release):
                continue
            if not olds.takes_all(was, now, before=i) and not news.takes_all(was, now, before=j):
                found.append(Succession(before[i], after[j]))
    return found


def selector_of(rule: Rule | None) -> Selector:
    return rule.selector if rule else Selector()


def cases_of(pair: ReadingPair, tool: str, patterns: Sequence[Pattern] = ()) -> Iterator[Case]:
    """Made-up calls of a tool that match all of `patterns`, for each pair of contracts that one can meet."""
    old, new = pair
    shown = set()
    for succession in successions(old, new, tool, old.release, new.release):
        sides = list(zip(pair, succession, strict=True))
        contracts = tuple(_all_but_the_selector(policy, rule) for policy, rule in sides)
        if contracts in shown:
            continue
        if not all(_may_decide(policy, tool, rule, each) for policy, rule in sides for each in patterns):
            continue
        examples = _examples(tool, sides, patterns)
        is_real = bool(examples)
        if is_real:
            shown.add(contracts)
        if not examples and (patterns or not _has_few_calls(sides)):
            # No call was found that both rules decide, but there may be one.
            examples = _examples(tool, sides[1:], patterns) or [None]
        for arguments in examples:
            was, now = (CallKind(tool, rule, arguments=arguments) if rule else None for rule in succession)
            yield Case(tool, was, now, is_real)


def _all_but_the_selector(policy: Policy, rule: Rule | None) -> object:
    """Equal for two rules that treat their calls alike, whatever the arguments."""
    if rule is None or rule.parameters or arguments_naming_audiences(policy, rule):
        return rule
    return rule.contract, rule.raw.get("description")


def _examples(tool: str, sides: Sequence[_PolicyAndRule], patterns: Sequence[Pattern]) -> list[Arguments]:
    def is_selected(arguments: Mapping[str, Any]) -> bool:
        return all(policy.select(tool, arguments, policy.release)[0].rule is rule for policy, rule in sides)

    rules = [(policy, rule) for policy, rule in sides if rule]
    return list(example_arguments(tool, rules, patterns, is_selected))


def _has_few_calls(sides: Sequence[_PolicyAndRule]) -> bool:
    """Whether the selectors spell out every value that they allow, so that all of those were tried."""
    spelt_out: dict[str, bool] = {}
    for policy, rule in sides:
        if rule and (rule.parameters or arguments_naming_audiences(policy, rule)):
            return False
        for name, pattern in selector_of(rule).clauses:
            globs = globs_of(pattern, policy.release)
            is_literal = len(globs) <= 2 and all(len(glob) == 1 for glob in globs)
            spelt_out[name] = spelt_out.get(name, False) or is_literal
    return all(spelt_out.values())


def _may_decide(policy: Policy, tool: str, rule: Rule | None, pattern: Pattern) -> bool:
    if rule is None:
        return True
    rules = rules_in_order(policy, tool, policy.release)
    return may_decide(policy, tool, rule, [each for each in rules[: rules.index(rule)] if each], pattern)


def with_answers(pair: ReadingPair, case: Case, *, as_source: bool) -> Iterator[Case]:
    """The case and, if both policies ask the same annotator, the case with each of a few plain answers.

    Without those, an edit that only bears on some of an annotator's answers would seem to change nothing.
    """
    yield case
    old, new = case.old, case.new
    if not (old and new and new.rule.annotator and pair.new.asks_annotator(new.rule)):
        return
    if annotation_inputs(pair.old, old.rule) != annotation_inputs(pair.new, new.rule):
        return
    bounds = pair.new.bounds[new.rule.annotator]
    ranks = [rank for rank in pair.new.trust_chain if rank in bounds.ranks and rank in pair.old.trust_chain]
    answers: list[tuple[Delta, Requires]] = []
    if as_source:
        audiences = [
            frozenset({each}) for each in sorted(LEVELS if bounds.audiences is None else bounds.audiences)
        ]
        answers += [(Delta(trust=rank), Requires()) for rank in ranks if rank != pair.new.trust_chain[-1]]
        answers += [(Delta(audience=each), Requires()) for each in audiences if not placeholders(each)]
    else:
        answers += [(Delta(), Requires(trust=rank)) for rank in ranks if rank != pair.new.trust_chain[0]]
        answers.append((Delta(), Requires(contains=EVERYONE)))
        answers += [(Delta(), Requires(attention=frozenset({mark}))) for mark in sorted(bounds.marks)]
    for delta, requires in answers:
        was, now = (replace(kind, rule=_answered(kind.rule, delta, requires)) for kind in (old, new))
        yield Case(case.tool, was, now, is_real=False)


def _answered(rule: Rule, delta: Delta, requires: Requires) -> Rule:
    """Where the rule sets a floor of its own beside the annotator, that stands."""
    return replace(
        rule,
        annotator=None,
        delta=Delta(rule.delta.trust or delta.trust, delta.audience),
        requires=replace(
            requires,
            trust=rule.requires.trust or requires.trust,
            contains=requires.contains or rule.requires.contains,
        ),
    )
