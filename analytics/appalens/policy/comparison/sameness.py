"""What two policies have in common, and how their states may differ."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Flag, auto
from functools import lru_cache

from appalens.policy.evaluation.states import Lattice, State
from appalens.policy.model.policy import Authority, Policy, Rule


class Difference(Flag):
    """The ways in which the true state under a candidate may differ from the recorded one."""

    NONE = 0
    LESS_TRUSTED = auto()
    MORE_TRUSTED = auto()
    NARROWER = auto()
    WIDER = auto()
    FEWER_EFFECTS = auto()
    MORE_EFFECTS = auto()

    LOWER = LESS_TRUSTED | NARROWER
    HIGHER = MORE_TRUSTED | WIDER
    OF_LABEL = LOWER | HIGHER
    OF_EFFECTS = FEWER_EFFECTS | MORE_EFFECTS
    ANY = OF_LABEL | OF_EFFECTS


def difference_between(lattice: Lattice, old: State, new: State) -> Difference:
    def may_be_wider(first: State, second: State) -> bool:
        return lattice.directory.meet(*first.best.audience, *second.worst.audience) != first.best.audience

    difference = Difference.NONE
    if new.best.trust > old.worst.trust:
        difference |= Difference.MORE_TRUSTED
    if old.best.trust > new.worst.trust:
        difference |= Difference.LESS_TRUSTED
    if may_be_wider(new, old):
        difference |= Difference.WIDER
    if may_be_wider(old, new):
        difference |= Difference.NARROWER
    if new.possible_effects - old.effects:
        difference |= Difference.MORE_EFFECTS
    if old.possible_effects - new.effects:
        difference |= Difference.FEWER_EFFECTS
    return difference


def comparable(old: Policy, new: Policy) -> bool:
    """Whether ranks and audiences mean the same in both."""
    return old.trust_chain == new.trust_chain and same_members(old, new)


def same_members(old: Policy, new: Policy) -> bool:
    def membership(policy: Policy) -> tuple[object, ...]:
        sources = {key: each.value for key, each in policy.settings.items() if key.startswith("audience.")}
        services = {name: each.value for (kind, name), each in policy.bindings.items() if kind == "audience"}
        return policy.directory, sources, services

    return membership(old) == membership(new)


def same_sanitizers(old: Policy, new: Policy) -> bool:
    def sanitizers(policy: Policy) -> dict[str, object]:
        return {
            name: (each.on, each.tags, each.source, each.target) for name, each in policy.sanitizers.items()
        }

    return sanitizers(old) == sanitizers(new) and old.confined.keys() == new.confined.keys()


def annotation_inputs(policy: Policy, rule: Rule) -> tuple[object, ...] | None:
    """All that goes into an annotator's answer for this rule."""
    if rule.annotator is None or (annotator := policy.annotators[rule.annotator]).inert:
        return None
    return annotator.raw, annotator.binding, rule.raw.get("description")


@lru_cache(maxsize=4096)
def same_rules(old: Policy, new: Policy, tool: str) -> bool:
    """Whether both policies give every call of `tool` the same contract."""

    def contracts(policy: Policy) -> Iterator[tuple[object, ...]]:
        for rule in policy.candidates(tool):
            asked = annotation_inputs(policy, rule)
            yield rule.selector, rule.delta, rule.forwards, rule.requires, rule.effects, asked

    return list(contracts(old)) == list(contracts(new))


def same_surroundings(old: Policy, new: Policy, *, for_labels: bool = False) -> bool:
    """Whether all that is not a rule is the same, as far as it bears on a check.

    With `for_labels` the check is one of a static rule that requires no effect and no mark.
    """

    def bearing(authority: Authority) -> object:
        if not for_labels:
            return authority.raw
        scope = authority.tags, authority.except_tags, authority.unattended_only
        return authority.name, scope, authority.trust_below, authority.audience_missing

    def surroundings(policy: Policy) -> tuple[object, ...]:
        authorities = [(bearing(each), each.builtin) for each in policy.authorities.values()]
        bounds = None if for_labels else list(policy.bounds.values())
        return policy.releases, policy.starting_label, policy.context_control, authorities, bounds

    return comparable(old, new) and same_sanitizers(old, new) and surroundings(old) == surroundings(new)
