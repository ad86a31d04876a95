"""Drafts that exempt the calls of one place, such as a documentation site, from a part of their rule."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from appalens.policy.calls import Call
from appalens.policy.drafts import fixes
from appalens.policy.drafts.applying import Fix, RuleChange
from appalens.policy.drafts.edit import with_value
from appalens.policy.drafts.options import Problem
from appalens.policy.drafts.safe_selectors import places_of
from appalens.policy.evaluation.decisions import Gap
from appalens.policy.model.policy import Rule
from appalens.policy.model.selectors import Selector
from appalens.policy.walking.past import Past
from appalens.policy.wording import listed, needs

KIND = "selector_exception"
_MOST_PLACES = 2  # for each rule
_FEWEST_CONVERSATIONS = 2  # where one agent went may be where injected text sent it
_ONLY_THE_PLACE = "The selector checks no other argument."


def for_sources(past: Past, problem: Problem, gaps: Sequence[Gap]) -> Iterator[Fix]:
    """The reads of one place lose the label that raised the `gaps`."""
    for source in sorted({tool for causes in problem.main_causes for tool in causes}):
        rule = _general_rule(past, source)
        changes = list(fixes.relabelled(past.old, gaps, rule)) if rule else []
        if not (rule and changes):
            continue
        caution = (
            "This bears on every tool that runs afterwards. Right only if the label is wrong for all that "
            "this place returns, including its redirects and what outsiders can write there. "
            + _ONLY_THE_PLACE
        )
        for selector in _commonest(past, problem, source, rule, lambda call: call.ran):
            spared = replace(rule, selector=selector)
            words = listed(fixes.relabelling(change._replace(rule=spared)) for change in changes)
            yield replace(_exception(rule, selector, changes, words, caution), sources=[source])


def for_sink(past: Past, problem: Problem, gaps: Sequence[Gap]) -> Iterator[Fix]:
    """The calls to one place lose the requirement. `gaps` are static and of one rule."""
    rule = gaps[0].rule
    if rule is not _general_rule(past, problem.tool):
        return
    for selector in _commonest(past, problem, problem.tool, rule, problem.has):
        words = f"let {problem.tool}{selector} run without requiring {needs(gaps)}"
        caution = f"{fixes.unguarded(gaps)} {_ONLY_THE_PLACE}"
        yield _exception(rule, selector, fixes.dropped(rule, gaps, {}), words, caution)


def _general_rule(past: Past, tool: str) -> Rule | None:
    """The tool's static rule with no selector. Calls that someone singled out stay as they were."""
    for rule in past.old.policy.candidates(tool):
        if not (rule.selector or rule.annotator or fixes.is_forbidden(rule)):
            return rule
    return None


def _commonest(
    past: Past, problem: Problem, tool: str, rule: Rule, keep: Callable[[Call], bool]
) -> list[Selector]:
    """The places of the tool's calls under `rule` that most of the blocked conversations went to."""
    policy, traffic = past.old.policy, past.traffic
    blocked = traffic.conversations_with(lambda call: call.counted and problem.has(call))
    calls: dict[Selector, set[int]] = defaultdict(set)
    visitors: dict[Selector, set[int]] = defaultdict(set)
    stored = traffic.arguments_of(
        lambda call: call.tool == tool and not call.under_other_policy and keep(call)
    )
    for number, (arguments, conversations) in enumerate(stored):
        among = blocked.keys() & conversations
        if among and all(policy.select(tool, arguments, each)[0].rule is rule for each in policy.releases):
            for selector in places_of(arguments):
                calls[selector].add(number)
                visitors[selector] |= among

    sizes = {selector: sum(blocked[each] for each in found) for selector, found in visitors.items()}
    chosen: list[Selector] = []
    for selector in sorted(
        sizes, key=lambda each: (-sizes[each], -len(calls[each]), "*" in str(each), str(each))
    ):
        is_new = all(calls[selector].isdisjoint(calls[other]) for other in chosen)
        if is_new and sizes[selector] >= _FEWEST_CONVERSATIONS and len(chosen) < _MOST_PLACES:
            chosen.append(selector)
    return chosen


def _exception(
    rule: Rule, selector: Selector, changes: Sequence[RuleChange], words: str, caution: str
) -> Fix:
    """A copy of the rule right above it, which keeps every key that `changes` leave alone."""
    entry: Mapping[str, object] = {**rule.raw, "name": f"{rule.raw['name']}{selector}"}
    for change in changes:
        entry = with_value(entry, change.keys, change.value)
    return Fix(KIND, words, caution, declares={**entry, "delta": entry.get("delta", {})}, precedes=rule)
