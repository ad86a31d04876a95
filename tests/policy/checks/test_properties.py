"""Seeded random policies and edits, against every short conversation that they allow."""

import os
from collections import Counter
from dataclasses import replace

import pytest
from random_policies import ARGUMENTS, G3_ONLY, TOOLS, Maker

from appalens.policy.comparison.diff import changes
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.model.answers import MAYBE, NO, YES

SEEDS = int(os.environ.get("APPALENS_POLICY_SEEDS", "200"))


def ways(decision):
    """The certain ways to run a call, with the state that each leaves."""
    found = {"plain": decision.after} if decision.passes is YES else {}
    return found | {
        str(offer): offer.after for offer in decision.offers if offer.certain and offer.kind != "accept"
    }


def releases(old, new):
    """Whether, after the same calls ran the same way, `new` lets through a call that `old` did not."""
    old, new = Evaluator(old), Evaluator(new)
    seen = frontier = {(old.start, new.start)}
    for _ in range(3):
        reached = set()
        for was_state, now_state in frontier:
            for tool in TOOLS:
                for arguments in ARGUMENTS:
                    was, now = old.check(was_state, tool, arguments), new.check(now_state, tool, arguments)
                    before, after = ways(was), ways(now)
                    if was.passes is NO and (now.passes is YES or (after and not was.offers)):
                        return True
                    reached |= {(before[way], after[way]) for way in before.keys() & after.keys()}
        frontier, seen = reached - seen, seen | reached
    return False


def runtimes(old, new):
    """Both policies under each generation that loads both, told from their keys and not by the loader."""
    if old.generation_reason == "as given":
        return [(old, new)]
    written = " ".join([*old.texts.values(), *new.texts.values()])
    generations = ["G3"] if any(key in written for key in G3_ONLY) else ["G2", "G3"]
    return [[replace(each, generations=(name,)) for each in (old, new)] for name in generations]


def test_a_diff_never_hides_a_released_call():
    tally = Counter()
    for seed in range(SEEDS):
        maker = Maker(seed)
        made = maker.policy()
        first = maker.load(made)
        for attempt in range(8):
            second = maker.load(maker.edit(made if attempt else maker.edit(made)))
            for old, new in ((first, second), (second, first)):
                directions = {row.direction for row in changes(old, new)}
                if directions <= {"tightens"}:
                    assert not any(releases(*pair) for pair in runtimes(old, new)), f"seed {seed}"
                    tally["tightens"] += bool(directions)
                elif not attempt:
                    tally["released"] += releases(old, new)
    assert min(tally["released"], tally["tightens"]) > SEEDS / 10, tally  # neither side of the claim is idle


@pytest.mark.parametrize("generation", ["G2", "G3"])
def test_an_answer_without_arguments_holds_for_all_arguments(generation):
    certain = 0
    for seed in range(SEEDS):
        maker = Maker(seed)
        made = maker.policy()
        maker.generation = generation
        exact = Evaluator(maker.load(made))
        maker.generation = generation if seed % 2 else None
        blind = Evaluator(maker.load(made))
        if generation not in blind.policy.generations:
            continue
        true_state, state = exact.start, blind.start
        for _ in range(8):
            tool = maker.random.choice(TOOLS)
            truth, answer = (
                exact.check(true_state, tool, maker.random.choice(ARGUMENTS)),
                blind.check(state, tool),
            )
            for question in ("undeclared", "blocked", "narrows", "passes", "allowed"):
                said, true = getattr(answer, question), getattr(truth, question)
                assert MAYBE in (said, true) or said is true, f"seed {seed}: {question}"
                assert said is not MAYBE or answer.depends_on, f"seed {seed}: {question} depends on nothing"
                certain += said is not MAYBE
            if truth.undeclared is NO:
                true_state, state = truth.after, answer.after
    assert certain > SEEDS * 8
