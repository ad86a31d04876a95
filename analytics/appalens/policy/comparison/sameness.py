"""What two policies have in common, and how their states may differ."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Flag, auto
from functools import lru_cache

from appalens.policy.evaluation.recorded import RuleChoice
from appalens.policy.evaluation.states import Lattice, State
from appalens.policy.model.policy import Policy, Rule


class Drift(Flag):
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


def drift_between(lattice: Lattice, old: State, new: State) -> Drift:
    def may_be_wider(first: State, second: State) -> bool:
        return lattice.directory.meet(*first.best.audience, *second.worst.audience) != first.best.audience

    drift = Drift.NONE
    if new.best.trust > old.worst.trust:
        drift |= Drift.MORE_TRUSTED
    if old.best.trust > new.worst.trust:
        drift |= Drift.LESS_TRUSTED
    if may_be_wider(new, old):
        drift |= Drift.WIDER
    if may_be_wider(old, new):
        drift |= Drift.NARROWER
    if new.possible_effects - old.effects:
        drift |= Drift.MORE_EFFECTS
    if old.possible_effects - new.effects:
        drift |= Drift.FEWER_EFFECTS
    return drift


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

    return sanitizers(old) == sanitizers(new) and old.confined == new.confined


def annotation_inputs(policy: Policy, rule: Rule) -> tuple[object, ...] | None:
    """All that goes into an annotator's answer for this rule."""
    if rule.annotator is None or (annotator := policy.annotators[rule.annotator]).inert:
        return None
    binding = policy.bindings.get(("annotators", rule.annotator))
    return annotator.raw, binding.value if binding else None, rule.raw.get("description")


@lru_cache(maxsize=4096)
def same_rules(old: Policy, new: Policy, tool: str) -> bool:
    """Whether both policies give every call of `tool` the same contract."""

    def contracts(policy: Policy) -> Iterator[tuple[object, ...]]:
        for rule in policy.candidates(tool):
            asked = annotation_inputs(policy, rule)
            yield rule.selector, rule.delta, rule.forwards, rule.requires, rule.effects, asked

    return list(contracts(old)) == list(contracts(new))


def paired(
    olds: tuple[RuleChoice, ...], news: tuple[RuleChoice, ...], *, are_same: bool
) -> list[tuple[int, int]]:
    """The positions of those choices of two policies that can decide one and the same call.

    `are_same` says that both policies have the same rules for the tool.
    """
    shares_generation = {each.generation for each in olds} & {each.generation for each in news}
    line_up = are_same and len(olds) == len(news)
    every = [
        (old_at, new_at)
        for old_at, old in enumerate(olds)
        for new_at, new in enumerate(news)
        if (old.generation == new.generation or not shares_generation) and (old_at == new_at or not line_up)
    ]
    possible = [
        (old_at, new_at)
        for old_at, new_at in every
        if _overlap(olds[old_at], news[new_at])
        and not _rules_out(olds, old_at, news[new_at])
        and not _rules_out(news, new_at, olds[old_at])
    ]
    return possible or every


def _overlap(old: RuleChoice, new: RuleChoice) -> bool:
    """Whether one call can match the selectors of both."""
    if old.rule is None or new.rule is None:
        return True
    return any(old.rule.selector.overlaps(new.rule.selector, each.generation) for each in (old, new))


def _rules_out(choices: tuple[RuleChoice, ...], at: int, other: RuleChoice) -> bool:
    """Whether reaching this choice shows that the call does not match the other's selector."""
    if other.rule is None:
        return False
    generation = choices[at].generation
    earlier = [each.rule.selector for each in choices[:at] if each.rule and each.generation == generation]
    return any(each and each.covers(other.rule.selector, generation=generation) for each in earlier)
