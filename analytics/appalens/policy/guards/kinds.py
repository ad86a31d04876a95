"""The endless calls of a policy, as the few kinds that its rules and one guard can tell apart."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from appalens.calls.classes import EXAMPLES
from appalens.policy import examples
from appalens.policy.evaluation.evaluate import accepts_arguments
from appalens.policy.evaluation.states import Arguments
from appalens.policy.guards.patterns import Pattern, Patterns, Role
from appalens.policy.model.answers import YES
from appalens.policy.model.arguments import may_be_list
from appalens.policy.model.audiences import placeholders, recipient_argument
from appalens.policy.model.policy import Policy, Rule
from appalens.policy.model.schemas import argument_schema
from appalens.policy.model.selectors import Glob, are_covered, globs_of


@dataclass(frozen=True, eq=False)
class CallKind:
    """All calls of `tool` that `rule` decides and that match `patterns`, or one of them."""

    tool: str
    rule: Rule
    roles: frozenset[Role] = frozenset()  # the guard's lists that it is on
    patterns: tuple[Pattern, ...] = ()  # those that put it there, if that takes certain arguments
    arguments: Arguments = None


def kinds_of_calls(policy: Policy, tools: Sequence[str], patterns: Patterns) -> list[CallKind]:
    """Every call that has a rule belongs to one of these. `policy` is one reading."""
    found: dict[tuple[object, ...], CallKind] = {}
    for tool in tools:
        rules = list(filter(None, policy.rules_in_order(tool, policy.release)))
        is_confined = policy.confines(tool)
        for roles, narrowing in ways_to_match(tool, patterns):
            for rule in rules:
                if all(may_decide(policy, tool, rule, each) for each in narrowing):
                    kind = CallKind(tool, rule, roles, narrowing, _pinned_arguments(policy, rule, narrowing))
                    found.setdefault((rule, roles, narrowing, is_confined), kind)
    return list(found.values())


def ways_to_match(tool: str, patterns: Patterns) -> list[tuple[frozenset[Role], tuple[Pattern, ...]]]:
    """Each set of the guard's lists that a call of `tool` can be on, with the patterns that put it there.

    One result can be on both lists of sources. The forbidden call always comes later, and so stands alone.
    """
    if not any(pattern.names(tool) for each in patterns.values() for pattern in each):
        return [(frozenset(), ())]

    def on(role: Role) -> list[tuple[Pattern, ...]]:
        named = [pattern for pattern in patterns.get(role, ()) if pattern.names(tool)]
        if any(pattern.matches(tool, None) is YES for pattern in named):
            return [()]
        return [(pattern,) for pattern in named]

    ways = [(frozenset({role}), each) for role in Role for each in on(role)]
    both = frozenset({Role.AFTER, Role.ALSO_AFTER})
    ways += [(both, first + second) for first, second in product(on(Role.AFTER), on(Role.ALSO_AFTER))]
    return [(frozenset(), ()), *ways]


def may_decide(policy: Policy, tool: str, rule: Rule, pattern: Pattern) -> bool:
    """Whether `rule` may be the first to match a call that `pattern` matches. It errs towards yes."""
    release = policy.release
    literals = _literals(policy, rule)
    if pattern.call_class:
        return not literals or "command" not in literals or bool(pattern.matches(tool, literals))
    choices = []
    for clause in pattern.clauses:
        schema = argument_schema(rule.parameters, clause.argument)
        known = [literals[clause.argument]] if clause.argument in literals else schema.get("enum")
        if isinstance(known, list) and not any(map(clause.matches, known)):
            return False
        spellings = [
            selectors
            for selectors in clause.spellings()
            if all(rule.selector.overlaps(each, release) for each in selectors)
        ]
        is_recipient = clause.argument == recipient_argument(rule.requires.contains)  # always one string
        if spellings and clause.may_not_be_text(tool, schema) and not is_recipient:
            spellings = [()]  # such a value takes the call past any rule that the pattern would meet
        choices.append(spellings)
    rules = policy.rules_in_order(tool, release)
    earlier = [each.selector for each in rules[: rules.index(rule)] if each]
    for chosen in product(*choices):
        selectors = [rule.selector, *(selector for spelling in chosen for selector in spelling)]
        if not are_covered(selectors, earlier, release):
            return True
    return False


def _literals(policy: Policy, rule: Rule) -> dict[str, str]:
    """The arguments for which the rule's selector leaves one value."""
    found = {}
    for name, pattern in rule.selector.clauses:
        match globs_of(pattern, policy.release):
            case [[literal]]:
                found[name] = literal
    return found


def _pinned_arguments(policy: Policy, rule: Rule, patterns: Sequence[Pattern]) -> Arguments:
    """Where selectors leave one value for each placeholder, the audience is known for the whole kind."""
    wanted = placeholders(rule.requires.contains) | placeholders(rule.delta.audience)
    if not wanted or rule.annotator or rule.parameters:
        return None
    pinned = _literals(policy, rule)
    for clause in (clause for pattern in patterns for clause in pattern.clauses):
        is_one_string = clause.argument == recipient_argument(rule.requires.contains)
        match clause.globs:
            case [[literal]] if is_one_string or not may_be_list("", clause.argument, clause.pattern, {}):
                pinned[clause.argument] = literal
    return pinned if wanted <= pinned.keys() else None


def examples_of(policy: Policy, kind: CallKind) -> list[CallKind]:
    """Real calls of this kind, if any can be made up: one for each audience that its arguments can name."""
    found = example_arguments(kind.tool, [(policy, kind.rule)], kind.patterns)
    return [replace(kind, arguments=arguments) for arguments in found]


def example_arguments(
    tool: str, deciding: Sequence[tuple[Policy, Rule | None]], patterns: Sequence[Pattern]
) -> list[dict[str, Any]]:
    """Arguments that the patterns certainly match, and for which each policy chooses the rule beside it.

    The last of those rules accepts them.
    """
    rules = [(policy, rule) for policy, rule in deciding if rule]

    def will_do(arguments: Mapping[str, Any]) -> bool:
        return (
            all(policy.select(tool, arguments, policy.release)[0].rule is rule for policy, rule in deciding)
            and (not rules or accepts_arguments(rules[-1][1], arguments))
            and all(pattern.matches(tool, arguments) is YES for pattern in patterns)
        )

    for wanted in _wanted(tool, patterns):
        for arguments in examples.candidates(tool, rules, wanted):
            if found := list(filter(will_do, examples.with_each_audience(arguments, rules))):
                return found
    return []


def _wanted(tool: str, patterns: Sequence[Pattern]) -> Iterator[examples.Wanted]:
    """What to aim at. Where two patterns are about one argument, each is tried, and then both at once."""
    choices = [list(_aims(tool, pattern)) for pattern in patterns]
    for aims in product(*choices):
        merged: dict[str, list[Glob]] = {}
        for aim in aims:
            for name, globs in aim.items():
                joined = [(*first, *second) for first in merged.get(name, ()) for second in globs]
                merged[name] = [*merged.get(name, ()), *globs, *joined]
        yield merged


def _aims(tool: str, pattern: Pattern) -> Iterator[examples.Wanted]:
    if pattern.call_class is None:
        yield {clause.argument: clause.globs for clause in pattern.clauses}
        return
    for example in EXAMPLES[pattern.call_class]:
        if example.tool == tool:
            yield {name: [(value,)] for name, value in example.arguments.items()}
