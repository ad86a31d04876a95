"""Which calls can help to break a guard. Leaving out the others keeps the search small.

Labels only fall and effects only grow, so a call helps in three ways at most: it is one that the guard names,
it records an effect that a helpful call requires, or a helpful call needs the narrower audience it leaves.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from appalens.policy.evaluation.states import Lattice
from appalens.policy.guards.calls import CallPattern
from appalens.policy.model.answers import YES
from appalens.policy.model.audiences import LEVELS, Readers
from appalens.policy.model.policy import Names, Policy


class Relevant(NamedTuple):
    calls: list[CallPattern]
    wanted_effects: Names  # that one of the calls requires
    watched_effects: Names  # that one of them requires or excludes, or that its annotator may
    narrowing_helps: bool


def relevant(lattice: Lattice, calls: Sequence[CallPattern]) -> Relevant:
    chosen = [call for call in calls if call.roles]
    while True:
        wanted = frozenset(effect for call in chosen for effect in call.rule.requires.prior)
        helps = _helpful_lists(lattice.policy, chosen)
        narrowing = {call for call in calls if any(map(helps, _lists_left_by(lattice, call)))}
        helpful = [
            call
            for call in calls
            if call.roles or call in narrowing or wanted & lattice.result(call.rule).possible_effects
        ]
        if helpful == chosen:
            return Relevant(chosen, wanted, wanted | _minded_effects(lattice, chosen), bool(narrowing))
        chosen = helpful


def _minded_effects(lattice: Lattice, calls: Sequence[CallPattern]) -> Names:
    effects: set[str] = set()
    for call in calls:
        effects |= call.rule.requires.no_prior
        if call.rule.annotator:
            effects |= lattice.bounds(lattice.policy.annotators[call.rule.annotator]).effects
    return frozenset(effects)


def _lists_left_by(lattice: Lattice, call: CallPattern) -> set[Readers]:
    """The lists of readers that the call's result can add to a label, sanitized or not."""
    policy = lattice.policy
    lists = set(lattice.result(call.rule, call.arguments).worst.audience)
    if policy.context_control or policy.confines(call.tool):
        lists |= {each.target.audience for each in policy.sanitizers.values() if each.target.audience}
    return lists


def _helpful_lists(policy: Policy, calls: Sequence[CallPattern]) -> Callable[[Readers], bool]:
    """Tells whether having a list of readers in the label can let one of `calls` run."""
    if policy.generations == ("G2",) and any(call.rule.requires.within for call in calls):
        return lambda readers: True
    # A list with a level that nothing can look up fails a `contains`, until a list inside it replaces it.
    unlisted = set(LEVELS) - policy.directory.sourced
    labels = [policy.starting_label, *(each.target for each in policy.sanitizers.values())]
    labels += [label for rule in policy.rules for label in (rule.delta, rule.forwards)]
    obstacles = set()
    if any(call.rule.requires.contains for call in calls):
        obstacles = {label.audience for label in labels if label.audience and label.audience & unlisted}
    return lambda readers: any(
        readers != obstacle and policy.directory.fits(readers, obstacle) is YES for obstacle in obstacles
    )
