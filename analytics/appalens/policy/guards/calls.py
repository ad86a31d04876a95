"""The endless calls of a policy, as the few kinds that its rules and one guard can tell apart."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice, product
from typing import Any

from appalens.policy.evaluation.states import Arguments
from appalens.policy.guards.patterns import Patterns, Role
from appalens.policy.model.audiences import placeholders
from appalens.policy.model.policy import Policy, Rule
from appalens.policy.model.selectors import Glob, Selector, globs_of, texts_fitting

_FILLERS = ("x", "0", "")  # for a star in an argument
_MOST_TRIED = 200
_STRANGER = "stranger@example.org"  # a reader that no policy lists
_OF_TYPE = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}, "null": None}


@dataclass(frozen=True, eq=False)
class CallPattern:
    """All calls of `tool` that match `selectors` and that `rule` decides, or one of them."""

    tool: str
    rule: Rule
    selectors: tuple[Selector, ...]  # the rule's, and those of the guard's patterns
    roles: frozenset[Role]  # the guard's lists that it is on
    arguments: Arguments = None


def kinds_of_calls(policy: Policy, tools: Sequence[str], patterns: Patterns) -> list[CallPattern]:
    """Every call that has a rule belongs to one of these. `policy` has a single generation."""
    (generation,) = policy.generations
    found: dict[tuple[object, ...], CallPattern] = {}
    for tool in tools:
        rules = [rule for rule, _ in policy.select(tool, None, generation) if rule]
        for chosen in _ways_to_match(tool, patterns):
            narrowed = [selector for selector in chosen.values() if selector]
            for position, rule in enumerate(rules):
                selectors = (rule.selector, *narrowed)
                if narrowed and not _may_match(selectors, rules[:position], generation):
                    continue
                call = CallPattern(tool, rule, selectors, frozenset(chosen))
                found.setdefault((rule, selectors, call.roles, policy.confines(tool)), call)
    return [_with_fixed_arguments(call, generation) for call in found.values()]


def _ways_to_match(tool: str, patterns: Patterns) -> list[dict[Role, Selector]]:
    """Each set of the guard's lists that a call of `tool` can be on, with the selector that puts it there."""
    ways: list[dict[Role, Selector]] = [{}]
    for role, listed in patterns.items():
        selectors = [pattern.selector for pattern in listed if pattern.names(tool)]
        if Selector() in selectors:
            ways = [way | {role: Selector()} for way in ways]
        else:
            ways += [way | {role: selector} for way in ways for selector in selectors]
    return ways


def _may_match(selectors: Sequence[Selector], earlier: Sequence[Rule], generation: str) -> bool:
    if not all(first.overlaps(second, generation) for first, second in combinations(selectors, 2)):
        return False
    return not any(rule.selector.covers(*selectors, generation=generation) for rule in earlier)


def arguments_naming_audiences(policy: Policy, rule: Rule) -> set[str]:
    names = placeholders(rule.requires.contains) | placeholders(rule.delta.audience)
    if rule.annotator:
        names |= placeholders(policy.annotators[rule.annotator].audiences)
    return names


def _with_fixed_arguments(call: CallPattern, generation: str) -> CallPattern:
    """Where selectors leave one value for each placeholder, the audience is known for the whole kind."""
    wanted = placeholders(call.rule.requires.contains) | placeholders(call.rule.delta.audience)
    fixed = {}
    for selector in call.selectors:
        for name, pattern in selector.clauses:
            match globs_of(pattern, generation):
                case [[literal]]:
                    fixed[name] = literal
    if wanted and wanted <= fixed.keys() and not call.rule.annotator and not call.rule.parameters:
        return replace(call, arguments=fixed)
    return call


def example_of(policy: Policy, call: CallPattern) -> CallPattern | None:
    """One real call of this kind, if one can be made up. An audience that is left open is a stranger."""
    (generation,) = policy.generations
    clauses: dict[str, list[tuple[Glob, ...]]] = {}
    for selector in call.selectors:
        for name, pattern in selector.clauses:
            clauses.setdefault(name, []).append(globs_of(pattern, generation))
    others = _required(call.rule.parameters or {})
    others |= dict.fromkeys(sorted(arguments_naming_audiences(policy, call.rule)), _STRANGER)
    for values in islice(product(*map(_values, clauses.values())), _MOST_TRIED):
        arguments = others | dict(zip(clauses, values, strict=True))
        first, *_ = policy.select(call.tool, arguments, generation)
        if first.rule is call.rule:
            return replace(call, arguments=arguments)
    return None


def _values(patterns: Sequence[tuple[Glob, ...]]) -> Iterator[str]:
    """Texts that fit one alternative of each pattern."""
    for globs in islice(product(*patterns), _MOST_TRIED):
        yield from islice(texts_fitting(globs, _FILLERS), len(_FILLERS) ** 2)


def _required(schema: Mapping[str, Any]) -> dict[str, Any]:
    """A plausible value for each required argument. The evaluator checks them against the schema."""
    required, properties = schema.get("required"), schema.get("properties")
    if not isinstance(required, list):
        return {}
    if not isinstance(properties, dict):
        properties = {}
    return {name: _value_for(properties.get(name)) for name in map(str, required)}


def _value_for(schema: object) -> Any:
    match schema:
        case {"const": value} | {"enum": [value, *_]}:
            return value
        case {"type": "object"} if isinstance(schema, dict):
            return _required(schema)
        case {"type": "integer" | "number", "minimum": minimum}:
            return minimum
        case {"type": str(kind)} if kind in _OF_TYPE:
            return _OF_TYPE[kind]
    return "x"
