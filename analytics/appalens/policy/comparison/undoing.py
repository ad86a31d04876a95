"""The new policy with one change of the edit taken back, to see whether a test notices."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from appalens.policy.comparison.diff import DiffRow
from appalens.policy.model.policy import BLOCKED, Authority, Names, Policy, Requires, Rule

_PERMITS = {
    "permits.trust_below": "trust_below",
    "permits.audience_missing": "audience_missing",
    "permits.effects_containing": "effects",
    "permits.prior_effects_containing": "prior_effects",
    "permits.attention": "attention",
}
# The field of the model for each key that the evaluator reads. No test can show a change of another key.
_FIELDS = {
    **{key: key for key in ("effects", "tags", "except_tags", "on", "parameters", "requires.attention")},
    **{
        f"{label}.{part}": f"{label}.{part}"
        for label in ("delta", "forwards", "starting_label")
        for part in ("trust", "audience")
    },
    "requires.trust": "requires.trust",
    "requires.audience.contains": "requires.contains",
    "requires.audience.within": "requires.within",
    "requires.effects.contains": "requires.prior",
    "requires.effects.excludes": "requires.no_prior",
    "permits.trust.from": "source.trust",
    "permits.trust.to": "target.trust",
    "permits.audience.from": "source.audience",
    "permits.audience.to": "target.audience",
    **_PERMITS,
}


def undone(row: DiffRow, old: Policy, new: Policy) -> list[Policy]:
    """One policy for each part of the change that needs a test. None at all if no test can show it."""
    if not set(old.trust_chain) <= set(new.trust_chain):
        return []  # the old keys may name a rank that is gone
    kind, _, name = row.subject.partition(":")
    if rules := rules_at(new, row.new_place):
        return list(_of_rules(row, rules, old, new))
    if kind in ("authority", "sanitizer"):
        kinds = "authorities" if kind == "authority" else "sanitizers"
        return list(_of_component(row, kinds, name, old, new))
    if row.key.startswith("starting_label."):
        return [_with_old(new, old, _FIELDS[row.key])]
    if row.key == "confined_results":
        confined = {tool: place for tool, place in new.confined.items() if tool not in row.members}
        return [replace(new, confined=confined)]
    return []


def rules_at(policy: Policy, place: str | None) -> list[Rule]:
    """An alias makes several rules of one table."""
    return [rule for rule in policy.rules if str(rule.place) == place]


def are_awaited(effects: Names, policy: Policy) -> bool:
    return any(effects & rule.requires.prior for rule in policy.rules)


def _of_rules(row: DiffRow, rules: list[Rule], old: Policy, new: Policy) -> Iterator[Policy]:
    was, now = next(iter(rules_at(old, row.old_place)), None), rules[0]

    def with_contract_of(model: Rule) -> Policy:
        swapped = [
            replace(model, name=each.name, tool=each.tool, selector=each.selector) if each in rules else each
            for each in new.rules
        ]
        return replace(new, rules=tuple(swapped), annotators={**old.annotators, **new.annotators})

    if not row.key:  # the calls had no rule, or another decider
        yield with_contract_of(was or replace(now, requires=Requires(attention=frozenset({BLOCKED}))))
        if are_awaited(now.effects, new):
            yield with_contract_of(replace(now, effects=frozenset()))
    elif was and row.key in _FIELDS:
        yield with_contract_of(_with_old(now, was, _FIELDS[row.key], row.members))


def _of_component(row: DiffRow, kinds: str, name: str, old: Policy, new: Policy) -> Iterator[Policy]:
    """`kinds` is the policy's field that holds it."""
    others = dict(getattr(new, kinds))
    was, now = getattr(old, kinds).get(name), others.pop(name, None)
    earlier_forms = []
    if was and now and row.key in _FIELDS:
        earlier_forms.append({name: _with_old(now, was, _FIELDS[row.key], row.members)})
    elif now and not was:
        earlier_forms.append({})
        if isinstance(now, Authority):
            earlier_forms += [{name: each} for each in _without_one_permit(now)]
    for form in earlier_forms:
        yield _with_field(new, kinds, others | form)


def _without_one_permit(authority: Authority) -> Iterator[Authority]:
    for field in _PERMITS.values():
        if getattr(authority, field):
            is_optional = field in ("trust_below", "audience_missing")
            yield _with_field(authority, field, None if is_optional else frozenset())


def _with_old(now: object, was: object, path: str, members: Names = frozenset()) -> Any:
    """`now` with the old value at a dotted path or, of a set, with only these members as they were."""
    field, _, rest = path.partition(".")
    if rest:
        value = _with_old(getattr(now, field), getattr(was, field), rest, members)
    else:
        value = getattr(now, field) ^ members if members else getattr(was, field)
    return _with_field(now, field, value)


def _with_field(part: Any, field: str, value: object) -> Any:
    """A copy of a policy, or of any dataclass in it, with another value in one field."""
    return replace(part, **{field: value})
