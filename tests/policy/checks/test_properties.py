"""Seeded random policies and edits, against every short conversation that they allow."""

import os
from collections import Counter

import pytest
from random_policies import ARGUMENTS, G3_ONLY, TOOLS, Maker

from appalens.policy.comparison.diff import changes
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.model.answers import MAYBE, NO, YES
from appalens.policy.model.releases import CURRENT_RELEASES, FROM_0_44

SEEDS = int(os.environ.get("APPALENS_POLICY_SEEDS", "200"))


def ways(decision):
    """The certain ways to run a call, with the state that each leaves."""
    (branch,) = decision.branches
    return {way._replace(after=None): way.after for way in branch.ways if way.works is YES}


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
                    if was.passes is NO and (now.passes is YES or (after and not was.branches[0].ways)):
                        return True
                    reached |= {(before[way], after[way]) for way in before.keys() & after.keys()}
        frontier, seen = reached - seen, seen | reached
    return False


def runtimes(old, new):
    """Both policies under each release that loads both, told from their keys and not by the loader."""
    if old.is_version_known:
        return [(old, new)]
    written = " ".join([*old.texts.values(), *new.texts.values()])
    releases = [FROM_0_44] if any(key in written for key in G3_ONLY) else CURRENT_RELEASES
    return [(old.on([release]), new.on([release])) for release in releases]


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
                    tally["released"] += any(releases(*pair) for pair in runtimes(old, new))
    assert min(tally["released"], tally["tightens"]) > SEEDS / 10, tally  # neither side of the claim is idle


@pytest.mark.parametrize("generation", ["0.25.0", "0.35.1", "0.44.0"])
def test_an_answer_without_arguments_holds_for_all_arguments(generation):
    certain = 0
    for seed in range(SEEDS):
        maker = Maker(seed)
        made = maker.policy()
        maker.generation = generation
        exact = Evaluator(maker.load(made))
        maker.generation = generation if seed % 2 else None
        blind = Evaluator(maker.load(made))
        if exact.policy.release not in blind.policy.releases:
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
            if not truth.branches[0].refused:
                true_state, state = truth.after, answer.after
    assert certain > SEEDS * 8
