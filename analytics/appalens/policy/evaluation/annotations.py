"""Rules with an annotator's answer put in: one that was recorded, or one that is supposed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from appalens.policy.model.audiences import EVERYONE, LEVELS, placeholders, readers_of
from appalens.policy.model.policy import AnnotatorBounds, Delta, Names, Policy, Requires, Rule


class StaticAnswer(NamedTuple):
    """An annotator's answer, in the words of a static rule."""

    delta: Delta = Delta()
    requires: Requires = Requires()
    forwards: Delta = Delta()
    effects: Names = frozenset()


def answered(policy: Policy, rule: Rule, answer: StaticAnswer) -> Rule:
    """A floor that the rule sets beside its annotator still holds: the stricter of the two counts."""

    def stricter(own: Delta, given: Delta) -> Delta:
        trust = min(filter(None, [own.trust, given.trust]), key=policy.rank, default=None)
        return Delta(trust, own.audience if given.audience is None else given.audience)

    own, asked = rule.requires, answer.requires
    requires = Requires(
        trust=max(filter(None, [own.trust, asked.trust]), key=policy.rank, default=None),
        contains=readers_of([*(own.contains or ()), *(asked.contains or ())]) or None,
        within=own.within if asked.within is None else asked.within,
        prior=own.prior | asked.prior,
        no_prior=own.no_prior | asked.no_prior,
        attention=own.attention | asked.attention,
    )
    return replace(
        rule,
        annotator=None,
        delta=stricter(rule.delta, answer.delta),
        forwards=stricter(rule.forwards, answer.forwards),
        requires=requires,
        effects=rule.effects | answer.effects,
    )


def plain_labels(bounds: AnnotatorBounds, chain: Sequence[str]) -> Iterator[StaticAnswer]:
    """The answers that lower the label in one way, and do nothing else."""
    yield from (StaticAnswer(Delta(trust=rank)) for rank in chain[:-1] if rank in bounds.ranks)
    for entry in sorted(LEVELS if bounds.audiences is None else bounds.audiences):
        if not placeholders(readers := frozenset({entry})):
            yield StaticAnswer(Delta(audience=readers))


def plain_requirements(bounds: AnnotatorBounds, chain: Sequence[str]) -> Iterator[StaticAnswer]:
    """The answers that ask for one thing."""
    asked = [Requires(trust=rank) for rank in chain[1:] if rank in bounds.ranks]
    asked.append(Requires(contains=EVERYONE))
    asked += [Requires(attention=frozenset({mark})) for mark in sorted(bounds.marks)]
    return (StaticAnswer(requires=each) for each in asked)
