"""The calls that two policies can tell apart, each as the old one and as the new one sees it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from appalens.policy.comparison.sameness import annotation_inputs
from appalens.policy.config import Guard
from appalens.policy.evaluation.annotations import answered, plain_labels, plain_requirements
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.known_calls import KnownCall
from appalens.policy.evaluation.members import Spelling
from appalens.policy.evaluation.recorded import RecordEvaluator
from appalens.policy.evaluation.states import Arguments
from appalens.policy.examples import arguments_naming_audiences
from appalens.policy.guards.kinds import CallKind, example_arguments, may_decide, ways_to_match
from appalens.policy.guards.limits import with_trusted_annotator
from appalens.policy.guards.patterns import Pattern, Role, all_patterns, patterns_of, tools_of
from appalens.policy.loading.readings import ReadingPair
from appalens.policy.model.policy import Policy, Rule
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


class RecordedEnd(NamedTuple):
    """The source or the sink of a recorded flow."""

    tool: str
    call: KnownCall | None = None  # None where only the tool is known


@lru_cache(maxsize=4096)
def successions(
    old: Policy, new: Policy, tool: str, old_release: Release, release: Release
) -> list[Succession]:
    before, after = old.rules_in_order(tool, old_release), new.rules_in_order(tool, release)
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


class Cases:
    """The cases under one reading of both policies."""

    def __init__(self, pair: ReadingPair) -> None:
        self.pair = pair
        self._made_up, self.recorded = cache(self._make_up), cache(self._recorded)

    def of_all_tools(self) -> list[Case]:
        return [case for tool in tools_of(self.pair) for case in self._made_up(tool, ())]

    def on_lists(self, guard: Guard, lists: set[Role]) -> Iterator[Case]:
        """Those that are on each of these lists of the guard."""
        as_source = Role.NEVER not in lists
        for tool in tools_of(self.pair, all_patterns(guard)):
            for roles, patterns in ways_to_match(tool, patterns_of(guard)):
                for case in self._made_up(tool, patterns) if roles == lists else ():
                    old, new = (
                        call and with_trusted_annotator(policy, guard, call, as_source=as_source)
                        for policy, call in zip(self.pair, (case.old, case.new), strict=True)
                    )
                    trusted = case._replace(old=old, new=new)
                    if new and new.rule.annotator in guard.trusting:
                        yield trusted
                    else:
                        yield from self.with_answers(trusted, as_source=as_source)

    def with_answers(self, case: Case, *, as_source: bool) -> Iterator[Case]:
        """The case and, if both policies ask the same annotator, the case with each of a few plain answers.

        Without those, an edit that only bears on some of an annotator's answers would seem to change nothing.
        """
        yield case
        pair, old, new = self.pair, case.old, case.new
        if not (old and new and new.rule.annotator and pair.new.asks_annotator(new.rule)):
            return
        if not self._ask_the_same(old.rule, new.rule):
            return
        bounds = pair.new.bounds[new.rule.annotator]
        bounds = bounds._replace(ranks=bounds.ranks.intersection(pair.old.trust_chain))
        plain_answers = plain_labels if as_source else plain_requirements
        for answer in plain_answers(bounds, pair.new.trust_chain):
            was = replace(old, rule=answered(pair.old, old.rule, answer))
            now = replace(new, rule=answered(pair.new, new.rule, answer))
            yield Case(case.tool, was, now, is_real=False)

    def _make_up(self, tool: str, patterns: Sequence[Pattern]) -> list[Case]:
        """Calls of a tool that match all of `patterns`, for each pair of contracts that one can meet."""
        found, shown = [], set()
        for succession in self._successions(tool):
            sides = list(zip(self.pair, succession, strict=True))
            contracts = tuple(_all_but_the_selector(policy, rule) for policy, rule in sides)
            if contracts in shown:
                continue
            ruled = [(policy, rule) for policy, rule in sides if rule]
            if not all(may_decide(policy, tool, rule, each) for policy, rule in ruled for each in patterns):
                continue
            examples: list[Arguments] = [*example_arguments(tool, sides, patterns)]
            is_real = bool(examples)
            if is_real:
                shown.add(contracts)
            elif patterns or not _has_few_calls(sides):
                # No call was found that both rules decide, but there may be one.
                examples = [*example_arguments(tool, sides[1:], patterns)] or [None]
            for arguments in examples:
                was, now = (
                    CallKind(tool, rule, arguments=arguments) if rule else None for rule in succession
                )
                found.append(Case(tool, was, now, is_real))
        return found

    def _recorded(self, end: RecordedEnd) -> list[Case]:
        """Those that a recorded call can be. Its annotator's answer holds if the same is asked of it."""
        tool, call = end
        if call is None:
            return self._made_up(tool, ())
        old, new = self._with_records
        olds, news = ({choice.rule for choice in each.choices(tool, call)} for each in (old, new))

        def resolved(evaluator: RecordEvaluator, rule: Rule | None, known: KnownCall) -> CallKind | None:
            try:
                return CallKind(tool, evaluator.resolved(rule, known)) if rule else None
            except ValueError:  # its arguments name no audience
                return None

        found = []
        for was, now in self._successions(tool):
            if was in olds and now in news:
                known = call if was and now and self._ask_the_same(was, now) else call._replace(answer=None)
                found.append(Case(tool, resolved(old, was, call), resolved(new, now, known)))
        return found

    @cached_property
    def _with_records(self) -> list[RecordEvaluator]:
        spelling = Spelling(*self.pair)
        return [RecordEvaluator(Evaluator(policy), spelling) for policy in self.pair]

    def _successions(self, tool: str) -> list[Succession]:
        return successions(*self.pair, tool, self.pair.old.release, self.pair.new.release)

    def _ask_the_same(self, old: Rule, new: Rule) -> bool:
        return annotation_inputs(self.pair.old, old) == annotation_inputs(self.pair.new, new)


def _all_but_the_selector(policy: Policy, rule: Rule | None) -> object:
    """Equal for two rules that treat their calls alike, whatever the arguments."""
    if rule is None or rule.parameters or arguments_naming_audiences(policy, rule):
        return rule
    return rule.contract, rule.raw.get("description")


def _has_few_calls(sides: Sequence[tuple[Policy, Rule | None]]) -> bool:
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
