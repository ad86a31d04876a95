"""On seeded random edits, a wide guard gets weaker whenever a narrow part of it falls."""

import os
from collections import Counter
from dataclasses import replace
from itertools import product

from random_policies import TOOLS, Maker

from appalens.policy.comparison.impact import compare
from appalens.policy.config import Guard
from appalens.policy.guards.verify import verify_usable
from appalens.policy.model.places import Place

SEEDS = int(os.environ.get("APPALENS_POLICY_SEEDS", "100"))


def verdicts(policy, guards):
    return {each.guard: each.verdict for each in verify_usable(policy, guards).judgements}


def test_a_guard_that_was_already_broken_hides_no_fall():
    tally = Counter()
    for seed in range(SEEDS):
        maker = Maker(seed)
        maker.generation = maker.generation or "0.44.0"
        maker.theme = "effects" if seed % 2 else maker.theme
        made = maker.policy() | {"subagents": seed % 4 == 0, "*": False}
        policies = maker.load(made), maker.load(maker.edit(maker.edit(maker.edit(made))))
        wide = Guard("g", ("mcp/s/*",), (), ("mcp/s/*",), seed % 3 == 0, Place("appalens.toml", 1))
        parts = [replace(wide, after=(source,), never=(sink,)) for source, sink in product(TOOLS, TOOLS)]
        sides = [(policy, verdicts(policy, parts)) for policy in policies]
        for (old, before), (new, after) in (sides, reversed(sides)):
            fallen = [part for part in parts if (before.get(part), after.get(part)) == ("holds", "broken")]
            if fallen:
                (change,) = compare(old, new).on_guards([wide])
                ways = {way.ends for way in change.new_ways}
                assert change.has_fallen or {(*part.after, *part.never) for part in fallen} <= ways, seed
                tally[change.has_fallen] += 1
    assert tally[False] > SEEDS / 20, tally
